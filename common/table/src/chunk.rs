//! One block of one column, in the form that its reader asked for.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, LargeStringArray};
use arrow_schema::{ArrowError, DataType};
use serde::{Deserialize, Serialize};

use crate::arrays::{encode, numbers, text};
use crate::spill::{Spill, Stowed};
use crate::table::Block;
use crate::value::date::{is_missing_date, parse_iso};
use crate::value::number::{Clues, NumberFormat, narrow};
use crate::value::text::hash_word;
use crate::words::{Coded, Words};

/// The form in which to deliver a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Want {
    /// Feature values. The format applies if the cells are text.
    Numbers(NumberFormat),
    /// Numbers in double precision, or the seconds of dates.
    Exact(NumberFormat),
    /// The seconds of text like `2024-01-31 13:45:00`. Any other cell that is not missing is infinite.
    IsoDates,
    /// Only a hash of each word, which is enough to tell an id.
    Hashes,
    Words,
    /// The cells in their own type.
    Raw,
    /// The cells as text, whatever their type.
    Text,
}

/// What parsing text as numbers came across.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Parsed {
    pub clues: Clues,
    /// How many cells are not numbers.
    pub strays: usize,
    /// The first of those cells, with its row in the block.
    pub first_stray: Option<(usize, Box<str>)>,
}

impl Parsed {
    /// Takes in what was come across in later rows, which start at `first_row`.
    pub fn add(&mut self, later: &Self, first_row: usize) {
        self.clues = self.clues | later.clues;
        self.strays += later.strays;
        if self.first_stray.is_none() {
            self.first_stray = later.first_stray.clone().map(|(row, cell)| (first_row + row, cell));
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Chunk {
    Numbers(Vec<f32>, Parsed),
    Exact(Vec<f64>),
    Words(Box<Coded>),
    Raw(ArrayRef),
    /// Numbers or words, whose values or codes are on disk until [`Chunks::load`].
    Stowed(Box<Chunk>, Stowed<u32>),
}

impl Chunk {
    /// Converts cells of text, in which a null is empty.
    #[inline]
    pub fn from_text<'a>(cells: impl Iterator<Item = &'a str>, want: &Want) -> Self {
        let filled = |cell: &'a str| Some(cell).filter(|cell| !cell.is_empty());
        match want {
            Want::Numbers(format) => {
                let mut parsed = Parsed::default();
                let values = cells.enumerate().map(|(row, cell)| match format.parse(cell) {
                    Some((value, clues)) => {
                        parsed.clues = parsed.clues | clues;
                        narrow(value)
                    }
                    None => {
                        parsed.strays += 1;
                        parsed.first_stray.get_or_insert_with(|| (row, cell.into()));
                        f32::NAN
                    }
                });
                Self::Numbers(values.collect(), parsed)
            }
            Want::Exact(format) => Self::Exact(cells.map(|cell| format.value(cell)).collect()),
            Want::IsoDates => {
                let other = |cell| if is_missing_date(cell) { f64::NAN } else { f64::INFINITY };
                Self::Exact(cells.map(|cell| parse_iso(cell).unwrap_or_else(|| other(cell))).collect())
            }
            Want::Hashes => Self::Exact(cells.map(hash_word).collect()),
            Want::Words => Self::Words(Coded::encode(cells.map(filled)).into()),
            Want::Raw | Want::Text => Self::Raw(Arc::new(cells.map(filled).collect::<LargeStringArray>())),
        }
    }

    pub fn from_array(array: &ArrayRef, want: &Want) -> Result<Self, ArrowError> {
        Ok(match want {
            Want::Raw => Self::Raw(array.clone()),
            Want::Text => Self::Raw(Arc::new(text(array)?)),
            Want::Words => Self::Words(encode(array)?.into()),
            Want::Numbers(_) if Storage::of(array.data_type()) == Storage::Number => {
                Self::Numbers(numbers(array, narrow)?, Parsed::default())
            }
            Want::Exact(_) if matches!(Storage::of(array.data_type()), Storage::Number | Storage::Date) => {
                Self::Exact(numbers(array, |value| value)?)
            }
            _ => Self::from_text(text(array)?.iter().map(Option::unwrap_or_default), want),
        })
    }

    /// Moves the bulk to disk, if there is a file for that.
    pub fn stow(mut self, spill: Option<&Spill>) -> crate::error::Result<Self> {
        let stowed = match (&mut self, spill) {
            (Self::Numbers(values, _), Some(spill)) => spill.stow(bytemuck::cast_slice(&std::mem::take(values)))?,
            (Self::Words(coded), Some(spill)) => spill.stow(&std::mem::take(&mut coded.codes))?,
            _ => return Ok(self),
        };
        Ok(Self::Stowed(self.into(), stowed))
    }

    /// Numbers as a block of a table, wherever they are.
    pub fn into_block(self) -> Option<Block> {
        match self {
            Self::Numbers(values, _) => Some(values.into()),
            Self::Stowed(_, bits) => Some(Block::Stowed(bits.cast())),
            _ => None,
        }
    }

    /// All but what is on disk.
    fn at_hand(&self) -> &Self {
        if let Self::Stowed(rest, _) = self { rest } else { self }
    }

    fn load(&mut self) {
        let Self::Stowed(rest, stowed) = self else { return };
        *self = match (Self::clone(rest), stowed.load()) {
            (Self::Numbers(_, parsed), bits) => Self::Numbers(bytemuck::cast_vec(bits), parsed),
            (Self::Words(coded), codes) => Self::Words(Coded { codes, ..*coded }.into()),
            (other, _) => other,
        };
    }

    /// Keeps the rows that are marked.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut marks = keep.iter();
        match self {
            Self::Stowed(..) => {
                self.load();
                self.retain(keep);
            }
            Self::Numbers(values, _) => values.retain(|_| marks.next() == Some(&true)),
            Self::Exact(values) => values.retain(|_| marks.next() == Some(&true)),
            Self::Words(coded) => coded.codes.retain(|_| marks.next() == Some(&true)),
            Self::Raw(array) => {
                let filtered = arrow_select::filter::filter(array, &BooleanArray::from(keep.to_vec()));
                *array = filtered.expect("the marks are as long as the block");
            }
        }
    }
}

/// A column's blocks. Each accessor is for a column that was asked for in that form.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chunks(pub Vec<Chunk>);

impl Chunks {
    /// The column with all of its cells in memory.
    pub fn load(mut self) -> Self {
        self.0.iter_mut().for_each(Chunk::load);
        self
    }

    /// As [`Self::load`], for a look that leaves the cells where they are.
    pub fn loaded(&self) -> Cow<'_, Self> {
        let is_stowed = matches!(self.0.first(), Some(Chunk::Stowed(..)));
        if is_stowed { Cow::Owned(self.clone().load()) } else { Cow::Borrowed(self) }
    }

    pub fn into_numbers(self) -> Vec<Vec<f32>> {
        let values = |chunk| if let Chunk::Numbers(values, _) = chunk { Some(values) } else { None };
        self.0.into_iter().filter_map(values).collect()
    }

    pub fn into_exact(self) -> Vec<Vec<f64>> {
        let values = |chunk| if let Chunk::Exact(values) = chunk { Some(values) } else { None };
        self.0.into_iter().filter_map(values).collect()
    }

    pub fn into_words(self) -> Words {
        let coded = |chunk| if let Chunk::Words(coded) = chunk { Some(*coded) } else { None };
        Words(self.0.into_iter().filter_map(coded).collect())
    }

    /// The whole column as one array.
    pub fn into_array(self) -> Result<ArrayRef, ArrowError> {
        let array = |chunk| if let Chunk::Raw(array) = chunk { Some(array) } else { None };
        let arrays: Vec<_> = self.0.into_iter().filter_map(array).collect();
        match arrays.as_slice() {
            [] => Ok(arrow_array::new_empty_array(&DataType::LargeUtf8)),
            [only] => Ok(only.clone()),
            _ => arrow_select::concat::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        }
    }

    pub fn lengths(&self) -> Vec<usize> {
        let length = |chunk: &Chunk| match chunk {
            Chunk::Numbers(values, _) => values.len(),
            Chunk::Exact(values) => values.len(),
            Chunk::Words(coded) => coded.codes.len(),
            Chunk::Raw(array) => array.len(),
            Chunk::Stowed(_, stowed) => stowed.len(),
        };
        self.0.iter().map(length).collect()
    }

    pub fn numbers(&self) -> Vec<&[f32]> {
        self.0
            .iter()
            .filter_map(|chunk| if let Chunk::Numbers(values, _) = chunk { Some(&values[..]) } else { None })
            .collect()
    }

    pub fn exact(&self) -> Vec<&[f64]> {
        self.0
            .iter()
            .filter_map(|chunk| if let Chunk::Exact(values) = chunk { Some(&values[..]) } else { None })
            .collect()
    }

    /// The first few distinct words, if the column was read as words.
    pub fn first_words(&self) -> impl Iterator<Item = &str> {
        let chunks = self.0.iter().map(Chunk::at_hand);
        let coded = chunks.filter_map(|chunk| if let Chunk::Words(coded) = chunk { Some(coded) } else { None });
        coded.flat_map(|coded| coded.dictionary.iter().flatten()).take(16)
    }

    /// Says what parsing came across, for a column of numbers whose blocks do not.
    pub fn set_parsed(&mut self, all: Parsed) {
        let first = self.0.first_mut().map(|chunk| if let Chunk::Stowed(rest, _) = chunk { rest } else { chunk });
        if let Some(Chunk::Numbers(_, parsed)) = first {
            *parsed = all;
        }
    }

    /// What parsing came across in the whole column.
    pub fn parsed(&self) -> Parsed {
        let (mut all, mut first_row) = (Parsed::default(), 0);
        for (chunk, rows) in self.0.iter().zip(self.lengths()) {
            let Chunk::Numbers(_, parsed) = chunk.at_hand() else { continue };
            all.add(parsed, first_row);
            first_row += rows;
        }
        all
    }
}

/// What a column's declared type says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Number,
    Date,
    /// Declared as a set of levels.
    Levels,
    /// Text from a format without types, whose first cells are numbers.
    LooksNumeric,
    /// Other text. What it spells decides what it is, so that a table reads the same in every format.
    Text,
    /// Lists, structs and maps.
    Nested,
}

impl Storage {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Levels,
            DataType::Dictionary(_, values) if Self::of(values) == Self::Date => Self::Date,
            DataType::Dictionary(_, values) if !values.is_nested() => Self::Levels,
            DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Self::Date,
            DataType::Duration(_) | DataType::Null => Self::Number,
            other if other.is_numeric() => Self::Number,
            other if other.is_nested() => Self::Nested,
            _ => Self::Text,
        }
    }

    /// A storage that serves a column whose files differ.
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Nested, _) | (_, Self::Nested) => Self::Nested,
            (Self::Number | Self::LooksNumeric, Self::Number | Self::LooksNumeric) => Self::LooksNumeric,
            _ => Self::Text,
        }
    }
}
