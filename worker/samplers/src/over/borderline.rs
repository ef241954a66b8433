//! Borderline-SMOTE (Han, Wang and Mao, 2005).

use serde::{Deserialize, Serialize};

use super::synthesis::{Bases, is_in_danger};
use crate::{
    Between, Count,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// SMOTE from the rows that have mostly, but not only, other classes around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BorderlineSmote {
    /// In version 2 a new row may also lie up to half way toward a row of another class.
    pub version: Between<1, 2>,
    /// The nearest rows of the class that a new row may lie toward.
    pub neighbours: Count,
    /// The nearest rows of any class that tell whether a row is on the border.
    pub witnesses: Count,
}

impl Default for BorderlineSmote {
    fn default() -> Self {
        Self { version: Between(1), neighbours: Between(5), witnesses: Between(10) }
    }
}

impl Sample for BorderlineSmote {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let all = job.all();
        job.extend(targets, |Target { class, count }, change| {
            let rows = job.rows_of(class);
            let witnessed = Bases::new(job, rows, &all, self.witnesses.0);
            let in_danger = rows.iter().zip(witnessed.strangeness()).filter(|&(_, share)| is_in_danger(share));
            let border: Vec<u32> = in_danger.map(|(&row, _)| row).collect();
            let (bases, pool) = match self.version.0 {
                _ if border.is_empty() => (rows, rows),
                1 => (&border[..], rows),
                _ => (&border[..], &all[..]),
            };
            Bases::new(job, bases, pool, self.neighbours.0).grow(count, 1.0, job.seed_of(class), change);
        })
    }
}
