//! A member made of trees.

use std::sync::Arc;

use rarebag_table::{FeatureKind, Schema};
use rarebag_tree::Tree;
use serde::{Deserialize, Serialize};

/// How a feature becomes a number that trees split on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// The value itself.
    Number {
        /// The feature's index in the schema.
        feature: u32,
        /// Stands in for a missing cell.
        missing: f32,
    },
    /// A rank for each level.
    Levels {
        /// The feature's index in the schema.
        feature: u32,
        /// One per level, then one for an unseen level, then one for a missing cell.
        ranks: Arc<[u8]>,
    },
}

impl Input {
    /// The feature's index in the schema.
    pub fn feature(&self) -> usize {
        match *self {
            Self::Number { feature, .. } | Self::Levels { feature, .. } => feature as usize,
        }
    }

    /// The number that trees see for one cell of the feature.
    #[inline]
    pub fn value(&self, cell: f32) -> f32 {
        match self {
            Self::Number { missing, .. } if cell.is_nan() => *missing,
            Self::Number { .. } => cell,
            Self::Levels { ranks, .. } => ranks[Self::level_slot(cell, ranks.len())].into(),
        }
    }

    /// Where a cell stands in a table of `slots` entries laid out as `ranks` is.
    #[inline(always)]
    pub fn level_slot(cell: f32, slots: usize) -> usize {
        // Adding 2^23 leaves a whole number in the low bits, and NaN's bits lie above them all.
        const SHIFT: f32 = 8_388_608.0;
        ((cell + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as usize).min(slots - 1)
    }

    /// Writes each cell's entry in `ranks` to the start of `found`.
    pub fn look_up(ranks: &[u8], cells: &[f32], found: &mut [u8]) {
        assert!(!ranks.is_empty());
        found.iter_mut().zip(cells).for_each(|(found, &cell)| *found = ranks[Self::level_slot(cell, ranks.len())]);
    }

    fn fits(&self, schema: &Schema) -> bool {
        match (self, schema.features.get(self.feature()).map(|feature| &feature.kind)) {
            (Self::Number { missing, .. }, Some(FeatureKind::Number)) => missing.is_finite(),
            (Self::Levels { ranks, .. }, Some(FeatureKind::Levels(levels))) => ranks.len() == levels.len() + 2,
            _ => false,
        }
    }
}

/// A member whose output is `base`, plus for each tree its leaf times its step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trees {
    /// What the trees' splits test.
    pub inputs: Vec<Input>,
    /// The output before any tree.
    pub base: f64,
    /// A power of two that divides every step, so that leaves add up exactly as integers, in any order.
    pub unit: f64,
    /// Stored among the file's arrays, not in its header.
    #[serde(skip)]
    pub trees: Vec<Tree<f32>>,
}

impl Trees {
    /// Drops the inputs that no split tests, and rounds each step to the unit.
    pub fn new(inputs: &[Input], base: f64, trees: &[Tree<f32>]) -> Self {
        let reach: f64 = trees.iter().map(|tree| f64::from(tree.step) * 128.0).sum();
        // The mask rounds down to a power of two, which leaves the largest sum under 2^30 units.
        let unit = f64::from_bits((reach.max(1e-20) / f64::from(1 << 29)).to_bits() & f64::INFINITY.to_bits());
        let (mut used, mut places) = (Vec::new(), vec![None; inputs.len()]);
        let mut keep = |input: u32| {
            *places[input as usize].get_or_insert_with(|| {
                used.push(inputs[input as usize].clone());
                used.len() as u32 - 1
            })
        };
        let trees = trees.iter().map(|tree| Tree {
            step: ((f64::from(tree.step) / unit).round() * unit) as f32,
            ..tree.map_splits(|input, threshold| (keep(input), threshold))
        });
        let trees = trees.collect();
        Self { inputs: used, base, unit, trees }
    }

    /// A tree's step, in units.
    pub(crate) fn units(&self, tree: &Tree<f32>) -> i32 {
        (f64::from(tree.step) / self.unit) as i32
    }

    pub(crate) fn fits(&self, schema: &Schema) -> bool {
        self.unit > 0.0
            && self.trees.iter().map(|tree| i64::from(self.units(tree)) * 128).sum::<i64>() <= i32::MAX.into()
            && self.inputs.iter().all(|input| input.fits(schema))
            && self.trees.iter().all(|tree| tree.is_valid(self.inputs.len()))
    }
}
