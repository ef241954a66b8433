//! One tree's rows and columns, packed densely.

use fearless_simd::{dispatch, prelude::*, u8x16};
use rand::{RngExt, seq::SliceRandom};
use rarebag_numeric::{hash::Rng, simd::level};
use rayon::prelude::*;

use crate::{
    gradients::Drawn,
    layout::{COARSE_BINS, Column, GROUP, LANES, Layout, SparseTile},
    sums::{Scale, Sums},
};

/// Up to [`LANES`] columns as one tree sees them.
#[derive(Clone)]
pub struct Tile {
    pub columns: [Column; LANES],
    /// Added to each spread bin. Over many trees, every fine threshold is offered.
    pub offsets: [u8; LANES],
    /// A bit for each lane that may be split.
    pub offered: u8,
    /// Its run of bins in a histogram.
    pub bins: std::ops::Range<usize>,
}

/// The rows and columns of the tree being grown. The buffers are reused from tree to tree.
#[derive(Default)]
pub struct Sample {
    /// The dense tiles, then the sparse ones that are offered.
    pub tiles: Vec<Tile>,
    /// For each dense tile, its group and its lanes there.
    sources: Vec<(usize, [u8; GROUP])>,
    /// For each dense tile, each row's coarse bins times eight.
    pub packed: Vec<Vec<[u8; LANES]>>,
    /// Each row's place in the chunk.
    pub rows: Vec<u32>,
    pub sums: Vec<Sums>,
    pub scale: Scale,
}

impl Sample {
    /// Offers about `share` of the columns.
    pub fn pick_columns(&mut self, layout: &Layout, share: f32, rng: &mut Rng) {
        self.tiles.clear();
        self.sources.clear();
        let part_of = |count: usize| ((count as f32 * share).ceil() as usize).clamp(count.min(1), count);
        let mut groups: Vec<usize> = (0..layout.groups.len()).collect();
        let wanted = part_of(layout.groups.iter().map(|group| group.columns.len()).sum());
        // A full tile costs little more than one lane, so a small share takes whole tiles from fewer groups.
        let fewer = share < 0.5 && wanted.div_ceil(LANES) < groups.len();
        if fewer {
            groups = groups.partial_shuffle(rng, wanted.div_ceil(LANES)).0.to_vec();
        }
        for &index in &groups {
            let columns = &layout.groups[index].columns;
            let count = if fewer { wanted.div_ceil(groups.len()).min(columns.len()) } else { part_of(columns.len()) };
            let mut lanes: [u8; GROUP] = std::array::from_fn(|lane| lane as u8);
            for lanes in lanes[..columns.len()].partial_shuffle(rng, count).0.chunks(LANES) {
                let source: [u8; GROUP] = std::array::from_fn(|lane| *lanes.get(lane).unwrap_or(&lanes[0]));
                let start = self.tiles.len() * COARSE_BINS;
                self.tiles.push(Tile {
                    columns: std::array::from_fn(|lane| columns[usize::from(source[lane])]),
                    offsets: rng.random::<u64>().to_le_bytes().map(|byte| byte % 8),
                    offered: first_lanes(lanes.len()),
                    bins: start..start + COARSE_BINS,
                });
                self.sources.push((index, source));
            }
        }
        let first = self.dense_bins();
        for SparseTile { columns, bins } in &layout.sparse.tiles {
            // Scanning costs by the tile, so a tall tile is offered whole or not at all.
            let offered = match bins.len() {
                ..=4 => random_lanes(rng.random(), share),
                _ => u8::from(rng.random::<f32>() < share).wrapping_neg(),
            } & first_lanes(columns.len());
            if offered != 0 {
                let columns = std::array::from_fn(|lane| *columns.get(lane).unwrap_or(&columns[0]));
                let bins = first + bins.start..first + bins.end;
                self.tiles.push(Tile { columns, offsets: columns.map(SparseTile::offset), offered, bins });
            }
        }
    }

    /// The histogram bins of the dense tiles.
    pub fn dense_bins(&self) -> usize {
        self.sources.len() * COARSE_BINS
    }

    /// Packs the picked columns of the drawn rows.
    pub fn pack(&mut self, layout: &Layout, drawn: &[Drawn]) {
        let count = drawn.iter().map(|drawn| drawn.count).sum();
        let (gradients, hessians) = drawn.iter().fold((0.0, 0.0), |(g, h), d| (g + d.totals.0, h + d.totals.1));
        let scale = Scale::fitting(gradients, hessians);
        self.scale = scale;
        self.rows.clear();
        drawn.iter().for_each(|drawn| self.rows.extend_from_slice(&drawn.rows[..drawn.count]));
        self.packed.resize_with(self.sources.len(), Vec::new);
        let Self { tiles, sources, packed, rows, sums, .. } = self;
        let mut quantise = || {
            sums.resize(count + 16, Sums::default());
            let mut start = 0;
            for drawn in drawn {
                scale.quantise_all(&drawn.gradients, &drawn.hessians, drawn.count, &mut sums[start..]);
                start += drawn.count;
            }
            sums.truncate(count);
        };
        let pack_tile = |((packed, tile), &(group, lanes)): ((&mut Vec<_>, &Tile), &(usize, _))| {
            packed.resize(count, [0; LANES]);
            dispatch!(level(), simd => pack(simd, &layout.groups[group].rows, lanes, tile.offsets, rows, packed));
        };
        if count * sources.len() < PARALLEL_CELLS {
            quantise();
            packed.iter_mut().zip(&*tiles).zip(&*sources).for_each(pack_tile);
        } else {
            rayon::join(|| packed.par_iter_mut().zip(&*tiles).zip(&*sources).for_each(pack_tile), quantise);
        }
    }
}

/// Work on fewer rows times tiles than this is over before another thread could start on it.
pub const PARALLEL_CELLS: usize = 2048;

#[inline(always)]
fn pack<S: Simd>(
    simd: S,
    source: &[[u8; GROUP]],
    lanes: [u8; GROUP],
    offsets: [u8; LANES],
    rows: &[u32],
    packed: &mut [[u8; LANES]],
) {
    let (lanes, offsets) = (u8x16::load_array(simd, lanes), u8x16::from_fn(simd, |lane| offsets[lane % LANES]));
    for (packed, &row) in packed.iter_mut().zip(rows) {
        let picked = u8x16::load_array_ref(simd, &source[row as usize]).swizzle_dyn_within_blocks(lanes);
        packed.copy_from_slice(&((picked + offsets) & !7).as_slice()[..LANES]);
    }
}

fn first_lanes(count: usize) -> u8 {
    u8::MAX >> (LANES - count)
}

/// A bit for each of eight lanes, set with chance `share`.
pub fn random_lanes(random: u64, share: f32) -> u8 {
    let limit = (share * 256.0) as u16;
    random.to_le_bytes().iter().fold(0, |lanes, &byte| lanes << 1 | u8::from(u16::from(byte) < limit))
}
