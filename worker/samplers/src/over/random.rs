//! Random oversampling, plain or smoothed (Menardi and Torelli, 2014).

use ndarray::Axis;
use rarebag_machine::moments;
use rarebag_numeric::{
    hash::keyed,
    math::{exp, ln},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Factor,
    job::{Change, Job, Target, bootstrap},
    sampler::Sample,
};

/// Adds copies of rows drawn uniformly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RandomOver {
    /// Jitters the copies' numbers by this many times Silverman's bandwidth; imbalanced-learn's `shrinkage`.
    pub smoothing: Factor,
}

impl Sample for RandomOver {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.extend(targets, |Target { class, count }, change| {
            let (rows, seed) = (job.rows_of(class), job.seed_of(class));
            let drawn = bootstrap(rows.len(), count, seed).map(|place| rows[place]);
            if self.smoothing.0 == 0.0 {
                return change.copied.extend(drawn);
            }
            let (drawn, widths): (Vec<u32>, _) = (drawn.collect(), self.bandwidths(job, rows));
            let made = change.make(drawn.iter().copied(), job.width()).par_chunks_mut(job.width());
            made.zip(&drawn).enumerate().with_min_len(1024).for_each(|(index, (cells, &row))| {
                let seed = keyed(!seed, index as u64);
                for (column, ((cell, from), width)) in (0..).zip(cells.iter_mut().zip(job.row(row)).zip(&widths)) {
                    *cell = (from + width * bell(keyed(seed, column))).clamp(f32::MIN, f32::MAX);
                }
            });
        })
    }
}

impl RandomOver {
    /// The jitter's deviation in each column; zero for text.
    fn bandwidths(&self, job: &Job, rows: &[u32]) -> Vec<f32> {
        let numbers = job.data.text.iter().filter(|&&text| !text).count() as f64;
        let silverman = exp(ln(4.0 / ((numbers + 2.0) * job.data.classes.len() as f64)) / (numbers + 4.0));
        let own = job.data.cells.select(Axis(0), &Vec::from_iter(rows.iter().map(|&row| row as usize)));
        let spreads = moments(own.view()).into_iter().zip(job.data.text);
        spreads
            .map(|(spread, &text)| if text { 0.0 } else { (self.smoothing.0 * silverman * spread.deviation) as f32 })
            .collect()
    }
}

/// Nearly normal, with mean 0 and deviation 1: the sum of four uniform draws.
fn bell(hash: u64) -> f32 {
    let sum: i32 = [0, 16, 32, 48].iter().map(|shift| i32::from((hash >> shift) as i16)).sum();
    (sum + 2) as f32 * (1.732_050_8 / 65_536.0)
}
