//! Samplers that keep only the rows which a nearest-neighbour rule would get wrong.

use serde::{Deserialize, Serialize};

use super::{tomek::unlinked, vote};
use crate::{
    Between, Count,
    geometry::Index,
    job::{Change, Job, Target, draw},
    sampler::Sample,
};

/// Rows judged by one search. Those stored meanwhile are compared one by one, so it changes no result.
const BLOCK: usize = 1024;

/// Stores the smallest class, then in one pass each row that the stored rows misjudge (Hart, 1968).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CondensedNn {
    /// The stored rows that vote on each row.
    pub neighbours: Count,
    /// The random rows of the class that are stored at the start.
    pub seeds: Count,
}

impl Default for CondensedNn {
    fn default() -> Self {
        Self { neighbours: Between(1), seeds: Between(1) }
    }
}

/// Keeps the rows that the smallest class and a few seeds misjudge, then breaks Tomek links (Kubat and Matwin, 1997).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OneSided {
    /// The stored rows that vote on each row.
    pub neighbours: Count,
    /// The random rows of the class that are stored at the start.
    pub seeds: Count,
}

impl Default for OneSided {
    fn default() -> Self {
        Self { neighbours: Between(1), seeds: Between(1) }
    }
}

impl Sample for CondensedNn {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.select(targets, |target| condense(job, target.class, self.neighbours.0, self.seeds.0, true))
    }
}

impl Sample for OneSided {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let kept = job.select(targets, |target| condense(job, target.class, self.neighbours.0, self.seeds.0, false));
        Change::keeping(unlinked(job, &kept.copied, targets))
    }
}

/// A class's seeds and misjudged rows. If the store `learns`, each misjudged row helps to judge those after it.
fn condense(job: &Job, class: u16, neighbours: usize, seeds: usize, learns: bool) -> Vec<u32> {
    let (rows, minority) = (job.rows_of(class), job.minority());
    if class == minority {
        return rows.to_vec();
    }
    let seeds = draw(rows, seeds, job.seed_of(class));
    let rest: Vec<u32> = rows.iter().copied().filter(|row| seeds.binary_search(row).is_err()).collect();
    let mut stores = vec![Store::new(job, [job.rows_of(minority), &seeds].concat())];
    let mut kept = seeds;
    for block in rest.chunks(if learns { BLOCK } else { usize::MAX }) {
        let points = job.points(block);
        let found: Vec<_> = stores.iter().map(|store| store.index.nearest(&points, neighbours)).collect();
        let (mut misjudged, mut voters) = (Vec::new(), Vec::new());
        for query in 0..block.len() {
            voters.clear();
            for (store, found) in stores.iter().zip(&found) {
                voters.extend(found.of(query).iter().map(|n| (n.distance, job.class_of(store.rows[n.id as usize]))));
            }
            let is_wrong = |voters: &mut Vec<(f32, u16)>| {
                voters.sort_by(|a, b| a.0.total_cmp(&b.0).then((a.1 != class).cmp(&(b.1 != class))));
                vote(voters.iter().take(neighbours).map(|voter| voter.1)) != Some(class)
            };
            // More rows of the class can only turn a wrong vote right.
            let mut wrong = is_wrong(&mut voters);
            if wrong && learns {
                let farthest = voters.get(neighbours - 1).map_or(f32::INFINITY, |voter| voter.0);
                let distances = misjudged.iter().map(|&other| points.distance(points.get(query), points.get(other)));
                voters.extend(distances.filter(|&distance| distance <= farthest).map(|distance| (distance, class)));
                wrong = is_wrong(&mut voters);
            }
            misjudged.extend(wrong.then_some(query));
        }
        let mut added: Vec<u32> = misjudged.into_iter().map(|query| block[query]).collect();
        kept.extend(&added);
        if learns && !added.is_empty() {
            // Merging stores of like size keeps both their number and the rebuilding logarithmic.
            while let Some(store) = stores.pop_if(|store| store.rows.len() <= 4 * added.len()) {
                added.extend(store.rows);
            }
            stores.push(Store::new(job, added));
        }
    }
    kept
}

struct Store {
    rows: Vec<u32>,
    index: Index,
}

impl Store {
    fn new(job: &Job, rows: Vec<u32>) -> Self {
        Self { index: Index::new(&job.points(&rows)), rows }
    }
}
