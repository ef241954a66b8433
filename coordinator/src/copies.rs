//! Recognises copies of a row.

use fearless_simd::dispatch;
use rarebag_numeric::{hash::keyed, simd::level};
use rarebag_table::Table;

use crate::strata::Strata;

/// The rows in which values' frequencies are estimated.
const PROBES: usize = 1024;

/// A hash of each row's features.
pub fn contents(table: &Table) -> Vec<u64> {
    let hashes = table.map_batches(|batch| {
        // Two 32-bit chains, because AVX2 has no wider multiply.
        let (mut low, mut high) = (vec![1u32; batch.rows().len()], vec![2u32; batch.rows().len()]);
        dispatch!(level(), _ => for feature in 0..table.width() {
            for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(batch.column(feature)) {
                *low = (*low ^ bits(value)).wrapping_mul(0x9e37_79b1).rotate_left(15);
                *high = high.wrapping_add(bits(value)).wrapping_mul(0x85eb_ca77).rotate_left(13);
            }
        });
        low.iter().zip(high).map(|(&low, high)| u64::from(high) << 32 | u64::from(low)).collect::<Vec<_>>()
    });
    hashes.concat()
}

/// For each stratum, whether its rows are all copies of one.
pub(crate) fn are_all_alike(strata: &Strata, contents: &[u64]) -> Vec<bool> {
    let (mut firsts, mut are_alike) = (vec![None; strata.counts.len()], vec![true; strata.counts.len()]);
    for (&stratum, &content) in strata.of_row.iter().zip(contents) {
        are_alike[usize::from(stratum)] &= *firsts[usize::from(stratum)].get_or_insert(content) == content;
    }
    are_alike
}

#[inline(always)]
fn bits(value: f32) -> u32 {
    if value.is_nan() { u32::MAX } else { (value + 0.0).to_bits() }
}

/// Whether the columns hold so few values that a typical row has a copy by chance alone. Such copies are separate
/// observations: keeping them on one side of a split would hide whole cells of the table from a member.
pub(crate) fn arise_by_chance(table: &Table) -> bool {
    let one_row = 1.0 / table.rows() as f64;
    chance_of_a_match(table, one_row) >= one_row
}

/// The chance that two rows would be equal if the columns were independent, or any figure under `least` if it is.
pub fn chance_of_a_match(table: &Table, least: f64) -> f64 {
    let step = table.rows().div_ceil(PROBES).max(1);
    let rows: Vec<usize> = (0..table.rows() / step).map(|i| i * step + keyed(0, i as u64) as usize % step).collect();
    let pairs = (rows.len() * rows.len().saturating_sub(1)).max(1) as f64;
    let mut chance = 1.0;
    // Feature by feature, since most tables settle it with their first few.
    for feature in 0..table.width() {
        let mut values: Vec<u32> = rows.iter().map(|&row| bits(table.cell(row, feature))).collect();
        values.sort_unstable();
        let equal_pairs: usize = values.chunk_by(|a, b| a == b).map(|run| run.len() * (run.len() - 1)).sum();
        chance *= equal_pairs as f64 / pairs;
        if chance < least {
            break;
        }
    }
    chance
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(rows: usize, values: usize) -> Table {
        let column = |seed| (0..rows).map(|row| (keyed(seed, row as u64 % 500) as usize % values) as f32).collect();
        Table::from_columns(rows, (0..3).map(column).collect())
    }

    #[test]
    fn only_equal_rows_share_a_hash() {
        let mut hashes = contents(&table(20_000, 10_000));
        assert_eq!(hashes[7], hashes[19_507]);
        hashes.sort_unstable();
        hashes.dedup();
        assert_eq!(hashes.len(), 500);
    }

    #[test]
    fn few_values_explain_copies_and_many_do_not() {
        assert!(arise_by_chance(&table(2000, 3)));
        assert!(!arise_by_chance(&table(2000, 10_000)));
    }
}
