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

use crate::quadrature::rule;

/// The rows explained at a time.
pub const ROWS: usize = 128;
const LANES: usize = 16;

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

fn depth(tree: &Tree<f32>, at: usize) -> usize {
    match tree.nodes[at] {
        Node::Leaf(_) => 0,
        Node::Split { right, .. } => 1 + depth(tree, at + 1).max(depth(tree, right as usize)),
    }
}

/// What the splits on one column, from the root to here, let through.
#[derive(Clone, Copy)]
struct Passage {
    share: f64,
    rows: Block<u8>,
}

const OPEN: Passage = Passage { share: 1.0, rows: [1; ROWS] };

/// Explains trees over one block of rows.
pub struct Walk<'a> {
    /// Each input's values.
    inputs: &'a [Block<f32>],
    /// Each input's column.
    columns: &'a [usize],
    /// The rows in use, rounded up to whole vectors.
    rows: usize,
    passages: Vec<Passage>,
    /// The Shapley values so far, for each column.
    pub values: Vec<Block<f64>>,
}

impl<'a> Walk<'a> {
    pub fn new(inputs: &'a [Block<f32>], columns: &'a [usize], width: usize, rows: usize) -> Self {
        let rows = rows.next_multiple_of(LANES);
        Self { inputs, columns, rows, passages: vec![OPEN; width], values: vec![[0.0; ROWS]; width] }
    }

    /// Adds a tree's Shapley values. `room` is working memory.
    pub fn add(&mut self, tree: &Tree<f32>, room: &mut Vec<Block<f64>>) {
        let depth = depth(tree, 0);
        let points = rule(depth.min(self.values.len()));
        room.resize(room.len().max(2 * points.len() * (depth + 1)), [0.0; ROWS]);
        room[..points.len()].fill([1.0; ROWS]);
        self.visit(tree, 0, points, room);
    }

    /// `room` starts with the path's product at each point. The subtree's sum of leaf times product is put after it.
    fn visit(&mut self, tree: &Tree<f32>, at: usize, points: &[(f64, f64)], room: &mut [Block<f64>]) {
        let Node::Split { input, threshold, right } = tree.nodes[at] else { return };
        let (products, rest) = room.split_at_mut(points.len());
        let (sums, below) = rest.split_at_mut(points.len());
        sums.iter_mut().for_each(|sums| sums[..self.rows].fill(0.0));
        let (column, share) = (self.columns[input as usize], left_share(tree, at, right as usize));
        let before = self.passages[column];
        for (child, goes_right, share) in [(at + 1, false, share), (right as usize, true, 1.0 - share)] {
            let (cells, after) = (&self.inputs[input as usize], &mut self.passages[column]);
            after.share = before.share * share;
            for ((after, before), &cell) in after.rows.iter_mut().zip(&before.rows).zip(&cells[..self.rows]) {
                *after = before & u8::from((cell > threshold) == goes_right);
            }
            let edge = Edge::new(&before, after, share, self.rows);
            edge.descend(points, products, below);
            // A leaf's sum is its own product times its value.
            let (found, factor) = match tree.nodes[child] {
                Node::Leaf(value) => (0, f64::from(value) * f64::from(tree.step)),
                Node::Split { .. } => (points.len(), 1.0),
            };
            self.visit(tree, child, points, below);
            edge.ascend(points, &below[found..], factor, sums, &mut self.values[column]);
        }
        self.passages[column] = before;
    }
}

/// A step from a split to one of its children.
struct Edge {
    /// For each row: 2 if it passes, 1 if it first fails this column here, and 0 if it failed it further up.
    states: Block<u8>,
    rows: usize,
    share_before: f64,
    share: f64,
}

#[inline(always)]
fn pick(state: u8, [failed, fails, passes]: [f64; 3]) -> f64 {
    let other = if state == 1 { fails } else { failed };
    if state == 2 { passes } else { other }
}

impl Edge {
    fn new(before: &Passage, after: &Passage, share: f64, rows: usize) -> Self {
        let states = std::array::from_fn(|row| before.rows[row] + after.rows[row]);
        Self { states, rows, share_before: before.share, share }
    }

    /// Replaces the column's factor in the products.
    fn descend(&self, points: &[(f64, f64)], products: &[Block<f64>], below: &mut [Block<f64>]) {
        dispatch!(level(), _ => for ((&(t, _), products), below) in points.iter().zip(products).zip(below) {
            let unknown = self.share_before * (1.0 - t);
            let (kept, old) = (unknown * self.share, 1.0 / (unknown + t));
            let ratios = [self.share, kept * old, (kept + t) * old];
            for ((below, product), &state) in below.iter_mut().zip(products).zip(&self.states[..self.rows]) {
                *below = product * pick(state, ratios);
            }
        });
    }

    /// Credits the column with the leaves below, less what the column's last split above will credit it for them.
    fn ascend(
        &self,
        points: &[(f64, f64)],
        below: &[Block<f64>],
        factor: f64,
        sums: &mut [Block<f64>],
        values: &mut Block<f64>,
    ) {
        dispatch!(level(), _ => for ((&(t, weight), below), sums) in points.iter().zip(below).zip(sums) {
            let passing = |share: f64| (1.0 - share) / (share * (1.0 - t) + t);
            let above = passing(self.share_before);
            let credits =
                [0.0, weight * (-1.0 / (1.0 - t) - above), weight * (passing(self.share_before * self.share) - above)];
            for (((value, sum), below), &state) in values.iter_mut().zip(sums).zip(below).zip(&self.states[..self.rows]) {
                *sum += below * factor;
                *value += below * factor * pick(state, credits);
            }
        });
    }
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
            walk.add(&tree, &mut room);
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
