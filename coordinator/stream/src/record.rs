//! How the predictions have fared, in bounded memory. Each is judged as it was made, when its label comes.

use std::collections::VecDeque;

use rarebag_metrics::{Confusion, Metric, Metrics, Ranking, Sample, class_metrics};
use serde::{Deserialize, Serialize};

use crate::drift::Detector;
use crate::ensemble::{Classes, Decision};
use crate::intake::Step;

/// The most probabilities that are kept of each of two classes. Beyond that, every second one is, and so on.
const MOST_SCORES: usize = 1 << 19;
/// The most rows times classes from which the metrics of several classes are computed.
const MOST_CELLS: u64 = 1 << 23;
/// Neighbouring periods are joined when there would be more.
const MOST_PERIODS: usize = 200;

/// How one way of predicting did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The rows that it predicted.
    pub rows: u64,
    /// Those that it got right.
    pub right: u64,
    /// The rare rows that it called rare.
    pub caught: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, predicted: Option<u16>, class: u16, is_rare: bool) {
        self.rows += u64::from(predicted.is_some());
        self.right += u64::from(predicted == Some(class));
        self.caught += u64::from(predicted == Some(class) && is_rare);
    }

    fn join(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, right: self.right + other.right, caught: self.caught + other.caught }
    }

    /// The share of rows that it got right, if there were any.
    pub fn accuracy(&self) -> Option<f64> {
        (self.rows > 0).then(|| self.right as f64 / self.rows as f64)
    }

    /// Its F1, if there are two classes and it met a rare row or raised an alert.
    pub fn f1(&self) -> Option<f64> {
        let all = 2 * self.caught + self.rows - self.right;
        (all > 0).then(|| 2.0 * self.caught as f64 / all as f64)
    }
}

/// A run of labelled rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    /// The labelled rows of the stream up to its end.
    pub end: u64,
    /// The drifts that were noticed in it.
    pub drifts: u64,
    /// How the stream's predictions did.
    pub model: Tally,
    /// How it would have done to repeat the latest label.
    pub last_label: Tally,
    /// How the first ensemble would have done, never retrained. Empty unless asked for.
    pub frozen: Tally,
}

impl Period {
    /// This period and the next as one.
    #[must_use]
    pub fn join(self, next: Self) -> Self {
        Self {
            end: next.end,
            drifts: self.drifts + next.drifts,
            model: self.model.join(next.model),
            last_label: self.last_label.join(next.last_label),
            frozen: self.frozen.join(next.frozen),
        }
    }
}

/// What was said of a row when it came.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Verdict {
    model: Option<Decision>,
    last_label: Option<u16>,
    frozen: Option<u16>,
}

/// Every `2^halvings`-th probability of one class's rows.
#[derive(Default, Serialize, Deserialize)]
struct Thinned {
    seen: u64,
    halvings: u32,
    scores: Vec<f32>,
}

impl Thinned {
    #[inline]
    fn add(&mut self, score: f32) {
        if self.scores.len() == MOST_SCORES {
            (self.scores, self.halvings) = (self.scores.iter().copied().step_by(2).collect(), self.halvings + 1);
        }
        self.scores.extend((self.seen.trailing_zeros() >= self.halvings).then_some(score));
        self.seen += 1;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// Of the latest rows, whose labels may still come.
    verdicts: VecDeque<Verdict>,
    /// For each class, how often its rows were predicted as each.
    matrix: Vec<Vec<u64>>,
    scores: [Thinned; 2],
    closed: Vec<Period>,
    open: Period,
    /// The chunks in the open period. A closed one has `2^joinings`.
    open_chunks: u64,
    joinings: u32,
    detector: Detector,
}

impl Record {
    /// Notes a step's predictions, judges those that get their labels, and keeps the latest `waiting`.
    pub fn add(
        &mut self,
        step: &Step,
        model: &[Option<Decision>],
        frozen: &[Option<Decision>],
        (classes, waiting): (Classes, usize),
    ) {
        let first_row = step.first_row - self.verdicts.len() as u64;
        self.verdicts.extend(model.iter().zip(&step.last_labels).enumerate().map(|(row, (&model, &last_label))| {
            Verdict { model, last_label, frozen: frozen.get(row).copied().flatten().map(|(class, _)| class) }
        }));
        for &(row, class) in &step.labels {
            let Verdict { model: Some((predicted, score)), last_label, frozen } =
                self.verdicts[(row - first_row) as usize]
            else {
                continue;
            };
            let (is_rare, size) = (classes.rare == Some(class), usize::from(class.max(predicted)) + 1);
            if self.matrix.len() < size {
                self.matrix.resize(size, Vec::new());
                self.matrix.iter_mut().for_each(|counts| counts.resize(size, 0));
            }
            self.matrix[usize::from(class)][usize::from(predicted)] += 1;
            self.scores[usize::from(is_rare)].add(score);
            self.open.model.add(Some(predicted), class, is_rare);
            self.open.last_label.add(last_label, class, is_rare);
            self.open.frozen.add(frozen, class, is_rare);
        }
        self.open.end += step.labels.len() as u64;
        self.verdicts.drain(..self.verdicts.len().saturating_sub(waiting));
    }

    /// Ends a chunk, given the ensemble's error on each of its rows if there was an ensemble.
    pub fn end_chunk(&mut self, errors: Option<&[f32]>) {
        self.open.drifts += u64::from(errors.is_some_and(|errors| self.detector.see(errors)));
        self.open_chunks += 1;
        if self.open_chunks >= 1 << self.joinings {
            self.closed.push(self.open);
            (self.open, self.open_chunks) = (Period { end: self.open.end, ..Period::default() }, 0);
        }
        if self.closed.len() == MOST_PERIODS {
            (self.closed, self.joinings) =
                (self.closed.chunks(2).map(|pair| pair[0].join(pair[1])).collect(), self.joinings + 1);
        }
    }

    /// The periods so far. A last one that has barely begun is joined to the one before.
    pub fn timeline(&self) -> Vec<Period> {
        let mut periods = self.closed.clone();
        let is_short = |last: &mut Period| 2 * self.open.model.rows < last.model.rows || self.open.model.rows == 0;
        let last = periods.pop_if(is_short).map_or(self.open, |last| last.join(self.open));
        periods.push(last);
        periods
    }

    /// The metrics of all judged predictions. With several classes there are only those of decisions.
    pub fn metrics(&self, classes: Classes) -> Metrics {
        match classes.rare.map(usize::from) {
            _ if self.matrix.is_empty() => Metrics::new(),
            Some(rare) if classes.count == 2 => {
                let (mut metrics, mut decided) = (self.ranking().metrics(0.5), Confusion::default());
                for (class, counts) in self.matrix.iter().enumerate() {
                    for (predicted, &count) in counts.iter().enumerate() {
                        *match (class == rare, predicted == rare) {
                            (true, true) => &mut decided.caught,
                            (true, false) => &mut decided.missed,
                            (false, true) => &mut decided.false_alarms,
                            (false, false) => &mut decided.passed,
                        } += count as f64;
                    }
                }
                metrics.extend(decided.metrics());
                metrics
            }
            _ => self.class_metrics(),
        }
    }

    fn ranking(&self) -> Ranking {
        let rows = self.scores.iter().zip([false, true]).flat_map(|(class, is_rare)| {
            let weight = class.seen as f32 / class.scores.len() as f32;
            class.scores.iter().map(move |&score| (f64::from(score), (is_rare, weight)))
        });
        let (scores, (is_rare, weights)): (Vec<f64>, (Vec<bool>, Vec<f32>)) = rows.unzip();
        Ranking::new(&scores, &is_rare, Sample { weights: Some(&weights), units: None })
    }

    /// Each cell of the matrix becomes rows that weigh as much together, so only the intervals feel the limit.
    fn class_metrics(&self) -> Metrics {
        let classes = self.matrix.len();
        let together = (self.matrix.iter().flatten().sum::<u64>() * classes as u64).div_ceil(MOST_CELLS);
        let (mut labels, mut predictions, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (class, counts) in (0u16..).zip(&self.matrix) {
            for (predicted, &count) in counts.iter().enumerate() {
                let rows = labels.len() + count.div_ceil(together) as usize;
                weights.resize(rows, count as f32 / (rows - labels.len()) as f32);
                labels.resize(rows, class);
                predictions.resize(rows, predicted);
            }
        }
        let votes = |class: usize| predictions.iter().map(|&predicted| f64::from(predicted == class)).collect();
        let votes: Vec<Vec<f64>> = (0..classes).map(votes).collect();
        let mut metrics = class_metrics(&votes, &labels, Sample { weights: Some(&weights), units: None });
        metrics.retain(|metric, _| !metric.is_loss() && ![Metric::AveragePrecision, Metric::RocAuc].contains(metric));
        metrics
    }
}
