//! Histogram tree learners.

use rarebag_tree::{Fitted, Lesson};

/// Fits one member, and returns it with its output on each judging row.
pub fn fit(lesson: &Lesson, _seed: u64) -> (Fitted, Vec<f32>) {
    let base = lesson.fit.targets.iter().sum::<f32>() / lesson.fit.targets.len().max(1) as f32;
    (Fitted { base, trees: Vec::new() }, vec![base; lesson.judge.targets.len()])
}
