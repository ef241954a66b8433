//! Scored rows in bounded memory: all of them while they fit, and then a weighted selection that stands for them.
//!
//! Rows are sorted into strata, and within each from the worst scored to the best. A run of neighbours gives way to one
//! of them, drawn by weight, which takes the weight of all. So each stratum keeps its exact weight. A run may weigh a
//! small share of what lies before it, so small strata and the worst rows, which decide most metrics, stay as they are.

use rarebag_numeric::hash::{keyed, unit};
use rayon::prelude::*;

use crate::Sample;

/// Where a row stands among the others.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// Rows of different strata never stand for each other.
    pub stratum: u32,
    /// Larger where the row is scored worse.
    pub error: f64,
}

/// Rows that each have some predicted values and a true one.
pub struct Digest<F> {
    /// The predicted values, row by row.
    pub values: Vec<f64>,
    /// Each row's class or number.
    pub truths: Vec<f64>,
    /// How many rows were added.
    pub rows: usize,
    weights: Vec<f32>,
    units: Vec<u64>,
    width: usize,
    capacity: usize,
    standing: F,
    /// The most that a run weighs, as a share of the rows before it.
    share: f64,
    /// So many of the first rows are in order.
    sorted: usize,
}

/// A row's stratum, error and number, in bits that sort as wanted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    fn new(Standing { stratum, error }: Standing, row: usize) -> Self {
        let bits = (error + 0.0).to_bits();
        let descending = if bits >> 63 == 0 { !bits ^ (1 << 63) } else { bits };
        Self(u128::from(stratum) << 96 | u128::from(descending) << 32 | row as u128)
    }

    fn stratum(self) -> u32 {
        (self.0 >> 96) as u32
    }

    fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

impl<F: Fn(&[f64], f64) -> Standing + Sync> Digest<F> {
    /// Holds up to `capacity` rows of `width` values. `standing` is given a row's values and its truth.
    pub fn new(width: usize, capacity: usize, standing: F) -> Self {
        let (values, truths, weights, units) = Default::default();
        let capacity = capacity.clamp(2, u32::MAX as usize);
        Self {
            values,
            truths,
            rows: 0,
            weights,
            units,
            width,
            capacity,
            standing,
            share: 2.0 / capacity as f64,
            sorted: 0,
        }
    }

    /// Adds rows. The result does not depend on how many come at a time.
    pub fn add(&mut self, values: &[f64], truths: &[f64], sample: Sample) {
        let mut start = 0;
        while start < truths.len() {
            if self.truths.len() == self.capacity {
                self.thin();
            }
            let rows = start..truths.len().min(start + self.capacity - self.truths.len());
            self.values.extend_from_slice(&values[rows.start * self.width..rows.end * self.width]);
            self.truths.extend_from_slice(&truths[rows.clone()]);
            self.weights.extend(rows.clone().map(|row| sample.weight(row)));
            self.units.extend_from_slice(sample.units.map_or(&[], |units| &units[rows.clone()]));
            (self.rows, start) = (self.rows + rows.len(), rows.end);
        }
    }

    /// Takes the rows' weights, and their units if they came with any.
    pub fn take_sample(&mut self) -> (Vec<f32>, Option<Vec<u64>>) {
        (std::mem::take(&mut self.weights), Some(std::mem::take(&mut self.units)).filter(|units| !units.is_empty()))
    }

    /// Halves the rows, or nearly.
    fn thin(&mut self) {
        let key = |(row, (values, &truth))| Key::new((self.standing)(values, truth), row);
        let mut keys: Vec<Key> = self.values.par_chunks(self.width).zip(&self.truths).enumerate().map(key).collect();
        keys[self.sorted..].par_sort_unstable();
        // This merges two runs.
        keys.sort();
        let weights: Vec<f32> = keys.par_iter().map(|key| self.weights[key.row()]).collect();
        while self.runs(&keys, &weights).count() > self.capacity / 2 && self.share < 1.0 {
            self.share *= 1.25;
        }
        let draw = |(run, weight): (std::ops::Range<usize>, f64)| {
            let mut left = unit(keyed(self.rows as u64, run.start as u64)) * weight;
            let passes = |&at: &usize| {
                left -= f64::from(weights[at]);
                left < 0.0
            };
            (keys[run.clone().find(passes).unwrap_or(run.start)].row() as u32, weight as f32)
        };
        let kept: Vec<(u32, f32)> = self.runs(&keys, &weights).map(draw).collect();
        drop((keys, weights));
        keep(&mut self.values, self.width, &kept);
        keep(&mut self.truths, 1, &kept);
        keep(&mut self.units, 1, &kept);
        self.weights.splice(.., kept.iter().map(|&(_, weight)| weight));
        // Only a host of strata could need more room.
        (self.sorted, self.capacity) = (kept.len(), self.capacity.max(2 * kept.len()));
    }

    /// The runs that become one row each, with their weights.
    fn runs(&self, keys: &[Key], weights: &[f32]) -> impl Iterator<Item = (std::ops::Range<usize>, f64)> {
        let (mut start, mut before) = (0, 0.0);
        std::iter::from_fn(move || {
            let (stratum, mut weight, mut end) = (keys.get(start)?.stratum(), f64::from(weights[start]), start + 1);
            let is_within = |at: usize| keys.get(at).is_some_and(|key| key.stratum() == stratum);
            let most = (self.share * before).min(f32::MAX.into());
            while is_within(end) && weight + f64::from(weights[end]) <= most {
                (weight, end) = (weight + f64::from(weights[end]), end + 1);
            }
            before = if is_within(end) { before + weight } else { 0.0 };
            Some((std::mem::replace(&mut start, end)..end, weight))
        })
    }
}

fn keep<T: Copy + Send + Sync>(cells: &mut Vec<T>, width: usize, rows: &[(u32, f32)]) {
    if !cells.is_empty() {
        let row = |&(row, _): &(u32, f32)| cells[row as usize * width..][..width].iter().copied();
        let kept: Vec<T> = rows.iter().flat_map(row).collect();
        cells.splice(.., kept);
    }
}
