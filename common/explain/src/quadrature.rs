//! Gauss-Legendre rules, which integrate polynomials exactly.

use std::sync::LazyLock;

use rarebag_tree::Tree;

/// The points that the deepest tree needs.
const MOST_POINTS: usize = Tree::<f32>::MAX_DEPTH.div_ceil(2);

/// Points in (0, 1) with their weights, exact for polynomials of up to `terms` terms.
pub fn rule(terms: usize) -> &'static [(f64, f64)] {
    static RULES: LazyLock<Vec<Vec<(f64, f64)>>> = LazyLock::new(|| (1..=MOST_POINTS).map(legendre).collect());
    &RULES[terms.div_ceil(2).max(1) - 1]
}

fn legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let value_and_slope = |x: f64| {
        let step = |(before, last): (f64, f64), k: f64| (last, ((2.0 * k - 1.0) * x * last - (k - 1.0) * before) / k);
        let (before, value) = (1..=count).map(|k| k as f64).fold((0.0, 1.0), step);
        (value, n * (x * value - before) / (x * x - 1.0))
    };
    let point = |index: usize| {
        let mut x = (std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)).cos();
        for _ in 0..5 {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        let slope = value_and_slope(x).1;
        (x.midpoint(1.0), 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_integrates_its_highest_power() {
        for terms in 1..=2 * MOST_POINTS {
            let integral: f64 = rule(terms).iter().map(|(t, weight)| weight * t.powi(terms as i32 - 1)).sum();
            assert!((integral * terms as f64 - 1.0).abs() < 1e-12, "{terms}");
        }
    }
}
