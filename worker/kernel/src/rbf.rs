//! The RBF kernel between encoded rows.

use fearless_simd::{dispatch, prelude::*};
use rarebag_machine::{Function, Lanes, Tiles, rbf_lanes};
use rarebag_numeric::simd;
use rayon::prelude::*;

use crate::smo::{self, Dual, Gram};

/// Vectors of cells below which handing work to another thread costs more than it saves.
const LEAST_SHARED: usize = 16_384;

/// `exp(-gamma * squared distance)` between every two rows.
pub struct RbfGram<'a> {
    tiles: &'a Tiles,
    gamma: f32,
}

impl<'a> RbfGram<'a> {
    /// Without a `gamma`, takes one over the inputs' total variance.
    pub fn new(tiles: &'a Tiles, gamma: Option<f32>) -> Self {
        Self { tiles, gamma: gamma.unwrap_or_else(|| (1.0 / total_variance(tiles).max(1e-6)) as f32) }
    }

    /// Solves a dual, and returns its function and bias.
    pub(crate) fn fit(&self, dual: &Dual) -> (Function, f32) {
        let solution = smo::solve(self, dual);
        let support = || solution.coefficients.iter().enumerate().filter(|&(_, &coefficient)| coefficient != 0.0);
        let vectors = support().flat_map(|(row, _)| self.tiles.row(row)).collect();
        let coefficients = support().map(|(_, coefficient)| *coefficient as f32).collect();
        (Function::Rbf { gamma: self.gamma, vectors, coefficients }, solution.bias as f32)
    }
}

impl Gram for RbfGram<'_> {
    fn diagonal(&self, _: usize) -> f32 {
        1.0
    }

    fn row(&self, row: usize, out: &mut [Lanes]) {
        let (point, width): (Vec<f32>, _) = (self.tiles.row(row).collect(), self.tiles.width());
        let share = LEAST_SHARED.div_ceil(width);
        out.par_chunks_mut(share).zip(self.tiles.cells().par_chunks(share * width)).for_each(|(out, tiles)| {
            dispatch!(simd::level(), simd => {
                for (out, tile) in out.iter_mut().zip(tiles.chunks_exact(width)) {
                    *out = rbf_lanes::<_, 1>(simd, tile, &point, self.gamma)[0].to_array();
                }
            })
        });
    }
}

pub(crate) fn total_variance(tiles: &Tiles) -> f64 {
    let variance = |input: usize| {
        let values = tiles.cells().iter().skip(input).step_by(tiles.width()).flatten().map(|&x| f64::from(x));
        let (sum, squares) = values.fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
        let mean = sum / tiles.rows() as f64;
        squares / tiles.rows() as f64 - mean * mean
    };
    (0..tiles.width()).map(variance).sum()
}
