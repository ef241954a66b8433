//! Where rows come from.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::scan::Scanner;
use crate::source::feed::Piece;
use crate::source::stored::Stored;
use crate::source::{Hints, Source, files, memory};
use crate::{Memory, ReadOptions};

/// A table to be read, as often as needed.
#[derive(Debug)]
pub struct Input {
    content: Content,
    pub(crate) options: ReadOptions,
}

#[derive(Debug)]
enum Content {
    /// Each with the columns that its folders name.
    Files(Vec<(Stored, Vec<(String, String)>)>),
    Batches(Vec<RecordBatch>),
    Piece(Box<Piece>),
}

impl Input {
    /// The rows of these files, folders, globs and object-store URLs, in order. `-` is standard input, which is read to
    /// its end here.
    pub fn files(paths: &[PathBuf], options: ReadOptions) -> Result<Self> {
        let mut stored = Vec::new();
        for path in paths {
            let with_partitions = |file: Stored| {
                let partitions = files::partitions(path, file.name.as_ref());
                (file, partitions)
            };
            stored.extend(files::open(path)?.into_iter().map(with_partitions));
        }
        if stored.is_empty() {
            return Err(Error::Options("no input was given".to_owned()));
        }
        Ok(Self { content: Content::Files(stored), options })
    }

    /// The rows of these batches, which share one schema.
    pub fn batches(batches: Vec<RecordBatch>, options: ReadOptions) -> Result<Self> {
        let first = batches.first().ok_or_else(|| Error::table(memory::NAME, "it has no rows"))?;
        if batches.iter().any(|batch| batch.schema_ref().fields() != first.schema_ref().fields()) {
            return Err(Error::table(memory::NAME, "its batches differ in their columns"));
        }
        Ok(Self { content: Content::Batches(batches), options })
    }

    /// The most memory that work on this input may take.
    pub fn memory(&self) -> Memory {
        self.options.ceiling()
    }

    /// Fails if a file has changed since it was opened. Each reading checks that too, but only of the file in hand.
    pub fn check(&self) -> Result<()> {
        let Content::Files(files) = &self.content else { return Ok(()) };
        files.par_iter().try_for_each(|(file, _)| file.check())
    }

    /// One of the input's files, with the columns that its folders name.
    pub(crate) fn file(&self, index: usize) -> Option<&(Stored, Vec<(String, String)>)> {
        if let Content::Files(files) = &self.content { files.get(index) } else { None }
    }

    pub(crate) fn stored(stored: Stored, options: ReadOptions) -> Self {
        Self::partitioned(stored, Vec::new(), options)
    }

    pub(crate) fn partitioned(stored: Stored, partitions: Vec<(String, String)>, options: ReadOptions) -> Self {
        Self { content: Content::Files(vec![(stored, partitions)]), options }
    }

    pub(crate) fn piece(piece: Piece, options: ReadOptions) -> Self {
        Self { content: Content::Piece(piece.into()), options }
    }

    pub(crate) fn open(&self, hints: &Hints) -> Result<Scanner> {
        Scanner::new(match &self.content {
            Content::Files(files) => {
                let open =
                    |(file, constants): &(_, Vec<_>)| Ok(Source::open(file, &self.options, hints)?.with(constants));
                files.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<_>>()?
            }
            Content::Piece(piece) => vec![piece.open(hints)?],
            Content::Batches(batches) => vec![memory::typed(memory::NAME, batches[0].schema_ref(), batches.clone())?],
        })
    }
}
