//! Scores a block of rows without a branch per row: each split is one byte compare over the block, and blends merge
//! the results from the leaves upward.

use fearless_simd::{i8x64, prelude::*, u8x64};

use crate::{Binned, Node, Tree};

/// The rows scored at a time. Longer blocks amortise each split's dispatch; these still fit the first cache.
pub const BLOCK_ROWS: usize = 512;

const LANES: usize = Binned::PAD;
type Slot = [[i8; LANES]; BLOCK_ROWS / LANES];

/// Working memory for [`Program::run`]: a stack of partial results.
#[repr(align(64))]
pub struct Slots([Slot; Tree::<u8>::MAX_DEPTH + 2]);

impl Slots {
    /// An empty stack.
    pub fn new() -> Box<Self> {
        Box::new(Self([[[0; LANES]; BLOCK_ROWS / LANES]; Tree::<u8>::MAX_DEPTH + 2]))
    }
}

/// One split. A side without a leaf has its result on the stack; the merged result goes to `slot`.
#[derive(Clone, Copy, Debug)]
struct Merge {
    column: u32,
    threshold: u8,
    slot: u8,
    left: Option<i8>,
    right: Option<i8>,
}

/// A tree's splits in postorder.
#[derive(Clone, Debug)]
pub struct Program {
    merges: Vec<Merge>,
    /// The value of a tree with no split.
    only_leaf: Option<i8>,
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
                    merges.push(Merge { column: input, threshold, slot, left, right });
                    None
                }
            }
        }
        let mut merges = Vec::with_capacity(tree.nodes.len() / 2);
        let only_leaf = compile(&tree.nodes, 0, 0, &mut merges);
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
        if let Some(value) = self.only_leaf {
            slots.0[0].as_flattened_mut().fill(value);
        }
        for merge in &self.merges {
            let column = bins.column(merge.column as usize)[rows.clone()].as_chunks::<LANES>().0;
            let threshold = u8x64::splat(simd, merge.threshold);
            let (lower, upper) = slots.0.split_at_mut(usize::from(merge.slot) + 1);
            let vectors = column.iter().zip(&mut lower[usize::from(merge.slot)]).zip(&upper[0]);
            macro_rules! blend {
                (|$top:pat_param, $above:pat_param| $left:expr, $right:expr) => {
                    for ((cells, result), above) in vectors {
                        let ($top, $above) = (i8x64::load_array_ref(simd, result), above);
                        let goes_left = u8x64::load_array_ref(simd, cells).simd_le(threshold);
                        goes_left.select($left, $right).store_array(result);
                    }
                };
            }
            match (merge.left, merge.right) {
                (Some(left), Some(right)) => blend!(|_, _| i8x64::splat(simd, left), i8x64::splat(simd, right)),
                (Some(left), None) => blend!(|top, _| i8x64::splat(simd, left), top),
                (None, Some(right)) => blend!(|top, _| top, i8x64::splat(simd, right)),
                (None, None) => blend!(|top, above| top, i8x64::load_array_ref(simd, above)),
            }
        }
        &slots.0[0].as_flattened()[..rows.len()]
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
            for rows in [0..512, 512..704] {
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
}
