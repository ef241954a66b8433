//! A fitted machine.

use fearless_simd::{dispatch, f32x16, prelude::*};
use ndarray::{ArrayView2, Axis};
use rarebag_numeric::simd;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Encoder, LANES, Lanes, dot_lanes, rbf_lanes};

/// What is computed from the encoded row `x`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// `weights . x`
    Linear {
        /// One for each input.
        weights: Vec<f32>,
    },
    /// The sum of `coefficient * exp(-gamma * |x - vector|^2)`.
    Rbf {
        /// One over the kernel's squared width.
        gamma: f32,
        /// The support vectors, one after another.
        vectors: Vec<f32>,
        /// One for each support vector.
        coefficients: Vec<f32>,
    },
}

/// A linear or kernel model. A higher score means a rarer row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// How cells become inputs.
    pub encoder: Encoder,
    /// What is computed from them.
    pub function: Function,
    /// Added to the function's value.
    pub bias: f32,
}

impl Machine {
    /// Scores every row of a matrix, on the current thread pool.
    pub fn score(&self, cells: ArrayView2<f32>) -> Vec<f32> {
        let blocks: Vec<_> = cells.axis_chunks_iter(Axis(0), 64 * LANES).collect();
        let score = |block: ArrayView2<f32>| self.score_with(block.nrows(), |row, column| block[[row, column]]);
        blocks.into_par_iter().flat_map_iter(score).collect()
    }

    /// Scores `rows` rows on this thread, reading `cell(row, column)`. A row's score does not depend on the others.
    pub fn score_with(&self, rows: usize, cell: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        let mut tile = vec![[0.0; LANES]; self.encoder.inputs.len()];
        let score = |first: usize| {
            self.encoder.fill(&mut tile, first..rows, &cell);
            self.score_tile(&tile)
        };
        (0..rows).step_by(LANES).flat_map(score).take(rows).collect()
    }

    fn score_tile(&self, tile: &[Lanes]) -> Lanes {
        dispatch!(simd::level(), simd => (self.function.lanes(simd, tile) + self.bias).to_array())
    }

    /// Multiplies every score by `slope`.
    pub fn rescale(&mut self, slope: f32) {
        let (Function::Linear { weights: factors } | Function::Rbf { coefficients: factors, .. }) = &mut self.function;
        factors.iter_mut().for_each(|factor| *factor *= slope);
        self.bias *= slope;
    }

    /// Whether it can score a table of this many columns. Check any machine that comes from outside.
    pub fn is_valid(&self, columns: usize) -> bool {
        let (width, finite) = (self.encoder.inputs.len(), |values: &[f32]| values.iter().all(|x| x.is_finite()));
        let fits = match &self.function {
            Function::Linear { weights } => weights.len() == width && finite(weights),
            Function::Rbf { gamma, vectors, coefficients } => {
                Some(vectors.len()) == coefficients.len().checked_mul(width)
                    && (gamma.is_finite() && *gamma > 0.0)
                    && (finite(vectors) && finite(coefficients))
            }
        };
        fits && self.bias.is_finite() && self.encoder.is_valid(columns)
    }
}

impl Function {
    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, tile: &[Lanes]) -> f32x16<S> {
        match self {
            Self::Linear { weights } => dot_lanes(simd, tile, weights),
            Self::Rbf { gamma, vectors, coefficients } => {
                // Four at a time, since one chain of additions leaves the processor waiting.
                let (fours, rest) = coefficients.as_chunks::<4>();
                let mut sum = f32x16::splat(simd, 0.0);
                for (four, points) in fours.iter().zip(vectors.chunks_exact(4 * tile.len())) {
                    let [a, b, c, d] = rbf_lanes::<S, 4>(simd, tile, points, *gamma);
                    sum += (a * four[0] + b * four[1]) + (c * four[2] + d * four[3]);
                }
                for (&coefficient, point) in rest.iter().rev().zip(vectors.rchunks_exact(tile.len())) {
                    sum += rbf_lanes::<S, 1>(simd, tile, point, *gamma)[0] * coefficient;
                }
                sum
            }
        }
    }
}
