//! Rows, column by column.

use serde::{Deserialize, Serialize};

/// Feature values as in [`rarebag_table::Arrivals`], and a class for each row where the rows are labelled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<Vec<f32>>,
    pub classes: Vec<u16>,
}

impl Rows {
    pub fn with_capacity(width: usize, rows: usize) -> Self {
        Self { columns: (0..width).map(|_| Vec::with_capacity(rows)).collect(), classes: Vec::with_capacity(rows) }
    }

    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }

    /// Adds the cells at `rows` of `columns`.
    pub fn gather(&mut self, columns: &[Vec<f32>], rows: &[u32]) {
        for (to, from) in self.columns.iter_mut().zip(columns) {
            to.extend(rows.iter().map(|&row| from[row as usize]));
        }
    }

    /// Adds some labelled rows of `other`.
    pub fn append(&mut self, other: &Self, rows: &[u32]) {
        self.gather(&other.columns, rows);
        self.classes.extend(rows.iter().map(|&row| other.classes[row as usize]));
    }

    /// Some of the labelled rows.
    pub fn pick(&self, rows: &[u32]) -> Self {
        let mut picked = Self::with_capacity(self.columns.len(), rows.len());
        picked.append(self, rows);
        picked
    }

    /// 1 for each row of `class`, and 0 for any other.
    pub fn targets(&self, class: u16) -> Vec<f32> {
        self.classes.iter().map(|&own| u8::from(own == class).into()).collect()
    }
}
