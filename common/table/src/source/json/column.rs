//! One key's cells, and the type that they get.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, LargeStringBuilder};
use arrow_schema::{ArrowError, DataType};

use super::parse::Key;
use crate::chunk::Storage;
use crate::source::header::Heading;
use crate::source::{layout, memory};

/// So many of a column's first cells show what its text spells.
pub(super) const WITNESSES: usize = 1000;

/// Which kinds of value a key has.
#[derive(Clone, Copy, Default)]
pub(super) struct Kinds {
    lists: bool,
    text: bool,
    fractions: bool,
    /// Integers too long for 64 bits. They stay text, so that they can be passed on as written.
    long: bool,
}

impl Kinds {
    fn of(value: &str) -> Self {
        let first = value.as_bytes()[0];
        let (is_number, lists) = (is_number(value), matches!(first, b'[' | b'{'));
        let fractions = is_number && value.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
        let long = is_number && !fractions && value.len() > 18 && value.parse::<i64>().is_err();
        Self { lists, text: !is_number && first != b'n', fractions, long }
    }

    pub fn add(&mut self, other: Self) {
        self.lists |= other.lists;
        self.text |= other.text;
        self.fractions |= other.fractions;
        self.long |= other.long;
    }

    fn number_type(self) -> Option<DataType> {
        let is_numeric = !self.text && (self.fractions || !self.long);
        is_numeric.then_some(if self.fractions { DataType::Float64 } else { DataType::Int64 })
    }

    /// The heading of a column of so many `rows`, in which any after its `first` cells may be blank.
    pub fn heading(self, name: &str, first: &[String], rows: usize) -> Heading {
        let first = first.iter().map(String::as_str).chain(std::iter::repeat("")).take(rows.min(WITNESSES));
        match self.number_type() {
            _ if self.lists => Heading::new(name, Storage::Nested),
            None => layout::guess(name, first),
            data_type => Heading { data_type, ..Heading::new(name, Storage::Number) },
        }
    }
}

fn is_number(value: &str) -> bool {
    matches!(value.as_bytes()[0], b'-' | b'0'..=b'9')
}

pub(super) struct Column {
    pub name: String,
    pub kinds: Kinds,
    cells: LargeStringBuilder,
    /// The rows whose cell is a JSON number.
    numbers: Vec<usize>,
    next_row: usize,
}

impl Column {
    pub fn new(name: &str, kinds: Kinds) -> Self {
        let cells = LargeStringBuilder::with_capacity(0, 0);
        Self { name: name.to_owned(), kinds, cells, numbers: Vec::new(), next_row: 0 }
    }

    /// Takes note of a row's value, which is JSON.
    pub fn put(&mut self, row: usize, value: &str, is_kept: bool) -> Result<(), String> {
        if std::mem::replace(&mut self.next_row, row + 1) > row {
            return Err(format!("the key {:?} is repeated", self.name));
        }
        self.kinds.add(Kinds::of(value));
        if !is_kept || value.starts_with('n') {
            return Ok(());
        }
        self.cells.append_nulls(row - self.cells.len());
        self.numbers.extend(is_number(value).then_some(row));
        match value.starts_with('"') {
            true => self.cells.append_value(serde_json::from_str::<Key>(value).map_err(|cause| cause.to_string())?.0),
            false => self.cells.append_value(value),
        }
        Ok(())
    }

    /// Cells as a column of text has them.
    fn spelled<'a>(&self, cells: impl Iterator<Item = Option<&'a str>>) -> impl Iterator<Item = Cow<'a, str>> {
        let mut numbers = self.numbers.iter().peekable();
        cells.map(Option::unwrap_or_default).enumerate().map(move |(row, cell)| match numbers.next_if_eq(&&row) {
            Some(_) => memory::certain_spelling(cell.to_owned()).into(),
            None => cell.into(),
        })
    }

    pub fn first_cells(&self, most: usize) -> Vec<String> {
        self.spelled(self.cells.finish_cloned().iter().take(most)).map(Cow::into_owned).collect()
    }

    pub fn finish(mut self, rows: usize) -> Result<ArrayRef, ArrowError> {
        self.cells.append_nulls(rows - self.cells.len());
        let (cells, strict) = (self.cells.finish(), arrow_cast::CastOptions { safe: false, ..Default::default() });
        match self.kinds.number_type() {
            _ if self.kinds.lists => Ok(Arc::new(cells)),
            Some(data_type) => arrow_cast::cast_with_options(&cells, &data_type, &strict),
            None => Ok(memory::text_array(Vec::from_iter(self.spelled(cells.iter())).iter().map(AsRef::as_ref))),
        }
    }
}
