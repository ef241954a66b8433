//! Means over folds, and paired differences between methods.
//!
//! Folds share most of their training rows, so their results vary less than independent ones would. The variance of
//! a mean is widened for that, as Nadeau and Bengio (2003) propose: by 1/k + 1/(k - 1) in place of 1/k.

use rarebag_metrics::{Estimate, Metric, Metrics};
use serde::Serialize;

/// Student's t at 97.5%, from one degree of freedom up.
const T: [f64; 9] = [12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622];

/// How a method stands against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The whole interval of the difference is in its favour.
    #[strum(to_string = "better")]
    Better,
    /// The whole interval is against it.
    #[strum(to_string = "worse")]
    Worse,
    /// The interval includes no difference.
    #[strum(to_string = "cannot tell")]
    CannotTell,
}

/// The mean of each metric that two folds or more define. Its interval is the wider of what the spread between folds
/// gives and what their own intervals give, since a few folds may agree by chance.
pub fn mean_metrics(folds: &[Metrics]) -> Metrics {
    let mean = |&metric: &Metric| {
        let each: Vec<Estimate> = folds.iter().filter_map(|fold| fold.get(&metric).copied()).collect();
        let Estimate { value, low, high } = corrected_mean(&Vec::from_iter(each.iter().map(|fold| fold.value)))?;
        let pooled = |gap: fn(&Estimate) -> f64| {
            each.iter().map(|fold| gap(fold).powi(2)).sum::<f64>().sqrt() / each.len() as f64
        };
        let (least, most) = match metric {
            Metric::Mcc => (-1.0, 1.0),
            _ => (0.0, if metric.is_loss() { f64::INFINITY } else { 1.0 }),
        };
        let low = low.min(value - pooled(|fold| fold.value - fold.low)).max(least).min(value);
        let high = high.max(value + pooled(|fold| fold.high - fold.value)).min(most).max(value);
        Some((metric, Estimate { value, low, high }))
    };
    let names: Metrics = folds.iter().flatten().map(|(&metric, &estimate)| (metric, estimate)).collect();
    names.keys().filter_map(mean).collect()
}

/// A method's `metric` less the baseline's, fold by fold, and what follows from it.
pub fn difference(method: &[Metrics], baseline: &[Metrics], metric: Metric) -> Option<(Estimate, Verdict)> {
    let gap = |(own, other): (&Metrics, &Metrics)| Some(own.get(&metric)?.value - other.get(&metric)?.value);
    let gap = corrected_mean(&Vec::from_iter(method.iter().zip(baseline).filter_map(gap)))?;
    let verdict = match (gap.value > 0.0) != metric.is_loss() {
        _ if gap.covers(0.0) => Verdict::CannotTell,
        true => Verdict::Better,
        false => Verdict::Worse,
    };
    Some((gap, verdict))
}

fn corrected_mean(values: &[f64]) -> Option<Estimate> {
    let (t, count) = (T.get(values.len().checked_sub(2)?)?, values.len() as f64);
    let value = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|x| (x - value) * (x - value)).sum::<f64>() / (count - 1.0);
    let margin = t * (variance * (1.0 / count + 1.0 / (count - 1.0))).sqrt();
    Some(Estimate { value, low: value - margin, high: value + margin })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folds(metric: Metric, values: [f64; 5]) -> Vec<Metrics> {
        values.map(|value| Metrics::from([(metric, Estimate { value, low: value - 0.1, high: value })])).into()
    }

    #[test]
    fn the_correction_withholds_a_verdict_that_a_plain_t_test_would_give() {
        // Deviation 0.01581: a plain margin of 0.0196, and a corrected one of 0.02945.
        let judge = |metric, shift: f64| {
            let own = folds(metric, [0.48, 0.49, 0.5, 0.51, 0.52].map(|value| value + shift));
            difference(&own, &folds(metric, [0.5; 5]), metric).unwrap()
        };
        let (gap, verdict) = judge(Metric::F1, 0.025);
        assert!(verdict == Verdict::CannotTell && (gap.high - gap.value - 0.02945).abs() < 1e-5, "{gap:?}");
        assert_eq!([judge(Metric::F1, 0.03).1, judge(Metric::F1, -0.03).1], [Verdict::Better, Verdict::Worse]);
        assert_eq!(judge(Metric::LogLoss, 0.03).1, Verdict::Worse);
    }

    #[test]
    fn folds_that_agree_keep_their_own_uncertainty() {
        let mean = mean_metrics(&folds(Metric::Recall, [1.0; 5]))[&Metric::Recall];
        assert!((mean.low - (1.0 - 0.1 / 5f64.sqrt())).abs() < 1e-12 && mean.high == 1.0);
    }
}
