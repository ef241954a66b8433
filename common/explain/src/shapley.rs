//! Exact Shapley values of one tree, for a block of rows at once.
//!
//! The game is TreeSHAP's: where a column is unknown, a row goes both ways in the training rows' proportions. For one
//! leaf, let `z` be the share of weight that passes a column's splits on the way there, and `o` be 1 if the row passes
//! them. The column's Shapley value is then
//!
//! ```text
//! leaf * (o - z) * integral over 0..1 of the product, over the path's other columns, of z (1 - t) + o t
//! ```
//!
//! The integrand is a polynomial, so a few quadrature points give it exactly. Products are carried down the tree and
//! sums of leaves back up, so every row makes the same steps, and vector lanes hold rows.

use fearless_simd::dispatch;
use rarebag_numeric::simd::level;
use rarebag_tree::{Node, Tree};

use crate::{
    fork::{Child, Fork, LANES, Lanes, OPEN, POINTS, Passage, Points},
    quadrature::rule,
};

/// The rows explained at a time.
pub const ROWS: usize = 128;

/// One value for each row of a block.
pub type Block<T> = [T; ROWS];

/// The share of a split's weight that goes left.
pub fn left_share(tree: &Tree<f32>, at: usize, right: usize) -> f64 {
    let (left, right) = (f64::from(tree.weights[at + 1]), f64::from(tree.weights[right]));
    if left + right > 0.0 { left / (left + right) } else { 0.5 }
}

/// A subtree's mean leaf. `visit` gets each split's input, and the variance that it accounts for.
pub fn mean_leaf(tree: &Tree<f32>, at: usize, reach: f64, visit: &mut impl FnMut(usize, f64)) -> f64 {
    match tree.nodes[at] {
        Node::Leaf(value) => f64::from(value) * f64::from(tree.step),
        Node::Split { input, right, .. } => {
            let share = left_share(tree, at, right as usize);
            let left = mean_leaf(tree, at + 1, reach * share, visit);
            let right = mean_leaf(tree, right as usize, reach * (1.0 - share), visit);
            visit(input as usize, reach * share * (1.0 - share) * (left - right) * (left - right));
            share * left + (1.0 - share) * right
        }
    }
}

/// Explains trees over one block of rows.
pub struct Walk<'a> {
    /// Each input's values.
    inputs: &'a [Block<f32>],
    /// Each input's column.
    columns: &'a [usize],
    /// The vectors that the rows in use fill.
    vectors: usize,
    passages: Vec<Passage>,
    /// The Shapley values so far, for each column.
    pub values: Vec<Block<f64>>,
}

impl<'a> Walk<'a> {
    pub fn new(inputs: &'a [Block<f32>], columns: &'a [usize], width: usize, rows: usize) -> Self {
        let vectors = rows.div_ceil(LANES);
        Self { inputs, columns, vectors, passages: vec![OPEN; width], values: vec![[0.0; ROWS]; width] }
    }

    /// Adds a tree's Shapley values. `terms` is [`most_columns`] of it, and `room` is working memory.
    pub fn add(&mut self, tree: &Tree<f32>, terms: usize, room: &mut Vec<Lanes>) {
        // A level keeps one child's sheet while it works on the other's.
        room.resize(self.vectors * POINTS * (2 * Tree::<f32>::MAX_DEPTH + 1), Lanes::default());
        for some in rule(terms).chunks(POINTS) {
            let padded: [_; POINTS] = std::array::from_fn(|point| some[point.min(some.len() - 1)]);
            let points = Points { count: some.len(), places: padded.map(|p| p.0), weights: padded.map(|p| p.1) };
            let (sheet, room) = room.split_at_mut(self.vectors * points.count);
            sheet.fill(Lanes([1.0; LANES]));
            self.visit(tree, 0, &points, sheet, room);
        }
    }

    /// `sheet` holds the path's products, and is left with the subtree's sums of leaf times product.
    fn visit(&mut self, tree: &Tree<f32>, at: usize, points: &Points, sheet: &mut [Lanes], mut room: &mut [Lanes]) {
        let Node::Split { input, threshold, right } = tree.nodes[at] else { return };
        let (column, share) = (self.columns[input as usize], left_share(tree, at, right as usize));
        let (before, shares) = (self.passages[column], [share, 1.0 - share]);
        let fork = dispatch!(level(), simd => Fork::new(simd, points, before, shares, &self.inputs[input as usize], threshold));
        let mut children = [Child::Leaf(0.0); 2];
        for (side, child) in [at + 1, right as usize].into_iter().enumerate() {
            children[side] = if let Node::Leaf(value) = tree.nodes[child] {
                Child::Leaf(f64::from(value) * f64::from(tree.step))
            } else {
                let below = room.split_off_mut(..sheet.len()).expect("the room fits the deepest tree");
                dispatch!(level(), simd => fork.descend(simd, side, sheet, below));
                self.passages[column] = Passage { share: before.share * shares[side], rows: fork.rows[side] };
                self.visit(tree, child, points, below, room);
                Child::Sums(below)
            };
        }
        self.passages[column] = before;
        dispatch!(level(), simd => fork.ascend(simd, children, sheet, &mut self.values[column]));
    }
}

/// The most different columns on a way from node `at` to a leaf, with those of `path`, which leads to it.
pub fn most_columns(tree: &Tree<f32>, at: usize, columns: &[usize], path: &mut Vec<usize>) -> usize {
    let Node::Split { input, right, .. } = tree.nodes[at] else { return path.len() };
    let (before, column) = (path.len(), columns[input as usize]);
    path.extend((!path.contains(&column)).then_some(column));
    let most = most_columns(tree, at + 1, columns, path).max(most_columns(tree, right as usize, columns, path));
    path.truncate(before);
    most
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::hash::{Rng, rng};

    use super::*;

    /// Six inputs, of which the last two come from one column.
    const COLUMNS: [usize; 6] = [0, 1, 2, 3, 4, 4];
    const WIDTH: usize = 5;

    fn grow(tree: &mut Tree<f32>, depth: usize, rng: &mut Rng) {
        let at = tree.nodes.len();
        tree.nodes.push(Node::Leaf(rng.random()));
        tree.weights.push(if rng.random_bool(0.1) { 0.0 } else { rng.random::<f32>().powi(4) });
        if depth > 0 && rng.random_bool(0.7) {
            grow(tree, depth - 1, rng);
            let right = tree.nodes.len() as u32;
            tree.nodes[at] = Node::Split { input: rng.random_range(0..6), threshold: rng.random(), right };
            grow(tree, depth - 1, rng);
        }
    }

    /// The tree's mean output when only the columns in the set `known` are.
    fn worth(tree: &Tree<f32>, at: usize, row: &[f32], known: u32) -> f64 {
        match tree.nodes[at] {
            Node::Leaf(value) => f64::from(value) * f64::from(tree.step),
            Node::Split { input, threshold, right } => {
                let share = match known >> COLUMNS[input as usize] & 1 {
                    1 => f64::from(row[input as usize] <= threshold),
                    _ => left_share(tree, at, right as usize),
                };
                share * worth(tree, at + 1, row, known) + (1.0 - share) * worth(tree, right as usize, row, known)
            }
        }
    }

    fn by_definition(worths: &[f64], column: usize) -> f64 {
        let factorial = |n: u32| f64::from((1..=n).product::<u32>());
        let gain = |set: usize| {
            let size = set.count_ones();
            (worths[set | 1 << column] - worths[set]) * factorial(size) * factorial(WIDTH as u32 - size - 1)
        };
        (0..worths.len()).filter(|set| set >> column & 1 == 0).map(gain).sum::<f64>() / factorial(WIDTH as u32)
    }

    #[test]
    fn values_equal_the_sum_over_all_coalitions() {
        let (mut rng, mut room) = (rng(5), Vec::new());
        for round in 0..60 {
            let mut tree = Tree { nodes: Vec::new(), weights: Vec::new(), step: 0.01 };
            grow(&mut tree, round % 10, &mut rng);
            let inputs: [Block<f32>; 6] = std::array::from_fn(|_| std::array::from_fn(|_| rng.random()));
            let mut walk = Walk::new(&inputs, &COLUMNS, WIDTH, 19);
            // Spare terms change nothing, and take several walks.
            walk.add(&tree, most_columns(&tree, 0, &COLUMNS, &mut Vec::new()) + round / 40 * 20, &mut room);
            for row in 0..19 {
                let cells = inputs.map(|input| input[row]);
                let worths: Vec<f64> = (0..1 << WIDTH).map(|known| worth(&tree, 0, &cells, known)).collect();
                assert!((mean_leaf(&tree, 0, 1.0, &mut |_, _| ()) - worths[0]).abs() < 1e-12);
                for (column, values) in walk.values.iter().enumerate() {
                    assert!((values[row] - by_definition(&worths, column)).abs() < 1e-11, "round {round}");
                }
            }
        }
    }
}
