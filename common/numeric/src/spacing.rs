//! Draws without randomness.

/// The indices found at `count` even steps through the running total of `weights`. A heavy index repeats.
pub fn by_weight(weights: impl Iterator<Item = f64> + Clone, count: usize) -> Vec<usize> {
    let spacing = weights.clone().sum::<f64>() / count as f64;
    let (mut picked, mut passed) = (Vec::with_capacity(count), 0.0);
    for (index, weight) in weights.enumerate() {
        passed += weight;
        while picked.len() < count && (picked.len() as f64 + 0.5) * spacing < passed {
            picked.push(index);
        }
    }
    picked
}

#[cfg(test)]
mod tests {
    #[test]
    fn indices_come_in_proportion_to_their_weights() {
        assert_eq!(super::by_weight([1.0, 0.0, 3.0].into_iter(), 4), [0, 2, 2, 2]);
    }
}
