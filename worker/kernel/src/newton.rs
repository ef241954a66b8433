//! Linear machines, by Newton's method with conjugate gradients (Lin, Weng and Keerthi, 2008).
//!
//! It minimises `|w|^2 / 2 + sum of cost * loss(y * (w . x + b))`.

use fearless_simd::{dispatch, f32x16, prelude::*};
use rarebag_machine::{Function, LANES, Lanes, Tiles, dot_lanes};
use rarebag_numeric::{
    math::{dot, exp_lanes, ln_lanes},
    simd,
};
use rayon::prelude::*;

/// Tiles summed in `f32` by one thread. Fixed, so that sums do not depend on the number of threads.
const BLOCK: usize = 64;
const MOST_STEPS: usize = 100;
const MOST_DIRECTIONS: usize = 200;
/// Stop once a step promises less than this share of the objective.
const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    Logistic,
    SquaredHinge,
}

struct Problem<'a> {
    tiles: &'a Tiles,
    /// 1 for rare and -1 for abundant.
    signs: Vec<Lanes>,
    /// Zero in the padding.
    costs: Vec<Lanes>,
    loss: Loss,
    /// The penalty on each weight, then on the bias.
    penalties: Vec<f64>,
}

/// The objective near some weights.
struct Local {
    value: f64,
    gradient: Vec<f64>,
    /// The loss's second derivative in each row's score.
    curvatures: Vec<Lanes>,
}

/// What one pass over the rows adds up, for each input and then the bias.
#[derive(Clone, Copy)]
enum Pass<'a> {
    /// The loss's gradient at these weights. It also sums the loss and sets the curvatures.
    Gradient(&'a [f32]),
    /// The loss's Hessian times this vector.
    Product(&'a [f32]),
    /// The Hessian's diagonal.
    Diagonal,
}

pub(crate) fn fit(tiles: &Tiles, rare: &[bool], costs: &[f32], loss: Loss) -> (Function, f32) {
    let mut penalties = vec![1.0; tiles.width()];
    // As in scikit-learn, only the SVM penalises its bias. A trace keeps a one-class chunk's bias finite.
    penalties.push(if loss == Loss::SquaredHinge { 1.0 } else { 1e-6 });
    let signs: Vec<f32> = rare.iter().map(|&rare| if rare { 1.0 } else { -1.0 }).collect();
    let problem = Problem { tiles, signs: padded(&signs), costs: padded(costs), loss, penalties };
    let mut weights = vec![0.0; tiles.width() + 1];
    let mut here = problem.at(&weights);
    for _ in 0..MOST_STEPS {
        let direction = problem.newton_direction(&mut here);
        let promise = -dot(&direction, &here.gradient);
        let is_last = promise <= TOLERANCE * here.value;
        let better = (0..30).find_map(|halvings| {
            let length = 1.0 / f64::from(1 << halvings);
            let moved: Vec<f64> = weights.iter().zip(&direction).map(|(w, d)| w + length * d).collect();
            let there = problem.at(&moved);
            (is_last || there.value < here.value - 1e-4 * length * promise).then_some((moved, there))
        });
        let Some(better) = better else { break };
        (weights, here) = better;
        if is_last {
            break;
        }
    }
    (Function::Linear { weights: narrowed(&weights[..tiles.width()]) }, weights[tiles.width()] as f32)
}

impl Problem<'_> {
    fn at(&self, weights: &[f64]) -> Local {
        let mut curvatures = vec![[0.0; LANES]; self.costs.len()];
        let (loss, sums) = self.sum(Pass::Gradient(&narrowed(weights)), &mut curvatures);
        let pulls: Vec<f64> = weights.iter().zip(&self.penalties).map(|(w, p)| w * p).collect();
        let gradient = sums.iter().zip(&pulls).map(|(sum, pull)| sum + pull).collect();
        Local { value: loss + dot(&pulls, weights) / 2.0, gradient, curvatures }
    }

    /// Solves `Hessian * direction = -gradient` roughly, with the diagonal as preconditioner.
    fn newton_direction(&self, here: &mut Local) -> Vec<f64> {
        let (_, diagonal) = self.sum(Pass::Diagonal, &mut here.curvatures);
        let scaled = |residual: &[f64]| -> Vec<f64> {
            residual.iter().zip(&diagonal).zip(&self.penalties).map(|((r, d), p)| r / (d + p)).collect()
        };
        let mut direction = vec![0.0; diagonal.len()];
        let mut residual: Vec<f64> = here.gradient.iter().map(|g| -g).collect();
        let mut search = scaled(&residual);
        let mut size = dot(&residual, &search);
        let small_enough = size * 3e-3;
        for _ in 0..MOST_DIRECTIONS {
            let (_, mut product) = self.sum(Pass::Product(&narrowed(&search)), &mut here.curvatures);
            product.iter_mut().zip(&search).zip(&self.penalties).for_each(|((sum, s), p)| *sum += s * p);
            let length = size / dot(&search, &product);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            direction.iter_mut().zip(&search).for_each(|(d, s)| *d += length * s);
            residual.iter_mut().zip(&product).for_each(|(r, p)| *r -= length * p);
            let next = scaled(&residual);
            let next_size = dot(&residual, &next);
            if next_size <= small_enough {
                break;
            }
            search.iter_mut().zip(next).for_each(|(s, n)| *s = n + *s * next_size / size);
            size = next_size;
        }
        direction
    }

    fn sum(&self, pass: Pass, curvatures: &mut [Lanes]) -> (f64, Vec<f64>) {
        let blocks = curvatures.par_chunks_mut(BLOCK).enumerate().map(
            |(block, curvatures)| dispatch!(simd::level(), simd => self.sum_block(simd, pass, block * BLOCK, curvatures)),
        );
        let blocks: Vec<(f32, Vec<f32>)> = blocks.collect();
        let total = |input: usize| blocks.iter().map(|(_, sums)| f64::from(sums[input])).sum();
        (blocks.iter().map(|&(loss, _)| f64::from(loss)).sum(), (0..self.penalties.len()).map(total).collect())
    }

    #[inline(always)]
    fn sum_block<S: Simd>(&self, simd: S, pass: Pass, first: usize, curvatures: &mut [Lanes]) -> (f32, Vec<f32>) {
        let (width, zero) = (self.tiles.width(), f32x16::splat(simd, 0.0));
        let (mut loss, mut sums) = (zero, vec![zero; width + 1]);
        for (index, curvature) in (first..).zip(curvatures) {
            let tile = &self.tiles.cells()[index * width..][..width];
            let factor = match pass {
                Pass::Gradient(weights) => {
                    let sign = f32x16::load_array(simd, self.signs[index]);
                    let cost = f32x16::load_array(simd, self.costs[index]);
                    let [value, fall, bend] =
                        self.loss.at(simd, (dot_lanes(simd, tile, weights) + weights[width]) * sign);
                    loss += value * cost;
                    *curvature = (bend * cost).to_array();
                    -(fall * sign * cost)
                }
                Pass::Product(vector) => {
                    (dot_lanes(simd, tile, vector) + vector[width]) * f32x16::load_array(simd, *curvature)
                }
                Pass::Diagonal => f32x16::load_array(simd, *curvature),
            };
            for (sum, lanes) in sums.iter_mut().zip(tile) {
                let x = f32x16::load_array_ref(simd, lanes);
                *sum += if matches!(pass, Pass::Diagonal) { x * x * factor } else { x * factor };
            }
            sums[width] += factor;
        }
        (loss.reduce_sum(), sums.into_iter().map(|sum| sum.reduce_sum()).collect())
    }
}

impl Loss {
    /// The loss at each margin, how fast it falls, and its second derivative.
    #[inline(always)]
    fn at<S: Simd>(self, simd: S, margin: f32x16<S>) -> [f32x16<S>; 3] {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        match self {
            Self::Logistic => {
                let small = exp_lanes(-margin.abs().min(40.0));
                let (unlikely, likely) = (small / (small + 1.0), one / (small + 1.0));
                // The series keeps the digits that `1 + small` would lose.
                let tail = small.simd_lt(1e-3).select(small - small * small * 0.5, ln_lanes(small + 1.0));
                let wrong = margin.simd_lt(0.0);
                [tail + wrong.select(-margin, zero), wrong.select(likely, unlikely), likely * unlikely]
            }
            Self::SquaredHinge => {
                let inside = margin.simd_lt(1.0);
                let short = inside.select(one - margin, zero);
                [short * short, short * 2.0, inside.select(one * 2.0, zero)]
            }
        }
    }
}

/// Values in whole vectors, with zeros after the last.
pub(crate) fn padded(values: &[f32]) -> Vec<Lanes> {
    let mut lanes = vec![[0.0; LANES]; values.len().div_ceil(LANES)];
    lanes.as_flattened_mut()[..values.len()].copy_from_slice(values);
    lanes
}

fn narrowed(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
