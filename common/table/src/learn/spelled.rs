//! Whether a column's words are numbers, dates or levels.

use foldhash::HashSet;

use crate::value::date::{Stamp, is_missing_date};
use crate::value::number::{Clues, NumberFormat};
use crate::value::text::{is_missing_quantity, trim};
use crate::words::Tally;

/// Distinct words are counted up to this many.
const MANY: usize = 20;

#[derive(Debug, PartialEq)]
pub(super) enum Spelled {
    Numbers(NumberFormat),
    Dates {
        allows_strays: bool,
    },
    /// With the reason, if the column could be taken for numbers.
    Levels(Option<&'static str>),
}

/// The cells on one side of a test.
#[derive(Default)]
struct Side<'a> {
    cells: usize,
    words: HashSet<&'a str>,
}

struct Vote<'a> {
    fitting: Side<'a>,
    strays: Side<'a>,
}

impl<'a> Vote<'a> {
    fn take(filled: &Tally<'a>, fits: impl Fn(&str) -> bool) -> Self {
        let mut vote = Self { fitting: Side::default(), strays: Side::default() };
        for &(word, count) in filled {
            let side = if fits(word) { &mut vote.fitting } else { &mut vote.strays };
            side.cells += count;
            if side.words.len() < MANY {
                side.words.insert(word);
            }
        }
        vote
    }

    /// Whether a user might still have meant the column to fit.
    fn is_close(&self) -> bool {
        let (fitting, strays) = (&self.fitting, &self.strays);
        fitting.cells > strays.cells && fitting.words.len() >= strays.words.len() || fitting.cells > 9 * strays.cells
    }

    /// Whether the strays are faults or stand-ins, and not levels in their own right.
    fn is_carried(&self) -> bool {
        let (fitting, strays) = (&self.fitting, &self.strays);
        // A fault is seldom made twice, and a rare level is.
        let are_one_offs = strays.cells <= 2 * strays.words.len() || strays.words.len() <= fitting.words.len();
        let are_few = strays.cells * 99 <= fitting.cells && are_one_offs;
        let are_outnumbered =
            strays.cells * 9 <= fitting.cells && fitting.words.len() >= MANY.min(4 * strays.words.len());
        let are_stand_ins = strays.words.len() <= 3 && fitting.words.len() >= MANY;
        fitting.cells > 0 && (are_few || are_outnumbered || are_stand_ins)
    }
}

pub(super) fn classify(tally: &Tally) -> Spelled {
    let filled: Vec<_> =
        tally.iter().map(|&(word, count)| (trim(word), count)).filter(|(word, _)| !is_missing_quantity(word)).collect();
    // Most columns of text show at once that they are nothing else.
    let probes = || filled.iter().step_by(filled.len() / 200 + 1).map(|&(word, _)| word);
    let plain = NumberFormat::default();
    let is_number =
        |format: &NumberFormat, word: &str| format.parse(word).is_some_and(|(_, clues)| !clues.has(Clues::TRUTH));
    let mut doubt = None;
    for format in [Some(plain.clone()), unit(probes()).map(|unit| NumberFormat { unit: Some(unit), ..plain })]
        .into_iter()
        .flatten()
    {
        if !probes().any(|word| is_number(&format, word)) {
            continue;
        }
        let vote = Vote::take(&filled, |word| is_number(&format, word));
        if vote.is_carried() && (format.unit.is_none() || vote.fitting.words.len() >= MANY) {
            if are_codes(&filled, &format) {
                return Spelled::Levels(Some("has leading zeros"));
            }
            return Spelled::Numbers(NumberFormat { allows_strays: vote.strays.cells > 0, ..format });
        }
        doubt = doubt.or((vote.is_close() && format.unit.is_none()).then_some("mixes numbers and words"));
    }
    if probes().any(|word| Stamp::parse(word).is_some()) {
        let vote = Vote::take(&filled, |word| Stamp::parse(word).is_some() || is_missing_date(word));
        if vote.is_carried() {
            return Spelled::Dates { allows_strays: vote.strays.cells > 0 };
        }
    }
    Spelled::Levels(doubt)
}

/// Whether zeros pad the numbers, as in postal codes. A stray `07` among amounts is a number.
fn are_codes(filled: &Tally, format: &NumberFormat) -> bool {
    let clues_of = |word: &str| format.parse(word).map_or(Clues::NONE, |(_, clues)| clues);
    let cells =
        |test: fn(Clues) -> bool| filled.iter().filter(|(word, _)| test(clues_of(word))).map(|(_, count)| count).sum();
    let padded: usize = cells(|clues| clues.has(Clues::CODE));
    let has_one_length = || filled.iter().all(|(word, _)| word.len() == filled[0].0.len());
    padded > 0 && cells(Clues::has_marks) == 0 && (padded * 100 > cells(|_| true) || has_one_length())
}

/// What most words have behind their last digit, such as `kg`.
fn unit<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut endings: Vec<&str> =
        words.filter_map(|word| Some(trim(word.rsplit_once(|c: char| c.is_ascii_digit())?.1))).collect();
    endings.sort_unstable();
    endings.get(endings.len() / 2).filter(|ending| !ending.is_empty()).map(|&ending| ending.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classified(numbers: usize, spell: fn(usize) -> String, others: &[(&str, usize)]) -> Spelled {
        let words: Vec<_> = (0..numbers).map(spell).collect();
        classify(&words.iter().map(|word| (word.as_str(), 10)).chain(others.iter().copied()).collect::<Vec<_>>())
    }

    #[test]
    fn faults_and_stand_ins_leave_numbers_numbers() {
        let lenient = Spelled::Numbers(NumberFormat { allows_strays: true, ..NumberFormat::default() });
        assert_eq!(classified(50, |n| n.to_string(), &[("oops", 1), ("#REF!", 2), ("1O", 1), ("x", 1)]), lenient);
        assert_eq!(classified(50, |n| n.to_string(), &[("not measured", 900)]), lenient);
        assert_eq!(classified(50, |n| n.to_string(), &[("07", 1)]), Spelled::Numbers(NumberFormat::default()));
    }

    #[test]
    fn grades_and_codes_stay_levels() {
        assert_eq!(classified(3, |n| n.to_string(), &[("more", 10)]), Spelled::Levels(Some("mixes numbers and words")));
        assert_eq!(classified(50, |n| format!("{n:03}"), &[]), Spelled::Levels(Some("has leading zeros")));
        assert_eq!(classified(50, |n| format!("m{n}"), &[]), Spelled::Levels(None));
    }

    #[test]
    fn a_common_unit_is_taken_off() {
        let weights = NumberFormat { unit: Some("kg".to_owned()), ..NumberFormat::default() };
        assert_eq!(classified(50, |n| format!("{n}.5 kg"), &[("N/A", 5)]), Spelled::Numbers(weights));
    }
}
