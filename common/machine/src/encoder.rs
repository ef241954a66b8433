//! From a table's cells to the numbers that a machine works on.

use std::{cmp::Reverse, collections::BTreeMap};

use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{LANES, Lanes, Tiles, moments};

/// A text column's most frequent levels get an input each. The rest, and unseen ones, share all zeros.
const MOST_LEVELS: usize = 64;
/// Keeps squared distances finite however wild a cell is.
pub const MOST_DEVIATIONS: f32 = 1e6;

/// One number that a machine sees.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// `(cell - centre) * scale`, or zero for a missing cell.
    Scaled {
        /// The table's column.
        column: u32,
        /// What becomes zero.
        centre: f32,
        /// One over the unit.
        scale: f32,
    },
    /// One if the cell is this level, else zero.
    Level {
        /// The table's column.
        column: u32,
        /// The level's index.
        level: u32,
    },
    /// One if the cell is missing, else zero.
    Missing {
        /// The table's column.
        column: u32,
    },
}

impl Input {
    /// The table's column that it reads.
    #[inline]
    pub fn column(&self) -> usize {
        let (Self::Scaled { column, .. } | Self::Level { column, .. } | Self::Missing { column }) = *self;
        column as usize
    }

    /// Its value for a cell of its column.
    #[inline(always)]
    pub fn value(&self, cell: f32) -> f32 {
        match *self {
            Self::Scaled { .. } if cell.is_nan() => 0.0,
            Self::Scaled { centre, scale, .. } => ((cell - centre) * scale).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS),
            Self::Level { level, .. } => f32::from(cell == level as f32),
            Self::Missing { .. } => f32::from(cell.is_nan()),
        }
    }
}

/// A machine's inputs: standardised numbers, one-hot levels and marks for missing cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoder {
    /// In order; never empty.
    pub inputs: Vec<Input>,
}

impl Encoder {
    /// Learns scales and levels from training rows, which have at least one column. `text` marks the text columns.
    pub fn fit(cells: ArrayView2<f32>, text: &[bool]) -> Self {
        let mut inputs = Vec::new();
        for (index, summary) in moments(cells).into_iter().enumerate() {
            let (column, scale) = (index as u32, (1.0 / summary.deviation) as f32);
            if scale.is_finite() && text[index] {
                inputs.extend(frequent_levels(cells.column(index)).map(|level| Input::Level { column, level }));
            } else if scale.is_finite() {
                inputs.push(Input::Scaled { column, centre: summary.mean as f32, scale });
            }
            if (1..cells.nrows()).contains(&summary.present) {
                inputs.push(Input::Missing { column });
            }
        }
        if inputs.is_empty() {
            inputs.push(Input::Missing { column: 0 });
        }
        Self { inputs }
    }

    /// Encodes every row.
    pub fn encode(&self, cells: ArrayView2<f32>) -> Tiles {
        let (rows, width) = (cells.nrows(), self.inputs.len());
        let mut tiles = vec![[0.0; LANES]; rows.div_ceil(LANES) * width];
        let each = tiles.par_chunks_mut(width).enumerate().with_min_len(64);
        each.for_each(|(index, tile)| self.fill(tile, index * LANES..rows, &|row, column| cells[[row, column]]));
        Tiles { rows, width, cells: tiles }
    }

    /// Encodes the first sixteen of `rows`.
    pub(crate) fn fill(&self, tile: &mut [Lanes], rows: std::ops::Range<usize>, cell: &impl Fn(usize, usize) -> f32) {
        for (lanes, input) in tile.iter_mut().zip(&self.inputs) {
            for (value, row) in lanes.iter_mut().zip(rows.clone()) {
                *value = input.value(cell(row, input.column()));
            }
        }
    }

    pub(crate) fn is_valid(&self, columns: usize) -> bool {
        let is_finite = |input: &Input| match input {
            Input::Scaled { centre, scale, .. } => centre.is_finite() && scale.is_finite() && *scale > 0.0,
            Input::Level { .. } | Input::Missing { .. } => true,
        };
        !self.inputs.is_empty() && self.inputs.iter().all(|input| input.column() < columns && is_finite(input))
    }
}

fn frequent_levels(column: ArrayView1<f32>) -> impl Iterator<Item = u32> {
    let mut counts = BTreeMap::<u32, usize>::new();
    for &cell in column.iter().filter(|cell| !cell.is_nan()) {
        *counts.entry(cell as u32).or_default() += 1;
    }
    let mut levels: Vec<_> = counts.into_iter().collect();
    levels.sort_by_key(|&(_, count)| Reverse(count));
    levels.into_iter().take(MOST_LEVELS).map(|(level, _)| level)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn numbers_are_standardised_levels_are_one_hot_and_constants_vanish() {
        let nan = f32::NAN;
        let encoder =
            Encoder::fit(array![[1.0, 7.0, 2.0], [5.0, 7.0, 0.0], [nan, 7.0, 2.0]].view(), &[false, false, true]);
        let tiles = encoder.encode(array![[7.0, 0.0, 0.0], [nan, 1.0, 9.0]].view());
        assert_eq!(tiles.row(0).collect::<Vec<_>>(), [2.0, 0.0, 0.0, 1.0]);
        assert_eq!(tiles.row(1).collect::<Vec<_>>(), [0.0, 1.0, 0.0, 0.0]);
    }
}
