//! Feature values, in batches of rows.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;
use rayon::prelude::*;

use crate::error::Result;
use crate::spill::{Spill, Stowed};

/// A run of rows, column by column. [`crate::FeatureKind`] says what the values mean.
#[derive(Clone, Debug)]
pub struct Batch {
    rows: Range<usize>,
    columns: Vec<ScalarBuffer<f32>>,
}

impl Batch {
    /// The most rows in a batch.
    pub const MAX_ROWS: usize = 1 << 14;

    /// The numbers of this batch's rows in the table.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// One feature's values.
    pub fn column(&self, feature: usize) -> &[f32] {
        &self.columns[feature]
    }
}

/// Some of a feature's values, in memory or on disk.
#[derive(Clone, Debug)]
pub(crate) enum Block {
    Held(ScalarBuffer<f32>),
    Stowed(Stowed<f32>),
}

impl From<Vec<f32>> for Block {
    fn from(values: Vec<f32>) -> Self {
        Self::Held(values.into())
    }
}

impl Block {
    /// Moves the values to disk, if there is a file for that.
    pub fn stow(&mut self, spill: Option<&Spill>) -> Result<()> {
        if let (Self::Held(values), Some(spill)) = (&self, spill) {
            *self = Self::Stowed(spill.stow(values)?);
        }
        Ok(())
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Held(values) => Self::Held(values.slice(rows.start, rows.len())),
            Self::Stowed(values) => Self::Stowed(values.slice(rows)),
        }
    }

    fn load(&self) -> ScalarBuffer<f32> {
        match self {
            Self::Held(values) => values.clone(),
            Self::Stowed(values) => values.load().into(),
        }
    }
}

/// Feature values. Every pass goes batch by batch, and no result may depend on where batches end.
#[derive(Clone, Debug)]
pub struct Table {
    width: usize,
    batches: Vec<(Range<usize>, Vec<Block>)>,
}

impl Table {
    /// A table of whole columns, each `rows` long.
    pub fn from_columns(rows: usize, columns: Vec<Vec<f32>>) -> Self {
        Self::from_blocks(&[rows], columns.into_iter().map(|column| Some(vec![column])).collect())
    }

    /// A table of columns that are cut alike, into blocks of `rows`. A column of `None` is all missing.
    pub(crate) fn from_blocks(rows: &[usize], columns: Vec<Option<Vec<impl Into<Block>>>>) -> Self {
        let longest = if columns.iter().any(Option::is_none) { rows.iter().copied().max().unwrap_or(0) } else { 0 };
        let missing = Block::from(vec![f32::NAN; longest.min(Batch::MAX_ROWS)]);
        let mut columns: Vec<_> = columns.into_iter().map(|blocks| blocks.map(Vec::into_iter)).collect();
        let mut table = Self { width: columns.len(), batches: Vec::new() };
        for &block_rows in rows {
            let block: Vec<Option<Block>> =
                columns.iter_mut().map(|blocks| Some(blocks.as_mut()?.next()?.into())).collect();
            for start in (0..block_rows).step_by(Batch::MAX_ROWS) {
                let rows = Batch::MAX_ROWS.min(block_rows - start);
                let cut = |column: &Option<Block>| {
                    column.as_ref().map_or_else(|| missing.slice(0..rows), |column| column.slice(start..start + rows))
                };
                table.batches.push((table.rows()..table.rows() + rows, block.iter().map(cut).collect()));
            }
        }
        table
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.batches.last().map_or(0, |(rows, _)| rows.end)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.width
    }

    /// One value. Passes over many go through [`Self::map_batches`] or [`Self::gather`].
    pub fn cell(&self, row: usize, feature: usize) -> f32 {
        let (rows, columns) = &self.batches[self.batches.partition_point(|(rows, _)| rows.end <= row)];
        match (&columns[feature], row - rows.start) {
            (Block::Held(values), at) => values[at],
            (Block::Stowed(values), at) => values.slice(at..at + 1).load()[0],
        }
    }

    /// One parallel pass. The results are in row order.
    pub fn map_batches<R: Send>(&self, work: impl Fn(&Batch) -> R + Send + Sync) -> Vec<R> {
        let load = |(rows, columns): &(Range<usize>, Vec<Block>)| Batch {
            rows: rows.clone(),
            columns: columns.iter().map(Block::load).collect(),
        };
        self.batches.par_iter().map(|batch| work(&load(batch))).collect()
    }

    /// Hands `finish` each feature's values at `rows`, which ascend, and collects what it makes of them.
    pub fn gather<R: Send>(&self, rows: &[usize], finish: impl Fn(usize, Vec<f32>) -> R + Send + Sync) -> Vec<R> {
        let below = |end: usize| rows.partition_point(|&row| row < end);
        let runs: Vec<_> = self.batches.iter().map(|(batch, _)| &rows[below(batch.start)..below(batch.end)]).collect();
        let gather_column = |feature: usize| {
            let mut values = Vec::with_capacity(rows.len());
            for ((batch, columns), run) in self.batches.iter().zip(&runs).filter(|(_, run)| !run.is_empty()) {
                let (column, first_row): (&[f32], _) = (&columns[feature].load(), batch.start);
                values.extend(run.iter().map(|row| column[row - first_row]));
            }
            finish(feature, values)
        };
        (0..self.width).into_par_iter().map(gather_column).collect()
    }

    /// A table of these rows, which ascend. It is on disk if this one is.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let is_stowed = |(_, columns): &(_, Vec<Block>)| matches!(columns.first(), Some(Block::Stowed(_)));
        let spill = self.batches.first().is_some_and(is_stowed).then(Spill::new).transpose()?;
        let columns = self.gather(rows, |_, values| {
            let mut block = Block::from(values);
            block.stow(spill.as_ref()).map(|()| Some(vec![block]))
        });
        Ok(Self::from_blocks(&[rows.len()], columns.into_iter().collect::<Result<_>>()?))
    }
}
