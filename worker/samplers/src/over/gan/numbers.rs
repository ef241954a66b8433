//! A column of numbers, as a GAN sees it.
//!
//! Within each class a value's score comes partly from its rank, which tames skew and outliers and makes a much
//! repeated value a wide interval, and partly from its place in the class's bulk, which keeps the gaps between modes
//! open. A generated score goes back through its rank among generated scores.

use rarebag_numeric::math::{exp, ln};

/// A column with no more values than this, each met a few times, holds codes: nothing lies between them.
const MOST_CODES: usize = 32;
const ROWS_PER_CODE: usize = 4;
const MOST_DECIMALS: i32 = 4;

/// Which values a column can hold.
pub struct Domain {
    least: f64,
    greatest: f64,
    grid: Grid,
}

enum Grid {
    Codes(Vec<f64>),
    /// Whole multiples of one over this.
    Steps(f64),
    Any,
}

impl Domain {
    /// `values` ascend.
    pub fn of(values: &[f32]) -> Self {
        let codes: Vec<f64> = values.chunk_by(|a, b| a == b).map(|run| run[0].into()).collect();
        let is_multiple =
            |steps: &f64| codes.iter().all(|code| ((code * steps).round() / steps) as f32 == *code as f32);
        let steps = (0..=MOST_DECIMALS).map(|decimals| f64::from(10i32.pow(decimals as u32))).find(is_multiple);
        let (least, greatest) = (codes.first().copied().unwrap_or(0.0), codes.last().copied().unwrap_or(0.0));
        let are_codes = codes.len() <= MOST_CODES.min(values.len() / ROWS_PER_CODE);
        Self {
            least,
            greatest,
            grid: if are_codes { Grid::Codes(codes) } else { steps.map_or(Grid::Any, Grid::Steps) },
        }
    }

    fn nearest(&self, value: f64) -> f32 {
        let value = value.clamp(self.least, self.greatest);
        let nearest = match &self.grid {
            Grid::Codes(codes) => {
                codes.iter().copied().min_by(|a, b| (a - value).abs().total_cmp(&(b - value).abs())).unwrap_or(value)
            }
            Grid::Steps(steps) => (value * steps).round() / steps,
            Grid::Any => value,
        };
        nearest as f32 + 0.0
    }
}

/// One class's values in a column.
pub struct Scale {
    /// Ascending.
    values: Vec<f32>,
    /// The quantile function: each value, and one more beyond each end, where a fresh row may lie.
    knots: Vec<(f64, f64)>,
}

impl Scale {
    /// `values` ascend.
    pub fn of(values: Vec<f32>) -> Self {
        let mut knots = Vec::new();
        if let Some(last) = values.len().checked_sub(1) {
            let beyond = |end: usize, next: usize| 2.0 * f64::from(values[end]) - f64::from(values[next]);
            let within = values.iter().map(|&value| f64::from(value));
            let all = [beyond(0, last.min(1))].into_iter().chain(within).chain([beyond(last, last.saturating_sub(1))]);
            knots.extend(all.enumerate().map(|(rank, value)| (rank as f64 / (last + 2) as f64, value)));
        }
        Self { values, knots }
    }

    /// The scores that one of the class's cells stands for. A missing cell says nothing of its number.
    pub fn encode(&self, cell: f32) -> [f32; 2] {
        if cell.is_nan() {
            return [-1.5, 1.5];
        }
        let ends = [self.values.partition_point(|&x| x < cell), self.values.partition_point(|&x| x <= cell)];
        let margin = self.values.len() / 20;
        let [low, high] = [margin, self.values.len() - 1 - margin].map(|at| f64::from(self.values[at]));
        let place = if high > low { ((f64::from(cell) - low) / (high - low)).clamp(0.0, 1.0) - 0.5 } else { 0.0 };
        // Tukey's lambda distribution at 0.14 is all but normal, with a deviation of a fifth.
        let power = |share: f64| exp(0.14 * ln(share));
        let shares = ends.map(|end| (end as f64 + 0.5) / (self.values.len() + 1) as f64);
        shares.map(|share| (3.0 * (power(share) - power(1.0 - share)) + 2.0 * place) as f32)
    }

    /// The value that this share of the class lies below; missing if the class has none.
    pub fn quantile(&self, share: f64, domain: &Domain) -> f32 {
        if self.knots.is_empty() { f32::NAN } else { domain.nearest(interpolate(&self.knots, share)) }
    }
}

/// The broken line through two or more knots, which ascend. It is level beyond their ends.
pub fn interpolate(knots: &[(f64, f64)], at: f64) -> f64 {
    let after = knots.partition_point(|knot| knot.0 < at).clamp(1, knots.len() - 1);
    let [(start, from), (end, to)] = [knots[after - 1], knots[after]];
    from + (to - from) * if at > start { ((at - start) / (end - start)).min(1.0) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use rarebag_numeric::hash::{keyed, unit};

    use super::*;

    fn column(seed: u64, shape: fn(f64) -> f64) -> Vec<f32> {
        let mut values = Vec::from_iter((0..1 + seed * 7).map(|row| shape(unit(keyed(seed, row))) as f32));
        values.sort_by(f32::total_cmp);
        values
    }

    #[test]
    fn any_share_gives_a_valid_value_and_encoding_keeps_the_order() {
        type Case = (fn(f64) -> f64, fn(f32) -> bool);
        let cases: [Case; 5] = [
            (|u| exp(40.0 * u), |x| x >= 1.0),
            (|u| (u - 0.5) * 6e38, f32::is_finite),
            (|u| (u * u * 900.0 - 400.0).max(0.0).round(), |x| x.fract() == 0.0),
            (|u| (u * 9e3).round() / 100.0, |x| format!("{x:.2}").parse() == Ok(x)),
            (|_| 0.3, |x| x == 0.3),
        ];
        for (seed, (shape, is_valid)) in (0..40).zip(cases.into_iter().cycle()) {
            let values = column(seed / 5 * 3, shape);
            let (domain, scale) = (Domain::of(&values), Scale::of(values.clone()));
            let made = Vec::from_iter((0..=1000).map(|share| scale.quantile(f64::from(share) / 1e3, &domain)));
            assert!(made.is_sorted() && made.iter().all(|&value| is_valid(value)), "{made:?}");
            assert_eq!([made[0], made[1000]], [values[0], values[values.len() - 1]]);
            let spans = values.chunk_by(|a, b| a == b).flat_map(|run| scale.encode(run[0]));
            assert!(spans.clone().is_sorted() && spans.into_iter().all(|end| end.abs() < 3.5));
        }
    }

    #[test]
    fn nothing_is_made_between_codes() {
        let values = column(9, |u| [10.0, 50.0, 999.0][(u * 3.0) as usize]);
        let (domain, scale) = (Domain::of(&values), Scale::of(values.clone()));
        assert!((0..999).all(|share| values.contains(&scale.quantile(f64::from(share) / 1e3, &domain))));
    }
}
