//! Rows, bag after bag.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis};
use rarebag_numeric::hash::keyed;
use serde::{Deserialize, Serialize};

/// Bags of one row or more. Where only some of a bag's rows can be used, they are its first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BagRows {
    /// One row for each instance. NaN is a missing cell, and a text column holds indices of levels.
    pub cells: Array2<f32>,
    /// Where each bag starts, and where the last ends.
    pub starts: Vec<usize>,
    /// Each bag's task.
    pub tasks: Vec<u16>,
}

impl BagRows {
    /// Bags of one row each.
    pub fn singles(cells: Array2<f32>, tasks: Vec<u16>) -> Self {
        Self { starts: (0..=cells.nrows()).collect(), cells, tasks }
    }

    /// The number of bags.
    pub fn count(&self) -> usize {
        self.tasks.len()
    }

    /// The numbers of a bag's rows.
    pub fn span(&self, bag: usize) -> Range<usize> {
        self.starts[bag]..self.starts[bag + 1]
    }

    /// A bag's rows.
    pub fn bag(&self, bag: usize) -> ArrayView2<'_, f32> {
        self.cells.slice_axis(Axis(0), self.span(bag).into())
    }

    /// These bags, each cut down to `most(bag)` rows.
    pub fn select(&self, bags: &[usize], most: &dyn Fn(usize) -> usize) -> Self {
        let (all, width) = (self.cells.as_standard_layout(), self.cells.ncols());
        let (all, mut cells, mut starts) = (all.as_slice().unwrap_or_default(), Vec::new(), vec![0]);
        for &bag in bags {
            let rows = self.span(bag).len().min(most(bag));
            cells.extend_from_slice(&all[self.starts[bag] * width..][..rows * width]);
            starts.push(starts[starts.len() - 1] + rows);
        }
        let cells = Array2::from_shape_vec((starts[bags.len()], width), cells).expect("the cells fill whole rows");
        Self { cells, starts, tasks: bags.iter().map(|&bag| self.tasks[bag]).collect() }
    }

    /// Every row as a bag of its own, in runs of `rows`.
    pub fn apart(&self, rows: usize) -> impl Iterator<Item = Self> + '_ {
        let tasks = self.tasks_by_row();
        let runs = self.cells.axis_chunks_iter(Axis(0), rows).enumerate();
        runs.map(move |(run, cells)| Self::singles(cells.to_owned(), tasks[run * rows..][..cells.nrows()].to_vec()))
    }

    /// Each row's task.
    pub fn tasks_by_row(&self) -> Vec<u16> {
        (0..self.count()).flat_map(|bag| self.span(bag).map(move |_| self.tasks[bag])).collect()
    }

    /// A hash of a bag's cells.
    pub fn content(&self, bag: usize) -> u64 {
        self.bag(bag).iter().fold(0, |hash, &cell| Self::hash_cell(hash, cell))
    }

    /// Adds a cell to a hash. All missing cells are alike, and so are both zeros.
    #[inline]
    pub fn hash_cell(hash: u64, cell: f32) -> u64 {
        keyed(hash, if cell.is_nan() { u64::MAX } else { (cell + 0.0).to_bits().into() })
    }

    pub(crate) fn is_valid(&self, columns: usize, tasks: usize) -> bool {
        self.starts.len() == self.count() + 1
            && self.starts.is_sorted_by(|a, b| a < b)
            && (self.starts[0], self.cells.dim()) == (0, (self.starts[self.count()], columns))
            && self.tasks.iter().all(|&task| usize::from(task) < tasks)
            && !self.cells.iter().any(|cell| cell.is_infinite())
    }
}
