//! Sorts rows into the kinds that splits and samples keep in proportion.

use rarebag_metrics::Fences;
use rarebag_table::Target;

/// Each row's class; for regression, 1 for a rare target and 0 for an ordinary one.
pub struct Strata {
    pub of_row: Vec<u16>,
    /// The rows in each stratum.
    pub counts: Vec<usize>,
}

impl Strata {
    pub fn new(target: &Target) -> Self {
        let (of_row, count) = match target {
            Target::Classes { names, codes } => (codes.clone(), names.len()),
            Target::Values(values) => (rare_targets(values), 2),
        };
        let mut counts = vec![0; count];
        of_row.iter().for_each(|&stratum| counts[usize::from(stratum)] += 1);
        Self { of_row, counts }
    }

    /// The rows in the same stratum as `row`.
    #[inline]
    pub fn size_of(&self, row: usize) -> usize {
        self.counts[usize::from(self.of_row[row])]
    }

    /// The rows in the smallest stratum that has any.
    pub fn fewest(&self) -> usize {
        self.counts.iter().copied().filter(|&count| count > 0).min().unwrap_or(0)
    }
}

/// Targets outside the fences; or, where under 1% are, the 5% farthest from the middle, so that chunks have a size.
fn rare_targets(values: &[f64]) -> Vec<u16> {
    let fences = Fences::of(values);
    if values.iter().filter(|&&value| fences.is_rare(value)).count() * 100 >= values.len() {
        return values.iter().map(|&value| fences.is_rare(value).into()).collect();
    }
    let distance = |value: &f64| (value - fences.low.midpoint(fences.high)).abs();
    let mut distances: Vec<f64> = values.iter().map(distance).collect();
    let least = *distances.select_nth_unstable_by(values.len() / 20, |a, b| b.total_cmp(a)).1;
    values.iter().map(|value| (distance(value) >= least).into()).collect()
}
