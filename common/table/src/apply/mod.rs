//! Reads rows by a stored schema.

mod bags;
mod columns;
mod matching;
mod open;
mod row;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};

pub use self::bags::BagFeatures;
use self::columns::FeatureReader;
use self::matching::Matching;
pub use self::open::{Arrivals, ClosedSchema, OpenSchema, Part, PartReader};
pub use self::row::RowReader;
use crate::bags::BagColumn;
use crate::chunk::{Chunks, Want};
use crate::error::{Error, Result, counted, quote_some};
use crate::levels::LevelIndex;
use crate::scan::{Places, Scanner};
use crate::schema::Naming;
use crate::source::{ABSENT, Request, Wave};
use crate::targets::{Rows, TargetColumns};
use crate::value::number::NumberFormat;
use crate::{Dataset, Findings, Input, Schema, Table, Target};

/// No more cells than this are read at a time when streaming.
const STREAMED_CELLS: u64 = 1 << 22;
/// What a cell may take as text, as a value and in results, in the runs that are in hand at once, with room to spare.
const BYTES_PER_CELL: u64 = 240;

/// Columns that are passed on as they were written, with their names.
pub type Kept = Vec<(String, ArrayRef)>;

/// Rows to be scored.
#[derive(Clone, Debug)]
pub struct Features {
    /// One row for each of the input's.
    pub table: Table,
    /// The columns that were asked for.
    pub kept: Kept,
    /// How the rows differ from training.
    pub findings: Findings,
}

/// Rows on which to judge a model.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// The rows that have a label, with the schema's class codes.
    pub dataset: Dataset,
    /// How the rows differ from training.
    pub findings: Findings,
}

/// An input that is opened to be scored.
struct Opened {
    scanner: Scanner,
    matching: Matching,
}

impl Opened {
    fn kept_requests(&self, keep: &[String]) -> Result<Vec<Request>> {
        let header = &self.scanner.header;
        let request = |name: &String| {
            let column = self
                .matching
                .find(header, name)
                .filter(|&at| at < header.columns.len())
                .or_else(|| header.resolve(name));
            // A sparse file need not mention an index, whose cells are then all zero.
            if column.is_none() && header.naming == Naming::Index && self.matching.is_sparse_column(name) {
                return Ok((ABSENT, Want::Numbers(NumberFormat::default())));
            }
            let column = column.ok_or_else(|| header.lacks(&self.scanner.name, name, "--keep names it"))?;
            Ok((column, header.columns[column].raw()))
        };
        keep.iter().map(request).collect()
    }

    /// Takes the kept columns off the end of a wave.
    fn kept(&self, wave: &mut Wave, keep: &[String], requests: &[Request]) -> Result<Kept> {
        let rows = wave.rows.iter().sum();
        let array = |((name, (column, want)), cells): ((&String, &Request), Chunks)| {
            let Some(heading) = self.scanner.header.columns.get(*column) else {
                return Ok((name.clone(), Arc::new(Float64Array::from_value(0.0, rows)) as ArrayRef));
            };
            let array = match (&heading.data_type, want) {
                (Some(data_type), Want::Raw) if cells.0.is_empty() => arrow_array::new_empty_array(data_type),
                _ => cells.into_array().map_err(|cause| Error::value(&self.scanner.name, &heading.name, cause))?,
            };
            Ok((self.matching.name(&self.scanner.header, *column), array))
        };
        keep.iter().zip(requests).zip(wave.columns.split_off(wave.columns.len() - requests.len())).map(array).collect()
    }
}

impl Input {
    fn streamed_cells(&self) -> usize {
        (self.memory().bytes() / BYTES_PER_CELL).min(STREAMED_CELLS) as usize
    }

    fn open_for(&self, schema: &Schema) -> Result<Opened> {
        let scanner = self.open(&schema.origin.hints())?;
        Ok(Opened { matching: Matching::new(&scanner, schema)?, scanner })
    }

    /// Reads all rows for scoring, and the columns named in `keep` as they are written.
    ///
    /// `used` marks the features that the model looks at. The others must be there, but are not read, and are NaN.
    pub fn features(&self, schema: &Schema, used: Option<&[bool]>, keep: &[String]) -> Result<Features> {
        let opened = self.open_for(schema)?;
        let (mut reader, kept) =
            (FeatureReader::new(&opened, schema, used, &self.options)?, opened.kept_requests(keep)?);
        let (mut wave, places) = opened.scanner.all(&[reader.requests(), kept.clone()].concat())?;
        let kept = opened.kept(&mut wave, keep, &kept)?;
        Ok(Features { table: reader.table(wave, &places)?, kept, findings: reader.findings() })
    }

    /// As [`Input::features`], but hands `take` the rows in parts, in order, and at least once.
    pub fn stream<E: From<Error>>(
        &self,
        schema: &Schema,
        used: Option<&[bool]>,
        keep: &[String],
        mut take: impl FnMut(Table, Kept) -> Result<(), E>,
    ) -> Result<Findings, E> {
        let opened = self.open_for(schema)?;
        let (mut reader, kept) =
            (FeatureReader::new(&opened, schema, used, &self.options)?, opened.kept_requests(keep)?);
        let requests = [reader.requests(), kept.clone()].concat();
        let mut waves = opened.scanner.waves(&requests, self.streamed_cells());
        let first = waves.next().unwrap_or_else(|| Ok((Wave::empty(requests.len()), Places::default())));
        for wave in std::iter::once(first).chain(waves) {
            let (mut wave, places) = wave?;
            let kept = opened.kept(&mut wave, keep, &kept)?;
            take(reader.table(wave, &places)?, kept)?;
        }
        Ok(reader.findings())
    }

    /// Reads the rows that have a label, with their weights and groups if the model's columns for those are there.
    pub fn labelled(&self, schema: &Schema, used: Option<&[bool]>) -> Result<Labelled> {
        let opened = self.open_for(schema)?;
        let (scanner, label) = (&opened.scanner, &schema.label);
        let mut reader = FeatureReader::new(&opened, schema, used, &self.options)?;
        let find =
            |name: &String| opened.matching.find(&scanner.header, name).filter(|&at| at < scanner.header.columns.len());
        let lacks = || scanner.header.lacks(&scanner.name, &label.column, "it is the model's label");
        let columns = TargetColumns {
            label: find(&label.column).ok_or_else(lacks)?,
            weight: schema.weight.as_ref().and_then(find),
            group: schema.group.as_ref().and_then(find),
            time: None,
            bag: schema.bagging.as_ref().map(|bagging| opened.bag_column(bagging)).transpose()?,
        };
        let Rows { wave, places, label: words, extras, bags, unlabelled, weightless } =
            columns.read(scanner, &self.options, &reader.requests())?;
        if wave.rows.iter().all(|&rows| rows == 0) {
            return Err(Error::table(&scanner.name, "it has no rows with a label"));
        }
        let context = scanner.context(columns.label, &self.options, &places);
        let target = if label.classes.is_empty() {
            let (values, _) =
                context.expecting(label.decimal).numbers(words, "is not a number, which the model's label is")?;
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                return Err(context.error(row, "the label is not a finite number; leave it blank to skip the row"));
            }
            Target::Values(values)
        } else {
            let index = LevelIndex::new(&label.classes);
            let problem = format!("is none of the model's classes, which are {}", quote_some(&label.classes));
            context.refuse(&words, &words.tally(), |word| index.find(word).is_none(), &problem)?;
            let codes = words.map(|word| index.find(word).unwrap_or_default() as u16).concat();
            Target::Classes { names: label.classes.clone(), codes }
        };
        let table = reader.table(wave, &places)?;
        let mut findings = reader.findings();
        let skipped =
            [(unlabelled, "with a blank label"), (weightless, "of weight 0")].into_iter().filter(|&(rows, _)| rows > 0);
        findings.notes.extend(skipped.map(|(rows, why)| format!("skipped {} {why}", counted(rows, "row"))));
        if let Some(weight) = schema.weight.as_ref().filter(|_| columns.weight.is_none()) {
            findings.notes.push(format!("there is no column {weight:?}, so every row weighs the same"));
        }
        let mut dataset = extras.dataset(schema.clone(), table, target);
        if let Some(((column, words), bagging)) = columns.bag.zip(bags).zip(schema.bagging.as_ref()) {
            let context = scanner.context(column, &self.options, &places);
            dataset = BagColumn { words, context }.collapse(dataset, bagging.tasks)?;
        }
        Ok(Labelled { dataset, findings })
    }
}
