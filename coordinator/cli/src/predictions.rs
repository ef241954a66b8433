//! Scored rows, as numbers, as Arrow columns and as JSON.

use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, RecordBatch};
use arrow_buffer::ScalarBuffer;
use ndarray::ArrayView2;
use rarebag_metrics::most_probable;
use rarebag_model::Objective;
use rarebag_table::Findings;
use serde_json::{Map, Value};

use crate::{Model, Reasons, Result, data::shared, model::Stored, reasons};

/// One result for each input row, in order.
pub struct Predictions {
    pub(crate) model: Stored,
    /// One value per head, row by row.
    values: ScalarBuffer<f64>,
    /// The columns that [`crate::PredictOptions::keep`] asked for.
    pub kept: Vec<(String, ArrayRef)>,
    /// One for each row, if [`crate::PredictOptions::explain`] asked for them.
    pub reasons: Vec<Reasons>,
    /// How many reasons each row has. A table of no rows still needs its columns.
    reason_count: Option<usize>,
    /// How the rows differ from the training table.
    pub findings: Findings,
}

impl Predictions {
    pub(crate) fn new(model: &Model, values: Vec<f64>, kept: Vec<(String, ArrayRef)>) -> Self {
        let (reasons, reason_count, findings) = Default::default();
        Self { model: model.stored.clone(), values: values.into(), kept, reasons, reason_count, findings }
    }

    pub(crate) fn explain(&mut self, reasons: Vec<Reasons>, count: usize) {
        (self.reasons, self.reason_count) = (reasons, Some(count));
    }

    /// Joins one or more runs of rows.
    pub(crate) fn join(mut parts: Vec<Self>, findings: Findings) -> Result<Self> {
        let keep = |(index, (name, _)): (usize, &(String, ArrayRef))| {
            let runs: Vec<&dyn Array> = parts.iter().map(|part| &*part.kept[index].1).collect();
            Ok((name.clone(), arrow_select::concat::concat(&runs)?))
        };
        let kept = parts[0].kept.iter().enumerate().map(keep).collect::<Result<_>>()?;
        let values = parts.iter().map(|part| &part.values[..]).collect::<Vec<_>>().concat().into();
        let reasons = parts.iter_mut().flat_map(|part| std::mem::take(&mut part.reasons)).collect();
        Ok(Self { values, kept, reasons, findings, ..parts.swap_remove(0) })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.model.heads.len()
    }

    /// One row per input row: the rare class's probability, each class's if there are several, or the number.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.rows(), self.model.heads.len()), &self.values).expect("rows are whole")
    }

    /// Each row's predicted class, as an index into the label's classes. `None` for numbers and anomalies.
    pub fn classes(&self) -> Option<Vec<u16>> {
        match &self.model.objective {
            &Objective::TwoClasses { rare, ref choice, .. } => {
                Some(self.values.iter().map(|&value| if value >= choice.threshold { rare } else { 1 - rare }).collect())
            }
            Objective::Classes => {
                let rows = self.values.chunks(self.model.heads.len());
                Some(rows.map(|row| most_probable(row.iter().copied()) as u16).collect())
            }
            Objective::Regression { .. } | Objective::Anomaly { .. } => None,
        }
    }

    /// Whether each row is an anomaly, if the model was trained on one class.
    pub fn anomalies(&self) -> Option<Vec<bool>> {
        let Objective::Anomaly { threshold } = self.model.objective else { return None };
        Some(self.values.iter().map(|&score| score >= threshold).collect())
    }

    /// What `rarebag predict` writes: the kept columns, `prediction`, the probabilities, and the reasons.
    pub fn columns(&self) -> Vec<(String, ArrayRef)> {
        let mut columns = self.kept.clone();
        columns.extend(self.classes().map(|codes| (PREDICTION.to_owned(), self.model.schema.label.array(&codes))));
        columns.extend(self.anomalies().map(|flags| (ANOMALY.to_owned(), shared(BooleanArray::from(flags)))));
        for (name, values) in value_names(&self.model).into_iter().zip(self.values().columns()) {
            let values = if self.model.heads.len() == 1 { self.values.clone() } else { values.to_vec().into() };
            columns.push((name, shared(Float64Array::new(values, None))));
        }
        columns.extend(self.reason_count.into_iter().flat_map(|count| reasons::columns(&self.reasons, count)));
        columns
    }

    /// [`Predictions::columns`] as a record batch.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter(self.columns())?)
    }

    /// Each row as a JSON object with the names of [`Predictions::columns`], apart from the kept ones.
    pub fn json_rows(&self) -> impl Iterator<Item = Map<String, Value>> + '_ {
        let (names, classes, anomalies) = (value_names(&self.model), self.classes(), self.anomalies());
        self.values.chunks(names.len()).enumerate().map(move |(row, values)| {
            let class = classes.as_ref().map(|codes| (PREDICTION.to_owned(), self.model.schema.label.json(codes[row])));
            let anomaly = anomalies.as_ref().map(|flags| (ANOMALY.to_owned(), flags[row].into()));
            let values = names.iter().cloned().zip(values.iter().map(|&value| value.into()));
            let reasons = self.reasons.get(row).into_iter().flat_map(Reasons::fields);
            class.or(anomaly).into_iter().chain(values).chain(reasons).collect()
        })
    }
}

pub(crate) const PREDICTION: &str = "prediction";
pub(crate) const ANOMALY: &str = "anomaly";

/// The output column of each head.
pub(crate) fn value_names(model: &rarebag_model::Model) -> Vec<String> {
    match model.objective {
        Objective::TwoClasses { .. } => vec!["probability".to_owned()],
        Objective::Classes => model.schema.label.classes.iter().map(|class| format!("probability_{class}")).collect(),
        Objective::Regression { .. } => vec![PREDICTION.to_owned()],
        Objective::Anomaly { .. } => vec!["anomaly_score".to_owned()],
    }
}
