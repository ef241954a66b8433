//! Turns plans into tasks, and their outcomes into members.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rarebag_model::{Member, Predictor};
use rarebag_protocol::{Outcome, Task, Work};
use rarebag_tree::{Growth, TreeSettings};
use rayon::prelude::*;

use crate::{
    Dispatcher, Learner, Ratio, TrainError, chunk::Chunk, folds::Split, goal::Goal, job::Stream, machines, pool::Pool,
};

/// So many members' chunks are kept from their first draw. The rest are drawn again, so memory stays bounded.
const KEPT_CHUNKS: usize = 16;

/// One member to fit.
#[derive(Clone)]
pub struct Plan {
    pub learner: Learner,
    pub trees: TreeSettings,
    /// The ratio that was asked for, if one was.
    pub ratio: Option<Ratio>,
    pub split: Split,
    /// Rows of the split's judged folds. Plans with one split share them.
    pub judge: Arc<Chunk>,
}

impl Plan {
    /// The member that this plan gave, on a chunk of so many rare and abundant rows.
    pub fn member(&self, (rare_rows, abundant_rows): (usize, usize), predictor: Predictor) -> Member {
        Member {
            learner: self.learner.to_string(),
            ratio: self.ratio.unwrap_or(Ratio::of_counts(rare_rows, abundant_rows)).to_string(),
            rare_rows: rare_rows as u64,
            abundant_rows: abundant_rows as u64,
            score: 0.0,
            weight: 0.0,
            predictor,
        }
    }
}

/// A fitted member, not yet scored or weighed.
pub struct Trained {
    pub member: Member,
    pub plan: Plan,
    /// Its output on each row of `plan.judge`.
    pub judged: Vec<f32>,
}

/// Gives a member's chunk from its number and the folds that it may be fitted on. It must be pure.
pub type ChunkOf<'a> = &'a (dyn Fn(usize, u16) -> Chunk + Sync);

/// Fits one wave of members, which are all trees or all machines.
pub fn fit(
    goal: &Goal,
    plans: Vec<Plan>,
    chunk_of: ChunkOf,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Trained>, TrainError> {
    if plans.iter().any(|plan| machines::kind(goal.job.settings, plan.learner).is_some()) {
        return machines::fit(goal, plans, chunk_of, dispatcher);
    }
    let draw = |index: usize| chunk_of(index, plans[index].split.fit);
    let wanted = Mutex::new(vec![false; goal.job.rows()]);
    let survey = |index: usize| {
        let chunk = draw(index);
        let counts = goal.count(&chunk);
        let mut wanted = wanted.lock().unwrap_or_else(PoisonError::into_inner);
        chunk.iter().chain(plans[index].judge.iter()).for_each(|(row, _)| wanted[row] = true);
        (counts, (index < KEPT_CHUNKS).then_some(chunk))
    };
    let (counts, kept): (Vec<_>, Vec<_>) = (0..plans.len()).into_par_iter().map(survey).unzip();
    if counts.contains(&(0, 0)) {
        return Err(goal.job.cannot_hold_out());
    }
    let pool = Pool::new(goal, &wanted.into_inner().unwrap_or_else(PoisonError::into_inner));
    tracing::debug!(members = plans.len(), "binned the chunks");
    let lesson = |index: usize| {
        let Plan { trees, judge, .. } = &plans[index];
        match &kept[index] {
            Some(chunk) => pool.lesson(*trees, chunk, judge),
            None => pool.lesson(*trees, &draw(index), judge),
        }
    };
    let legends: Vec<_> = plans.iter().map(|_| OnceLock::new()).collect();
    let outcomes = dispatcher.run_wave(plans.len(), &|index| {
        let (lesson, legend) = lesson(index);
        legends[index].get_or_init(|| legend);
        Task { seed: goal.seed(Stream::Tasks, index), work: Work::Trees(lesson) }
    })?;
    tracing::debug!(members = plans.len(), "fitted the members");
    let trained = outcomes.into_par_iter().zip(legends).enumerate().map(|(index, (outcome, legend))| {
        let plan = plans[index].clone();
        let legend = legend.into_inner().unwrap_or_else(|| lesson(index).1);
        let Outcome::Trees { fitted, judged } = outcome else { return None };
        let member = plan.member(counts[index], Predictor::Trees(legend.translate(&fitted)?));
        Some(Trained { member, judged: pool.spread(&plan.judge, &judged), plan })
    });
    trained.collect::<Option<_>>().ok_or(TrainError::Misfit)
}

/// The plan that fits a member like this one on all rows. Nothing is left to stop it, so it grows as many trees.
pub fn on_all_rows(trained: &Trained) -> Plan {
    let mut trees = trained.plan.trees;
    if let (Growth::Boosting { .. }, Some(fitted)) = (trees.growth, trained.member.predictor.as_trees()) {
        trees.trees = fitted.trees.len() as u32;
    }
    Plan { trees, split: Split::ALL_ROWS, judge: Arc::default(), ..trained.plan.clone() }
}

/// As [`fit`]. Members that were judged on later rows are then replaced by ones that have seen those rows too.
pub fn fit_to_keep(
    goal: &Goal,
    plans: Vec<Plan>,
    chunk_of: ChunkOf,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Trained>, TrainError> {
    let mut trained = fit(goal, plans, chunk_of, dispatcher)?;
    if goal.job.folds.is_timed() {
        let latest = fit(goal, trained.iter().map(on_all_rows).collect(), chunk_of, dispatcher)?;
        trained.iter_mut().zip(latest).for_each(|(trained, latest)| trained.member = latest.member);
    }
    Ok(trained)
}
