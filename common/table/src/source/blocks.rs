//! Cuts a stream of text into blocks of whole records, which threads then parse side by side.

use std::io::{self, Read};

use super::stored::Reader;
use crate::limits;

/// Wide rows get larger blocks, so that a block still has enough rows to be worth its bookkeeping.
pub(super) fn block_bytes(width: usize) -> usize {
    (width * 2048).clamp(1 << 20, limits::ROW_BYTES)
}

pub(super) struct Block {
    /// Where the block starts in the text.
    pub offset: u64,
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

pub(super) enum Fault {
    Read(io::Error),
    /// What is wrong at this byte of the text.
    At(u64, String),
}

/// How many of the next bytes are whole records.
type Cut = dyn FnMut(&[u8]) -> usize + Send;

pub(super) struct Blocks {
    /// `None` after the end or a fault.
    reader: Option<Reader>,
    cut: Box<Cut>,
    size: usize,
    offset: u64,
    /// The start of a record that the last block cut through.
    rest: Vec<u8>,
}

impl Blocks {
    /// Blocks of about `size` bytes, from `offset` on.
    pub fn new(
        mut reader: Reader,
        cut: impl FnMut(&[u8]) -> usize + Send + 'static,
        offset: u64,
        size: usize,
    ) -> io::Result<Self> {
        io::copy(&mut reader.by_ref().take(offset), &mut io::sink())?;
        Ok(Self { reader: Some(reader), cut: Box::new(cut), size, offset, rest: Vec::new() })
    }

    fn read(&mut self, mut reader: Reader) -> Result<Block, Fault> {
        let mut bytes = std::mem::take(&mut self.rest);
        loop {
            let wanted = self.size.max(bytes.len());
            if fill(&mut reader, &mut bytes, wanted).map_err(Fault::Read)? < wanted {
                return Ok(Block { offset: self.offset, bytes, is_last: true });
            }
            let end = (self.cut)(&bytes);
            if end > 0 {
                let block_offset = self.offset;
                (self.rest, self.reader, self.offset) = (bytes.split_off(end), Some(reader), self.offset + end as u64);
                return Ok(Block { offset: block_offset, bytes, is_last: false });
            }
            if bytes.len() > limits::ROW_BYTES {
                return Err(Fault::At(self.offset, long_row()));
            }
        }
    }
}

pub(super) fn long_row() -> String {
    format!(
        "the row is longer than the limit of {} MiB; look for a quote that is never closed",
        limits::ROW_BYTES >> 20
    )
}

/// Appends `wanted` bytes, or fewer at the end, and says how many.
fn fill(reader: &mut Reader, bytes: &mut Vec<u8>, wanted: usize) -> io::Result<usize> {
    bytes.reserve_exact(wanted);
    reader.take(wanted as u64).read_to_end(bytes)
}

impl Iterator for Blocks {
    type Item = Result<Block, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        let reader = self.reader.take()?;
        Some(self.read(reader))
    }
}
