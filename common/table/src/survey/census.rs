//! How many rows a table has, in each span and each class.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::errand::Report;
use crate::learn::label;
use crate::targets::{is_blank, is_quantity};
use crate::words::Tally;
use crate::{ClassCount, Learned, Objective, limits};

/// Labels with more spellings than this are no classes, and only those that may be blank are told apart.
const MOST_LABELS: usize = 4 * limits::CLASSES;

/// Rows, and those of them that have some weight.
type Counts = [u64; 2];

/// How often each label occurs. Two of these add up to what their rows together would give.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Labels {
    words: BTreeMap<String, Counts>,
    /// All words that cannot be blank, once they are too many.
    others: Option<Counts>,
}

impl Labels {
    pub fn are_many(&self) -> bool {
        self.others.is_some()
    }

    pub fn add(&mut self, word: &str, counts: Counts) {
        let sums = match &mut self.others {
            Some(others) if !is_blank(word, true) => others,
            _ => self.words.entry(word.to_owned()).or_default(),
        };
        *sums = [sums[0] + counts[0], sums[1] + counts[1]];
        if self.words.len() > MOST_LABELS && !self.are_many() {
            self.lump();
        }
    }

    fn lump(&mut self) {
        self.others.get_or_insert_default();
        std::mem::take(&mut self.words).iter().for_each(|(word, &counts)| self.add(word, counts));
    }

    fn merge(&mut self, other: &Self) {
        if other.are_many() && !self.are_many() {
            self.lump();
        }
        other.words.iter().for_each(|(word, &counts)| self.add(word, counts));
        other.others.iter().for_each(|&counts| self.add("0", counts));
    }

    /// The counts of the labels that are not blank.
    fn filled(&self, is_quantity: bool) -> Counts {
        let filled = self.words.iter().filter(|(word, _)| !is_blank(word, is_quantity)).map(|(_, counts)| counts);
        filled.chain(&self.others).fold([0, 0], |sums, counts| [sums[0] + counts[0], sums[1] + counts[1]])
    }
}

/// How many rows a table has that can be learnt from.
#[derive(Debug)]
pub struct Census {
    /// For each span, the lines before it, blank labels and all; then those of the whole table.
    pub(super) first_lines: Vec<u64>,
    /// The same for the rows that count.
    pub(super) first_rows: Vec<u64>,
    pub(super) passed_over: usize,
    pub(super) unlabelled: usize,
    pub(super) weightless: usize,
    pub(super) is_quantity: bool,
    /// Unknown where labels are too many to be listed.
    pub(super) objective: Option<Objective>,
    /// Every spelling of a class.
    pub(super) spellings: Vec<String>,
    classes: Vec<ClassCount>,
}

impl Census {
    pub(super) fn new(reports: Vec<Report>, objective: Option<Objective>) -> Self {
        let mut labels = Labels::default();
        reports.iter().for_each(|report| labels.merge(&report.labels));
        let tally = |side: usize| Vec::from_iter(labels.words.iter().map(|(word, n)| (&word[..], n[side] as usize)));
        let is_quantity = labels.are_many() || is_quantity(&tally(0));
        let mut kept = tally(1);
        kept.retain(|&(word, rows)| rows > 0 && !is_blank(word, is_quantity));
        let objective = objective.or_else(|| (!labels.are_many()).then(|| label::infer(&kept)));
        let named: &Tally = if objective == Some(Objective::Classify) && !labels.are_many() { &kept } else { &[] };
        let starts = |count: &dyn Fn(&Report) -> u64| {
            let ends = reports
                .iter()
                .scan(0, |sum, report| Some(std::mem::replace(sum, *sum + count(report)) + count(report)));
            Vec::from_iter(std::iter::once(0).chain(ends))
        };
        let (first_lines, [labelled, weighted]) = (starts(&|report| report.lines), labels.filled(is_quantity));
        Self {
            first_rows: starts(&|report| report.labels.filled(is_quantity)[1]),
            passed_over: reports.iter().map(|report| report.passed_over).sum(),
            unlabelled: (first_lines[reports.len()] - labelled) as usize,
            weightless: (labelled - weighted) as usize,
            first_lines,
            is_quantity,
            objective,
            spellings: named.iter().map(|&(word, _)| word.to_owned()).collect(),
            classes: label::classes(named),
        }
    }

    /// The rows that have a label and some weight.
    pub fn rows(&self) -> u64 {
        self.first_rows[self.first_rows.len() - 1]
    }

    /// In the order of their codes. There are none if the label is a number.
    pub fn classes(&self) -> &[ClassCount] {
        &self.classes
    }

    /// Makes what was learnt from the rows that were drawn, with these `chances`, speak of the whole table.
    pub(super) fn complete(&self, learned: &mut Learned, chances: Vec<f32>) {
        let (summary, drawn) = (&mut learned.summary, chances.len());
        (summary.rows, summary.unlabelled_rows) = (self.rows() as usize, self.unlabelled);
        summary.weightless_rows = self.weightless;
        if drawn < summary.rows {
            summary.classes.iter_mut().zip(&self.classes).for_each(|(class, counted)| class.rows = counted.rows);
            (summary.sampled_rows, learned.dataset.chances) = (Some(drawn), Some(chances));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rarebag_numeric::hash::keyed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn counts_do_not_depend_on_where_spans_end(values in prop_oneof![2..50_u64, 3000..9000_u64], cut in 0..12_000_u64) {
            let count = |rows: std::ops::Range<u64>| {
                let mut labels = Labels::default();
                for row in rows {
                    let word = if row % 50 == 0 { "none".to_owned() } else { (keyed(0, row) % values).to_string() };
                    labels.add(&word, [1, (row % 3 > 0).into()]);
                }
                labels
            };
            let mut merged = count(0..cut);
            merged.merge(&count(cut..12_000));
            prop_assert_eq!(&merged, &count(0..12_000));
            prop_assert_eq!(merged.filled(true), [11_760, 7840]);
        }
    }
}
