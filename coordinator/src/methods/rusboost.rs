//! RUSBoost (Seiffert and others, 2010): AdaBoost.M2, with each member fitted on a balanced draw of the rows.

use rarebag_numeric::math::{ln, sigmoid_all};
use rarebag_tree::TreeSettings;

use super::stages::{Sequence, Stage, in_sequence, member_count, whole_tree};
use crate::{Dispatcher, TrainError, chunk::Chunk, goal::Goal, merge::Fit};

/// The weight of a member that does no better than chance.
const LEAST_WEIGHT: f64 = 1e-6;

/// A weight for each row of the table. Those of a stage's rows add up to one.
struct Boost(Vec<f32>);

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let start = |stage: &Stage| {
        let mut weights = vec![0.0; goal.job.rows()];
        for side in [&stage.rare, &stage.abundant] {
            let total: f64 = side.iter().map(|&row| f64::from(goal.job.weight(row as usize))).sum();
            side.iter().for_each(|&row| weights[row as usize] = goal.job.weight(row as usize) / (2.0 * total) as f32);
        }
        Boost(weights)
    };
    let shallow = |usual| TreeSettings { depth: 5, ..whole_tree(usual) };
    in_sequence(&Stage::all(goal), start, (member_count(goal, 50), shallow), dispatcher)
}

impl Sequence for Boost {
    fn chunk(&self, stage: &Stage, member: usize) -> Chunk {
        let mut rows = stage.balanced(member, &stage.abundant).rows;
        rows.sort_unstable();
        // A drawn abundant row stands for those that were not.
        let stands_for = stage.abundant.len() as f32 / stage.quota(member).max(1) as f32;
        let weight =
            |&row: &u32| self.0[row as usize] * if stage.goal.is_rare(row as usize) { 1.0 } else { stands_for };
        let scale = rows.len() as f32 / rows.iter().map(weight).sum::<f32>().max(f32::MIN_POSITIVE);
        Chunk { weights: rows.iter().map(|row| (weight(row) * scale).clamp(1e-9, 1e9)).collect(), rows }
    }

    fn learn(&mut self, stage: &Stage, _: usize, probabilities: &[f32]) -> f64 {
        let miss = |(row, probability): (usize, &f32)| (stage.goal.target(row) - probability).abs();
        let mut misses: Vec<f32> = probabilities.iter().enumerate().map(miss).collect();
        let error: f64 = self.0.iter().zip(&misses).map(|(weight, miss)| f64::from(weight * miss)).sum();
        let say = ln((1.0 - error).max(1e-9) / error.max(1e-9)).max(LEAST_WEIGHT);
        misses.iter_mut().for_each(|miss| *miss *= say as f32);
        // The odds of a sigmoid are the exponential, and the sigmoid is vectorised.
        sigmoid_all(&mut misses);
        misses.iter_mut().zip(&self.0).for_each(|(p, weight)| *p = weight * *p / (1.0 - *p).max(1e-6));
        let total = misses.iter().copied().map(f64::from).sum::<f64>().max(1e-30) as f32;
        self.0.iter_mut().zip(misses).for_each(|(weight, grown)| *weight = grown / total);
        say
    }
}
