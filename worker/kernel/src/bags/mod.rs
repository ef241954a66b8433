//! SVMs on bags of rows, for one task or several.

mod alternation;
mod matrix;
mod tuning;

use rarebag_bags::{BagLesson, BagMachine, Pooling, TaskTree};
use rarebag_machine::{Encoder, Function, Machine, Tiles};

use self::{
    alternation::{Problem, Solved},
    matrix::Matrix,
};
use crate::rbf::total_variance;

/// What a lesson gives.
#[derive(Clone, Debug)]
pub struct BagFit {
    /// Fitted on the whole chunk.
    pub machine: BagMachine,
    /// The score of each split's judging bags, split after split, by a stand-in with the machine's settings.
    pub judged: Vec<f32>,
    /// The machine's primal objective after each round.
    pub objectives: Vec<f64>,
}

/// Fits a machine to a valid lesson, on the current thread pool. Memory grows with the square of the chunk's rows.
pub fn fit_bags(lesson: &BagLesson) -> BagFit {
    let (settings, bags) = (&lesson.settings, &lesson.bags);
    let encoder = Encoder::fit(bags.cells.view(), &lesson.text);
    let tiles = encoder.encode(bags.cells.view());
    let gamma = settings.gamma.unwrap_or_else(|| settings.sharpness / total_variance(&tiles).max(1e-6) as f32);
    let (rbf, linear) = (Matrix::new(&tiles, gamma, false), Matrix::new(&tiles, gamma, true));
    let sets = (settings.pooling == Pooling::Set).then(|| rbf.of_sets(bags));
    let problem = match &sets {
        Some((kernel, _)) => {
            let starts = (0..=bags.count()).collect();
            Problem { lesson, kernel, similarity: kernel, starts, tasks: bags.tasks.clone() }
        }
        None => {
            let kernel = if settings.is_linear { &linear } else { &rbf };
            Problem { lesson, kernel, similarity: &rbf, starts: bags.starts.clone(), tasks: bags.tasks_by_row() }
        }
    };
    let whole = problem.start(&vec![true; bags.count()]);
    let (chosen, tree) = tuning::tune(&problem, &whole);
    let (cost, sharing) = (chosen.cost, chosen.sharing);
    let machine = |solved: &Solved, tree: &TaskTree| {
        let coefficient = |bag: usize, row: usize| match &sets {
            Some((_, lengths)) => solved.coefficients[bag] / lengths[bag],
            None => solved.coefficients[row],
        };
        let part = |task: u16| {
            let own = (0..bags.count()).filter(|&bag| bags.tasks[bag] == task);
            let rows = own.flat_map(|bag| bags.span(bag).map(move |row| (row, coefficient(bag, row))));
            let support: Vec<_> = rows.filter(|&(_, coefficient)| coefficient != 0.0).collect();
            Machine {
                encoder: encoder.clone(),
                function: function(&tiles, gamma, settings.is_linear, &support),
                bias: 0.0,
            }
        };
        let (parts, biases) = ((0..settings.tasks as u16).map(part).collect(), solved.biases.clone());
        BagMachine { pooling: settings.pooling, parts, biases, tree: tree.clone(), sharing, cost }
    };
    let judged = lesson
        .splits
        .iter()
        .zip(&chosen.stand_ins)
        .flat_map(|(split, (fit, tree))| machine(fit, tree).score(&split.judge));
    let solved = problem.solve(&whole, cost, &tree.affinities(sharing));
    BagFit { judged: judged.collect(), machine: machine(&solved, &tree), objectives: solved.objectives }
}

/// The kernel sum over some rows, each with its coefficient.
fn function(tiles: &Tiles, gamma: f32, is_linear: bool, support: &[(usize, f32)]) -> Function {
    if !is_linear {
        let vectors = support.iter().flat_map(|&(row, _)| tiles.row(row)).collect();
        return Function::Rbf { gamma, vectors, coefficients: support.iter().map(|vector| vector.1).collect() };
    }
    let mut weights = vec![0.0; tiles.width()];
    for &(row, coefficient) in support {
        weights.iter_mut().zip(tiles.row(row)).for_each(|(weight, x)| *weight += gamma * coefficient * x);
    }
    Function::Linear { weights }
}
