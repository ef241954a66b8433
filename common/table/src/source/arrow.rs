//! Arrow IPC files and streams.

use std::io::{BufReader, Cursor};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use super::stored::Stored;
use super::{Source, memory};
use crate::error::{Error, Result, guarded};
use crate::limits;

pub(super) const FILE_MARK: &[u8] = b"ARROW1\0\0";

pub(super) fn open(stored: &Stored, start: &[u8]) -> Result<Source> {
    let damaged = |cause| Error::table(&stored.name, format!("it is not a whole Arrow file: {cause}"));
    let (schema, batches) = guarded(&stored.name, || {
        let reader: Result<Box<dyn RecordBatchReader>, ArrowError> = if start.starts_with(FILE_MARK) {
            FileReader::try_new(Cursor::new(stored.read(stored.reader()?)?), None).map(|file| Box::new(file) as _)
        } else {
            StreamReader::try_new(BufReader::new(stored.reader()?), None).map(|stream| Box::new(stream) as _)
        };
        let reader = reader.map_err(damaged)?;
        let (schema, mut batches, mut rows, mut bytes) = (reader.schema(), Vec::new(), 0_u64, 0);
        for batch in reader {
            let batch = batch.map_err(damaged)?;
            rows = rows.saturating_add(batch.num_rows() as u64);
            // A dictionary is shared between batches, and so is not counted.
            let own = batch.columns().iter().map(|array| array.to_data());
            bytes += own.map(|data| data.buffers().iter().map(|buffer| buffer.len() as u64).sum::<u64>()).sum::<u64>();
            limits::check_shape(rows, batch.num_columns(), stored.size)
                .and(limits::check_unpacked(bytes, stored.size))
                .map_err(|p| Error::table(&stored.name, p))?;
            batches.push(batch);
        }
        Ok((schema, batches))
    })?;
    memory::typed(&stored.name, &schema, batches)
}
