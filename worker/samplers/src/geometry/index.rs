//! A k-d tree whose leaves are laid out for vector instructions.
//!
//! With few columns its boxes rule out most leaves. With many they rule out few, and the search becomes a blocked
//! scan that runs at the speed of a matrix product.

use rarebag_machine::{LANES, Lanes};

use super::Points;

/// The vectors across a leaf.
pub const VECTORS: usize = 4;
/// The most points in a leaf.
pub const LEAF: usize = VECTORS * LANES;

/// One value for each point of a leaf.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Column(pub [Lanes; VECTORS]);

pub struct Leaf {
    /// The points' numbers.
    pub ids: Vec<u32>,
    /// One for each axis.
    pub columns: Vec<Column>,
    /// Half of each point's squared length over the number axes, rounded down; infinite in the padding.
    pub half_norms: Column,
}

pub struct Node {
    /// The least and greatest coordinate on each axis.
    pub extent: Vec<(f32, f32)>,
    /// Where its points start, in the order of the leaves. It names a leaf.
    pub start: u32,
    pub content: Content,
}

pub enum Content {
    Leaf(Box<Leaf>),
    /// Points below the threshold are in the first child.
    Split {
        axis: usize,
        threshold: f32,
        children: Box<[Node; 2]>,
    },
}

/// Points, ready to be searched.
pub struct Index {
    pub(super) root: Node,
    pub(super) len: usize,
}

impl Index {
    pub fn new(points: &Points) -> Self {
        let mut keyed: Vec<(f32, u32)> = (0..points.len() as u32).map(|id| (0.0, id)).collect();
        Self { root: Node::build(points, &mut keyed, 0), len: points.len() }
    }

    /// The leaf in which a point would lie.
    pub(super) fn home(&self, point: &[f32]) -> (u32, &Leaf) {
        let mut node = &self.root;
        loop {
            match &node.content {
                Content::Leaf(leaf) => return (node.start, leaf),
                Content::Split { axis, threshold, children } => {
                    node = &children[usize::from(point[*axis] >= *threshold)]
                }
            }
        }
    }
}

/// Bounds the relative rounding error of a sum over this many axes, with room to spare.
pub fn slack(width: usize) -> f32 {
    (width + 8) as f32 * 2.0 * f32::EPSILON
}

/// Half a point's squared length over the number axes, rounded down.
#[inline(always)]
pub fn half_norm(points: &Points, point: &[f32]) -> f32 {
    point[..points.numbers].iter().map(|x| x * x).sum::<f32>() * 0.5 * (1.0 - slack(points.width))
}

impl Node {
    fn build(points: &Points, members: &mut [(f32, u32)], start: u32) -> Self {
        if members.len() <= LEAF {
            return Self::leaf(points, members.iter().map(|&(_, id)| id).collect(), start);
        }
        let axis = widest_axis(points, members);
        // Adding zero turns -0 into 0, so that the order agrees with `<`.
        members.iter_mut().for_each(|(key, id)| *key = points.get(*id as usize)[axis] + 0.0);
        let (middle, threshold) = cut(members);
        let (below, above) = members.split_at_mut(middle);
        let (below, above) =
            rayon::join(|| Self::build(points, below, start), || Self::build(points, above, start + middle as u32));
        let extent = below.extent.iter().zip(&above.extent).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))).collect();
        Self { extent, start, content: Content::Split { axis, threshold, children: Box::new([below, above]) } }
    }

    fn leaf(points: &Points, ids: Vec<u32>, start: u32) -> Self {
        let mut columns = vec![Column([[0.0; LANES]; VECTORS]); points.width];
        let mut half_norms = Column([[f32::INFINITY; LANES]; VECTORS]);
        let mut extent = vec![(f32::MAX, f32::MIN); points.width];
        for (lane, &id) in ids.iter().enumerate() {
            let point = points.get(id as usize);
            half_norms.0.as_flattened_mut()[lane] = half_norm(points, point);
            for ((column, extent), &x) in columns.iter_mut().zip(&mut extent).zip(point) {
                column.0.as_flattened_mut()[lane] = x;
                *extent = (extent.0.min(x), extent.1.max(x));
            }
        }
        Self { extent, start, content: Content::Leaf(Box::new(Leaf { ids, columns, half_norms })) }
    }
}

/// The axis along which a sample of pairs differs most.
fn widest_axis(points: &Points, members: &[(f32, u32)]) -> usize {
    let mut spreads = vec![0.0; points.width];
    let (first, second) = members.split_at(members.len() / 2);
    for (a, b) in first.iter().zip(second).step_by(first.len().div_ceil(48)) {
        let pairs = points.get(a.1 as usize).iter().zip(points.get(b.1 as usize));
        for (axis, (spread, (a, b))) in spreads.iter_mut().zip(pairs).enumerate() {
            // Roots keep one outlier from choosing the axis.
            *spread += points.term(axis, a - b).sqrt();
        }
    }
    (0..points.width).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0)
}

/// Moves the members with lower keys before a place near the middle, keeping their order on each side. Returns the
/// place, and the least key from there on.
fn cut(members: &mut [(f32, u32)]) -> (usize, f32) {
    let order = |a: &(f32, u32), b: &(f32, u32)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    let (count, mut middle) = (members.len(), members.len().div_ceil(LEAF) / 2 * LEAF);
    let mut spare = members.to_vec();
    let key = spare.select_nth_unstable_by(middle, order).1.0;
    // Full leaves are best, but boxes only separate when equal keys stay together.
    let first = spare[..middle].iter().filter(|member| member.0 < key).count();
    if first < middle {
        let last = middle + spare[middle..].iter().filter(|member| member.0 == key).count();
        let edge = if first > count - last { first } else { last };
        if edge.min(count - edge) >= (count / 64).max(LANES) {
            middle = edge;
            spare.select_nth_unstable_by(middle, order);
        }
    }
    let (pivot, mut places) = (spare[middle], [0, middle]);
    for member in &*members {
        let place = &mut places[usize::from(order(member, &pivot).is_ge())];
        spare[*place] = *member;
        *place += 1;
    }
    members.copy_from_slice(&spare);
    (middle, pivot.0)
}
