//! One block of one column, in the form that its reader asked for.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeStringArray, PrimitiveArray, UInt32Array};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::spill::{Spill, Stowed};
use crate::table::Block;
use crate::value::date::{is_missing_date, parse_iso};
use crate::value::number::{Clues, NumberFormat, narrow};
use crate::value::text::hash_word;
use crate::words::{Coded, IntegerCoder, NULL, Words};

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

/// The values of an array of numbers, or the seconds of dates and durations. A null is NaN.
pub(crate) fn numbers<T: Copy>(array: &ArrayRef, finish: impl Fn(f64) -> T + Copy) -> Result<Vec<T>, ArrowError> {
    fn each<P: ArrowPrimitiveType, T>(array: &PrimitiveArray<P>, value: impl Fn(P::Native) -> T) -> Vec<T> {
        array.values().iter().map(|&cell| value(cell)).collect()
    }
    let scaled = |seconds_per_tick: f64, ticks_per_second: f64| -> Result<Vec<T>, ArrowError> {
        let ticks = arrow_cast::cast(array, &DataType::Int64)?;
        Ok(each(ticks.as_primitive::<Int64Type>(), |tick| finish(tick as f64 * seconds_per_tick / ticks_per_second)))
    };
    let mut values = match array.data_type() {
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), finish),
        DataType::Float32 => each(array.as_primitive::<Float32Type>(), |cell| finish(cell.into())),
        DataType::Int64 => each(array.as_primitive::<Int64Type>(), |cell| finish(cell as f64)),
        DataType::Int32 => each(array.as_primitive::<Int32Type>(), |cell| finish(cell.into())),
        DataType::Int16 => each(array.as_primitive::<Int16Type>(), |cell| finish(cell.into())),
        DataType::Int8 => each(array.as_primitive::<Int8Type>(), |cell| finish(cell.into())),
        DataType::Date32 => scaled(86_400.0, 1.0)?,
        DataType::Date64 => scaled(1.0, 1e3)?,
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => match unit {
            TimeUnit::Second => scaled(1.0, 1.0)?,
            TimeUnit::Millisecond => scaled(1.0, 1e3)?,
            TimeUnit::Microsecond => scaled(1.0, 1e6)?,
            TimeUnit::Nanosecond => scaled(1.0, 1e9)?,
        },
        DataType::Dictionary(_, values) => return numbers(&arrow_cast::cast(array, values)?, finish),
        _ => return numbers(&arrow_cast::cast(array, &DataType::Float64)?, finish),
    };
    overwrite_nulls(array, &mut values, finish(f64::NAN));
    Ok(values)
}

fn overwrite_nulls<T: Copy>(array: &dyn Array, values: &mut [T], null: T) {
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = null);
    }
}

/// Any cells as text.
pub(crate) fn text(array: &ArrayRef) -> Result<LargeStringArray, ArrowError> {
    let array = match array.data_type() {
        // Printing a named zone would need the zone database. The instant is the same in UTC.
        DataType::Timestamp(unit, Some(_)) => {
            &arrow_cast::cast(array, &DataType::Timestamp(*unit, Some("+00:00".into())))?
        }
        _ => array,
    };
    let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
    match arrow_cast::cast_with_options(array, &DataType::LargeUtf8, &strict) {
        Ok(cast) => Ok(cast.as_string().clone()),
        // Bytes that are not text are shown in hexadecimal, and nested cells as Arrow prints them.
        Err(_) => {
            let formatter = arrow_cast::display::ArrayFormatter::try_new(array, &Default::default())?;
            (0..array.len()).map(|row| formatter.value(row).try_to_string().map(Some)).collect()
        }
    }
}

/// Any cells as a dictionary of text.
pub(crate) fn encode(array: &ArrayRef) -> Result<Coded, ArrowError> {
    let (mut codes, dictionary): (Vec<u32>, _) = if let Some(dictionary) = array.as_any_dictionary_opt() {
        let keys = arrow_cast::cast(&arrow_array::make_array(dictionary.keys().to_data()), &DataType::Int32)?;
        (keys.as_primitive::<Int32Type>().values().iter().map(|&key| key as u32).collect(), text(dictionary.values())?)
    } else if let Some(flags) = array.as_boolean_opt() {
        (flags.values().iter().map(u32::from).collect(), vec!["false", "true"].into())
    } else if array.data_type().is_integer() && *array.data_type() != DataType::UInt64 {
        let integers = arrow_cast::cast(array, &DataType::Int64)?;
        let mut coder = IntegerCoder::default();
        (integers.as_primitive::<Int64Type>().values().iter().map(|&value| coder.code(value)).collect(), coder.finish())
    } else if array.data_type().is_floating() {
        // Spelling a number costs far more than looking it up.
        let (mut known, mut firsts) = (foldhash::HashMap::default(), Vec::new());
        let code = |(bits, row): (u64, u32)| {
            *known.entry(bits).or_insert_with(|| {
                firsts.push(row);
                firsts.len() as u32 - 1
            })
        };
        let codes = numbers(array, f64::to_bits)?.into_iter().zip(0..).map(code).collect();
        return Ok(Coded {
            codes,
            dictionary: text(&arrow_select::take::take(array, &UInt32Array::from(firsts), None)?)?,
        });
    } else {
        return Ok(Coded::encode(text(array)?.iter()));
    };
    overwrite_nulls(array, &mut codes, NULL);
    Ok(Coded { codes, dictionary })
}
