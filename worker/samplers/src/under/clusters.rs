//! One representative for each k-means cluster.

use serde::{Deserialize, Serialize};

use crate::{
    geometry::Clusters,
    job::{Change, Job, Target, mode},
    sampler::Sample,
};

/// Replaces a class with the centres of its clusters. Each has its cluster's mean weight.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ClusterCentroids {}

/// Keeps the row nearest the centre of each of a class's clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ClusterMedoids {}

impl Sample for ClusterCentroids {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let shrinking: Vec<Target> = targets.iter().copied().filter(|t| t.count < job.rows_of(t.class).len()).collect();
        let clusters: Vec<Vec<u32>> = shrinking.iter().flat_map(|&target| clusters(job, target)).collect();
        let mut change = job.select(&shrinking, |_| Vec::new());
        let made = change.make(clusters.iter().map(|rows| rows[0]), job.width());
        for (rows, centre) in clusters.iter().zip(made.chunks_mut(job.width())) {
            centre.iter_mut().enumerate().for_each(|(column, cell)| *cell = middle(job, rows, column));
        }
        let mean_weight = |rows: &Vec<u32>| rows.iter().map(|&row| job.weight_of(row) / rows.len() as f32).sum();
        Change { made_weights: Some(clusters.iter().map(mean_weight).collect()), ..change }
    }
}

impl Sample for ClusterMedoids {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        job.select(targets, |target| clusters(job, target).iter().map(|rows| rows[0]).collect())
    }
}

/// Each cluster's rows, its medoid first.
fn clusters(job: &Job, Target { class, count }: Target) -> Vec<Vec<u32>> {
    if count == 0 {
        return Vec::new();
    }
    let rows = job.rows_of(class);
    let mut clusters = Clusters::find(&job.points(rows), count, job.seed_of(class)).members;
    clusters.iter_mut().flatten().for_each(|member| *member = rows[*member as usize]);
    clusters
}

/// The weighted mean or the most frequent level; missing if most of the cells are.
fn middle(job: &Job, rows: &[u32], column: usize) -> f32 {
    let present = || rows.iter().map(|&row| (job.row(row)[column], job.weight_of(row))).filter(|cell| !cell.0.is_nan());
    if present().count() * 2 < rows.len() {
        f32::NAN
    } else if job.data.text[column] {
        mode(present().map(|(level, _)| level as u32)).map_or(f32::NAN, |level| level as f32)
    } else {
        let total: f64 = present().map(|(_, weight)| f64::from(weight)).sum();
        (present().map(|(cell, weight)| f64::from(cell) * f64::from(weight)).sum::<f64>() / total) as f32
    }
}
