//! Keeps an ensemble's mean probability true.
//!
//! Calibration sees each fold's own members, whose log-odds are noisier than those of all members together. Noise in
//! log-odds raises a small probability's mean, so the steadier ensemble would come out several percent low.

use rarebag_model::{Combine, Member};
use rarebag_numeric::{math::sigmoid, spacing};
use rarebag_tree::Loss;
use rayon::prelude::*;

use crate::{folds::Split, goal::Goal, merge::Fit};

const PROBES: usize = 192;
/// The correction is a second-order estimate, so it is not trusted beyond this.
const LARGEST_SHIFT: f64 = 0.15;

/// Moves the intercept by what the lost noise added. `splits` has one entry for each member.
pub fn correct(goal: &Goal, fit: &mut Fit, splits: &[Split]) {
    let mut panels = splits.to_vec();
    panels.sort_unstable();
    panels.dedup();
    let has_trees = fit.head.members.iter().all(|member| member.predictor.as_trees().is_some());
    if panels.len() < 2 || !has_trees || goal.loss() != Loss::Logistic || fit.head.combine != Combine::LogOdds {
        return;
    }
    let shift_at = |(row, probability): (usize, f64)| {
        let cells: Vec<f32> = (0..goal.job.data.table.width()).map(|f| goal.job.data.table.cell(row, f)).collect();
        let merged = |panel: &Split| {
            let members = fit.head.members.iter().zip(splits).filter(|(_, split)| *split == panel);
            let weighed = members.map(|(member, _)| (member.weight * output(member, &cells), member.weight));
            let (sum, total) = weighed.fold((0.0, 1e-12), |(sum, total), (term, weight)| (sum + term, total + weight));
            fit.head.calibration.apply(sum / total)
        };
        // The panel that left the row out differs from the others by more than noise.
        let fitted_on = |panel: &&Split| panels.len() == 2 || !goal.job.folds.holds(panel.judged, row);
        let scores: Vec<f64> = panels.iter().filter(fitted_on).take(3).map(merged).collect();
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        let variance =
            scores.iter().map(|score| (score - mean) * (score - mean)).sum::<f64>() / (scores.len() - 1) as f64;
        (1.0 - 2.0 * probability) * variance * (1.0 - 1.0 / panels.len() as f64) / 2.0
    };
    let shifts: Vec<f64> = probes(fit).into_par_iter().map(shift_at).collect();
    let shift = shifts.iter().sum::<f64>() / shifts.len().max(1) as f64;
    fit.head.calibration.intercept += shift.clamp(-LARGEST_SHIFT, LARGEST_SHIFT);
}

/// Held-out rows with their probabilities, drawn in proportion to how much a shift moves the mean through each.
fn probes(fit: &Fit) -> Vec<(usize, f64)> {
    let pull = |((row, weight), &score): ((usize, f32), &f64)| {
        let probability = sigmoid(score);
        (row, probability, f64::from(weight) * probability * (1.0 - probability))
    };
    let rows: Vec<_> = fit.held_out.iter().zip(&fit.scores).map(pull).collect();
    spacing::by_weight(rows.iter().map(|row| row.2), PROBES).into_iter().map(|at| (rows[at].0, rows[at].1)).collect()
}

fn output(member: &Member, cells: &[f32]) -> f64 {
    member.predictor.as_trees().map_or(0.0, |member| {
        let values: Vec<f32> = member.inputs.iter().map(|input| input.value(cells[input.feature()])).collect();
        let leaves = member.trees.iter().map(|tree| f32::from(tree.leaf(|input| values[input as usize])) * tree.step);
        member.base + f64::from(leaves.sum::<f32>())
    })
}
