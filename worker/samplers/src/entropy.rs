//! Entropy balancing: classes that are hard to tell apart are brought near to balance, and others get few new rows.

use std::{cmp::Reverse, collections::BinaryHeap};

use ndarray::{Array2, Axis};
use rarebag_kernel::{Fisher, FoldedRows, thin};
use rarebag_numeric::{hash::keyed, math::ln};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    SampleError,
    job::{Job, content},
};

const FOLDS: usize = 5;
const MOST_ROWS: usize = 4096;
const MOST_LANDMARKS: usize = 256;
/// The least target that is chosen; with two classes, about 0.91 rare rows for each abundant one.
const LEAST_TARGET: f64 = 0.001;

/// Why each class gets the rows that it does. Entropies are in nats, and lists follow [`Self::classes`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Balance {
    /// The classes that have rows.
    #[serde(skip)]
    pub classes: Vec<u16>,
    /// What a row's nearest class centre in Fisher space, out of fold, tells of its class.
    pub mutual_information: f64,
    /// That as a share of the label's entropy: 0 for classes that overlap wholly, and 1 for separate ones.
    pub separability: f64,
    /// The relative entropy of the classes' shares from equal shares.
    pub imbalance: f64,
    /// The imbalance to reach.
    pub target: f64,
    /// The rows to add to each class.
    pub quotas: Vec<usize>,
    /// The entropy of each class's nearest centres. It is 0 if all of its rows are nearest to the same one.
    pub class_entropies: Vec<f64>,
    /// The relative entropy of each class's nearest centres from each other class's.
    pub divergences: Vec<Vec<f64>>,
}

/// Fisher features of a sample of a job's rows.
pub(crate) struct Survey {
    pub fisher: Fisher,
    rows: Vec<(u32, f32)>,
    cells: Array2<f32>,
    folds: Vec<u8>,
}

impl Survey {
    pub fn new(job: &Job) -> Result<Self, SampleError> {
        if job.present().count() > Fisher::MOST_CLASSES {
            let most = Fisher::MOST_CLASSES;
            let advice = format!("entropy balancing and `filter` take up to {most} classes; give a ratio, as in 1:1");
            return Err(SampleError::Setting(advice));
        }
        let rows = thin(job.data.classes, MOST_ROWS, job.seed);
        let classes: Vec<u16> = rows.iter().map(|&(row, _)| job.class_of(row)).collect();
        // Each class is cut into runs in an order that keeps a row beside its copies.
        let (mut order, mut folds) = (Vec::from_iter(0..rows.len()), vec![0; rows.len()]);
        order.sort_by_cached_key(|&at| (classes[at], keyed(job.seed, content(job.row(rows[at].0)))));
        for class in order.chunk_by(|&a, &b| classes[a] == classes[b]) {
            class.iter().enumerate().for_each(|(place, &at)| folds[at] = (place * FOLDS / class.len()) as u8);
        }
        let cells = job.cells_of(rows.iter().map(|&(row, _)| row));
        let weights: Vec<f32> = rows.iter().map(|&(row, count)| (job.weight_of(row) * count).min(f32::MAX)).collect();
        let (text, classes, weights) = (job.data.text, &classes[..], &weights[..]);
        let folded = FoldedRows { cells: cells.view(), text, classes, weights, folds: &folds };
        Ok(Self { fisher: Fisher::fit(folded, MOST_LANDMARKS, !job.seed), rows, cells, folds })
    }

    /// The rows of each class that are nearest to each class's centre, with half a row more in every cell.
    fn tabulate(&self, job: &Job, classes: &[u16]) -> Array2<f64> {
        let judge = |fold: usize| {
            let own = Vec::from_iter((0..self.rows.len()).filter(|&at| usize::from(self.folds[at]) == fold));
            let cells = self.cells.select(Axis(0), &own);
            own.into_iter().zip(self.fisher.project(!(1 << fold)).nearest_classes(cells.view())).collect()
        };
        let judged: Vec<Vec<(usize, u16)>> = (0..FOLDS).into_par_iter().map(judge).collect();
        let place = |class: u16| classes.partition_point(|&other| other < class);
        let mut table = Array2::from_elem([classes.len(); 2], 0.5);
        for (at, nearest) in judged.concat() {
            let (row, count) = self.rows[at];
            table[[place(job.class_of(row)), place(nearest)]] += f64::from(count);
        }
        table
    }
}

impl Balance {
    /// `target` replaces the one that separability would set.
    pub(crate) fn new(job: &Job, target: Option<f64>) -> Result<Self, SampleError> {
        let classes: Vec<u16> = job.present().collect();
        let sizes: Vec<usize> = classes.iter().map(|&class| job.rows_of(class).len()).collect();
        let table = Survey::new(job)?.tabulate(job, &classes);
        Ok(Self { classes, ..Self::of_table(&table, &sizes, target) })
    }

    fn of_table(table: &Array2<f64>, sizes: &[usize], target: Option<f64>) -> Self {
        let rows: Vec<Vec<f64>> = table.rows().into_iter().map(|row| row.to_vec()).collect();
        let totals: Vec<f64> = rows.iter().map(|row| row.iter().sum()).collect();
        let columns: Vec<f64> = table.columns().into_iter().map(|column| column.iter().sum()).collect();
        let mutual_information = (entropy(&totals) + entropy(&columns) - entropy(&rows.concat())).max(0.0);
        let separability = (mutual_information / entropy(&totals)).min(1.0);
        let counts: Vec<f64> = sizes.iter().map(|&size| size as f64).collect();
        let imbalance = (ln(sizes.len() as f64) - entropy(&counts)).max(0.0);
        let target = target.unwrap_or((separability * imbalance).max(LEAST_TARGET));
        let from_each = |row: &Vec<f64>| rows.iter().map(|other| relative_entropy(row, other)).collect();
        Self {
            classes: Vec::new(),
            mutual_information,
            separability,
            imbalance,
            target,
            quotas: quotas(sizes, target),
            class_entropies: rows.iter().map(|row| entropy(row)).collect(),
            divergences: rows.iter().map(from_each).collect(),
        }
    }
}

/// The rows that are added to the smallest class, one at a time, until the imbalance is at most `target`.
fn quotas(sizes: &[usize], target: f64) -> Vec<usize> {
    let term = |size: usize| size as f64 * ln(size as f64);
    let (mut total, mut terms) = (sizes.iter().sum::<usize>(), sizes.iter().map(|&size| term(size)).sum::<f64>());
    let (largest, mut added) = (sizes.iter().copied().max().unwrap_or(0), vec![0; sizes.len()]);
    let mut queue: BinaryHeap<_> = sizes.iter().enumerate().map(|(class, &size)| Reverse((size, class))).collect();
    while let Some(Reverse((size, class))) = queue.pop() {
        if size == largest || ln(sizes.len() as f64 / total as f64) + terms / total as f64 <= target {
            break;
        }
        (total, terms) = (total + 1, terms + (term(size + 1) - term(size)));
        added[class] += 1;
        queue.push(Reverse((size + 1, class)));
    }
    added
}

/// Of the shares of these counts.
fn entropy(counts: &[f64]) -> f64 {
    let total: f64 = counts.iter().sum();
    counts.iter().filter(|&&count| count > 0.0).map(|count| count / total * ln(total / count)).sum()
}

/// Of the shares of some positive counts, from those of others.
fn relative_entropy(counts: &[f64], others: &[f64]) -> f64 {
    let [total, others_total] = [counts, others].map(|counts| counts.iter().sum::<f64>());
    counts.iter().zip(others).map(|(count, other)| count / total * ln(count / total / (other / others_total))).sum()
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use rarebag_numeric::hash::below;

    use super::*;

    #[test]
    fn the_figures_are_scipy_s() {
        let balance = Balance::of_table(&array![[870.5, 30.5], [20.5, 80.5]], &[900, 100], None);
        let found = [balance.mutual_information, balance.separability, balance.imbalance, balance.target];
        let found = [&found[..], &balance.class_entropies, &balance.divergences.concat()].concat();
        let expected = [0.164310, 0.502731, 0.368064, 0.185037, 0.147885, 0.504493, 0.0, 1.400508, 2.201063, 0.0];
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
        assert_eq!(balance.quotas, [0, 133]);
    }

    #[test]
    fn quotas_just_meet_the_target_and_go_to_the_smallest_classes() {
        let imbalance = |sizes: &[f64]| ln(sizes.len() as f64) - entropy(sizes);
        for seed in 0..200 {
            let sizes = Vec::from_iter((0..2 + seed % 5).map(|class| 1 + below(keyed(seed, class), 30).pow(2)));
            let target = [0.0, 0.001, 0.02, 0.2][seed as usize / 5 % 4];
            let added = quotas(&sizes, target);
            let mut after = Vec::from_iter(sizes.iter().zip(&added).map(|(size, added)| (size + added) as f64));
            assert!(imbalance(&after) <= target + 1e-12);
            let raised = (0..sizes.len()).filter(|&class| added[class] > 0);
            if let Some(last) = raised.max_by(|&a, &b| after[a].total_cmp(&after[b])) {
                after[last] -= 1.0;
                assert!(imbalance(&after) > target && after.iter().all(|&size| size >= after[last]));
            }
        }
    }
}
