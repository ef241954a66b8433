//! Reads a training table in passes, none of which holds more of it than the rows that it draws.
//!
//! A row is drawn by a keyed hash of its number among the labelled rows, which a first pass over the label counts. So
//! the same rows are drawn however the table is cut into files, and whoever reads each.

mod cells;
mod census;
mod convert;
mod draw;
mod errand;
mod pass;
mod sample;
mod scan;

pub use self::census::Census;
pub use self::draw::{Draw, Grader};
pub use self::errand::{Errand, Report};
pub use self::pass::{Pass, Scouts};
use self::scan::{Order, Pick};
use crate::error::Result;
use crate::learn::{Learning, no_rows, roles};
use crate::scan::Scanner;
use crate::source::{Hints, Request, Section};
use crate::spill::Spill;
use crate::targets::TargetColumns;
use crate::{Input, Learned, Roles};

/// About this many cells make one task.
const SPAN_CELLS: usize = 1 << 24;
/// A worker reads a file's footer for each task, so a file gives no more than this many.
const MOST_SPANS: usize = 256;

/// A training table that has been opened, and of which nothing has been read but the names of its columns.
pub struct Survey<'a> {
    scanner: Scanner,
    terms: Terms<'a>,
}

/// What every pass shares.
struct Terms<'a> {
    input: &'a Input,
    roles: &'a Roles,
    hints: Hints,
    targets: TargetColumns,
    width: usize,
    /// The parts that are read on their own: a file's number, and a section of it.
    spans: Vec<(usize, Section)>,
}

impl Input {
    /// Opens the table for training.
    pub fn survey<'a>(&'a self, roles: &'a Roles) -> Result<Survey<'a>> {
        let hints = roles::hints(roles);
        let scanner = self.open(&hints)?;
        let assigned = roles::assign(&scanner, roles)?;
        let (targets, width) = (assigned.targets, assigned.uses.len());
        let spans = scanner.sources.iter().enumerate().flat_map(|(file, (source, _))| {
            let rows = (SPAN_CELLS / width.max(16)).max(source.likely_rows() as usize / MOST_SPANS);
            source.sections(rows).into_iter().map(move |section| (file, section))
        });
        Ok(Survey { terms: Terms { input: self, roles, hints, targets, width, spans: spans.collect() }, scanner })
    }
}

impl Survey<'_> {
    /// The columns that may give features.
    pub fn width(&self) -> usize {
        self.terms.width
    }

    /// The number of rows where the format states it, and otherwise a generous guess.
    pub fn likely_rows(&self) -> u64 {
        self.scanner.sources.iter().map(|(source, _)| source.likely_rows()).sum()
    }

    /// What tells this table, as it is now, from any other. `None` if no other process could read it.
    pub fn identity(&self) -> Option<impl serde::Serialize> {
        let Terms { input, roles, .. } = self.terms;
        let files = (0..self.scanner.sources.len()).map(|index| input.file(index)?.0.reference());
        Some((files.collect::<Option<Vec<_>>>()?, &input.options, roles))
    }

    /// Reads all rows into memory, in one pass.
    pub fn read_whole(&mut self) -> Result<Learned> {
        let read = &mut |scanner: &Scanner, requests: &[Request]| scanner.all(requests);
        let options = &self.terms.input.options;
        Learning { scanner: &mut self.scanner, options, read, spill: None }.learn(self.terms.roles)
    }

    /// Counts the rows and classes, in a pass over the label and the weight.
    pub fn count(&self, scouts: &mut dyn Scouts) -> Result<Census> {
        let reports = Pass::new(&self.scanner, &self.terms, None, None).run(scouts)?;
        let census = Census::new(reports.into_iter().map(|(report, _)| report).collect(), self.terms.roles.objective);
        match census.rows() {
            0 => Err(no_rows(&self.scanner.name, census.unlabelled + census.weightless)),
            _ => Ok(census),
        }
    }

    /// Works out what the columns hold from the rows of `draw`, which must grade none. With `spills`, their features
    /// are kept on disk.
    pub fn learn(&mut self, census: &Census, draw: &Draw, spills: bool, scouts: &mut dyn Scouts) -> Result<Learned> {
        let (terms, spill, mut chances) = (&self.terms, spills.then(Spill::new).transpose()?, Vec::new());
        let read = &mut |scanner: &Scanner, requests: &[Request]| {
            let pick = Pick { lots: draw.lots(census), requests: requests.to_vec(), conversions: Vec::new() };
            let drawn = Pass::new(scanner, terms, Some((pick, census)), spill.as_ref()).draw(scouts)?;
            chances = drawn.chances;
            Ok((drawn.wave, drawn.places))
        };
        let roles = Roles { objective: census.objective, ..terms.roles.clone() };
        let options = &terms.input.options;
        let mut learned =
            Learning { scanner: &mut self.scanner, options, read, spill: spill.as_ref() }.learn(&roles)?;
        census.complete(&mut learned, chances);
        Ok(learned)
    }
}

impl Terms<'_> {
    fn order(&self, scanner: &Scanner, pick: Option<Pick>) -> Order {
        let weight = self.targets.weight.map(|column| (column, scanner.header.columns[column].quantities()));
        Order { label: self.targets.label, weight, clues: scanner.clues, pick }
    }
}
