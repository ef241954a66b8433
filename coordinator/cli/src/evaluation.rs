//! How a model does on labelled rows.

use std::fmt;

use rarebag_coordinator::copies;
use rarebag_metrics::{
    Confusion, Curve, Digest, Expected, Metrics, Ranking, Sample, Standing, class_metrics, most_probable,
    regression_metrics,
};
use rarebag_model::Objective;
use rarebag_table::{Dataset, Findings, Memory, Target};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Data, Error, Model, Predictions, Result,
    summary::text::{self, Grid, amount, percent, plain},
};

/// The memory that measuring takes for each row, for each of its values, and for its place in each ranking.
const ROW_BYTES: usize = 40;
const VALUE_BYTES: usize = 24;
const RANKING_BYTES: usize = 72;
/// What the program and a reader may take, however few rows are read at a time.
const READING_BYTES: u64 = 90_000_000;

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
    /// Scores labelled rows, and measures the result. If their scores do not all fit in memory, some stand for others.
    pub fn evaluate(&self, data: &Data) -> Result<Evaluation> {
        if matches!(self.stored.objective, Objective::Anomaly { .. }) {
            return Err(Error::OneClass);
        }
        let (objective, heads) = (&self.stored.objective, self.stored.heads.len());
        let capacity = capacity(data.0.memory(), heads);
        let mut digest = Digest::new(heads, capacity, |values, truth| standing(objective, values, truth));
        let mut chance_of_a_match = None;
        let mut findings = data.0.stream_labelled(self.schema(), Some(&self.used), |rows| {
            let truths = match &rows.target {
                Target::Classes { codes, .. } => &codes.iter().map(|&code| code.into()).collect(),
                Target::Values(values) => values,
            };
            // As in training, a unit is a group, or else the copies of a row.
            let contents = rows.groups.is_none().then(|| {
                chance_of_a_match.get_or_insert_with(|| copies::chance_of_a_match(&rows.table, 1e-12));
                copies::contents(&rows.table)
            });
            let sample = Sample { units: rows.groups.as_deref().or(contents.as_deref()), ..sample_of(&rows) };
            digest.add(&self.scorer().predict_dataset(&rows), truths, sample);
        })?;
        let ((weights, units), Digest { values, truths, rows, .. }) = (digest.take_sample(), digest);
        if truths.len() < rows {
            findings.notes.push(format!(
                "to fit in {}, {} weighted rows stand for all {}: counts of decisions are exact, other metrics are \
                 close, and intervals are wider",
                data.0.memory(),
                amount(truths.len() as f64),
                amount(rows as f64),
            ));
        }
        let target = match &self.schema().label.classes[..] {
            [] => Target::Values(truths),
            names => {
                Target::Classes { names: names.to_vec(), codes: truths.into_iter().map(|code| code as u16).collect() }
            }
        };
        let units = units.filter(|_| chance_of_a_match.is_none_or(|chance| chance * (rows as f64) < 1.0));
        let sample = Sample { weights: Some(&weights), units: units.as_deref() };
        Ok(Evaluation { rows, ..measure_rows(&Predictions::new(self, values, Vec::new()), &target, sample, findings) })
    }
}

/// How many scored rows can be held and measured. Half of `ceiling` is left for reading, or more if it is low.
fn capacity(ceiling: Memory, heads: usize) -> usize {
    // Classes are ranked side by side.
    let rankings = heads.min(rayon::current_num_threads());
    let room = ceiling.bytes().saturating_sub(READING_BYTES).clamp(ceiling.bytes() / 8, ceiling.bytes() / 2);
    (room / (ROW_BYTES + VALUE_BYTES * heads + RANKING_BYTES * rankings) as u64) as usize
}

/// Rows stand for each other only if they have the same label and decision, so that the counts of those stay exact.
fn standing(objective: &Objective, values: &[f64], truth: f64) -> Standing {
    let (decided, error) = match objective {
        Objective::TwoClasses { rare, choice, .. } => {
            (usize::from(values[0] >= choice.threshold), if truth == f64::from(*rare) { -values[0] } else { values[0] })
        }
        Objective::Regression { fences } => {
            return Standing { stratum: fences.is_rare(truth).into(), error: (values[0] - truth).abs() };
        }
        _ => (most_probable(values.iter().copied()), -values[truth as usize]),
    };
    Standing { stratum: (truth as u32) << 16 | decided as u32, error }
}

fn sample_of(dataset: &Dataset) -> Sample<'_> {
    Sample { weights: dataset.weights.as_deref(), units: dataset.groups.as_deref() }
}

pub(crate) fn measure(predictions: &Predictions, dataset: &Dataset, findings: Findings) -> Evaluation {
    measure_rows(predictions, &dataset.target, sample_of(dataset), findings)
}

fn measure_rows(predictions: &Predictions, target: &Target, sample: Sample, findings: Findings) -> Evaluation {
    let (metrics, rare, threshold, confusion, observed, classes, curve, fit) = Default::default();
    let (rows, has_bags) = (predictions.rows(), predictions.model.schema.bagging.is_some());
    let mut result =
        Evaluation { rows, metrics, rare, threshold, confusion, observed, classes, findings, has_bags, curve, fit };
    let values: Vec<Vec<f64>> = predictions.values().columns().into_iter().map(|column| column.to_vec()).collect();
    let label = &predictions.model.schema.label;
    match (&predictions.model.objective, target) {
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
            result.fit = fit_of(&values[0], actual, sample);
        }
        _ => unreachable!("a valid model's label agrees with its objective"),
    }
    result
}

fn fit_of(predicted: &[f64], actual: &[f64], sample: Sample) -> Vec<(f64, f64)> {
    const RUNS: f64 = 30.0;
    const FEWEST_ROWS: usize = 5;
    let weight = |row: usize| sample.weights.map_or(1.0, |weights| f64::from(weights[row]));
    let mut rows: Vec<[f64; 3]> = (0..actual.len()).map(|row| [predicted[row], actual[row], weight(row)]).collect();
    rayon::slice::ParallelSliceMut::par_sort_by(&mut rows[..], |a, b| a[0].total_cmp(&b[0]));
    let (share, mut runs) = (rows.iter().map(|row| row[2]).sum::<f64>() / RUNS, Vec::<([f64; 3], usize)>::new());
    for [predicted, actual, weight] in rows {
        if runs.last().is_none_or(|(sums, count)| sums[2] >= share && *count >= FEWEST_ROWS) {
            runs.push(([0.0; 3], 0));
        }
        let (sums, count) = runs.last_mut().expect("a run was begun");
        (*sums, *count) = ([sums[0] + weight * predicted, sums[1] + weight * actual, sums[2] + weight], *count + 1);
    }
    runs.into_iter().map(|(sums, _)| (sums[0] / sums[2], sums[1] / sums[2])).collect()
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
