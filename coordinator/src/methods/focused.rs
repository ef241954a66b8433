//! The default method: each member leaves out a fold, and is fitted on the rare rows and a weighted draw of the
//! abundant ones, so all members estimate the true probability.

use std::sync::Arc;

use rarebag_tree::Loss;
use rayon::prelude::*;

use crate::{
    Dispatcher, TrainError,
    chunk::Chunk,
    goal::Goal,
    job::Stream,
    members::{self, Plan},
    merge::{Fit, Weighing, merge},
    pilot::Focus,
    recipe::{self, Ensemble},
    steadiness,
};

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let (job, settings) = (goal.job, goal.job.settings);
    let Ensemble { mut learners, rounds, rounds_per_fold, mut abundant_rows, judging_rows } = recipe::ensemble(goal);
    if let Some(learner) = settings.learner {
        learners = vec![(learner, 1.0)];
    }
    if let Some(ratios) = &settings.ratios {
        abundant_rows = ratios.iter().map(|ratio| ratio.abundant_per_rare() * goal.rare_rows() as f64).collect();
    }
    let count = settings.members.unwrap_or((rounds * learners.len()).max(settings.ratios.as_ref().map_or(0, Vec::len)));
    let all = goal.represented_abundant_rows();
    let drawn = |index: usize| abundant_rows[index % abundant_rows.len()].clamp(1f64.min(all), all);
    let piloted =
        goal.loss() == Loss::Logistic && (0..count).any(|index| drawn(index) < all * 0.6) && goal.rare_rows() > 0;
    let focus = if piloted { Focus::piloted(goal, dispatcher)? } else { Focus::uniform(goal) };
    let judge = |fold| match job.folds.split(fold) {
        // Several heads must share their judging rows, so only a lone head's may follow its pilot.
        split if piloted && job.strata.counts.len() == 2 => {
            focus.draw(split.judged, judging_rows, job.seed(Stream::Judging))
        }
        split => Chunk::judging(job, split),
    };
    let splits = count.div_ceil(learners.len() * rounds_per_fold).min(job.folds.splits());
    let judges: Vec<_> = (0..splits).into_par_iter().map(judge).map(Arc::new).collect();
    let plan = |index: usize| {
        let (fold, learner) = (index / learners.len() % splits, learners[index % learners.len()].0);
        Plan {
            learner,
            trees: recipe::trees(goal, learner, drawn(index) + goal.rare_rows() as f64),
            ratio: settings.ratios.as_ref().map(|ratios| ratios[index % ratios.len()]),
            split: job.folds.split(fold),
            judge: judges[fold].clone(),
        }
    };
    let chunk_of = |index, folds| focus.draw(folds, drawn(index), goal.seed(Stream::Chunks, index));
    let members = members::fit_to_keep(goal, (0..count).map(plan).collect(), &chunk_of, dispatcher)?;
    let splits: Vec<_> = members.iter().map(|trained| trained.plan.split).collect();
    let mut fit = merge(goal, members, Weighing::Kinds(&learners.iter().map(|&(_, share)| share).collect::<Vec<_>>()))?;
    steadiness::correct(goal, &mut fit, &splits);
    Ok(fit)
}
