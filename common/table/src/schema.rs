//! What a model remembers of the table that it was trained on.

use serde::{Deserialize, Serialize};

/// How a file's columns become features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// One for each column of a [`crate::Table`], in order.
    pub features: Vec<Feature>,
}

/// One input of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// The name that users see.
    pub name: String,
    /// What its cells hold.
    pub kind: FeatureKind,
}

/// What a feature's cells hold. A missing cell is NaN in either kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureKind {
    /// A finite number.
    Number,
    /// An index into these levels, which are sorted. A level unseen in training is the number of levels.
    Levels(Vec<String>),
}
