//! From a passage's objects to columns.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::column::{Column, Kinds};
use crate::error::{Error, Result};
use crate::limits;
use crate::source::passages::Passage;

/// Objects within objects are opened this deep.
const DEPTH: usize = 8;
/// What the parser says at the end of its text.
const NO_VALUE: &str = "EOF while parsing a value";

pub(super) struct Columns {
    pub columns: Vec<Column>,
    pub rows: usize,
    places: HashMap<String, usize>,
    /// The file's size, while new keys become columns.
    size: Option<u64>,
    /// Of later rows, only the kinds of value are noted.
    kept_rows: usize,
    /// Whether the parser has met the start of an object or array.
    has_begun: bool,
}

pub(super) fn check_shape(rows: usize, columns: usize, size: u64) -> Result<(), String> {
    // A string's place takes twice the room of a feature's value.
    limits::check_shape(2 * rows as u64, columns, size / 64)
}

impl Columns {
    /// Takes every key, of a file of `size` bytes.
    pub fn open(size: u64, kept_rows: usize) -> Self {
        Self { size: Some(size), kept_rows, ..Self::closed(Vec::new()) }
    }

    /// Takes only these columns' keys.
    pub fn closed(columns: Vec<Column>) -> Self {
        let places = columns.iter().map(|column| column.name.clone()).zip(0..).collect();
        Self { columns, rows: 0, places, size: None, kept_rows: usize::MAX, has_begun: false }
    }

    pub fn read(mut self, passage: &Passage, file: &str) -> Result<Self> {
        let mut text = without_non_finite(&passage.text);
        // A passage from within an array becomes an array of its own.
        let is_continued = passage.follows == Some(b',');
        if is_continued {
            text.to_mut().insert(0, '[');
        }
        if !passage.is_last && text.ends_with(',') {
            text.to_mut().pop();
            text.to_mut().push(']');
        }
        let in_file = |cause: serde_json::Error| {
            let (said, line) = (cause.to_string(), cause.line());
            let problem = said.rsplit_once(" at line ").map_or(&*said, |(problem, _)| problem);
            let indent = if line > 1 { 0 } else { passage.indent.saturating_sub(is_continued.into()) };
            let (line, column) = (passage.lines_before + line, indent + cause.column());
            Error::table(file, format_args!("{problem} at line {line} column {column}"))
        };
        let mut parser = serde_json::Deserializer::from_str(&text);
        // Asking the parser whether more follows would make it count the lines so far, for every row.
        let is_closed = text.trim_ascii_end().bytes().last().is_none_or(|last| matches!(last, b'}' | b']'));
        loop {
            self.has_begun = false;
            match parser.deserialize_any(Rows { table: &mut self, prefix: "", depth: 0 }) {
                Ok(()) => {}
                Err(cause) if is_closed && !self.has_begun && cause.to_string().starts_with(NO_VALUE) => {
                    return Ok(self);
                }
                Err(cause) => return Err(in_file(cause)),
            }
        }
    }

    fn put(&mut self, name: &str, value: &str) -> Result<(), String> {
        let at = match (self.places.get(name), self.size) {
            (Some(&at), _) => at,
            (None, None) => return Ok(()),
            (None, Some(_)) => {
                self.columns.push(Column::new(name, Kinds::default()));
                *self.places.entry(name.to_owned()).or_insert(self.columns.len() - 1)
            }
        };
        self.size.map_or(Ok(()), |size| check_shape(self.rows, self.columns.len(), size))?;
        self.columns[at].put(self.rows, value, self.rows < self.kept_rows)
    }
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

/// A string that is borrowed unless it has escapes.
#[derive(serde::Deserialize)]
pub(super) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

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
        self.table.has_begun = true;
        while rows.next_element_seed(Rows { table: &mut *self.table, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut cells: A) -> Result<(), A::Error> {
        self.table.has_begun = true;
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
