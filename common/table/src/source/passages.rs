//! Text that is not CSV, read in passages of whole records.
//!
//! These formats tell their columns only by their rows. So opening one goes through it once, and keeps nothing but that.

use arrow_array::ArrayRef;
use rayon::prelude::*;

use super::blocks::{Block, Blocks, Fault, block_bytes};
use super::header::Header;
use super::stored::{NOT_UTF8, Text};
use super::{Body, Request, Serial, Source, Wave, Waves};
use crate::chunk::Chunk;
use crate::error::{Error, Result};

const FEWEST_BYTES: usize = 1 << 12;

/// Whole records, and where they start.
#[derive(Default)]
pub(super) struct Passage {
    pub text: String,
    pub lines_before: usize,
    /// The bytes before it on its first line.
    pub indent: usize,
    /// The byte before it.
    pub follows: Option<u8>,
    pub is_last: bool,
}

impl Passage {
    /// Its lines, with their numbers in the file.
    pub fn lines(&self) -> impl Iterator<Item = (&str, usize)> {
        self.text.lines().zip(self.lines_before + 1..)
    }
}

/// How many bytes are whole records, given the byte before them.
pub(super) type Cut = fn(&[u8], Option<u8>) -> usize;

pub(super) fn whole_lines(bytes: &[u8], _: Option<u8>) -> usize {
    memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)
}

/// A format, with what opening a file has shown of it.
pub(super) trait Grammar: Send + Sync + 'static {
    const CUT: Cut = whole_lines;

    /// A passage's number of rows, and the cells of `columns`, which ascend.
    fn arrays(&self, text: &Text, passage: &Passage, columns: &[usize]) -> Result<(usize, Vec<ArrayRef>)>;
}

/// Passages of about `size` bytes.
pub(super) fn passages(text: &Text, cut: Cut, size: usize) -> Result<impl Iterator<Item = Result<Passage>>> {
    let mut follows = None;
    let cut = move |bytes: &[u8]| {
        let end = cut(bytes, follows);
        follows = bytes[..end].last().copied().or(follows);
        end
    };
    let blocks = Blocks::new(text.reader()?, cut, 0, size).map_err(Error::read(&text.stored.name))?;
    let count_lines = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count();
    let mut next = Passage::default();
    Ok(blocks.map(move |block| {
        let Block { bytes, is_last, .. } = block.map_err(|fault| match fault {
            Fault::Read(cause) => Error::read(&text.stored.name)(cause),
            Fault::At(_, problem) => text.fault(next.lines_before + 1, problem),
        })?;
        let after = Passage {
            lines_before: next.lines_before + count_lines(&bytes),
            indent: memchr::memrchr(b'\n', &bytes).map_or(next.indent + bytes.len(), |at| bytes.len() - at - 1),
            follows: bytes.last().copied(),
            ..Passage::default()
        };
        let this = std::mem::replace(&mut next, after);
        let checked = String::from_utf8(bytes).map_err(|failure| {
            let valid = &failure.as_bytes()[..failure.utf8_error().valid_up_to()];
            text.fault(this.lines_before + count_lines(valid) + 1, NOT_UTF8)
        });
        Ok(Passage { text: checked?, is_last, ..this })
    }))
}

/// Works on `count` passages side by side. Of several errors, the first in the file is given.
fn work_on_next<R: Send>(
    passages: &mut impl Iterator<Item = Result<Passage>>,
    count: usize,
    work: impl Fn(&Passage) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<_> = Vec::from_iter(passages.take(count)).into_par_iter().map(|passage| work(&passage?)).collect();
    results.into_iter().collect()
}

/// Hands `take`, in order, what `look` finds in each passage. Gives the length of the text.
pub(super) fn survey<R: Send>(
    text: &Text,
    cut: Cut,
    look: impl Fn(&Passage) -> Result<R> + Sync,
    mut take: impl FnMut(R) -> Result<()>,
) -> Result<u64> {
    let (mut passages, mut length) = (passages(text, cut, block_bytes(0))?, 0);
    loop {
        let look = |passage: &Passage| Ok((passage.text.len() as u64, look(passage)?));
        let found = work_on_next(&mut passages, 2 * rayon::current_num_threads(), look)?;
        if found.is_empty() {
            return Ok(length);
        }
        for (bytes, found) in found {
            length += bytes;
            take(found)?;
        }
    }
}

struct Records<G> {
    text: Text,
    grammar: G,
    bytes_per_row: f64,
}

/// A text of `length` bytes as a source.
pub(super) fn source(text: Text, grammar: impl Grammar, header: Header, rows: usize, length: u64) -> Source {
    let (name, bytes_per_row) = (text.stored.name.clone(), length as f64 / rows.max(1) as f64);
    Source::new(&name, header, Body::Serial(rows as u64, Box::new(Records { text, grammar, bytes_per_row })))
}

impl<G: Grammar> Serial for Records<G> {
    fn waves(&self, requests: Vec<Request>, cells: usize) -> Waves<'_> {
        let (threads, columns) = (rayon::current_num_threads(), super::columns_of(&requests));
        // A sparse row can be short and still have many cells.
        let bytes = (cells as f64 * (self.bytes_per_row / columns.len().max(1) as f64).min(8.0)) as usize;
        let size = (bytes / threads).clamp(FEWEST_BYTES, block_bytes(columns.len()));
        let mut passages = match passages(&self.text, G::CUT, size) {
            Ok(passages) => passages,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        Box::new(std::iter::from_fn(move || {
            let block = |passage: &Passage| {
                let (rows, arrays) = self.grammar.arrays(&self.text, passage, &columns)?;
                let chunk = |(column, want): &Request| {
                    Chunk::from_array(&arrays[columns.partition_point(|other| other < column)], want)
                };
                let chunks: Result<_, _> = requests.iter().map(chunk).collect();
                Ok((rows, chunks.map_err(|cause| Error::table(&self.text.stored.name, cause))?))
            };
            loop {
                match work_on_next(&mut passages, (bytes / size).clamp(1, 8 * threads), block) {
                    Ok(blocks) if blocks.is_empty() => return None,
                    Ok(blocks) if blocks.iter().all(|&(rows, _)| rows == 0) => {}
                    Ok(mut blocks) => {
                        blocks.retain(|&(rows, _)| rows > 0);
                        return Some(Ok(Wave::from_blocks(requests.len(), blocks)));
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
        }))
    }
}
