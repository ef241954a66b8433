//! The columns that are not features: label, weight, group and time.

use rarebag_numeric::hash;
use xxhash_rust::xxh3::xxh3_64;

use crate::bags::BagColumn;
use crate::cells::Context;
use crate::chunk::{Chunk, Chunks, Want};
use crate::error::Result;
use crate::scan::{Places, Scanner};
use crate::source::{Request, Wave};
use crate::value::date;
use crate::value::number::NumberFormat;
use crate::value::text::{is_missing, is_missing_quantity, loosen, trim};
use crate::words::{Tally, Words};
use crate::{Dataset, ReadOptions, Schema, Table, Target};

/// The numbers of those columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TargetColumns {
    pub label: usize,
    pub weight: Option<usize>,
    pub group: Option<usize>,
    pub time: Option<usize>,
    pub bag: Option<usize>,
}

/// The rows that have a label and some weight.
pub(crate) struct Rows {
    /// The columns that were asked for beside the targets.
    pub wave: Wave,
    pub places: Places,
    pub label: Words,
    pub extras: Extras,
    pub bags: Option<Words>,
    pub unlabelled: usize,
    pub weightless: usize,
}

/// What some rows cannot tell of their table.
#[derive(Clone, Copy)]
pub(crate) struct Sequel {
    /// The labelled rows before them.
    pub first_row: u64,
    /// Whether the label is known to hold quantities.
    pub is_quantity: bool,
}

/// As in [`Dataset`].
pub(crate) struct Extras {
    weights: Option<Vec<f32>>,
    groups: Option<Vec<u64>>,
    times: Option<Vec<f64>>,
}

impl Extras {
    pub fn dataset(self, schema: Schema, table: Table, target: Target) -> Dataset {
        Dataset {
            schema,
            table,
            target,
            weights: self.weights,
            groups: self.groups,
            times: self.times,
            chances: None,
            bags: None,
        }
    }
}

impl TargetColumns {
    /// The requests for `others`, then those for these columns.
    pub fn after(self, scanner: &Scanner, others: &[Request]) -> Vec<Request> {
        let quantities = |column: usize| (column, scanner.header.columns[column].quantities());
        let words = |column: usize| (column, Want::Words);
        let own = [self.time.map(quantities), self.group.map(words), self.bag.map(words), self.weight.map(quantities)];
        others.iter().cloned().chain(own.into_iter().flatten()).chain([(self.label, Want::Words)]).collect()
    }

    /// Makes sense of the cells that were read for [`Self::after`].
    pub fn interpret(self, scanner: &Scanner, options: &ReadOptions, cells: (Wave, Places)) -> Result<Rows> {
        self.interpret_next(scanner, options, cells, None)
    }

    /// As [`Self::interpret`], where the cells may be only some of the table's.
    pub fn interpret_next(
        self,
        scanner: &Scanner,
        options: &ReadOptions,
        cells: (Wave, Places),
        sequel: Option<Sequel>,
    ) -> Result<Rows> {
        let (mut wave, mut places) = cells;
        let next = |wave: &mut Wave| wave.columns.pop().expect("each request gives a column").load();

        let mut label = next(&mut wave).into_words();
        let is_quantity = sequel.is_some_and(|sequel| sequel.is_quantity) || is_quantity(&label.tally());
        let is_blank = |word: &str| is_blank(word, is_quantity);
        let has_blanks = label.tally().iter().any(|(word, _)| is_blank(word));
        let mut keep = has_blanks.then(|| label.marks(|word| !is_blank(word)));
        let dropped = |keep: &Option<Vec<bool>>| keep.iter().flatten().filter(|&&kept| !kept).count();
        let unlabelled = dropped(&keep);
        let weights =
            self.weight.map(|column| weights(next(&mut wave), scanner.context(column, options, &places), &mut keep));
        let weights = weights.transpose()?;
        let weightless = dropped(&keep) - unlabelled;
        if let Some(keep) = keep.filter(|_| unlabelled + weightless > 0) {
            if let Some((column, cells)) = self.bag.zip(wave.columns.last()) {
                let context = scanner.context(column, options, &places);
                BagColumn { words: cells.clone().into_words(), context }.check_whole(&keep)?;
            }
            wave.retain(&keep);
            label.retain(&keep);
            places.kept = Some(keep);
        }
        let bags = self.bag.map(|_| next(&mut wave).into_words());
        let groups =
            self.group.map(|_| groups(next(&mut wave).into_words(), sequel.map_or(0, |sequel| sequel.first_row)));
        let times = self.time.map(|column| times(next(&mut wave), scanner.context(column, options, &places)));
        let extras = Extras { weights, groups, times: times.transpose()? };
        Ok(Rows { wave, places, label, extras, bags, unlabelled, weightless })
    }
}

/// Whether a label has too many numbers for them to be classes.
pub(crate) fn is_quantity(labels: &Tally) -> bool {
    let mut numbers = foldhash::HashSet::default();
    let mut spelled = labels.iter().map(|&(word, _)| word).filter(|word| word.trim().parse::<f64>().is_ok());
    spelled.any(|word| numbers.insert(word) && numbers.len() > 20)
}

/// Tells a blank label. Among a few classes `none` or `-` is one of them; among many numbers it is not.
pub(crate) fn is_blank(label: &str, is_quantity: bool) -> bool {
    if is_quantity { is_missing_quantity(trim(label)) } else { is_missing(trim(label)) }
}

fn is_exact(cells: &Chunks) -> bool {
    matches!(cells.0.first(), Some(Chunk::Exact(_)))
}

/// Every row's weight, unchecked.
pub(crate) fn written_weights(cells: Chunks, context: Context) -> Result<Vec<f64>> {
    Ok(match is_exact(&cells) {
        true => cells.into_exact().concat(),
        false => context.numbers(cells.into_words(), "is not a number, which a weight must be")?.0,
    })
}

/// The weights of the rows that are kept. Rows of weight zero are unmarked.
pub(crate) fn weights(cells: Chunks, context: Context, keep: &mut Option<Vec<bool>>) -> Result<Vec<f32>> {
    let values = written_weights(cells, context)?;
    let keep = keep.get_or_insert_with(|| vec![true; values.len()]);
    let mut weights = Vec::with_capacity(values.len());
    for (row, (&value, kept)) in values.iter().zip(keep).enumerate().filter(|(_, (_, kept))| **kept) {
        match value as f32 {
            0.0 => *kept = false,
            weight if weight > 0.0 && weight.is_finite() => weights.push(weight),
            weight if weight.is_nan() => {
                return Err(context.error(row, "the weight is missing; write 0 to leave the row out"));
            }
            _ => return Err(context.error(row, format_args!("the weight is {value:?}, and must be from 0 to 3e38"))),
        }
    }
    Ok(weights)
}

/// A row with no group is a group of its own.
fn groups(words: Words, first_row: u64) -> Vec<u64> {
    let mut groups =
        words.map(|word| if is_missing(trim(word)) { 0 } else { xxh3_64(loosen(word).as_bytes()) }).concat();
    groups
        .iter_mut()
        .zip(first_row..)
        .filter(|(group, _)| **group == 0)
        .for_each(|(group, row)| *group = hash::keyed(0, row));
    groups
}

fn times(cells: Chunks, context: Context) -> Result<Vec<f64>> {
    let times =
        if is_exact(&cells) { cells.into_exact().concat() } else { spelled_times(cells.into_words(), context)? };
    match times.iter().position(|time| !time.is_finite()) {
        Some(row) => Err(context.error(row, "the time is missing, and --time needs one in every row")),
        None => Ok(times),
    }
}

fn spelled_times(words: Words, context: Context) -> Result<Vec<f64>> {
    const PROBLEM: &str = "is not a date or number like the others, which --time needs";
    let tally = words.tally();
    let mut filled: Vec<&str> =
        tally.iter().map(|(word, _)| trim(word)).filter(|word| !date::is_missing_date(word)).collect();
    let first = filled.first().copied().unwrap_or_default();
    if NumberFormat::default().parse(first).is_some() {
        return Ok(context.numbers(words, PROBLEM)?.0);
    }
    // Periods such as `2024-03` and `2024-Q1` sort as text.
    let is_period =
        |word: &&str| word.len() == first.len() && word.get(..4).is_some_and(|year| year.parse::<u16>().is_ok());
    if date::Stamp::parse(first).is_none() && filled.iter().all(is_period) {
        filled.sort_unstable();
        filled.dedup();
        return Ok(words
            .clone()
            .map(|word| filled.binary_search(&trim(word)).map_or(f64::NAN, |rank| rank as f64))
            .concat());
    }
    let order = context.order(&words, &tally, None)?;
    context.refuse(&words, &tally, |word| date::seconds(word, order).is_none(), PROBLEM)?;
    Ok(words.map(|word| date::seconds(word, order).unwrap_or(f64::NAN)).concat())
}
