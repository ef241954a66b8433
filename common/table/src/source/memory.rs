//! Tables that are held whole, as Arrow batches.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, Field, Schema};
use rayon::prelude::*;

use super::header::Header;
use super::{Body, Request, Section, Source, Wave, Waves, runs};
use crate::chunk::Chunk;
use crate::error::{Error, Result};
use crate::limits;

/// What messages call a table that came from no file.
pub(crate) const NAME: &str = "the table";

const BLOCK_ROWS: usize = 1 << 16;

pub(crate) fn typed(name: &str, schema: &Schema, batches: Vec<RecordBatch>) -> Result<Source> {
    limits::check_shape(0, schema.fields().len(), 0).map_err(|problem| Error::table(name, problem))?;
    Ok(Source::new(name, Header::typed(schema), Body::Memory(batches)))
}

/// One array for each of the header's columns.
pub(super) fn from_arrays(name: &str, header: Header, rows: usize, arrays: Vec<ArrayRef>) -> Result<Source> {
    let fields: Vec<_> = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options);
    let batch = batch.map_err(|cause| Error::table(name, cause))?;
    Ok(Source::new(name, header, Body::Memory(vec![batch])))
}

/// Cells of text, of which an empty one is null.
pub(super) fn text_array<'a>(cells: impl Iterator<Item = &'a str>) -> ArrayRef {
    let mut builder = LargeStringBuilder::with_capacity(cells.size_hint().0, 0);
    cells.for_each(|cell| builder.append_option(Some(cell).filter(|cell| !cell.is_empty())));
    Arc::new(builder.finish())
}

/// Spells a stored number so that it reads the same under either decimal mark.
pub(super) fn certain_spelling(mut number: String) -> String {
    if number.split_once('.').is_some_and(|(_, places)| places.len() == 3 && places.parse::<u16>().is_ok()) {
        number.push('0');
    }
    number
}

pub(super) fn blocks(batches: &[RecordBatch]) -> impl Iterator<Item = RecordBatch> {
    batches.iter().flat_map(|batch| {
        let starts = (0..batch.num_rows()).step_by(BLOCK_ROWS);
        starts.map(|start| batch.slice(start, BLOCK_ROWS.min(batch.num_rows() - start)))
    })
}

pub(super) fn waves<'a>(
    name: &'a str,
    batches: &[RecordBatch],
    section: Section,
    requests: Vec<Request>,
    cells: usize,
) -> Waves<'a> {
    let blocks = blocks(batches).skip(section.start).take(section.len());
    let runs = runs(blocks.collect(), cells, |block| block.num_rows() * requests.len().max(1));
    Box::new(runs.into_iter().map(move |blocks| {
        let convert = |block: &RecordBatch| -> Result<_, ArrowError> {
            let chunk = |(column, want): &Request| Chunk::from_array(block.column(*column), want);
            Ok((block.num_rows(), requests.par_iter().map(chunk).collect::<Result<_, _>>()?))
        };
        let blocks = blocks.par_iter().map(convert).collect::<Result<_, _>>();
        Ok(Wave::from_blocks(requests.len(), blocks.map_err(|cause| Error::table(name, cause))?))
    }))
}
