//! Whether a feature has moved far from where it was in training.

use rarebag_numeric::{hash, spacing};
use serde::{Deserialize, Serialize};

use crate::Table;

/// Rows sampled on either side. The aim is to catch a changed unit or a dead sensor, not a subtle shift.
const SAMPLE: usize = 256;
/// Fewer rows than this say nothing about a distribution.
const FEWEST_ROWS: usize = 30;
/// The Kolmogorov-Smirnov distance, beyond sampling noise, that counts as far.
const FAR: f32 = 0.25;

/// A few points of a feature's distribution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// The share of missing cells.
    missing: f32,
    /// Values, each with the shares of all cells that are below it and at most it.
    cuts: Vec<[f32; 3]>,
}

/// One of each `len / count` consecutive numbers below `len`, ascending.
pub(crate) fn spread(len: usize, count: usize) -> Vec<usize> {
    let count = count.min(len);
    let pick = |i: usize| {
        let (start, end) = (i * len / count, (i + 1) * len / count);
        start + hash::below(hash::keyed(0, i as u64), end - start)
    };
    (0..count).map(pick).collect()
}

fn share(values: &[f32], test: impl Fn(f32) -> bool) -> f32 {
    values.iter().filter(|&&value| test(value)).count() as f32 / values.len().max(1) as f32
}

fn cut(values: &[f32], at: f32) -> [f32; 3] {
    [at, share(values, |value| value < at), share(values, |value| value <= at)]
}

/// Each feature's profile, or nothing for a tiny table. A sample's rows count for one over their `chances`.
pub(crate) fn profiles(table: &Table, chances: Option<&[f32]>) -> Vec<Profile> {
    if table.rows() < FEWEST_ROWS {
        return Vec::new();
    }
    let rows = match chances {
        Some(chances) => spacing::by_weight(chances.iter().map(|&chance| 1.0 / f64::from(chance)), SAMPLE),
        None => spread(table.rows(), SAMPLE),
    };
    table.gather(&rows, |_, values| {
        let mut filled: Vec<f32> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        filled.sort_unstable_by(f32::total_cmp);
        let deciles = [1, 5, 9].iter().filter_map(|tenths| filled.get(filled.len() * tenths / 10));
        let mut cuts: Vec<_> = deciles.map(|&at| cut(&values, at)).collect();
        cuts.dedup();
        Profile { missing: share(&values, f32::is_nan), cuts }
    })
}

/// An even sample of rows that arrive table by table: those whose numbers have the lowest hashes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch {
    /// The next row's number. Any will do that no other row has.
    pub next: u64,
    rows: usize,
    hashes: Vec<u64>,
    columns: Vec<Vec<f32>>,
}

/// The highest hash in a sample of so many rows.
fn bound(rows: usize) -> u64 {
    (u64::MAX / rows.max(1) as u64).saturating_mul(SAMPLE as u64)
}

impl Watch {
    pub fn add(&mut self, table: &Table) {
        let (first, bound) = (self.next, bound(self.rows + table.rows()));
        let hash_of = |row: usize| hash::keyed(0, first + row as u64);
        let rows: Vec<usize> = (0..table.rows()).filter(|&row| hash_of(row) <= bound).collect();
        let (columns, hashes) = (table.gather(&rows, |_, values| values), rows.into_iter().map(hash_of).collect());
        self.merge(Self { next: first + table.rows() as u64, rows: table.rows(), hashes, columns });
    }

    /// Takes in a sample of later rows.
    pub fn merge(&mut self, later: Self) {
        (self.next, self.rows) = (later.next, self.rows + later.rows);
        self.hashes.extend(later.hashes);
        self.columns.resize(self.columns.len().max(later.columns.len()), Vec::new());
        let bound = bound(self.rows);
        for (values, more) in self.columns.iter_mut().zip(later.columns.into_iter().chain(std::iter::repeat(vec![]))) {
            values.extend(more);
            let mut hashes = self.hashes.iter();
            values.retain(|_| hashes.next().is_some_and(|&hash| hash <= bound));
        }
        self.hashes.retain(|&hash| hash <= bound);
    }

    /// Whether a feature is far from its profile.
    pub fn has_moved(&self, feature: usize, profile: &Profile) -> bool {
        let Some(values) = self.columns.get(feature).filter(|values| values.len() >= FEWEST_ROWS) else { return false };
        let far = FAR + 1.5 / (values.len() as f32).sqrt();
        let shifted = |then: &[f32; 3]| {
            let now = cut(values, then[0]);
            (now[1] - then[1]).abs().max((now[2] - then[2]).abs()) > far
        };
        (share(values, f32::is_nan) - profile.missing).abs() > far || profile.cuts.iter().any(shifted)
    }
}
