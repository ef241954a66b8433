//! What a machine's learner is given.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// Which machine to fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MachineKind {
    /// Logistic regression. Scores are log-odds.
    Logistic,
    /// A linear SVM with the squared hinge loss.
    LinearSvm,
    /// An SVM with the hinge loss and the RBF kernel.
    RbfSvm,
    /// A one-class SVM with the RBF kernel. It ignores the targets. Scores rise from 0 on its boundary to 1 far outside.
    OneClass {
        /// The share of the weight that may lie outside.
        nu: f32,
    },
}

/// A machine learner's settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineSettings {
    /// Which machine.
    pub kind: MachineKind,
    /// `C`: the cost of an error on a row of weight one, against the penalty on the coefficients.
    pub cost: f32,
    /// The RBF kernel's `gamma`. By default, one over the inputs' total variance.
    pub gamma: Option<f32>,
}

impl MachineSettings {
    /// The usual settings.
    pub fn new(kind: MachineKind) -> Self {
        Self { kind, cost: 1.0, gamma: None }
    }
}

/// Rows with their targets and weights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Examples {
    /// One row each.
    pub cells: Array2<f32>,
    /// Whether each row is rare.
    pub rare: Vec<bool>,
    /// Scales each row's cost. Class costs go here.
    pub weights: Vec<f32>,
}

/// All that is needed to fit one machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineLesson {
    /// How to learn.
    pub settings: MachineSettings,
    /// Which columns hold levels.
    pub text: Vec<bool>,
    /// The chunk.
    pub fit: Examples,
    /// Rows that the machine is not fitted on, with the same columns.
    pub judge: Array2<f32>,
}

impl MachineLesson {
    /// Whether the parts agree in size and the numbers are usable. Check any lesson that comes from outside.
    pub fn is_valid(&self) -> bool {
        let (Examples { cells, rare, weights }, positive) = (&self.fit, |x: f32| x.is_finite() && x > 0.0);
        let MachineSettings { kind, cost, gamma } = self.settings;
        !cells.is_empty()
            && cells.dim() == (rare.len(), self.text.len())
            && (weights.len(), self.judge.ncols()) == (rare.len(), self.text.len())
            && weights.iter().copied().chain([cost]).chain(gamma).all(positive)
            && !cells.iter().any(|cell| cell.is_infinite())
            && !matches!(kind, MachineKind::OneClass { nu } if !(nu > 0.0 && nu <= 1.0))
    }
}
