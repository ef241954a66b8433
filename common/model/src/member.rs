//! One fitted member of an ensemble.

use rarebag_machine::Machine;
use rarebag_table::Schema;
use serde::{Deserialize, Serialize};

use crate::{Input, Trees};

/// A member, with how it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The learner's name.
    pub learner: String,
    /// Its chunk's ratio, rare:abundant.
    pub ratio: String,
    /// The rare rows in its chunk.
    pub rare_rows: u64,
    /// The abundant rows in its chunk.
    pub abundant_rows: u64,
    /// Its score on rows that it was not fitted on.
    pub score: f64,
    /// Its share of the ensemble. A head's weights add up to 1.
    pub weight: f64,
    /// The fitted function. Its output is log-odds, or for regression the target.
    pub predictor: Predictor,
}

/// The kinds of fitted function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predictor {
    /// A sum of leaves.
    Trees(Trees),
    /// A linear or kernel machine.
    Machine(Machine),
}

impl Predictor {
    /// The features that it reads, perhaps with repeats.
    pub fn features(&self) -> Vec<usize> {
        match self {
            Self::Trees(trees) => trees.inputs.iter().map(Input::feature).collect(),
            Self::Machine(machine) => machine.encoder.inputs.iter().map(|input| input.column()).collect(),
        }
    }

    /// The trees of a member that has them.
    pub fn as_trees(&self) -> Option<&Trees> {
        match self {
            Self::Trees(trees) => Some(trees),
            Self::Machine(_) => None,
        }
    }

    pub(crate) fn as_trees_mut(&mut self) -> Option<&mut Trees> {
        match self {
            Self::Trees(trees) => Some(trees),
            Self::Machine(_) => None,
        }
    }

    pub(crate) fn fits(&self, schema: &Schema) -> bool {
        match self {
            Self::Trees(trees) => trees.fits(schema),
            Self::Machine(machine) => machine.is_valid(schema.features.len()),
        }
    }
}
