//! Weka's ARFF, dense or sparse, and KEEL's dialect of it.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::LargeStringBuilder;

use super::Source;
use super::header::{Header, Heading};
use super::passages::{self, Grammar, Passage, whole_lines};
use super::stored::Text;
use crate::chunk::Storage;
use crate::error::{Error, Result, counted, quote};
use crate::limits;
use crate::schema::Naming;
use crate::value::number::Clues;

struct Attribute {
    heading: Heading,
    /// The value where a sparse row gives none.
    zero: String,
}

struct Arff {
    attributes: Vec<Attribute>,
    data_line: usize,
}

/// The lines that are neither blank nor comments.
fn filled<'a>(lines: impl Iterator<Item = (&'a str, usize)>) -> impl Iterator<Item = (&'a str, usize)> {
    lines.map(|(line, number)| (line.trim(), number)).filter(|(line, _)| !line.is_empty() && !line.starts_with('%'))
}

fn after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.split_at_checked(keyword.len()).filter(|(start, _)| start.eq_ignore_ascii_case(keyword)).map(|(_, rest)| rest)
}

pub(super) fn begins(start: &str) -> bool {
    filled(start.lines().zip(1..))
        .next()
        .is_some_and(|(line, _)| after(line, "@relation").or(after(line, "@attribute")).is_some())
}

pub(super) fn open(text: Text) -> Result<Source> {
    let (arff, mut rows) = (Arff::declared_in(&text)?, 0);
    let length = passages::survey(
        &text,
        whole_lines,
        |passage| Ok(arff.rows(passage).count()),
        |more| {
            rows += more;
            let fits = limits::check_shape(rows as u64, arff.attributes.len(), text.stored.size / 16);
            fits.map_err(|problem| Error::table(&text.stored.name, problem))
        },
    )?;
    let header =
        Header::new(arff.attributes.iter().map(|attribute| attribute.heading.clone()).collect(), Naming::Header);
    Ok(passages::source(text, arff, header, rows, length))
}

impl Arff {
    fn declared_in(text: &Text) -> Result<Self> {
        let mut attributes = Vec::new();
        for passage in passages::passages(text, whole_lines, 1 << 16)? {
            for (line, number) in filled(passage?.lines()) {
                if let Some(declaration) = after(line, "@attribute") {
                    attributes.push(attribute(declaration).map_err(|problem| text.fault(number, problem))?);
                    limits::check_shape(0, attributes.len(), 0).map_err(|problem| text.fault(number, problem))?;
                } else if after(line, "@data").is_some() {
                    return Ok(Self { attributes, data_line: number });
                } else if !line.starts_with('@') {
                    return Err(text.fault(number, "a row stands above the @data line"));
                }
            }
        }
        Err(Error::table(&text.stored.name, "it has no @data line"))
    }

    fn rows<'a>(&self, passage: &'a Passage) -> impl Iterator<Item = (&'a str, usize)> {
        filled(passage.lines()).filter(|&(_, number)| number > self.data_line)
    }
}

impl Grammar for Arff {
    fn arrays(&self, text: &Text, passage: &Passage, columns: &[usize]) -> Result<(usize, Vec<ArrayRef>)> {
        let mut arrays: Vec<_> = columns.iter().map(|_| LargeStringBuilder::with_capacity(0, 0)).collect();
        let mut rows = 0;
        for (line, number) in self.rows(passage) {
            let cells = cells(line, self.attributes.len()).map_err(|problem| text.fault(number, problem))?;
            for (&column, array) in columns.iter().zip(&mut arrays) {
                let cell = cells[column].as_deref().unwrap_or(&self.attributes[column].zero);
                array.append_option(Some(cell).filter(|&cell| cell != "?" && cell != "<null>"));
            }
            rows += 1;
        }
        Ok((rows, arrays.iter_mut().map(|array| Arc::new(array.finish()) as ArrayRef).collect()))
    }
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
    Ok(Attribute { heading, zero: zero.into_owned() })
}

/// A row's cells. A sparse row leaves some out.
fn cells(line: &str, width: usize) -> Result<Vec<Option<Cow<'_, str>>>, String> {
    let mut cells: Vec<Option<Cow<str>>> = Vec::with_capacity(width);
    if let Some(mut rest) = line.strip_prefix('{').map(str::trim_start) {
        cells.resize(width, None);
        while !rest.starts_with('}') {
            let index = word(&mut rest, &[' ', '\t'])?;
            let cell = index.parse().ok().and_then(|index: usize| cells.get_mut(index));
            *cell.ok_or_else(|| format!("{} is not the number of an attribute", quote(&index)))? =
                Some(word(&mut rest, &[',', '}'])?);
            rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        }
    } else {
        let mut rest = line;
        let ends: &[char] = if line.contains(',') || width == 1 { &[','] } else { &[' ', '\t'] };
        while !rest.is_empty() {
            cells.push(Some(word(&mut rest, ends)?));
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        if cells.len() != width {
            let (has, wanted) = (counted(cells.len(), "cell"), counted(width, "attribute"));
            return Err(format!("the row has {has}, but the file declares {wanted}"));
        }
    }
    Ok(cells)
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
