//! Each column's mean and spread.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// Rows summed by one thread. Fixed, so that sums do not depend on the number of threads.
const BLOCK: usize = 2048;

/// A summary of a column's cells that are not missing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// How many there are.
    pub present: usize,
    /// Their mean, or zero if there are none. Not finite if a cell is infinite.
    pub mean: f64,
    /// Their standard deviation, exactly zero if all are equal.
    pub deviation: f64,
}

/// Summarises each column in one pass.
pub fn moments(cells: ArrayView2<f32>) -> Vec<Moments> {
    let width = cells.ncols();
    // Summing differences from a real cell keeps the spread of a column that lies far from zero.
    let first_present = |column: usize| cells.column(column).iter().copied().find(|cell| !cell.is_nan());
    let origins: Vec<f64> = (0..width).map(|column| first_present(column).unwrap_or(0.0).into()).collect();
    let blocks: Vec<_> = cells.axis_chunks_iter(Axis(0), BLOCK).collect();
    let partial: Vec<[Vec<f64>; 3]> = blocks.par_iter().map(|block| sum_block(*block, &origins)).collect();
    let summarise = |column: usize| {
        let [count, sum, squares] = [0, 1, 2].map(|part| partial.iter().map(|block| block[part][column]).sum::<f64>());
        let shift = sum / count.max(1.0);
        let variance = (squares / count.max(1.0) - shift * shift).max(0.0);
        Moments { present: count as usize, mean: origins[column] + shift, deviation: variance.sqrt() }
    };
    (0..width).map(summarise).collect()
}

fn sum_block(block: ArrayView2<f32>, origins: &[f64]) -> [Vec<f64>; 3] {
    let [mut counts, mut sums, mut squares] = [(); 3].map(|()| vec![0.0; origins.len()]);
    let block = block.as_standard_layout();
    for row in block.as_slice().unwrap_or_default().chunks_exact(origins.len().max(1)) {
        let totals = counts.iter_mut().zip(&mut sums).zip(&mut squares);
        for (((count, sum), square), (&cell, origin)) in totals.zip(row.iter().zip(origins)) {
            let difference = if cell.is_nan() { 0.0 } else { f64::from(cell) - origin };
            *count += if cell.is_nan() { 0.0 } else { 1.0 };
            *sum += difference;
            *square += difference * difference;
        }
    }
    [counts, sums, squares]
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn missing_cells_are_skipped_and_large_offsets_keep_their_spread() {
        let nan = f32::NAN;
        let found = moments(array![[nan, 0.1, 16e6, nan], [1.0, 0.1, 16e6 + 2.0, nan], [5.0, 0.1, nan, nan]].view());
        assert_eq!(found[0], Moments { present: 2, mean: 3.0, deviation: 2.0 });
        assert_eq!((found[1].deviation, found[2].deviation), (0.0, 1.0));
        assert_eq!(found[3], Moments::default());
    }
}
