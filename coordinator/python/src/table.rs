//! A table that Python puts together from memory that it keeps.

use std::{ops::Range, sync::Arc};

use anyhow::{Result, ensure};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_schema::{DataType, Field, Schema};
use pyo3::{prelude::*, types::PyList};
use rarebag::Data;
use rarebag_table::limits;
use rayon::prelude::*;

use crate::{
    array::{borrow, typed},
    c_stream::{self, data_type},
    error::raise,
    matrix::{Cells, Matrix},
    objects,
};

/// The rows of a matrix that one thread turns.
const BLOCK_ROWS: usize = rarebag_table::Batch::MAX_ROWS;

/// A matrix, if there is one, and then single columns. Types are given as Arrow's format strings.
#[pyclass(module = "rarebag._native")]
#[derive(Clone, Default)]
pub struct Table {
    /// One for each column.
    #[pyo3(get, set)]
    pub names: Vec<String>,
    #[pyo3(get)]
    pub rows: usize,
    pub matrix: Option<Matrix>,
    /// Each column's chunks, of which it has at least one.
    columns: Vec<Vec<ArrayRef>>,
}

#[pymethods]
impl Table {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[getter]
    pub fn width(&self) -> usize {
        self.matrix.as_ref().map_or(0, |matrix| matrix.width) + self.columns.len()
    }

    /// A matrix whose cells lie row after row, or else column after column.
    #[staticmethod]
    fn dense(cells: &Bound<PyAny>, format: &str, rows: usize, width: usize, by_row: bool) -> PyResult<Self> {
        let (cells, data_type) = (borrow(cells)?, data_type(format).map_err(raise)?);
        if by_row {
            let matrix = Matrix { width, cells: Cells::Dense(cells, data_type) };
            return Ok(Self { rows, matrix: Some(matrix), ..Self::default() });
        }
        let cells = typed(cells, &data_type, None).map_err(raise)?;
        let columns = (0..width).map(|column| vec![cells.slice(column * rows, rows)]).collect();
        Ok(Self { rows, columns, ..Self::default() })
    }

    /// Compressed sparse rows, with 64-bit indices and 32-bit values.
    #[staticmethod]
    fn sparse(starts: &Bound<PyAny>, columns: &Bound<PyAny>, values: &Bound<PyAny>, width: usize) -> PyResult<Self> {
        let rows = starts.len()? - 1;
        let (starts, columns, values) = (borrow(starts)?.into(), borrow(columns)?.into(), borrow(values)?.into());
        let matrix = Matrix { width, cells: Cells::Sparse { starts, columns, values } };
        Ok(Self { rows, matrix: Some(matrix), ..Self::default() })
    }

    /// Adds a column of fixed-width cells. With `levels`, they index that table's one column.
    #[pyo3(signature = (cells, format, missing = None, levels = None))]
    fn add_cells(
        &mut self,
        cells: &Bound<PyAny>,
        format: &str,
        missing: Option<&Bound<PyAny>>,
        levels: Option<&Self>,
    ) -> PyResult<()> {
        let (cells, missing) = (borrow(cells)?, missing.map(borrow).transpose()?);
        let build = || -> Result<ArrayRef> {
            let column = typed(cells, &data_type(format)?, missing.as_deref())?;
            let Some(levels) = levels.map(|levels| levels.whole_column(0)).transpose()? else { return Ok(column) };
            let coded = DataType::Dictionary(column.data_type().clone().into(), levels.data_type().clone().into());
            Ok(make_array(column.to_data().into_builder().data_type(coded).add_child_data(levels.to_data()).build()?))
        };
        build().and_then(|column| self.push(vec![column])).map_err(raise)
    }

    fn add_objects(&mut self, cells: &Bound<PyList>, blanks: Vec<Bound<PyAny>>) -> PyResult<()> {
        self.push(vec![objects::column(cells, &blanks)?]).map_err(raise)
    }

    /// Adds the columns of anything with `__arrow_c_stream__`, and returns their names.
    fn add_stream(&mut self, source: &Bound<PyAny>) -> PyResult<Vec<String>> {
        let columns = c_stream::read(source).map_err(raise)?.into_iter();
        columns.map(|(name, chunks)| self.push(chunks).map(|()| name).map_err(raise)).collect()
    }
}

impl Table {
    fn push(&mut self, mut chunks: Vec<ArrayRef>) -> Result<()> {
        let rows = chunks.iter().map(Array::len).sum();
        ensure!(self.width() == 0 || rows == self.rows, "it has {rows} rows, and X has {}", self.rows);
        if rows > 0 {
            chunks.retain(|chunk| !chunk.is_empty());
        }
        self.rows = rows;
        self.columns.push(chunks);
        Ok(())
    }

    /// One of the single columns, in one piece.
    pub fn whole_column(&self, index: usize) -> Result<ArrayRef> {
        join(self.columns[index].iter())
    }

    /// Every column, each in one piece.
    pub fn whole_columns(&self) -> Result<Vec<ArrayRef>> {
        let pieces = self.pieces(0..self.rows)?;
        (0..self.width()).into_par_iter().map(|index| join(pieces.iter().map(|piece| &piece[index]))).collect()
    }

    /// A run of rows, as the `rarebag` crate takes them.
    pub fn data(&self, rows: Range<usize>) -> Result<Data> {
        let pieces = self.pieces(rows)?;
        let fields =
            self.names.iter().zip(&pieces[0]).map(|(name, cells)| Field::new(name, cells.data_type().clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let batches = pieces.into_iter().map(|columns| RecordBatch::try_new(schema.clone(), columns));
        Ok(Data::batches(batches.collect::<Result<_, _>>()?)?)
    }

    /// Cuts `rows` wherever any column's chunk ends, and gives each piece's columns.
    fn pieces(&self, rows: Range<usize>) -> Result<Vec<Vec<ArrayRef>>> {
        if let Some(Matrix { width, cells: Cells::Sparse { values, .. } }) = &self.matrix {
            let bytes = (values.len() * size_of::<(i32, f64)>()) as u64;
            limits::check_shape(rows.len() as u64, *width, bytes).map_err(|problem| anyhow::anyhow!("X: {problem}"))?;
        }
        let starts_of = |chunks: &Vec<ArrayRef>| {
            Vec::from_iter(chunks.iter().scan(0, |next, chunk| Some(std::mem::replace(next, *next + chunk.len()))))
        };
        let starts: Vec<Vec<usize>> = self.columns.iter().map(starts_of).collect();
        let blocks = rows.clone().step_by(if self.matrix.is_some() { BLOCK_ROWS } else { usize::MAX });
        let mut cuts: Vec<usize> =
            starts.iter().flatten().copied().filter(|row| rows.contains(row)).chain(blocks).collect();
        cuts.push(rows.start);
        cuts.sort_unstable();
        cuts.dedup();
        cuts.push(rows.end);
        let piece = |cut: &[usize]| {
            let mut columns = self.matrix.as_ref().map_or(Ok(Vec::new()), |matrix| matrix.columns(cut[0]..cut[1]))?;
            columns.extend(self.columns.iter().zip(&starts).map(|(chunks, starts)| {
                let at = starts.partition_point(|&start| start <= cut[0]) - 1;
                chunks[at].slice(cut[0] - starts[at], cut[1] - cut[0])
            }));
            Ok(columns)
        };
        cuts.par_windows(2).map(piece).collect()
    }
}

fn join<'a>(chunks: impl Iterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    Ok(arrow_select::concat::concat(&chunks.map(|chunk| &**chunk).collect::<Vec<_>>())?)
}
