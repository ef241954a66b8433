//! A member's running output on a set of rows.

use fearless_simd::{dispatch, f32x16, prelude::*, u8x64};
use rarebag_numeric::{
    math::{ln_lanes, sigmoid_lanes},
    simd::level,
    spacing,
};
use rarebag_tree::{BLOCK_ROWS, Binned, Loss, Node, Program, Rows, Slots, Tree};
use rayon::prelude::*;

/// The rows that one thread takes at a time. It is fixed, because float sums are made slab by slab.
const SLAB_ROWS: usize = 4096;

/// A run of rows, padded with rows of no weight.
pub struct Slab {
    pub first_row: usize,
    pub outputs: Vec<f32>,
    targets: Vec<f32>,
    weights: Vec<f32>,
    slots: Box<Slots>,
}

impl Slab {
    pub fn cut(rows: &Rows, base: f32) -> Vec<Self> {
        let slabs = rows.targets.chunks(SLAB_ROWS).zip(rows.weights.chunks(SLAB_ROWS)).enumerate();
        let slabs = slabs.map(|(index, (targets, weights))| {
            let padded = targets.len().next_multiple_of(Binned::PAD);
            let pad = |values: &[f32]| [values, &[0.0; Binned::PAD][..padded - values.len()]].concat();
            let (first_row, outputs) = (index * SLAB_ROWS, vec![base; padded]);
            Self { first_row, outputs, targets: pad(targets), weights: pad(weights), slots: Slots::new() }
        });
        slabs.collect()
    }

    /// The outputs of the first `rows` rows.
    pub fn join(slabs: &[Self], rows: usize) -> Vec<f32> {
        slabs.iter().flat_map(|slab| slab.outputs.iter().copied()).take(rows).collect()
    }

    /// Outputs, targets and weights, sixteen rows at a time.
    #[inline(always)]
    pub fn lanes(&self) -> impl Iterator<Item = (&[f32; 16], &[f32; 16], &[f32; 16])> {
        let known = self.targets.as_chunks().0.iter().zip(self.weights.as_chunks().0);
        self.outputs.as_chunks().0.iter().zip(known).map(|(output, (target, weight))| (output, target, weight))
    }

    /// Adds trees, each given with its step, to the outputs.
    pub fn add(&mut self, bins: &Binned, trees: &[(Program, f32)]) {
        dispatch!(level(), simd => {
            for (block, outputs) in self.outputs.chunks_mut(BLOCK_ROWS).enumerate() {
                let start = self.first_row + block * BLOCK_ROWS;
                for &(ref program, step) in trees {
                    let leaves = program.run(simd, bins, start..start + outputs.len(), &mut self.slots);
                    for (output, &leaf) in outputs.iter_mut().zip(leaves) {
                        *output += f32::from(leaf) * step;
                    }
                }
            }
        });
    }

    /// The weighted sum of the rows' losses.
    pub fn loss(&self, loss: Loss) -> f64 {
        dispatch!(level(), simd => self.loss_with(simd, loss))
    }

    #[inline(always)]
    fn loss_with<S: Simd>(&self, simd: S, loss: Loss) -> f64 {
        let mut total = f32x16::splat(simd, 0.0);
        for (output, target, weight) in self.lanes() {
            let (output, target) = (f32x16::load_array_ref(simd, output), f32x16::load_array_ref(simd, target));
            let losses = match loss {
                Loss::Logistic => -ln_lanes(sigmoid_lanes(simd, output * (target * 2.0 - 1.0))),
                Loss::Squared => (output - target) * (output - target),
            };
            total += losses * f32x16::load_array_ref(simd, weight);
        }
        total.to_array().into_iter().map(f64::from).sum()
    }
}

/// Sixteen vectors of rows, drawn in proportion to weight, stand for the table when nodes are weighed.
const REFERENCE_VECTORS: usize = 16;

/// Gives each node the share of the training weight that reaches it, as explanations need.
pub fn weigh_nodes(trees: &mut [Tree<u8>], rows: &Rows) {
    const COUNT: usize = REFERENCE_VECTORS * Binned::PAD;
    let picked = spacing::by_weight(rows.weights.iter().copied().map(f64::from), COUNT);
    let mut reference = Binned::new(COUNT, rows.bins.width());
    for (index, cells) in reference.columns_mut().enumerate() {
        let column = rows.bins.column(index);
        cells.iter_mut().zip(&picked).for_each(|(cell, &row)| *cell = column[row]);
    }
    trees.par_iter_mut().with_min_len(16).for_each(|tree| dispatch!(level(), simd => weigh(simd, tree, &reference)));
}

#[inline(always)]
fn weigh<S: Simd>(simd: S, tree: &mut Tree<u8>, reference: &Binned) {
    let mut reached = vec![[u64::MAX; REFERENCE_VECTORS]; tree.nodes.len()];
    tree.weights = vec![1.0; tree.nodes.len()];
    for (at, node) in tree.nodes.iter().enumerate() {
        let Node::Split { input, threshold, right } = *node else { continue };
        let (right, mut here, mut left) = (right as usize, 0, 0);
        for (vector, cells) in reference.column(input as usize).as_chunks().0.iter().enumerate() {
            let rows = reached[at][vector];
            let go_left = rows & u8x64::load_array_ref(simd, cells).simd_le(threshold).to_bitmask();
            (reached[at + 1][vector], reached[right][vector]) = (go_left, rows ^ go_left);
            (here, left) = (here + rows.count_ones(), left + go_left.count_ones());
        }
        // Half a row on each side keeps a weight on nodes that no reference row reaches.
        let share = (left as f32 + 0.5) / (here as f32 + 1.0);
        (tree.weights[at + 1], tree.weights[right]) = (tree.weights[at] * share, tree.weights[at] * (1.0 - share));
    }
}
