//! Carries a calibration from the stand-ins that it was fitted for to the members that are kept.
//!
//! Those have seen more rows and other draws, so their outputs run higher or lower, and no row is left to judge them.
//! But a row that both were fitted on flatters both alike. The intercept moves until they have the same mean
//! probability on such rows.

use rarebag_model::{Head, Member};
use rarebag_numeric::math::sigmoid;
use rarebag_table::Table;
use rarebag_tree::Loss;

use super::outputs::Outputs;
use crate::{chunk::Chunk, folds::Split, goal::Goal, job::Stream, merge::Fit};

/// The rows drawn of each class, unless it is far larger than the other.
const PROBES: f64 = 4000.0;
/// A drawn row stands for no more rows than this share of the scarcer class, so that none decides the mean.
const MOST_SAY: f64 = 0.01;
const MOST_CELLS: f64 = 8e6;
const LARGEST_SHIFT: f64 = 1.0;

/// Puts `kept` in place of the stand-ins of `fit`, which come as one run of members for each of `splits`.
pub fn hand_over(goal: &Goal, fit: &mut Fit, splits: &[Split], kept: Vec<Member>) {
    if goal.loss() == Loss::Logistic {
        fit.head.calibration.intercept += shift(goal, fit, splits, &kept);
    }
    fit.head.members = kept;
}

fn shift(goal: &Goal, fit: &Fit, splits: &[Split], kept: &[Member]) -> f64 {
    let probes = probes(goal);
    let rows = Vec::from_iter(probes.iter().map(|(row, _)| row));
    let table = Table::from_columns(rows.len(), goal.job.data.table.gather(&rows, |_, values| values));
    let ours = probabilities(&fit.head, kept, &table);
    let (mut gap, mut pull, mut total) = (0.0, 0.0, 1e-12);
    for (stand_ins, split) in fit.head.members.chunks(kept.len()).zip(splits) {
        let theirs = probabilities(&fit.head, stand_ins, &table);
        let pairs = probes.iter().zip(ours.iter().zip(theirs));
        for ((_, weight), (ours, theirs)) in pairs.filter(|((row, _), _)| goal.job.folds.holds(split.fit, *row)) {
            let weight = f64::from(weight);
            gap += weight * (theirs - ours);
            pull += weight * (ours * (1.0 - ours)).midpoint(theirs * (1.0 - theirs));
            total += weight;
        }
    }
    // Members may be so sure of their own rows that no shift moves those. It moves fresh rows, so they set the scale.
    let fresh = fit.held_out.iter().zip(&fit.scores).map(|((_, weight), &score)| (f64::from(weight), sigmoid(score)));
    let (fresh_pull, fresh_total) = fresh.fold((0.0, 1e-12), |sums, (w, p)| (sums.0 + w * p * (1.0 - p), sums.1 + w));
    (gap / pull.max(fresh_pull / fresh_total * total).max(1e-9)).clamp(-LARGEST_SHIFT, LARGEST_SHIFT)
}

fn probes(goal: &Goal) -> Chunk {
    let counts = [goal.abundant_rows(), goal.rare_rows()].map(|rows| rows.max(1) as f64);
    let most = (MOST_CELLS / goal.job.data.table.width().max(1) as f64).max(PROBES);
    let chance = |rows: f64| (PROBES / rows).max(1.0 / (MOST_SAY * counts[0].min(counts[1]))).min(most / rows) as f32;
    let chances = counts.map(chance);
    let chance = |row: usize| chances[usize::from(goal.is_rare(row))] * goal.job.weight(row).max(1.0);
    Chunk::draw(goal.job, Split::ALL_ROWS.fit, goal.seed(Stream::Judging, 1), chance)
}

/// What `head` would give each row if it had only these members.
fn probabilities(head: &Head, members: &[Member], table: &Table) -> Vec<f64> {
    let (outputs, weight) = (Outputs::new(members.iter().collect()), |member: &Member| member.weight + 1e-12);
    let total: f64 = members.iter().map(weight).sum();
    let batches = table.map_batches(|batch| {
        let mut sums = vec![0.0; batch.rows().len()];
        for (member, outputs) in members.iter().zip(outputs.on(batch)) {
            let share = weight(member) / total;
            sums.iter_mut().zip(head.combine.terms(outputs)).for_each(|(sum, term)| *sum += share * f64::from(term));
        }
        Vec::from_iter(sums.into_iter().map(|sum| sigmoid(head.calibration.apply(head.combine.finish(sum)))))
    });
    batches.concat()
}
