//! Grows extremely randomised trees (Geurts, Ernst and Wehenkel, 2006): each column offered to a node gets one
//! random threshold, and the best of those splits wins. Sixteen columns are tried at once, with no histogram.

use fearless_simd::{dispatch, i32x16, prelude::*, u8x16};
use rand::RngExt;
use rarebag_numeric::{
    hash::{self, Rng, keyed},
    simd::level,
};
use rarebag_tree::{Lesson, TreeSettings};

use crate::{
    draft::Draft,
    gradients::Drawn,
    layout::{GROUP, Group, varied_columns},
    partition::partition,
    sample::random_lanes,
    split::{Criterion, Split},
    sums::{Scale, Sums},
};

const CRITERION: Criterion = Criterion { shrinkage: 0.0, least_hessian: 1 };

pub struct Extra<'a> {
    lesson: &'a Lesson,
    groups: Vec<Group>,
    sums: Vec<Sums>,
    pub scale: Scale,
    least_gain: f32,
    /// The groups that a node looks at, and the share of their columns that it is offered.
    groups_per_node: usize,
    lane_share: f32,
}

impl<'a> Extra<'a> {
    /// `all` holds every row of the chunk.
    pub fn new(lesson: &'a Lesson, all: &Drawn, least_gain: f32, rng: &mut Rng) -> Self {
        let (bins, share) = (&lesson.fit.bins, lesson.settings.column_share);
        let groups = Group::deal(bins, varied_columns(bins), rng, |_, bin| bin);
        let scale = Scale::fitting(all.totals.0, all.totals.1);
        let mut sums = vec![Sums::default(); all.count + 16];
        scale.quantise_all(&all.gradients, &all.hessians, all.count, &mut sums);
        let wanted = groups.len() as f32 * share;
        let groups_per_node = (wanted.ceil() as usize).max(1);
        let least_gain = least_gain * scale.gain();
        Self { lesson, groups, sums, scale, least_gain, groups_per_node, lane_share: wanted / groups_per_node as f32 }
    }

    pub fn grow(&self, rng: &mut Rng) -> Draft {
        let TreeSettings { row_share, depth, .. } = self.lesson.settings;
        let all = 0..self.lesson.fit.targets.len() as u32;
        let mut rows: Vec<u32> = all.filter(|_| row_share >= 1.0 || rng.random::<f32>() < row_share).collect();
        let (mut spare, total) = (rows.clone(), rows.iter().map(|&row| self.sums[row as usize]).sum());
        let mut draft = Draft::default();
        self.grow_node((&mut rows, &mut spare), total, depth, rng.random(), &mut draft);
        draft
    }

    fn grow_node(
        &self,
        (rows, spare): (&mut [u32], &mut [u32]),
        total: Sums,
        depth: u32,
        seed: u64,
        draft: &mut Draft,
    ) {
        let targets = &self.lesson.fit.targets;
        let mixed = depth > 0 && rows.iter().any(|&row| targets[row as usize] != targets[rows[0] as usize]);
        let split = mixed.then(|| dispatch!(level(), simd => self.choose(simd, rows, total, seed))).flatten();
        let Some(split) = split else { return draft.leaf(total) };
        let cells = self.lesson.fit.bins.column(split.column as usize);
        let count = partition(level(), rows, spare, |row| cells[row] <= split.bin);
        let ((left, right), (left_spare, right_spare)) = (spare.split_at_mut(count), rows.split_at_mut(count));
        let sides = (
            |draft: &mut _| self.grow_node((left, left_spare), split.left, depth - 1, keyed(seed, 0), draft),
            |draft: &mut _| self.grow_node((right, right_spare), total - split.left, depth - 1, keyed(seed, 1), draft),
        );
        draft.branch(total, split, false, sides);
    }

    #[inline(always)]
    fn choose<S: Simd>(&self, simd: S, rows: &[u32], total: Sums, seed: u64) -> Option<Split> {
        let mut draws = (2..).map(|draw| keyed(seed, draw));
        let mut random = || draws.next().unwrap_or_default();
        let (first, unsplit) = (hash::below(random(), self.groups.len()), CRITERION.merit(total));
        let mut best: Option<Split> = None;
        // Further groups are looked at only while no column has varied.
        for (looked_at, group) in self.groups[first..].iter().chain(&self.groups[..first]).enumerate() {
            if looked_at >= self.groups_per_node && best.is_some() {
                break;
            }
            let (thresholds, varied) = random_thresholds(simd, group, rows, [random(), random()]);
            let offered = u16::from_le_bytes([random(), random()].map(|bits| random_lanes(bits, self.lane_share)));
            let mut lanes = if varied & offered == 0 { varied } else { varied & offered };
            let (mut gradients, mut hessians) = (i32x16::splat(simd, 0), i32x16::splat(simd, 0));
            let limits = i32x16::from_fn(simd, |lane| i32::from(thresholds[lane]) + 1);
            for &row in rows {
                let (cells, sums) = (&group.rows[row as usize], self.sums[row as usize]);
                let goes_left = i32x16::load_array(simd, cells.map(i32::from)).simd_lt(limits).to_vector();
                gradients += goes_left & sums.gradient();
                hessians += goes_left & sums.hessian();
            }
            let (halves, weights) = (gradients.split(), hessians.split());
            let merits =
                CRITERION.merits(halves.0, weights.0, total).combine(CRITERION.merits(halves.1, weights.1, total));
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize % GROUP;
                lanes &= lanes - 1;
                let gain = merits[lane] - unsplit;
                if best.is_none_or(|best| gain > best.gain) {
                    let left = Sums::new(gradients[lane], hessians[lane]);
                    best = Some(Split { column: group.columns[lane].index, bin: thresholds[lane], left, gain });
                }
            }
        }
        best.filter(|split| split.gain > self.least_gain)
    }
}

/// For each column, a threshold drawn uniformly from the range of these rows; and a bit for each that varies.
#[inline(always)]
fn random_thresholds<S: Simd>(simd: S, group: &Group, rows: &[u32], random: [u64; 2]) -> ([u8; GROUP], u16) {
    let (mut low, mut high) = (u8x16::splat(simd, u8::MAX), u8x16::splat(simd, 0));
    for &row in rows {
        let cells = u8x16::load_array_ref(simd, &group.rows[row as usize]);
        (low, high) = (low.min(cells), high.max(cells));
    }
    let (fractions, starts, spans) =
        (bytemuck::cast::<_, [u8; GROUP]>(random), low.to_array(), (high - low).to_array());
    let threshold = |lane: usize| starts[lane] + ((u16::from(spans[lane]) * u16::from(fractions[lane])) >> 8) as u8;
    (std::array::from_fn(threshold), high.simd_gt(low).to_bitmask() as u16)
}
