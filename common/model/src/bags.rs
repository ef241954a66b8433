//! Models of bags. Their members read one row for each bag: its summary, and then each detector's score.

use rarebag_bags::{BagMachine, BagRows};
use rarebag_table::{Bagging, Dataset, Table};
use serde::{Deserialize, Serialize};

use crate::{Model, Scorer};

/// About this many cells of summaries are held at a time while rows are scored alone.
const RUN_CELLS: usize = 1 << 22;

/// A machine whose score for a bag is a feature of that bag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detector {
    /// Whether it reads the bag's summary rather than its rows.
    pub reads_summary: bool,
    /// The machine.
    pub machine: BagMachine,
}

impl Model {
    pub(crate) fn detectors_fit(&self, bagging: &Bagging) -> bool {
        self.detectors.iter().all(|Detector { reads_summary, machine }| {
            let columns = if *reads_summary { bagging.statistics.len() } else { self.schema.features.len() };
            machine.is_valid(columns, self.schema.tasks().len().max(1))
        })
    }
}

impl<M: std::borrow::Borrow<Model> + Sync> Scorer<M> {
    /// As [`Self::predict`], for each row of a dataset, which may be a bag.
    pub fn predict_dataset(&self, data: &Dataset) -> Vec<f64> {
        data.bags.as_ref().map_or_else(|| self.predict(&data.table), |bags| self.predict_bags(&bags.rows))
    }

    /// As [`Self::predict`], for each bag.
    ///
    /// # Panics
    /// The model is not one of bags.
    pub fn predict_bags(&self, bags: &BagRows) -> Vec<f64> {
        let Model { schema, detectors, .. } = self.model();
        let bagging = schema.bagging.as_ref().expect("a model of bags");
        let summaries = bags.summarised(&bagging.statistics);
        let score =
            |detector: &Detector| detector.machine.score(if detector.reads_summary { &summaries } else { bags });
        let columns = bagging.columns(&summaries).into_iter().chain(detectors.iter().map(score));
        self.predict(&Table::from_columns(bags.count(), columns.collect()))
    }

    /// As [`Self::predict_bags`], with every row as a bag of its own, for one run of rows after another.
    pub fn predict_instances<'a>(&'a self, bags: &'a BagRows) -> impl Iterator<Item = Vec<f64>> + 'a {
        let width = self.model().schema.bagging.as_ref().map_or(1, |bagging| bagging.statistics.len());
        bags.apart(RUN_CELLS.div_ceil(width)).map(|run| self.predict_bags(&run))
    }
}
