//! Gives held-out figures to ensembles whose members all see all rare rows.
//!
//! The whole ensemble is built once on each of a few stand-in splits, and once on all rows. The stand-ins are judged
//! and calibrated; the last is kept.

use std::sync::Arc;

use rarebag_model::Member;
use rarebag_numeric::{hash::keyed, math::sigmoid_all};
use rarebag_tree::{Growth, TreeSettings};
use rayon::prelude::*;

use super::{handover::hand_over, outputs::Outputs};
use crate::{
    Dispatcher, Learner, Ratio, TrainError, WeighBy,
    chunk::Chunk,
    folds::Split,
    goal::Goal,
    job::{Job, Stream},
    members::{self, Plan, Trained},
    merge::{Fit, Weighing, merge},
    recipe,
};

/// Stand-ins are added until they have judged this many rare rows.
const JUDGED_RARE_ROWS: usize = 400;

/// The splits on which a method is rehearsed.
pub fn stand_in_splits<'a>(job: &'a Job) -> impl Iterator<Item = Split> + 'a {
    // With one class, the rows that matter are the few beyond the threshold.
    let rare_rows = if job.strata.counts.len() == 1 { job.rows().div_ceil(100) } else { job.strata.fewest() };
    let count = (JUDGED_RARE_ROWS * 5).div_ceil(rare_rows).min(job.folds.wide_splits());
    (0..count).map(|index| job.folds.wide_split(index))
}

/// How many members an ensemble gets that usually has so many.
pub fn member_count(goal: &Goal, usual: usize) -> usize {
    let settings = goal.job.settings;
    settings.members.unwrap_or(settings.effort.pick(usual.div_ceil(3), usual, usual * 3))
}

/// The rows that one copy of the ensemble is built from.
pub struct Stage<'a> {
    pub goal: &'a Goal<'a>,
    pub split: Split,
    pub judge: Arc<Chunk>,
    pub rare: Vec<u32>,
    pub abundant: Vec<u32>,
}

impl<'a> Stage<'a> {
    /// The stand-ins, then the stage of all rows.
    pub fn all(goal: &'a Goal<'a>) -> Vec<Self> {
        let (job, splits) = (goal.job, Vec::from_iter(stand_in_splits(goal.job).chain([Split::ALL_ROWS])));
        let stage = |split: Split| {
            let rows = job.even_rows(split.fit);
            let (rare, abundant) = rows.partition(|&row| goal.is_rare(row as usize));
            let judge = if split == Split::ALL_ROWS { Chunk::default() } else { Chunk::judging(job, split) };
            Self { goal, split, judge: Arc::new(judge), rare, abundant }
        };
        splits.into_par_iter().map(stage).collect()
    }

    pub fn ratio(&self, member: usize) -> Ratio {
        self.goal.job.settings.ratios.as_ref().map_or(Ratio::new(1.0, 1.0), |ratios| ratios[member % ratios.len()])
    }

    /// How many abundant rows a member's ratio asks for, as far as there are any.
    pub fn quota(&self, member: usize) -> usize {
        let wanted = self.ratio(member).abundant_per_rare() * self.rare.len() as f64;
        (wanted.round().max(1.0) as usize).min(self.abundant.len())
    }

    pub fn seed(&self, member: usize) -> u64 {
        self.goal.seed(Stream::Chunks, member)
    }

    /// The rare rows, and a member's quota from `pool`, drawn without replacement.
    pub fn balanced(&self, member: usize, pool: &[u32]) -> Chunk {
        let drawn = draw(pool, self.quota(member), self.seed(member));
        Chunk::of_rows(self.goal.job, [&self.rare[..], &drawn].concat())
    }

    /// A member's plan. Unless the user chose another learner, `adjust` sets the method's own shape of trees.
    pub fn plan(&self, member: usize, usual: Learner, adjust: fn(TreeSettings) -> TreeSettings) -> Plan {
        let learner = self.goal.job.settings.learner.unwrap_or(usual);
        let trees = recipe::unstopped(self.goal, learner, self.rare.len() + self.quota(member));
        let trees = if learner == usual { adjust(trees) } else { trees };
        Plan { learner, trees, ratio: None, split: self.split, judge: self.judge.clone() }
    }
}

/// One tree, grown until its leaves are nearly pure.
pub fn whole_tree(usual: TreeSettings) -> TreeSettings {
    TreeSettings {
        growth: Growth::Forest,
        trees: 1,
        depth: 24,
        column_share: 1.0,
        row_share: 1.0,
        shrinkage: 1.0,
        ..usual
    }
}

/// At most `count` of the rows, each with the same chance.
pub fn draw(rows: &[u32], count: usize, seed: u64) -> Vec<u32> {
    // A first cut by hash, with a wide margin, leaves few rows to rank.
    let share = (count as f64 + 6.0 * (count as f64).sqrt() + 20.0) / rows.len().max(1) as f64;
    let (cut, ranked) = ((share * u64::MAX as f64) as u64, rows.iter().map(|&row| (keyed(seed, row.into()), row)));
    let mut ranked: Vec<(u64, u32)> = ranked.filter(|&(hash, _)| hash <= cut).collect();
    if count < ranked.len() {
        ranked.select_nth_unstable(count);
    }
    ranked.iter().take(count).map(|&(_, row)| row).collect()
}

/// Makes a head of `members`, which holds the same number for each stage, in the stages' order.
pub fn conclude(stages: &[Stage], mut members: Vec<Trained>, weighing: Weighing) -> Result<Fit, TrainError> {
    let (goal, count) = (stages[0].goal, members.len() / stages.len());
    let kept = members.split_off(members.len() - count);
    let own_total: f64 = kept.iter().map(|trained| trained.member.weight).sum();
    let keeps_weights = weighing == Weighing::Given && goal.job.settings.weigh_by.is_none();
    let mut fit = merge(goal, members, weighing)?;
    let finish = |(index, Trained { member, .. }): (usize, Trained)| {
        let stand_ins = || fit.head.members.iter().skip(index).step_by(count);
        let score = stand_ins().map(|member| member.score).sum::<f64>() / (stages.len() - 1) as f64;
        let weight = if keeps_weights { member.weight / own_total } else { stand_ins().map(|m| m.weight).sum() };
        Member { score, weight, ..member }
    };
    let kept = kept.into_iter().enumerate().map(finish).collect();
    hand_over(goal, &mut fit, &Vec::from_iter(stages.iter().map(|stage| stage.split)), kept);
    Ok(fit)
}

/// A method whose every chunk depends on the members before it. There is one for each stage.
pub trait Sequence: Send + Sync {
    /// The next member's chunk.
    fn chunk(&self, stage: &Stage, member: usize) -> Chunk;
    /// Takes that member's probability for every row of the table, and returns its weight.
    fn learn(&mut self, stage: &Stage, member: usize, probabilities: &[f32]) -> f64;
}

/// Fits `count` members in turn, each stage's in the same waves.
pub fn in_sequence<S: Sequence>(
    stages: &[Stage],
    start: impl Fn(&Stage) -> S,
    (count, adjust): (usize, fn(TreeSettings) -> TreeSettings),
    dispatcher: &mut Dispatcher,
) -> Result<Fit, TrainError> {
    let (goal, mut sequences) = (stages[0].goal, Vec::from_iter(stages.iter().map(start)));
    let mut by_stage: Vec<Vec<Trained>> = stages.iter().map(|_| Vec::new()).collect();
    for member in 0..count {
        // Every row is about to be scored here, so the workers need not judge any.
        let plan = |stage: &Stage| Plan { judge: Arc::default(), ..stage.plan(member, Learner::Tree, adjust) };
        let chunk_of = |index: usize, _| sequences[index].chunk(&stages[index], member);
        let mut wave = members::fit(goal, stages.iter().map(plan).collect(), &chunk_of, dispatcher)?;
        let outputs = outputs(goal.job, &wave);
        let each = wave.par_iter_mut().zip(outputs).zip(&mut sequences).zip(stages);
        each.for_each(|(((trained, mut outputs), sequence), stage)| {
            trained.judged = stage.judge.iter().map(|(row, _)| outputs[row]).collect();
            trained.plan.judge = stage.judge.clone();
            sigmoid_all(&mut outputs);
            trained.member.weight = sequence.learn(stage, member, &outputs);
        });
        by_stage.iter_mut().zip(wave).for_each(|(members, trained)| members.push(trained));
    }
    conclude(stages, by_stage.into_iter().flatten().collect(), Weighing::Given)
}

/// The weighing of members that the method treats alike.
pub const EQUAL: Weighing = Weighing::Score(WeighBy::Equal);

/// Each member's output on every row.
fn outputs(job: &Job, wave: &[Trained]) -> Vec<Vec<f32>> {
    let outputs = Outputs::new(wave.iter().map(|trained| &trained.member).collect());
    let batches = job.data.table.map_batches(|batch| outputs.on(batch));
    (0..wave.len()).map(|index| Vec::from_iter(batches.iter().map(|batch| &batch[index][..])).concat()).collect()
}
