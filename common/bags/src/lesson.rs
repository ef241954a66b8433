//! What a bag machine's learner is given.

use serde::{Deserialize, Serialize};

use crate::{BagRows, Pooling, Sharing, TaskTree};

/// A bag machine's settings. Inner validation settles those that are left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BagSettings {
    /// How rows add up to a bag.
    pub pooling: Pooling,
    /// Whether the kernel is linear rather than RBF. It needs [`Pooling::Best`].
    pub is_linear: bool,
    /// The values of `C` to choose from.
    pub costs: Vec<f32>,
    /// The RBF kernel's `gamma`. By default, `sharpness` over the inputs' total variance.
    pub gamma: Option<f32>,
    /// See `gamma`.
    pub sharpness: f32,
    /// Whether a rare bag's other rows count under both labels, weighted by their similarity to each class.
    pub weighs_others: bool,
    /// The number of tasks.
    pub tasks: usize,
    /// Their tree.
    pub tree: Option<TaskTree>,
    /// How much they share.
    pub sharing: Option<Sharing>,
}

/// One split of inner validation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InnerSplit {
    /// Which of the chunk's bags a stand-in is fitted on.
    pub fit: Vec<bool>,
    /// Which of them judge it when settings are chosen.
    pub held: Vec<bool>,
    /// The bags that it scores for the coordinator.
    pub judge: BagRows,
}

/// All that is needed to fit one bag machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BagLesson {
    /// How to learn.
    pub settings: BagSettings,
    /// Which columns hold levels.
    pub text: Vec<bool>,
    /// The chunk.
    pub bags: BagRows,
    /// Whether each bag is rare.
    pub rare: Vec<bool>,
    /// Scales each bag's cost.
    pub weights: Vec<f32>,
    /// The splits of inner validation.
    pub splits: Vec<InnerSplit>,
}

impl BagLesson {
    /// Whether the parts agree in size and the numbers are usable. Check any lesson that comes from outside.
    pub fn is_valid(&self) -> bool {
        let (settings, count) = (&self.settings, self.bags.count());
        let fits = |bags: &BagRows| bags.is_valid(self.text.len(), settings.tasks);
        let numbers = self.weights.iter().chain(&settings.costs).chain(&settings.gamma).chain([&settings.sharpness]);
        let tree = settings.tree.clone().unwrap_or(TaskTree::flat(settings.tasks));
        fits(&self.bags)
            && !(self.bags.cells.is_empty() || settings.costs.is_empty())
            && (self.rare.len(), self.weights.len()) == (count, count)
            && self
                .splits
                .iter()
                .all(|split| (split.fit.len(), split.held.len()) == (count, count) && fits(&split.judge))
            && numbers.into_iter().all(|number| number.is_finite() && *number > 0.0)
            && (tree.is_valid() && tree.tasks == settings.tasks)
            && settings.sharing.is_none_or(Sharing::is_valid)
            && (settings.pooling == Pooling::Best || !settings.is_linear)
    }
}
