//! The cells of the rows that were drawn, in a form that can travel.

use arrow_array::UInt32Array;
use arrow_schema::ArrowError;
use serde::{Deserialize, Serialize};

use crate::arrays;
use crate::chunk::{Chunk, Parsed};
use crate::words::Coded;
use crate::{Batch, Error};

/// Some of the rows that were drawn from a span.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Piece {
    /// Each row's number among all the span's.
    pub lines: Vec<u64>,
    pub chances: Vec<f32>,
    pub columns: Vec<Cells>,
}

/// Cuts the rows that are drawn into pieces of one length, so that two passes which draw the same rows cut alike.
pub(super) struct Pieces<'a> {
    pub open: Piece,
    pub file: &'a str,
    pub take: &'a mut dyn FnMut(Piece) -> Result<(), Error>,
}

impl Pieces<'_> {
    /// Adds these `rows` of a block that starts at `line`.
    pub fn add(&mut self, block: &[&Chunk], line: u64, mut rows: &[u32], mut chances: &[f32]) -> Result<(), Error> {
        while !rows.is_empty() {
            let count = rows.len().min(Batch::MAX_ROWS - self.open.lines.len());
            self.open.lines.extend(rows[..count].iter().map(|&row| line + u64::from(row)));
            self.open.chances.extend(&chances[..count]);
            self.open.columns.resize_with(block.len(), Cells::default);
            let mut columns = self.open.columns.iter_mut().zip(block);
            let added = columns.try_for_each(|(cells, chunk)| cells.add(chunk, &rows[..count]));
            added.map_err(|cause| Error::table(self.file, cause))?;
            (rows, chances) = (&rows[count..], &chances[count..]);
            if self.open.lines.len() == Batch::MAX_ROWS {
                self.close()?;
            }
        }
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), Error> {
        if self.open.lines.is_empty() { Ok(()) } else { (self.take)(std::mem::take(&mut self.open)) }
    }
}

/// One column of a [`Piece`]. It holds the kind of cell that was added to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cells {
    numbers: Vec<f32>,
    exact: Vec<f64>,
    /// Words, one after the other.
    text: String,
    lengths: Vec<u32>,
}

impl Cells {
    /// Adds a chunk's cells at `rows`. Raw ones are spelled as words.
    fn add(&mut self, chunk: &Chunk, rows: &[u32]) -> Result<(), ArrowError> {
        let places = rows.iter().map(|&row| row as usize);
        match chunk {
            Chunk::Numbers(values, _) => self.numbers.extend(places.map(|row| values[row])),
            Chunk::Exact(values) => self.exact.extend(places.map(|row| values[row])),
            Chunk::Words(coded) => places.for_each(|row| self.push(coded.word(coded.codes[row] as usize))),
            Chunk::Raw(array) => {
                let drawn = arrow_select::take::take(array, &UInt32Array::from(rows.to_vec()), None)?;
                arrays::text(&drawn)?.iter().for_each(|word| self.push(word.unwrap_or_default()));
            }
            Chunk::Stowed(..) => unreachable!("cells are stowed only once they are drawn"),
        }
        Ok(())
    }

    fn push(&mut self, word: &str) {
        self.text.push_str(word);
        self.lengths.push(word.len() as u32);
    }

    /// `None` unless it holds `rows` cells of one kind.
    pub fn into_chunk(mut self, rows: usize) -> Option<Chunk> {
        if self.numbers.len() == rows {
            self.numbers.shrink_to_fit();
            return Some(Chunk::Numbers(self.numbers, Parsed::default()));
        }
        if self.exact.len() == rows {
            return Some(Chunk::Exact(self.exact));
        }
        let mut rest = &self.text[..];
        let coded = Coded::encode(self.lengths.iter().map_while(|&length| {
            let word;
            (word, rest) = rest.split_at_checked(length as usize)?;
            Some(Some(word).filter(|word| !word.is_empty()))
        }));
        (coded.codes.len() == rows).then(|| Chunk::Words(coded.into()))
    }
}
