//! LIBSVM's sparse rows: a label, then `index:value` pairs. Columns are called `label` and by their indices.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array};
use arrow_schema::DataType;

use super::header::{Header, Heading};
use super::stored::Text;
use super::{Source, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result, quote};
use crate::limits;
use crate::schema::Naming;
use crate::value::number::narrow;

/// The lines that hold a row, without their comments, and with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let bare = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    bare.zip(1..).filter(|(line, _)| !line.is_empty())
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
    let (mut pairs, mut first) = (0, lines(start).take(5));
    let is_row = |(line, _)| {
        let (label, mut rest) = split(line);
        (label.is_empty() || label.parse::<f64>().is_ok()) && rest.all(|pair| pair.inspect(|_| pairs += 1).is_ok())
    };
    first.all(is_row) && pairs > 0
}

pub(super) fn open(text: &Text) -> Result<Source> {
    let (whole, name) = (text.whole()?, &text.stored.name);
    let rows = lines(&whole).count();
    let (mut labels, mut columns) = (Vec::with_capacity(rows), Vec::<Vec<f32>>::new());
    for (row, (line, number)) in lines(&whole).enumerate() {
        let (label, pairs) = split(line);
        labels.push(label);
        for pair in pairs {
            let (index, value) =
                pair.map_err(|word| text.fault(number, format!("{} is not index:value", quote(word))))?;
            if index >= columns.len() {
                limits::check_shape(rows as u64, index, text.stored.size).map_err(|p| text.fault(number, p))?;
                columns.resize(index + 1, Vec::new());
            }
            if columns[index].is_empty() {
                columns[index] = vec![0.0; rows];
            }
            columns[index][row] = value;
        }
    }
    if rows == 0 {
        return Err(Error::table(name, "it has no rows"));
    }
    let zeros: ArrayRef = Arc::new(Float32Array::from(vec![0.0; rows]));
    let (mut headings, mut arrays) =
        (vec![Heading::new("label", Storage::Text)], vec![memory::text_array(labels.into_iter())]);
    // Indices start from 1, unless a 0 is there.
    for (index, values) in columns.into_iter().enumerate().filter(|(index, values)| *index > 0 || !values.is_empty()) {
        headings
            .push(Heading { data_type: Some(DataType::Float32), ..Heading::new(&index.to_string(), Storage::Number) });
        arrays.push(if values.is_empty() { zeros.clone() } else { Arc::new(Float32Array::from(values)) });
    }
    memory::from_arrays(name, Header::new(headings, Naming::Index), rows, arrays)
}
