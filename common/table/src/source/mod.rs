//! One file, in any format, as named columns that are read in blocks.

mod arff;
mod arrow;
mod blocks;
mod csv;
mod excel;
pub(crate) mod feed;
pub(crate) mod files;
pub(crate) mod header;
mod json;
mod layout;
mod libsvm;
pub(crate) mod memory;
mod parquet;
mod passages;
pub(crate) mod stored;

use rayon::prelude::*;

use self::header::{Header, Heading};
use self::stored::Stored;
use crate::chunk::{Chunk, Chunks, Storage, Want};
use crate::error::{Error, Result};
use crate::{Format, ReadOptions};

/// A column's number, and the form in which to deliver it.
pub(crate) type Request = (usize, Want);

/// A part of a file that can be read on its own: a range of row groups, or of blocks in memory. Text has just one.
pub(crate) type Section = std::ops::Range<usize>;

/// All of any file.
pub(crate) const WHOLE: Section = 0..usize::MAX;

/// The number of a column that a sparse file never mentions. It is all zeros.
pub(crate) const ABSENT: usize = usize::MAX;

/// What the reader expects of a file, which helps where the file does not tell.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Hints {
    /// Names that a header would hold.
    pub names: Vec<String>,
    /// Whether the training file had no header.
    pub headerless: bool,
    /// The training file's encoding, separator and sheet.
    pub encoding: Option<String>,
    pub separator: Option<u8>,
    pub sheet: Option<String>,
}

/// Consecutive blocks of the requested columns.
#[derive(Debug, Default)]
pub(crate) struct Wave {
    /// The length of each block.
    pub rows: Vec<usize>,
    /// One for each request.
    pub columns: Vec<Chunks>,
    /// Lines that hold no row, other than blank ones: nothing but separators, a repeated header, a footer.
    pub passed_over: usize,
}

impl Wave {
    pub fn empty(width: usize) -> Self {
        Self::from_blocks(width, Vec::new())
    }

    /// Turns blocks, each with one chunk for each of `width` requests, into columns.
    fn from_blocks(width: usize, blocks: Vec<(usize, Vec<Chunk>)>) -> Self {
        let columns = (0..width).map(|_| Chunks(Vec::with_capacity(blocks.len()))).collect();
        let mut wave = Self { columns, ..Self::default() };
        for (rows, chunks) in blocks {
            wave.rows.push(rows);
            wave.columns.iter_mut().zip(chunks).for_each(|(column, chunk)| column.0.push(chunk));
        }
        wave
    }

    /// Keeps the rows that are marked.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut rest = keep;
        let marks: Vec<&[bool]> = self.rows.iter().filter_map(|&rows| rest.split_off(..rows)).collect();
        self.columns.par_iter_mut().for_each(|column| {
            column.0.iter_mut().zip(&marks).for_each(|(chunk, marks)| chunk.retain(marks));
        });
        self.rows = marks.iter().map(|marks| marks.iter().filter(|&&kept| kept).count()).collect();
    }
}

type Waves<'a> = Box<dyn Iterator<Item = Result<Wave>> + 'a>;

/// An opened file.
pub(crate) struct Source {
    pub name: String,
    pub header: Header,
    body: Body,
    /// The values of the header's last columns, which are not in the file.
    constants: Vec<String>,
}

enum Body {
    Csv(csv::Csv),
    Piece(csv::Piece),
    Parquet(parquet::Parquet),
    Memory(Vec<arrow_array::RecordBatch>),
    /// With its number of rows.
    Serial(u64, Box<dyn Serial>),
}

/// A file that is decoded from its start for each reading.
trait Serial: Send + Sync {
    fn waves(&self, requests: Vec<Request>, cells: usize) -> Waves<'_>;
}

/// The columns that are requested, ascending and once each.
fn columns_of(requests: &[Request]) -> Vec<usize> {
    Vec::from_iter(requests.iter().map(|(column, _)| *column).collect::<std::collections::BTreeSet<_>>())
}

impl Source {
    fn new(name: &str, header: Header, body: Body) -> Self {
        Self { name: name.to_owned(), header, body, constants: Vec::new() }
    }

    pub fn open(stored: &Stored, options: &ReadOptions, hints: &Hints) -> Result<Self> {
        Self::open_by_format(stored, options, hints).map_err(|error| stored.explain(error))
    }

    fn open_by_format(stored: &Stored, options: &ReadOptions, hints: &Hints) -> Result<Self> {
        let (start, extension) = (stored.mark()?, files::extension(stored.name.as_ref()));
        if start.is_empty() {
            return Err(Error::table(&stored.name, "it is empty"));
        }
        match options.format.or_else(|| binary_format(&start, &extension)) {
            Some(Format::Parquet) => return parquet::open(stored, options.ceiling()),
            Some(Format::Arrow) => return arrow::open(stored, &start),
            Some(Format::Excel) => return excel::open(stored, options, hints),
            _ => {}
        }
        let text = stored.text(options, hints)?;
        match options.format.unwrap_or_else(|| text_format(&text.start, &extension)) {
            Format::JsonLines => json::open(text),
            Format::Arff => arff::open(text),
            Format::Libsvm => libsvm::open(text),
            _ => csv::open(text, options, hints),
        }
    }

    /// Adds the columns of these names and values, unless the file has them.
    pub fn with(mut self, constants: &[(String, String)]) -> Self {
        for (name, value) in constants {
            if self.header.find(name).is_none() {
                self.header.push(Heading::new(name, Storage::Text));
                self.constants.push(value.clone());
            }
        }
        self
    }

    /// The rows in each row group or block, where they are known without reading them.
    fn lengths(&self) -> Option<Vec<usize>> {
        match &self.body {
            Body::Csv(_) | Body::Piece(_) | Body::Serial(..) => None,
            Body::Parquet(parquet) => Some(parquet.lengths()),
            Body::Memory(batches) => Some(memory::blocks(batches).map(|block| block.num_rows()).collect()),
        }
    }

    /// The number of rows, or for text a generous guess.
    pub fn likely_rows(&self) -> u64 {
        match &self.body {
            Body::Csv(csv) => csv.likely_rows(),
            Body::Serial(rows, _) => *rows,
            _ => self.lengths().into_iter().flatten().sum::<usize>() as u64,
        }
    }

    /// The rows above a section.
    pub fn rows_before(&self, section: &Section) -> usize {
        self.lengths().into_iter().flatten().take(section.start).sum()
    }

    /// Whether it can only be read from its start.
    pub fn is_text(&self) -> bool {
        matches!(self.body, Body::Csv(_) | Body::Piece(_) | Body::Serial(..))
    }

    /// Cuts the file into sections of about `rows` rows.
    pub fn sections(&self, rows: usize) -> Vec<Section> {
        let Some(lengths) = self.lengths() else { return vec![WHOLE] };
        let runs = runs(Vec::from_iter(0..lengths.len()), rows, |&at| lengths[at]);
        runs.iter().map(|run| run[0]..run[0] + run.len()).collect()
    }

    /// Reads the requested columns of a section, about `cells` cells at a time.
    pub fn waves(&self, section: Section, requests: Vec<Request>, cells: usize) -> impl Iterator<Item = Result<Wave>> {
        let width = self.header.columns.len() - self.constants.len();
        let stored: Vec<_> = requests.iter().filter(|(column, _)| *column < width).cloned().collect();
        let waves = match &self.body {
            Body::Csv(csv) => csv.waves(stored, cells),
            Body::Serial(_, file) => file.waves(stored, cells),
            Body::Piece(piece) => Box::new(std::iter::once(piece.wave(&stored))),
            Body::Parquet(parquet) => parquet.waves(&self.name, section, stored, cells),
            Body::Memory(batches) => memory::waves(&self.name, batches, section, stored, cells),
        };
        waves.map(move |wave| {
            let mut wave = wave?;
            let mut stored = std::mem::take(&mut wave.columns).into_iter();
            let column = |(column, want): &Request| {
                let Some(constant) = column.checked_sub(width) else { return stored.next().unwrap_or_default() };
                let cell = self.constants.get(constant).map_or("0", String::as_str);
                Chunks(wave.rows.iter().map(|&rows| Chunk::from_text(std::iter::repeat_n(cell, rows), want)).collect())
            };
            wave.columns = requests.iter().map(column).collect();
            Ok(wave)
        })
    }
}

/// The extension counts last: it makes a damaged file fail in its own format's words.
fn binary_format(start: &[u8], extension: &str) -> Option<Format> {
    let marks: [(&[u8], _); 5] = [
        (b"PAR1\x15", Format::Parquet),
        (arrow::FILE_MARK, Format::Arrow),
        (b"\xff\xff\xff\xff", Format::Arrow),
        (b"PK\x03\x04", Format::Excel),
        (b"\xd0\xcf\x11\xe0", Format::Excel),
    ];
    marks
        .iter()
        .find(|(mark, _)| start.starts_with(mark))
        .map(|&(_, format)| format)
        .or((extension == "parquet").then_some(Format::Parquet))
}

fn text_format(start: &str, extension: &str) -> Format {
    match () {
        () if json::begins(start) || matches!(extension, "json" | "jsonl" | "ndjson") => Format::JsonLines,
        () if arff::begins(start) => Format::Arff,
        () if libsvm::begins(start) => Format::Libsvm,
        () => Format::Csv,
    }
}

/// Cuts `items` into runs of about `cells` cells, each of at least one item.
fn runs<T>(items: Vec<T>, cells: usize, cells_of: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let (mut runs, mut room) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let size = cells_of(&item);
        match runs.last_mut() {
            Some(run) if size <= room => run.push(item),
            _ => {
                runs.push(vec![item]);
                room = cells;
            }
        }
        room = room.saturating_sub(size);
    }
    runs
}
