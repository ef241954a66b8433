//! Reads rows by a stored schema.

mod bags;
mod columns;
mod labelled;
mod matching;
mod open;
mod row;
mod scoring;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};

pub use self::bags::BagFeatures;
use self::columns::FeatureReader;
pub use self::labelled::Labelled;
use self::matching::Matching;
pub use self::open::{Arrivals, ClosedSchema, OpenSchema, Part, PartReader};
pub use self::row::RowReader;
pub use self::scoring::{Impressions, Scoring, Share, Span, SpanReader, Wanted};
use crate::chunk::{Chunks, Want};
use crate::error::{Error, Result};
use crate::scan::Scanner;
use crate::schema::Naming;
use crate::source::{ABSENT, Request, Wave};
use crate::value::number::NumberFormat;
use crate::{Findings, Input, Schema, Table};

/// No more cells than this are read at a time when streaming.
const STREAMED_CELLS: u64 = 1 << 22;
/// What a cell may take as text, as a value and in results, in the runs that are in hand at once, with room to spare.
const BYTES_PER_CELL: u64 = 240;

/// Columns that are passed on as they were written, with their names.
pub type Kept = Vec<(String, ArrayRef)>;

/// Rows to be scored.
#[derive(Clone, Debug)]
pub struct Features {
    /// One row for each of the input's.
    pub table: Table,
    /// The columns that were asked for.
    pub kept: Kept,
    /// How the rows differ from training.
    pub findings: Findings,
}

/// An input that is opened to be scored.
struct Opened {
    scanner: Scanner,
    matching: Matching,
}

impl Opened {
    fn kept_requests(&self, keep: &[String]) -> Result<Vec<Request>> {
        let header = &self.scanner.header;
        let request = |name: &String| {
            let column = self
                .matching
                .find(header, name)
                .filter(|&at| at < header.columns.len())
                .or_else(|| header.resolve(name));
            // A sparse file need not mention an index, whose cells are then all zero.
            if column.is_none() && header.naming == Naming::Index && self.matching.is_sparse_column(name) {
                return Ok((ABSENT, Want::Numbers(NumberFormat::default())));
            }
            let column = column.ok_or_else(|| header.lacks(&self.scanner.name, name, "--keep names it"))?;
            Ok((column, header.columns[column].raw()))
        };
        keep.iter().map(request).collect()
    }

    /// Takes the kept columns off the end of a wave.
    fn kept(&self, wave: &mut Wave, keep: &[String], requests: &[Request]) -> Result<Kept> {
        let rows = wave.rows.iter().sum();
        let array = |((name, (column, want)), cells): ((&String, &Request), Chunks)| {
            let Some(heading) = self.scanner.header.columns.get(*column) else {
                return Ok((name.clone(), Arc::new(Float64Array::from_value(0.0, rows)) as ArrayRef));
            };
            let array = match (&heading.data_type, want) {
                (Some(data_type), Want::Raw) if cells.0.is_empty() => arrow_array::new_empty_array(data_type),
                _ => cells.into_array().map_err(|cause| Error::value(&self.scanner.name, &heading.name, cause))?,
            };
            Ok((self.matching.name(&self.scanner.header, *column), array))
        };
        keep.iter().zip(requests).zip(wave.columns.split_off(wave.columns.len() - requests.len())).map(array).collect()
    }
}

impl Input {
    /// How many cells to read at a time, where each row has `read` of them and gives rise to `results` more.
    fn streamed_cells(&self, read: usize, results: usize) -> usize {
        let cells = (self.memory().bytes() / BYTES_PER_CELL).min(STREAMED_CELLS) as usize;
        cells * read.max(1) / (read.max(1) + results)
    }

    fn open_for(&self, schema: &Schema) -> Result<Opened> {
        let scanner = self.open(&schema.origin.hints())?;
        Ok(Opened { matching: Matching::new(&scanner, schema)?, scanner })
    }

    /// Reads all rows for scoring, and the columns named in `keep` as they are written.
    ///
    /// `used` marks the features that the model looks at. The others must be there, but are not read, and are NaN.
    pub fn features(&self, schema: &Schema, used: Option<&[bool]>, keep: &[String]) -> Result<Features> {
        let opened = self.open_for(schema)?;
        let (mut reader, kept) =
            (FeatureReader::new(&opened, schema, used, &self.options)?, opened.kept_requests(keep)?);
        let (mut wave, places) = opened.scanner.all(&[reader.requests(), kept.clone()].concat())?;
        let kept = opened.kept(&mut wave, keep, &kept)?;
        Ok(Features { table: reader.table(wave, &places)?, kept, findings: reader.findings() })
    }
}
