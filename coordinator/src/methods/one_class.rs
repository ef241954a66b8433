//! One-class SVMs (Schoelkopf and others, 2001) around the abundant rows. Rare rows only calibrate the score.

use rarebag_metrics::Threshold;
use rarebag_model::{Calibration, Combine, Head, HeldOut, Member, Objective, Predictor};

use super::stages::{EQUAL, Stage, conclude, draw, member_count};
use crate::{
    Dispatcher, Learner, TrainError,
    chunk::Chunk,
    goal::Goal,
    job::Job,
    members::{self, Trained},
    merge::Fit,
    train::Parts,
};

/// A member's time grows with the square of its rows, so a large table gets several members of this many.
const MEMBER_ROWS: usize = 5000;
const USUAL_MOST_MEMBERS: usize = 4;
/// Roughly the log-odds between the boundary and far outside it. The calibration starts from this.
const LOG_ODDS_SPAN: f32 = 4.0;

pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let stages = Stage::all(goal);
    let mut members = fit_members(&stages, dispatcher)?;
    for Trained { member, judged, .. } in &mut members {
        if let Predictor::Machine(machine) = &mut member.predictor {
            machine.rescale(LOG_ODDS_SPAN);
        }
        judged.iter_mut().for_each(|output| *output *= LOG_ODDS_SPAN);
    }
    conclude(&stages, members, EQUAL)
}

/// A model of a table with one class. It gives an anomaly score, and by default flags a share `nu` of held-out rows.
pub fn without_rare_rows(job: &Job, dispatcher: &mut Dispatcher) -> Result<Parts, TrainError> {
    let share = match job.settings.threshold {
        Threshold::Alerts(share) => share,
        rule => {
            let reason = "can only be a share of rows, as in alerts=1%, when the table has no rare rows";
            TrainError::refuse(rule != Threshold::default(), "--threshold", reason)?;
            job.settings.machine.nu().into()
        }
    };
    let goal = Goal::class(job, 1);
    let stages = Stage::all(&goal);
    let mut members = fit_members(&stages, dispatcher)?;
    let count = members.len() / stages.len();
    let kept = members.split_off(members.len() - count);
    let mut scores = Vec::new();
    for panel in members.chunks(count) {
        let mean = |at: usize| panel.iter().map(|trained| f64::from(trained.judged[at])).sum::<f64>() / count as f64;
        scores
            .extend(panel[0].plan.judge.weights.iter().enumerate().map(|(at, &weight)| (mean(at), f64::from(weight))));
    }
    scores.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut room = share * scores.iter().map(|&(_, weight)| weight).sum::<f64>();
    let mut unflagged = scores.iter().skip_while(|&&(_, weight)| {
        room -= weight;
        room >= 0.0
    });
    let highest = unflagged.next().or(scores.last()).ok_or_else(|| job.cannot_hold_out())?.0;
    let members = kept.into_iter().map(|trained| Member { weight: 1.0 / count as f64, ..trained.member }).collect();
    let head = Head { members, combine: Combine::LogOdds, calibration: Calibration { slope: 1.0, intercept: 0.0 } };
    let held_out = HeldOut { rows: scores.len() as u64, ..HeldOut::default() };
    // The margin keeps rows that tie with that one, up to rounding, on its side.
    Ok((Objective::Anomaly { threshold: highest + 1e-5 }, vec![head], held_out))
}

fn fit_members(stages: &[Stage], dispatcher: &mut Dispatcher) -> Result<Vec<Trained>, TrainError> {
    let goal = stages[0].goal;
    let count = goal
        .job
        .settings
        .members
        .unwrap_or(goal.abundant_rows().div_ceil(MEMBER_ROWS).min(member_count(goal, USUAL_MOST_MEMBERS)));
    let plans =
        stages.iter().flat_map(|stage| (0..count).map(|member| stage.plan(member, Learner::Svm, |trees| trees)));
    let chunk_of = |index: usize, _| {
        let stage = &stages[index / count];
        Chunk::of_rows(goal.job, draw(&stage.abundant, MEMBER_ROWS, stage.seed(index % count)))
    };
    let mut members = members::fit(goal, plans.collect(), &chunk_of, dispatcher)?;
    for Trained { member, .. } in &mut members {
        (member.learner, member.ratio) = ("one-class-svm".into(), "0:1".into());
    }
    Ok(members)
}
