//! A kernel matrix that all the fits of one lesson share.

use std::sync::OnceLock;

use fearless_simd::{dispatch, prelude::*};
use rarebag_bags::BagRows;
use rarebag_machine::{LANES, Lanes, Tiles, dot_lanes, rbf_lanes};
use rarebag_numeric::simd;
use rayon::prelude::*;

use crate::newton::padded;

/// Rows that are computed in one pass over the points. Four cost little more than one.
const BLOCK: usize = 4;

/// The kernel between points. Rows are computed when first needed, and kept.
pub struct Matrix<'a> {
    tiles: &'a Tiles,
    gamma: f32,
    is_linear: bool,
    blocks: Vec<OnceLock<Vec<Vec<Lanes>>>>,
}

impl<'a> Matrix<'a> {
    /// `exp(-gamma * squared distance)` between rows, or `gamma` times their dot product.
    pub fn new(tiles: &'a Tiles, gamma: f32, is_linear: bool) -> Self {
        Self { tiles, gamma, is_linear, blocks: vec![OnceLock::new(); tiles.rows().div_ceil(BLOCK)] }
    }

    /// The normalised set kernel between bags, and each bag's length before normalising.
    pub fn of_sets(&self, bags: &BagRows) -> (Self, Vec<f32>) {
        let by_block = |block: usize| {
            let by_bag =
                |row: Vec<Lanes>| (0..bags.count()).map(move |bag| row.as_flattened()[bags.span(bag)].iter().sum());
            self.compute(block).into_iter().map(|row| by_bag(row).collect()).collect::<Vec<Vec<f32>>>()
        };
        let by_row: Vec<Vec<f32>> = (0..self.blocks.len()).into_par_iter().flat_map_iter(by_block).collect();
        let sum = |a: usize, b: usize| by_row[bags.span(a.min(b))].iter().map(|row| row[a.max(b)]).sum::<f32>();
        let lengths: Vec<f32> = (0..bags.count()).map(|bag| sum(bag, bag).sqrt()).collect();
        let row = |a: usize| padded(&Vec::from_iter((0..bags.count()).map(|b| sum(a, b) / (lengths[a] * lengths[b]))));
        let block = |first: usize| OnceLock::from(Vec::from_iter((first..bags.count().min(first + BLOCK)).map(row)));
        (Self { blocks: (0..bags.count()).step_by(BLOCK).map(block).collect(), ..*self }, lengths)
    }

    pub fn row(&self, point: usize) -> &[Lanes] {
        &self.blocks[point / BLOCK].get_or_init(|| self.compute(point / BLOCK))[point % BLOCK]
    }

    pub fn diagonal(&self, point: usize) -> f32 {
        if self.is_linear { self.tiles.row(point).map(|x| x * x).sum::<f32>() * self.gamma } else { 1.0 }
    }

    /// It stays on this thread: one that shared work out while it held a block could end up waiting for itself.
    fn compute(&self, block: usize) -> Vec<Vec<Lanes>> {
        let (tiles, width) = (self.tiles, self.tiles.width());
        // The last block may reach into the padding of its tile.
        let points: Vec<f32> = (block * BLOCK..(block + 1) * BLOCK).flat_map(|row| tiles.row(row)).collect();
        let mut rows = vec![vec![[0.0; LANES]; tiles.rows().div_ceil(LANES)]; BLOCK];
        dispatch!(simd::level(), simd => for (index, tile) in tiles.cells().chunks_exact(width).enumerate() {
            if self.is_linear {
                for (row, point) in rows.iter_mut().zip(points.chunks_exact(width)) {
                    row[index] = (dot_lanes(simd, tile, point) * self.gamma).to_array();
                }
            } else {
                for (row, lanes) in rows.iter_mut().zip(rbf_lanes::<_, BLOCK>(simd, tile, &points, self.gamma)) {
                    row[index] = lanes.to_array();
                }
            }
        });
        rows
    }

    /// The sum of the rows, each times its point's coefficient.
    pub fn combine(&self, points: usize, coefficients: &mut dyn Iterator<Item = (usize, f32)>) -> Vec<f32> {
        let mut sums = vec![0.0; points];
        for (point, coefficient) in coefficients.filter(|&(_, coefficient)| coefficient != 0.0) {
            let row = self.row(point).as_flattened();
            dispatch!(simd::level(), _ => for (sum, kernel) in sums.iter_mut().zip(row) {
                *sum += coefficient * kernel;
            });
        }
        sums
    }

    /// The sum of a point's kernel with every point, each times its mark.
    pub fn marked_sum(&self, point: usize, marks: &[Lanes]) -> f32 {
        let mut sums = [0.0; LANES];
        for (kernel, marks) in self.row(point).iter().zip(marks) {
            (0..LANES).for_each(|lane| sums[lane] += kernel[lane] * marks[lane]);
        }
        sums.iter().sum()
    }
}
