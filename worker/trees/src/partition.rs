//! Parts a node's rows between its children.

use fearless_simd::{Level, dispatch, mask32x16, prelude::*, u32x16};

const LANES: usize = 16;

/// Copies `rows` to `parted`, those that go left first and the others backwards, and counts the first.
#[inline(always)]
pub fn partition(level: Level, rows: &[u32], parted: &mut [u32], goes_left: impl Fn(usize) -> bool) -> usize {
    // Whole vectors are written to both ends, so a vector's room must stay between them.
    let (vectors, _) = rows[..rows.len().saturating_sub(LANES)].as_chunks::<LANES>();
    let (mut left, mut right) = (0, parted.len());
    if !vectors.is_empty() {
        (left, right) = dispatch!(level, simd => part_vectors(simd, vectors, parted, &goes_left));
    }
    for &row in &rows[vectors.len() * LANES..] {
        // Writing to both ends spares a branch that no predictor could learn.
        let step = usize::from(goes_left(row as usize));
        (parted[left], parted[right - 1]) = (row, row);
        (left, right) = (left + step, right + step - 1);
    }
    left
}

/// Gives the start and the end of the room that is left.
#[inline(always)]
fn part_vectors<S: Simd>(
    simd: S,
    vectors: &[[u32; LANES]],
    parted: &mut [u32],
    goes_left: impl Fn(usize) -> bool,
) -> (usize, usize) {
    let (mut left, mut right) = (0, parted.len());
    for rows in vectors {
        let bits = rows.iter().rev().fold(0, |bits, &row| bits << 1 | u64::from(goes_left(row as usize)));
        let (rows, count) = (u32x16::load_array_ref(simd, rows), bits.count_ones() as usize);
        rows.compress(mask32x16::from_bitmask(simd, bits)).store_slice(&mut parted[left..left + LANES]);
        rows.compress(mask32x16::from_bitmask(simd, !bits)).reverse().store_slice(&mut parted[right - LANES..right]);
        (left, right) = (left + count, right + count - LANES);
    }
    (left, right)
}

#[cfg(test)]
mod tests {
    use rarebag_numeric::{hash::keyed, simd::paths};

    use super::*;

    #[test]
    fn every_path_parts_rows_as_a_filter_does() {
        for (count, one_in) in (0..100).flat_map(|count| [1, 2, 9, u64::MAX].map(|one_in| (count, one_in))) {
            let (rows, goes_left) =
                (Vec::from_iter(0..count), |row: usize| keyed(count.into(), row as u64).is_multiple_of(one_in));
            let (left, right): (Vec<u32>, Vec<u32>) = rows.iter().partition(|&&row| goes_left(row as usize));
            for (_, level) in paths() {
                let mut parted = vec![u32::MAX; rows.len()];
                assert_eq!(partition(level, &rows, &mut parted, goes_left), left.len());
                assert!(parted.iter().eq(left.iter().chain(right.iter().rev())));
            }
        }
    }
}
