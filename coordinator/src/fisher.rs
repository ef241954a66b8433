//! Training on kernel Fisher features.
//!
//! The features are fitted to the labels, so on their own training rows they look better than they are. Members
//! therefore learn from features that left each row's fold out, and the model stores those of all rows.

use rarebag_kernel::{Fisher, FoldedRows, thin};
use rarebag_machine::Machine;
use rarebag_model::{Model, fisher_schema};
use rarebag_table::{Dataset, Table, Target};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{
    Dispatcher, Settings, TrainError,
    folds::Split,
    job::{Job, Stream},
    resample::{cells, text_columns},
};

const MOST_ROWS: usize = 16_384;
/// Scoring a row takes one kernel value for each.
const MOST_LANDMARKS: usize = 512;
/// The rows gathered at a time to be given their features.
const RUN: usize = 1 << 14;

/// What the members read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Features {
    /// The table's columns.
    #[default]
    Columns,
    /// Kernel Fisher features alone: one fewer than there are classes.
    Fisher,
    /// Those, and the columns.
    Both,
}

impl Features {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// About the memory that they add to a job: the scatters, the rows being encoded, and the members' table.
    pub(crate) fn bytes(self, rows: f64, width: f64) -> f64 {
        let fitting = 12.0 * 8.0 * rows.min(MOST_LANDMARKS as f64).powi(2) + 16.0 * rows.min(MOST_ROWS as f64) * width;
        match self {
            Self::Columns => 0.0,
            Self::Fisher => fitting + 60.0 * rows,
            Self::Both => fitting + (60.0 + 4.0 * width) * rows,
        }
    }

    pub(crate) fn check(self, data: &Dataset) -> Result<(), TrainError> {
        let refuse = |fault: bool, reason: &str| TrainError::refuse(fault && !self.is_default(), "--features", reason);
        let classes = if let Target::Classes { names, .. } = &data.target { names.len() } else { 0 };
        let most = Fisher::MOST_CLASSES;
        let reason = format!("needs a label with 2 to {most} classes, since Fisher features separate classes");
        refuse(!(2..=most).contains(&classes), &reason)?;
        refuse(data.bags.is_some(), "does not apply with --bag")
    }
}

/// As [`crate::train`], for a job whose settings have been checked.
pub fn train(job: &Job, dispatcher: &mut Dispatcher) -> Result<Model, TrainError> {
    let (data, settings) = (job.data, job.settings);
    let Target::Classes { codes, .. } = &data.target else { unreachable!("the label was checked") };
    let fisher = fit(job, codes);
    let stored = fisher.project(Fisher::ALL_FOLDS).machines;
    let mut columns = vec![vec![0.0; job.rows()]; stored.len()];
    let parts: Vec<_> = splits(job).into_par_iter().map(|split| left_out(job, &fisher, split)).collect();
    for (rows, features) in parts {
        for (column, feature) in columns.iter_mut().zip(features) {
            rows.iter().zip(feature).for_each(|(&row, value)| column[row as usize] = value);
        }
    }
    let keeps_columns = settings.features == Features::Both;
    if keeps_columns {
        columns.extend(data.table.gather(&Vec::from_iter(0..job.rows()), |_, values| values));
    }
    let schema = fisher_schema(&data.schema, stored.len(), keeps_columns);
    let transformed = Dataset { schema, table: Table::from_columns(job.rows(), columns), ..data.clone() };
    let inner = crate::train(&transformed, &Settings { features: Features::Columns, ..settings.clone() }, dispatcher)?;
    let settings = serde_json::to_value(settings).expect("settings are plain data");
    Ok(Model { schema: data.schema.clone(), settings, fisher: stored, ..inner })
}

fn fit(job: &Job, codes: &[u16]) -> Fisher {
    let seed = job.seed(Stream::Pilot);
    let (rows, counts): (Vec<u32>, Vec<f32>) = thin(codes, MOST_ROWS, seed).into_iter().unzip();
    let each = || rows.iter().map(|&row| row as usize);
    let classes: Vec<u16> = each().map(|row| codes[row]).collect();
    let weights: Vec<f32> =
        each().zip(counts).map(|(row, count)| job.weight(row) * count / job.presence(row)).collect();
    let fold_of = |row| (0..16).find(|fold| job.folds.holds(1 << fold, row)).unwrap_or(0);
    let (folds, cells, text) = (Vec::from_iter(each().map(fold_of)), cells(job.data, &rows), text_columns(job.data));
    let rows = FoldedRows { cells: cells.view(), text: &text, classes: &classes, weights: &weights, folds: &folds };
    Fisher::fit(rows, MOST_LANDMARKS, !seed)
}

/// Splits that judge every row once. In time order, no judged fold shapes the features of an earlier one.
fn splits(job: &Job) -> Vec<Split> {
    let mut splits: Vec<Split> = (0..job.folds.splits()).map(|index| job.folds.split(index)).collect();
    let (early, late) = splits.iter().fold((u16::MAX, 0), |(fit, judged), one| (fit & one.fit, judged | one.judged));
    let others = (0..16).map(|fold| 1 << fold).filter(|fold| late & fold == 0 && job.folds.is_timed());
    splits.extend(others.map(|judged| Split { fit: early & !judged, judged }));
    splits
}

/// The rows that a split judges, and their features from the rows that it fits.
fn left_out(job: &Job, fisher: &Fisher, split: Split) -> (Vec<u32>, Vec<Vec<f32>>) {
    let rows: Vec<u32> = (0..job.rows() as u32).filter(|&row| job.folds.holds(split.judged, row as usize)).collect();
    let machines: Vec<Machine> = if rows.is_empty() { Vec::new() } else { fisher.project(split.fit).machines };
    let mut features = vec![Vec::new(); machines.len()];
    for cells in rows.chunks(RUN).map(|run| cells(job.data, run)) {
        features.iter_mut().zip(&machines).for_each(|(feature, machine)| feature.extend(machine.score(cells.view())));
    }
    (rows, features)
}
