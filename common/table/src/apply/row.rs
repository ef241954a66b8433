//! Reads one JSON object at a time, exactly as a file's row would be read.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::columns::{NOT_A_DATE, NOT_A_NUMBER};
use crate::Schema;
use crate::error::{Error, Result, quote};
use crate::levels::LevelIndex;
use crate::schema::{Column, Naming, Reading};
use crate::value::date::{self, OPEN_ORDER, Stamp};
use crate::value::number::narrow;
use crate::value::text::name_key;

const PLACE: &str = "the row";

/// Turns JSON objects into feature values.
#[derive(Debug)]
pub struct RowReader {
    columns: Vec<Part>,
    /// Whether a key that is left out means zero.
    is_sparse: bool,
}

#[derive(Debug)]
struct Part {
    column: Column,
    key: String,
    features: Range<usize>,
    levels: LevelIndex,
    is_used: bool,
}

impl RowReader {
    /// `used` marks the features that the model looks at. The others are NaN.
    pub fn new(schema: &Schema, used: Option<&[bool]>) -> Self {
        let part = |(column, features): (&Column, Range<usize>)| Part {
            column: column.clone(),
            key: name_key(&column.name),
            levels: LevelIndex::new(schema.levels(features.start)),
            is_used: used.is_none_or(|used| used[features.clone()].contains(&true)),
            features,
        };
        Self { columns: schema.spans().map(part).collect(), is_sparse: schema.origin.naming == Naming::Index }
    }

    /// The cell that [`RowReader::read`] takes for a column.
    pub fn cell<'a>(row: &'a Map<String, Value>, column: &str) -> Option<&'a Value> {
        row.get(column).or_else(|| cells_by_key(row).get(&name_key(column)).copied())
    }

    /// Writes one value for each feature to `out`, and says how many cells had a level unseen in training.
    ///
    /// A missing cell is `null`. A key that is left out is an error, since it is so often a misspelt one.
    pub fn read(&self, row: &Map<String, Value>, out: &mut [f32]) -> Result<usize> {
        let (mut by_key, mut unseen, zero) = (None, 0, Value::from(0));
        // Fields mostly come in the columns' order, and comparing a name is quicker than hashing it.
        let mut fields = row.iter().peekable();
        for part in &self.columns {
            let next = fields.next_if(|(name, _)| **name == part.column.name).map(|(_, cell)| cell);
            let loosely = || by_key.get_or_insert_with(|| cells_by_key(row)).get(&part.key).copied();
            let cell = next.or_else(|| row.get(&part.column.name)).or_else(loosely).or(self.is_sparse.then_some(&zero));
            let cell = cell.ok_or_else(|| Error::MissingColumn {
                file: PLACE.to_owned(),
                column: part.column.name.clone(),
                advice: "the model needs it; send null if the value is missing".to_owned(),
            })?;
            let out = &mut out[part.features.clone()];
            out.fill(f32::NAN);
            if part.is_used && !cell.is_null() {
                part.read(cell, out).map_err(|problem| Error::value(PLACE, &part.column.name, problem))?;
                unseen += usize::from(part.column.reading == Reading::Levels && out[0] == part.levels.unseen());
            }
        }
        Ok(unseen)
    }
}

impl Part {
    fn read(&self, cell: &Value, out: &mut [f32]) -> Result<(), String> {
        let text = || -> Cow<str> { cell.as_str().map_or_else(|| cell.to_string().into(), Into::into) };
        let stray = |is_allowed: bool, problem: &str| {
            is_allowed.then_some(f64::NAN).ok_or_else(|| format!("{} {problem}", quote(&text())))
        };
        match &self.column.reading {
            _ if cell.is_array() || cell.is_object() => return Err("a cell cannot be a list or an object".to_owned()),
            Reading::Levels => out[0] = self.levels.value(&text()),
            Reading::Number(format) => {
                let value = cell.as_f64().or_else(|| format.parse(&text()).map(|(value, _)| value));
                out[0] = narrow(value.map_or_else(|| stray(format.allows_strays, NOT_A_NUMBER), Ok)?);
            }
            Reading::Date { order, parts, allows_strays } => {
                let seconds = match date::seconds(&text(), *order) {
                    Some(seconds) => seconds,
                    None if Stamp::parse(&text()).is_some() => stray(false, OPEN_ORDER)?,
                    None => stray(*allows_strays, NOT_A_DATE)?,
                };
                out.iter_mut().zip(parts).for_each(|(slot, part)| *slot = part.of(seconds));
            }
        }
        Ok(())
    }
}

/// The cells by the keys of their names, with nested ones as `outer.inner`.
fn cells_by_key(row: &Map<String, Value>) -> HashMap<String, &Value> {
    let (mut cells, mut objects) = (HashMap::default(), vec![(String::new(), row)]);
    while let Some((prefix, object)) = objects.pop() {
        for (name, cell) in object {
            let key = format!("{prefix}{}", name_key(name));
            match cell {
                Value::Object(inner) => objects.push((key + ".", inner)),
                _ => drop(cells.insert(key, cell)),
            }
        }
    }
    cells
}
