//! Turns a file's columns into the schema's features, and notes how they differ from training.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Opened;
use crate::cells::{Context, order_clues};
use crate::chunk::{Chunks, Storage, Want};
use crate::drift::Watch;
use crate::error::{Error, Result, quote};
use crate::levels::LevelIndex;
use crate::scan::Places;
use crate::schema::{Column, Reading};
use crate::source::{Request, Wave};
use crate::value::date::{self, OPEN_ORDER, OrderClues};
use crate::value::number::{Clues, NumberFormat};
use crate::{DateOrder, Findings, ReadOptions, Schema, Table, UnseenLevels, summary};

pub(super) struct FeatureReader<'a> {
    opened: &'a Opened,
    schema: &'a Schema,
    options: &'a ReadOptions,
    columns: Vec<ColumnReader<'a>>,
    watch: Watch,
    passed_over: usize,
}

struct ColumnReader<'a> {
    column: &'a Column,
    features: Range<usize>,
    request: Request,
    levels: LevelIndex,
    seen: Seen,
}

/// What a column's cells have shown so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    clues: Clues,
    order_clues: OrderClues,
    /// The order in which open dates were read.
    order: Option<DateOrder>,
    unseen: usize,
    strays: usize,
    /// The cell and its place.
    first_stray: Option<(String, String)>,
}

/// All that a [`FeatureReader`] remembers of its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracks {
    seen: Vec<Seen>,
    watch: Watch,
    passed_over: usize,
}

impl<'a> FeatureReader<'a> {
    pub fn new(
        opened: &'a Opened,
        schema: &'a Schema,
        used: Option<&[bool]>,
        options: &'a ReadOptions,
    ) -> Result<Self> {
        let (scanner, header) = (&opened.scanner, &opened.scanner.header);
        let new_copies =
            header.columns.iter().filter(|c| c.repeats.is_some() && !schema.origin.header.contains(&c.name));
        let doubled: Vec<&String> = new_copies.filter_map(|column| column.repeats.as_ref()).collect();
        let mut columns = Vec::new();
        for (column, features) in schema.spans() {
            let lacks = || header.lacks(&scanner.name, &column.name, "the model needs it");
            let at = opened.matching.find(header, &column.name).ok_or_else(lacks)?;
            let heading = header.columns.get(at);
            if heading.is_some_and(|heading| doubled.contains(&&heading.name)) {
                return Err(Error::value(&scanner.name, &column.name, "two columns have this name; rename one"));
            }
            let want = match (&column.reading, heading) {
                (Reading::Number(format), _) => {
                    // A file saved in another locale shows that in its first rows.
                    let shown = heading.and_then(|heading| heading.clues.decimal()).or(scanner.clues.decimal());
                    Want::Numbers(NumberFormat {
                        decimal: options.decimal.or(shown).unwrap_or(format.decimal),
                        ..format.clone()
                    })
                }
                (Reading::Date { .. }, Some(heading)) if heading.storage == Storage::Date => heading.quantities(),
                _ => Want::Words,
            };
            if used.is_none_or(|used| used[features.clone()].contains(&true)) {
                let levels = LevelIndex::new(schema.levels(features.start));
                columns.push(ColumnReader { column, features, request: (at, want), levels, seen: Seen::default() });
            }
        }
        Ok(Self { opened, schema, options, columns, watch: Watch::default(), passed_over: 0 })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.columns.iter().map(|column| column.request.clone()).collect()
    }

    /// Converts a wave of the requested columns.
    pub fn table(&mut self, wave: Wave, places: &Places) -> Result<Table> {
        let scanner = &self.opened.scanner;
        let is_same_dialect = scanner.header.separator == self.schema.origin.separator;
        let read = |(column, cells): (&mut ColumnReader, Chunks)| {
            column.read(cells, scanner.context(column.request.0, self.options, places), is_same_dialect)
        };
        let values: Vec<_> = self.columns.par_iter_mut().zip(wave.columns).map(read).collect();
        let mut features = vec![None; self.schema.features.len()];
        for (column, values) in self.columns.iter().zip(values) {
            features[column.features.clone()].iter_mut().zip(values?).for_each(|(slot, blocks)| *slot = Some(blocks));
        }
        let table = Table::from_blocks(&wave.rows, features);
        self.watch.add(&table);
        self.passed_over += wave.passed_over;
        Ok(table)
    }

    /// Says where the next rows are, so that the same ones are watched for drift whoever reads them.
    pub fn go_to(&mut self, file: usize, row: usize) {
        self.watch.next = ((file as u64) << 40) + row as u64;
    }

    pub fn into_tracks(self) -> Tracks {
        let seen = self.columns.into_iter().map(|column| column.seen).collect();
        Tracks { seen, watch: self.watch, passed_over: self.passed_over }
    }

    /// Takes in what another reader saw of the next rows, unless this one might have read them otherwise.
    pub fn absorb(&mut self, later: Tracks) -> bool {
        let (scanner, places) = (&self.opened.scanner, Places::default());
        let is_same_dialect = scanner.header.separator == self.schema.origin.separator;
        let join = |(column, later): (&ColumnReader, Seen)| {
            let (earlier, context) = (&column.seen, scanner.context(column.request.0, self.options, &places));
            let order_clues: OrderClues = [earlier.order_clues, later.order_clues].into_iter().sum();
            let both = Seen {
                clues: earlier.clues | later.clues,
                order_clues,
                order: later.order.or(earlier.order),
                unseen: earlier.unseen + later.unseen,
                strays: earlier.strays + later.strays,
                first_stray: earlier.first_stray.clone().or(later.first_stray),
            };
            let agrees = match (&column.column.reading, &column.request.1) {
                (_, Want::Numbers(format)) => !both.doubts_decimal(format, context, is_same_dialect),
                (Reading::Date { order: stored, .. }, _) if order_clues.is_open && self.options.dates.is_none() => {
                    let is_shown = |order| Some(order) == order_clues.order().or(*stored);
                    !order_clues.conflict() && earlier.order.into_iter().chain(later.order).all(is_shown)
                }
                _ => true,
            };
            agrees.then_some(both)
        };
        let Some(seen) = self.columns.iter().zip(later.seen).map(join).collect::<Option<Vec<_>>>() else {
            return false;
        };
        self.columns.iter_mut().zip(seen).for_each(|(column, seen)| column.seen = seen);
        self.watch.merge(later.watch);
        self.passed_over += later.passed_over;
        true
    }

    pub fn findings(self) -> Findings {
        let mut findings = Findings { notes: self.opened.scanner.header.notes.clone(), ..Findings::default() };
        findings.notes.extend(self.opened.matching.note.iter().cloned().chain(summary::passed_over(self.passed_over)));
        for ColumnReader { column: Column { name, reading }, features, seen, .. } in self.columns {
            let is_date = matches!(reading, Reading::Date { .. });
            let profile = self.schema.profiles.get(features.start);
            // Later dates are expected to differ from earlier ones.
            if !is_date && profile.is_some_and(|profile| self.watch.has_moved(features.start, profile)) {
                findings.moved.push(name.clone());
            }
            findings
                .unseen
                .extend((seen.unseen > 0).then(|| UnseenLevels { column: name.clone(), cells: seen.unseen }));
            let kind = if is_date { "date" } else { "number" };
            findings
                .notes
                .extend(seen.first_stray.map(|(cell, place)| summary::strays(name, kind, seen.strays, &cell, &place)));
        }
        findings
    }
}

impl ColumnReader<'_> {
    /// Each feature's blocks.
    fn read(&mut self, cells: Chunks, context: Context, is_same_dialect: bool) -> Result<Vec<Vec<Vec<f32>>>> {
        Ok(match (&self.column.reading, &self.request.1) {
            (_, Want::Numbers(format)) => {
                self.seen.check_numbers(&cells, format, context, is_same_dialect)?;
                vec![cells.into_numbers()]
            }
            (Reading::Date { order, parts, allows_strays }, want) => {
                let seconds = match want {
                    Want::Words => self.seen.read_dates(cells, *order, *allows_strays, context)?,
                    _ => cells.into_exact(),
                };
                parts.iter().map(|part| part.of_blocks(&seconds)).collect()
            }
            _ => {
                let blocks = cells.into_words().map(|word| self.levels.value(word));
                let unseen = self.levels.unseen();
                self.seen.unseen +=
                    blocks.iter().map(|block| block.iter().filter(|&&code| code == unseen).count()).sum::<usize>();
                vec![blocks]
            }
        })
    }
}

impl Seen {
    fn doubts_decimal(&self, format: &NumberFormat, context: Context, is_same_dialect: bool) -> bool {
        let context = if is_same_dialect { context.expecting(format.decimal) } else { context };
        self.clues.is_open() && context.decimal_of(self.clues) != Some(format.decimal)
    }

    fn check_numbers(
        &mut self,
        cells: &Chunks,
        format: &NumberFormat,
        context: Context,
        is_same_dialect: bool,
    ) -> Result<()> {
        let parsed = cells.parsed();
        self.clues = self.clues | parsed.clues;
        if self.doubts_decimal(format, context, is_same_dialect) {
            let problem =
                "numbers like 1,234 or 1.234 may not be meant as in training; pass --decimal point or --decimal comma";
            return Err(Error::value(context.places.file(), &context.heading.name, problem));
        }
        let Some((row, cell)) = parsed.first_stray else { return Ok(()) };
        if !format.allows_strays {
            return Err(context.error(row, format_args!("{} {NOT_A_NUMBER}", quote(&cell))));
        }
        self.strays += parsed.strays;
        self.first_stray.get_or_insert_with(|| (cell.into(), context.places.of(row)));
        Ok(())
    }

    fn read_dates(
        &mut self,
        cells: Chunks,
        stored: Option<DateOrder>,
        allows_strays: bool,
        context: Context,
    ) -> Result<Vec<Vec<f64>>> {
        let words = cells.into_words();
        let tally = words.tally();
        let order = context.order(&words, &tally, self.order_clues.order().or(stored))?;
        self.order_clues = [self.order_clues, order_clues(&tally)].into_iter().sum();
        if self.order_clues.is_open && self.order.is_some_and(|earlier| Some(earlier) != order) {
            return Err(Error::value(
                context.places.file(),
                &context.heading.name,
                format_args!("a date {OPEN_ORDER}"),
            ));
        }
        self.order = order.filter(|_| self.order_clues.is_open);
        let is_stray = |word: &str| date::seconds(word, order).is_none();
        if !allows_strays {
            context.refuse(&words, &tally, is_stray, NOT_A_DATE)?;
        } else if let Some((row, cell)) = words.find(is_stray) {
            self.strays += tally.iter().filter(|(word, _)| is_stray(word)).map(|(_, count)| count).sum::<usize>();
            self.first_stray.get_or_insert_with(|| (cell.to_owned(), context.places.of(row)));
        }
        Ok(words.map(|word| date::seconds(word, order).unwrap_or(f64::NAN)))
    }
}

pub(super) const NOT_A_NUMBER: &str =
    "is not a number, as this column's cells were in training; fix it or leave it blank";
pub(super) const NOT_A_DATE: &str = "is not a date, as this column's cells were in training; write it like 2024-01-31";
