//! Sums of gradients and hessians by column and coarse bin.

use fearless_simd::dispatch;
use rarebag_numeric::simd::level;

use crate::{
    layout::{COARSE_BINS, LANES, Layout, SparseTile},
    sample::{PARALLEL_CELLS, Sample},
    sums::Sums,
};

/// One bin of each of a tile's columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Bin(pub [Sums; LANES]);

/// The dense tiles' bins, then the sparse ones'.
pub struct Histogram(pub Vec<Bin>);

/// A packed byte plus a lane stays below this, so the kernel needs no bounds check.
const TILE_REACH: usize = (COARSE_BINS + 1) * LANES;

impl Histogram {
    /// The histogram of some of the sample's rows, whose sums come to `total`.
    pub fn build(layout: &Layout, sample: &Sample, rows: &[u32], total: Sums) -> Self {
        let mut histogram = Self::accumulate(layout, sample, rows);
        for tile in &sample.tiles[sample.packed.len()..] {
            let bins = &mut histogram.0[tile.bins.clone()];
            let unusual =
                bins.iter().fold([Sums::default(); LANES], |sums, bin| std::array::from_fn(|i| sums[i] + bin.0[i]));
            for (lane, &column) in tile.columns.iter().enumerate() {
                bins[SparseTile::coarse(column, column.usual.unwrap_or(0))].0[lane] += total - unusual[lane];
            }
        }
        histogram
    }

    fn accumulate(layout: &Layout, sample: &Sample, rows: &[u32]) -> Self {
        let size = sample.dense_bins() + layout.sparse.bins() + 1;
        if rows.len() * sample.tiles.len() >= PARALLEL_CELLS * 2 + size * 16 && rayon::current_num_threads() > 1 {
            let (first, second) = rows.split_at(rows.len() / 2);
            let part = |rows| Self::accumulate(layout, sample, rows);
            let (mut first, second) = rayon::join(|| part(first), || part(second));
            first.merge(&second, |a, b| a + b);
            return first;
        }
        let mut bins = vec![Bin::default(); size];
        let cells: &mut [Sums] = bytemuck::cast_slice_mut(&mut bins);
        for (tile, packed) in sample.tiles.iter().zip(&sample.packed) {
            let cells = &mut cells[tile.bins.start * LANES..].as_chunks_mut().0[0];
            match tile.offered.count_ones() {
                ..=3 => add_dense::<3>(cells, packed, &sample.sums, rows),
                4 => add_dense::<4>(cells, packed, &sample.sums, rows),
                5 => add_dense::<5>(cells, packed, &sample.sums, rows),
                6 => add_dense::<6>(cells, packed, &sample.sums, rows),
                7 => add_dense::<7>(cells, packed, &sample.sums, rows),
                _ => add_dense::<8>(cells, packed, &sample.sums, rows),
            }
        }
        if sample.tiles.len() > sample.packed.len() {
            let cells = &mut cells[sample.dense_bins() * LANES..];
            for &row in rows {
                let sums = sample.sums[row as usize];
                for &cell in layout.sparse.cells_of(sample.rows[row as usize]) {
                    cells[cell as usize] += sums;
                }
            }
        }
        Self(bins)
    }

    /// Leaves the histogram of the rows that are not in `part`.
    pub fn subtract(&mut self, part: &Self) {
        self.merge(part, |a, b| a - b);
    }

    fn merge(&mut self, other: &Self, merge: impl Fn(Sums, Sums) -> Sums) {
        let cells: &mut [Sums] = bytemuck::cast_slice_mut(&mut self.0);
        let others: &[Sums] = bytemuck::cast_slice(&other.0);
        dispatch!(level(), _ => for (cell, &other) in cells.iter_mut().zip(others) {
            *cell = merge(*cell, other);
        });
    }
}

#[inline(never)]
fn add_dense<const COLUMNS: usize>(
    cells: &mut [Sums; TILE_REACH],
    packed: &[[u8; LANES]],
    sums: &[Sums],
    rows: &[u32],
) {
    let sums = &sums[..packed.len()];
    for &row in rows {
        let (bins, sums) = (&packed[row as usize], sums[row as usize]);
        for lane in 0..COLUMNS {
            cells[usize::from(bins[lane]) + lane] += sums;
        }
    }
}
