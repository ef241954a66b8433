//! Each row's strongest columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, LargeStringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use rarebag_explain::{Explainer, ROWS};
use rarebag_table::Table;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use crate::{Error, PredictOptions, Predictions, Result, data::shared};

/// Why a row has its score: `baseline`, the contributions of `strongest` and `rest` add up to it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reasons {
    /// The rare class's log-odds, the predicted class's against the others if there are several, or the number.
    pub score: f64,
    /// The score of a row of which nothing is known.
    pub baseline: f64,
    /// The columns that move the score most, either way, the strongest first.
    pub strongest: Vec<Reason>,
    /// What all other columns add.
    pub rest: f64,
}

/// One column's part in a score.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reason {
    /// The column's name.
    pub column: Arc<str>,
    /// The row's cell, unless it is empty.
    pub value: Option<String>,
    /// What it adds to the score.
    pub contribution: f64,
}

type Sum = fn(&Reasons) -> f64;

const SUMS: [(&str, Sum); 3] =
    [("other_contribution", |row| row.rest), ("baseline", |row| row.baseline), ("score", |row| row.score)];

fn reason_names(place: usize) -> [String; 3] {
    ["", "_value", "_contribution"].map(|suffix| format!("reason_{}{suffix}", place + 1))
}

impl Reasons {
    /// The cells of [`columns`] in this row.
    pub(crate) fn fields(&self) -> impl Iterator<Item = (String, Value)> + '_ {
        let strongest = self.strongest.iter().enumerate().flat_map(|(place, reason)| {
            let cells = [(&*reason.column).into(), reason.value.clone().into(), reason.contribution.into()];
            reason_names(place).into_iter().zip(cells)
        });
        strongest.chain(SUMS.map(|(name, value)| (name.to_owned(), value(self).into())))
    }
}

/// Three columns for each of `count` reasons, then the sums.
pub(crate) fn columns(rows: &[Reasons], count: usize) -> Vec<(String, ArrayRef)> {
    let mut columns = Vec::new();
    for place in 0..count {
        let reasons = rows.iter().map(|row| &row.strongest[place]);
        columns.extend(reason_names(place).into_iter().zip([
            shared(LargeStringArray::from_iter_values(reasons.clone().map(|reason| &reason.column))),
            shared(reasons.clone().map(|reason| reason.value.as_deref()).collect::<LargeStringArray>()),
            shared(Float64Array::from_iter_values(reasons.map(|reason| reason.contribution))),
        ]));
    }
    let sums = |value| shared(Float64Array::from_iter_values(rows.iter().map(value)));
    columns.extend(SUMS.map(|(name, value)| (name.to_owned(), sums(value))));
    columns
}

/// Explains the rows of some predictions.
pub(crate) struct Reasoner<'a> {
    model: &'a rarebag_model::Model,
    explainer: &'a Explainer,
    names: Vec<Arc<str>>,
    /// The head that explains each row, if there are several.
    heads: Option<Vec<u16>>,
    count: usize,
}

impl<'a> Reasoner<'a> {
    pub fn new(predictions: &'a Predictions, explainer: &'a Explainer, count: usize) -> Self {
        let names: Vec<_> = explainer.columns().iter().map(|name| name.as_str().into()).collect();
        let heads = (predictions.model.heads.len() > 1).then(|| predictions.classes()).flatten();
        Self { model: &predictions.model, explainer, count: count.min(names.len()), names, heads }
    }

    /// Explains `rows` on this thread. `cell(feature, row)` is a feature's value, and `text(column, row)` what the
    /// input holds in one of the explainer's columns.
    pub fn explain(
        &self,
        rows: std::ops::Range<usize>,
        cell: impl Fn(usize, usize) -> f32 + Sync,
        text: impl Fn(usize, usize) -> Option<String>,
    ) -> Vec<Reasons> {
        let head_of = |row: usize| self.heads.as_ref().map_or(0, |heads| usize::from(heads[row]));
        let mut order: Vec<usize> = rows.collect();
        order.sort_by_key(|&row| head_of(row));
        let mut found = Vec::with_capacity(order.len());
        for block in order.chunk_by(|&a, &b| head_of(a) == head_of(b)).flat_map(|rows| rows.chunks(ROWS)) {
            let cell = |feature, place: usize| cell(feature, block[place]);
            let explanation = self.explainer.explain(self.model, head_of(block[0]), block.len(), cell);
            for (place, &row) in block.iter().enumerate() {
                let parts = explanation.contributions(place).enumerate().collect();
                found.push((row, self.rank(explanation.baseline, parts, |column| text(column, row))));
            }
        }
        found.sort_by_key(|(row, _)| *row);
        found.into_iter().map(|(_, reasons)| reasons).collect()
    }

    fn rank(&self, baseline: f64, mut parts: Vec<(usize, f64)>, text: impl Fn(usize) -> Option<String>) -> Reasons {
        let sum = |parts: &[(usize, f64)]| parts.iter().fold(0.0, |sum, part| sum + part.1);
        let score = baseline + sum(&parts);
        parts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let (strongest, rest) = parts.split_at(self.count);
        let reason = |&(column, contribution): &(usize, f64)| Reason {
            column: self.names[column].clone(),
            value: text(column).map(|cell| cell.trim().to_owned()),
            contribution,
        };
        Reasons { score, baseline, strongest: strongest.iter().map(reason).collect(), rest: sum(rest) }
    }

    /// Explains a whole table on all threads. `cells` are the explainer's columns as the input holds them.
    pub fn explain_table(&self, table: &Table, cells: &[ArrayRef], options: &PredictOptions) -> Result<Vec<Reasons>> {
        const RUN: usize = 4 * ROWS;
        let format = FormatOptions::default();
        let runs = table.map_batches(|batch| {
            let std::ops::Range { start: first, end } = batch.rows();
            let run = |start: usize| {
                if options.cancel.is_cancelled() {
                    return Err(Error::Cancelled);
                }
                let texts = cells.iter().map(|cells| ArrayFormatter::try_new(cells, &format));
                let texts = texts.collect::<Result<Vec<_>, _>>()?;
                let text = |column: usize, row| Some(texts[column].value(row).to_string()).filter(|s| !s.is_empty());
                Ok(self.explain(start..end.min(start + RUN), |feature, row| batch.column(feature)[row - first], text))
            };
            batch.rows().into_par_iter().step_by(RUN).map(run).collect::<Vec<_>>()
        });
        Ok(runs.into_iter().flatten().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
