//! Walks one row down all of a model's trees together.
//!
//! Going tree by tree mispredicts a branch at every other split, and waits for each node in turn. Here a pass takes
//! every unfinished tree one level down without a branch, so the loads of many trees overlap.

use rarebag_tree::{Node, Tree};

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Step {
    /// A split's left child, which its right child follows; or a leaf's value.
    next: i32,
    column: u16,
    threshold: u8,
    is_split: bool,
}

/// Trees laid out level by level, the roots first.
pub struct Walker {
    steps: Vec<Step>,
    trees: usize,
}

impl Walker {
    /// The most columns that its trees can split on.
    pub const MAX_COLUMNS: usize = 1 << 16;

    /// Takes each tree with the factor of its leaves.
    pub fn new(trees: &[(&Tree<u8>, i32)]) -> Self {
        let mut queue: Vec<(u32, u32)> = (0..trees.len() as u32).map(|tree| (tree, 0)).collect();
        let mut steps = Vec::with_capacity(trees.iter().map(|(tree, _)| tree.nodes.len()).sum());
        while let Some(&(index, at)) = queue.get(steps.len()) {
            let (tree, factor) = trees[index as usize];
            steps.push(match tree.nodes[at as usize] {
                Node::Leaf(value) => Step { next: i32::from(value) * factor, column: 0, threshold: 0, is_split: false },
                Node::Split { input, threshold, right } => {
                    queue.extend([(index, at + 1), (index, right)]);
                    Step { next: queue.len() as i32 - 2, column: input as u16, threshold, is_split: true }
                }
            });
        }
        Self { steps, trees: trees.len() }
    }

    /// Each tree's leaf times its factor, for a row with these bins, of which there is at least one.
    pub fn leaves(&self, bins: &[u8]) -> Vec<i32> {
        let mut leaves = vec![0; self.trees];
        let mut walking: Vec<[u32; 2]> = (0..self.trees as u32).map(|tree| [tree, tree]).collect();
        while !walking.is_empty() {
            let mut kept = 0;
            for index in 0..walking.len() {
                let [tree, at] = walking[index];
                let step = &self.steps[at as usize];
                // Both writes are made for splits and leaves alike, and overwritten where they do not apply.
                leaves[tree as usize] = step.next;
                let goes_right = bins[usize::from(step.column)] > step.threshold;
                walking[kept] = [tree, (step.next as u32).wrapping_add(goes_right.into())];
                kept += usize::from(step.is_split);
            }
            walking.truncate(kept);
        }
        leaves
    }
}
