//! Instance hardness (Smith, Martinez and Giraud-Carrier, 2014).

use rarebag_numeric::{
    bins::{Edges, MAX_EDGES, quantile_edges},
    hash::keyed,
};
use rarebag_tree::{Binned, Growth, Lesson, Loss, Rows, TreeSettings};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Between, Count,
    job::{Change, Job, Target, draw, lowest},
    sampler::Sample,
};

/// The rows that bin edges are taken from.
const EDGE_ROWS: usize = 8192;
/// About the most rows that one tree sees.
const TREE_ROWS: f32 = 20_000.0;

/// Keeps the rows whose class a cross-validated random forest is surest of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct InstanceHardness {
    /// The folds.
    pub folds: Between<2, 100>,
    /// The trees in each forest.
    pub trees: Count,
}

impl Default for InstanceHardness {
    fn default() -> Self {
        Self { folds: Between(5), trees: Between(100) }
    }
}

impl Sample for InstanceHardness {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let (bins, mut folds) = (bin_columns(job), vec![0; job.data.classes.len()]);
        for rows in &job.members {
            let mut shuffled = rows.clone();
            shuffled.sort_by_cached_key(|&row| keyed(job.seed, row.into()));
            shuffled.iter().enumerate().for_each(|(place, &row)| folds[row as usize] = place % self.folds.0);
        }
        job.select(targets, |Target { class, count }| {
            let mut doubts = vec![0.0; folds.len()];
            for fold in 0..self.folds.0 {
                let (mut judged, fit): (Vec<u32>, Vec<u32>) =
                    job.all().iter().partition(|&&row| folds[row as usize] == fold);
                judged.retain(|&row| job.class_of(row) == class);
                let lesson = Lesson {
                    settings: self.forest(fit.len(), job.width()),
                    fit: against_the_rest(job, &bins, &fit, class),
                    judge: against_the_rest(job, &bins, &judged, class),
                };
                let (_, outputs) = rarebag_trees::fit(&lesson, keyed(job.seed_of(class), fold as u64));
                judged.iter().zip(outputs).for_each(|(&row, doubt)| doubts[row as usize] = doubt);
            }
            let rows = job.rows_of(class);
            lowest(rows, rows.iter().map(|&row| doubts[row as usize].into()), count)
        })
    }
}

impl InstanceHardness {
    fn forest(&self, rows: usize, columns: usize) -> TreeSettings {
        TreeSettings {
            loss: Loss::Squared,
            growth: Growth::Forest,
            trees: self.trees.0 as u32,
            depth: 16,
            leaves: 1024,
            column_share: (columns as f32).sqrt().recip(),
            row_share: (TREE_ROWS / rows as f32).min(0.63),
            shrinkage: 1.0,
        }
    }
}

/// Each column's bins. Missing cells fall in the lowest.
fn bin_columns(job: &Job) -> Vec<Vec<u8>> {
    let sample = draw(&job.all(), EDGE_ROWS, job.seed);
    let bin = |column: usize| {
        let cells: Vec<f32> = job.data.cells.column(column).iter().map(|cell| cell.max(f32::MIN)).collect();
        let mut sorted: Vec<f32> = sample.iter().map(|&row| cells[row as usize]).collect();
        sorted.sort_unstable_by(f32::total_cmp);
        let (edges, mut bins) = (quantile_edges(&sorted, MAX_EDGES), vec![0; cells.len()]);
        Edges::new(&edges).fill(&cells, f32::MIN, &mut bins);
        bins
    };
    (0..job.width()).into_par_iter().map(bin).collect()
}

/// Rows whose target is 1 outside the class.
fn against_the_rest(job: &Job, columns: &[Vec<u8>], rows: &[u32], class: u16) -> Rows {
    let mut bins = Binned::new(rows.len(), columns.len());
    for (bins, column) in bins.columns_mut().zip(columns) {
        bins.iter_mut().zip(rows).for_each(|(bin, &row)| *bin = column[row as usize]);
    }
    let targets = rows.iter().map(|&row| f32::from(job.class_of(row) != class)).collect();
    Rows { bins, targets, weights: rows.iter().map(|&row| job.weight_of(row)).collect() }
}
