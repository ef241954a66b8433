//! NearMiss (Mani and Zhang, 2003).

use serde::{Deserialize, Serialize};

use crate::{
    Between, Count,
    geometry::{Index, Neighbours},
    job::{Change, Job, Target, lowest},
    sampler::Sample,
};

/// Keeps rows by their mean distance to rows of the smallest class.
///
/// Version 1 keeps those closest to their nearest rare rows, and version 2 those closest to their farthest. Version 3
/// shortlists the rows nearest each rare row and keeps the farthest of them, so it may keep fewer than asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct NearMiss {
    /// Which rule.
    pub version: Between<1, 3>,
    /// The rare rows that distances are averaged over.
    pub neighbours: Count,
    /// In version 3, the rows shortlisted around each rare row.
    pub shortlist: Count,
}

impl Default for NearMiss {
    fn default() -> Self {
        Self { version: Between(1), neighbours: Between(3), shortlist: Between(3) }
    }
}

impl Sample for NearMiss {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let rare = job.points(job.rows_of(job.minority()));
        let (index, neighbours) = (Index::new(&rare), self.neighbours.0);
        let total = |found: &Neighbours, query: usize| -> f64 {
            found.of(query).iter().map(|neighbour| f64::from(neighbour.distance.abs()).sqrt()).sum()
        };
        job.select(targets, |Target { class, count }| {
            let mut rows = job.rows_of(class).to_vec();
            if self.version.0 == 3 {
                let found = Index::new(&job.points(&rows)).nearest(&rare, self.shortlist.0);
                rows = (0..rare.len()).flat_map(|query| found.of(query)).map(|near| rows[near.id as usize]).collect();
                rows.sort_unstable();
                rows.dedup();
            }
            let points = job.points(&rows);
            let (found, sign) = match self.version.0 {
                1 => (index.nearest(&points, neighbours), 1.0),
                2 => (index.farthest(&points, neighbours), 1.0),
                _ => (index.nearest(&points, neighbours), -1.0),
            };
            lowest(&rows, (0..rows.len()).map(|query| sign * total(&found, query)), count)
        })
    }
}
