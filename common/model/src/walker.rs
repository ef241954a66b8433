//! Walks one row down all of a model's trees together.
//!
//! Going tree by tree mispredicts a branch at every other split, and waits for each node in turn. Here a group of
//! trees goes down level by level without a branch, so their loads overlap.

use rarebag_tree::{Node, Tree};

/// The trees walked side by side.
const GROUP: usize = 16;
/// The levels taken between two checks of whether all are at their leaves.
const STRIDE: usize = 3;

/// A node. A leaf is a split that no bin passes, and whose left child is itself.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Step {
    /// The right child follows it.
    left: u32,
    column: u16,
    threshold: u8,
    value: i8,
}

/// Trees laid out level by level, the roots first.
pub struct Walker {
    steps: Vec<Step>,
    factors: Vec<i32>,
}

impl Walker {
    /// The most columns that its trees can split on.
    pub const MAX_COLUMNS: usize = 1 << 16;

    /// Takes each tree with the factor of its leaves.
    pub fn new(trees: &[(&Tree<u8>, i32)]) -> Self {
        let mut queue: Vec<(u32, u32)> = (0..trees.len() as u32).map(|tree| (tree, 0)).collect();
        let mut steps = Vec::with_capacity(trees.iter().map(|(tree, _)| tree.nodes.len()).sum());
        while let Some(&(tree, at)) = queue.get(steps.len()) {
            steps.push(match trees[tree as usize].0.nodes[at as usize] {
                Node::Leaf(value) => Step { left: steps.len() as u32, column: 0, threshold: u8::MAX, value },
                Node::Split { input, threshold, right } => {
                    queue.extend([(tree, at + 1), (tree, right)]);
                    Step { left: queue.len() as u32 - 2, column: input as u16, threshold, value: 0 }
                }
            });
        }
        Self { steps, factors: trees.iter().map(|&(_, factor)| factor).collect() }
    }

    /// Each tree's leaf times its factor, for a row with these bins, of which there is at least one.
    pub fn leaves(&self, bins: &[u8]) -> Vec<i32> {
        let step = |at: u32| &self.steps[at as usize];
        let descend = |places: &mut [u32; GROUP], levels: usize| {
            for _ in 0..levels {
                for at in places.iter_mut() {
                    let Step { left, column, threshold, .. } = step(*at);
                    *at = left + u32::from(bins[usize::from(*column)] > *threshold);
                }
            }
        };
        let mut leaves = self.factors.clone();
        for (group, leaves) in leaves.chunks_mut(GROUP).enumerate() {
            let mut places = std::array::from_fn(|tree| (group * GROUP + tree.min(leaves.len() - 1)) as u32);
            descend(&mut places, 2 * STRIDE);
            while places.iter().fold(0, |moving, &at| moving | (step(at).left ^ at)) != 0 {
                descend(&mut places, STRIDE);
            }
            leaves.iter_mut().zip(places).for_each(|(leaf, at)| *leaf *= i32::from(step(at).value));
        }
        leaves
    }
}
