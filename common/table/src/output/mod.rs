//! Outputs that appear whole or not at all.

mod csv;
mod sink;
mod writer;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use arrow_array::{ArrayRef, RecordBatch};
use rarebag_store::{Draft, Location};

pub use self::csv::csv_text;
use self::sink::{Sink, is_stream};
pub use self::writer::TableWriter;
use crate::error::{Error, Result};
use crate::source::files;

/// Where a result will go. Make it before the work, so that a bad path fails early; nothing is written until the end.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` is standard output.
    path: Option<PathBuf>,
}

impl Output {
    /// A file or an object-store URL, for any bytes. `None` and `-` are standard output. `inputs` may be files,
    /// folders and globs.
    pub fn file(path: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        let output = Self { path: path.filter(|path| *path != Path::new("-")).map(Path::to_owned) };
        let Some(path) = output.path.as_ref().filter(|path| !is_stream(path)) else { return Ok(output) };
        if path.is_dir() {
            return Err(output.failure(io::Error::other("it is a folder; name a file")));
        }
        let target = Location::parse(path).map_err(|cause| output.failure(cause))?;
        for input in inputs {
            if files::includes(input, &target)? {
                return Err(output.failure(io::Error::other("it is also an input; choose another name")));
            }
        }
        Draft::rehearse(&target).map_err(|cause| output.failure(cause))?;
        Ok(output)
    }

    /// As [`Output::file`], for a table: the name must end in `.csv`, `.tsv` or `.parquet`.
    pub fn table(path: Option<&Path>, inputs: &[PathBuf]) -> Result<Self> {
        let output = Self::file(path, inputs)?;
        let known = matches!(output.extension().as_str(), "csv" | "tsv" | "parquet");
        if !known && output.path.as_deref().is_some_and(|path| !is_stream(path)) {
            return Err(output.failure(io::Error::other("the name must end in .csv, .tsv or .parquet")));
        }
        Ok(output)
    }

    /// Writes bytes as they are.
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write_with(|out| out.write_all(bytes))
    }

    /// Writes named columns of equal length.
    pub fn write_columns(&self, columns: Vec<(String, ArrayRef)>) -> Result<()> {
        let mut writer = self.writer()?;
        writer.write(columns)?;
        writer.finish()
    }

    /// Writes Parquet if the name says so, and otherwise CSV.
    pub fn write_table(&self, table: &RecordBatch) -> Result<()> {
        let mut writer = self.writer()?;
        writer.write_table(table)?;
        writer.finish()
    }

    /// Starts a table that is written in parts.
    pub fn writer(&self) -> Result<TableWriter> {
        Ok(TableWriter::new(self.clone(), Sink::open(self.path.as_deref()).map_err(|cause| self.failure(cause))?))
    }

    /// Writes whatever `fill` does. A reader that closes its pipe early is no error.
    pub fn write_with(&self, fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
        let written =
            Sink::open(self.path.as_deref()).and_then(|mut sink| fill(&mut sink).and_then(|()| sink.commit()));
        self.conclude(written)
    }

    /// Whether the format stores each column's type.
    pub fn has_types(&self) -> bool {
        self.extension() == "parquet"
    }

    fn conclude(&self, written: io::Result<()>) -> Result<()> {
        written
            .or_else(|cause| if cause.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(self.failure(cause)) })
    }

    fn extension(&self) -> String {
        self.path.as_deref().map(files::extension).unwrap_or_default()
    }

    fn failure(&self, cause: io::Error) -> Error {
        let file = self.path.as_deref().map_or("standard output".to_owned(), rarebag_store::shown);
        Error::Write { file, cause }
    }
}
