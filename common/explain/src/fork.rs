//! What one split does to the products on their way down, and to the sums on their way up.

use fearless_simd::{f32x16, f64x8, mask64x8, prelude::*};

use crate::shapley::Block;

pub const LANES: usize = 8;
/// The quadrature points taken in one walk.
pub const POINTS: usize = 8;

/// What the splits on one column, from the root to here, let through.
#[derive(Clone, Copy)]
pub struct Passage {
    pub share: f64,
    /// A bit for each row.
    pub rows: u128,
}

pub const OPEN: Passage = Passage { share: 1.0, rows: u128::MAX };

/// A vector of rows. A sheet is a slice of these: for each run of rows, one at every point.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

/// Some points of a rule, then copies of the last.
pub struct Points {
    pub count: usize,
    pub places: [f64; POINTS],
    pub weights: [f64; POINTS],
}

#[derive(Clone, Copy)]
pub enum Child<'a> {
    Leaf(f64),
    Sums(&'a [Lanes]),
}

/// At each point, a number for the rows that go left and one for those that go right.
type ByWay = [[f64; POINTS]; 2];

/// A split, with what it does on the way to each child.
pub struct Fork {
    points: usize,
    /// The rows that go each way. The others have failed this column further up.
    pub rows: [u128; 2],
    /// What replaces the column's factor in the products; for the rows that have failed it, `shares` does.
    ratios: [ByWay; 2],
    shares: [f64; 2],
    /// The column's credit for the leaves below, less what its last split above will credit it for them.
    credits: [ByWay; 2],
}

impl Fork {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        points: &Points,
        before: Passage,
        shares: [f64; 2],
        cells: &Block<f32>,
        threshold: f32,
    ) -> Self {
        let mut above_threshold = 0;
        for (index, cells) in cells.as_chunks().0.iter().enumerate() {
            above_threshold |=
                u128::from(f32x16::load_array_ref(simd, cells).simd_gt(threshold).to_bitmask()) << (16 * index);
        }
        let (one, known) = (f64x8::splat(simd, 1.0), f64x8::load_array(simd, points.places));
        let (unknown, weights) = (one - known, f64x8::load_array(simd, points.weights));
        let old = one / (unknown * before.share + known);
        let above = old * (1.0 - before.share);
        let failing = (weights * (-one / unknown - above)).to_array();
        let (mut ratios, mut credits) = ([[failing; 2]; 2], [[failing; 2]; 2]);
        for side in 0..2 {
            let share = before.share * shares[side];
            let kept = unknown * share;
            ratios[side] = [(kept * old).to_array(); 2];
            ratios[side][side] = ((kept + known) * old).to_array();
            credits[side][side] = (weights * ((one - share) / (kept + known) - above)).to_array();
        }
        let rows = [before.rows & !above_threshold, before.rows & above_threshold];
        Self { points: points.count, rows, ratios, shares, credits }
    }

    /// Which of a vector's rows go left, and which go either way.
    #[inline(always)]
    fn ways<S: Simd>(&self, simd: S, vector: usize) -> (mask64x8<S>, mask64x8<S>) {
        let [left, right] = self.rows.map(|rows| u64::from(rows.to_le_bytes()[vector % 16]));
        (mask64x8::from_bitmask(simd, left), mask64x8::from_bitmask(simd, left | right))
    }

    #[inline(always)]
    pub fn descend<S: Simd>(&self, simd: S, side: usize, products: &[Lanes], below: &mut [Lanes]) {
        let (ratios, share) = (&self.ratios[side], f64x8::splat(simd, self.shares[side]));
        let runs = products.chunks_exact(self.points).zip(below.chunks_exact_mut(self.points));
        for (vector, (products, below)) in runs.enumerate() {
            let (goes_left, goes_on) = self.ways(simd, vector);
            for (point, (product, below)) in (0..POINTS).zip(products.iter().zip(below)) {
                let ratio = goes_on.select(pick(simd, goes_left, ratios, point), share);
                (f64x8::load_array_ref(simd, &product.0) * ratio).store_array(&mut below.0);
            }
        }
    }

    /// A leaf's sum is its product times its value, so leaves are taken straight from the products here.
    #[inline(always)]
    pub fn ascend<S: Simd>(&self, simd: S, children: [Child; 2], sheet: &mut [Lanes], values: &mut Block<f64>) {
        let leaves = children.map(|child| if let Child::Leaf(value) = child { value } else { 0.0 });
        let (mut ratios, mut credits) = ([[0.0; POINTS]; 2], [[0.0; POINTS]; 2]);
        for (side, way) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            for point in 0..POINTS {
                let ratio = self.ratios[side][way][point] * leaves[side];
                ratios[way][point] += ratio;
                credits[way][point] += ratio * self.credits[side][way][point];
            }
        }
        let of_leaves = (ratios, self.shares[0] * leaves[0] + self.shares[1] * leaves[1], credits);
        let [on_left, on_right] = &self.credits;
        match children {
            [Child::Leaf(_), Child::Leaf(_)] => self.gather(simd, of_leaves, [], sheet, values),
            [Child::Sums(sums), Child::Leaf(_)] => self.gather(simd, of_leaves, [(sums, on_left)], sheet, values),
            [Child::Leaf(_), Child::Sums(sums)] => self.gather(simd, of_leaves, [(sums, on_right)], sheet, values),
            [Child::Sums(left), Child::Sums(right)] => {
                self.gather(simd, of_leaves, [(left, on_left), (right, on_right)], sheet, values);
            }
        }
    }

    #[inline(always)]
    fn gather<S: Simd, const SUBTREES: usize>(
        &self,
        simd: S,
        (ratios, share, credits): (ByWay, f64, ByWay),
        subtrees: [(&[Lanes], &ByWay); SUBTREES],
        sheet: &mut [Lanes],
        values: &mut Block<f64>,
    ) {
        let (zero, share) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, share));
        for (vector, (own, values)) in sheet.chunks_exact_mut(self.points).zip(values.as_chunks_mut().0).enumerate() {
            let ((goes_left, goes_on), mut total) = (self.ways(simd, vector), zero);
            let subtrees = subtrees.map(|(sums, credits)| (&sums[vector * self.points..][..own.len()], credits));
            for (point, own) in (0..POINTS).zip(own) {
                let (mut sum, mut credit) = (zero, zero);
                if SUBTREES < 2 {
                    let product = f64x8::load_array_ref(simd, &own.0);
                    sum = product * goes_on.select(pick(simd, goes_left, &ratios, point), share);
                    credit = product * pick(simd, goes_left, &credits, point);
                }
                for (sums, credits) in subtrees {
                    let below = f64x8::load_array_ref(simd, &sums[point].0);
                    sum += below;
                    credit += below * pick(simd, goes_left, credits, point);
                }
                sum.store_array(&mut own.0);
                total += credit;
            }
            (f64x8::load_array_ref(simd, values) + goes_on.select(total, zero)).store_array(values);
        }
    }
}

#[inline(always)]
fn pick<S: Simd>(simd: S, goes_left: mask64x8<S>, numbers: &ByWay, point: usize) -> f64x8<S> {
    goes_left.select(f64x8::splat(simd, numbers[0][point]), f64x8::splat(simd, numbers[1][point]))
}
