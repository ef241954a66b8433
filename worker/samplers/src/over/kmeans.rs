//! k-means SMOTE (Douzas, Bacao and Last, 2018).

use rarebag_numeric::{
    hash::keyed,
    math::{exp, ln},
};
use serde::{Deserialize, Serialize};

use super::synthesis::{Bases, allot};
use crate::{
    Between, Count, Factor,
    geometry::Clusters,
    job::{Change, Job, Target, draw},
    sampler::Sample,
};

/// The rows that a cluster's mean distance is estimated from.
const MOST_PAIRED: usize = 128;

/// SMOTE within those clusters of the whole table that the class dominates, and most in the sparsest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct KmeansSmote {
    /// The nearest rows of the class that a new row may lie toward.
    pub neighbours: Count,
    /// The clusters.
    pub clusters: Count,
    /// The share of a cluster that the class must hold. By default, half of its share of all new rows.
    pub balance: Option<Factor>,
    /// The power of a cluster's mean distance in its sparsity. By default it grows with the cluster's size.
    pub exponent: Option<Factor>,
}

impl Default for KmeansSmote {
    fn default() -> Self {
        Self { neighbours: Between(2), clusters: Between(8), balance: None, exponent: None }
    }
}

impl Sample for KmeansSmote {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let clusters = Clusters::find(&job.points(&job.all()), self.clusters.0, job.seed).members;
        let total: usize = targets.iter().map(|target| target.count).sum();
        job.extend(targets, |Target { class, count }, change| {
            let balance = self.balance.map_or(count as f64 / total as f64 / 2.0, |balance| balance.0);
            let dominated = |cluster: &Vec<u32>| {
                let mut rows: Vec<u32> = cluster.iter().copied().filter(|&row| job.class_of(row) == class).collect();
                rows.sort_unstable();
                (rows.len() > self.neighbours.0 && rows.len() as f64 >= balance * cluster.len() as f64).then_some(rows)
            };
            let mut groups: Vec<Vec<u32>> = clusters.iter().filter_map(dominated).collect();
            if groups.is_empty() {
                groups.push(job.rows_of(class).to_vec());
            }
            let logs: Vec<f64> = groups.iter().map(|rows| self.log_sparsity(job, rows)).collect();
            let highest = logs.iter().copied().fold(f64::MIN, f64::max);
            let quotas = allot(&Vec::from_iter(logs.iter().map(|log| exp(log - highest))), count);
            for (group, (rows, quota)) in (0..).zip(groups.iter().zip(quotas)) {
                Bases::new(job, rows, rows, self.neighbours.0).grow(
                    quota,
                    1.0,
                    keyed(job.seed_of(class), group),
                    change,
                );
            }
        })
    }
}

impl KmeansSmote {
    /// The logarithm of the mean distance, raised to the exponent, over the number of rows.
    fn log_sparsity(&self, job: &Job, rows: &[u32]) -> f64 {
        let points = job.points(&draw(rows, MOST_PAIRED, job.seed));
        let pairs = (0..points.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let sum: f64 = pairs.map(|(a, b)| f64::from(points.distance(points.get(a), points.get(b))).sqrt()).sum();
        let mean = sum / (points.len() * (points.len() - 1) / 2).max(1) as f64;
        let log_size = ln(rows.len() as f64);
        // The default is imbalanced-learn's.
        let exponent = self.exponent.map_or(0.16 * exp(1.8 * ln(log_size / ln(1.6))), |exponent| exponent.0);
        exponent * ln(mean.max(1e-30)) - log_size
    }
}
