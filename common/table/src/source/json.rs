//! JSON objects, one after another or in an array. Each key is a column, and a nested key is `outer.inner`.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use foldhash::HashMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::header::{Header, Heading};
use super::stored::Text;
use super::{Source, layout, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result};
use crate::limits;
use crate::schema::Naming;

/// Objects within objects are opened this deep.
const DEPTH: usize = 8;

pub(super) fn begins(start: &str) -> bool {
    let start = start.trim_start();
    let object = start.strip_prefix('[').unwrap_or(start).trim_start().strip_prefix('{');
    object.is_some_and(|rest| rest.trim_start().starts_with(['"', '}'])) || start.trim_end() == "[]"
}

pub(super) fn open(text: &Text) -> Result<Source> {
    let (header, rows, arrays) = parse(&text.whole()?, &text.stored.name, text.stored.size)?;
    memory::from_arrays(&text.stored.name, header, rows, arrays)
}

/// The columns, the number of rows, and the cells of a text that was stored in `size` bytes.
pub(super) fn parse(whole: &str, name: &str, size: u64) -> Result<(Header, usize, Vec<ArrayRef>)> {
    let mut table = Columns { size, ..Columns::default() };
    let whole = without_non_finite(whole);
    let mut parser = serde_json::Deserializer::from_str(&whole);
    while parser.end().is_err() {
        parser
            .deserialize_any(Rows { table: &mut table, prefix: "", depth: 0 })
            .map_err(|cause| Error::table(name, cause))?;
    }
    let finish = |column: Column| column.finish(table.rows);
    let (headings, arrays) = table.columns.into_iter().map(finish).unzip();
    Ok((Header::new(headings, Naming::Header), table.rows, arrays))
}

/// Python writes `NaN` and `Infinity`, which JSON does not have. They become `null`.
fn without_non_finite(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut clean, mut copied, mut is_quoted, mut bytes) = (String::new(), 0, false, text.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b'N' | b'I' | b'-' if !is_quoted && at >= copied => {
                if let Some(word) = ["NaN", "Infinity", "-Infinity"].iter().find(|word| text[at..].starts_with(*word)) {
                    clean.extend([&text[copied..at], "null"]);
                    copied = at + word.len();
                }
            }
            _ => {}
        }
    }
    (clean + &text[copied..]).into()
}

#[derive(Default)]
struct Columns {
    columns: Vec<Column>,
    places: HashMap<String, usize>,
    rows: usize,
    /// Of the file.
    size: u64,
}

struct Column {
    name: String,
    cells: LargeStringBuilder,
    /// The rows whose cell is a JSON number.
    numbers: Vec<usize>,
    has_lists: bool,
}

impl Columns {
    fn put(&mut self, name: &str, value: &str) -> Result<(), String> {
        let at = self.places.get(name).copied().unwrap_or_else(|| {
            let cells = LargeStringBuilder::with_capacity(0, 0);
            self.columns.push(Column { name: name.to_owned(), cells, numbers: Vec::new(), has_lists: false });
            *self.places.entry(name.to_owned()).or_insert(self.columns.len() - 1)
        });
        // A string's place takes twice the room of a feature's value.
        limits::check_shape(2 * self.rows as u64, self.columns.len(), self.size / 64)?;
        let column = &mut self.columns[at];
        let gap = self.rows.checked_sub(column.cells.len()).ok_or_else(|| format!("the key {name:?} is repeated"))?;
        column.cells.append_nulls(gap);
        match value.as_bytes()[0] {
            b'n' => column.cells.append_null(),
            b'"' => column.cells.append_value(serde_json::from_str::<Key>(value).map_err(|cause| cause.to_string())?.0),
            first => {
                column.has_lists |= matches!(first, b'[' | b'{');
                column.numbers.extend(matches!(first, b'-' | b'0'..=b'9').then_some(self.rows));
                column.cells.append_value(value);
            }
        }
        Ok(())
    }
}

impl Column {
    fn finish(mut self, rows: usize) -> (Heading, ArrayRef) {
        self.cells.append_nulls(rows - self.cells.len());
        let cells = self.cells.finish();
        let typed = |heading: Heading, array: ArrayRef| {
            (Heading { data_type: Some(array.data_type().clone()), ..heading }, array)
        };
        if self.has_lists {
            return (Heading::new(&self.name, Storage::Nested), Arc::new(cells));
        }
        if self.numbers.len() == rows - cells.null_count() {
            let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
            let is_whole = cells.iter().flatten().all(|cell| !cell.contains(['.', 'e', 'E']));
            let data_type = if is_whole { DataType::Int64 } else { DataType::Float64 };
            // Integers too long for 64 bits stay text, so that they can be passed on as written.
            if let Ok(array) = arrow_cast::cast_with_options(&cells, &data_type, &strict) {
                return typed(Heading::new(&self.name, Storage::Number), array);
            }
        }
        let mut spelled: Vec<Cow<str>> = cells.iter().map(|cell| cell.unwrap_or_default().into()).collect();
        self.numbers
            .iter()
            .for_each(|&row| spelled[row] = memory::certain_spelling(cells.value(row).to_owned()).into());
        let heading = layout::guess(&self.name, spelled.iter().take(1000).map(AsRef::as_ref));
        (heading, memory::text_array(spelled.iter().map(AsRef::as_ref)))
    }
}

/// A string that is borrowed unless it has escapes.
#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Adds an object as a row, or an array of them. Below the top, it adds an object's cells to the row.
struct Rows<'a> {
    table: &'a mut Columns,
    prefix: &'a str,
    depth: usize,
}

impl<'de> Visitor<'de> for Rows<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with one row's cells")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while rows.next_element_seed(Rows { table: &mut *self.table, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut cells: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = cells.next_entry::<Key, Cell>()? {
            let (name, value) =
                (if self.depth == 0 { key } else { format!("{}.{key}", self.prefix).into() }, value.0.get());
            if value.starts_with('{') && self.depth < DEPTH {
                let inner = Rows { table: self.table, prefix: &name, depth: self.depth + 1 };
                serde_json::Deserializer::from_str(value).deserialize_map(inner).map_err(de::Error::custom)?;
            } else {
                self.table.put(&name, value).map_err(de::Error::custom)?;
            }
        }
        self.table.rows += usize::from(self.depth == 0);
        Ok(())
    }
}

impl<'de> de::DeserializeSeed<'de> for Rows<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

struct Cell<'a>(&'a RawValue);

impl<'de> Deserialize<'de> for Cell<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self)
    }
}
