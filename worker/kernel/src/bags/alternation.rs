//! MI-SVM: solve for one candidate in each rare bag, move each candidate to its bag's highest score, and repeat.
//!
//! The kernel between points of tasks `t` and `u` is `affinity[t][u] * (k + 1)`, which is the same as giving every
//! node of the task tree its own weights and bias (Evgeniou and Pontil, 2004).

use std::ops::Range;

use fearless_simd::dispatch;
use rarebag_bags::BagLesson;
use rarebag_machine::{LANES, Lanes};
use rarebag_numeric::simd;

use super::matrix::Matrix;
use crate::{
    newton::padded,
    smo::{self, Dual, Gram},
};

const MOST_ROUNDS: usize = 20;
/// The alternation stops once a round changes the objective by less than this share.
const SETTLED: f64 = 0.01;

/// A lesson's bags as runs of points: their rows, or one point each under the set kernel.
pub struct Problem<'a> {
    pub lesson: &'a BagLesson,
    pub kernel: &'a Matrix<'a>,
    /// An RBF kernel, even where `kernel` is linear.
    pub similarity: &'a Matrix<'a>,
    /// Where each bag's points start, and where the last bag's end.
    pub starts: Vec<usize>,
    /// Each point's task.
    pub tasks: Vec<u16>,
}

/// The bags of one fit, with a first candidate in each rare one.
pub struct Start {
    rare: Vec<usize>,
    abundant: Vec<usize>,
    candidates: Vec<usize>,
}

/// A finished fit.
pub struct Solved {
    /// One for each point.
    pub coefficients: Vec<f32>,
    /// Each task's bias.
    pub biases: Vec<f32>,
    /// The score of every bag, fitted on or not.
    pub scores: Vec<f32>,
    /// The primal objective after each round.
    pub objectives: Vec<f64>,
}

/// The kernel between the dual's variables. Those past the padded points are the points again, under the other label.
struct TaskGram<'a> {
    problem: &'a Problem<'a>,
    /// Each task's affinity with every point's task.
    affinities: Vec<Vec<Lanes>>,
}

impl Gram for TaskGram<'_> {
    fn diagonal(&self, row: usize) -> f32 {
        let point = row % (self.affinities[0].len() * LANES);
        if point < self.problem.tasks.len() { self.problem.kernel.diagonal(point) + 1.0 } else { 1.0 }
    }

    fn row(&self, row: usize, out: &mut [Lanes]) {
        let point = row % (self.affinities[0].len() * LANES);
        let kernel = self.problem.kernel.row(point).as_flattened();
        let affinities = self.affinities[usize::from(self.problem.tasks[point])].as_flattened();
        dispatch!(simd::level(), _ => for out in out.as_flattened_mut().chunks_mut(kernel.len()) {
            for ((out, kernel), affinity) in out.iter_mut().zip(kernel).zip(affinities) {
                *out = (kernel + 1.0) * affinity;
            }
        });
    }
}

impl Problem<'_> {
    fn span(&self, bag: usize) -> Range<usize> {
        self.starts[bag]..self.starts[bag + 1]
    }

    /// For each task, ones at those of `points` that are in it, and how many they are.
    fn marks(&self, points: impl Iterator<Item = usize>) -> Vec<(Vec<Lanes>, f32)> {
        let mut marks = vec![(vec![[0.0; LANES]; self.tasks.len().div_ceil(LANES)], 0.0); self.lesson.settings.tasks];
        for point in points {
            let (ones, count) = &mut marks[usize::from(self.tasks[point])];
            ones.as_flattened_mut()[point] = 1.0;
            *count += 1.0;
        }
        marks
    }

    /// A point's mean similarity to the marked points of its task, apart from `own`, which are all marked.
    fn resemblance(&self, point: usize, marks: &[(Vec<Lanes>, f32)], own: Range<usize>) -> f32 {
        let (ones, count) = &marks[usize::from(self.tasks[point])];
        let own = &self.similarity.row(point).as_flattened()[own];
        (self.similarity.marked_sum(point, ones) - own.iter().sum::<f32>()) / (count - own.len() as f32).max(1.0)
    }

    /// Starts each rare bag at the point that is most like other rare bags and least like abundant ones (SMILE).
    pub fn start(&self, fit: &[bool]) -> Start {
        let (rare, abundant): (Vec<_>, Vec<_>) =
            (0..fit.len()).filter(|&bag| fit[bag]).partition(|&bag| self.lesson.rare[bag]);
        let [like, unlike] = [&rare, &abundant].map(|bags| self.marks(bags.iter().flat_map(|&bag| self.span(bag))));
        let candidate = |&bag: &usize| {
            let merit = |point| self.resemblance(point, &like, self.span(bag)) - self.resemblance(point, &unlike, 0..0);
            highest(self.span(bag), merit)
        };
        Start { candidates: rare.iter().map(candidate).collect(), rare, abundant }
    }

    /// Every point is a variable, so that kernel rows serve all fits. Those that take no part are held at zero.
    fn dual(&self, start: &Start, candidates: &[usize], cost: f32) -> Dual {
        let (padded, weighs_others) = (self.tasks.len().next_multiple_of(LANES), self.lesson.settings.weighs_others);
        let count = padded * (1 + usize::from(weighs_others));
        let mut dual = Dual { targets: vec![-1.0; count], bounds: vec![(0.0, 0.0); count], start: vec![0.0; count] };
        let cost_of = |bag: usize| f64::from(cost * self.lesson.weights[bag]);
        let spread_cost = |bag: usize| cost_of(bag) / self.span(bag).len() as f64;
        for &bag in &start.abundant {
            dual.bounds[self.span(bag)].fill((-spread_cost(bag), 0.0));
        }
        if weighs_others {
            let like = self.marks(candidates.iter().copied());
            let unlike = self.marks(start.abundant.iter().flat_map(|&bag| self.span(bag)));
            for (&bag, &candidate) in start.rare.iter().zip(candidates) {
                for point in self.span(bag).filter(|&point| point != candidate) {
                    let [like, unlike] = [&like, &unlike].map(|marks| f64::from(self.resemblance(point, marks, 0..0)));
                    let rare_cost = spread_cost(bag) * like / (like + unlike).max(f64::MIN_POSITIVE);
                    dual.bounds[point] = (0.0, rare_cost);
                    dual.bounds[padded + point] = ((rare_cost - spread_cost(bag)).min(0.0), 0.0);
                }
            }
        }
        for (&bag, &candidate) in start.rare.iter().zip(candidates) {
            dual.targets[self.span(bag)].fill(1.0);
            dual.bounds[candidate] = (0.0, cost_of(bag));
        }
        dual
    }

    /// For each task, the kernel sum over its own points, at every point.
    pub fn parts(&self, coefficients: &[f32]) -> Vec<Vec<f32>> {
        let part = |task: u16| {
            let mut own = coefficients.iter().copied().enumerate().filter(|&(point, _)| self.tasks[point] == task);
            self.kernel.combine(self.tasks.len(), &mut own)
        };
        (0..self.lesson.settings.tasks as u16).map(part).collect()
    }

    /// Alternates until the objective settles.
    pub fn solve(&self, start: &Start, cost: f32, affinities: &[Vec<f32>]) -> Solved {
        let by_point = |row: &Vec<f32>| padded(&Vec::from_iter(self.tasks.iter().map(|&task| row[usize::from(task)])));
        let gram = TaskGram { problem: self, affinities: affinities.iter().map(by_point).collect() };
        let (points, weighs_others) = (self.tasks.len(), self.lesson.settings.weighs_others);
        let (mut candidates, mut earlier) = (start.candidates.clone(), None);
        let mut solved = Solved { coefficients: vec![], biases: vec![], scores: vec![], objectives: vec![] };
        for _ in 0..MOST_ROUNDS {
            let mut dual = self.dual(start, &candidates, cost);
            dual.start = earlier.take().unwrap_or(dual.start);
            let mut solution = smo::solve(&gram, &dual);
            let both = |point: usize| solution.coefficients[point..].iter().step_by(points.next_multiple_of(LANES));
            let coefficients: Vec<f32> = (0..points).map(|point| both(point).sum::<f64>() as f32).collect();
            let (scores, biases) = self.scores(&coefficients, solution.bias as f32, affinities);
            let best: Vec<usize> =
                (0..self.starts.len() - 1).map(|bag| highest(self.span(bag), |p| scores[p])).collect();

            let hinge = |margin: f32| f64::from((1.0 - margin).max(0.0));
            let rare = start.rare.iter().map(|&bag| (bag, hinge(scores[best[bag]])));
            let mean_hinge =
                |span: Range<usize>| span.clone().map(|p| hinge(-scores[p])).sum::<f64>() / span.len() as f64;
            let losses = rare.chain(start.abundant.iter().map(|&bag| (bag, mean_hinge(self.span(bag)))));
            let loss: f64 = losses.map(|(bag, loss)| f64::from(cost * self.lesson.weights[bag]) * loss).sum();
            let norm =
                coefficients.iter().zip(&scores).map(|(&c, &score)| f64::from(c) * (f64::from(score) - solution.bias));
            let (objective, last) = (norm.sum::<f64>() / 2.0 + loss, solved.objectives.last().copied());
            // The solver stops a little short of the optimum, so a round with nothing to gain can lose a trace.
            if !weighs_others && last.is_some_and(|last| objective > last) {
                break;
            }
            solved.objectives.push(objective);
            solved = Solved { coefficients, biases, scores: best.iter().map(|&p| scores[p]).collect(), ..solved };

            let moved: Vec<usize> = start.rare.iter().map(|&bag| best[bag]).collect();
            if moved == candidates || last.is_some_and(|last| (last - objective).abs() < SETTLED * last) {
                break;
            }
            // A candidate hands its coefficient on, which keeps the solution feasible while the bounds stay.
            candidates.iter().zip(&moved).for_each(|(&from, &to)| solution.coefficients.swap(from, to));
            (candidates, earlier) = (moved, Some(solution.coefficients).filter(|_| !weighs_others));
        }
        solved
    }

    /// Every point's score, and every task's bias.
    fn scores(&self, coefficients: &[f32], bias: f32, affinities: &[Vec<f32>]) -> (Vec<f32>, Vec<f32>) {
        let (parts, mut totals) = (self.parts(coefficients), vec![0.0; affinities.len()]);
        coefficients.iter().zip(&self.tasks).for_each(|(c, &task)| totals[usize::from(task)] += c);
        let bias_of = |row: &Vec<f32>| bias + row.iter().zip(&totals).map(|(a, total)| a * total).sum::<f32>();
        let biases: Vec<f32> = affinities.iter().map(bias_of).collect();
        let score = |(point, &task): (usize, &u16)| {
            let terms = affinities[usize::from(task)].iter().zip(&parts).map(|(a, part)| a * part[point]);
            biases[usize::from(task)] + terms.sum::<f32>()
        };
        (self.tasks.iter().enumerate().map(score).collect(), biases)
    }
}

/// The first of `points` with the highest merit.
fn highest(points: Range<usize>, merit: impl Fn(usize) -> f32) -> usize {
    let first = points.start;
    points.rev().map(|point| (merit(point), point)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(first, |best| best.1)
}
