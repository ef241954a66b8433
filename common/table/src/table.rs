//! Feature values, in batches of rows.

use arrow_buffer::ScalarBuffer;
use rayon::prelude::*;

/// A run of rows, column by column. [`crate::FeatureKind`] says what the values mean.
#[derive(Clone, Debug)]
pub struct Batch {
    first_row: usize,
    rows: usize,
    columns: Vec<ScalarBuffer<f32>>,
}

impl Batch {
    /// The most rows in a batch.
    pub const MAX_ROWS: usize = 1 << 14;

    /// The numbers of this batch's rows in the table.
    pub fn rows(&self) -> std::ops::Range<usize> {
        self.first_row..self.first_row + self.rows
    }

    /// One feature's values.
    pub fn column(&self, feature: usize) -> &[f32] {
        &self.columns[feature]
    }
}

/// Feature values. Every pass goes batch by batch, and no result may depend on where batches end.
#[derive(Clone, Debug)]
pub struct Table {
    width: usize,
    batches: Vec<Batch>,
}

impl Table {
    /// A table of whole columns, each `rows` long.
    pub fn from_columns(rows: usize, columns: Vec<Vec<f32>>) -> Self {
        Self::from_blocks(&[rows], columns.into_iter().map(|column| Some(vec![column])).collect())
    }

    /// A table of columns that are cut alike, into blocks of `rows`. A column of `None` is all missing.
    pub(crate) fn from_blocks(rows: &[usize], columns: Vec<Option<Vec<Vec<f32>>>>) -> Self {
        let longest = if columns.iter().any(Option::is_none) { rows.iter().copied().max().unwrap_or(0) } else { 0 };
        let missing = ScalarBuffer::from(vec![f32::NAN; longest.min(Batch::MAX_ROWS)]);
        let mut columns: Vec<_> = columns.into_iter().map(|blocks| blocks.map(Vec::into_iter)).collect();
        let mut table = Self { width: columns.len(), batches: Vec::new() };
        for &block_rows in rows {
            let block: Vec<Option<ScalarBuffer<f32>>> =
                columns.iter_mut().map(|blocks| Some(blocks.as_mut()?.next()?.into())).collect();
            for start in (0..block_rows).step_by(Batch::MAX_ROWS) {
                let rows = Batch::MAX_ROWS.min(block_rows - start);
                let cut = |column: &Option<ScalarBuffer<f32>>| {
                    column.as_ref().map_or_else(|| missing.slice(0, rows), |column| column.slice(start, rows))
                };
                table.batches.push(Batch { first_row: table.rows(), rows, columns: block.iter().map(cut).collect() });
            }
        }
        table
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.batches.last().map_or(0, |batch| batch.rows().end)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.width
    }

    /// One value. Passes over many go through [`Self::map_batches`] or [`Self::gather`].
    pub fn cell(&self, row: usize, feature: usize) -> f32 {
        let batch = &self.batches[self.batches.partition_point(|batch| batch.rows().end <= row)];
        batch.column(feature)[row - batch.first_row]
    }

    pub(crate) fn batches(&self) -> &[Batch] {
        &self.batches
    }

    /// One parallel pass. The results are in row order.
    pub fn map_batches<R: Send>(&self, work: impl Fn(&Batch) -> R + Send + Sync) -> Vec<R> {
        self.batches.par_iter().map(work).collect()
    }

    /// Hands `finish` each feature's values at `rows`, which ascend, and collects what it makes of them.
    pub fn gather<R: Send>(&self, rows: &[usize], finish: impl Fn(usize, Vec<f32>) -> R + Send + Sync) -> Vec<R> {
        let below = |end: usize| rows.partition_point(|&row| row < end);
        let runs: Vec<_> = self.batches.iter().map(|b| &rows[below(b.first_row)..below(b.rows().end)]).collect();
        let gather_column = |feature| {
            let mut values = Vec::with_capacity(rows.len());
            for (batch, run) in self.batches.iter().zip(&runs) {
                let (column, first_row) = (batch.column(feature), batch.first_row);
                values.extend(run.iter().map(|row| column[row - first_row]));
            }
            finish(feature, values)
        };
        (0..self.width).into_par_iter().map(gather_column).collect()
    }
}
