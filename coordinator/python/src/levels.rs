//! Numbers a column's distinct values.

use std::hash::Hash;

use anyhow::Result;
use arrow_array::{
    Array as _, ArrayRef, UInt64Array,
    cast::AsArray,
    types::{Float64Type, Int64Type},
};
use arrow_cast::cast;
use arrow_schema::DataType;
use foldhash::HashMap;
use pyo3::prelude::*;

use crate::{array::Array, error::raise, table::Table};

/// The code of a missing cell.
pub const MISSING: u32 = u32::MAX;

pub struct Levels {
    /// Each row's level, in order of first appearance.
    pub codes: Vec<u32>,
    /// Each level's first row.
    pub firsts: Vec<usize>,
}

impl Levels {
    pub fn of(column: &ArrayRef) -> Result<Self> {
        Ok(match column.data_type() {
            DataType::Dictionary(_, values) => Self::of(&cast(column, values)?)?,
            kind if kind.is_floating() => {
                let identity = |cell: Option<f64>| cell.filter(|x| !x.is_nan()).map(|x| (x + 0.0).to_bits());
                Self::number(cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().iter().map(identity))
            }
            kind if kind.is_integer() && *kind != DataType::UInt64 || *kind == DataType::Boolean => {
                Self::number(cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().iter())
            }
            _ => Self::number(cast(column, &DataType::LargeUtf8)?.as_string::<i64>().iter()),
        })
    }

    fn number<T: Copy + Eq + Hash>(cells: impl Iterator<Item = Option<T>>) -> Self {
        let (mut known, mut firsts, mut last) = (HashMap::default(), Vec::new(), (None, MISSING));
        let codes = cells.enumerate().map(|(row, cell)| {
            // Imbalanced labels come in long runs.
            if cell != last.0 {
                let add = || {
                    firsts.push(row);
                    firsts.len() as u32 - 1
                };
                last = (cell, cell.map_or(MISSING, |cell| *known.entry(cell).or_insert_with(add)));
            }
            last.1
        });
        Self { codes: codes.collect(), firsts }
    }
}

/// The codes of a table's one column, and each level's first row and spelling.
#[pyfunction]
pub fn levels(py: Python, table: &Table) -> PyResult<(Array, Array, Vec<String>)> {
    let work = || -> Result<_> {
        let column = table.whole_column(0)?;
        let Levels { codes, firsts } = Levels::of(&column)?;
        let rows = UInt64Array::from_iter_values(firsts.iter().map(|&row| row as u64));
        let words = cast(&arrow_select::take::take(&column, &rows, None)?, &DataType::LargeUtf8)?;
        let words = words.as_string::<i64>().iter().map(|word| word.unwrap_or_default().to_owned());
        Ok((codes.into(), Array::of_rows(firsts), words.collect()))
    };
    py.detach(work).map_err(raise)
}
