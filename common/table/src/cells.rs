//! A whole column of words as numbers or dates, with errors that say where.

use std::fmt::Display;

use crate::error::{Error, Result, quote};
use crate::scan::Places;
use crate::source::header::Heading;
use crate::value::date::{OPEN_ORDER, OrderClues, Stamp};
use crate::value::number::{Clues, NumberFormat, OPEN_DECIMAL};
use crate::words::{Tally, Words};
use crate::{DateOrder, Decimal, ReadOptions};

/// What a column's reader knows of the table around it.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub heading: &'a Heading,
    pub options: &'a ReadOptions,
    pub places: &'a Places,
    /// From all of the table's columns.
    pub clues: Clues,
    pub separator: Option<u8>,
}

impl Context<'_> {
    pub fn error(&self, row: usize, problem: impl Display) -> Error {
        Error::value(self.places.of(row), &self.heading.name, problem)
    }

    /// Takes `decimal` for the table's mark, unless its cells show one.
    pub fn expecting(self, decimal: Decimal) -> Self {
        let expected = if decimal == Decimal::Point { Clues::POINT } else { Clues::COMMA };
        Self { clues: if self.clues.decimal().is_some() { self.clues } else { expected }, ..self }
    }

    /// Fails at the first word that passes `is_bad`, if `tally` has one.
    pub fn refuse(&self, words: &Words, tally: &Tally, is_bad: impl Fn(&str) -> bool, problem: &str) -> Result<()> {
        let found = tally.iter().any(|(word, _)| is_bad(word)).then(|| words.find(&is_bad)).flatten();
        found.map_or(Ok(()), |(row, word)| Err(self.error(row, format_args!("{} {problem}", quote(word)))))
    }

    /// The decimal mark of a column with these clues, if it can be told.
    pub fn decimal_of(&self, clues: Clues) -> Option<Decimal> {
        self.options.decimal.or_else(|| clues.settle(self.clues, self.separator))
    }

    /// Settles the decimal mark of `format`.
    pub fn settle(&self, words: &Words, tally: &Tally, format: NumberFormat) -> Result<NumberFormat> {
        let clues_of = |word: &str| format.parse(word).map_or(Clues::NONE, |(_, clues)| clues);
        let decimal = self.decimal_of(tally.iter().map(|(word, _)| clues_of(word)).sum());
        if decimal.is_none() {
            self.refuse(words, tally, |word| clues_of(word).is_open(), OPEN_DECIMAL)?;
        }
        Ok(NumberFormat { decimal: decimal.unwrap_or_default(), ..format })
    }

    /// A column in which every cell must be a number or missing.
    pub fn numbers(&self, words: Words, problem: &str) -> Result<(Vec<f64>, Decimal)> {
        let tally = words.tally();
        let format = self.settle(&words, &tally, NumberFormat::default())?;
        self.refuse(&words, &tally, |word| format.parse(word).is_none(), problem)?;
        Ok((words.map(|word| format.value(word)).concat(), format.decimal))
    }

    /// The order of day and month: as the user said, as the column shows, or else `fallback`.
    pub fn order(&self, words: &Words, tally: &Tally, fallback: Option<DateOrder>) -> Result<Option<DateOrder>> {
        let clues = order_clues(tally);
        let order = self.options.dates.or(clues.order()).or(fallback.filter(|_| !clues.conflict()));
        if order.is_none() && clues.is_open {
            self.refuse(words, tally, |word| matches!(Stamp::parse(word), Some(Stamp::Open { .. })), OPEN_ORDER)?;
        }
        Ok(order)
    }
}

pub(crate) fn order_clues(tally: &Tally) -> OrderClues {
    // Dates that start with the year, as most do, need no second look.
    let may_tell = |word: &&str| !matches!(word.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..]);
    tally.iter().map(|&(word, _)| word).filter(may_tell).filter_map(Stamp::parse).map(OrderClues::of).sum()
}
