//! Computes a boosted tree's gradients and draws its rows, in one pass.

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use rarebag_numeric::{math::sigmoid_lanes, simd::level};
use rarebag_tree::Loss;

use crate::outputs::Slab;

/// Rows drawn from one slab, already divided by their chances.
#[derive(Clone, Default)]
pub struct Drawn {
    pub count: usize,
    pub rows: Vec<u32>,
    pub gradients: Vec<f32>,
    pub hessians: Vec<f32>,
    /// The total size of the gradients drawn, and of the hessians.
    pub totals: (f64, f64),
    /// The expected number of rows drawn.
    pub expected: f64,
}

/// Draws a row with a chance in proportion to its gradient, which keeps the variance of the sums least.
#[derive(Clone, Copy)]
pub struct Draw {
    pub loss: Loss,
    pub seed: u32,
    /// A gradient of this size or more is always drawn.
    pub certain: f32,
    /// Added to every residual's size: under squared loss, a row that fits well still has its full hessian.
    pub floor: f32,
}

impl Draw {
    pub fn run(self, slab: &Slab, drawn: &mut Drawn) {
        let room = slab.outputs.len() + 16;
        drawn.rows.resize(room, 0);
        drawn.gradients.resize(room, 0.0);
        drawn.hessians.resize(room, 0.0);
        dispatch!(level(), simd => self.run_with(simd, slab, drawn));
    }

    #[inline(always)]
    fn run_with<S: Simd>(self, simd: S, slab: &Slab, drawn: &mut Drawn) {
        let mut rows = u32x16::from_fn(simd, |lane| (slab.first_row + lane) as u32);
        let zero = f32x16::splat(simd, 0.0);
        let (mut count, mut expected, mut gradient_total, mut hessian_total) = (0, zero, zero, zero);
        let per_certain = 1.0 / self.certain;
        for (output, target, weight) in slab.lanes() {
            let load = |lanes| f32x16::load_array_ref(simd, lanes);
            let (output, target, weight) = (load(output), load(target), load(weight));
            let (residual, hessian) = match self.loss {
                Loss::Logistic => {
                    let probability = sigmoid_lanes(simd, output);
                    (target - probability, probability * (zero + 1.0 - probability) * weight)
                }
                Loss::Squared => (target - output, weight),
            };
            let chance = ((residual.abs() + self.floor) * weight * per_certain).min(1.0);
            let mixed = (rows ^ self.seed) * 0x9e37_79b1;
            let mixed = (mixed ^ (mixed >> 15)) * 0x85eb_ca6b;
            let uniform = ((mixed >> 9) | 1f32.to_bits()).bitcast::<f32x16<S>>() - 1.0;
            // Padding has no weight, so it is never drawn.
            let taken = (uniform + 1e-7).simd_lt(chance);
            let boost = taken.select((zero + 1.0) / chance, zero);
            let (gradient, hessian) = (residual * weight * boost, hessian * boost);
            rows.compress(taken).store_slice(&mut drawn.rows[count..count + 16]);
            gradient.compress(taken).store_slice(&mut drawn.gradients[count..count + 16]);
            hessian.compress(taken).store_slice(&mut drawn.hessians[count..count + 16]);
            count += taken.to_bitmask().count_ones() as usize;
            expected += chance;
            gradient_total += gradient.abs();
            hessian_total += hessian;
            rows += 16;
        }
        let total = |lanes: f32x16<S>| lanes.to_array().into_iter().map(f64::from).sum::<f64>();
        (drawn.count, drawn.expected) = (count, total(expected));
        drawn.totals = (total(gradient_total), total(hessian_total));
    }
}
