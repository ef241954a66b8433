//! Tells jobs apart, so that a rerun finds the members that its first run finished.

use rarebag_numeric::hash::keyed;
use rarebag_table::{Dataset, Target};
use serde::Serialize;

/// A hash of all that decides a model. It is the same on any machine and with any number of threads.
pub fn job_key(dataset: &Dataset, settings: &impl Serialize) -> u64 {
    let Dataset { schema, table, target, weights, groups, times, chances, bags } = dataset;
    let (names, labels) = match target {
        Target::Classes { names, codes } => (&names[..], sum(0, codes, u64::from)),
        Target::Values(values) => (&[][..], sum(0, values, f64::to_bits)),
    };
    let by_batch = table.map_batches(|batch| {
        let by_column = (0..table.width()).map(|feature| {
            let start = feature * table.rows() + batch.rows().start;
            sum(start, batch.column(feature), |value| value.to_bits().into())
        });
        by_column.fold(0, u64::wrapping_add)
    });
    let description = serde_json::to_vec(&(schema, names, settings)).expect("settings have text keys");
    let sums = [
        by_batch.into_iter().fold(0, u64::wrapping_add),
        labels,
        sum(0, weights.as_deref().unwrap_or_default(), |weight| weight.to_bits().into()),
        sum(0, groups.as_deref().unwrap_or_default(), |group| group),
        sum(0, times.as_deref().unwrap_or_default(), f64::to_bits),
        sum(0, chances.as_deref().unwrap_or_default(), |chance| chance.to_bits().into()),
        sum(0, &description, u64::from),
    ];
    let by_bag = bags.iter().flat_map(|bags| (0..bags.rows.count()).map(|bag| bags.rows.content(bag)));
    sums.into_iter().chain(by_bag).fold(0, keyed)
}

/// A hash of `facts`, for a job that is not named after a table's cells.
pub fn key_of(facts: &impl Serialize) -> u64 {
    sum(0, &serde_json::to_vec(facts).expect("the facts have text keys"), u64::from)
}

/// Sums a hash of each value and its place, so that it does not matter where batches end.
fn sum<T: Copy>(start: usize, values: &[T], bits: impl Fn(T) -> u64) -> u64 {
    let hashes = values.iter().zip(start as u64..).map(|(&value, place)| keyed(keyed(0, place), bits(value)));
    hashes.fold(0, u64::wrapping_add)
}
