//! Runs samplers, and says how to build the result from the caller's own table, so that copied rows stay exact.

use anyhow::Result;
use arrow_array::{
    Array as _, ArrayRef,
    cast::AsArray,
    types::{Float32Type, Float64Type},
};
use arrow_buffer::ScalarBuffer;
use arrow_cast::cast;
use arrow_schema::DataType;
use ndarray::ArrayView2;
use pyo3::prelude::*;
use rarebag_samplers::{Chain, Data, Resampled, Sampler};
use rayon::prelude::*;

use crate::{
    array::{Array, Number, borrow, zeros},
    error::raise,
    levels::{Levels, MISSING},
    matrix::{Cells, Matrix},
    pool,
    table::Table,
};

/// The rows that one thread copies at a time.
const BLOCK: usize = 512;

/// The rows to take from one column, unless the values are all of it; where to put values; and the values.
type Recipe = (Option<Array>, Option<Array>, Option<Array>);

/// What the new rows hold, if there are any.
#[derive(IntoPyObject)]
pub enum Made {
    /// Of a dense matrix of floats, the whole result. Of a sparse one, the new rows.
    Matrix(Array),
    Columns(Vec<Recipe>),
}

/// Gives each row's source row, how many are copies, the new cells, and entropy balancing's figures as JSON.
///
/// `chain` is JSON, `classes` are 16-bit codes, and `text` marks the columns of numbers that are levels.
#[pyfunction]
pub fn resample(
    py: Python,
    table: &Table,
    text: Vec<bool>,
    classes: &Bound<PyAny>,
    chain: &str,
    seed: u64,
    jobs: isize,
) -> PyResult<(Array, usize, Option<Made>, String)> {
    let chain: Chain = serde_json::from_str(chain).map_err(raise)?;
    let (table, classes) = (table.clone(), borrow(classes)?.typed_data::<u16>().to_vec());
    pool::run(py, jobs, move |_| {
        let run = |cells: &[f32], text: &[bool]| -> Result<Resampled> {
            let cells = ArrayView2::from_shape((classes.len(), text.len()), cells)?;
            Ok(chain.resample(Data { cells, text, classes: &classes, weights: None }, seed)?)
        };
        let (result, made) = match table.matrix.as_ref().filter(|_| !text.contains(&true)) {
            Some(Matrix { cells: Cells::Dense(cells, DataType::Float32), .. }) => {
                let result = run(cells.typed_data(), &text)?;
                let made = has_new_rows(&result).then(|| whole_matrix::<f32>(cells.typed_data(), &result));
                (result, made)
            }
            Some(Matrix { cells: Cells::Dense(cells, DataType::Float64), .. }) => {
                let cells: &[f64] = cells.typed_data();
                let mut narrow = zeros::<f32>(cells.len());
                narrow.par_iter_mut().zip(cells).with_min_len(BLOCK * BLOCK).for_each(|(to, &from)| *to = from as f32);
                let result = run(&narrow, &text)?;
                let made = has_new_rows(&result).then(|| whole_matrix(cells, &result));
                (result, made)
            }
            _ => {
                let columns = table.whole_columns()?.into_par_iter().zip(&text);
                let columns =
                    columns.map(|(cells, &is_text)| Column::read(cells, is_text)).collect::<Result<Vec<_>>>()?;
                let text: Vec<bool> = columns.iter().map(|column| column.firsts.is_some()).collect();
                let result = run(&by_row(&columns, table.rows), &text)?;
                let is_sparse = matches!(table.matrix, Some(Matrix { cells: Cells::Sparse { .. }, .. }));
                let made = has_new_rows(&result).then(|| match is_sparse {
                    true => Made::Matrix(new_rows(&columns, &result)),
                    false => {
                        Made::Columns(columns.par_iter().enumerate().map(|(at, c)| c.recipe(at, &result)).collect())
                    }
                });
                (result, made)
            }
        };
        let copies = result.copied().len();
        Ok((Array::of_rows(result.rows), copies, made, serde_json::to_string(&result.balance)?))
    })
}

/// Refuses a sampler, given as JSON, with an option that it cannot take.
#[pyfunction]
pub fn check_sampler(sampler: &str) -> PyResult<()> {
    serde_json::from_str(sampler).and_then(serde_json::from_value::<Sampler>).map(drop).map_err(raise)
}

fn has_new_rows(result: &Resampled) -> bool {
    !result.made.is_empty()
}

trait Float: Number + From<f32> + Into<f64> {
    /// A new row's cell. One that the sampler left alone keeps all of its parent's digits.
    fn or_made(self, made: f32) -> Self {
        if self.into() as f32 == made { self } else { made.into() }
    }
}

impl Float for f32 {}
impl Float for f64 {}

fn whole_matrix<T: Float>(cells: &[T], result: &Resampled) -> Made {
    let (width, copies, made) = (result.made.ncols(), result.copied().len(), result.made.as_standard_layout());
    let (made, mut out) = (made.as_slice().unwrap_or_default(), zeros::<T>(result.rows.len() * width));
    out.par_chunks_mut(width).zip(&result.rows).enumerate().with_min_len(BLOCK).for_each(|(index, (out, row))| {
        out.copy_from_slice(&cells[row * width..][..width]);
        if let Some(new) = index.checked_sub(copies) {
            out.iter_mut().zip(&made[new * width..]).for_each(|(cell, &made)| *cell = cell.or_made(made));
        }
    });
    Made::Matrix(out.into())
}

fn by_row(columns: &[Column], rows: usize) -> Vec<f32> {
    let (width, mut cells) = (columns.len(), zeros::<f32>(rows * columns.len()));
    cells.par_chunks_mut(BLOCK * width).enumerate().for_each(|(block, cells)| {
        for (index, column) in columns.iter().enumerate() {
            cells
                .chunks_exact_mut(width)
                .zip(&column.values[block * BLOCK..])
                .for_each(|(row, &cell)| row[index] = cell);
        }
    });
    cells
}

/// The new rows of a table of 32-bit floats, with levels turned back into their values.
fn new_rows(columns: &[Column], result: &Resampled) -> Array {
    let value = |(&made, column): (&f32, &Column)| match column.firsts.as_ref().filter(|_| !made.is_nan()) {
        Some(firsts) => column.cells.as_primitive::<Float32Type>().value(firsts[made as usize]),
        None => made,
    };
    Vec::from_iter(result.made.iter().zip(columns.iter().cycle()).map(value)).into()
}

struct Column {
    cells: ArrayRef,
    /// As samplers see them.
    values: ScalarBuffer<f32>,
    /// Each level's first row, if the column holds levels.
    firsts: Option<Vec<usize>>,
}

impl Column {
    fn read(cells: ArrayRef, is_text: bool) -> Result<Self> {
        let numbers = match cells.data_type() {
            kind if kind.is_nested() => arrow_array::new_null_array(&DataType::Float32, cells.len()),
            DataType::Date32 | DataType::Time32(_) => cast(&cells, &DataType::Int32)?,
            kind if kind.is_temporal() => cast(&cells, &DataType::Int64)?,
            kind if kind.is_numeric() && !is_text => cells.clone(),
            _ => {
                let Levels { codes, firsts } = Levels::of(&cells)?;
                let values = codes.into_iter().map(|code| if code == MISSING { f32::NAN } else { code as f32 });
                return Ok(Self { values: values.collect(), firsts: Some(firsts), cells });
            }
        };
        let values = match numbers.as_primitive_opt::<Float64Type>() {
            Some(doubles) => doubles.unary(|cell| cell as f32),
            None => cast(&numbers, &DataType::Float32)?.as_primitive::<Float32Type>().clone(),
        };
        let filled = || values.iter().map(|cell| cell.unwrap_or(f32::NAN)).collect();
        Ok(Self {
            values: if values.null_count() > 0 { filled() } else { values.values().clone() },
            firsts: None,
            cells,
        })
    }

    fn recipe(&self, index: usize, result: &Resampled) -> Recipe {
        let (made, copied) = (result.made.column(index), result.copied());
        let new = || result.parents().iter().copied().zip(made.iter().copied());
        fn whole<T: Float>(cells: &[T], copied: &[usize], new: impl Iterator<Item = (usize, f32)>) -> Recipe {
            let new = new.map(|(parent, made)| cells[parent].or_made(made));
            (None, None, Some(Vec::from_iter(copied.iter().map(|&row| cells[row]).chain(new)).into()))
        }
        // A GAN's row may have a gap where its parent has none, and then borrows one.
        let gap = self.values.iter().position(|value| value.is_nan());
        let lender = |(parent, made): (usize, f32)| {
            gap.filter(|_| made.is_nan() && !self.values[parent].is_nan()).unwrap_or(parent)
        };
        match (self.cells.data_type(), &self.firsts) {
            (_, Some(firsts)) => {
                let lenders = new().map(|new| if new.1.is_nan() { lender(new) } else { firsts[new.1 as usize] });
                (Some(Array::of_rows(copied.iter().copied().chain(lenders))), None, None)
            }
            // A new row has its parent's dates.
            (kind, _) if !kind.is_numeric() => (Some(Array::of_rows(result.rows.iter().copied())), None, None),
            (DataType::Float32, _) if self.cells.null_count() == 0 => whole(&self.values, copied, new()),
            (DataType::Float64, _) if self.cells.null_count() == 0 => {
                whole(self.cells.as_primitive::<Float64Type>().values(), copied, new())
            }
            (kind, _) => {
                let is_changed =
                    |&(_, (parent, made)): &(_, (usize, f32))| !made.is_nan() && made != self.values[parent];
                let finish = |made: f32| f64::from(if kind.is_integer() { made.round() } else { made });
                let changes = (copied.len()..).zip(new()).filter(is_changed);
                let (places, values): (Vec<_>, Vec<_>) =
                    changes.map(|(place, (_, made))| (place, finish(made))).unzip();
                (
                    Some(Array::of_rows(copied.iter().copied().chain(new().map(lender)))),
                    Some(Array::of_rows(places)),
                    Some(values.into()),
                )
            }
        }
    }
}
