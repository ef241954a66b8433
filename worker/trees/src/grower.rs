//! Grows one tree from histograms, depth first.
//!
//! Splitting every node whose gain passes a bar gives the same tree as growing best first down to that gain, but
//! it keeps few histograms alive and lets subtrees grow on different threads.

use rarebag_numeric::{hash::keyed, simd::level};

use crate::{
    draft::Draft,
    histogram::Histogram,
    layout::Layout,
    partition::partition,
    sample::{PARALLEL_CELLS, Sample, random_lanes},
    split::{self, Criterion, Place, Split},
    sums::Sums,
};

/// When to split, in real units.
#[derive(Clone, Copy)]
pub struct Rules {
    pub depth: u32,
    pub shrinkage: f32,
    pub least_hessian: f32,
    pub least_gain: f32,
    /// The share of the sample's columns offered to each split.
    pub column_share: f32,
    /// Whether to move each threshold to the best fine bin, at the cost of a pass over the node's rows.
    pub refine: bool,
}

/// A node that is yet to be split or closed.
struct Open<'a> {
    rows: &'a mut [u32],
    /// As long as `rows`; the two swap roles at each level.
    spare: &'a mut [u32],
    total: Sums,
    depth: u32,
    seed: u64,
}

struct Grower<'a> {
    layout: &'a Layout<'a>,
    sample: &'a Sample,
    rules: Rules,
    criterion: Criterion,
    least_gain: f32,
}

pub fn grow(layout: &Layout, sample: &Sample, rules: Rules, seed: u64) -> Draft {
    let criterion = Criterion {
        shrinkage: (rules.shrinkage * sample.scale.hessian).min(1e15),
        least_hessian: ((rules.least_hessian * sample.scale.hessian) as i32).max(1),
    };
    let grower = Grower { layout, sample, rules, criterion, least_gain: rules.least_gain * sample.scale.gain() };
    let mut rows: Vec<u32> = (0..sample.rows.len() as u32).collect();
    let (mut spare, total) = (rows.clone(), sample.sums.iter().copied().sum());
    let histogram = Histogram::build(layout, sample, &rows, total);
    let mut draft = Draft::default();
    grower.grow(Open { rows: &mut rows, spare: &mut spare, total, depth: 0, seed }, histogram, &mut draft);
    draft
}

impl Grower<'_> {
    fn can_split(&self, total: Sums, depth: u32) -> bool {
        depth < self.rules.depth && total.hessian() / 2 >= self.criterion.least_hessian
    }

    fn grow(&self, node: Open, mut histogram: Histogram, draft: &mut Draft) {
        let Some((split, place)) = self.choose(&node, &histogram) else { return draft.leaf(node.total) };
        let (totals, depth) = ([split.left, node.total - split.left], node.depth + 1);
        if !totals.iter().any(|&total| self.can_split(total, depth)) {
            let close = |side: usize| move |draft: &mut Draft| draft.leaf(totals[side]);
            return draft.branch(node.total, split, false, (close(0), close(1)));
        }
        let count = self.partition(node.rows, node.spare, split, place);
        let ((left_rows, right_rows), (left_spare, right_spare)) =
            (node.spare.split_at_mut(count), node.rows.split_at_mut(count));
        let left = Open { rows: left_rows, spare: left_spare, total: totals[0], depth, seed: keyed(node.seed, 0) };
        let right = Open { rows: right_rows, spare: right_spare, total: totals[1], depth, seed: keyed(node.seed, 1) };
        let left_is_smaller = left.rows.len() <= right.rows.len();
        let smaller = if left_is_smaller { &left } else { &right };
        let parallel = (smaller.rows.len() + 64) * self.sample.tiles.len() >= PARALLEL_CELLS / 8;
        let built = Histogram::build(self.layout, self.sample, smaller.rows, smaller.total);
        histogram.subtract(&built);
        let (on_left, on_right) = if left_is_smaller { (built, histogram) } else { (histogram, built) };
        let sides =
            (|draft: &mut _| self.grow(left, on_left, draft), |draft: &mut _| self.grow(right, on_right, draft));
        draft.branch(node.total, split, parallel, sides);
    }

    fn choose(&self, node: &Open, histogram: &Histogram) -> Option<(Split, Place)> {
        if node.rows.len() < 2 || !self.can_split(node.total, node.depth) {
            return None;
        }
        let best = |offered: &dyn Fn(usize) -> u8| {
            split::best(histogram, &self.sample.tiles, node.total, self.criterion, offered)
                .filter(|(split, _)| split.gain > self.least_gain)
        };
        let share = self.rules.column_share;
        let among_few = (share < 1.0).then(|| best(&|tile| random_lanes(keyed(!node.seed, tile as u64), share)));
        let (mut split, place) = among_few.flatten().or_else(|| best(&|_| u8::MAX))?;
        if self.rules.refine {
            let (cells, mut fine) = (self.layout.bins.column(split.column as usize), [Sums::default(); 256]);
            for &row in &*node.rows {
                fine[usize::from(cells[self.sample.rows[row as usize] as usize])] += self.sample.sums[row as usize];
            }
            let bins = self.sample.tiles[place.tile].columns[place.lane].bins;
            split::refine(&mut split, &fine, bins, node.total, self.criterion);
        }
        Some((split, place))
    }

    fn partition(&self, rows: &[u32], parted: &mut [u32], split: Split, place: Place) -> usize {
        match self.sample.packed.get(place.tile).filter(|_| !self.rules.refine) {
            Some(packed) => {
                let (lane, limit) = (place.lane % 8, (place.coarse * 8) as u8);
                partition(level(), rows, parted, |row| packed[row][lane] <= limit)
            }
            None => {
                let cells = self.layout.bins.column(split.column as usize);
                partition(level(), rows, parted, |row| cells[self.sample.rows[row] as usize] <= split.bin)
            }
        }
    }
}
