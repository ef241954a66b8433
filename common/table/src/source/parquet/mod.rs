//! Parquet. Each column of each row group is decoded on its own, in parallel.

mod group;
mod pages;
mod runs;

use std::io::{BufReader, Read};

use bytes::Bytes;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use self::group::Group;
use super::header::Header;
use super::stored::{Cursor, Stored};
use super::{Body, Request, Section, Source, Wave, Waves};
use crate::error::{Error, Result, guarded};
use crate::{Memory, limits};

/// However few cells are asked for, a row group is not cut finer than this.
const FEWEST_ROWS: usize = 256;

/// Most footers are smaller, and so come from an object store in one request.
const FOOTER_BYTES: u64 = 16 << 10;

pub(super) struct Parquet {
    stored: Stored,
    metadata: ArrowReaderMetadata,
    /// Each column's number among the file's leaves, unless it is nested.
    leaves: Vec<Option<usize>>,
    /// A row group of more bytes comes from an object store page by page.
    most_held: u64,
}

pub(super) fn open(stored: &Stored, ceiling: Memory) -> Result<Source> {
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
    let most_held = ceiling.bytes() / 4 / rayon::current_num_threads() as u64;
    Ok(Source::new(
        &name,
        Header::typed(metadata.schema()),
        Body::Parquet(Parquet { stored, metadata, leaves, most_held }),
    ))
}

fn damaged(name: &str) -> impl Fn(ParquetError) -> Error {
    move |cause| Error::table(name, format!("it is not a whole Parquet file: {cause}"))
}

impl Parquet {
    /// The rows in each row group.
    pub fn lengths(&self) -> Vec<usize> {
        (0..self.metadata.metadata().num_row_groups()).map(|group| self.rows(group)).collect()
    }

    pub fn waves<'a>(&'a self, name: &'a str, groups: Section, requests: Vec<Request>, cells: usize) -> Waves<'a> {
        let groups = groups.take_while(|&group| group < self.metadata.metadata().num_row_groups());
        let step = (cells / requests.len().max(1)).max(FEWEST_ROWS);
        let runs = super::runs(groups.filter(|&group| self.rows(group) > 0).collect(), step, |&group| self.rows(group));
        // A run of several groups is one wave, and a long group is several.
        let steps = runs.into_iter().flat_map(move |run| vec![run.clone(); self.rows(run[0]).div_ceil(step)]);
        let mut long: Option<(usize, Group)> = None;
        Box::new(steps.map(move |run| {
            let open = |group: usize| {
                Group::open(self, self.file(group, &requests)?, group, &requests, step).map_err(damaged(name))
            };
            let read = || match run[..] {
                [group] if self.rows(group) > step => {
                    let reader = long.take().filter(|long| long.0 == group).map_or_else(|| open(group), |l| Ok(l.1));
                    Ok(vec![long.insert((group, reader?)).1.take().map_err(damaged(name))?])
                }
                _ => run.par_iter().map(|&group| open(group)?.take().map_err(damaged(name))).collect(),
            };
            let blocks = guarded(name, read).map_err(|error| self.stored.explain(error))?;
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
        let fits = ranges.clone().map(|range| range.end - range.start).fold(0, u64::saturating_add) <= self.most_held;
        Ok(File { cursor: self.stored.holding(ranges.filter(|_| fits))?, size: self.stored.size })
    }

    fn rows(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows() as usize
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
