//! SMOTE (Chawla and others, 2002).

use serde::{Deserialize, Serialize};

use super::synthesis::Bases;
use crate::{
    Between, Count,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// Adds rows between a row and one of its neighbours. Text cells take the neighbours' most frequent level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Smote {
    /// The nearest rows of the class that a new row may lie toward.
    pub neighbours: Count,
}

impl Default for Smote {
    fn default() -> Self {
        Self { neighbours: Between(5) }
    }
}

impl Sample for Smote {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.extend(targets, |Target { class, count }, change| {
            let rows = job.rows_of(class);
            Bases::new(job, rows, rows, self.neighbours.0).grow(count, 1.0, job.seed_of(class), change);
        })
    }
}
