//! Maps values to bytes. A value's bin is the number of edges below it.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};

use crate::simd::level;

/// The most edges that a byte can count.
pub const MAX_EDGES: usize = 255;

/// Up to this many edges, comparing a vector of values with each edge beats searching per value.
const FEW_EDGES: usize = 48;

/// Ascending edges, laid out for searching.
#[derive(Clone, Debug)]
pub struct Edges {
    count: usize,
    /// The edges, then infinities.
    groups: Box<[[f32; 16]; 16]>,
}

impl Edges {
    /// # Panics
    /// With more than [`MAX_EDGES`] edges.
    pub fn new(ascending: &[f32]) -> Self {
        assert!(ascending.len() <= MAX_EDGES);
        let mut groups = Box::new([[f32::INFINITY; 16]; 16]);
        groups.as_flattened_mut()[..ascending.len()].copy_from_slice(ascending);
        Self { count: ascending.len(), groups }
    }

    /// The edges.
    pub fn as_slice(&self) -> &[f32] {
        &self.groups.as_flattened()[..self.count]
    }

    /// One value's bin.
    #[inline]
    pub fn bin(&self, value: f32) -> u8 {
        self.as_slice().partition_point(|&edge| edge < value) as u8
    }

    /// Writes each value's bin to the start of `bins`. NaN counts as `missing`.
    pub fn fill(&self, values: &[f32], missing: f32, bins: &mut [u8]) {
        dispatch!(level(), simd => self.fill_with(simd, values, missing, bins));
    }

    #[inline(always)]
    fn fill_with<S: Simd>(&self, simd: S, values: &[f32], missing: f32, bins: &mut [u8]) {
        let (blocks, rest) = values.as_chunks::<32>();
        let (bin_blocks, bin_rest) = bins[..values.len()].as_chunks_mut::<32>();
        let pivots = f32x16::load_array(simd, self.groups.map(|group| group[15]));
        for (block, bins) in blocks.iter().zip(bin_blocks) {
            let (low, high) = (f32x16::from_slice(simd, &block[..16]), f32x16::from_slice(simd, &block[16..]));
            let missing = f32x16::splat(simd, missing);
            let (low, high) = (low.is_nan().select(missing, low), high.is_nan().select(missing, high));
            if self.count <= FEW_EDGES {
                let (mut low_bins, mut high_bins) = (i32x16::splat(simd, 0), i32x16::splat(simd, 0));
                for &edge in self.as_slice() {
                    low_bins -= low.simd_gt(edge).to_vector();
                    high_bins -= high.simd_gt(edge).to_vector();
                }
                let narrow = low_bins.saturating_narrow(high_bins);
                bins.copy_from_slice(&narrow.saturating_narrow(narrow).cast_unsigned().as_slice()[..32]);
            } else {
                for (&value, bin) in [low.to_array(), high.to_array()].as_flattened().iter().zip(bins) {
                    let group = pivots.simd_lt(value).to_bitmask().count_ones() as usize & 15;
                    let edges = f32x16::load_array_ref(simd, &self.groups[group]);
                    *bin = (group * 16) as u8 + edges.simd_lt(value).to_bitmask().count_ones() as u8;
                }
            }
        }
        for (&value, bin) in rest.iter().zip(bin_rest) {
            *bin = self.bin(if value.is_nan() { missing } else { value });
        }
    }
}

/// At most `most` edges that cut a sorted sample into bins of about equal size. Each lies midway between two
/// neighbouring values, and a value too frequent for one bin costs the other values none of theirs.
pub fn quantile_edges(sorted: &[f32], most: usize) -> Vec<f32> {
    let runs: Vec<&[f32]> = sorted.chunk_by(|a, b| a == b).collect();
    let mut size = if runs.len() <= most + 1 { 1 } else { sorted.len().div_ceil(most + 1) };
    for _ in 0..3 {
        size = runs.iter().map(|run| run.len().min(size)).sum::<usize>().div_ceil(most + 1).max(1);
    }
    let total: usize = runs.iter().map(|run| run.len().min(size)).sum();
    let (mut edges, mut seen) = (Vec::new(), 0);
    for pair in runs.windows(2) {
        let before = seen * (most + 1) / total;
        seen += pair[0].len().min(size);
        if seen * (most + 1) / total > before {
            let (low, high) = (pair[0][0], pair[1][0]);
            edges.push(Some(low.midpoint(high)).filter(|&middle| middle < high).unwrap_or(low));
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::{hash::rng, simd::paths};

    #[test]
    fn every_path_counts_the_edges_below_each_value() {
        let mut rng = rng(2);
        for count in [0, 1, 15, 16, FEW_EDGES, FEW_EDGES + 1, 200, MAX_EDGES] {
            let edges: Vec<f32> = (0..count).map(|i| i as f32 * 2.0).collect();
            let mut values: Vec<f32> = (0..1000).map(|_| rng.random_range(-5..520) as f32).collect();
            (values[3], values[999], values[7]) = (f32::NAN, f32::NAN, f32::INFINITY);
            let naive = |x: f32| edges.iter().filter(|&&edge| edge < if x.is_nan() { 9.0 } else { x }).count() as u8;
            for (_, level) in paths() {
                let mut bins = vec![0; values.len()];
                dispatch!(level, simd => Edges::new(&edges).fill_with(simd, &values, 9.0, &mut bins));
                assert_eq!(bins, values.iter().map(|&x| naive(x)).collect::<Vec<_>>());
            }
        }
    }

    #[test]
    fn few_values_each_get_a_bin() {
        assert_eq!(quantile_edges(&[0.0, 0.0, 0.0, 0.0, 1.0, 3.0, 3.0], 2), [0.5, 2.0]);
        assert!(quantile_edges(&[], 9).is_empty() && quantile_edges(&[4.0, 4.0], 9).is_empty());
    }

    #[test]
    fn a_frequent_value_leaves_the_bins_to_the_rest() {
        let sorted: Vec<f32> = std::iter::repeat_n(0.0, 9500).chain((1..=500).map(|i| i as f32)).collect();
        let edges = quantile_edges(&sorted, 100);
        assert!((95..=100).contains(&edges.len()), "{}", edges.len());
        assert_eq!(edges[0], 0.5);
    }
}
