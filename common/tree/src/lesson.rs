//! What a tree learner is given, and what it returns.

use serde::{Deserialize, Serialize};

use crate::Tree;

/// One byte per cell, column by column. Columns are padded with zeros to a multiple of [`Binned::PAD`] rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binned {
    rows: usize,
    columns: usize,
    #[serde(with = "as_bytes")]
    cells: Vec<Vector>,
}

/// One vector of cells, aligned so that no load straddles two cache lines.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Vector(pub [u8; Binned::PAD]);

mod as_bytes {
    use serde::{Deserializer, Serializer};

    use super::Vector;

    pub fn serialize<S: Serializer>(cells: &[Vector], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(bytemuck::cast_slice(cells))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vector>, D::Error> {
        serde_bytes::deserialize(deserializer).map(|bytes: Vec<u8>| bytemuck::pod_collect_to_vec(&bytes))
    }
}

impl Binned {
    /// The widest vector, in bytes.
    pub const PAD: usize = 64;

    /// A block of zeros.
    pub fn new(rows: usize, columns: usize) -> Self {
        Self { rows, columns, cells: bytemuck::zeroed_vec(Self::stride_of(rows) / Self::PAD * columns) }
    }

    fn stride_of(rows: usize) -> usize {
        rows.max(1).next_multiple_of(Self::PAD)
    }

    /// The number of rows, without padding.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.columns
    }

    /// The padded length of a column.
    #[inline]
    pub fn stride(&self) -> usize {
        Self::stride_of(self.rows)
    }

    /// One column, with its padding.
    #[inline]
    pub fn column(&self, index: usize) -> &[u8] {
        &bytemuck::cast_slice(&self.cells)[index * self.stride()..][..self.stride()]
    }

    #[inline]
    pub(crate) fn vectors(&self) -> &[Vector] {
        &self.cells
    }

    /// Each column, with its padding, to be filled.
    pub fn columns_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        let stride = self.stride();
        bytemuck::cast_slice_mut(&mut self.cells).chunks_exact_mut(stride)
    }

    fn is_valid(&self) -> bool {
        self.rows <= u32::MAX as usize / 2
            && (self.stride() / Self::PAD).checked_mul(self.columns) == Some(self.cells.len())
    }
}

/// Binned rows with their targets and weights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    /// The inputs.
    pub bins: Binned,
    /// 1 for rare and 0 for abundant, or the number to predict.
    pub targets: Vec<f32>,
    /// How many rows of the table each row stands for.
    pub weights: Vec<f32>,
}

impl Rows {
    fn is_valid(&self) -> bool {
        self.bins.is_valid()
            && [&self.targets, &self.weights]
                .iter()
                .all(|v| v.len() == self.bins.rows && v.iter().all(|x| x.is_finite()))
    }
}

/// What the trees' output means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    /// Log-odds of the rare class.
    Logistic,
    /// The target's mean.
    Squared,
}

/// How trees relate to each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Growth {
    /// Each tree corrects those before it.
    Boosting {
        /// The share of each correction that is kept.
        learning_rate: f32,
        /// Stop once this many trees have not improved the loss on the judging rows.
        patience: u32,
    },
    /// Independent trees with the best split among a few random columns.
    Forest,
    /// Independent trees with random thresholds.
    ExtraTrees,
    /// One tree for two classes, split by gain ratio. Of the other settings, only the depth applies.
    GainRatio,
}

/// A tree learner's settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TreeSettings {
    /// What the output means.
    pub loss: Loss,
    /// How trees relate to each other.
    pub growth: Growth,
    /// The most trees to grow.
    pub trees: u32,
    /// The most splits on the way to a leaf.
    pub depth: u32,
    /// The number of leaves to aim for in each tree.
    pub leaves: u32,
    /// The share of columns offered to each boosted tree, or to each split of a forest.
    pub column_share: f32,
    /// The share of rows that each tree sees.
    pub row_share: f32,
    /// Pulls leaves with little weight toward zero, or in a forest toward their parents.
    pub shrinkage: f32,
}

/// All that a tree learner needs to fit one member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// How to learn.
    pub settings: TreeSettings,
    /// The chunk.
    pub fit: Rows,
    /// Rows that the member is not fitted on, with the same columns.
    pub judge: Rows,
}

impl Lesson {
    /// Whether the parts agree in size. Check any lesson that comes from outside.
    pub fn is_valid(&self) -> bool {
        self.fit.is_valid() && self.judge.is_valid() && self.fit.bins.columns == self.judge.bins.columns
    }
}

/// A fitted member: its output is `base` plus one leaf of each tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fitted {
    /// The output before any tree.
    pub base: f32,
    /// The trees, over the lesson's columns.
    pub trees: Vec<Tree<u8>>,
}
