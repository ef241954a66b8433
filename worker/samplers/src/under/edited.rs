//! Edited nearest neighbours (Wilson, 1972) and its relatives.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use super::vote;
use crate::{
    Between, Count, Factor,
    geometry::Index,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// How many of a row's neighbours must share its class for it to stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agreement {
    /// Every one.
    All,
    /// More than share any other class.
    Mode,
}

/// Removes rows whose neighbours are of another class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Enn {
    /// The neighbours that are asked.
    pub neighbours: Count,
    /// How many must share the row's class.
    pub agreement: Agreement,
}

impl Default for Enn {
    fn default() -> Self {
        Self { neighbours: Between(3), agreement: Agreement::All }
    }
}

/// Repeats [`Enn`] until nothing changes, or a class becomes smaller than the smallest was (Tomek, 1976).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RepeatedEnn {
    /// The neighbours that are asked.
    pub neighbours: Count,
    /// How many must share the row's class.
    pub agreement: Agreement,
    /// The most repeats.
    pub rounds: Count,
}

impl Default for RepeatedEnn {
    fn default() -> Self {
        Self { neighbours: Between(3), agreement: Agreement::All, rounds: Between(100) }
    }
}

/// Runs [`Enn`] with one neighbour, then two, and so on (Tomek, 1976).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AllKnn {
    /// The neighbours in the last round.
    pub neighbours: Count,
    /// How many must share the row's class.
    pub agreement: Agreement,
    /// Go on even after a class has become smaller than the smallest was.
    pub allow_minority: bool,
}

impl Default for AllKnn {
    fn default() -> Self {
        Self { neighbours: Between(3), agreement: Agreement::All, allow_minority: false }
    }
}

/// Removes rows that their neighbours outvote, and the neighbours that outvote a rare row (Laurikkala, 2001).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct NeighbourhoodCleaning {
    /// The neighbours that are asked.
    pub neighbours: Count,
    /// Only classes over this many times the size of the smallest lose rows for outvoting it.
    pub threshold: Factor,
}

impl Default for NeighbourhoodCleaning {
    fn default() -> Self {
        Self { neighbours: Between(3), threshold: Factor(0.5) }
    }
}

impl Sample for Enn {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        Change::keeping(edit(job, &job.all(), targets, self.neighbours.0, self.agreement))
    }
}

impl Sample for RepeatedEnn {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let mut rows = job.all();
        for _ in 0..self.rounds.0 {
            let before = rows.len();
            rows = edit(job, &rows, targets, self.neighbours.0, self.agreement);
            if rows.len() == before || has_gone_too_far(job, &rows, false) {
                break;
            }
        }
        Change::keeping(rows)
    }
}

impl Sample for AllKnn {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let mut rows = job.all();
        for neighbours in 1..=self.neighbours.0 {
            rows = edit(job, &rows, targets, neighbours, self.agreement);
            if has_gone_too_far(job, &rows, self.allow_minority) {
                break;
            }
        }
        Change::keeping(rows)
    }
}

impl Sample for NeighbourhoodCleaning {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let (all, neighbours, minority) = (job.all(), self.neighbours.0, job.minority());
        let rare = job.rows_of(minority);
        let found = Index::new(&job.points(&all)).nearest(&job.points(rare), neighbours + 1);
        let is_large = |class: u16| job.rows_of(class).len() as f64 > rare.len() as f64 * self.threshold.0;
        let is_cleaned = |class: u16| is_large(class) && targets.iter().any(|target| target.class == class);
        let mut blamed = vec![false; all.len()];
        for (query, &row) in rare.iter().enumerate() {
            // As in imbalanced-learn, the rare row has a vote of its own.
            let voters = [row].into_iter().chain(found.others(query, row)).take(neighbours);
            if vote(voters.map(|voter| job.class_of(voter))) != Some(minority) {
                found.others(query, row).for_each(|other| blamed[other as usize] = is_cleaned(job.class_of(other)));
            }
        }
        let edited = edit(job, &all, targets, neighbours, Agreement::Mode);
        Change::keeping(edited.into_iter().filter(|&row| !blamed[row as usize]).collect())
    }
}

fn has_gone_too_far(job: &Job, rows: &[u32], allow_minority: bool) -> bool {
    let (mut left, minority) = (vec![0; job.members.len()], job.minority());
    rows.iter().for_each(|&row| left[usize::from(job.class_of(row))] += 1);
    let least =
        |class: usize| if allow_minority || class == usize::from(minority) { 1 } else { job.rows_of(minority).len() };
    (0..left.len()).any(|class| !job.members[class].is_empty() && left[class] < least(class))
}

/// Those of `rows`, which ascend, that one round of editing leaves.
///
/// Most rows never need their neighbours found: it is enough that so many of their own class are nearer than the
/// nearest row of another, and that search ends early.
fn edit(job: &Job, rows: &[u32], targets: &[Target], neighbours: usize, agreement: Agreement) -> Vec<u32> {
    let (whole, mut removed) = (LazyCell::new(|| Index::new(&job.points(rows))), vec![false; job.data.classes.len()]);
    for &Target { class, .. } in targets {
        let (own, others): (Vec<u32>, Vec<u32>) = rows.iter().partition(|&&row| job.class_of(row) == class);
        if others.is_empty() {
            continue;
        }
        let points = job.points(&own);
        let strangers = Index::new(&job.points(&others)).nearest(&points, 1);
        let radii: Vec<f32> = (0..own.len()).map(|query| strangers.of(query)[0].distance).collect();
        let enough = if agreement == Agreement::All { neighbours } else { neighbours / 2 + 1 };
        let safe = Index::new(&points).has_within(&points, &radii, enough + 1);
        let doubtful: Vec<u32> = own.iter().zip(safe).filter(|(_, safe)| !safe).map(|(&row, _)| row).collect();
        let found = (agreement == Agreement::Mode).then(|| whole.nearest(&job.points(&doubtful), neighbours + 1));
        for (query, &row) in doubtful.iter().enumerate() {
            removed[row as usize] = found.as_ref().is_none_or(|found| {
                let voters = found.others(query, rows.partition_point(|&other| other < row) as u32);
                vote(voters.map(|voter| job.class_of(rows[voter as usize]))) != Some(class)
            });
        }
    }
    rows.iter().copied().filter(|&row| !removed[row as usize]).collect()
}
