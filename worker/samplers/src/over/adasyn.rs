//! ADASYN (He and others, 2008).

use serde::{Deserialize, Serialize};

use super::synthesis::{Bases, allot};
use crate::{
    Between, Count,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// SMOTE from each row in proportion to how many of its neighbours are of another class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Adasyn {
    /// The neighbours that are counted, and that a new row may lie toward.
    pub neighbours: Count,
}

impl Default for Adasyn {
    fn default() -> Self {
        Self { neighbours: Between(5) }
    }
}

impl Sample for Adasyn {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.extend(targets, |Target { class, count }, change| {
            let rows = job.rows_of(class);
            let shares: Vec<f64> = Bases::new(job, rows, &job.all(), self.neighbours.0).strangeness().collect();
            let quotas = allot(&shares, count).into_iter().enumerate();
            let picks: Vec<usize> = quotas.flat_map(|(base, quota)| std::iter::repeat_n(base, quota)).collect();
            Bases::new(job, rows, rows, self.neighbours.0).grow_from(&picks, 1.0, job.seed_of(class), change);
        })
    }
}
