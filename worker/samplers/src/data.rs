//! What samplers are given, and what they return.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use crate::Balance;

/// A labelled table.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    /// One row each. NaN is a missing cell, and a text column holds the indices of its levels.
    pub cells: ArrayView2<'a, f32>,
    /// Which columns hold levels.
    pub text: &'a [bool],
    /// Each row's class.
    pub classes: &'a [u16],
    /// Each row's weight, positive.
    pub weights: Option<&'a [f32]>,
}

/// Why a table cannot be resampled as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SampleError {
    /// A sampler's name, an option or a strategy is wrong.
    #[error("{0}")]
    Setting(String),
    /// The table is unusable.
    #[error("{0}")]
    Data(String),
}

impl Data<'_> {
    pub(crate) fn check(&self) -> Result<(), SampleError> {
        let (rows, columns) = self.cells.dim();
        let fault = |cause: &str| Err(SampleError::Data(cause.into()));
        if (self.classes.len(), self.text.len()) != (rows, columns) || self.weights.is_some_and(|w| w.len() != rows) {
            return fault("the cells, classes and weights differ in size");
        }
        if columns == 0 || rows > u32::MAX as usize / 2 {
            return fault("resampling needs at least one column, and at most 2,147,483,647 rows");
        }
        if self.classes.iter().all(|&class| class == self.classes[0]) {
            return fault("resampling needs rows of at least two classes");
        }
        if self.weights.is_some_and(|weights| !weights.iter().all(|&weight| weight > 0.0 && weight.is_finite())) {
            return fault("weights must be positive and finite");
        }
        Ok(())
    }
}

/// A resampled table: copies of input rows, then new rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Resampled {
    /// For each row, the input row that it copies or was made from. That row also gives it its class.
    pub rows: Vec<usize>,
    /// The cells of the new rows, which are the last of `rows`.
    pub made: Array2<f32>,
    /// Each row's weight, if the input has weights.
    pub weights: Option<Vec<f32>>,
    /// The diagnostics of the last step whose sizes entropy balancing set.
    pub balance: Option<Balance>,
}

impl Resampled {
    /// The input rows that are copied as they are: imbalanced-learn's `sample_indices_`.
    pub fn copied(&self) -> &[usize] {
        &self.rows[..self.rows.len() - self.made.nrows()]
    }

    /// The input row behind each new row.
    pub fn parents(&self) -> &[usize] {
        &self.rows[self.copied().len()..]
    }

    /// Every row's class.
    pub fn classes(&self, input: &Data) -> Vec<u16> {
        self.rows.iter().map(|&row| input.classes[row]).collect()
    }

    /// Every row's cells.
    pub fn cells(&self, input: &Data) -> Array2<f32> {
        let (width, copied) = (input.cells.ncols(), self.copied());
        let (old, made) = (input.cells.as_standard_layout(), self.made.as_standard_layout());
        let [old, made] = [&old.as_slice(), &made.as_slice()].map(|cells| cells.expect("the layout is standard"));
        let mut cells = vec![0.0; self.rows.len() * width];
        cells.par_chunks_mut(width).enumerate().with_min_len(4096).for_each(|(index, cells)| {
            cells.copy_from_slice(match copied.get(index) {
                Some(row) => &old[row * width..][..width],
                None => &made[(index - copied.len()) * width..][..width],
            });
        });
        matrix(cells, width)
    }

    /// The result of resampling these rows again, in terms of the first input.
    pub(crate) fn then(&self, next: Self) -> Self {
        let (copies, next_copies) = (self.copied().len(), next.copied().len());
        let (mut order, new): (Vec<usize>, Vec<usize>) =
            (0..next.rows.len()).partition(|&index| index < next_copies && next.rows[index] < copies);
        let mut made = Vec::with_capacity(new.len() * self.made.ncols());
        for &index in &new {
            let cells = match index.checked_sub(next_copies) {
                Some(index) => next.made.row(index),
                None => self.made.row(next.rows[index] - copies),
            };
            made.extend(cells);
        }
        order.extend(new);
        Self {
            rows: order.iter().map(|&index| self.rows[next.rows[index]]).collect(),
            made: matrix(made, self.made.ncols()),
            weights: next.weights.map(|weights| order.iter().map(|&index| weights[index]).collect()),
            balance: next.balance.or_else(|| self.balance.clone()),
        }
    }
}

pub(crate) fn matrix(cells: Vec<f32>, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((cells.len() / width, width), cells).expect("the cells fill whole rows")
}
