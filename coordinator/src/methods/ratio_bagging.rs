//! The source recipe: the abundant class is cut into disjoint uniform chunks at varied ratios, each is joined with
//! the rare rows, and a member's weight is its held-out score over the sum of scores.

use std::sync::{Arc, OnceLock};

use rarebag_numeric::hash::keyed;

use crate::{
    Dispatcher, Learner, Ratio, TrainError, WeighBy,
    chunk::Chunk,
    goal::Goal,
    job::Stream,
    members::{self, Plan},
    merge::{Fit, Weighing, merge},
    recipe,
};

const RATIOS: [Ratio; 5] =
    [Ratio::new(2.0, 1.0), Ratio::new(1.0, 1.0), Ratio::new(1.0, 2.0), Ratio::new(1.0, 3.0), Ratio::new(1.0, 5.0)];
const MEMBERS: usize = 10;

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let (job, settings) = (goal.job, goal.job.settings);
    let given = settings.ratios.as_deref().unwrap_or(&RATIOS);
    let ratios: Vec<Ratio> =
        given.iter().copied().cycle().take(settings.members.unwrap_or(MEMBERS.max(given.len()))).collect();
    // Scores are comparable only on the same rows, so all members share one split.
    let split = job.folds.wide_split(0);
    let (judge, learner) = (Arc::new(Chunk::judging(job, split)), settings.learner.unwrap_or(Learner::Boosting));
    let (deal, final_deal) = (Deal::new(goal, split.fit, &ratios), OnceLock::new());
    if deal.rare.is_empty() && job.strata.counts.len() == 2 {
        return Err(job.cannot_hold_out());
    }
    // Members see the classes at their chunk's ratio, so the judging rows' loss cannot say when to stop.
    let plan = |(index, &ratio)| {
        let trees = recipe::unstopped(goal, learner, deal.rare.len() + deal.size(index));
        Plan { learner, trees, ratio: Some(ratio), split, judge: judge.clone() }
    };
    let chunk_of = |index, folds| {
        let deal = if folds == split.fit { &deal } else { final_deal.get_or_init(|| Deal::new(goal, folds, &ratios)) };
        Chunk::of_rows(job, deal.chunk(index))
    };
    let members = members::fit_to_keep(goal, ratios.iter().enumerate().map(plan).collect(), &chunk_of, dispatcher)?;
    merge(goal, members, Weighing::Score(WeighBy::BalancedAccuracy))
}

/// The rows of some folds, dealt to members.
struct Deal {
    rare: Vec<u32>,
    /// As many as the members need, in the order of their hashes.
    abundant: Vec<u32>,
    /// Where each member's run starts, and where the last ends. Runs wrap around once the rows run out.
    starts: Vec<usize>,
}

impl Deal {
    fn new(goal: &Goal, folds: u16, ratios: &[Ratio]) -> Self {
        let rows = goal.job.even_rows(folds);
        let (rare, mut abundant): (Vec<u32>, Vec<u32>) = rows.partition(|&row| goal.is_rare(row as usize));
        let mut starts = vec![0];
        for ratio in ratios {
            let size = (ratio.abundant_per_rare() * rare.len() as f64).round().max(1.0) as usize;
            starts.push(starts[starts.len() - 1] + size.min(abundant.len()));
        }
        let (needed, seed) = (starts[ratios.len()], goal.seed(Stream::Chunks, 0));
        let rank = |&row: &u32| keyed(seed, row.into());
        if needed < abundant.len() {
            abundant.select_nth_unstable_by_key(needed, rank);
            abundant.truncate(needed);
        }
        abundant.sort_by_cached_key(rank);
        Self { rare, abundant, starts }
    }

    fn size(&self, member: usize) -> usize {
        self.starts[member + 1] - self.starts[member]
    }

    fn chunk(&self, member: usize) -> Vec<u32> {
        let run = (self.starts[member]..self.starts[member + 1]).map(|at| self.abundant[at % self.abundant.len()]);
        self.rare.iter().copied().chain(run).collect()
    }
}
