//! Which rows a pass keeps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Census;
use crate::levels::LevelIndex;
use crate::targets::is_blank;

/// Gives each of so many rows a chance, from its features. Those that the grader did not ask for are empty.
pub type Grader<'a> = &'a (dyn Fn(usize, &[&[f32]]) -> Vec<f32> + Sync);

/// Each row's chance to be drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw {
    /// Keys the hash of a row's number that decides its lot.
    pub seed: u64,
    /// The least chance in each of the [`Census::classes`], or a single one for all rows.
    pub floors: Vec<f32>,
    /// The class whose rows have the chance that a [`Grader`] gives them, where that is above the floor.
    pub graded: Option<usize>,
    /// One for each floor, or none. A row's chance is multiplied by its weight over this, down to the floor.
    pub unit_weights: Vec<f32>,
}

impl Draw {
    /// Keeps every row.
    pub fn everything() -> Self {
        Self { seed: 0, floors: vec![1.0], graded: None, unit_weights: Vec::new() }
    }

    pub(super) fn lots(&self, census: &Census) -> Lots {
        let classes = Vec::from_iter(census.classes().iter().map(|class| class.class.clone()));
        let (index, spellings) = (LevelIndex::new(&classes), census.spellings.iter().filter(|_| self.floors.len() > 1));
        let odds = |class: usize| Odds {
            floor: self.floors[class],
            is_graded: self.graded == Some(class),
            unit_weight: self.unit_weights.get(class).copied(),
        };
        let by_label = spellings.map(|word| (word.clone(), odds(index.find(word).unwrap_or_default() as usize)));
        Lots { seed: self.seed, is_quantity: census.is_quantity, by_label: by_label.collect(), otherwise: odds(0) }
    }
}

/// A [`Draw`], in terms of the labels as they are spelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lots {
    pub seed: u64,
    is_quantity: bool,
    by_label: BTreeMap<String, Odds>,
    otherwise: Odds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Odds {
    pub floor: f32,
    pub is_graded: bool,
    pub unit_weight: Option<f32>,
}

impl Lots {
    /// Whether it matters what a label says, once it is not blank.
    pub fn tell_labels_apart(&self) -> bool {
        !self.by_label.is_empty()
    }

    /// `None` if the label is blank.
    pub fn odds(&self, label: &str) -> Option<Odds> {
        (!is_blank(label, self.is_quantity)).then(|| *self.by_label.get(label).unwrap_or(&self.otherwise))
    }
}
