//! The biased-sampling ensemble of Guo and Li (2012): one gain-ratio tree for each chunk, fitted on a sample that
//! favours the rows on which the ensemble errs. Members are weighed as by Wang, Fan, Yu and Han (2003).

use rand::RngExt;
use rand::seq::SliceRandom;
use rarebag_coordinator::Dispatcher;
use rarebag_numeric::hash;
use rarebag_tree::{Growth, Loss, TreeSettings};

use crate::error::Result;
use crate::head::{Head, Scores, Seat, probabilities};
use crate::member::{self, Exercise};
use crate::rows::Rows;
use crate::{Biased, Sampling};

/// The share of the variance rule's sample that is spread evenly.
const EVEN_SHARE: f64 = 0.2;

const TREE: TreeSettings = TreeSettings {
    loss: Loss::Logistic,
    growth: Growth::GainRatio,
    trees: 1,
    depth: 64,
    leaves: u32::MAX,
    column_share: 1.0,
    row_share: 1.0,
    shrinkage: 0.0,
};

/// What learning from a chunk needs beside the chunk.
pub struct Round<'a> {
    pub options: Biased,
    pub most: usize,
    pub is_text: &'a [bool],
    pub seed: u64,
}

impl Round<'_> {
    /// Reweighs a head's members on a chunk, fits one more, and keeps the best.
    pub fn learn(&self, head: &mut Head, scores: &Scores, chunk: &Rows, dispatcher: &mut Dispatcher) -> Result<()> {
        let targets = chunk.targets(head.class);
        let rate = f64::from(targets.iter().sum::<f32>()) / targets.len() as f64;
        let guessing = rate * (1.0 - rate);
        if guessing == 0.0 {
            // No member can beat guessing on one class, so such a chunk says nothing of their weights.
            return Ok(());
        }
        let merit = |error: f64| (guessing - error).max(0.0);
        let members: Vec<Vec<f32>> = scores.members.iter().map(|outputs| probabilities(outputs)).collect();
        for (seat, shares) in head.seats.iter_mut().zip(&members) {
            seat.loss = squared_error(shares, &targets) / targets.len() as f64;
        }
        let merits: Vec<f64> = head.seats.iter().map(|seat| merit(seat.loss)).collect();
        let appeal = appeal(self.options.sampling, &decompose(&members, &merits, &targets));
        let share = if self.options.sampling == Sampling::None { 1.0 } else { self.options.rate };
        let chances = chances(&appeal, (share * targets.len() as f64).max(2.0));
        let seat = self.fit(chunk, head.class, &chances, dispatcher)?;
        head.seats.push(seat);
        head.seats.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        let useful = head.seats.iter().filter(|seat| merit(seat.loss) > 0.0).count();
        head.seats.truncate(useful.clamp(1, self.most));
        head.weigh(|error| if useful == 0 { 1.0 } else { merit(error) });
        Ok(())
    }

    /// Fits a tree on a sample. Its error is measured directly on the other rows, and by two folds on the sample.
    fn fit(&self, chunk: &Rows, class: u16, chances: &[f64], dispatcher: &mut Dispatcher) -> Result<Seat> {
        let (drawn, undrawn) = draw(chances, self.seed);
        let (one, other) = drawn.split_at(drawn.len() / 2);
        let (fitted_on, judged_on) = ([&drawn[..], one, other], [&undrawn[..], other, one]);
        let exercise = |index: usize| {
            let rows = fitted_on[index];
            let weights =
                self.options.reweigh.then(|| rows.iter().map(|&row| 1.0 / chances[row as usize] as f32).collect());
            Exercise { rows: chunk.pick(rows), class, weights, settings: TREE, shift: 0.0, seed: self.seed }
        };
        let mut trees = member::fit(3, &exercise, self.is_text, dispatcher)?;
        let errors = trees.iter().zip(judged_on).map(|(tree, rows)| {
            let rows = chunk.pick(rows);
            squared_error(&probabilities(&tree.score(&rows)), &rows.targets(class))
        });
        let loss = errors.sum::<f64>() / chunk.len() as f64;
        Ok(Seat { member: trees.swap_remove(0).into(), weight: 0.0, loss, newest_of: None })
    }
}

fn squared_error(shares: &[f32], targets: &[f32]) -> f64 {
    shares.iter().zip(targets).map(|(share, target)| f64::from((target - share) * (target - share))).sum()
}

/// Each row's squared bias and variance under these weights. Both are zero if no member has weight.
fn decompose(members: &[Vec<f32>], weights: &[f64], targets: &[f32]) -> Vec<(f64, f64)> {
    let total: f64 = weights.iter().sum();
    let parts = |(row, &target): (usize, &f32)| {
        let shares = members.iter().zip(weights).map(|(shares, weight)| (f64::from(shares[row]), weight / total));
        let mean: f64 = shares.clone().map(|(share, weight)| weight * share).sum();
        let bias = f64::from(target) - mean;
        (bias * bias, shares.map(|(share, weight)| weight * (share - mean) * (share - mean)).sum())
    };
    if total > 0.0 { targets.iter().enumerate().map(parts).collect() } else { vec![(0.0, 0.0); targets.len()] }
}

/// How strongly each row is favoured.
fn appeal(sampling: Sampling, parts: &[(f64, f64)]) -> Vec<f64> {
    let (even, bias_share) = match sampling {
        Sampling::Error => (0.0, 1.0),
        Sampling::Variance => (EVEN_SHARE, 0.0),
        Sampling::Uniform | Sampling::None => (1.0, 0.0),
    };
    let error = |&(bias, variance): &(f64, f64)| bias_share * bias + variance;
    let mean = parts.iter().map(error).sum::<f64>() / parts.len() as f64;
    // The least appeal lets a sample reach its size when the members are sure of most rows.
    parts
        .iter()
        .map(|part| if mean > 1e-20 { (1.0 - even) * error(part) / mean + even.max(1e-9) } else { 1.0 })
        .collect()
}

/// Chances in proportion to `appeal` but at most 1, which add up to `size`.
fn chances(appeal: &[f64], size: f64) -> Vec<f64> {
    let mut ascending = appeal.to_vec();
    ascending.sort_unstable_by(f64::total_cmp);
    // With the first rows below 1 and the rest certain, the scale is what the first rows need to make up the size.
    let (mut sum, mut scale) = (0.0, f64::INFINITY);
    for (below, &value) in (1..).zip(&ascending) {
        sum += value;
        let needed = (size - (appeal.len() - below) as f64) / sum;
        if needed > 0.0 && needed * value <= 1.0 {
            scale = needed;
        }
    }
    appeal.iter().map(|value| (scale * value).min(1.0)).collect()
}

/// Systematic sampling over shuffled rows: the rows drawn, and the others.
fn draw(chances: &[f64], seed: u64) -> (Vec<u32>, Vec<u32>) {
    let (mut rng, mut rows) = (hash::rng(seed), (0..chances.len() as u32).collect::<Vec<_>>());
    rows.shuffle(&mut rng);
    let mut passed: f64 = rng.random();
    rows.into_iter().partition(|&row| {
        passed += chances[row as usize];
        let is_drawn = passed >= 1.0;
        passed -= f64::from(u8::from(is_drawn));
        is_drawn
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bias_and_variance_add_up_to_the_members_mean_error() {
        let mut rng = hash::rng(1);
        let members: Vec<Vec<f32>> = (0..4).map(|_| (0..50).map(|_| rng.random()).collect()).collect();
        let (weights, targets) = ([0.5, 0.0, 1.0, 2.5], (0..50).map(|row| (row % 2) as f32).collect::<Vec<_>>());
        for (row, (bias, variance)) in decompose(&members, &weights, &targets).into_iter().enumerate() {
            let error = |member: usize| weights[member] / 4.0 * f64::from(targets[row] - members[member][row]).powi(2);
            assert!((bias + variance - (0..4).map(error).sum::<f64>()).abs() < 1e-6);
        }
    }

    #[test]
    fn rows_are_drawn_as_often_as_their_chances_say() {
        let appeal = [100.0, 4.0, 2.0, 1.0, 1.0, 2.0];
        let found = chances(&appeal, 3.0);
        assert!(found.iter().zip([1.0, 0.8, 0.4, 0.2, 0.2, 0.4]).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
        assert_eq!(chances(&appeal, 6.0), [1.0; 6]);
        let mut shares = [0.0; 6];
        for seed in 0..4000 {
            let (drawn, _) = draw(&found, seed);
            assert_eq!(drawn.len(), 3);
            drawn.into_iter().for_each(|row| shares[row as usize] += 1.0 / 4000.0);
        }
        assert!(shares.iter().zip(&found).all(|(share, chance)| (share - chance).abs() < 0.03), "{shares:?}");
    }

    #[test]
    fn the_variance_rule_passes_over_a_row_that_all_members_miss_alike() {
        let parts = decompose(&[vec![0.0, 0.2], vec![0.0, 0.8]], &[1.0, 1.0], &[1.0, 1.0]);
        let [error, variance] = [Sampling::Error, Sampling::Variance].map(|rule| appeal(rule, &parts));
        assert!(error[0] > error[1] && variance[0] == EVEN_SHARE && variance[1] > 1.0);
    }
}
