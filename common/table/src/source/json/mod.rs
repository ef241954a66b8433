//! JSON objects, one after another or in an array. Each key is a column, and a nested key is `outer.inner`.

mod column;
mod parse;

use arrow_array::ArrayRef;
use foldhash::HashMap;

use self::column::{Column, Kinds, WITNESSES};
use self::parse::Columns;
use super::Source;
use super::header::Header;
use super::passages::{self, Cut, Grammar, Passage};
use super::stored::Text;
use crate::error::{Error, Result};
use crate::schema::Naming;

pub(super) fn begins(start: &str) -> bool {
    let start = start.trim_start();
    let object = start.strip_prefix('[').unwrap_or(start).trim_start().strip_prefix('{');
    object.is_some_and(|rest| rest.trim_start().starts_with(['"', '}'])) || start.trim_end() == "[]"
}

/// A passage ends between the objects or arrays at the top, or after a comma between the rows of such an array.
fn whole_records(bytes: &[u8], follows: Option<u8>) -> usize {
    let mut is_in_array = follows == Some(b',');
    let (mut depth, mut end, mut at) = (usize::from(is_in_array), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => loop {
                let rest = bytes.get(at..).unwrap_or_default();
                let Some(length) = rest.iter().position(|byte| matches!(byte, b'"' | b'\\')) else { return end };
                at += length + if rest[length] == b'"' { 1 } else { 2 };
                if rest[length] == b'"' {
                    break;
                }
            },
            b'{' | b'[' => (is_in_array, depth) = (if depth == 0 { byte == b'[' } else { is_in_array }, depth + 1),
            b'}' | b']' if depth > 1 => depth -= 1,
            b'}' | b']' => (depth, end) = (0, at),
            b',' if depth == 1 && is_in_array => end = at,
            b'\n' if depth == 0 => end = at,
            _ => {}
        }
    }
    end
}

/// Each column's name, and what it holds in the whole file.
struct Json(Vec<(String, Kinds)>);

pub(super) fn open(text: Text) -> Result<Source> {
    let (name, size) = (&text.stored.name, text.stored.size);
    let (mut columns, mut places, mut rows) = (Vec::new(), HashMap::default(), 0);
    let mut first_cells: Vec<Vec<String>> = Vec::new();
    let look = |passage: &Passage| Columns::open(size, WITNESSES).read(passage, name);
    let length = passages::survey(&text, whole_records, look, |found| {
        for column in found.columns {
            let at = *places.entry(column.name.clone()).or_insert_with(|| {
                columns.push((column.name.clone(), Kinds::default()));
                first_cells.push(Vec::new());
                columns.len() - 1
            });
            columns[at].1.add(column.kinds);
            if rows < WITNESSES {
                first_cells[at].resize(rows, String::new());
                first_cells[at].extend(column.first_cells(WITNESSES - rows));
            }
        }
        rows += found.rows;
        parse::check_shape(rows, columns.len(), size).map_err(|problem| Error::table(name, problem))
    })?;
    let heading = |((name, kinds), first): (&(String, Kinds), Vec<String>)| kinds.heading(name, &first, rows);
    let header = Header::new(columns.iter().zip(first_cells).map(heading).collect(), Naming::Header);
    Ok(passages::source(text, Json(columns), header, rows, length))
}

impl Grammar for Json {
    const CUT: Cut = whole_records;

    fn arrays(&self, text: &Text, passage: &Passage, columns: &[usize]) -> Result<(usize, Vec<ArrayRef>)> {
        let wanted = columns.iter().map(|&at| Column::new(&self.0[at].0, self.0[at].1));
        let Columns { columns, rows, .. } = Columns::closed(wanted.collect()).read(passage, &text.stored.name)?;
        let arrays = columns.into_iter().map(|column| column.finish(rows)).collect::<Result<_, _>>();
        Ok((rows, arrays.map_err(|cause| Error::table(&text.stored.name, cause))?))
    }
}

/// The columns, the number of rows, and the cells of a short text.
pub(super) fn parse(whole: &str, name: &str) -> Result<(Header, usize, Vec<ArrayRef>)> {
    let passage = Passage { text: whole.to_owned(), is_last: true, ..Passage::default() };
    let Columns { columns, rows, .. } = Columns::open(whole.len() as u64, usize::MAX).read(&passage, name)?;
    let heading = |column: &Column| column.kinds.heading(&column.name, &column.first_cells(WITNESSES), rows);
    let header = Header::new(columns.iter().map(heading).collect(), Naming::Header);
    let arrays = columns.into_iter().map(|column| column.finish(rows)).collect::<Result<_, _>>();
    Ok((header, rows, arrays.map_err(|cause| Error::table(name, cause))?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ReadOptions;
    use crate::source::Hints;
    use crate::source::stored::Stored;

    proptest! {
        #[test]
        fn passages_of_any_size_hold_the_same_cells(
            notes in prop::collection::vec(r#"[\\",{}\[\]a\n]{0,6}"#, 1..20),
            style in 0..3,
            size in 1..60usize,
        ) {
            let rows: Vec<_> = notes.iter().map(|note| serde_json::json!({"a": {"b": note}, "c": [1, {"d": 2}]})).collect();
            let whole = match style {
                0 => rows.iter().map(|row| format!("{row}\n")).collect(),
                1 => serde_json::to_string(&rows).unwrap(),
                _ => serde_json::to_string_pretty(&rows).unwrap(),
            };
            let stored = Stored::spooled("rows", &mut whole.as_bytes()).unwrap();
            let (text, mut read) = (stored.text(&ReadOptions::default(), &Hints::default()).unwrap(), Vec::new());
            for passage in passages::passages(&text, whole_records, size).unwrap() {
                let found = Columns::open(0, usize::MAX).read(&passage.unwrap(), "rows").unwrap();
                read.extend(found.columns.first().into_iter().flat_map(|column| column.first_cells(usize::MAX)));
            }
            prop_assert_eq!(read, notes);
        }
    }
}
