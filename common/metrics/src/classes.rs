//! Metrics of several classes, in which each class counts equally.

use rarebag_numeric::math::{exp, ln};
use rayon::prelude::*;

use crate::{
    Estimate, Metric, Metrics, Ranking, Sample, confusion::ratio, estimate::Surprise, ranking::log_loss, sample::Mean,
};

/// The index of the highest probability; of equals, the first.
pub fn most_probable(probabilities: impl IntoIterator<Item = f64>) -> usize {
    probabilities
        .into_iter()
        .enumerate()
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map_or(0, |(class, _)| class)
}

/// Macro averages, where the most probable class is predicted. `probabilities` has one column for each class, and
/// `labels` index them. Classes with no row here are left out of the averages.
pub fn class_metrics(probabilities: &[Vec<f64>], labels: &[u16], sample: Sample) -> Metrics {
    let rows = labels.len();
    if rows == 0 {
        return Metrics::new();
    }
    let label = |row: usize| usize::from(labels[row]);
    let decided: Vec<usize> =
        (0..rows).map(|row| most_probable(probabilities.iter().map(|column| column[row]))).collect();
    let against_the_rest = |class: usize| {
        let is_class: Vec<bool> = (0..rows).map(|row| label(row) == class).collect();
        is_class.contains(&true).then(|| {
            let votes: Vec<f64> = decided.iter().map(|&decided| f64::from(decided == class)).collect();
            let mut metrics = Ranking::new(&probabilities[class], &is_class, sample).rank_metrics();
            metrics.extend(Ranking::new(&votes, &is_class, sample).rates(0.5).metrics());
            metrics
        })
    };
    let classes: Vec<Metrics> = (0..probabilities.len()).into_par_iter().filter_map(against_the_rest).collect();
    let of_each = |metric| classes.iter().map(|class| class.get(&metric).copied()).collect::<Option<Vec<_>>>();

    let mut metrics = Metrics::new();
    for metric in [Metric::AveragePrecision, Metric::RocAuc, Metric::Precision, Metric::Specificity, Metric::F1] {
        // A mistake counts against two classes, which can double the variance of their mean.
        metrics.extend(of_each(metric).map(|each| (metric, widened(Estimate::through(&each, mean), 2.0))));
    }
    let recalls = of_each(Metric::Recall).unwrap_or_default();
    let recall = widened(Estimate::through(&recalls, mean), 1.0);
    metrics.extend([(Metric::Recall, recall), (Metric::BalancedAccuracy, recall), (Metric::GMean, g_mean(&recalls))]);

    let mean_of = |value: &dyn Fn(usize) -> f64| Mean::of(&sample.terms(rows, |row| Some(value(row))));
    let right = mean_of(&|row| f64::from(decided[row] == label(row)));
    let [below, above] = [0.0, 1.0].map(|value| Surprise { value, trials: right.trials() });
    metrics.insert(Metric::Accuracy, Estimate::of_mean(right.value, right.variance, below, above));
    let surprise = mean_of(&|row| log_loss(probabilities[label(row)][row]));
    metrics.insert(Metric::LogLoss, surprise.loss(ln(probabilities.len() as f64), surprise.trials()));
    let squares = mean_of(&|row| {
        let errors =
            probabilities.iter().enumerate().map(|(class, column)| column[row] - f64::from(class == label(row)));
        errors.map(|error| error * error).sum()
    });
    metrics.insert(Metric::Brier, squares.loss(1.0, squares.trials()));
    metrics.insert(Metric::Mcc, mcc(&decided, labels, probabilities.len(), right.value, sample));
    metrics
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// A share's interval with its variance multiplied.
fn widened(share: Estimate, factor: f64) -> Estimate {
    share.map(|end| (share.value + (end - share.value) * factor.sqrt()).clamp(0.0, 1.0))
}

fn g_mean(recalls: &[Estimate]) -> Estimate {
    let geometric = |values: &[f64]| exp(values.iter().map(|&value| ln(value)).sum::<f64>() / values.len() as f64);
    let mut estimate = widened(Estimate::through(recalls, geometric), 1.0);
    if estimate.value == 0.0 {
        // With two recalls at zero, neither can lift the product alone.
        estimate.high = geometric(&recalls.iter().map(|recall| recall.high).collect::<Vec<_>>());
    }
    estimate
}

/// Gorodkin's correlation, with the delta method's variance.
fn mcc(decided: &[usize], labels: &[u16], classes: usize, accuracy: f64, sample: Sample) -> Estimate {
    let (mut actual, mut predicted) = (vec![0.0; classes], vec![0.0; classes]);
    for (row, (&decided, &label)) in decided.iter().zip(labels).enumerate() {
        actual[usize::from(label)] += f64::from(sample.weight(row));
        predicted[decided] += f64::from(sample.weight(row));
    }
    for shares in [&mut actual, &mut predicted] {
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (actual_spread, predicted_spread) = (1.0 - dot(&actual, &actual), 1.0 - dot(&predicted, &predicted));
    let scale = (actual_spread * predicted_spread).sqrt();
    let value = ratio(accuracy - dot(&actual, &predicted), scale);
    let slopes = Mean::of(&sample.terms(labels.len(), |row| {
        let (label, decided) = (usize::from(labels[row]), decided[row]);
        let agreement = ratio(f64::from(label == decided) - predicted[label] - actual[decided], scale);
        Some(agreement + value * (ratio(actual[label], actual_spread) + ratio(predicted[decided], predicted_spread)))
    }));
    let [below, above] =
        [value - 1.0, 1.0].map(|value| Surprise { value, trials: (slopes.trials() * actual_spread).max(1.0) });
    Estimate::of_mean(value, slopes.variance, below, above).map(|end| end.clamp(-1.0, 1.0))
}
