//! Matrices that are stored row by row, and so must be turned to give columns.

use std::ops::Range;

use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_buffer::{ArrowNativeType, Buffer, ScalarBuffer};
use arrow_schema::DataType;

use crate::array::typed;

/// Rows that are turned together, so that they stay in cache until each column has read them.
const TILE: usize = 64;

#[derive(Clone)]
pub struct Matrix {
    pub width: usize,
    pub cells: Cells,
}

#[derive(Clone)]
pub enum Cells {
    Dense(Buffer, DataType),
    /// Compressed sparse rows. A cell that is not stored is zero.
    Sparse {
        starts: ScalarBuffer<i64>,
        columns: ScalarBuffer<i64>,
        values: ScalarBuffer<f32>,
    },
}

impl Matrix {
    /// The columns of a run of rows.
    pub fn columns(&self, rows: Range<usize>) -> Result<Vec<ArrayRef>> {
        let (turned, data_type) = match &self.cells {
            Cells::Dense(cells, data_type) => {
                let turned = match data_type.primitive_width() {
                    Some(8) => self.turn::<u64>(cells, rows),
                    Some(4) => self.turn::<u32>(cells, rows),
                    Some(2) => self.turn::<u16>(cells, rows),
                    _ => self.turn::<u8>(cells, rows),
                };
                (turned, data_type)
            }
            Cells::Sparse { starts, columns, values } => {
                let mut turned = vec![vec![0.0; rows.len()]; self.width];
                for (place, row) in rows.enumerate() {
                    for entry in starts[row] as usize..starts[row + 1] as usize {
                        let column = turned.get_mut(columns[entry] as usize);
                        column.context("the sparse matrix has an index past its width")?[place] += values[entry];
                    }
                }
                (turned.into_iter().map(Buffer::from_vec).collect(), &DataType::Float32)
            }
        };
        Ok(turned.into_iter().map(|cells| typed(cells, data_type, None)).collect::<Result<_, _>>()?)
    }

    fn turn<T: ArrowNativeType>(&self, cells: &Buffer, rows: Range<usize>) -> Vec<Buffer> {
        let mut columns: Vec<Vec<T>> = (0..self.width).map(|_| Vec::with_capacity(rows.len())).collect();
        for tile in cells.typed_data::<T>()[rows.start * self.width..rows.end * self.width].chunks(TILE * self.width) {
            for (index, column) in columns.iter_mut().enumerate() {
                column.extend(tile.chunks_exact(self.width).map(|row| row[index]));
            }
        }
        columns.into_iter().map(Buffer::from_vec).collect()
    }
}
