//! A labelled table.

use crate::{Bags, Schema, Table};

/// What is to be predicted, for each row.
#[derive(Clone, Debug)]
pub enum Target {
    /// One of a few labels.
    Classes {
        /// The labels as the user wrote them.
        names: Vec<String>,
        /// Each row's index into `names`.
        codes: Vec<u16>,
    },
    /// A number.
    Values(Vec<f64>),
}

/// A labelled table. Rows that are empty, unlabelled or of weight zero are already gone.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// How the file's columns became features.
    pub schema: Schema,
    /// The features.
    pub table: Table,
    /// The labels.
    pub target: Target,
    /// Each row's weight, positive and finite.
    pub weights: Option<Vec<f32>>,
    /// A hash of each row's group.
    pub groups: Option<Vec<u64>>,
    /// Each row's time; only the order matters.
    pub times: Option<Vec<f64>>,
    /// If the rows are a sample of a longer table, the chance that each had to be drawn.
    pub chances: Option<Vec<f32>>,
    /// If each row sums up a bag, the rows in the bags.
    pub bags: Option<std::sync::Arc<Bags>>,
}
