//! Where a stream's predictions go.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_cast::display::ArrayFormatter;
use arrow_schema::{DataType, FieldRef, SchemaRef};
use rarebag_amqp::Outlet;
use rarebag_table::{Output, TableWriter, csv_text};
use serde::{Deserialize, Serialize};

use crate::command::Usage;

pub(crate) enum Sink {
    /// A table that appears at the end, and its columns once they are known.
    Whole(TableWriter, Option<SchemaRef>),
    Growing(Growing),
    Queue(Box<Outlet>),
}

/// How much of a file a checkpoint stands for.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    path: String,
    bytes: u64,
}

/// Lines that are written as they are made.
pub(crate) struct Growing {
    /// `None` is standard output.
    path: Option<PathBuf>,
    /// Between CSV's cells. `None` is JSON lines.
    separator: Option<u8>,
    /// Opened for the first rows, so that an early failure leaves an older file as it is.
    file: Option<File>,
    bytes: u64,
    is_resumed: bool,
}

/// Whether a file's name says that it holds one JSON object on each line.
pub(crate) fn is_json_lines(path: &Path) -> bool {
    matches!(extension(path).as_str(), "jsonl" | "ndjson")
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Sink {
    /// A file, or standard output for `-`. Unless it `must_grow`, a table appears whole or not at all.
    pub fn file(path: &Path, inputs: &[PathBuf], must_grow: bool) -> anyhow::Result<Self> {
        let (output, extension) = (Output::file(Some(path), inputs)?, extension(path));
        let is_device = path == Path::new("-") || path.exists() && !path.is_file();
        let separator = match extension.as_str() {
            "csv" | "tsv" | "parquet" if !must_grow && !is_device => return Ok(Self::Whole(output.writer()?, None)),
            _ if rarebag_store::is_url(path) => {
                let kinds = "a .csv, .tsv or .parquet object only where a file is read without --checkpoint";
                return Err(Usage(format!("an object cannot grow, so --predictions takes {kinds}")).into());
            }
            "tsv" => Some(b'\t'),
            "csv" => Some(b','),
            _ if is_json_lines(path) => None,
            _ if is_device => Some(b','),
            _ => {
                let kinds = "a .csv, .tsv or .jsonl file, - for stdout, or a queue";
                let parquet = ".parquet only where a file is read without --checkpoint";
                return Err(Usage(format!("--predictions takes {kinds}; {parquet}")).into());
            }
        };
        let path = (path != Path::new("-")).then(|| std::path::absolute(path)).transpose()?;
        Ok(Self::Growing(Growing { path, separator, file: None, bytes: 0, is_resumed: false }))
    }

    /// Goes on with the file that a checkpoint names, if it is this one.
    pub fn resume(&mut self, written: Written) {
        if let Self::Growing(growing) = self
            && growing.path.as_ref().is_some_and(|path| path.to_string_lossy() == written.path)
        {
            (growing.bytes, growing.is_resumed) = (written.bytes, true);
        }
    }

    /// Adds rows, and says whether anyone still reads them. If the source `comes_again` from the checkpoint on, so do
    /// the predictions that were written after it.
    pub fn write(&mut self, table: &RecordBatch, comes_again: bool) -> anyhow::Result<bool> {
        match self {
            Self::Whole(writer, schema) => {
                let fields = schema.get_or_insert_with(|| table.schema()).fields().iter();
                let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
                let cast = |(field, cells): (&FieldRef, &ArrayRef)| match writer.has_types() {
                    true => {
                        Ok((field.name().clone(), arrow_cast::cast_with_options(cells, field.data_type(), &strict)?))
                    }
                    false => Ok((field.name().clone(), cells.clone())),
                };
                let columns: anyhow::Result<_> = fields.zip(table.columns()).map(cast).collect();
                writer.write(columns.context("a new class does not fit the Parquet column; write CSV")?)?;
            }
            Self::Queue(outlet) => outlet.send(&json_rows(table)?),
            Self::Growing(growing) => match growing.write(table, comes_again) {
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => return Ok(false),
                written => written.with_context(|| format!("cannot write {}", growing.name()))?,
            },
        }
        Ok(true)
    }

    /// Puts a file's rows on disk, for a checkpoint.
    pub fn sync(&self) -> anyhow::Result<Option<Written>> {
        let Self::Growing(growing @ Growing { path: Some(path), file, bytes, .. }) = self else { return Ok(None) };
        let synced = file.as_ref().filter(|_| path.is_file()).map(File::sync_data).transpose();
        synced.with_context(|| format!("cannot write {}", growing.name()))?;
        Ok(Some(Written { path: path.to_string_lossy().into(), bytes: *bytes }))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        if let Self::Whole(writer, _) = self { Ok(writer.finish()?) } else { Ok(()) }
    }
}

impl Growing {
    fn name(&self) -> String {
        self.path.as_ref().map_or("standard output".to_owned(), |path| path.display().to_string())
    }

    fn write(&mut self, table: &RecordBatch, comes_again: bool) -> io::Result<()> {
        if let (Some(path), None) = (&self.path, &self.file) {
            let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
            if path.is_file() {
                let length = file.metadata()?.len();
                self.bytes = if self.is_resumed && !comes_again { length } else { self.bytes.min(length) };
                file.set_len(self.bytes)?;
                file.seek(SeekFrom::End(0))?;
            }
            self.file = Some(file);
        }
        let text = match self.separator {
            Some(separator) => csv_text(table, separator, self.bytes == 0)?,
            None => json_rows(table)
                .map_err(io::Error::other)?
                .into_iter()
                .flat_map(|row| row.into_iter().chain([b'\n']))
                .collect(),
        };
        self.bytes += text.len() as u64;
        match &mut self.file {
            Some(file) => file.write_all(&text),
            None => io::stdout().write_all(&text).and_then(|()| io::stdout().flush()),
        }
    }
}

/// Each row as a JSON object.
fn json_rows(table: &RecordBatch) -> Result<Vec<Vec<u8>>, arrow_schema::ArrowError> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut rows = vec![Vec::new(); table.num_rows()];
    for (field, cells) in table.schema_ref().fields().iter().zip(table.columns()) {
        let (key, formatter) = (quoted(field.name()), ArrayFormatter::try_new(cells, &Default::default())?);
        let is_bare = field.data_type().is_numeric() || *field.data_type() == DataType::Boolean;
        for (at, row) in rows.iter_mut().enumerate() {
            let text = formatter.value(at).try_to_string()?;
            let is_null = cells.is_null(at) || is_bare && matches!(&*text, "NaN" | "inf" | "-inf");
            let value = if is_null {
                "null".to_owned()
            } else if is_bare {
                text
            } else {
                quoted(&text)
            };
            write!(row, "{}{key}:{value}", if row.is_empty() { '{' } else { ',' })?;
        }
    }
    rows.iter_mut().for_each(|row| row.push(b'}'));
    Ok(rows)
}
