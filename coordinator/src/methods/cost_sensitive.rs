//! One learner on all rows, with the classes' total weights equal, or at the ratio asked for.

use std::sync::Arc;

use super::plain;
use crate::{
    Dispatcher, TrainError,
    chunk::Chunk,
    goal::Goal,
    members::{self, Plan, Trained},
    merge::Fit,
};

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let ratio = goal.job.settings.ratios.as_ref().map_or(1.0, |ratios| ratios[0].abundant_per_rare());
    let chunk_of = |folds| at_ratio(goal, Chunk::whole(goal.job, folds), ratio);
    plain::fit_by(goal, &mut |plans| {
        let chunks: Vec<Chunk> = plans.iter().map(|plan| chunk_of(plan.split.fit)).collect();
        fit_rebalanced(goal, plans, &chunks, dispatcher)
    })
}

/// The total weights of a chunk's abundant and rare rows.
fn totals(goal: &Goal, chunk: &Chunk) -> [f64; 2] {
    let mut totals = [0.0; 2];
    chunk.iter().for_each(|(row, weight)| totals[usize::from(goal.is_rare(row))] += f64::from(weight));
    totals
}

/// The chunk at the same total weight, with `ratio` times as much of it on abundant rows as on rare ones.
pub fn at_ratio(goal: &Goal, chunk: Chunk, ratio: f64) -> Chunk {
    let [abundant, rare] = totals(goal, &chunk);
    if abundant == 0.0 || rare == 0.0 {
        return chunk;
    }
    let part = (abundant + rare) / (1.0 + ratio);
    let factors = [part * ratio / abundant, part / rare].map(|factor| factor.clamp(1e-9, 1e9) as f32);
    let weights = chunk.iter().map(|(row, weight)| weight * factors[usize::from(goal.is_rare(row))]).collect();
    Chunk { weights, ..chunk }
}

/// Fits members whose chunks have the classes out of proportion. To stop boosting at the right time, the judging
/// rows are weighed in the same proportion until the member is back.
pub fn fit_rebalanced(
    goal: &Goal,
    plans: Vec<Plan>,
    chunks: &[Chunk],
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Trained>, TrainError> {
    let rebalanced = plans.iter().zip(chunks).map(|(plan, chunk)| {
        let [abundant, rare] = totals(goal, chunk).map(|total| total.max(1e-9));
        Plan { judge: Arc::new(at_ratio(goal, Chunk::clone(&plan.judge), abundant / rare)), ..plan.clone() }
    });
    let trained = members::fit(goal, rebalanced.collect(), &|index, _| chunks[index].clone(), dispatcher)?;
    Ok(trained.into_iter().zip(plans).map(|(trained, plan)| Trained { plan, ..trained }).collect())
}
