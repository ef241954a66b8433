//! How a model does on labelled rows.

use std::fmt;

use rarebag_metrics::{Confusion, Curve, Expected, Metrics, Ranking, Sample, class_metrics, regression_metrics};
use rarebag_model::Objective;
use rarebag_table::{Dataset, Findings, Labelled, Target};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Data, Error, Model, Predictions, Result,
    summary::text::{self, Grid, amount, percent, plain},
};

/// What `rarebag evaluate` prints. Rows count by the model's weight column, if the table has it.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The labelled rows, or bags.
    pub rows: usize,
    /// Each metric with its 95% interval.
    pub metrics: Metrics,
    /// The rare one of two classes.
    pub rare: Option<Value>,
    /// The probability from which it was predicted.
    pub threshold: Option<f64>,
    /// The decisions at that threshold.
    pub confusion: Option<Confusion>,
    /// Their recall, precision and share of alerts, with intervals.
    pub observed: Option<Expected>,
    /// Each class against the others, if there are several.
    pub classes: Vec<ClassResult>,
    /// How the rows differ from the training table.
    pub findings: Findings,
    #[serde(skip)]
    has_bags: bool,
    #[serde(skip)]
    pub(crate) curve: Option<Curve>,
    /// For regression, the mean predicted and actual value in runs of rows of similar prediction.
    #[serde(skip)]
    pub(crate) fit: Vec<(f64, f64)>,
}

/// One of several classes against the others.
#[derive(Clone, Debug, Serialize)]
pub struct ClassResult {
    /// The class.
    pub class: Value,
    /// The decisions, with this class as the rare one.
    pub confusion: Confusion,
}

impl Model {
    /// Scores labelled rows, and measures the result.
    pub fn evaluate(&self, data: &Data) -> Result<Evaluation> {
        if matches!(self.stored.objective, Objective::Anomaly { .. }) {
            return Err(Error::OneClass);
        }
        let Labelled { dataset, findings } = data.0.labelled(self.schema(), Some(&self.used))?;
        let predictions = Predictions::new(self, self.scorer().predict_dataset(&dataset), Vec::new());
        Ok(measure(&predictions, &dataset, findings))
    }
}

pub(crate) fn measure(predictions: &Predictions, dataset: &Dataset, findings: Findings) -> Evaluation {
    let (metrics, rare, threshold, confusion, observed, classes, curve, fit) = Default::default();
    let (rows, has_bags) = (predictions.rows(), predictions.model.schema.bagging.is_some());
    let mut result =
        Evaluation { rows, metrics, rare, threshold, confusion, observed, classes, findings, has_bags, curve, fit };
    let sample = Sample { weights: dataset.weights.as_deref(), units: dataset.groups.as_deref() };
    let values: Vec<Vec<f64>> = predictions.values().columns().into_iter().map(|column| column.to_vec()).collect();
    let label = &predictions.model.schema.label;
    match (&predictions.model.objective, &dataset.target) {
        (Objective::TwoClasses { rare, choice, .. }, Target::Classes { codes, .. }) => {
            let is_rare: Vec<bool> = codes.iter().map(|code| code == rare).collect();
            let ranking = Ranking::new(&values[0], &is_rare, sample);
            (result.metrics, result.curve) =
                rayon::join(|| ranking.metrics(choice.threshold), || Some(ranking.curve()));
            (result.rare, result.threshold) = (Some(label.json(*rare)), Some(choice.threshold));
            result.observed = Some(ranking.observed(choice.threshold));
            result.confusion = result.observed.map(|observed| observed.confusion);
        }
        (Objective::Classes, Target::Classes { codes, .. }) => {
            result.metrics = class_metrics(&values, codes, sample);
            let each = Confusion::of_classes(&predictions.classes().unwrap_or_default(), codes, values.len(), sample);
            let class = |(code, confusion)| ClassResult { class: label.json(code), confusion };
            result.classes = (0..).zip(each).map(class).collect();
        }
        (Objective::Regression { fences }, Target::Values(actual)) => {
            result.metrics = regression_metrics(&values[0], actual, *fences, sample);
            result.fit = fit_of(&values[0], actual);
        }
        _ => unreachable!("a valid model's label agrees with its objective"),
    }
    result
}

fn fit_of(predicted: &[f64], actual: &[f64]) -> Vec<(f64, f64)> {
    const RUNS: usize = 30;
    let mut pairs: Vec<(f64, f64)> = predicted.iter().copied().zip(actual.iter().copied()).collect();
    rayon::slice::ParallelSliceMut::par_sort_by(&mut pairs[..], |a, b| a.0.total_cmp(&b.0));
    let mean = |run: &[(f64, f64)]| {
        let (predicted, actual) = run.iter().fold((0.0, 0.0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
        (predicted / run.len() as f64, actual / run.len() as f64)
    };
    pairs.chunks(pairs.len().div_ceil(RUNS).max(5)).map(mean).collect()
}

impl Evaluation {
    pub(crate) fn class_grid(&self) -> Grid {
        let row = |ClassResult { class, confusion }: &ClassResult| {
            let counts = [confusion.caught + confusion.missed, confusion.caught, confusion.false_alarms].map(amount);
            let shares = [confusion.recall(), confusion.precision()].map(percent);
            [plain(class)].into_iter().chain(counts).chain(shares).collect()
        };
        Grid::new(
            &["class", text::unit(self.has_bags), "caught", "false alarms", "recall", "precision"],
            self.classes.iter().map(row),
        )
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (title, unit) = (if self.has_bags { "Bags" } else { "Rows" }, text::unit(self.has_bags));
        writeln!(f, "{title:<10}{}\n{}", amount(self.rows as f64), text::metric_grid(&self.metrics))?;
        if let (Some(rare), Some(threshold), Some(confusion)) = (&self.rare, self.threshold, &self.confusion) {
            writeln!(f, "Threshold {}\n  {}", text::number(threshold), text::verdict(rare, confusion, unit))?;
        }
        if !self.classes.is_empty() {
            write!(f, "Classes\n{}", self.class_grid())?;
        }
        Ok(())
    }
}
