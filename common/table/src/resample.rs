//! Builds a table of copied and new rows that has the input's columns and types.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Float32Array, Float64Array, Int64Array, LargeStringArray, RecordBatch, UInt64Array,
};
use arrow_schema::{ArrowError, DataType};
use arrow_select::{concat::concat, take::take};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::arrays;
use crate::chunk::Storage;
use crate::error::{Error, Result};
use crate::schema::Reading;
use crate::value::number::{NumberFormat, narrow};
use crate::{Decimal, Input, Learned, Table, Target};

/// Rows that a sampler made.
#[derive(Clone, Copy, Debug)]
pub struct NewRows<'a> {
    /// Their features.
    pub values: &'a Table,
    /// Their labels.
    pub target: &'a Target,
    /// For each, the dataset's row that lends it its dates and the cells that are no features.
    pub parents: &'a [usize],
}

/// Where the new cells of a column come from.
enum Fill {
    /// These rows of the dataset.
    Rows(Vec<Option<usize>>),
    Numbers(Vec<f64>, NumberFormat),
}

impl Input {
    /// The dataset's `rows` as they are written in this input, and after them the `new` rows.
    ///
    /// With `has_types`, numbers from a format without types become numbers, and otherwise they stay as written.
    pub fn resampled(&self, learned: &Learned, rows: &[usize], new: &NewRows, has_types: bool) -> Result<RecordBatch> {
        let (scanner, dataset) = (self.open(&learned.hints)?, &learned.dataset);
        let (headings, schema) = (&scanner.header.columns, &dataset.schema);
        let (mut wave, _) =
            scanner.all(&headings.iter().map(|heading| heading.raw()).enumerate().collect::<Vec<_>>())?;
        if wave.rows.iter().sum::<usize>() != learned.kept_rows.as_ref().map_or(dataset.table.rows(), Vec::len) {
            return Err(Error::table(&scanner.name, "it changed while it was being read"));
        }
        learned.kept_rows.iter().for_each(|keep| wave.retain(keep));
        let features: HashMap<_, _> =
            schema.spans().map(|(column, span)| (&column.name, (&column.reading, span.start))).collect();
        let fill = |name: &String| match (features.get(name), new.target, &dataset.target) {
            (Some(&(Reading::Number(format), feature)), ..) => {
                Fill::Numbers(column(new.values, feature).into_iter().map(shortest).collect(), format.clone())
            }
            (Some(&(Reading::Levels, feature)), ..) => {
                let bits = |table| column(table, feature).into_iter().map(|value| narrow(value.into()).to_bits());
                Fill::Rows(examples(bits(&dataset.table), bits(new.values)))
            }
            (_, Target::Classes { codes, .. }, Target::Classes { codes: known, .. })
                if *name == schema.label.column =>
            {
                Fill::Rows(examples(known.iter(), codes.iter()))
            }
            (_, Target::Values(values), _) if *name == schema.label.column => {
                Fill::Numbers(values.clone(), NumberFormat::with(schema.label.decimal))
            }
            _ => Fill::Rows(new.parents.iter().copied().map(Some).collect()),
        };
        let columns = wave.columns.into_par_iter().zip(headings).map(|(cells, heading)| {
            let array = cells
                .into_array()
                .and_then(|cells| extend(&cells, rows, fill(&heading.name), has_types && heading.data_type.is_none()));
            let name = if heading.is_unnamed && !has_types { "" } else { &heading.name };
            Ok((name, array.map_err(|cause| Error::value(&scanner.name, name, cause))?, true))
        });
        RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)
            .map_err(|cause| Error::table(&scanner.name, cause))
    }
}

fn column(table: &Table, feature: usize) -> Vec<f32> {
    table.map_batches(|batch| batch.column(feature).to_vec()).concat()
}

/// The double with the same shortest spelling: 0.1, and not 0.10000000149.
fn shortest(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(f64::NAN)
}

/// For each wanted value, the first row that has it.
fn examples<T: Eq + std::hash::Hash>(
    known: impl Iterator<Item = T>,
    wanted: impl Iterator<Item = T>,
) -> Vec<Option<usize>> {
    let mut first = HashMap::default();
    known.enumerate().for_each(|(row, value)| _ = first.entry(value).or_insert(row));
    wanted.map(|value| first.get(&value).copied()).collect()
}

fn extend(cells: &ArrayRef, rows: &[usize], fill: Fill, gives_type: bool) -> Result<ArrayRef, ArrowError> {
    let pick = |cells: &ArrayRef, more: &[Option<usize>]| {
        let rows = rows.iter().copied().map(Some).chain(more.iter().copied());
        take(cells, &rows.map(|row| row.map(|row| row as u64)).collect::<UInt64Array>(), None)
    };
    let (values, format) = match fill {
        Fill::Rows(more) => return pick(&if gives_type { integers_if_spelled(cells) } else { cells.clone() }, &more),
        Fill::Numbers(values, format) => (values, format),
    };
    let is_text = Storage::of(cells.data_type()) != Storage::Number;
    let old: Vec<f64> = match is_text {
        true => arrays::text(cells)?.iter().map(|cell| format.value(cell.unwrap_or_default())).collect(),
        false => arrays::numbers(cells, |value| value)?,
    };
    // Counts stay whole.
    let is_whole =
        !cells.data_type().is_floating() && old.iter().all(|value| value.is_nan() || *value as i64 as f64 == *value);
    let numbers = |values: &[f64]| -> ArrayRef {
        let filled = values.iter().map(|&value| Some(value).filter(|value| !value.is_nan()));
        match cells.data_type() {
            _ if is_whole => {
                Arc::new(filled.map(|value| value.map(|value| value.round() as i64)).collect::<Int64Array>())
            }
            DataType::Float32 => {
                Arc::new(filled.map(|value| value.map(|value| value as f32)).collect::<Float32Array>())
            }
            _ => Arc::new(filled.collect::<Float64Array>()),
        }
    };
    let (cells, mut new) = (if is_text && gives_type { numbers(&old) } else { cells.clone() }, numbers(&values));
    if is_text && !gives_type && format.decimal == Decimal::Comma {
        new = Arc::new(
            arrays::text(&new)?
                .iter()
                .map(|cell| cell.map(|cell| cell.replace('.', ",")))
                .collect::<LargeStringArray>(),
        );
    }
    concat(&[&pick(&cells, &[])?, &arrow_cast::cast(&new, cells.data_type())?])
}

/// A column of text as integers, if that changes no cell's spelling.
fn integers_if_spelled(cells: &ArrayRef) -> ArrayRef {
    let integers = arrow_cast::cast(cells, &DataType::Int64).ok();
    let is_faithful =
        |integers: &ArrayRef| arrow_cast::cast(integers, cells.data_type()).is_ok_and(|back| &back == cells);
    integers.filter(is_faithful).unwrap_or_else(|| cells.clone())
}
