//! Histogram tree learners.
//!
//! A chunk is laid out once (`layout`). Each tree then draws its rows (`gradients`) and columns and packs them
//! (`sample`), and the `grower` alternates `histogram` and `split`. All sums are integers, so a member has the same
//! bits however its work is spread over threads and vector lanes.

mod boosting;
mod draft;
mod extra;
mod forest;
mod gain_ratio;
mod gradients;
mod grower;
mod histogram;
mod layout;
mod outputs;
mod partition;
mod sample;
mod split;
mod sums;
#[cfg(test)]
mod tests;

use rarebag_tree::{Fitted, Growth, Lesson};

/// Fits one member to a valid lesson, and returns it with its output on each judging row.
pub fn fit(lesson: &Lesson, seed: u64) -> (Fitted, Vec<f32>) {
    let (mut fitted, judged) = match lesson.settings.growth {
        Growth::Boosting { learning_rate, patience } => boosting::fit(lesson, learning_rate, patience, seed),
        Growth::Forest | Growth::ExtraTrees => forest::fit(lesson, seed),
        Growth::GainRatio => gain_ratio::fit(lesson),
    };
    outputs::weigh_nodes(&mut fitted.trees, &lesson.fit);
    (fitted, judged)
}
