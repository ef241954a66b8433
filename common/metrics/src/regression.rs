//! Errors of predicted numbers, over all rows and over those with rare targets.

use serde::{Deserialize, Serialize};

use crate::{Metric, Metrics, Sample, sample::Mean};

/// Tukey's fences: one and a half interquartile ranges beyond the quartiles. A target outside them is rare.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fences {
    /// The least value that is not rare.
    pub low: f64,
    /// The greatest value that is not rare.
    pub high: f64,
}

impl Fences {
    /// The fences of one or more finite values, with quartiles interpolated as NumPy does.
    pub fn of(values: &[f64]) -> Self {
        let mut values = values.to_vec();
        let [first, third] = [0.25, 0.75].map(|share| {
            let place = share * (values.len() - 1) as f64;
            let (_, &mut below, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
            below + place.fract() * (above.iter().copied().reduce(f64::min).unwrap_or(below) - below)
        });
        Self { low: first - 1.5 * (third - first), high: third + 1.5 * (third - first) }
    }

    /// Whether `value` is outside the fences.
    #[inline]
    pub fn is_rare(&self, value: f64) -> bool {
        value < self.low || value > self.high
    }
}

/// `rmse`, `mae` and, if any row is rare by `fences`, `rare_rmse`.
pub fn regression_metrics(predicted: &[f64], actual: &[f64], fences: Fences, sample: Sample) -> Metrics {
    assert_eq!(predicted.len(), actual.len());
    let mean = |only_rare: bool, loss: fn(f64) -> f64| {
        let terms = sample.terms(actual.len(), |row| {
            (!only_rare || fences.is_rare(actual[row])).then(|| loss(predicted[row] - actual[row]))
        });
        (!terms.is_empty()).then(|| Mean::of(&terms)).map(|mean| mean.loss(0.0, mean.trials()))
    };
    let root_mean_square = |only_rare| mean(only_rare, |error| error * error).map(|square| square.map(f64::sqrt));
    let all = [
        (Metric::Rmse, root_mean_square(false)),
        (Metric::Mae, mean(false, f64::abs)),
        (Metric::RareRmse, root_mean_square(true)),
    ];
    all.into_iter().filter_map(|(metric, estimate)| Some((metric, estimate?))).collect()
}
