//! Random undersampling.

use serde::{Deserialize, Serialize};

use crate::{
    job::{Change, Job, Target, bootstrap, draw},
    sampler::Sample,
};

/// Keeps rows drawn uniformly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RandomUnder {
    /// Whether a row may be drawn again.
    pub replacement: bool,
}

impl Sample for RandomUnder {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.select(targets, |Target { class, count }| {
            let (rows, seed) = (job.rows_of(class), job.seed_of(class));
            if self.replacement {
                bootstrap(rows.len(), count, seed).map(|place| rows[place]).collect()
            } else {
                draw(rows, count, seed)
            }
        })
    }
}
