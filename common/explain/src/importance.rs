//! Ranks columns from the model alone.

use rarebag_machine::Machine;
use rarebag_model::{Detector, Model, Predictor, Trees};

use crate::{Columns, machines::Probe, shapley::mean_leaf};

/// The columns that the model reads, most important first, with shares that add up to 1.
///
/// A split accounts for the variance of its tree's output between its two sides, over the training rows. A column's
/// importance is the square root of the sum over its splits, so it grows as its typical contribution does.
pub fn importances(model: &Model) -> Vec<(String, f64)> {
    let columns = Columns::of(model);
    let mut variances = vec![0f64; columns.names.len()];
    let sources = model.schema.bagging.as_ref().map(|bagging| bagging.sources());
    let fisher_shares: Vec<_> = model.fisher.chunks(1).map(input_shares).collect();
    for member in model.members() {
        let mut credit_row =
            |feature: usize, variance: f64| variances[columns.of_feature[feature]] += member.weight * variance;
        let mut credit = |feature: usize, variance: f64| match &sources {
            Some(sources) => credit_bag(model, sources, feature, variance, &mut credit_row),
            None => match fisher_shares.get(feature) {
                Some(shares) => shares.iter().for_each(|&(source, share)| credit_row(source, variance * share)),
                None => credit_row(feature - fisher_shares.len(), variance),
            },
        };
        match &member.predictor {
            Predictor::Trees(Trees { inputs, trees, .. }) => trees.iter().for_each(|tree| {
                mean_leaf(tree, 0, 1.0, &mut |input, variance| credit(inputs[input].feature(), variance));
            }),
            Predictor::Machine(machine) => Probe::new(machine).vary(credit),
        }
    }
    let total = variances.iter().map(|variance| variance.sqrt()).sum::<f64>().max(f64::MIN_POSITIVE);
    let shares = variances.iter().map(|variance| variance.sqrt() / total);
    let mut ranked: Vec<_> = columns.names.into_iter().zip(shares).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// Passes the credit for a feature of a bag on to the features of its rows.
fn credit_bag(
    model: &Model,
    sources: &[Option<usize>],
    feature: usize,
    variance: f64,
    credit: &mut dyn FnMut(usize, f64),
) {
    let Some(index) = feature.checked_sub(sources.len()) else {
        return sources[feature].into_iter().for_each(|source| credit(source, variance));
    };
    let Detector { reads_summary, machine } = &model.detectors[index];
    for (input, share) in input_shares(&machine.parts) {
        let source = if *reads_summary { sources[input] } else { Some(input) };
        source.into_iter().for_each(|source| credit(source, variance * share));
    }
}

/// Each feature that these machines read, with its share of their variance.
fn input_shares(machines: &[Machine]) -> Vec<(usize, f64)> {
    let mut parts = Vec::new();
    machines.iter().for_each(|machine| Probe::new(machine).vary(|input, own| parts.push((input, own))));
    let total = parts.iter().map(|&(_, own)| own).sum::<f64>().max(f64::MIN_POSITIVE);
    parts.into_iter().map(|(input, own)| (input, own / total)).collect()
}
