//! LIBSVM's sparse rows: a label, then `index:value` pairs. Columns are called `label` and by their indices.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array};
use arrow_schema::DataType;

use super::header::{Header, Heading};
use super::passages::{self, Grammar, Passage, whole_lines};
use super::stored::Text;
use super::{Source, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result, quote};
use crate::limits;
use crate::schema::Naming;
use crate::value::number::narrow;

/// The lines that hold a row, without their comments.
fn rows<'a>(lines: impl Iterator<Item = (&'a str, usize)>) -> impl Iterator<Item = (&'a str, usize)> {
    let bare = lines.map(|(line, number)| (line.split('#').next().unwrap_or_default().trim(), number));
    bare.filter(|(line, _)| !line.is_empty())
}

/// A line's label, which may be left out, and its pairs.
fn split(line: &str) -> (&str, impl Iterator<Item = Result<(usize, f32), &str>>) {
    let mut words = line.split_ascii_whitespace().peekable();
    let label = words.next_if(|word| !word.contains(':')).unwrap_or_default();
    let pair = |word: &str| {
        let (index, value) = word.split_once(':')?;
        Some((index.parse().ok()?, narrow(fast_float2::parse(value).ok()?)))
    };
    (label, words.filter(|word| !word.starts_with("qid:")).map(move |word| pair(word).ok_or(word)))
}

pub(super) fn begins(start: &str) -> bool {
    // The last word may be cut short.
    let start = if start.len() < 1 << 15 { start } else { start.trim_end_matches(|c: char| !c.is_ascii_whitespace()) };
    let (mut pairs, mut first) = (0, rows(start.lines().zip(1..)).take(5));
    let is_row = |(line, _)| {
        let (label, mut rest) = split(line);
        (label.is_empty() || label.parse::<f64>().is_ok()) && rest.all(|pair| pair.inspect(|_| pairs += 1).is_ok())
    };
    first.all(is_row) && pairs > 0
}

/// Hands `take` each pair's row, index and value, and gives the labels.
fn read<'a>(
    text: &Text,
    passage: &'a Passage,
    mut take: impl FnMut(usize, usize, f32) -> Result<(), String>,
) -> Result<Vec<&'a str>> {
    let read_row = |(row, (line, number))| {
        let (label, mut pairs) = split(line);
        let taken = pairs.try_for_each(|pair| {
            let (index, value) = pair.map_err(|word| format!("{} is not index:value", quote(word)))?;
            take(row, index, value)
        });
        taken.map(|()| label).map_err(|problem| text.fault(number, problem))
    };
    rows(passage.lines()).enumerate().map(read_row).collect()
}

struct Libsvm {
    /// Indices start from 1, unless a 0 is there.
    first_index: usize,
}

pub(super) fn open(text: Text) -> Result<Source> {
    let (name, size) = (&text.stored.name, text.stored.size);
    let (mut count, mut first_index, mut last_index) = (0, 1, None);
    let look = |passage: &Passage| {
        let (mut first, mut last) = (1, None);
        let labels = read(&text, passage, |_, index, _| {
            (first, last) = (index.min(first), last.max(Some(index)));
            limits::check_shape(0, index, size)
        })?;
        Ok((labels.len(), first, last))
    };
    let length = passages::survey(&text, whole_lines, look, |(rows, first, last)| {
        (count, first_index, last_index) = (count + rows, first_index.min(first), last_index.max(last));
        limits::check_shape(count as u64, last_index.unwrap_or(0), size).map_err(|problem| Error::table(name, problem))
    })?;
    if count == 0 {
        return Err(Error::table(name, "it has no rows"));
    }
    let heading = |index: usize| Heading {
        data_type: Some(DataType::Float32),
        ..Heading::new(&index.to_string(), Storage::Number)
    };
    let features = (first_index..last_index.map_or(0, |last| last + 1)).map(heading);
    let header =
        Header::new([Heading::new("label", Storage::Text)].into_iter().chain(features).collect(), Naming::Index);
    Ok(passages::source(text, Libsvm { first_index }, header, count, length))
}

impl Grammar for Libsvm {
    fn arrays(&self, text: &Text, passage: &Passage, columns: &[usize]) -> Result<(usize, Vec<ArrayRef>)> {
        let (count, features) = (rows(passage.lines()).count(), columns.strip_prefix(&[0]).unwrap_or(columns));
        let mut values = vec![Vec::new(); features.len()];
        let labels = read(text, passage, |row, index, value| {
            if let Ok(at) = features.binary_search(&(index.saturating_add(1) - self.first_index)) {
                values[at].resize(count, 0.0);
                values[at][row] = value;
            }
            Ok(())
        })?;
        let zeros: ArrayRef = Arc::new(Float32Array::from(vec![0.0; count]));
        let array =
            |values: Vec<f32>| if values.is_empty() { zeros.clone() } else { Arc::new(Float32Array::from(values)) };
        let label = (features.len() < columns.len()).then(|| memory::text_array(labels.into_iter()));
        Ok((count, label.into_iter().chain(values.into_iter().map(array)).collect()))
    }
}
