//! Decodes the common kinds of column straight into feature values or codes.
//!
//! A dictionary is converted once, so a row costs one look-up. Anything else goes through Arrow's reader.

use std::sync::Arc;

use arrow_array::LargeStringArray;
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
use crate::words::{Coded, NULL};

/// Reads one column of one row group, some rows at a time.
pub(super) struct Decoder {
    pages: Pages,
    stored_as: Type,
    cells: Cells,
}

enum Cells {
    Numbers(Column<f32>),
    Words(Column<u32>, Box<Vocabulary>),
}

impl Decoder {
    /// Whether the column can do without the general reader.
    pub fn suits(chunk: &ColumnChunkMetaData, data_type: &DataType, want: &Want) -> bool {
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
        is_known && has_levels && chunk.encodings().all(is_plain)
    }

    pub fn new(file: &Arc<File>, chunk: &ColumnChunkMetaData, rows: usize, want: &Want) -> Result<Self, ParquetError> {
        let pages = Pages {
            reader: SerializedPageReader::new(file.clone(), chunk, rows, None)?,
            rows_left: rows,
            has_levels: chunk.column_descr().max_def_level() > 0,
        };
        let cells = match want {
            Want::Words => Cells::Words(Column::new(NULL), Box::default()),
            _ => Cells::Numbers(Column::new(f32::NAN)),
        };
        Ok(Self { pages, stored_as: chunk.column_type(), cells })
    }

    /// The next `rows` rows.
    pub fn take(&mut self, rows: usize) -> Result<Chunk, ParquetError> {
        let pages = &mut self.pages;
        Ok(match &mut self.cells {
            Cells::Numbers(column) => {
                let plain: Plain<f32> = match self.stored_as {
                    Type::INT32 => &mut fixed(|bytes| i32::from_le_bytes(bytes) as f32),
                    Type::INT64 => &mut fixed(|bytes| i64::from_le_bytes(bytes) as f64 as f32),
                    Type::FLOAT => &mut fixed(|bytes| narrow(f32::from_le_bytes(bytes).into())),
                    _ => &mut fixed(|bytes| narrow(f64::from_le_bytes(bytes))),
                };
                Chunk::Numbers(column.take(pages, rows, plain)?, Parsed::default())
            }
            Cells::Words(column, vocabulary) => {
                vocabulary.forget_unused(column);
                let words = &mut vocabulary.words;
                let mut take = |plain: Plain<u32>| column.take(pages, rows, plain);
                let codes = match self.stored_as {
                    Type::INT32 => take(&mut integers(words, |bytes| i32::from_le_bytes(bytes).into())),
                    Type::INT64 => take(&mut integers(words, i64::from_le_bytes)),
                    _ => take(&mut |data, out| texts(words, data, out)),
                }?;
                Chunk::Words(Coded { codes, dictionary: vocabulary.array() }.into())
            }
        })
    }
}

/// Decodes values of `N` bytes each.
fn fixed<T, const N: usize>(mut value: impl FnMut([u8; N]) -> T) -> impl FnMut(&[u8], &mut [T]) -> Option<()> {
    move |data, out| {
        let cells = data.as_chunks().0.get(..out.len())?;
        out.iter_mut().zip(cells).for_each(|(slot, &bytes)| *slot = value(bytes));
        Some(())
    }
}

fn integers<const N: usize>(
    words: &mut LargeStringBuilder,
    value: impl Fn([u8; N]) -> i64,
) -> impl FnMut(&[u8], &mut [u32]) -> Option<()> {
    let mut known = HashMap::default();
    fixed(move |bytes| *known.entry(value(bytes)).or_insert_with_key(|value| append(words, &value.to_string())))
}

fn texts(words: &mut LargeStringBuilder, mut data: &[u8], out: &mut [u32]) -> Option<()> {
    let mut known = HashMap::default();
    for slot in out {
        let length = u32::from_le_bytes(data.split_off(..4)?.try_into().ok()?);
        let word = data.split_off(..length as usize)?;
        *slot = *known.entry(word).or_insert_with(|| append(words, &String::from_utf8_lossy(word)));
    }
    Some(())
}

fn append(words: &mut LargeStringBuilder, word: &str) -> u32 {
    words.append_value(word);
    words.len() as u32 - 1
}

/// The words that a column's codes stand for: the dictionary page's, then those of pages that use none.
struct Vocabulary {
    words: LargeStringBuilder,
    /// As last handed out, which blocks share until a word is added.
    shared: Option<LargeStringArray>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self { words: LargeStringBuilder::with_capacity(0, 0), shared: None }
    }
}

impl Vocabulary {
    fn array(&mut self) -> LargeStringArray {
        self.shared.take_if(|shared| arrow_array::Array::len(shared) != self.words.len());
        self.shared.get_or_insert_with(|| self.words.finish_cloned()).clone()
    }

    /// Drops the words of pages that have been handed out, once they outnumber those that are still needed.
    fn forget_unused(&mut self, column: &mut Column<u32>) {
        if self.words.len() <= 2 * (column.dictionary.len() + column.cells.len() - column.taken) {
            return;
        }
        let (old, mut known) = (self.words.finish(), HashMap::default());
        for code in column.dictionary.iter_mut().chain(&mut column.cells[column.taken..]).filter(|code| **code != NULL)
        {
            *code = *known.entry(*code).or_insert_with(|| append(&mut self.words, old.value(*code as usize)));
        }
        self.shared = None;
    }
}

struct Pages {
    reader: SerializedPageReader<File>,
    /// The rows in the pages that are not decoded yet.
    rows_left: usize,
    /// Whether pages say which cells are null.
    has_levels: bool,
}

trait Cell: Copy + Default {}
impl Cell for f32 {}
impl Cell for u32 {}

/// Fills a slice from plainly encoded values.
type Plain<'a, T> = &'a mut dyn FnMut(&[u8], &mut [T]) -> Option<()>;

struct Column<T> {
    /// Decoded, and handed out up to `taken`.
    cells: Vec<T>,
    taken: usize,
    dictionary: Vec<T>,
    null: T,
}

impl<T: Cell> Column<T> {
    fn new(null: T) -> Self {
        Self { cells: Vec::new(), taken: 0, dictionary: Vec::new(), null }
    }

    fn take(&mut self, pages: &mut Pages, rows: usize, plain: Plain<T>) -> Result<Vec<T>, ParquetError> {
        if self.cells.len() - self.taken < rows {
            self.cells.drain(..std::mem::take(&mut self.taken));
            self.cells.reserve_exact(rows - self.cells.len());
        }
        while self.cells.len() - self.taken < rows {
            let added = pages.reader.next().transpose()?.and_then(|page| self.add(&page, pages, plain));
            added.ok_or_else(|| ParquetError::General("a page is damaged".to_owned()))?;
        }
        if self.taken == 0 && self.cells.len() == rows {
            return Ok(std::mem::take(&mut self.cells));
        }
        self.taken += rows;
        Ok(self.cells[self.taken - rows..self.taken].to_vec())
    }

    /// `None` if the page is damaged.
    fn add(&mut self, page: &Page, pages: &mut Pages, plain: Plain<T>) -> Option<()> {
        let (mut data, count, has_levels) = (&page.buffer()[..], page.num_values() as usize, pages.has_levels);
        let levels = match page {
            Page::DictionaryPage { .. } => {
                self.dictionary = vec![self.null; Some(count).filter(|&count| count <= data.len())?];
                return plain(data, &mut self.dictionary);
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
        pages.rows_left = pages.rows_left.checked_sub(count)?;
        self.cells.resize(start + count, T::default());
        let mut is_filled = vec![0_u8; if has_levels { count } else { 0 }];
        runs::decode(levels, 1, &[0, 1], &mut is_filled)?;
        let ones = |marks: &[u8]| usize::from(marks.iter().sum::<u8>());
        let filled = if has_levels { is_filled.chunks(224).map(ones).sum() } else { count };
        let cells = &mut self.cells[start..];
        match page.encoding() {
            _ if filled == 0 => {}
            Encoding::PLAIN => plain(data, &mut cells[..filled])?,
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
