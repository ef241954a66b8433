//! Rows on which to judge a model.

use super::Opened;
use super::columns::FeatureReader;
use crate::bags::BagColumn;
use crate::cells::Context;
use crate::error::{Error, Result, counted, quote_some};
use crate::levels::LevelIndex;
use crate::targets::{Rows, Sequel, TargetColumns};
use crate::words::Words;
use crate::{Dataset, Findings, Input, Label, Schema, Target};

/// A row's prediction, weight and so on count as this many cells, beside one for each class.
const RESULTS: usize = 4;

/// Rows on which to judge a model.
#[derive(Clone, Debug)]
pub struct Labelled {
    /// The rows that have a label, with the schema's class codes.
    pub dataset: Dataset,
    /// How the rows differ from training.
    pub findings: Findings,
}

impl Input {
    /// Reads the rows that have a label, with their weights and groups if the model's columns for those are there.
    pub fn labelled(&self, schema: &Schema, used: Option<&[bool]>) -> Result<Labelled> {
        let mut whole = None;
        let findings = self.read_labelled(schema, used, true, &mut |dataset| whole = Some(dataset))?;
        Ok(Labelled { dataset: whole.expect("a table without labelled rows is refused"), findings })
    }

    /// As [`Input::labelled`], but hands `take` the rows in runs that suit the memory's ceiling. Bags come at once.
    pub fn stream_labelled(
        &self,
        schema: &Schema,
        used: Option<&[bool]>,
        mut take: impl FnMut(Dataset),
    ) -> Result<Findings> {
        self.read_labelled(schema, used, schema.bagging.is_some(), &mut take)
    }

    fn read_labelled(
        &self,
        schema: &Schema,
        used: Option<&[bool]>,
        at_once: bool,
        take: &mut dyn FnMut(Dataset),
    ) -> Result<Findings> {
        let opened = self.open_for(schema)?;
        let (scanner, mut reader) = (&opened.scanner, FeatureReader::new(&opened, schema, used, &self.options)?);
        let columns = opened.target_columns(schema, &self.options)?;
        let requests = columns.after(scanner, &reader.requests());
        let waves: Box<dyn Iterator<Item = _>> = match at_once {
            true => Box::new(std::iter::once(scanner.all(&requests))),
            false => {
                let cells = self.streamed_cells(requests.len(), RESULTS + schema.label.classes.len());
                Box::new(scanner.waves(&requests, cells))
            }
        };
        let mut sequel = Sequel { first_row: 0, is_quantity: schema.label.classes.is_empty() };
        let mut skipped = [(0, "with a blank label"), (0, "of weight 0")];
        for cells in waves {
            let Rows { wave, places, label, extras, bags, unlabelled, weightless } =
                columns.interpret_next(scanner, &self.options, cells?, Some(sequel))?;
            (skipped[0].0, skipped[1].0) = (skipped[0].0 + unlabelled, skipped[1].0 + weightless);
            let target = target(&schema.label, label, scanner.context(columns.label, &self.options, &places))?;
            let mut dataset = extras.dataset(schema.clone(), reader.table(wave, &places)?, target);
            if dataset.table.rows() == 0 {
                continue;
            }
            sequel.first_row += dataset.table.rows() as u64;
            if let Some(((column, words), bagging)) = columns.bag.zip(bags).zip(schema.bagging.as_ref()) {
                let context = scanner.context(column, &self.options, &places);
                dataset = BagColumn { words, context }.collapse(dataset, bagging.tasks)?;
            }
            take(dataset);
        }
        if sequel.first_row == 0 {
            return Err(Error::table(&scanner.name, "it has no rows with a label"));
        }
        let mut findings = reader.findings();
        let skipped = skipped.into_iter().filter(|&(rows, _)| rows > 0);
        findings.notes.extend(skipped.map(|(rows, why)| format!("skipped {} {why}", counted(rows, "row"))));
        if let Some(weight) = schema.weight.as_ref().filter(|_| columns.weight.is_none()) {
            findings.notes.push(format!("there is no column {weight:?}, so every row weighs the same"));
        }
        self.check().map(|()| findings)
    }
}

impl Opened {
    fn target_columns(&self, schema: &Schema, options: &crate::ReadOptions) -> Result<TargetColumns> {
        let (header, label) = (&self.scanner.header, &schema.label.column);
        let find = |name: &String| self.matching.find(header, name).filter(|&at| at < header.columns.len());
        Ok(TargetColumns {
            label: find(label).ok_or_else(|| header.lacks(&self.scanner.name, label, "it is the model's label"))?,
            weight: schema.weight.as_ref().and_then(find),
            group: schema.group.as_ref().and_then(find),
            time: None,
            bag: schema.bagging.as_ref().map(|bagging| self.bag_column(bagging, options)).transpose()?,
        })
    }
}

fn target(label: &Label, words: Words, context: Context) -> Result<Target> {
    if label.classes.is_empty() {
        let problem = "is not a number, which the model's label is";
        let (values, _) = context.expecting(label.decimal).numbers(words, problem)?;
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            return Err(context.error(row, "the label is not a finite number; leave it blank to skip the row"));
        }
        return Ok(Target::Values(values));
    }
    let index = LevelIndex::new(&label.classes);
    let problem = format!("is none of the model's classes, which are {}", quote_some(&label.classes));
    context.refuse(&words, &words.tally(), |word| index.find(word).is_none(), &problem)?;
    let codes = words.map(|word| index.find(word).unwrap_or_default() as u16).concat();
    Ok(Target::Classes { names: label.classes.clone(), codes })
}
