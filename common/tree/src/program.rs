//! Scores a block of rows without a branch per row: each split is one byte compare over the block, and blends merge
//! the results from the leaves upward.

use fearless_simd::{i8x64, prelude::*, u8x64};

use crate::{Binned, Node, Tree};

/// The rows scored at a time. A tree goes over them in several runs, so the branch predictor learns its shape.
pub const BLOCK_ROWS: usize = 2048;

const LANES: usize = Binned::PAD;
/// The vectors in a run. Their latest partial result stays in registers, even with AVX2.
const RUN: usize = 4;
/// A power of two above any tree's depth, so that a mask stands in for a bounds check.
const STACK: usize = 2 * Tree::<u8>::MAX_DEPTH;

/// Working memory for [`Program::run`].
#[repr(align(64))]
pub struct Slots {
    /// Partial results that wait for their siblings.
    stack: [[[i8; LANES]; RUN]; STACK],
    leaves: [[i8; LANES]; BLOCK_ROWS / LANES],
}

impl Slots {
    /// An empty stack.
    pub fn new() -> Box<Self> {
        Box::new(Self { stack: [[[0; LANES]; RUN]; _], leaves: [[0; LANES]; _] })
    }
}

/// One split. A side is a leaf, or else a result: the latest one, or for the left of two the one put aside.
#[derive(Clone, Copy, Debug)]
struct Merge {
    column: u32,
    threshold: u8,
    /// Where two leaves put the latest result aside, and where two results find the left one.
    slot: u8,
    leaves: [i8; 2],
    /// Two flags and not an enum: a jump table is predicted far worse than two branches.
    is_leaf: [bool; 2],
}

/// A tree's splits in postorder.
#[derive(Clone, Debug)]
pub struct Program {
    merges: Vec<Merge>,
    /// The value of a tree with no split.
    only_leaf: i8,
}

impl Program {
    /// Compiles a valid tree.
    pub fn new(tree: &Tree<u8>) -> Self {
        fn compile(nodes: &[Node<u8>], at: usize, slot: u8, merges: &mut Vec<Merge>) -> Option<i8> {
            match nodes[at] {
                Node::Leaf(value) => Some(value),
                Node::Split { input, threshold, right } => {
                    let left = compile(nodes, at + 1, slot, merges);
                    let right = compile(nodes, right as usize, slot + u8::from(left.is_none()), merges);
                    merges.push(Merge {
                        column: input,
                        threshold,
                        slot: slot + u8::from(left.is_none()),
                        leaves: [left.unwrap_or(0), right.unwrap_or(0)],
                        is_leaf: [left.is_some(), right.is_some()],
                    });
                    None
                }
            }
        }
        let mut merges = Vec::with_capacity(tree.nodes.len() / 2);
        let only_leaf = compile(&tree.nodes, 0, 0, &mut merges).unwrap_or(0);
        Self { merges, only_leaf }
    }

    /// The leaves of up to [`BLOCK_ROWS`] rows. Both ends of `rows` are multiples of [`Binned::PAD`].
    #[inline(always)]
    pub fn run<'s, S: Simd>(
        &self,
        simd: S,
        bins: &Binned,
        rows: std::ops::Range<usize>,
        slots: &'s mut Slots,
    ) -> &'s [i8] {
        let (runs, rest) = slots.leaves[..rows.len() / LANES].as_chunks_mut::<RUN>();
        let mut first = rows.start / LANES;
        for leaves in runs {
            self.run_vectors(simd, bins, first, &mut slots.stack, leaves);
            first += RUN;
        }
        for (offset, leaves) in rest.iter_mut().enumerate() {
            self.run_vectors(simd, bins, first + offset, &mut slots.stack, std::array::from_mut(leaves));
        }
        &slots.leaves.as_flattened()[..rows.len()]
    }

    #[inline(always)]
    fn run_vectors<S: Simd, const COUNT: usize>(
        &self,
        simd: S,
        bins: &Binned,
        first: usize,
        stack: &mut [[[i8; LANES]; RUN]; STACK],
        leaves: &mut [[i8; LANES]; COUNT],
    ) {
        // Trees without a split may be given no columns at all.
        let (vectors, stride) = (bins.vectors().get(first..).unwrap_or_default(), bins.stride() / LANES);
        let mut latest = [i8x64::splat(simd, self.only_leaf); COUNT];
        for Merge { column, threshold, slot, leaves: [left, right], is_leaf } in &self.merges {
            let start = *column as usize * stride;
            let (cells, threshold) = (&vectors[start..][..COUNT], u8x64::splat(simd, *threshold));
            macro_rules! blend {
                (|$i:ident| $left:expr, $right:expr) => {
                    for $i in 0..COUNT {
                        latest[$i] = u8x64::load_array_ref(simd, &cells[$i].0).simd_le(threshold).select($left, $right);
                    }
                };
            }
            let aside = &mut stack[usize::from(*slot) % STACK];
            if is_leaf[0] {
                if is_leaf[1] {
                    latest.iter().zip(aside).for_each(|(result, to)| result.store_array(to));
                    blend!(|i| i8x64::splat(simd, *left), i8x64::splat(simd, *right));
                } else {
                    blend!(|i| i8x64::splat(simd, *left), latest[i]);
                }
            } else if is_leaf[1] {
                blend!(|i| latest[i], i8x64::splat(simd, *right));
            } else {
                blend!(|i| i8x64::load_array_ref(simd, &aside[i]), latest[i]);
            }
        }
        latest.iter().zip(leaves).for_each(|(result, to)| result.store_array(to));
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use rand::RngExt;
    use rarebag_numeric::{
        hash::{Rng, rng},
        simd::paths,
    };

    use super::*;

    fn grow(nodes: &mut Vec<Node<u8>>, depth: usize, rng: &mut Rng) {
        let at = nodes.len();
        nodes.push(Node::Leaf(rng.random()));
        if depth > 0 && rng.random_bool(0.75) {
            grow(nodes, depth - 1, rng);
            nodes[at] =
                Node::Split { input: rng.random_range(0..5), threshold: rng.random(), right: nodes.len() as u32 };
            grow(nodes, depth - 1, rng);
        }
    }

    #[test]
    fn every_path_matches_a_walk_down_the_tree() {
        let mut rng = rng(3);
        let mut bins = Binned::new(700, 5);
        bins.columns_mut().for_each(|column| rng.fill(column));
        let mut slots = Slots::new();
        for _ in 0..200 {
            let mut nodes = Vec::new();
            grow(&mut nodes, 9, &mut rng);
            let tree = Tree { weights: vec![1.0; nodes.len()], nodes, step: 1.0 };
            assert!(tree.is_valid(5));
            for rows in [0..448, 512..704] {
                let walked: Vec<i8> = rows.clone().map(|r| tree.leaf(|c| bins.column(c as usize)[r])).collect();
                for (_, level) in paths() {
                    let program = Program::new(&tree);
                    assert_eq!(
                        dispatch!(level, simd => program.run(simd, &bins, rows.clone(), &mut slots).to_vec()),
                        walked
                    );
                }
            }
        }
    }

    #[test]
    fn a_lone_leaf_needs_no_column() {
        let program = Program::new(&Tree { nodes: vec![Node::Leaf(7)], weights: vec![1.0], step: 1.0 });
        let (bins, mut slots) = (Binned::new(640, 0), Slots::new());
        assert_eq!(dispatch!(paths()[0].1, simd => program.run(simd, &bins, 0..640, &mut slots).to_vec()), [7; 640]);
    }
}
