//! The self-paced ensemble (Liu and others, 2020). Abundant rows are binned by how wrong the ensemble is about them.
//! A bin's share of the next chunk is 1 / (its mean hardness + pace), and the pace rises until all bins share alike.

use rarebag_numeric::{hash::keyed, math::tan};

use super::stages::{Sequence, Stage, draw, in_sequence, member_count, whole_tree};
use crate::{Dispatcher, TrainError, chunk::Chunk, goal::Goal, merge::Fit};

const BINS: usize = 5;

struct SelfPaced {
    members: usize,
    /// For each abundant row, the sum of the members' probabilities.
    sums: Vec<f32>,
}

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let members = member_count(goal, 50);
    let start = |stage: &Stage| SelfPaced { members, sums: vec![0.0; stage.abundant.len()] };
    in_sequence(&Stage::all(goal), start, (members, whole_tree), dispatcher)
}

impl Sequence for SelfPaced {
    fn chunk(&self, stage: &Stage, member: usize) -> Chunk {
        let (least, most) = self.sums.iter().fold((f32::MAX, 0f32), |(least, most), &x| (least.min(x), most.max(x)));
        if least >= most {
            return stage.balanced(member, &stage.abundant);
        }
        let (mut bins, per_sum) = (vec![(Vec::new(), 0.0); BINS], (most - least).recip());
        for (&row, sum) in stage.abundant.iter().zip(&self.sums) {
            let hardness = (sum - least) * per_sum;
            let (rows, total) = &mut bins[((hardness * BINS as f32) as usize).min(BINS - 1)];
            rows.push(row);
            *total += f64::from(hardness);
        }
        bins.retain(|(rows, _)| !rows.is_empty());
        let pace = tan(std::f64::consts::FRAC_PI_2 * member as f64 / self.members as f64);
        let share = |(rows, total): &(Vec<u32>, f64)| 1.0 / (total / rows.len() as f64 + pace);
        // Bins that hold fewer rows than their share go first, and leave the rest of it to the others.
        bins.sort_by(|a, b| (a.0.len() as f64 / share(a)).total_cmp(&(b.0.len() as f64 / share(b))));
        let (mut rows, size) = (stage.rare.clone(), stage.rare.len() + stage.quota(member));
        for (index, bin) in bins.iter().enumerate() {
            let due = (size - rows.len()) as f64 * share(bin) / bins[index..].iter().map(share).sum::<f64>();
            rows.extend(draw(&bin.0, due.round() as usize, keyed(stage.seed(member), index as u64)));
        }
        Chunk::of_rows(stage.goal.job, rows)
    }

    fn learn(&mut self, stage: &Stage, _: usize, probabilities: &[f32]) -> f64 {
        self.sums.iter_mut().zip(&stage.abundant).for_each(|(sum, &row)| *sum += probabilities[row as usize]);
        1.0
    }
}
