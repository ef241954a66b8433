//! Weka's ARFF, dense or sparse, and KEEL's dialect of it.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::LargeStringBuilder;

use super::header::{Header, Heading};
use super::stored::Text;
use super::{Source, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result, counted, quote};
use crate::limits;
use crate::schema::Naming;
use crate::value::number::Clues;

struct Attribute {
    heading: Heading,
    /// The value where a sparse row gives none.
    zero: String,
    cells: LargeStringBuilder,
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('%'))
}

fn after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.split_at_checked(keyword.len()).filter(|(start, _)| start.eq_ignore_ascii_case(keyword)).map(|(_, rest)| rest)
}

pub(super) fn begins(start: &str) -> bool {
    lines(start).next().is_some_and(|(line, _)| after(line, "@relation").or(after(line, "@attribute")).is_some())
}

pub(super) fn open(text: &Text) -> Result<Source> {
    let (whole, name) = (text.whole()?, &text.stored.name);
    let (mut lines, mut attributes) = (lines(&whole), Vec::new());
    loop {
        let (line, number) = lines.next().ok_or_else(|| Error::table(name, "it has no @data line"))?;
        if let Some(declaration) = after(line, "@attribute") {
            attributes.push(attribute(declaration).map_err(|problem| text.fault(number, problem))?);
        } else if after(line, "@data").is_some() {
            break;
        } else if !line.starts_with('@') {
            return Err(text.fault(number, "a row stands above the @data line"));
        }
    }
    let lines: Vec<_> = lines.collect();
    limits::check_shape(lines.len() as u64, attributes.len(), text.stored.size / 16)
        .map_err(|p| Error::table(name, p))?;
    for &(line, number) in &lines {
        add_row(line, &mut attributes).map_err(|problem| text.fault(number, problem))?;
    }
    let finish = |mut attribute: Attribute| (attribute.heading, Arc::new(attribute.cells.finish()) as ArrayRef);
    let (headings, arrays) = attributes.into_iter().map(finish).unzip();
    memory::from_arrays(name, Header::new(headings, Naming::Header), lines.len(), arrays)
}

fn attribute(mut declaration: &str) -> Result<Attribute, String> {
    let name = word(&mut declaration, &[' ', '\t', '{'])?;
    let is = |kinds: &[&str]| kinds.iter().any(|kind| after(declaration, kind).is_some());
    let (heading, zero) = match declaration.strip_prefix('{') {
        Some(mut levels) => (Heading::new(&name, Storage::Levels), word(&mut levels, &[',', '}'])?),
        None if is(&["numeric", "real", "integer"]) => {
            (Heading { clues: Clues::POINT, ..Heading::new(&name, Storage::LooksNumeric) }, "0".into())
        }
        None if is(&["string", "date"]) => (Heading::new(&name, Storage::Text), "".into()),
        None => return Err(format!("the type {} is not numeric, a set of levels, string or date", quote(declaration))),
    };
    Ok(Attribute { heading, zero: zero.into_owned(), cells: LargeStringBuilder::with_capacity(0, 0) })
}

fn add_row(line: &str, attributes: &mut [Attribute]) -> Result<(), String> {
    let mut cells: Vec<Option<Cow<str>>> = Vec::with_capacity(attributes.len());
    if let Some(mut rest) = line.strip_prefix('{').map(str::trim_start) {
        cells.resize(attributes.len(), None);
        while !rest.starts_with('}') {
            let index = word(&mut rest, &[' ', '\t'])?;
            let cell = index.parse().ok().and_then(|index: usize| cells.get_mut(index));
            *cell.ok_or_else(|| format!("{} is not the number of an attribute", quote(&index)))? =
                Some(word(&mut rest, &[',', '}'])?);
            rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        }
    } else {
        let mut rest = line;
        let ends: &[char] = if line.contains(',') || attributes.len() == 1 { &[','] } else { &[' ', '\t'] };
        while !rest.is_empty() {
            cells.push(Some(word(&mut rest, ends)?));
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        if cells.len() != attributes.len() {
            let (has, wanted) = (counted(cells.len(), "cell"), counted(attributes.len(), "attribute"));
            return Err(format!("the row has {has}, but the file declares {wanted}"));
        }
    }
    for (Attribute { zero, cells: column, .. }, cell) in attributes.iter_mut().zip(cells) {
        column.append_option(Some(cell.as_deref().unwrap_or(zero)).filter(|&cell| cell != "?" && cell != "<null>"));
    }
    Ok(())
}

/// Takes a quoted word, or one that runs to any of `ends`, and the spaces around it.
fn word<'a>(text: &mut &'a str, ends: &[char]) -> Result<Cow<'a, str>, String> {
    let rest = text.trim_start();
    let Some(quote) = rest.chars().next().filter(|first| ['\'', '"'].contains(first)) else {
        let (word, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        *text = rest.trim_start();
        return Ok(word.trim_end().into());
    };
    let (mut word, mut chars) = (String::new(), rest[1..].chars());
    loop {
        match chars.next().ok_or("a quote is opened and never closed")? {
            '\\' => word.extend(chars.next().map(|escaped| match escaped {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                other => other,
            })),
            this if this == quote => break,
            this => word.push(this),
        }
    }
    *text = chars.as_str().trim_start();
    Ok(word.into())
}
