//! SVM-SMOTE (Nguyen, Cooper and Kamei, 2011).

use rarebag_kernel::{RbfGram, smo};
use rarebag_machine::Encoder;
use rarebag_numeric::hash::keyed;
use serde::{Deserialize, Serialize};

use super::synthesis::{Bases, allot, is_in_danger};
use crate::{
    Between, Count, Factor,
    job::{Change, Job, Target},
    sampler::Sample,
};

/// SMOTE from an RBF SVM's support vectors. Half of the new rows lie inward of those on the border, and half outward
/// of the safe ones. Those with only other classes around them are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SvmSmote {
    /// The nearest rows of the class that a new row may lie toward.
    pub neighbours: Count,
    /// The nearest rows of any class that tell whether a row is on the border.
    pub witnesses: Count,
    /// How far outward a row may lie, as a share of the distance to the neighbour.
    pub out_step: Factor,
}

impl Default for SvmSmote {
    fn default() -> Self {
        Self { neighbours: Between(5), witnesses: Between(10), out_step: Factor(0.5) }
    }
}

impl Sample for SvmSmote {
    fn sample(&self, job: &Job, targets: &[Target]) -> Change {
        let (all, tiles) = (job.all(), Encoder::fit(job.data.cells, job.data.text).encode(job.data.cells));
        let costs: Vec<f32> = all.iter().map(|&row| job.weight_of(row)).collect();
        job.extend(targets, |Target { class, count }, change| {
            let (rows, inside) =
                (job.rows_of(class), Vec::from_iter(all.iter().map(|&row| job.class_of(row) == class)));
            let solution = smo::solve(&RbfGram::new(&tiles, None), &smo::Dual::classes(&inside, &costs));
            let support: Vec<u32> =
                rows.iter().copied().filter(|&row| solution.coefficients[row as usize] > 0.0).collect();
            let shares: Vec<f64> = Bases::new(job, &support, &all, self.witnesses.0).strangeness().collect();
            let those = |test: fn(f64) -> bool| -> Vec<u32> {
                support.iter().zip(&shares).filter(|&(_, &share)| test(share)).map(|(&row, _)| row).collect()
            };
            let mut kinds = vec![(those(is_in_danger), 1.0), (those(|share| share < 0.5), -self.out_step.0)];
            kinds.retain(|(bases, _)| !bases.is_empty());
            if kinds.is_empty() {
                kinds.push((rows.to_vec(), 1.0));
            }
            for (kind, ((bases, reach), quota)) in (0..).zip(kinds.iter().zip(allot(&vec![1.0; kinds.len()], count))) {
                let seed = keyed(job.seed_of(class), kind);
                Bases::new(job, bases, rows, self.neighbours.0).grow(quota, *reach, seed, change);
            }
        })
    }
}
