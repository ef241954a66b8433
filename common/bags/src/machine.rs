//! A fitted machine for bags.

use fearless_simd::{dispatch, prelude::*};
use ndarray::ArrayView2;
use rarebag_machine::{Function, Machine, rbf_lanes};
use rarebag_numeric::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{BagRows, Sharing, TaskTree};

/// [`Pooling::Set`] takes so many of a bag's rows, since its time grows with their square.
pub const SET_ROWS: usize = 32;

/// How the scores of rows add up to their bag's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pooling {
    /// The highest, as in MI-SVM (Andrews, Tsochantaridis and Hofmann, 2002).
    Best,
    /// Their sum over the bag's length in kernel space: the normalised set kernel (Gaertner and others, 2002).
    Set,
}

/// An SVM on bags, for one task or several. A higher score means a rarer bag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BagMachine {
    /// How rows add up to a bag.
    pub pooling: Pooling,
    /// For each task, the kernel sum over its support vectors. A task weighs each by its affinity with it.
    pub parts: Vec<Machine>,
    /// Each task's bias.
    pub biases: Vec<f32>,
    /// The tasks' tree.
    pub tree: TaskTree,
    /// How much they share.
    pub sharing: Sharing,
    /// The `C` that it was fitted with.
    pub cost: f32,
}

impl BagMachine {
    /// Scores every bag, on the current thread pool.
    pub fn score(&self, bags: &BagRows) -> Vec<f32> {
        let sampled =
            (self.pooling == Pooling::Set).then(|| bags.select(&Vec::from_iter(0..bags.count()), &|_| SET_ROWS));
        let bags = sampled.as_ref().unwrap_or(bags);
        let (affinities, tasks) = (self.tree.affinities(self.sharing), bags.tasks_by_row());
        let mut scores = vec![0.0; tasks.len()];
        for (part, affinities) in self.parts.iter().zip(&affinities) {
            for ((score, own), &task) in scores.iter_mut().zip(part.score(bags.cells.view())).zip(&tasks) {
                *score += affinities[usize::from(task)] * own;
            }
        }
        let pool = |bag: usize| {
            let scores = scores[bags.span(bag)].iter().copied();
            let pooled = match self.pooling {
                Pooling::Best => scores.fold(f32::MIN, f32::max),
                Pooling::Set => scores.sum::<f32>() / self.length(bags.bag(bag)),
            };
            pooled + self.biases[usize::from(bags.tasks[bag])]
        };
        (0..bags.count()).into_par_iter().map(pool).collect()
    }

    /// The square root of the kernel's sum over all pairs of a bag's rows.
    fn length(&self, bag: ArrayView2<f32>) -> f32 {
        let (Machine { encoder, function: Function::Rbf { gamma, .. }, .. }, 2..) = (&self.parts[0], bag.nrows())
        else {
            return 1.0;
        };
        let tiles = encoder.encode(bag);
        let sum_with = |row: usize| {
            let (point, mut kernel): (Vec<f32>, _) = (tiles.row(row).collect(), Vec::new());
            dispatch!(simd::level(), simd => for tile in tiles.cells().chunks_exact(tiles.width()) {
                kernel.extend(rbf_lanes::<_, 1>(simd, tile, &point, *gamma)[0].to_array());
            });
            kernel[..tiles.rows()].iter().sum::<f32>()
        };
        (0..tiles.rows()).map(sum_with).sum::<f32>().sqrt()
    }

    /// For a linear kernel: each column, with the tasks under the node that holds its largest weight.
    pub fn owners(&self) -> Vec<(usize, Vec<u16>)> {
        let weight = |task: u16, input: usize| match &self.parts[usize::from(task)].function {
            Function::Linear { weights } => weights[input],
            Function::Rbf { .. } => 0.0,
        };
        let mut largest = std::collections::BTreeMap::<usize, (f32, Vec<u16>)>::new();
        for (tasks, share) in self.tree.nodes(self.sharing) {
            for (index, input) in self.parts[0].encoder.inputs.iter().enumerate() {
                let size = (share * tasks.iter().map(|&task| weight(task, index)).sum::<f32>()).abs();
                if size > largest.get(&input.column()).map_or(0.0, |known| known.0) {
                    largest.insert(input.column(), (size, tasks.clone()));
                }
            }
        }
        largest.into_iter().map(|(column, (_, tasks))| (column, tasks)).collect()
    }

    /// Whether it can score rows of so many columns, in so many tasks. Check any machine that comes from outside.
    pub fn is_valid(&self, columns: usize, tasks: usize) -> bool {
        [self.parts.len(), self.biases.len(), self.tree.tasks] == [tasks; 3]
            && (self.tree.is_valid() && self.sharing.is_valid())
            && self.parts.iter().all(|part| part.is_valid(columns) && part.encoder == self.parts[0].encoder)
            && self.biases.iter().all(|bias| bias.is_finite())
    }
}
