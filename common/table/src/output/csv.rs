//! CSV that a spreadsheet can open safely.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::arrays;
use crate::value::text::needs_escape;

/// Cells that one thread formats at a time.
const BLOCK_CELLS: usize = 1 << 15;

/// A table's rows, after its header if that is wanted, for an output that grows.
pub fn csv_text(table: &RecordBatch, separator: u8, with_header: bool) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if with_header {
        write_header(table, separator, &mut text)?;
    }
    write_rows(table, separator, &mut text).map(|()| text)
}

pub(super) fn write_header(table: &RecordBatch, separator: u8, out: &mut dyn Write) -> io::Result<()> {
    let mut header = writer(separator);
    table.schema_ref().fields().iter().try_for_each(|field| write_cell(&mut header, field.name()))?;
    header.write_record(None::<&str>)?;
    out.write_all(&finish(header)?)
}

pub(super) fn write_rows(table: &RecordBatch, separator: u8, out: &mut dyn Write) -> io::Result<()> {
    let rows = BLOCK_CELLS.div_ceil(table.num_columns().max(1));
    let starts: Vec<usize> = (0..table.num_rows()).step_by(rows).collect();
    for wave in starts.chunks(4 * rayon::current_num_threads()) {
        let block = |&start: &usize| format(&table.slice(start, rows.min(table.num_rows() - start)), separator);
        let blocks: Vec<_> = wave.par_iter().map(block).collect();
        blocks.into_iter().try_for_each(|block| out.write_all(&block?))?;
    }
    Ok(())
}

fn format(block: &RecordBatch, separator: u8) -> io::Result<Vec<u8>> {
    let columns: Vec<_> =
        block.columns().iter().map(arrays::text).collect::<Result<_, _>>().map_err(io::Error::other)?;
    let mut cells: Vec<_> = columns.iter().map(|column| column.iter()).collect();
    let mut writer = writer(separator);
    for _ in 0..block.num_rows() {
        cells.iter_mut().try_for_each(|column| write_cell(&mut writer, column.next().flatten().unwrap_or_default()))?;
        writer.write_record(None::<&str>)?;
    }
    finish(writer)
}

fn write_cell(writer: &mut csv::Writer<Vec<u8>>, cell: &str) -> csv::Result<()> {
    if needs_escape(cell) { writer.write_field(format!("'{cell}")) } else { writer.write_field(cell) }
}

fn writer(separator: u8) -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new())
}

fn finish(writer: csv::Writer<Vec<u8>>) -> io::Result<Vec<u8>> {
    writer.into_inner().map_err(|failure| failure.into_error())
}
