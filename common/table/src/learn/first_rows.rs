//! Works out what a stream's columns hold from its first rows, which may lack labels and need not vary yet.

use super::Learning;
use super::column::{self, Found};
use super::roles::{self, Assigned, Use};
use crate::chunk::{Chunks, Storage, Want};
use crate::error::{Error, Result, quote};
use crate::label::ValueType;
use crate::scan::Scanner;
use crate::schema::{Column, Origin, Reading};
use crate::value::date::{DatePart, Stamp};
use crate::value::number::NumberFormat;
use crate::value::text::{is_missing_quantity, trim};
use crate::{Feature, FeatureKind, Input, Label, Objective, Roles, Schema, Skip, SkippedColumn};

/// A schema with no levels and no classes, and what else the first rows showed.
pub(crate) struct Outline {
    pub schema: Schema,
    /// The column of ids, by its own name.
    pub id: Option<String>,
    pub notes: Vec<String>,
}

impl Input {
    pub(crate) fn outline(&self, roles: &Roles, id: Option<&str>, rows: usize) -> Result<Outline> {
        // Among JSON rows whose labels come late, none may have the label's key yet.
        let hints = roles::hints(roles);
        let mut scanner = self.open(&hints)?.head(rows)?;
        let Assigned { targets, mut uses, mut skipped, .. } = roles::assign(&scanner, roles)?;
        if targets.bag.is_some() {
            return Err(Error::Options("--bag does not apply to a stream, where no bag is known to be whole".into()));
        }
        let header = scanner.header.clone();
        let id = id.map(|id| header.resolve(id).ok_or_else(|| header.lacks(&scanner.name, id, "--id names it")));
        let id = id.transpose()?;
        if id == Some(targets.label) {
            return Err(Error::Options("--id and --label name the same column".into()));
        }
        uses.retain(|used| Some(used.column) != id);
        let requests: Vec<_> =
            uses.iter().map(|used| (used.column, column::want(&scanner, used, &self.options))).collect();
        let (mut wave, places) = scanner.all(&[&requests[..], &[(targets.label, Want::Words)]].concat())?;
        if wave.rows.iter().all(|&rows| rows == 0) {
            return Err(Error::table(&scanner.name, "it has no rows"));
        }
        let labels = wave.columns.pop().map(Chunks::into_words).expect("each request gives a column");
        if roles.objective != Some(Objective::Classify) {
            let has_fraction = |word: &str| word.trim().parse::<f64>().is_ok_and(|value| value.fract().abs() > 0.0);
            let problem = "has a fraction, and a stream learns only classes; if it is one, pass --objective classify";
            let context = scanner.context(targets.label, &self.options, &places);
            context.refuse(&labels, &labels.tally(), has_fraction, problem)?;
        }
        let read = &mut |scanner: &Scanner, requests: &[_]| scanner.all(requests);
        let mut learning = Learning { scanner: &mut scanner, options: &self.options, read, spill: None };
        let found = learning.understand(&places, &uses, requests, wave.columns)?;

        let heading = &header.columns[targets.label];
        let value_type = heading.data_type.as_ref().map_or(ValueType::Text, ValueType::of);
        let mut schema = Schema::from_features(Vec::new());
        schema.label = Label { value_type, ..Label::new(&heading.name, Vec::new()) };
        schema.origin = Origin::new(&header, &self.options);
        let mut notes = header.notes.clone();
        for (used, Found { values, note }) in uses.iter().zip(found) {
            let name = header.columns[used.column].name.clone();
            notes.extend(note);
            let reading = match values.map(|values| values.reading) {
                Ok(reading) => reading,
                Err(Skip::Constant | Skip::Empty) => self.still_column(&scanner, used, &mut notes)?,
                Err(reason) => {
                    skipped.push(SkippedColumn { name, reason });
                    continue;
                }
            };
            add(&mut schema, name, reading);
        }
        let left_out = skipped.iter().map(|column| format!("column {:?} is left out ({})", column.name, column.reason));
        notes.extend(left_out);
        if schema.features.is_empty() {
            let reasons: String = notes.iter().take(12).map(|note| format!("; {note}")).collect();
            return Err(Error::table(&scanner.name, format!("it has no column to learn from{reasons}")));
        }
        Ok(Outline { schema, id: id.map(|id| header.columns[id].name.clone()), notes })
    }

    /// How to read a column that has one value or none so far.
    fn still_column(&self, scanner: &Scanner, used: &Use, notes: &mut Vec<String>) -> Result<Reading> {
        let heading = &scanner.header.columns[used.column];
        let words = scanner.all(&[(used.column, Want::Words)])?.0.columns.remove(0).into_words();
        let word = words.find(|word| !is_missing_quantity(trim(word))).map(|(_, word)| word);
        let decimal = self.options.decimal.or(heading.clues.decimal()).or(scanner.clues.decimal());
        let format = NumberFormat::with(decimal.unwrap_or_default());
        Ok(match (heading.storage, word) {
            _ if used.is_categorical => Reading::Levels,
            _ if used.is_numeric => Reading::Number(NumberFormat { allows_strays: true, ..format }),
            (Storage::Levels, _) => Reading::Levels,
            (storage, _) if storage == Storage::Date || word.is_some_and(|word| Stamp::parse(word).is_some()) => {
                Reading::Date { order: self.options.dates, parts: Vec::new(), allows_strays: false }
            }
            (Storage::Number | Storage::LooksNumeric, Some(_)) => Reading::Number(format),
            (_, Some(_)) => Reading::Levels,
            (_, None) => {
                let name = quote(&heading.name);
                notes.push(format!("column {name} starts blank and is read as numbers; --categorical reads text"));
                Reading::Number(NumberFormat { allows_strays: true, ..format })
            }
        })
    }
}

/// Adds a column. A date gets all its parts, since the first rows may span a single hour.
fn add(schema: &mut Schema, name: String, mut reading: Reading) {
    match &mut reading {
        Reading::Date { parts, .. } => {
            *parts = DatePart::ALL.to_vec();
            let feature = |part: &DatePart| Feature { name: part.feature_name(&name), kind: FeatureKind::Number };
            schema.features.extend(parts.iter().map(feature));
        }
        Reading::Number(_) => schema.features.push(Feature { name: name.clone(), kind: FeatureKind::Number }),
        Reading::Levels => schema.features.push(Feature { name: name.clone(), kind: FeatureKind::Levels(Vec::new()) }),
    }
    schema.columns.push(Column { name, reading });
}
