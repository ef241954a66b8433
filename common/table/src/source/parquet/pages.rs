//! Decodes the common kinds of column straight into feature values or codes.
//!
//! A dictionary is converted once, so a row costs one look-up. Anything else goes through Arrow's reader.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_schema::DataType;
use foldhash::HashMap;
use parquet::basic::{Encoding, Type};
use parquet::column::page::Page;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::{File, runs};
use crate::chunk::{Chunk, Parsed, Want};
use crate::value::number::narrow;
use crate::words::{Coded, IntegerCoder, NULL};

/// Reads one column of one row group.
pub(super) struct Decoder<'a> {
    chunk: &'a ColumnChunkMetaData,
    as_words: bool,
}

impl<'a> Decoder<'a> {
    /// `None` if the column needs the general reader.
    pub fn new(chunk: &'a ColumnChunkMetaData, data_type: &DataType, want: &Want) -> Option<Self> {
        use DataType::*;
        use Encoding::{PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
        let value_type = if let Dictionary(_, values) = data_type { values } else { data_type };
        let is_known = match (chunk.column_type(), value_type) {
            (Type::INT32, Int8 | Int16 | Int32 | UInt8 | UInt16) | (Type::INT64, Int64) => {
                matches!(want, Want::Numbers(_) | Want::Words)
            }
            (Type::FLOAT, Float32) | (Type::DOUBLE, Float64) => matches!(want, Want::Numbers(_)),
            (Type::BYTE_ARRAY, Utf8 | LargeUtf8 | Utf8View) => matches!(want, Want::Words),
            _ => false,
        };
        // Some writers list the old packing of levels for a column that has none.
        #[allow(deprecated)]
        let is_plain =
            |encoding| matches!(encoding, PLAIN | PLAIN_DICTIONARY | RLE | RLE_DICTIONARY | Encoding::BIT_PACKED);
        let has_levels = chunk.column_descr().max_def_level() == 0 || chunk.encodings().any(|encoding| encoding == RLE);
        let as_words = matches!(want, Want::Words);
        (is_known && has_levels && chunk.encodings().all(is_plain)).then_some(Self { chunk, as_words })
    }

    pub fn read(&self, file: &Arc<File>, rows: usize) -> Result<Chunk, ParquetError> {
        let pages = Pages {
            reader: SerializedPageReader::new(file.clone(), self.chunk, rows, None)?,
            rows,
            has_levels: self.chunk.column_descr().max_def_level() > 0,
        };
        if self.as_words {
            return Ok(Chunk::Words(Box::new(match self.chunk.column_type() {
                Type::INT32 => pages.integer_words(|bytes| i32::from_le_bytes(bytes).into())?,
                Type::INT64 => pages.integer_words(i64::from_le_bytes)?,
                _ => pages.words()?,
            })));
        }
        let values = match self.chunk.column_type() {
            Type::INT32 => pages.fixed(f32::NAN, |bytes| i32::from_le_bytes(bytes) as f32),
            Type::INT64 => pages.fixed(f32::NAN, |bytes| i64::from_le_bytes(bytes) as f64 as f32),
            Type::FLOAT => pages.fixed(f32::NAN, |bytes| narrow(f32::from_le_bytes(bytes).into())),
            _ => pages.fixed(f32::NAN, |bytes| narrow(f64::from_le_bytes(bytes))),
        };
        Ok(Chunk::Numbers(values?, Parsed::default()))
    }
}

struct Pages {
    reader: SerializedPageReader<File>,
    rows: usize,
    /// Whether pages say which cells are null.
    has_levels: bool,
}

impl Pages {
    /// Decodes values of `N` bytes each.
    fn fixed<T: Cell, const N: usize>(
        self,
        null: T,
        mut value: impl FnMut([u8; N]) -> T,
    ) -> Result<Vec<T>, ParquetError> {
        self.decode(null, &mut |data, out| {
            let cells = data.as_chunks().0.get(..out.len())?;
            out.iter_mut().zip(cells).for_each(|(slot, &bytes)| *slot = value(bytes));
            Some(())
        })
    }

    fn integer_words<const N: usize>(self, value: impl Fn([u8; N]) -> i64) -> Result<Coded, ParquetError> {
        let mut coder = IntegerCoder::default();
        let codes = self.fixed(NULL, |bytes| coder.code(value(bytes)))?;
        Ok(Coded { codes, dictionary: coder.finish() })
    }

    fn words(self) -> Result<Coded, ParquetError> {
        let mut dictionary = LargeStringBuilder::with_capacity(0, 0);
        let codes = self.decode(NULL, &mut |mut data, out| {
            let mut known = HashMap::default();
            for slot in out {
                let length = u32::from_le_bytes(data.split_off(..4)?.try_into().ok()?);
                let word = data.split_off(..length as usize)?;
                *slot = *known.entry(word).or_insert_with(|| {
                    dictionary.append_value(String::from_utf8_lossy(word));
                    dictionary.len() as u32 - 1
                });
            }
            Some(())
        })?;
        Ok(Coded { codes, dictionary: dictionary.finish() })
    }

    fn decode<T: Cell>(self, null: T, plain: Plain<T>) -> Result<Vec<T>, ParquetError> {
        let mut column = Column { cells: Vec::with_capacity(self.rows), dictionary: Vec::new(), null, plain };
        let damaged = || ParquetError::General("a page is damaged".to_owned());
        for page in self.reader {
            column.add(&page?, self.rows, self.has_levels).ok_or_else(damaged)?;
        }
        (column.cells.len() == self.rows).then_some(column.cells).ok_or_else(damaged)
    }
}

trait Cell: Copy + Default {}
impl Cell for f32 {}
impl Cell for u32 {}

/// Fills a slice from plainly encoded values.
type Plain<'a, T> = &'a mut dyn FnMut(&[u8], &mut [T]) -> Option<()>;

struct Column<'a, T> {
    cells: Vec<T>,
    dictionary: Vec<T>,
    null: T,
    plain: Plain<'a, T>,
}

impl<T: Cell> Column<'_, T> {
    /// `None` if the page is damaged.
    fn add(&mut self, page: &Page, rows: usize, has_levels: bool) -> Option<()> {
        let (mut data, count) = (&page.buffer()[..], page.num_values() as usize);
        let levels = match page {
            Page::DictionaryPage { .. } => {
                self.dictionary = vec![self.null; Some(count).filter(|&count| count <= data.len())?];
                return (self.plain)(data, &mut self.dictionary);
            }
            Page::DataPage { .. } if !has_levels => &[],
            Page::DataPage { .. } => {
                let length = u32::from_le_bytes(data.split_off(..4)?.try_into().ok()?);
                data.split_off(..length as usize)?
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                data.split_off(..*rep_levels_byte_len as usize)?;
                data.split_off(..*def_levels_byte_len as usize)?
            }
        };
        let start = self.cells.len();
        self.cells.resize(Some(start + count).filter(|&end| end <= rows)?, T::default());
        let mut is_filled = vec![0_u8; if has_levels { count } else { 0 }];
        runs::decode(levels, 1, &[0, 1], &mut is_filled)?;
        let ones = |marks: &[u8]| usize::from(marks.iter().sum::<u8>());
        let filled = if has_levels { is_filled.chunks(224).map(ones).sum() } else { count };
        let cells = &mut self.cells[start..];
        match page.encoding() {
            _ if filled == 0 => {}
            Encoding::PLAIN => (self.plain)(data, &mut cells[..filled])?,
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = usize::from(*data.split_off_first()?);
                runs::decode(data, width, &self.dictionary, &mut cells[..filled])?;
            }
            _ => return None,
        }
        if filled < count {
            spread(cells, &is_filled, filled, self.null);
        }
        Some(())
    }
}

/// Moves the first `filled` cells to the marked places, and makes the others null.
fn spread<T: Cell>(cells: &mut [T], is_filled: &[u8], mut filled: usize, null: T) {
    for (at, &mark) in is_filled.iter().enumerate().rev() {
        filled -= usize::from(mark);
        cells[at] = std::hint::select_unpredictable(mark == 1, cells[filled], null);
    }
}
