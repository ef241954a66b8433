//! The baseline: one learner on all rows. Stand-ins that each leave out a fifth give it a number of trees, a
//! calibration and held-out figures.

use std::sync::Arc;

use super::{handover::hand_over, stages::stand_in_splits};
use crate::{
    Dispatcher, Learner, TrainError, WeighBy,
    chunk::Chunk,
    goal::Goal,
    members::{self, Plan, Trained},
    merge::{Fit, Weighing, merge},
    recipe,
};

/// Fits one wave of plans.
pub type Wave<'a> = &'a mut dyn FnMut(Vec<Plan>) -> Result<Vec<Trained>, TrainError>;

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    fit_by(goal, &mut |plans| members::fit(goal, plans, &|_, folds| Chunk::whole(goal.job, folds), dispatcher))
}

/// As [`fit`], for methods that first change the rows or their weights.
pub fn fit_by(goal: &Goal, wave: Wave) -> Result<Fit, TrainError> {
    let (job, settings) = (goal.job, goal.job.settings);
    let learner = settings.learner.unwrap_or(Learner::Boosting);
    let trees = recipe::alone(goal, learner);
    let plan = |split| Plan { learner, trees, ratio: None, split, judge: Arc::new(Chunk::judging(job, split)) };
    let stand_ins = wave(stand_in_splits(job).map(plan).collect())?;
    let mut finals: Vec<Plan> = stand_ins.iter().map(members::on_all_rows).collect();
    finals.sort_by_key(|plan| plan.trees.trees);
    let median = finals.swap_remove(finals.len() / 2);
    let mut fit = merge(goal, stand_ins, Weighing::Score(WeighBy::Equal))?;
    let score = fit.head.members.iter().map(|member| member.score * member.weight).sum();
    let only = wave(vec![median])?.into_iter();
    let kept = only.map(|trained| rarebag_model::Member { score, weight: 1.0, ..trained.member }).collect();
    hand_over(goal, &mut fit, &Vec::from_iter(stand_in_splits(job)), kept);
    Ok(fit)
}
