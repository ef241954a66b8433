//! Rows in order of score: the exact curve, and every two-class metric.

use rarebag_numeric::math::ln;
use rayon::prelude::*;

use crate::{
    Confusion, Curve, Estimate, Expected, Metric, Metrics, Point, Sample,
    confusion::Rates,
    curve::Landmarks,
    estimate::Surprise,
    sample::{Mass, Mean, Term, UnitSums},
};

#[derive(Clone, Copy)]
struct Row {
    score: f64,
    weight: f32,
    bucket: u16,
    rare: bool,
}

impl Row {
    /// The weight that the row adds to the rare class and to the abundant one.
    #[inline]
    fn weights(&self) -> (f64, f64) {
        if self.rare { (self.weight.into(), 0.0) } else { (0.0, self.weight.into()) }
    }
}

/// Scored rows of two classes, sorted once.
pub struct Ranking {
    /// From the highest score down.
    rows: Vec<Row>,
    rare: Mass,
    abundant: Mass,
}

/// The loss of giving the true class this probability, clipped as scikit-learn clips it.
pub(crate) fn log_loss(probability: f64) -> f64 {
    -ln(probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON))
}

impl Ranking {
    /// Ranks rows by `scores`, which are finite. Losses and calibration take them as probabilities of being rare.
    pub fn new(scores: &[f64], rare: &[bool], sample: Sample) -> Self {
        assert_eq!(scores.len(), rare.len());
        // Bare integers sort several times faster than rows, so the row's number replaces a score's last bits.
        let number_mask = scores.len().next_power_of_two() as u64 - 1;
        let descending = |score: f64| {
            let bits = (score + 0.0).to_bits();
            if bits >> 63 == 0 { !bits ^ (1 << 63) } else { bits }
        };
        let mut keys: Vec<u64> =
            (0..).zip(scores).map(|(row, &score)| descending(score) & !number_mask | row).collect();
        keys.par_sort_unstable();
        let row_of = |key: &u64| {
            let row = (key & number_mask) as usize;
            Row { score: scores[row], weight: sample.weight(row), bucket: sample.bucket(row), rare: rare[row] }
        };
        let mut rows: Vec<Row> = keys.par_iter().with_min_len(1 << 13).map(row_of).collect();
        for close in rows.chunk_by_mut(|a, b| descending(a.score) ^ descending(b.score) <= number_mask) {
            close.sort_by_key(|row| descending(row.score));
        }
        let (mut rare, mut abundant) = (Mass::new(), Mass::new());
        for row in &rows {
            if row.rare { &mut rare } else { &mut abundant }.add(row.bucket, row.weight.into());
        }
        Self { rows, rare, abundant }
    }

    /// Each run of tied rows, with its rare and its abundant weight.
    fn ties(&self) -> impl DoubleEndedIterator<Item = (&[Row], f64, f64)> {
        self.rows.chunk_by(|a, b| a.score == b.score).map(|tie| {
            let (rare, abundant) =
                tie.iter().map(Row::weights).fold((0.0, 0.0), |sum, add| (sum.0 + add.0, sum.1 + add.1));
            (tie, rare, abundant)
        })
    }

    fn total(&self) -> f64 {
        self.rare.weight() + self.abundant.weight()
    }

    fn rare_trials(&self) -> f64 {
        self.rare.weight() / self.rare.grain()
    }

    /// scikit-learn's `average_precision_score`; `None` with no rare row.
    pub fn average_precision(&self) -> Option<Estimate> {
        if self.rare.rows == 0 {
            return None;
        }
        // A row changes the precision at every rare row that it ties with or outscores: `later` sums those slopes.
        let (mut caught, mut alerts, mut sum, mut later) = (0.0, 0.0, 0.0, (0.0, 0.0));
        let mut steps = Vec::new();
        let mut end = 0;
        for (tie, rare, abundant) in self.ties() {
            caught += rare;
            alerts += rare + abundant;
            end += tie.len();
            if rare > 0.0 {
                sum += rare * (caught / alerts);
                steps.push((end, caught / alerts, rare / alerts));
            }
        }
        let value = (sum / caught).min(1.0);
        let mut influence = UnitSums::new();
        for (at, &(end, precision, share)) in steps.iter().enumerate().rev() {
            later = (later.0 + share * (1.0 - precision), later.1 - share * precision);
            for row in &self.rows[at.checked_sub(1).map_or(0, |before| steps[before].0)..end] {
                let slope = if row.rare { precision - value + later.0 } else { later.1 };
                influence.add(row.bucket, f64::from(row.weight) * slope);
            }
        }
        // Slopes miss how a few rare rows move each other's precision, a term that falls with the square of their count.
        let trials = self.rare_trials();
        let variance = influence.squares.max(0.0) / (caught * caught) + 4.0 * value * (1.0 - value) / (trials * trials);
        let [below, above] = [0.0, 1.0].map(|value| Surprise { value, trials });
        Some(Estimate::of_mean(value, variance, below, above))
    }

    /// scikit-learn's `roc_auc_score`; `None` unless both classes have rows.
    pub fn roc_auc(&self) -> Option<Estimate> {
        let pairs = self.rare.weight() * self.abundant.weight();
        if pairs == 0.0 {
            return None;
        }
        let (mut caught, mut won) = (0.0, 0.0);
        for (_, rare, abundant) in self.ties() {
            won += abundant * (caught + rare / 2.0);
            caught += rare;
        }
        let value = (won / pairs).min(1.0);
        // DeLong's placements: the pairs that a row wins, less those that an average row would.
        let (mut caught, mut passed, mut influence) = (0.0, self.abundant.weight(), UnitSums::new());
        for (tie, rare, abundant) in self.ties() {
            let of_rare = passed - abundant / 2.0 - value * self.abundant.weight();
            let of_abundant = caught + rare / 2.0 - value * self.rare.weight();
            for row in tie {
                influence.add(row.bucket, f64::from(row.weight) * if row.rare { of_rare } else { of_abundant });
            }
            caught += rare;
            passed -= abundant;
        }
        // The rare rows that a small sample lacks are those that look like any other row, half way down the list.
        let trials = self.rare_trials().min(self.abundant.weight() / self.abundant.grain());
        let [below, above] = [(value - 0.5).max(0.0), (value + 0.5).min(1.0)].map(|value| Surprise { value, trials });
        Some(Estimate::of_mean(value, influence.squares.max(0.0) / (pairs * pairs), below, above))
    }

    fn mean(&self, loss: impl Fn(f64) -> f64 + Sync) -> Mean {
        let term = |row: &Row| {
            let value = loss(if row.rare { row.score } else { 1.0 - row.score });
            Term { value, weight: row.weight, bucket: row.bucket }
        };
        Mean::of(&self.rows.par_iter().with_min_len(1 << 13).map(term).collect::<Vec<_>>())
    }

    /// Average precision and AUC, which need only the order of the scores.
    pub fn rank_metrics(&self) -> Metrics {
        let (precision, auc) = rayon::join(|| self.average_precision(), || self.roc_auc());
        let both = [(Metric::AveragePrecision, precision), (Metric::RocAuc, auc)];
        both.into_iter().filter_map(|(metric, estimate)| Some((metric, estimate?))).collect()
    }

    /// Log loss and Brier score.
    fn losses(&self) -> Metrics {
        // The large loss to allow for is a rare row that is given only the base rate.
        let base_rate = self.rare.weight().max(self.rare.grain()) / self.total();
        let estimate = |loss: fn(f64) -> f64| self.mean(loss).loss(loss(base_rate), self.total() / self.rare.grain());
        let (log_loss, brier) = rayon::join(|| estimate(log_loss), || estimate(|right| (1.0 - right) * (1.0 - right)));
        Metrics::from([(Metric::LogLoss, log_loss), (Metric::Brier, brier)])
    }

    /// Every two-class metric, where a score of `threshold` or more raises an alert. Empty with no rows.
    pub fn metrics(&self, threshold: f64) -> Metrics {
        if self.rows.is_empty() {
            return Metrics::new();
        }
        let (mut metrics, losses) = rayon::join(|| self.rank_metrics(), || self.losses());
        metrics.extend(losses.into_iter().chain(self.rates(threshold).metrics()));
        metrics
    }

    /// The confusion matrix, where a score of `threshold` or more raises an alert.
    pub fn confusion(&self, threshold: f64) -> Confusion {
        self.rates(threshold).confusion
    }

    /// What `threshold` gives on these rows.
    pub fn observed(&self, threshold: f64) -> Expected {
        self.rates(threshold).into()
    }

    pub(crate) fn rates(&self, threshold: f64) -> Rates {
        let mut sweep = Sweep::new(self);
        sweep.pass(self.rows.partition_point(|row| row.score >= threshold));
        self.curve_of(Vec::new()).rates(&sweep.point(threshold))
    }

    fn curve_of(&self, points: Vec<Point>) -> Curve {
        let (rare, abundant) = (self.rare.weight(), self.abundant.weight());
        let share_grain =
            (self.rare.grain() * abundant + self.abundant.grain() * rare) / self.total().max(f64::MIN_POSITIVE);
        Curve { rare, abundant, share_grain, points }
    }

    /// The curve, thinned to a bounded size. Round targets of recall and of alerts keep their exact points.
    pub fn curve(&self) -> Curve {
        let mut sweep = Sweep::new(self);
        let top = self.rows.first().map_or(0.0, |row| row.score);
        let mut points = vec![sweep.point(between(top, 1.0))];
        let mut landmarks = Landmarks::new(self.rare.weight(), self.total());
        let (mut ties, mut end, mut caught, mut alerts) = (self.ties().peekable(), 0, 0.0, 0.0);
        while let Some((tie, rare, abundant)) = ties.next() {
            end += tie.len();
            caught += rare;
            alerts += rare + abundant;
            let score = tie[0].score;
            let threshold = match ties.peek() {
                Some((next, rare, abundant)) if landmarks.passes(caught, alerts + rare + abundant) => {
                    between(next[0].score, score)
                }
                Some(_) => continue,
                None => score.min(score / 2.0),
            };
            sweep.pass(end);
            points.push(sweep.point(threshold));
        }
        self.curve_of(points)
    }
}

/// Midway, and in any case above `lower`.
fn between(lower: f64, upper: f64) -> f64 {
    lower.midpoint(upper).max(lower.next_up())
}

/// Lowers the threshold row by row.
struct Sweep<'a> {
    ranking: &'a Ranking,
    end: usize,
    predicted: f64,
    /// The abundant class, then the rare one.
    classes: [Alerted<'a>; 2],
}

impl<'a> Sweep<'a> {
    fn new(ranking: &'a Ranking) -> Self {
        let alerted = |class, rare| {
            let weights = ranking.rows.iter().filter(|row| row.rare == rare).map(|row| row.weight).collect();
            Alerted { class, weights, by_unit: UnitSums::new(), products: 0.0, rows: 0 }
        };
        Self {
            ranking,
            end: 0,
            predicted: 0.0,
            classes: [alerted(&ranking.abundant, false), alerted(&ranking.rare, true)],
        }
    }

    fn pass(&mut self, end: usize) {
        for row in &self.ranking.rows[self.end..end] {
            self.predicted += f64::from(row.weight) * row.score;
            self.classes[usize::from(row.rare)].add(row);
        }
        self.end = end;
    }

    fn point(&self, threshold: f64) -> Point {
        let [abundant, rare] = &self.classes;
        Point {
            threshold,
            caught: rare.by_unit.sum,
            false_alarms: abundant.by_unit.sum,
            predicted: self.predicted as f32,
            grains: [rare.grain() as f32, abundant.grain() as f32],
        }
    }
}

/// The rows of one class that are above the threshold.
struct Alerted<'a> {
    class: &'a Mass,
    /// Of all the class's rows, in order.
    weights: Vec<f32>,
    by_unit: UnitSums,
    /// The sum over units of alerted weight times whole weight.
    products: f64,
    rows: usize,
}

impl Alerted<'_> {
    #[inline]
    fn add(&mut self, row: &Row) {
        let weight = f64::from(row.weight);
        self.by_unit.add(row.bucket, weight);
        self.products += weight * self.class.by_unit.total(row.bucket).unwrap_or(weight);
        self.rows += 1;
    }

    /// The weight of one independent trial of the alerted share: its variance over a binomial one's.
    fn grain(&self) -> f64 {
        /// How many observed units the guess is worth.
        const PRIOR: f64 = 3.0;
        const NEIGHBOURS: usize = 8;
        if self.class.rows == 0 {
            return 1.0;
        }
        // Where few rows lie on one side, guess that the next to cross are whole units that weigh as the nearest do.
        let near = &self.weights[self.rows.saturating_sub(NEIGHBOURS)..self.class.rows.min(self.rows + NEIGHBOURS)];
        let power_sum = |power: fn(f64) -> f64| near.iter().map(|&weight| power(weight.into())).sum::<f64>();
        let guess = self.class.rows_per_unit() * power_sum(|w| w * w) / power_sum(|w| w);
        let seen = self.rows.min(self.class.rows - self.rows) as f64 / self.class.rows_per_unit();
        let share = self.by_unit.sum / self.class.weight();
        let squares = self.by_unit.squares - 2.0 * share * self.products + share * share * self.class.by_unit.squares;
        let observed = crate::confusion::ratio(squares.max(0.0), self.class.weight() * share * (1.0 - share));
        (seen * observed + PRIOR * guess) / (seen + PRIOR)
    }
}
