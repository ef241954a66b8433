//! Tomek links (Tomek, 1976).

use serde::{Deserialize, Serialize};

use crate::{
    geometry::Index,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// Removes a row when it and a row of another class are each other's nearest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tomek {}

impl Sample for Tomek {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        Change::keeping(unlinked(job, &job.all(), targets))
    }
}

/// Those of `rows` that stay when links among them are broken.
pub(super) fn unlinked(job: &Job, rows: &[u32], targets: &[Target]) -> Vec<u32> {
    let points = job.points(rows);
    let (index, class_of) = (Index::new(&points), |id: u32| job.class_of(rows[id as usize]));
    let nearest = |ids: &[u32]| -> Vec<u32> {
        let found = index.nearest(&points.select(ids), 2);
        ids.iter().enumerate().map(|(query, &id)| found.others(query, id).next().unwrap_or(id)).collect()
    };
    // Every link has an end outside the largest class, so that class need not be searched from.
    let largest = (0..job.members.len()).max_by_key(|&class| job.members[class].len());
    let starts: Vec<u32> = (0..rows.len() as u32).filter(|&id| Some(class_of(id).into()) != largest).collect();
    let pairs = starts.iter().copied().zip(nearest(&starts));
    let (starts, ends): (Vec<u32>, Vec<u32>) = pairs.filter(|&(a, b)| class_of(a) != class_of(b)).unzip();
    let mut linked = vec![false; rows.len()];
    for ((&start, &end), back) in starts.iter().zip(&ends).zip(nearest(&ends)) {
        if back == start {
            (linked[start as usize], linked[end as usize]) = (true, true);
        }
    }
    let is_target = |row: u32| targets.iter().any(|target| target.class == job.class_of(row));
    rows.iter().zip(linked).filter(|&(&row, linked)| !(linked && is_target(row))).map(|(&row, _)| row).collect()
}
