//! `exp`, `ln` and sums that do not depend on the platform or its maths library.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
pub use libm::{exp, log as ln, tan};

use crate::simd::level;

/// The probability that has these log-odds.
#[inline]
pub fn sigmoid(log_odds: f64) -> f64 {
    1.0 / (1.0 + exp(-log_odds))
}

/// The log-odds of a probability.
#[inline]
pub fn logit(probability: f64) -> f64 {
    ln(probability / (1.0 - probability))
}

/// The sum of the products, in order.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// [`exp`] of sixteen values within 80 of zero, to a relative error of 1e-5.
#[inline(always)]
pub fn exp_lanes<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    // Adding 1.5 * 2^23 rounds to a whole number, which lands in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let power = values * std::f32::consts::LOG2_E;
    let rounded = power + ROUNDER;
    let x = (power - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let series = ((((x * (1.0 / 120.0) + 1.0 / 24.0) * x + 1.0 / 6.0) * x + 0.5) * x + 1.0) * x + 1.0;
    (series.bitcast::<i32x16<S>>() + (rounded.bitcast::<i32x16<S>>() << 23)).bitcast()
}

/// [`sigmoid`] of sixteen values, to a relative error of 1e-5. Log-odds are clamped to 30 either way.
#[inline(always)]
pub fn sigmoid_lanes<S: Simd>(simd: S, log_odds: f32x16<S>) -> f32x16<S> {
    f32x16::splat(simd, 1.0) / (exp_lanes(-log_odds.max(-30.0).min(30.0)) + 1.0)
}

/// Replaces log-odds with probabilities, as [`sigmoid_lanes`] gives them.
pub fn sigmoid_all(values: &mut [f32]) {
    let (vectors, rest) = values.as_chunks_mut::<16>();
    let mut last = [0.0; 16];
    last[..rest.len()].copy_from_slice(rest);
    dispatch!(level(), simd => for lanes in vectors.iter_mut().chain([&mut last]) {
        sigmoid_lanes(simd, f32x16::load_array_ref(simd, lanes)).store_array(lanes);
    });
    rest.copy_from_slice(&last[..rest.len()]);
}

/// `ln` of sixteen positive, normal values, to within 1e-5.
#[inline(always)]
pub fn ln_lanes<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    let bits: i32x16<S> = values.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: f32x16<S> = (bits - (exponent << 23)).bitcast();
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let square = z * z;
    z * ((square * 0.4 + 2.0 / 3.0) * square + 2.0) + exponent.to_float::<f32x16<S>>() * std::f32::consts::LN_2
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::{hash::rng, simd::paths};

    #[test]
    fn lanes_match_the_scalar_functions_and_agree_on_every_path() {
        let mut rng = rng(1);
        for _ in 0..500 {
            let x: [f32; 16] = std::array::from_fn(|_| rng.random_range(-29.0..29.0));
            let run = |level| {
                dispatch!(level, simd => {
                    let p = sigmoid_lanes(simd, f32x16::from_slice(simd, &x));
                    (p.to_array(), ln_lanes(p).to_array())
                })
            };
            let (p, logs) = run(paths()[0].1);
            assert!(paths().into_iter().all(|(_, level)| run(level) == (p, logs)));
            for i in 0..16 {
                assert!((f64::from(p[i]) / sigmoid(x[i].into()) - 1.0).abs() < 1e-5);
                assert!((f64::from(logs[i]) - ln(p[i].into())).abs() < 1e-5);
            }
        }
    }
}
