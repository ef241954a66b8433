//! Parquet. Each column of each row group is decoded on its own, in parallel.

mod pages;
mod runs;

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use self::pages::Decoder;
use super::header::Header;
use super::stored::{Cursor, Stored};
use super::{Body, Request, Source, Wave, Waves};
use crate::chunk::Chunk;
use crate::error::{Error, Result, guarded};
use crate::limits;

/// Setting up Arrow's reader costs time in proportion to the table's width, so columns share at most this many.
const ARROW_READERS: usize = 32;

/// Most footers are smaller, and so come from an object store in one request.
const FOOTER_BYTES: u64 = 16 << 10;

pub(super) struct Parquet {
    stored: Stored,
    metadata: ArrowReaderMetadata,
    /// Each column's number among the file's leaves, unless it is nested.
    leaves: Vec<Option<usize>>,
}

pub(super) fn open(stored: &Stored) -> Result<Source> {
    let (name, stored) = (stored.name.clone(), stored.plain()?);
    let tail = stored.size.saturating_sub(FOOTER_BYTES)..stored.size;
    let file = File { cursor: stored.holding([tail])?, size: stored.size };
    let metadata = guarded(&name, || ArrowReaderMetadata::load(&file, Default::default()).map_err(damaged(&name)))?;
    let groups = metadata.metadata().row_groups();
    let total =
        |count: &dyn Fn(usize) -> i64| (0..groups.len()).fold(0, |sum, at| (count(at) as u64).saturating_add(sum));
    let width = metadata.schema().fields().len();
    limits::check_shape(total(&|at| groups[at].num_rows()), width, stored.size).map_err(|p| Error::table(&name, p))?;
    limits::check_unpacked(total(&|at| groups[at].total_byte_size()), stored.size)
        .map_err(|p| Error::table(&name, p))?;
    let (schema, mut leaves) = (metadata.parquet_schema(), vec![None; width]);
    for (leaf, column) in schema.columns().iter().enumerate() {
        if let Some(slot) = leaves.get_mut(schema.get_column_root_idx(leaf)) {
            *slot = (column.path().parts().len() == 1 && column.max_rep_level() == 0).then_some(leaf);
        }
    }
    Ok(Source::new(&name, Header::typed(metadata.schema()), Body::Parquet(Parquet { stored, metadata, leaves })))
}

fn damaged(name: &str) -> impl Fn(ParquetError) -> Error {
    move |cause| Error::table(name, format!("it is not a whole Parquet file: {cause}"))
}

impl Parquet {
    pub fn waves<'a>(&'a self, name: &'a str, requests: Vec<Request>, cells: usize) -> Waves<'a> {
        let filled = (0..self.metadata.metadata().num_row_groups()).filter(|&group| self.rows(group) > 0);
        let runs = super::runs(filled.collect(), cells, |&group| self.rows(group) * requests.len().max(1));
        Box::new(runs.into_iter().map(move |groups| {
            let block = |&group: &usize| {
                let file = Arc::new(self.file(group, &requests)?);
                Ok((self.rows(group), self.read(&file, group, &requests).map_err(damaged(name))?))
            };
            let blocks = guarded(name, || groups.par_iter().map(block).collect::<Result<_>>());
            let blocks = blocks.map_err(|error| self.stored.explain(error))?;
            Ok(Wave::from_blocks(requests.len(), blocks))
        }))
    }

    /// The file, with a row group's requested columns at hand.
    fn file(&self, group: usize, requests: &[Request]) -> Result<File> {
        let wanted: foldhash::HashSet<usize> = requests.iter().map(|(column, _)| *column).collect();
        let chunks = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        let chunks =
            chunks.filter(|(leaf, _)| wanted.contains(&self.metadata.parquet_schema().get_column_root_idx(*leaf)));
        let ranges = chunks.map(|(_, chunk)| chunk.byte_range()).map(|(start, length)| start..start + length);
        Ok(File { cursor: self.stored.holding(ranges)?, size: self.stored.size })
    }

    fn rows(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows() as usize
    }

    fn read(&self, file: &Arc<File>, group: usize, requests: &[Request]) -> Result<Vec<Chunk>, ParquetError> {
        let decoder = |(column, want): &Request| {
            let chunk = self.metadata.metadata().row_group(group).columns().get(self.leaves[*column]?)?;
            Decoder::new(chunk, self.metadata.schema().field(*column).data_type(), want)
        };
        let decoders: Vec<_> = requests.iter().map(decoder).collect();
        let mut others: Vec<_> =
            requests.iter().zip(&decoders).filter(|(_, d)| d.is_none()).map(|(r, _)| r.0).collect();
        others.sort_unstable();
        others.dedup();
        let shares = others.par_chunks(others.len().div_ceil(ARROW_READERS).max(1));
        let arrays: Vec<_> = shares.map(|columns| self.arrays(file, group, columns)).collect::<Result<_, _>>()?;
        let arrays = arrays.concat();
        let chunk = |((column, want), decoder): (&Request, Option<Decoder>)| match decoder {
            Some(decoder) => decoder.read(file, self.rows(group)),
            None => Ok(Chunk::from_array(&arrays[others.partition_point(|other| other < column)], want)?),
        };
        requests.par_iter().zip(decoders).with_max_len(1).map(chunk).collect()
    }

    /// Reads `columns`, which ascend, through Arrow's general reader.
    fn arrays(&self, file: &File, group: usize, columns: &[usize]) -> Result<Vec<ArrayRef>, ParquetError> {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied()))
            .with_row_groups(vec![group])
            .with_batch_size(self.rows(group));
        let batch: Option<RecordBatch> = reader.build()?.next().transpose()?;
        let arrays = batch.map(|batch| batch.columns().to_vec()).unwrap_or_default();
        let is_whole = arrays.len() == columns.len() && arrays.iter().all(|array| array.len() == self.rows(group));
        is_whole.then_some(arrays).ok_or_else(|| ParquetError::EOF("a column ends early".to_owned()))
    }
}

#[derive(Clone)]
struct File {
    cursor: Cursor,
    size: u64,
}

impl Length for File {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for File {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Only page headers are read this way.
        Ok(BufReader::with_capacity(512, self.cursor.moved_to(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.size {
            return Err(ParquetError::EOF("a page lies past the end".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.cursor.moved_to(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
