//! Finds the best split in a histogram.

use fearless_simd::{dispatch, f32x8, i32x8, prelude::*};
use rarebag_numeric::simd::level;

use crate::{
    histogram::{Bin, Histogram},
    layout::LANES,
    sample::Tile,
    sums::Sums,
};

/// What makes a split allowed and good, in fixed-point units of hessian.
#[derive(Clone, Copy)]
pub struct Criterion {
    /// Added to each side's hessian.
    pub shrinkage: f32,
    /// The least hessian on each side.
    pub least_hessian: i32,
}

impl Criterion {
    /// The loss that one leaf over these sums removes.
    pub fn merit(self, sums: Sums) -> f32 {
        let gradient = sums.gradient() as f32;
        gradient * gradient / (sums.hessian() as f32 + self.shrinkage)
    }

    /// The merit of both sides, for eight splits; zero where a side is too light.
    #[inline(always)]
    pub fn merits<S: Simd>(self, gradients: i32x8<S>, hessians: i32x8<S>, total: Sums) -> f32x8<S> {
        let simd = gradients.simd;
        let other_gradients = i32x8::splat(simd, total.gradient()) - gradients;
        let other_hessians = i32x8::splat(simd, total.hessian()) - hessians;
        let (left, right): (f32x8<S>, f32x8<S>) = (gradients.to_float(), other_gradients.to_float());
        let left_weight = hessians.to_float::<f32x8<S>>() + self.shrinkage;
        let right_weight = other_hessians.to_float::<f32x8<S>>() + self.shrinkage;
        let merits = (left * left * right_weight + right * right * left_weight) / (left_weight * right_weight);
        hessians.min(other_hessians).simd_gt(self.least_hessian - 1).select(merits, f32x8::splat(simd, 0.0))
    }
}

/// A split of one node.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// The chunk's column.
    pub column: u32,
    /// The highest bin that goes left.
    pub bin: u8,
    pub left: Sums,
    pub gain: f32,
}

/// Where a split was found.
#[derive(Clone, Copy)]
pub struct Place {
    pub tile: usize,
    pub lane: usize,
    pub coarse: usize,
}

/// The split of greatest gain among the lanes that `offered` gives for each tile. Ties go to the first.
pub fn best(
    histogram: &Histogram,
    tiles: &[Tile],
    total: Sums,
    criterion: Criterion,
    offered: impl Fn(usize) -> u8,
) -> Option<(Split, Place)> {
    let (mut best_merit, mut found) = (criterion.merit(total), None);
    dispatch!(level(), simd => for (index, tile) in tiles.iter().enumerate() {
        let lanes = tile.offered & offered(index);
        if lanes == 0 {
            continue;
        }
        let (merits, bins) = scan(simd, &histogram.0[tile.bins.clone()], total, criterion);
        let mut better = merits.simd_gt(best_merit).to_bitmask() as u8 & lanes;
        while better != 0 {
            let lane = better.trailing_zeros() as usize % LANES;
            better &= better - 1;
            if merits[lane] > best_merit {
                (best_merit, found) = (merits[lane], Some(Place { tile: index, lane, coarse: bins[lane] as usize }));
            }
        }
    });
    let mut place = found?;
    let tile = &tiles[place.tile];
    let (below, above) = histogram.0[tile.bins.clone()].split_at(place.coarse + 1);
    // Rows not yet seen are served best by the middle of a run of empty bins.
    place.coarse += above.iter().take_while(|bin| bin.0[place.lane] == Sums::default()).count() / 2;
    let column = tile.columns[place.lane];
    let split = Split {
        column: column.index,
        bin: column.last_bin(place.coarse, tile.offsets[place.lane]),
        left: below.iter().map(|bin| bin.0[place.lane]).sum(),
        gain: best_merit - criterion.merit(total),
    };
    Some((split, place))
}

/// Each lane's best merit, and the last bin on its left.
#[inline(always)]
fn scan<S: Simd>(simd: S, bins: &[Bin], total: Sums, criterion: Criterion) -> (f32x8<S>, i32x8<S>) {
    let zero = i32x8::splat(simd, 0);
    let (mut low, mut high, mut index) = (zero, zero, zero);
    let (mut best, mut best_index) = (f32x8::splat(simd, 0.0), zero);
    for bin in &bins[..bins.len() - 1] {
        let halves: &[[i32; 8]; 2] = bytemuck::cast_ref(bin);
        low += i32x8::load_array_ref(simd, &halves[0]);
        high += i32x8::load_array_ref(simd, &halves[1]);
        let (hessians, gradients) = low.deinterleave(high);
        let merits = criterion.merits(gradients, hessians, total);
        best_index = merits.simd_gt(best).select(index, best_index);
        best = best.max(merits);
        index += 1;
    }
    (best, best_index)
}

/// Moves a split to the best threshold, given the node's sums in each of its column's `bins` fine bins.
pub fn refine(split: &mut Split, fine: &[Sums; 256], bins: u16, total: Sums, criterion: Criterion) {
    let (mut left, mut best) = (Sums::default(), 0.0);
    for bin in 0..usize::from(bins) - 1 {
        left += fine[bin];
        let merit = criterion.merit(left) + criterion.merit(total - left);
        if merit > best && left.hessian().min((total - left).hessian()) >= criterion.least_hessian {
            let gap = fine[bin + 1..].iter().take_while(|&&sums| sums == Sums::default()).count();
            (best, split.bin, split.left) = (merit, (bin + gap / 2) as u8, left);
        }
    }
}
