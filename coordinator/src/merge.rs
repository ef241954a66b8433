//! Scores and weighs members, and calibrates their ensemble, all on rows that they were not fitted on.

use rarebag_metrics::{Ranking, Sample};
use rarebag_model::{Calibration, Combine, Head};
use rarebag_tree::Loss;
use rayon::prelude::*;

use crate::{TrainError, WeighBy, calibrate::Regression, chunk::Chunk, goal::Goal, members::Trained};

/// A calibration stays rising, even where held-out rows show no signal.
pub const LEAST_SLOPE: f64 = 0.05;
/// The pull toward a slope of 1, worth a handful of rare rows.
pub const SLOPE_STRENGTH: f64 = 4.0;
/// The pull toward the starting shares of kinds, whose outputs are too alike for few rows to tell apart.
const SHARE_STRENGTH: f64 = 50.0;

/// A finished head, and its calibrated scores on held-out rows.
pub struct Fit {
    pub head: Head,
    pub held_out: Chunk,
    pub scores: Vec<f64>,
}

/// How members get their weights.
#[derive(Clone, Copy, PartialEq)]
pub enum Weighing<'a> {
    /// A member's score over the sum of scores.
    Score(WeighBy),
    /// Members take turns through some kinds. Those of one kind weigh the same, since their scores come from
    /// different folds. The kinds' shares are fitted to the held-out rows, starting from these.
    Kinds(&'a [f64]),
    /// In proportion to the weights that the members already have.
    Given,
}

/// Makes a head of `members`. The user's `--weigh-by` and `--combine` replace the method's own choice.
pub fn merge(goal: &Goal, mut members: Vec<Trained>, weighing: Weighing) -> Result<Fit, TrainError> {
    let combine = goal.job.settings.combine.unwrap_or(goal.job.settings.method.combine());
    let weighing = goal.job.settings.weigh_by.map_or(weighing, Weighing::Score);
    let measure = if let Weighing::Score(measure) = weighing { measure } else { WeighBy::AveragePrecision };
    members.par_iter_mut().for_each(|trained| trained.member.score = score(goal, trained, measure));
    let weights = match weighing {
        Weighing::Score(WeighBy::Equal) => vec![1.0; members.len()],
        Weighing::Score(_) => members.iter().map(|trained| trained.member.score).collect(),
        Weighing::Given => members.iter().map(|trained| trained.member.weight).collect(),
        Weighing::Kinds(prior) => kind_weights(goal, &members, prior),
    };
    let (total, count) = (weights.iter().sum::<f64>(), weights.len() as f64);
    for (trained, weight) in members.iter_mut().zip(weights) {
        trained.member.weight = if total > 0.0 { weight / total } else { 1.0 / count };
    }
    let (mut held_out, mut merged) = (Chunk::default(), Vec::new());
    for panel in panels(members.iter()) {
        held_out.append(&panel[0].plan.judge);
        merged.extend(mean_output(&panel, combine, |trained| trained.member.weight + 1e-12));
    }
    if held_out.rows.is_empty() {
        return Err(goal.job.cannot_hold_out());
    }
    let inputs = [merged];
    let (slopes, intercept) = regress(goal, &held_out, &inputs, &[1.0], SLOPE_STRENGTH, LEAST_SLOPE);
    let calibration = Calibration { slope: slopes[0], intercept };
    let scores = inputs[0].iter().map(|&output| calibration.apply(output.into())).collect();
    let members = members.into_iter().map(|trained| trained.member).collect();
    Ok(Fit { head: Head { members, combine, calibration }, held_out, scores })
}

/// Members that share their judging rows.
fn panels<'a>(members: impl Iterator<Item = &'a Trained>) -> Vec<Vec<&'a Trained>> {
    let mut sorted: Vec<&Trained> = members.collect();
    sorted.sort_by_key(|trained| trained.plan.split.judged);
    sorted.chunk_by(|a, b| a.plan.split == b.plan.split).map(<[_]>::to_vec).collect()
}

fn mean_output(panel: &[&Trained], combine: Combine, weight: impl Fn(&Trained) -> f64) -> Vec<f32> {
    let total: f64 = panel.iter().map(|trained| weight(trained)).sum();
    let mut sums = vec![0.0; panel[0].judged.len()];
    for trained in panel {
        let share = weight(trained) / total;
        let terms = combine.terms(trained.judged.clone());
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += share * f64::from(term));
    }
    sums.into_iter().map(|sum| combine.finish(sum) as f32).collect()
}

fn kind_weights(goal: &Goal, members: &[Trained], prior: &[f64]) -> Vec<f64> {
    let kinds = prior.len().min(members.len());
    let (mut rows, mut inputs) = (Chunk::default(), vec![Vec::new(); kinds]);
    let by_kind: Vec<_> = (0..kinds).map(|kind| panels(members[kind..].iter().step_by(kinds))).collect();
    // The last kind has the fewest members, so every kind judges the folds that it does.
    for judges in by_kind[kinds - 1].iter().filter(|_| kinds > 1) {
        rows.append(&judges[0].plan.judge);
        for (input, panels) in inputs.iter_mut().zip(&by_kind) {
            let same_rows = panels.iter().filter(|panel| panel[0].plan.split == judges[0].plan.split);
            input.extend(same_rows.flat_map(|panel| mean_output(panel, Combine::LogOdds, |_| 1.0)));
        }
    }
    let shares = match rows.rows.is_empty() {
        true => prior.to_vec(),
        false => regress(goal, &rows, &inputs, &prior[..kinds], SHARE_STRENGTH, 0.0).0,
    };
    (0..members.len()).map(|at| shares[at % kinds] / (members.len() - at % kinds).div_ceil(kinds) as f64).collect()
}

pub fn regress(
    goal: &Goal,
    rows: &Chunk,
    inputs: &[Vec<f32>],
    prior: &[f64],
    strength: f64,
    least: f64,
) -> (Vec<f64>, f64) {
    let targets: Vec<f32> = rows.iter().map(|(row, _)| goal.target(row)).collect();
    let weights: Vec<f32> = rows.iter().map(|(row, weight)| weight * goal.emphasis(row)).collect();
    Regression { loss: goal.loss(), inputs, targets: &targets, weights: &weights }.fit(prior, strength, least)
}

/// A member's score on its judging rows, at the true class rate. More is better.
fn score(goal: &Goal, trained: &Trained, measure: WeighBy) -> f64 {
    let rows = &trained.plan.judge;
    if goal.loss() == Loss::Squared {
        // Rare and ordinary rows weigh the same in total.
        let mut sums = [(0.0, 0.0); 2];
        for ((row, weight), &output) in rows.iter().zip(&trained.judged) {
            let (error, (squares, total)) = (output - goal.target(row), &mut sums[usize::from(goal.is_rare(row))]);
            (*squares, *total) = (*squares + f64::from(weight * error * error), *total + f64::from(weight));
        }
        let errors: Vec<f64> =
            sums.iter().filter(|sums| sums.1 > 0.0).map(|(squares, total)| squares / total).collect();
        return errors.len() as f64 / (errors.iter().sum::<f64>() + 1e-9);
    }
    let outputs: Vec<f64> = trained.judged.iter().copied().map(f64::from).collect();
    let rare: Vec<bool> = rows.iter().map(|(row, _)| goal.is_rare(row)).collect();
    let ranking = Ranking::new(&outputs, &rare, Sample { weights: Some(&rows.weights), units: None });
    let calls = || ranking.confusion(f64::MIN_POSITIVE);
    let score = match measure {
        WeighBy::Accuracy => calls().accuracy(),
        WeighBy::BalancedAccuracy => calls().balanced_accuracy(),
        WeighBy::AveragePrecision | WeighBy::Equal => ranking.average_precision().map_or(0.0, |ap| ap.value),
    };
    if score.is_finite() { score } else { 0.0 }
}
