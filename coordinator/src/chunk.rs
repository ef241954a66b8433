//! Sets of weighted rows, and how they are drawn.

use rarebag_numeric::hash::keyed;
use rayon::prelude::*;

use crate::{
    folds::Split,
    job::{Job, Stream},
};

/// A stratum's judging rows are sampled beyond this many, or this many times the rarest stratum's.
const JUDGING_ROWS: (f64, f64) = (50_000.0, 50.0);
const ROWS_PER_PASS: usize = 1 << 15;

/// Rows of the table, each with the weight that it has in a fit or a score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    pub rows: Vec<u32>,
    pub weights: Vec<f32>,
}

impl Chunk {
    /// These rows, with the user's weights.
    pub fn of_rows(job: &Job, rows: Vec<u32>) -> Self {
        Self { weights: rows.iter().map(|&row| job.weight(row as usize)).collect(), rows }
    }

    /// Every row in `folds`.
    pub fn whole(job: &Job, folds: u16) -> Self {
        Self::draw(job, folds, 0, |_| f32::INFINITY)
    }

    /// Draws each row in `folds` with its chance, and weighs it by one over that, so that sums stay unbiased. The
    /// chance is of being drawn from the whole table: a row of a sample has come part of that way already.
    pub fn draw(job: &Job, folds: u16, seed: u64, chance: impl Fn(usize) -> f32 + Sync) -> Self {
        let pass = |first: usize| {
            let rows = first..job.rows().min(first + ROWS_PER_PASS);
            let (mut drawn, mut count) = (vec![0; rows.len()], 0);
            for row in rows {
                let uniform = (keyed(seed, row as u64) >> 40) as i32 as f32;
                // Always writing spares a branch that no predictor could learn.
                drawn[count] = row as u32;
                count += usize::from(
                    job.folds.holds(folds, row) & (uniform * job.presence(row) < chance(row) * (1 << 24) as f32),
                );
            }
            drawn[..count].to_vec()
        };
        let rows = (0..job.rows()).into_par_iter().step_by(ROWS_PER_PASS).map(pass).collect::<Vec<_>>().concat();
        let weight = |row: usize| job.weight(row) / chance(row).min(job.presence(row));
        let weights = rows.iter().map(|&row| weight(row as usize)).collect();
        Self { rows, weights }
    }

    /// The rows that judge a split's members: all that it holds out, or a weighted sample of a large stratum. They
    /// are the same for every head.
    pub fn judging(job: &Job, split: Split) -> Self {
        let share = f64::from(split.judged.count_ones()) / 10.0;
        let most = JUDGING_ROWS.0.max(JUDGING_ROWS.1 * share * job.strata.fewest() as f64);
        let chances: Vec<f32> =
            (0..job.strata.counts.len()).map(|stratum| (most / (share * job.represented(stratum))) as f32).collect();
        let chance = |row: usize| chances[usize::from(job.strata.of_row[row])] * job.weight(row).max(1.0);
        Self::draw(job, split.judged, job.seed(Stream::Judging), chance)
    }

    pub fn append(&mut self, other: &Self) {
        self.rows.extend_from_slice(&other.rows);
        self.weights.extend_from_slice(&other.weights);
    }

    /// Each row's number and weight.
    pub fn iter(&self) -> impl Iterator<Item = (usize, f32)> + '_ {
        self.rows.iter().zip(&self.weights).map(|(&row, &weight)| (row as usize, weight))
    }
}
