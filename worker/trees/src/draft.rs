//! A tree while it grows: splits and sums, with no leaf values yet.

use std::collections::BinaryHeap;

use rarebag_tree::{Node, Tree};

use crate::{split::Split, sums::Sums};

struct DraftNode {
    total: Sums,
    split: Option<Split>,
    /// How far on the right child lies. It is relative, so that subtrees grown apart can be joined.
    to_right: usize,
}

/// Nodes in preorder.
#[derive(Default)]
pub struct Draft(Vec<DraftNode>);

impl Draft {
    pub fn leaf(&mut self, total: Sums) {
        self.0.push(DraftNode { total, split: None, to_right: 0 });
    }

    /// Adds a split and has its two sides grown, on two threads if `parallel`.
    pub fn branch(
        &mut self,
        total: Sums,
        split: Split,
        parallel: bool,
        (left, right): (impl FnOnce(&mut Self) + Send, impl FnOnce(&mut Self) + Send),
    ) {
        let at = self.0.len();
        self.0.push(DraftNode { total, split: Some(split), to_right: 0 });
        if parallel {
            let mut apart = Self::default();
            rayon::join(|| left(self), || right(&mut apart));
            self.0[at].to_right = self.0.len() - at;
            self.0.append(&mut apart.0);
        } else {
            left(self);
            self.0[at].to_right = self.0.len() - at;
            right(self);
        }
    }

    pub fn leaves(&self) -> usize {
        self.0.len().div_ceil(2)
    }

    pub fn least_gain(&self) -> Option<f32> {
        self.0.iter().filter_map(|node| Some(node.split?.gain)).reduce(f32::min)
    }

    /// The tree that growing best first would have given, with at most `leaves` leaves.
    pub fn pruned(self, leaves: usize) -> Self {
        if self.leaves() <= leaves {
            return self;
        }
        // Gains are positive, so their bits sort as they do.
        let entry = |at: usize| self.0[at].split.map(|split| (split.gain.to_bits(), at));
        let (mut open, mut kept) = (BinaryHeap::from_iter(entry(0)), vec![false; self.0.len()]);
        for _ in 1..leaves {
            let Some((_, at)) = open.pop() else { break };
            kept[at] = true;
            open.extend([at + 1, at + self.0[at].to_right].into_iter().filter_map(entry));
        }
        let mut pruned = Self::default();
        self.copy(0, &kept, &mut pruned);
        pruned
    }

    fn copy(&self, at: usize, kept: &[bool], to: &mut Self) {
        let DraftNode { total, split, to_right } = self.0[at];
        let side = |at: usize| move |to: &mut Self| self.copy(at, kept, to);
        match split.filter(|_| kept[at]) {
            Some(split) => to.branch(total, split, false, (side(at + 1), side(at + to_right))),
            None => to.leaf(total),
        }
    }

    /// Estimates each node from its sums and its parent's estimate, and turns the leaves' estimates into outputs.
    pub fn finish(
        &self,
        above_root: f64,
        estimate: impl Fn(Sums, f64) -> f64,
        output: impl Fn(f64) -> f64,
    ) -> Tree<u8> {
        let mut values = vec![above_root; self.0.len()];
        let mut largest = 0f64;
        for (at, node) in self.0.iter().enumerate() {
            let value = estimate(node.total, values[at]);
            if node.split.is_some() {
                (values[at + 1], values[at + node.to_right]) = (value, value);
            } else {
                values[at] = output(value);
                largest = largest.max(values[at].abs());
            }
        }
        let step = largest / f64::from(i8::MAX);
        let nodes = self.0.iter().zip(values).enumerate().map(|(at, (node, value))| match node.split {
            Some(split) => {
                Node::Split { input: split.column, threshold: split.bin, right: (at + node.to_right) as u32 }
            }
            None => Node::Leaf((value / step + 0.5f64.copysign(value)) as i8),
        });
        Tree { nodes: nodes.collect(), weights: Vec::new(), step: step as f32 }
    }
}
