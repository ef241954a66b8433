//! The baseline: one learner on all rows. Stand-ins that each leave out a fifth give it a number of trees, a
//! calibration and held-out figures.

use std::sync::Arc;

use crate::{
    Dispatcher, Learner, TrainError, WeighBy,
    chunk::Chunk,
    goal::Goal,
    members::{self, Plan},
    merge::{Fit, Weighing, merge},
    recipe,
};

/// Stand-ins are added until they have judged this many rare rows.
const JUDGED_RARE_ROWS: usize = 400;

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let (job, settings) = (goal.job, goal.job.settings);
    let reason = "does not apply to `plain`, which fits one member on all rows";
    TrainError::refuse(settings.ratios.is_some(), "--ratios", reason)?;
    TrainError::refuse(settings.members.is_some_and(|members| members != 1), "--members", reason)?;
    TrainError::refuse(settings.weigh_by.is_some(), "--weigh-by", reason)?;
    TrainError::refuse(settings.combine.is_some(), "--combine", reason)?;
    let learner = settings.learner.unwrap_or(Learner::Boosting);
    let trees = recipe::alone(goal, learner);
    let stand_ins = (JUDGED_RARE_ROWS * 5).div_ceil(job.strata.fewest()).min(job.folds.wide_splits());
    let plan = |split| Plan { learner, trees, ratio: None, split, judge: Arc::new(Chunk::judging(job, split)) };
    let plans = (0..stand_ins).map(|index| plan(job.folds.wide_split(index))).collect();
    let chunk_of = |_, folds| Chunk::whole(job, folds);
    let stand_ins = members::fit(goal, plans, &chunk_of, dispatcher)?;
    let mut finals: Vec<Plan> = stand_ins.iter().map(members::on_all_rows).collect();
    finals.sort_by_key(|plan| plan.trees.trees);
    let median = finals.swap_remove(finals.len() / 2);
    let mut fit = merge(goal, stand_ins, Weighing::Score(WeighBy::Equal))?;
    let score = fit.head.members.iter().map(|member| member.score * member.weight).sum();
    let only = members::fit(goal, vec![median], &chunk_of, dispatcher)?.into_iter();
    fit.head.members = only.map(|trained| rarebag_model::Member { score, weight: 1.0, ..trained.member }).collect();
    Ok(fit)
}
