//! Walks one row down all of a model's trees together.
//!
//! Going tree by tree mispredicts a branch at every other split, and waits for each node in turn. Here 64 trees are
//! the lanes of a vector, and go through their busiest splits in step. The few that have not reached a leaf by then go
//! on level by level.

use std::collections::{BTreeMap, BinaryHeap};

use fearless_simd::{Level, dispatch, i8x64, prelude::*, u8x64};
use rarebag_tree::{Node, Tree};

const LANES: usize = 64;
/// So that a byte can number these splits' children, and still have a value for none.
const MOST_TURNS: usize = 127;
/// A split that a smaller share of the training rows reached is not worth a turn of its own.
const BUSY: f32 = 1.0 / 24.0;
/// In place of a leaf's value, says that the walk goes on. A leaf that has this value is found again there.
const OPEN: i8 = i8::MIN;

/// A node. The root comes first, then the children of the first split, those of the second, and so on.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
struct Step {
    /// The right child follows it. Zero in a leaf.
    left: u32,
    column: u16,
    threshold: u8,
    /// Zero in a split.
    value: i8,
}

/// One split of each of a group's trees.
#[derive(Clone)]
#[repr(C, align(64))]
struct Turn {
    /// Its place in its tree.
    node: [u8; LANES],
    /// An index into the group's columns.
    column: [u8; LANES],
    threshold: [u8; LANES],
    /// Its children's values, or [`OPEN`].
    sides: [[i8; LANES]; 2],
}

/// Up to 64 trees.
struct Group {
    /// The columns that most rows are tested on, as many as one vector holds.
    columns: Vec<u16>,
    turns: Vec<Turn>,
    roots: Vec<u32>,
}

/// Trees laid out for one row at a time.
pub struct Walker {
    groups: Vec<Group>,
    steps: Vec<Step>,
}

impl Walker {
    /// The most columns that its trees can split on.
    pub const MAX_COLUMNS: usize = 1 << 16;

    pub fn new(trees: &[&Tree<u8>]) -> Self {
        let mut steps = Vec::with_capacity(trees.iter().map(|tree| tree.nodes.len()).sum());
        Self { groups: trees.chunks(LANES).map(|trees| Group::new(trees, &mut steps)).collect(), steps }
    }

    /// Each tree's leaf, and perhaps some padding, for a row with these bins, of which there is at least one.
    pub fn leaves(&self, level: Level, bins: &[u8]) -> Vec<i8> {
        let mut leaves = vec![0; self.groups.len() * LANES];
        // Each tree that is still on its way, and its node.
        let mut open: Vec<(u32, u32)> = Vec::with_capacity(leaves.len());
        dispatch!(level, simd => for (index, (group, leaves)) in self.groups.iter().zip(leaves.as_chunks_mut().0).enumerate() {
            let (nodes, mut lanes) = group.descend(simd, bins, leaves);
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize % LANES;
                lanes &= lanes - 1;
                open.push(((index * LANES + lane) as u32, group.roots[lane] + u32::from(nodes[lane])));
            }
        });
        while !open.is_empty() {
            let mut kept = 0;
            for index in 0..open.len() {
                let (tree, at) = open[index];
                let Step { left, column, threshold, value } = self.steps[at as usize];
                // Always writing spares a branch that no predictor could learn.
                leaves[tree as usize] = value;
                open[kept] = (tree, left + u32::from(bins[usize::from(column)] > threshold));
                kept += usize::from(left != 0);
            }
            open.truncate(kept);
        }
        leaves
    }
}

impl Group {
    fn new(trees: &[&Tree<u8>], steps: &mut Vec<Step>) -> Self {
        let columns = busiest_columns(trees);
        let busiest: Vec<Vec<usize>> = trees.iter().map(|tree| busiest_splits(tree, &columns)).collect();
        let busy =
            |(tree, splits): (&&Tree<u8>, &Vec<usize>)| splits.iter().filter(|&&at| tree.weights[at] >= BUSY).count();
        let idle = Turn { node: [u8::MAX; _], column: [0; _], threshold: [0; _], sides: [[OPEN; _]; 2] };
        let mut turns = vec![idle; trees.iter().zip(&busiest).map(busy).max().unwrap_or(0)];
        let mut roots = Vec::new();
        for (lane, (tree, splits)) in trees.iter().zip(&busiest).enumerate() {
            let root = steps.len();
            let places = lay_out(tree, splits, steps);
            for (turn, &split) in turns.iter_mut().zip(splits) {
                let Step { left, column, threshold, .. } = steps[root + places[split]];
                turn.node[lane] = places[split] as u8;
                turn.column[lane] = columns.partition_point(|&other| other < column) as u8;
                turn.threshold[lane] = threshold;
                for (side, child) in turn.sides.iter_mut().zip(&steps[left as usize..]) {
                    side[lane] = if child.left == 0 { child.value } else { OPEN };
                }
            }
            roots.push(root as u32);
        }
        Self { columns, turns, roots }
    }

    /// Writes the leaves that the turns reach. Gives each tree's node, and a bit for each that has further to go.
    #[inline(always)]
    fn descend<S: Simd>(&self, simd: S, bins: &[u8], leaves: &mut [i8; LANES]) -> ([u8; LANES], u64) {
        let mut cells = [0; LANES];
        cells.iter_mut().zip(&self.columns).for_each(|(cell, &column)| *cell = bins[usize::from(column)]);
        let cells = u8x64::load_array(simd, cells);
        let (mut nodes, mut values) = (u8x64::splat(simd, 0), i8x64::splat(simd, OPEN));
        let mut left = u8x64::splat(simd, 1);
        for Turn { node, column, threshold, sides } in &self.turns {
            let tested = cells.swizzle_dyn(u8x64::load_array_ref(simd, column));
            let goes_left = tested.simd_le(u8x64::load_array_ref(simd, threshold));
            let is_here = nodes.simd_eq(u8x64::load_array_ref(simd, node));
            let value =
                goes_left.select(i8x64::load_array_ref(simd, &sides[0]), i8x64::load_array_ref(simd, &sides[1]));
            nodes = is_here.select(goes_left.select(left, left + 1), nodes);
            values = is_here.select(value, values);
            left += 2;
        }
        values.store_array(leaves);
        (nodes.to_array(), values.simd_eq(OPEN).to_bitmask() & u64::MAX >> (LANES - self.roots.len()))
    }
}

/// Ascending.
fn busiest_columns(trees: &[&Tree<u8>]) -> Vec<u16> {
    let mut traffic = BTreeMap::<u16, f32>::new();
    for (node, weight) in trees.iter().flat_map(|tree| tree.nodes.iter().zip(&tree.weights)) {
        if let Node::Split { input, .. } = node {
            *traffic.entry(*input as u16).or_default() += weight;
        }
    }
    let mut columns = Vec::from_iter(traffic.keys().copied());
    columns.sort_by(|a, b| traffic[b].total_cmp(&traffic[a]));
    columns.truncate(LANES);
    columns.sort_unstable();
    columns
}

/// The splits that can be reached by testing only `columns`, the busiest first, and each after its parent.
fn busiest_splits(tree: &Tree<u8>, columns: &[u16]) -> Vec<usize> {
    // Weights are not negative, so their bits sort as they do.
    let (mut reached, mut splits) = (BinaryHeap::from([(0, 0)]), Vec::new());
    while let Some((_, at)) = reached.pop().filter(|_| splits.len() < MOST_TURNS) {
        if let Node::Split { input, right, .. } = tree.nodes[at]
            && columns.binary_search(&(input as u16)).is_ok()
        {
            splits.push(at);
            reached.extend([at + 1, right as usize].map(|child| (tree.weights[child].to_bits(), child)));
        }
    }
    splits
}

/// Appends a tree's steps, the children of `first` first, and gives each node's place among them.
fn lay_out(tree: &Tree<u8>, first: &[usize], steps: &mut Vec<Step>) -> Vec<usize> {
    let (root, mut places, mut next) = (steps.len(), vec![0; tree.nodes.len()], 1);
    for at in first.iter().copied().chain(0..tree.nodes.len()) {
        if let Node::Split { right, .. } = tree.nodes[at]
            && places[at + 1] == 0
        {
            (places[at + 1], places[right as usize], next) = (next, next + 1, next + 2);
        }
    }
    steps.resize(root + next, Step::default());
    for (at, node) in tree.nodes.iter().enumerate() {
        steps[root + places[at]] = match *node {
            Node::Leaf(value) => Step { value, ..Step::default() },
            Node::Split { input, threshold, .. } => {
                Step { left: (root + places[at + 1]) as u32, column: input as u16, threshold, value: 0 }
            }
        };
    }
    places
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::{
        hash::{Rng, rng},
        simd::paths,
    };

    use super::*;

    fn grow(tree: &mut Tree<u8>, depth: usize, columns: u32, rng: &mut Rng) {
        let at = tree.nodes.len();
        tree.nodes.push(Node::Leaf(rng.random()));
        // A file's weights need not fall from parent to child.
        tree.weights.push(rng.random_range(0.0..0.2));
        if depth > 0 && rng.random_bool(0.85) {
            grow(tree, depth - 1, columns, rng);
            let right = tree.nodes.len() as u32;
            tree.nodes[at] = Node::Split { input: rng.random_range(0..columns), threshold: rng.random(), right };
            grow(tree, depth - 1, columns, rng);
        }
    }

    #[test]
    fn every_path_matches_a_walk_down_each_tree() {
        let mut rng = rng(4);
        for (count, depth, columns) in [(1, 0, 1), (64, 4, 5), (70, 10, 64), (130, 6, 300)] {
            let mut trees = vec![Tree { nodes: Vec::new(), weights: Vec::new(), step: 1.0 }; count];
            trees.iter_mut().for_each(|tree| grow(tree, depth, columns, &mut rng));
            let walker = Walker::new(&Vec::from_iter(&trees));
            for _ in 0..20 {
                let bins: Vec<u8> = (0..columns).map(|_| rng.random()).collect();
                let walked: Vec<i8> = trees.iter().map(|tree| tree.leaf(|column| bins[column as usize])).collect();
                paths().into_iter().for_each(|(_, level)| assert_eq!(walker.leaves(level, &bins)[..count], walked));
            }
        }
    }
}
