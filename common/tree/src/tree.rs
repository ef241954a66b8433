//! A decision tree.

use serde::{Deserialize, Serialize};

/// One node. `T` is `u8` while a tree splits on bins, and `f32` once it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node<T> {
    /// Rows whose input is above the threshold go right; the others go to the next node.
    Split {
        /// Which of the member's inputs is tested.
        input: u32,
        /// The largest value that goes left.
        threshold: T,
        /// The index of the right child.
        right: u32,
    },
    /// The output, in units of the tree's step. One byte, so that the scorer moves a row per vector lane.
    Leaf(i8),
}

/// A tree, with its nodes in preorder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree<T> {
    /// The root first; a split's left child follows it.
    pub nodes: Vec<Node<T>>,
    /// For each node, the share of the training weight that reached it.
    pub weights: Vec<f32>,
    /// What one unit of a leaf adds to the member's output.
    pub step: f32,
}

impl<T: Copy + PartialOrd> Tree<T> {
    /// The deepest tree that is valid.
    pub const MAX_DEPTH: usize = 64;

    /// Walks one row to its leaf.
    #[inline]
    pub fn leaf(&self, value_of: impl Fn(u32) -> T) -> i8 {
        let mut at = 0;
        loop {
            match self.nodes[at] {
                Node::Leaf(value) => return value,
                Node::Split { input, threshold, right } => {
                    at = if value_of(input) > threshold { right as usize } else { at + 1 }
                }
            }
        }
    }

    /// The input and threshold of every split.
    pub fn splits(&self) -> impl Iterator<Item = (u32, T)> + '_ {
        self.nodes.iter().filter_map(|node| match *node {
            Node::Split { input, threshold, .. } => Some((input, threshold)),
            Node::Leaf(_) => None,
        })
    }

    /// The same tree with each split's input and threshold replaced.
    pub fn map_splits<U>(&self, mut replace: impl FnMut(u32, T) -> (u32, U)) -> Tree<U> {
        let nodes = self.nodes.iter().map(|node| match *node {
            Node::Leaf(value) => Node::Leaf(value),
            Node::Split { input, threshold, right } => {
                let (input, threshold) = replace(input, threshold);
                Node::Split { input, threshold, right }
            }
        });
        Tree { nodes: nodes.collect(), weights: self.weights.clone(), step: self.step }
    }

    /// Whether the nodes form one preorder tree over `inputs` inputs. Check any tree that comes from outside.
    pub fn is_valid(&self, inputs: usize) -> bool {
        self.weights.len() == self.nodes.len()
            && self.weights.iter().chain([&self.step]).all(|x| x.is_finite() && *x >= 0.0)
            && self
                .splits()
                .all(|(input, threshold)| (input as usize) < inputs && threshold.partial_cmp(&threshold).is_some())
            && self.end_of(0, 0) == Some(self.nodes.len())
    }

    fn end_of(&self, at: usize, depth: usize) -> Option<usize> {
        match *self.nodes.get(at).filter(|_| depth <= Self::MAX_DEPTH)? {
            Node::Leaf(_) => Some(at + 1),
            Node::Split { right, .. } => {
                let left_end = self.end_of(at + 1, depth + 1).filter(|&end| end == right as usize)?;
                self.end_of(left_end, depth + 1)
            }
        }
    }
}
