//! From one column's cells to its features.

use super::ids;
use super::roles::Use;
use super::spelled::{self, Spelled};
use crate::cells::Context;
use crate::chunk::{Chunks, Storage, Want};
use crate::error::{Result, quote};
use crate::levels::{LevelIndex, distinct};
use crate::scan::Scanner;
use crate::schema::{Column, Reading};
use crate::spill::Spill;
use crate::table::Block;
use crate::value::date::{self, DatePart};
use crate::value::number::{Clues, NumberFormat, narrow};
use crate::value::text::fold;
use crate::words::Words;
use crate::{DateOrder, Feature, FeatureKind, ReadOptions, Skip, UsedColumn, summary};

/// A feature's values, block by block.
type Blocks = Vec<Block>;

fn held(blocks: Vec<Vec<f32>>) -> Blocks {
    blocks.into_iter().map(Block::from).collect()
}

pub(super) struct Values {
    pub reading: Reading,
    pub features: Vec<(Feature, Blocks)>,
}

pub(super) struct Found {
    pub values: Result<Values, Skip>,
    pub note: Option<String>,
}

impl Found {
    /// Moves the values to disk, if there is a file for that.
    pub fn stow(mut self, spill: Option<&Spill>) -> Result<Self> {
        let features = self.values.iter_mut().flat_map(|values| &mut values.features);
        features.flat_map(|(_, blocks)| blocks).try_for_each(|block| block.stow(spill))?;
        Ok(self)
    }
}

/// How to read a column, going by its type or first cells.
pub(super) fn want(scanner: &Scanner, used: &Use, options: &ReadOptions) -> Want {
    let heading = &scanner.header.columns[used.column];
    match heading.storage {
        _ if used.is_categorical => Want::Words,
        Storage::Number => Want::Numbers(NumberFormat::default()),
        Storage::LooksNumeric => {
            let decimal = options.decimal.or(heading.clues.decimal()).or(scanner.clues.decimal());
            Want::Numbers(NumberFormat::with(decimal.unwrap_or_default()))
        }
        Storage::Text if !used.is_included => heading.shortcut.clone().unwrap_or(Want::Words),
        _ => heading.quantities(),
    }
}

/// How to read a column again, if the first reading did not settle it.
pub(super) fn second_want(cells: &Chunks, first: &Want, context: Context) -> Option<Want> {
    let format = match first {
        Want::Numbers(format) => format,
        Want::IsoDates => {
            return cells.exact().iter().any(|block| block.contains(&f64::INFINITY)).then_some(Want::Words);
        }
        Want::Hashes => return (!ids::are_unique(cells.exact().into_iter().flatten().copied())).then_some(Want::Words),
        _ => return None,
    };
    let parsed = cells.parsed();
    let is_misread = parsed.clues.is_open() && context.decimal_of(parsed.clues) != Some(format.decimal);
    if parsed.strays > 0 || parsed.clues.has(Clues::CODE | Clues::TRUTH) || is_misread {
        return Some(Want::Words);
    }
    ids::needs_double_precision(&cells.numbers()).then(|| Want::Exact(format.clone()))
}

/// `order` is that of the table's other dates.
pub(super) fn understand(
    cells: Chunks,
    want: Want,
    used: &Use,
    context: Context,
    order: Option<DateOrder>,
) -> Result<Found> {
    let name = &context.heading.name;
    let values = match want {
        Want::Numbers(format) => {
            let format = NumberFormat::with(context.decimal_of(cells.parsed().clues).unwrap_or(format.decimal));
            let blocks = cells.into_numbers();
            screen(&blocks, used, context).map(|()| number(name, format, blocks))
        }
        Want::Hashes => Err(Skip::Id),
        Want::IsoDates => dates(name, &cells.into_exact(), context.options.dates.or(order), false),
        Want::Exact(_) if context.heading.storage == Storage::Date => dates(name, &cells.into_exact(), None, false),
        Want::Exact(format) => return Ok(exact_numbers(cells.into_exact(), format, used, context)),
        _ => return from_words(cells.into_words(), used, context, order),
    };
    Ok(Found { values, note: None })
}

fn from_words(words: Words, used: &Use, context: Context, order: Option<DateOrder>) -> Result<Found> {
    let (name, tally) = (&context.heading.name, words.tally());
    let spelled = match () {
        () if used.is_numeric => Spelled::Numbers(NumberFormat { allows_strays: true, ..NumberFormat::default() }),
        () if used.is_categorical || context.heading.storage == Storage::Levels => Spelled::Levels(None),
        () => spelled::classify(&tally),
    };
    let strays = |kind: &str, is_stray: &dyn Fn(&str) -> bool| {
        let cells = tally.iter().filter(|(word, _)| is_stray(word)).map(|(_, count)| count).sum();
        let (row, first) = (cells > 0).then(|| words.find(is_stray))??;
        Some(summary::strays(name, kind, cells, first, &context.places.of(row)))
    };
    Ok(match spelled {
        Spelled::Numbers(format) => {
            let format = context.settle(&words, &tally, format)?;
            let note = format.allows_strays.then(|| strays("number", &|word| format.parse(word).is_none())).flatten();
            let found = exact_numbers(words.map(|word| format.value(word)), format, used, context);
            Found { note: note.or(found.note), ..found }
        }
        Spelled::Dates { allows_strays } => {
            let order = context.order(&words, &tally, order)?;
            let note = allows_strays.then(|| strays("date", &|word| date::seconds(word, order).is_none())).flatten();
            let seconds = words.map(|word| date::seconds(word, order).unwrap_or(f64::NAN));
            Found { values: dates(name, &seconds, order, allows_strays), note }
        }
        Spelled::Levels(why) => {
            if let Some(reason) = ids::of_words(&tally).filter(|_| !used.is_included) {
                return Ok(Found { values: Err(reason), note: None });
            }
            let levels = distinct(&tally, fold);
            let blocks = LevelIndex::new(&levels).values(words);
            let feature = Feature { name: name.clone(), kind: FeatureKind::Levels(levels) };
            let values =
                varies(&blocks).map(|()| Values { reading: Reading::Levels, features: vec![(feature, held(blocks))] });
            Found {
                values,
                note: why.map(|why| format!("column {} {why}, so it is text; --numeric reads numbers", quote(name))),
            }
        }
    })
}

fn exact_numbers(exact: Vec<Vec<f64>>, format: NumberFormat, used: &Use, context: Context) -> Found {
    let name = &context.heading.name;
    let narrowed = |block: &Vec<f64>| block.iter().map(|&value| narrow(value)).collect();
    let values = screen(&exact, used, context).map(|()| number(name, format, exact.iter().map(narrowed).collect()));
    let note = format!(
        "column {} differs only past the seven digits that a feature keeps; subtract its common part",
        quote(name)
    );
    Found { note: (values.is_ok() && ids::loses_detail(&exact)).then_some(note), values }
}

fn number(name: &str, format: NumberFormat, blocks: Vec<Vec<f32>>) -> Values {
    Values {
        reading: Reading::Number(format),
        features: vec![(Feature { name: name.to_owned(), kind: FeatureKind::Number }, held(blocks))],
    }
}

fn dates(name: &str, seconds: &[Vec<f64>], order: Option<DateOrder>, allows_strays: bool) -> Result<Values, Skip> {
    varies(seconds)?;
    let (mut parts, mut features) = (Vec::new(), Vec::new());
    for part in DatePart::ALL {
        let blocks = part.of_blocks(seconds);
        let mut filled = blocks.iter().flatten().filter(|value| !value.is_nan());
        if part == DatePart::Moment || filled.next().is_some_and(|first| filled.any(|value| value != first)) {
            parts.push(part);
            features.push((Feature { name: part.feature_name(name), kind: FeatureKind::Number }, held(blocks)));
        }
    }
    Ok(Values { reading: Reading::Date { order, parts, allows_strays }, features })
}

/// Passes a column of numbers that varies and is no id.
fn screen<T: Copy + Into<f64>>(blocks: &[Vec<T>], used: &Use, context: Context) -> Result<(), Skip> {
    varies(blocks)?;
    if used.is_included { Ok(()) } else { ids::of_numbers(blocks, context.heading, used.column).map_or(Ok(()), Err) }
}

/// Passes a column with two values, or with one value and blanks.
fn varies<T: Copy + Into<f64>>(blocks: &[Vec<T>]) -> Result<(), Skip> {
    let first: f64 = blocks.iter().flatten().next().map_or(f64::NAN, |&first| first.into());
    let differs = |&value: &T| if first.is_nan() { !value.into().is_nan() } else { value.into() != first };
    // Whole runs are compared without a branch, which vectorises.
    match blocks
        .iter()
        .flat_map(|block| block.chunks(256))
        .any(|run| run.iter().fold(false, |any, value| any | differs(value)))
    {
        true => Ok(()),
        false => Err(if first.is_nan() { Skip::Empty } else { Skip::Constant }),
    }
}

pub(super) fn describe(column: &Column, features: &[(Feature, Blocks)]) -> UsedColumn {
    let (kind, levels) = match (&column.reading, &features[0].0.kind) {
        (Reading::Date { .. }, _) => ("date", None),
        (_, FeatureKind::Levels(levels)) => ("text", Some(levels.len())),
        (_, FeatureKind::Number) => ("number", None),
    };
    UsedColumn { name: column.name.clone(), kind, levels }
}
