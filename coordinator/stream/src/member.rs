//! One member: how it is fitted, stored and scored.

use std::sync::OnceLock;

use rarebag_coordinator::loose::{self, Inputs};
use rarebag_coordinator::{Dispatcher, TrainError};
use rarebag_model::{TreeScorer, Trees};
use rarebag_protocol::{Outcome, Task, Work};
use rarebag_tree::{BLOCK_ROWS, Lesson, Tree, TreeSettings};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::rows::Rows;

/// The rows that a member's bin edges come from. Each member has other edges, so few are enough.
const EDGE_ROWS: usize = 192;

/// A fitted member. Its output is log-odds at the stream's own class rates.
#[derive(Serialize, Deserialize)]
pub struct Member {
    #[serde(with = "with_trees")]
    pub trees: Trees,
    /// The rows of other classes and of its own that it was fitted on.
    pub counts: [usize; 2],
    #[serde(skip)]
    scorer: OnceLock<TreeScorer>,
}

/// A model file keeps trees apart from its header, so their type does not serialise them.
mod with_trees {
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(member: &Trees, serializer: S) -> Result<S::Ok, S::Error> {
        (member, &member.trees).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Trees, D::Error> {
        <(Trees, Vec<Tree<f32>>)>::deserialize(deserializer).map(|(member, trees)| Trees { trees, ..member })
    }
}

impl Member {
    fn scorer(&self) -> &TreeScorer {
        self.scorer.get_or_init(|| TreeScorer::new(&[&self.trees]))
    }

    /// Its output on each row.
    pub fn score(&self, rows: &Rows) -> Vec<f32> {
        let (scorer, count) = (self.scorer(), rows.len());
        let (mut block, mut outputs) = (scorer.block(count), vec![0.0; count]);
        for (start, outputs) in (0..).step_by(BLOCK_ROWS).zip(outputs.chunks_mut(BLOCK_ROWS)) {
            let count = outputs.len();
            scorer.load(&mut block, count, |feature| &rows.columns[feature][start..start + count]);
            scorer.score(0, &mut block, outputs);
        }
        outputs.into_iter().map(|output| output as f32).collect()
    }
}

/// What one member is to learn.
pub struct Exercise {
    pub rows: Rows,
    pub class: u16,
    /// 1 for each row unless given.
    pub weights: Option<Vec<f32>>,
    pub settings: TreeSettings,
    /// Added to its output, to undo the sampling of the classes.
    pub shift: f64,
    pub seed: u64,
}

/// What turns a task's outcome into a member.
struct Key {
    inputs: Inputs,
    counts: [usize; 2],
    shift: f64,
}

impl Exercise {
    fn task(self, is_text: &[bool]) -> (Task, Key) {
        let Self { rows, class, weights, settings, shift, seed } = self;
        let (targets, count) = (rows.targets(class), rows.len());
        let own = targets.iter().filter(|&&target| target > 0.5).count();
        // Up to a third of the rows that give the edges are of the scarcer side, so that its tails are resolved.
        let (scarce, rest): (Vec<u32>, Vec<u32>) =
            (0..count as u32).partition(|&row| (targets[row as usize] > 0.5) == (2 * own < count));
        let spaced = |rows: Vec<u32>, most: usize| {
            (0..most.min(rows.len())).map(move |at| rows[at * rows.len() / most.min(rows.len())])
        };
        let mut sample: Vec<u32> = spaced(scarce, EDGE_ROWS / 3).collect();
        sample.extend(spaced(rest, EDGE_ROWS - sample.len()));
        let weights = weights.unwrap_or_else(|| vec![1.0; count]);
        let (fit, inputs) = loose::bin(&rows.columns, is_text, targets, weights, &sample);
        let judge = rarebag_tree::Rows { bins: rarebag_tree::Binned::new(0, fit.bins.width()), ..Default::default() };
        (
            Task { seed, work: Work::Trees(Lesson { settings, fit, judge }) },
            Key { inputs, counts: [count - own, own], shift },
        )
    }
}

/// Fits `count` members in one wave. `exercise` must be pure.
pub fn fit(
    count: usize,
    exercise: &(dyn Fn(usize) -> Exercise + Sync),
    is_text: &[bool],
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Member>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let keys: Vec<OnceLock<Key>> = (0..count).map(|_| OnceLock::new()).collect();
    let outcomes = dispatcher.run_wave(count, &|index| {
        let (task, key) = exercise(index).task(is_text);
        keys[index].get_or_init(|| key);
        task
    })?;
    let members = outcomes.into_par_iter().zip(keys).enumerate().map(|(index, (outcome, key))| {
        let Key { inputs, counts, shift } = key.into_inner().unwrap_or_else(|| exercise(index).task(is_text).1);
        let Outcome::Trees { fitted, .. } = outcome else { return None };
        let mut member = Member { trees: inputs.translate(&fitted)?, counts, scorer: OnceLock::new() };
        member.trees.base += shift;
        member.scorer();
        Some(member)
    });
    Ok(members.collect::<Option<_>>().ok_or(TrainError::Misfit)?)
}
