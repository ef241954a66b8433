//! Arrow IPC files and streams, batch by batch.

use std::io::BufReader;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use super::header::Header;
use super::stored::Stored;
use super::{Body, Request, Serial, Source, WHOLE, Waves, memory};
use crate::error::{Error, Result, guarded};
use crate::limits;

pub(super) const FILE_MARK: &[u8] = b"ARROW1\0\0";

struct Arrow {
    stored: Stored,
    is_file: bool,
    /// Of the file as it was given, which may have been compressed.
    size: u64,
    width: usize,
}

pub(super) fn open(stored: &Stored, start: &[u8]) -> Result<Source> {
    let (name, is_file) = (&stored.name, start.starts_with(FILE_MARK));
    let mut arrow =
        Arrow { stored: if is_file { stored.plain()? } else { stored.clone() }, is_file, size: stored.size, width: 0 };
    let (schema, mut rows) = (arrow.reader(None)?.schema(), 0_u64);
    let check_shape =
        |rows| limits::check_shape(rows, schema.fields().len(), stored.size).map_err(|p| Error::table(name, p));
    check_shape(rows)?;
    arrow.width = schema.fields().len();
    let mut reader = arrow.reader(Some(Vec::new()))?;
    while let Some(batch) = arrow.next(&mut *reader)? {
        rows = rows.saturating_add(batch.num_rows() as u64);
        check_shape(rows)?;
    }
    Ok(Source::new(name, Header::typed(&schema), Body::Serial(rows, Box::new(arrow))))
}

impl Arrow {
    fn decode<T>(&self, step: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
        let name = &self.stored.name;
        let damaged = |cause| Error::table(name, format!("it is not a whole Arrow file: {cause}"));
        guarded(name, || step().map_err(damaged)).map_err(|error| self.stored.explain(error))
    }

    fn reader(&self, columns: Option<Vec<usize>>) -> Result<Box<dyn RecordBatchReader>> {
        if self.is_file {
            let cursor = self.stored.cursor()?;
            return Ok(Box::new(self.decode(|| FileReader::try_new(cursor, columns))?));
        }
        let stream = BufReader::new(self.stored.reader()?);
        Ok(Box::new(self.decode(|| StreamReader::try_new(stream, columns))?))
    }

    fn next(&self, reader: &mut dyn RecordBatchReader) -> Result<Option<RecordBatch>> {
        self.decode(|| reader.next().transpose())
    }

    /// The next batches, until they have `cells` cells. `bytes` counts what has been unpacked.
    fn run(&self, reader: &mut dyn RecordBatchReader, cells: usize, bytes: &mut u64) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut left) = (Vec::new(), cells.max(1));
        while left > 0
            && let Some(batch) = self.next(reader)?
        {
            // A dictionary is shared between batches, and so is not counted.
            let own = batch.columns().iter().map(|array| array.to_data());
            *bytes += own.map(|data| data.buffers().iter().map(|buffer| buffer.len() as u64).sum::<u64>()).sum::<u64>();
            limits::check_unpacked(*bytes, self.size).map_err(|problem| Error::table(&self.stored.name, problem))?;
            // The wanted columns may share their buffer with all the others.
            left = left.saturating_sub(batch.num_rows() * self.width);
            batches.push(batch);
        }
        Ok(batches)
    }
}

impl Serial for Arrow {
    fn waves(&self, requests: Vec<Request>, cells: usize) -> Waves<'_> {
        let columns = super::columns_of(&requests);
        let place = |(column, want): Request| (columns.partition_point(|&other| other < column), want);
        let requests: Vec<Request> = requests.into_iter().map(place).collect();
        let (mut reader, mut bytes) = (Some(self.reader(Some(columns))), 0);
        let runs = std::iter::from_fn(move || {
            let run = reader.take()?.and_then(|mut own| Ok((self.run(&mut *own, cells, &mut bytes)?, own)));
            run.map(|(run, own)| (!run.is_empty()).then(|| reader = Some(Ok(own))).map(|()| run)).transpose()
        });
        Box::new(runs.flat_map(move |run| match run {
            Ok(run) => memory::waves(&self.stored.name, &run, WHOLE, requests.clone(), cells),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }))
    }
}
