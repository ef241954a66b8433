//! Later records of a text whose beginning has been opened as a file.

use std::sync::Arc;

use rayon::prelude::*;

use super::Csv;
use super::dialect::Dialect;
use crate::error::{Error, Result};
use crate::source::blocks::{Block, Fault};
use crate::source::{Request, Wave};

/// What one thread parses at a time.
const BLOCK_BYTES: usize = 1 << 18;

/// Whole records, in the dialect and layout of `csv`.
#[derive(Clone)]
pub(in crate::source) struct Piece {
    pub csv: Arc<Csv>,
    pub bytes: Arc<Vec<u8>>,
    pub lines_before: usize,
    pub is_last: bool,
}

/// The length of the whole records in `bytes`, which start a text unless `csv` has.
pub(in crate::source) fn whole_records(csv: Option<&Csv>, bytes: &[u8], separator: Option<u8>) -> usize {
    let sniff = || Dialect::sniff(&String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 14)]), separator, None);
    csv.map_or_else(sniff, |csv| csv.dialect).last_record_end(bytes)
}

impl Piece {
    pub fn wave(&self, requests: &[Request]) -> Result<Wave> {
        let (mut spans, mut start) = (Vec::new(), 0);
        while start < self.bytes.len() {
            let block = self.bytes.get(start..start + BLOCK_BYTES);
            let length = block.map(|block| self.csv.dialect.last_record_end(block)).filter(|&length| length > 0);
            let end = length.map_or(self.bytes.len(), |length| start + length);
            spans.push(std::mem::replace(&mut start, end)..end);
        }
        let parse = |span: std::ops::Range<usize>| {
            let is_last = self.is_last && span.end == self.bytes.len();
            self.csv.parse(Block { offset: span.start as u64, bytes: self.bytes[span].to_vec(), is_last }, requests)
        };
        let parsed: Vec<_> = spans.into_par_iter().map(parse).collect();
        let parsed: Vec<_> = parsed.into_iter().collect::<Result<_, _>>().map_err(|fault| self.error(fault))?;
        let passed_over = parsed.iter().map(|(_, passed_over)| passed_over).sum();
        let blocks = parsed.into_iter().map(|(block, _)| block).collect();
        Ok(Wave { passed_over, ..Wave::from_blocks(requests.len(), blocks) })
    }

    fn error(&self, fault: Fault) -> Error {
        let Fault::At(offset, problem) = fault else { return self.csv.error(fault) };
        let lines = memchr::memchr_iter(b'\n', &self.bytes[..offset as usize]).count();
        self.csv.text.fault(self.lines_before + lines + 1, problem)
    }
}
