//! Rows laid out so that one vector instruction serves sixteen of them.

use fearless_simd::{f32x16, prelude::*};
use rarebag_numeric::math::exp_lanes;

/// The rows in a tile.
pub const LANES: usize = 16;

/// One value for each row of a tile.
pub type Lanes = [f32; LANES];

/// Encoded rows, sixteen to a tile, and column by column within a tile. The last tile is padded with zeros.
#[derive(Clone, Debug)]
pub struct Tiles {
    pub(crate) rows: usize,
    pub(crate) width: usize,
    pub(crate) cells: Vec<Lanes>,
}

impl Tiles {
    /// The number of rows, without padding.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of values in a row, at least one.
    pub fn width(&self) -> usize {
        self.width
    }

    /// All tiles, each [`Tiles::width`] long.
    pub fn cells(&self) -> &[Lanes] {
        &self.cells
    }

    /// One row's values.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> + '_ {
        self.cells[row / LANES * self.width..][..self.width].iter().map(move |lanes| lanes[row % LANES])
    }
}

/// Each row's dot product with `weights`.
#[inline(always)]
pub fn dot_lanes<S: Simd>(simd: S, tile: &[Lanes], weights: &[f32]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for (lanes, &weight) in tile.iter().zip(weights) {
        sum += f32x16::load_array_ref(simd, lanes) * weight;
    }
    sum
}

/// `exp(-gamma * squared distance)` from each row to each of `N` points, which lie one after another.
#[inline(always)]
pub fn rbf_lanes<S: Simd, const N: usize>(simd: S, tile: &[Lanes], points: &[f32], gamma: f32) -> [f32x16<S>; N] {
    let points: [&[f32]; N] = std::array::from_fn(|point| &points[point * tile.len()..][..tile.len()]);
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for (column, lanes) in tile.iter().enumerate() {
        for point in 0..N {
            let difference = f32x16::load_array_ref(simd, lanes) - points[point][column];
            sums[point] += difference * difference;
        }
    }
    for sum in &mut sums {
        *sum = exp_lanes((*sum * -gamma).max(-60.0));
    }
    sums
}
