//! Reads bags by a stored schema.

use rarebag_bags::BagRows;

use super::{Kept, Opened, columns::FeatureReader};
use crate::bags::BagColumn;
use crate::chunk::Want;
use crate::error::{Error, Result};
use crate::{Bagging, Findings, Input, ReadOptions, Schema};

/// The memory that a row of a bag takes, and each of its cells: as it is read, and in the order of the bags.
const BYTES: (u64, u64) = (60, 8);

/// Bags to be scored.
#[derive(Clone, Debug)]
pub struct BagFeatures {
    /// In the order in which they first appear.
    pub bags: BagRows,
    /// The input's number for each of their rows.
    pub sources: Vec<usize>,
    /// For each of the input's rows: its bag, its task if there are several, and the other columns that were asked for.
    pub kept: Kept,
    /// How the rows differ from training.
    pub findings: Findings,
}

impl Opened {
    /// The column that names the bags. Fails if they would not fit in memory.
    pub(super) fn bag_column(&self, bagging: &Bagging, options: &ReadOptions) -> Result<usize> {
        let header = &self.scanner.header;
        let rows: u64 = self.scanner.sources.iter().map(|(source, _)| source.likely_rows()).sum();
        let bytes = rows.saturating_mul(BYTES.0 + BYTES.1 * header.columns.len() as u64);
        let held = options.ceiling().check("a bag's rows may lie anywhere, so all are read at once", bytes);
        held.map_err(|problem| Error::table(&self.scanner.name, problem))?;
        let column = self.matching.find(header, &bagging.column).filter(|&at| at < header.columns.len());
        column.ok_or_else(|| header.lacks(&self.scanner.name, &bagging.column, "it names the model's bags"))
    }
}

impl Input {
    /// As [`Input::features`], for a schema of bags. A bag's rows may lie anywhere, so all are read at once.
    pub fn bags(&self, schema: &Schema, keep: &[String]) -> Result<BagFeatures> {
        let bagging = schema.bagging.as_ref().ok_or_else(|| Error::Options("the model has no bags".into()))?;
        let opened = self.open_for(schema)?;
        let (column, mut reader) =
            (opened.bag_column(bagging, &self.options)?, FeatureReader::new(&opened, schema, None, &self.options)?);
        let tasks = bagging.tasks.map(|feature| schema.feature_columns()[feature].to_owned());
        let names: Vec<String> = std::iter::once(bagging.column.clone()).chain(tasks).collect();
        let others = keep.iter().filter(|name| !names.contains(name));
        let keep: Vec<String> = names.iter().chain(others).cloned().collect();
        let kept = opened.kept_requests(&keep)?;
        let (mut wave, places) =
            opened.scanner.all(&[reader.requests(), vec![(column, Want::Words)], kept.clone()].concat())?;
        let kept = opened.kept(&mut wave, &keep, &kept)?;
        let words = wave.columns.pop().expect("each request gives a column").into_words();
        let (table, context) = (reader.table(wave, &places)?, opened.scanner.context(column, &self.options, &places));
        let (bags, sources) = BagColumn { words, context }.gather(schema, &table, bagging.tasks)?;
        Ok(BagFeatures { bags, sources, kept, findings: reader.findings() })
    }
}
