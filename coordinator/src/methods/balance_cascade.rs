//! BalanceCascade (Liu, Wu and Zhou, 2009): after each member, the abundant rows that the ensemble is surest of are
//! dropped, at a rate that leaves one chunk's worth for the last.

use rarebag_numeric::{
    hash::keyed,
    math::{exp, ln},
};

use super::stages::{Sequence, Stage, in_sequence, member_count, whole_tree};
use crate::{Dispatcher, TrainError, chunk::Chunk, goal::Goal, merge::Fit};

struct Cascade {
    members: usize,
    /// The abundant rows still in play, and the sum of the members' probabilities for each.
    rows: Vec<u32>,
    sums: Vec<f32>,
}

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let members = member_count(goal, 50);
    let start =
        |stage: &Stage| Cascade { members, rows: stage.abundant.clone(), sums: vec![0.0; stage.abundant.len()] };
    in_sequence(&Stage::all(goal), start, (members, whole_tree), dispatcher)
}

impl Sequence for Cascade {
    fn chunk(&self, stage: &Stage, member: usize) -> Chunk {
        stage.balanced(member, &self.rows)
    }

    fn learn(&mut self, stage: &Stage, member: usize, probabilities: &[f32]) -> f64 {
        let (all, last) = (stage.abundant.len() as f64, stage.quota(self.members - 1) as f64);
        let kept = (all * exp(ln(last / all) * (member + 1) as f64 / (self.members - 1) as f64)).ceil() as usize;
        self.sums.iter_mut().zip(&self.rows).for_each(|(sum, &row)| *sum += probabilities[row as usize]);
        if (1..self.rows.len()).contains(&kept) {
            // Sums are positive, so their bits sort as they do. Ties go by hash, since the file may be sorted.
            let seed = !stage.seed(member);
            let key = |(&row, sum): (&u32, &f32)| !(u64::from(sum.to_bits()) << 32 | keyed(seed, row.into()) >> 32);
            let least = *Vec::from_iter(self.rows.iter().zip(&self.sums).map(key)).select_nth_unstable(kept - 1).1;
            (self.rows, self.sums) =
                self.rows.iter().zip(&self.sums).filter(|&pair| key(pair) <= least).map(|(r, s)| (*r, *s)).unzip();
        }
        1.0
    }
}
