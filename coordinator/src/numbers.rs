//! Bins a column of numbers.

use rarebag_model::Input;
use rarebag_numeric::bins::{Edges, MAX_EDGES, quantile_edges};

/// One input made from a column of numbers.
pub struct NumberInput {
    pub input: Input,
    pub edges: Vec<f32>,
    pub bins: Vec<u8>,
}

/// The inputs that a column gives: none if it is constant, and two if it has missing cells, which count as lowest
/// in one and as highest in the other. The edges come from the values at `sample`.
pub fn bin(feature: usize, values: &[f32], sample: &[u32]) -> Vec<NumberInput> {
    let (low, high, missing) = range(values);
    // The extremes keep an edge in a column whose few other values the sample missed.
    let sampled = sample.iter().map(|&place| values[place as usize]).filter(|value| !value.is_nan());
    let mut keys: Vec<i32> = sampled.chain([low, high]).map(|value| ordered((value + 0.0).to_bits() as i32)).collect();
    keys.sort_unstable();
    let sorted: Vec<f32> = keys.into_iter().map(|key| f32::from_bits(ordered(key) as u32)).collect();
    if low > high || low == high && !missing {
        return Vec::new();
    }
    let edges = quantile_edges(&sorted, MAX_EDGES - 1);
    let input = |missing: f32, edges: Vec<f32>| {
        let mut bins = vec![0; values.len()];
        Edges::new(&edges).fill(values, missing, &mut bins);
        NumberInput { input: Input::Number { feature: feature as u32, missing }, edges, bins }
    };
    if !missing {
        return vec![input(sorted[sorted.len() / 2], edges)];
    }
    let lowest = input(f32::MIN, [&[f32::MIN], &edges[..]].concat());
    if edges.is_empty() {
        return vec![lowest];
    }
    let highest = NumberInput {
        input: Input::Number { feature: feature as u32, missing: f32::MAX },
        bins: lowest.bins.iter().map(|bin| bin.wrapping_sub(1).min(edges.len() as u8 + 1)).collect(),
        edges: [&edges[..], &[f32::MAX.next_down()]].concat(),
    };
    vec![lowest, highest]
}

/// Makes floats' bits sort as the floats do. It is its own inverse.
#[inline]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) as u32 >> 1) as i32
}

/// The least and greatest values, and whether any is missing.
fn range(values: &[f32]) -> (f32, f32, bool) {
    let (mut lows, mut highs, mut missing) = ([f32::MAX; 8], [f32::MIN; 8], [0u32; 8]);
    let (vectors, rest) = values.as_chunks::<8>();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|lane| rest[lane % rest.len()]));
    let mut take = |vector: &[f32; 8]| {
        for (lane, &value) in vector.iter().enumerate() {
            lows[lane] = if value < lows[lane] { value } else { lows[lane] };
            highs[lane] = if value > highs[lane] { value } else { highs[lane] };
            missing[lane] |= u32::from(value.is_nan());
        }
    };
    vectors.iter().for_each(&mut take);
    last.iter().for_each(take);
    (lows.into_iter().fold(f32::MAX, f32::min), highs.into_iter().fold(f32::MIN, f32::max), missing != [0; 8])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::hash::rng;

    use super::*;

    #[test]
    fn bins_are_what_the_stored_input_and_edges_give() {
        let mut rng = rng(4);
        for (distinct, missing, inputs) in [(1, 0.0, 0), (1, 1.0, 0), (1, 0.5, 1), (5, 0.0, 1), (9999, 0.1, 2)] {
            let mut cell =
                || if rng.random_bool(missing) { f32::NAN } else { rng.random_range(0..distinct) as f32 - 2.0 };
            let values: Vec<f32> = (0..1003).map(|_| cell()).collect();
            let made = bin(0, &values, &(0..1003).step_by(2).collect::<Vec<_>>());
            assert_eq!(made.len(), inputs);
            for NumberInput { input, edges, bins } in made {
                let count = |&cell: &f32| edges.iter().filter(|&&edge| edge < input.value(cell)).count() as u8;
                assert_eq!(bins, values.iter().map(count).collect::<Vec<_>>());
            }
        }
    }
}
