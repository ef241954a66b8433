//! Tells row numbers and ids, which follow a file's order or origin and so may give its labels away.

use foldhash::HashSet;
use rarebag_numeric::hash;

use crate::Skip;
use crate::drift::spread;
use crate::error::quote;
use crate::source::header::Heading;
use crate::value::number::narrow;
use crate::value::text::{hash_word, is_missing, trim};
use crate::words::Tally;

/// The share of cells with a value of their own, from which a column is nearly unique.
const NEARLY_UNIQUE: f64 = 0.8;
/// Fewer cells than this are all different too often by chance.
const FEWEST_CELLS: usize = 12;
/// Cells looked at before a whole column is.
const SAMPLE: usize = 512;
/// About this many cells, chosen by the hashes of their values, show how often values repeat.
const WITNESSES: u64 = 1 << 15;

/// An even sample of the filled cells, in row order.
fn sample<T: Copy + Into<f64>>(blocks: &[impl AsRef<[T]>], count: usize) -> Vec<f64> {
    let (mut rest, mut first_row) = (blocks, 0);
    let mut cell = |row: usize| {
        while row - first_row >= rest[0].as_ref().len() {
            (first_row, rest) = (first_row + rest[0].as_ref().len(), &rest[1..]);
        }
        rest[0].as_ref()[row - first_row].into()
    };
    let rows = spread(blocks.iter().map(|block| block.as_ref().len()).sum(), count);
    rows.into_iter().map(&mut cell).filter(|value: &f64| !value.is_nan()).collect()
}

/// Whether many values are too large for single precision to tell neighbouring integers apart.
pub(super) fn needs_double_precision(blocks: &[&[f32]]) -> bool {
    let values = sample(blocks, 32);
    values.iter().filter(|value| value.abs() >= f64::from(1 << 24)).count() * 4 > values.len()
}

/// Whether single precision makes most different values equal.
pub(super) fn loses_detail(blocks: &[Vec<f64>]) -> bool {
    let values = sample(blocks, SAMPLE);
    let count = |bits: fn(f64) -> u64| values.iter().map(|&value| bits(value)).collect::<HashSet<_>>().len();
    count(|value| narrow(value).to_bits().into()) * 2 <= count(f64::to_bits)
}

pub(super) fn of_words(tally: &Tally) -> Option<Skip> {
    let cells: usize = tally.iter().filter(|(word, _)| !is_missing(trim(word))).map(|(_, count)| count).sum();
    let hashes = tally.iter().flat_map(|&(word, count)| std::iter::repeat_n(hash_word(word), count));
    (tally.len() as f64 >= NEARLY_UNIQUE * cells as f64 && are_unique(hashes)).then_some(Skip::Id)
}

/// Whether nearly every value that is not missing is different.
pub(super) fn are_unique(values: impl Iterator<Item = f64> + Clone) -> bool {
    let filled = values.filter(|value| !value.is_nan());
    let cells = filled.clone().count();
    cells >= FEWEST_CELLS && unique_share(filled, cells) >= NEARLY_UNIQUE
}

pub(super) fn of_numbers<T: Copy + Into<f64>>(blocks: &[Vec<T>], heading: &Heading, position: usize) -> Option<Skip> {
    let is_whole = |values: &[f64]| values.iter().all(|&value| value as i64 as f64 == value);
    if !is_whole(&sample(blocks, 16)) {
        return None;
    }
    let in_order = sample(blocks, SAMPLE);
    if !is_whole(&in_order) {
        return None;
    }
    if is_index_name(&heading.name) || heading.is_unnamed && position == 0 {
        return Some(Skip::RowNumber);
    }
    let mut sorted = in_order.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let (&low, &high) = (sorted.first()?, sorted.last()?);
    // Nothing is counted or measured in whole numbers of sixteen digits, and a double cannot tell them apart.
    if low >= 1e15 && heading.data_type.as_ref().is_none_or(|data_type| !data_type.is_floating()) {
        return Some(Skip::Id);
    }
    let distinct = sorted.chunk_by(|a, b| a == b).count();
    if sorted.len() < FEWEST_CELLS || (distinct as f64) < NEARLY_UNIQUE * sorted.len() as f64 {
        return None;
    }
    let values = || blocks.iter().flatten().map(|&value| value.into()).filter(|value: &f64| !value.is_nan());
    let cells = values().count();
    // Whole numbers this close together cannot be nearly unique.
    if (high - low + 1.0) < 0.7 * cells as f64 {
        return None;
    }
    let unique = unique_share(values(), cells);
    if unique < NEARLY_UNIQUE {
        return None;
    }
    let steps_of_one = values().zip(values().skip(1)).filter(|(a, b)| (b - a).abs() == 1.0).count();
    if steps_of_one * 2 > cells || climbs_evenly(&in_order) {
        return Some(Skip::RowNumber);
    }
    // Measurements repeat at least as often as uniform draws from their range, or from its middle half.
    let repeats_by_chance = |draws: f64, range: f64| draws + range * (-draws / range).exp_m1();
    let middle = sorted[sorted.len() * 3 / 4] - sorted[sorted.len() / 4];
    let expected =
        repeats_by_chance(cells as f64, high - low + 1.0).max(repeats_by_chance(cells as f64 / 2.0, middle + 1.0));
    let witnessed = (WITNESSES as f64 / cells as f64).min(1.0);
    let never_repeats = (3.0 * (1.0 - unique) * cells as f64) * witnessed + 7.0 <= expected * witnessed;
    (never_repeats || is_id_name(&heading.name)).then_some(Skip::Id)
}

fn unique_share(values: impl Iterator<Item = f64>, cells: usize) -> f64 {
    let bound = (u64::MAX / cells as u64).saturating_mul(WITNESSES);
    let witnesses: Vec<u64> =
        values.map(|value| hash::keyed(0, value.to_bits())).filter(|&hash| hash <= bound).collect();
    witnesses.iter().collect::<HashSet<_>>().len() as f64 / witnesses.len().max(1) as f64
}

/// Whether values rise or fall steadily, as serial numbers with gaps do. Sorted measurements rise unevenly.
fn climbs_evenly(values: &[f64]) -> bool {
    let (first, last) = (values[0], values[values.len() - 1]);
    let share = |value: f64| (value - first) / (last - first);
    let is_near_line = |(at, &value): (usize, &f64)| (share(value) - at as f64 / (values.len() - 1) as f64).abs() < 0.1;
    values.is_sorted_by(|&a, &b| share(a) <= share(b)) && values.iter().enumerate().all(is_near_line)
}

/// What pandas calls an index that has no name.
fn is_index_name(name: &str) -> bool {
    name.starts_with("Unnamed: 0") || name.starts_with("__index_level_")
}

/// A name's last word in lower case: `id` of `CustomerID` and of `customer_id`.
fn last_word(name: &str) -> String {
    let word = name.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or_default();
    let hump =
        word.as_bytes().windows(2).rposition(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    word[hump.map_or(0, |at| at + 1)..].to_lowercase()
}

pub(super) fn is_id_name(name: &str) -> bool {
    let words = "id uid uuid key pk no nr num number code index idx row rowid rownum ref reference serial";
    let last = last_word(name);
    words.split(' ').any(|word| word == last) || name.to_lowercase().starts_with("id_") || is_index_name(name)
}

/// Advice for a column that was kept as a feature, and whose name says that it identifies something.
pub(super) fn grouping_advice(name: &str) -> Option<String> {
    let advice = "if the model will meet new ones, give it to --group, or the held-out scores will flatter";
    let is_shared = ["id", "customer", "client", "account", "user", "patient", "subject"].contains(&&*last_word(name));
    is_shared.then(|| format!("column {} looks like an id that rows share; {advice}", quote(name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::Storage;

    fn verdict(name: &str, rows: u64, value: impl Fn(u64) -> u64) -> Option<Skip> {
        let values: Vec<f64> = (0..rows).map(|row| value(row) as f64).collect();
        of_numbers(
            &values.chunks(700).map(<[f64]>::to_vec).collect::<Vec<_>>(),
            &Heading::new(name, Storage::Number),
            1,
        )
    }

    #[test]
    fn serial_numbers_are_told_in_any_order() {
        for rows in [200, 5000, 100_000] {
            assert_eq!(verdict("x", rows, |row| 9_000_000_000 + row), Some(Skip::RowNumber));
            assert_eq!(verdict("x", rows, |row| row * 40 + hash::keyed(1, row) % 40), Some(Skip::RowNumber));
            assert_eq!(verdict("x", rows, |row| row * 7919 % rows), Some(Skip::Id));
            assert_eq!(verdict("AccountNo", rows, |row| hash::keyed(1, row) % 1_000_000_000), Some(Skip::Id));
        }
    }

    #[test]
    fn measurements_are_not_ids() {
        for (rows, range) in [(30, 100), (300, 1000), (5000, 20_000), (5000, 1 << 40), (100_000, 1_000_000)] {
            for seed in 0..5 {
                assert_eq!(verdict("paid", rows, |row| hash::keyed(seed, row) % range), None, "{rows} of {range}");
            }
        }
        assert_eq!(verdict("hour", 5000, |row| row % 24), None);
        assert_eq!(verdict("sorted_price", 5000, |row| row * row * row), None);
    }
}
