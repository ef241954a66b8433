//! A table that is written in parts.

use std::io;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::sink::Sink;
use super::{Output, csv};
use crate::error::Result;

const STEP_ROWS: usize = 1 << 14;

/// Takes a table's rows in parts that have the same columns. A file appears only on [`TableWriter::finish`].
pub struct TableWriter {
    output: Output,
    state: State,
}

enum State {
    Unstarted(Sink),
    Csv(Sink),
    Parquet(Box<Parquet>),
    /// After a failure, or once a pipe's reader has gone.
    Closed,
}

impl TableWriter {
    pub(super) fn new(output: Output, sink: Sink) -> Self {
        Self { output, state: State::Unstarted(sink) }
    }

    /// Adds rows, as named columns of equal length.
    pub fn write(&mut self, columns: Vec<(String, ArrayRef)>) -> Result<()> {
        let failure = |problem: String| self.output.failure(io::Error::other(problem));
        let mut names = foldhash::HashSet::default();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
            return Err(failure(format!("two columns would be called {name:?}; check --keep")));
        }
        let columns = columns.into_iter().map(|(name, array)| (name, array, true));
        let table = RecordBatch::try_from_iter_with_nullable(columns).map_err(|cause| failure(cause.to_string()))?;
        self.write_table(&table)
    }

    /// Adds rows.
    pub fn write_table(&mut self, table: &RecordBatch) -> Result<()> {
        let state = std::mem::replace(&mut self.state, State::Closed);
        let written = self.advance(state, table).map(|next| self.state = next);
        self.output.conclude(written)
    }

    /// Whether the format stores each column's type, which later rows must then keep.
    pub fn has_types(&self) -> bool {
        self.output.has_types()
    }

    /// Whether nobody reads what is written, so that the work may stop.
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    /// Ends the table.
    pub fn finish(self) -> Result<()> {
        self.output.conclude(match self.state {
            State::Unstarted(sink) | State::Csv(sink) => sink.commit(),
            State::Parquet(writer) => writer.finish().map_err(cause_of).and_then(Sink::commit),
            State::Closed => Ok(()),
        })
    }

    fn advance(&self, state: State, table: &RecordBatch) -> io::Result<State> {
        let separator = if self.output.extension() == "tsv" { b'\t' } else { b',' };
        match state {
            State::Unstarted(sink) if self.output.has_types() => {
                self.advance(State::Parquet(Box::new(start_parquet(sink, table.schema()).map_err(cause_of)?)), table)
            }
            State::Unstarted(mut sink) => {
                csv::write_header(table, separator, &mut sink)?;
                self.advance(State::Csv(sink), table)
            }
            State::Csv(mut sink) => csv::write_rows(table, separator, &mut sink).map(|()| State::Csv(sink)),
            State::Parquet(mut writer) => writer.write(table).map_err(cause_of).map(|()| State::Parquet(writer)),
            State::Closed => Ok(State::Closed),
        }
    }
}

fn cause_of(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

fn start_parquet(sink: Sink, schema: SchemaRef) -> Result<Parquet, ParquetError> {
    // Scores neither repeat nor compress, and nobody filters on their statistics.
    let mut properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_write_batch_size(STEP_ROWS);
    for field in schema.fields().iter().filter(|field| !field.data_type().is_floating()) {
        let is_text = field.data_type().is_string() || matches!(field.data_type(), DataType::Dictionary(..));
        properties = properties
            .set_column_dictionary_enabled(field.name().as_str().into(), is_text)
            .set_column_compression(field.name().as_str().into(), Compression::SNAPPY);
    }
    Ok(Parquet { writer: ArrowWriter::try_new(sink, schema, Some(properties.build()))?, waiting: Vec::new(), rows: 0 })
}

/// Writes whole steps of rows, so that the pages, and with them the file's bytes, do not depend on how the rows came.
struct Parquet {
    writer: ArrowWriter<Sink>,
    /// The start of the next step, and its number of rows.
    waiting: Vec<RecordBatch>,
    rows: usize,
}

impl Parquet {
    fn write(&mut self, table: &RecordBatch) -> Result<(), ParquetError> {
        let mut start = 0;
        while start < table.num_rows() {
            let count = (STEP_ROWS - self.rows).min(table.num_rows() - start);
            self.waiting.push(table.slice(start, count));
            (self.rows, start) = (self.rows + count, start + count);
            if self.rows == STEP_ROWS {
                self.step()?;
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<(), ParquetError> {
        self.rows = 0;
        let parts = std::mem::take(&mut self.waiting);
        let Some(first) = parts.first() else { return Ok(()) };
        match arrow_select::concat::concat_batches(first.schema_ref(), &parts) {
            Ok(step) => self.writer.write(&step),
            // The parts' dictionaries may have more words between them than their keys can number.
            Err(_) => parts.iter().try_for_each(|part| self.writer.write(part)),
        }
    }

    fn finish(mut self) -> Result<Sink, ParquetError> {
        self.step()?;
        self.writer.into_inner()
    }
}
