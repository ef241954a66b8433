//! Puts every row in a fold, once per job, and says which folds a member is fitted and judged on.

use std::cmp::Reverse;

use foldhash::HashMap;
use rarebag_numeric::hash::{below, keyed};
use rayon::prelude::*;

use crate::strata::Strata;

pub const MOST_FOLDS: usize = 10;
const FEWEST_FOLDS: usize = 5;
/// A stratum with more rows than this is spread evenly enough by a hash.
const DEALT_ROWS: usize = 4096;
/// In time order, this fold and the later ones are judged.
const FIRST_LATE_FOLD: u8 = 7;
/// Holds the rows that would put a unit on both sides of a split in time. Only the final fit sees them.
const SET_ASIDE: u8 = MOST_FOLDS as u8;

/// The folds that a member is fitted on, and those that judge it; a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Split {
    pub fit: u16,
    pub judged: u16,
}

impl Split {
    /// Fit on every row, and judge on none.
    pub const ALL_ROWS: Self = Self { fit: u16::MAX, judged: 0 };
}

/// Each row's fold.
pub struct Folds {
    of_row: Vec<u8>,
    count: usize,
    timed: bool,
}

impl Folds {
    /// Stratified folds that keep each unit whole. `grouped` says that units may be large. Unless a number
    /// of folds is `asked` for, it follows the rare rows.
    pub fn stratified(
        strata: &Strata,
        unit: impl Fn(usize) -> u64 + Sync,
        grouped: bool,
        asked: Option<usize>,
        seed: u64,
    ) -> Self {
        // A unit counts toward its rarest stratum: (that stratum's size, the stratum, the unit's rows in it).
        let mut units: HashMap<u64, (usize, u16, usize)> = HashMap::default();
        for row in (0..strata.of_row.len()).filter(|&row| grouped || strata.size_of(row) <= DEALT_ROWS) {
            let here = (strata.size_of(row), strata.of_row[row], 0);
            let entry = units.entry(unit(row)).or_insert(here);
            if (here.0, here.1) < (entry.0, entry.1) {
                *entry = here;
            }
            entry.2 += usize::from(entry.1 == here.1);
        }
        let order = |(unit, (size, stratum, rows))| (size, stratum, Reverse(rows), keyed(seed, unit), unit);
        let mut units: Vec<_> = units.into_iter().map(order).collect();
        units.sort_unstable();
        let all_dealt = grouped || strata.counts.iter().all(|&count| count <= DEALT_ROWS);
        let count = match units.iter().take_while(|unit| unit.1 == units[0].1).count() {
            rare_units if rare_units > 0 && strata.counts.len() == 2 => rare_units.clamp(FEWEST_FOLDS, MOST_FOLDS),
            _ => MOST_FOLDS,
        };
        let count = asked.unwrap_or(if all_dealt { count.min(units.len()) } else { count });
        let (mut dealt, mut totals) = (HashMap::default(), vec![0; count]);
        for stratum in units.chunk_by(|a, b| a.1 == b.1) {
            let mut loads = vec![0; count];
            for &(_, _, Reverse(rows), _, unit) in stratum {
                let fold = (0..count).min_by_key(|&fold| (loads[fold], totals[fold])).unwrap_or(0);
                (loads[fold], totals[fold]) = (loads[fold] + rows, totals[fold] + rows);
                dealt.insert(unit, fold as u8);
            }
        }
        let fold_of = |unit| dealt.get(&unit).copied().unwrap_or_else(|| below(keyed(seed, unit), count) as u8);
        let rows = (0..strata.of_row.len()).into_par_iter().with_min_len(1 << 14);
        Self { of_row: rows.map(|row| fold_of(unit(row))).collect(), count, timed: false }
    }

    /// Folds in time order. With two classes each holds a tenth of the rare rows, and otherwise of all rows.
    pub fn timed(
        strata: &Strata,
        unit: impl Fn(usize) -> u64,
        times: &[f64],
        two_classes: bool,
        asked: Option<usize>,
        seed: u64,
    ) -> Self {
        let first_late = asked.map_or(FIRST_LATE_FOLD, |judged| (MOST_FOLDS - judged) as u8);
        let fewest = strata.fewest();
        let counted = (0..times.len()).filter(|&row| !two_classes || strata.size_of(row) == fewest);
        let mut sorted: Vec<f64> = counted.map(|row| times[row]).collect();
        sorted.par_sort_unstable_by(f64::total_cmp);
        let mut starts: Vec<f64> = (1..MOST_FOLDS).map(|fold| sorted[sorted.len() * fold / MOST_FOLDS]).collect();
        starts.dedup();
        starts.retain(|&start| start > sorted[0]);
        // Where ties leave fewer periods, they take the last numbers.
        let first = MOST_FOLDS - 1 - starts.len();
        let period = |&time: &f64| (first + starts.partition_point(|&start| start <= time)) as u8;
        let mut of_row: Vec<u8> = times.iter().map(period).collect();
        let mut spans: HashMap<u64, (u8, u8)> = HashMap::default();
        for (row, &fold) in of_row.iter().enumerate() {
            let span = spans.entry(unit(row)).or_insert((fold, fold));
            *span = (span.0.min(fold), span.1.max(fold));
        }
        for (row, fold) in of_row.iter_mut().enumerate() {
            let (earliest, latest) = spans[&unit(row)];
            // A third of the units that reach a judged fold are judged there; the others are only fitted on.
            let judged = latest >= first_late && below(keyed(seed, unit(row)), 3) == 0;
            let kept = if judged { *fold == latest } else { *fold < first_late || *fold == earliest };
            *fold = if kept { *fold } else { SET_ASIDE };
        }
        Self { of_row, count: (MOST_FOLDS - usize::from(first_late)).min(starts.len()), timed: true }
    }

    /// How many different splits [`Self::split`] gives. Too few units or times leave none.
    pub fn splits(&self) -> usize {
        if self.timed || self.count > 1 { self.count } else { 0 }
    }

    /// Whether members are judged on later rows. They must then be fitted again, on all rows.
    pub fn is_timed(&self) -> bool {
        self.timed
    }

    /// A split that judges one fold. They repeat after [`Self::splits`].
    pub fn split(&self, index: usize) -> Split {
        let index = index % self.count;
        self.judging(1 << if self.timed { MOST_FOLDS - 1 - index } else { index })
    }

    /// A split that judges about a fifth of the rows. They repeat after [`Self::wide_splits`].
    pub fn wide_split(&self, index: usize) -> Split {
        let folds = (0..self.count).skip(index % self.wide_splits()).step_by(self.wide_splits());
        self.judging(folds.fold(0, |judged, fold| judged | self.split(fold).judged))
    }

    /// How many different splits [`Self::wide_split`] gives.
    pub fn wide_splits(&self) -> usize {
        if self.timed { 1 } else { self.count.min(FEWEST_FOLDS) }
    }

    fn judging(&self, judged: u16) -> Split {
        Split { fit: if self.timed { (1 << judged.trailing_zeros()) - 1 } else { !judged }, judged }
    }

    /// Whether `row` is in one of `folds`, which is a side of a [`Split`].
    #[inline(always)]
    pub fn holds(&self, folds: u16, row: usize) -> bool {
        folds >> self.of_row[row] & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rarebag_table::Target;

    use super::*;

    fn strata(rows: usize, one_in: usize) -> Strata {
        let codes = (0..rows).map(|row| (row % one_in == 0).into()).collect();
        Strata::new(&Target::Classes { names: vec!["no".into(), "yes".into()], codes })
    }

    #[test]
    fn every_fold_gets_an_equal_share_of_the_rare_rows() {
        let folds = Folds::stratified(&strata(20_000, 400), |row| row as u64, false, None, 1);
        for split in (0..10).map(|index| folds.split(index)) {
            assert_eq!((0..20_000).step_by(400).filter(|&row| folds.holds(split.judged, row)).count(), 5);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn no_unit_is_on_both_sides_and_judged_rows_come_later(
            rows in 20..600usize, units in 2..300u64, moments in 2..200u64, timed: bool, seed: u64,
        ) {
            let (strata, unit) = (strata(rows, 5), |row: usize| keyed(seed, row as u64) % units);
            let times: Vec<f64> = (0..rows).map(|row| (keyed(!seed, row as u64) % moments) as f64).collect();
            let folds =
                if timed { Folds::timed(&strata, unit, &times, true, None, seed) } else { Folds::stratified(&strata, unit, true, None, seed) };
            for split in (0..folds.splits()).flat_map(|index| [folds.split(index), folds.wide_split(index)]) {
                let side = |side: u16| (0..rows).filter(|&row| folds.holds(side, row)).collect::<Vec<_>>();
                let (fit, judged) = (side(split.fit), side(split.judged));
                prop_assert!(timed || !fit.is_empty() && !judged.is_empty());
                for (&a, &b) in fit.iter().flat_map(|a| judged.iter().map(move |b| (a, b))) {
                    prop_assert!(unit(a) != unit(b) && (!timed || times[a] < times[b]));
                }
            }
        }
    }
}
