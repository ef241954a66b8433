//! One pass over all spans, and the merging of what each gave.

use std::sync::OnceLock;

use super::cells::Piece;
use super::scan::{Order, Pick, Scan};
use super::{Census, Errand, Grader, Report, Terms};
use crate::chunk::{Chunk, Parsed};
use crate::error::{CHANGED, Error, Result};
use crate::scan::{Places, Scanner};
use crate::source::Wave;
use crate::spill::Spill;

/// Gets the spans of a pass scanned, on threads or on workers.
pub trait Scouts {
    /// For each span, calls either [`Pass::scan`], or [`Pass::accept`] with the report of its [`Pass::errand`].
    fn run(&mut self, pass: &Pass) -> Result<()>;
}

/// One reading of a table, in spans that may be scanned in any order.
pub struct Pass<'a> {
    scanner: &'a Scanner,
    terms: &'a Terms<'a>,
    order: Order,
    census: Option<&'a Census>,
    spill: Option<&'a Spill>,
    harvests: Vec<OnceLock<(Report, Vec<Kept>)>>,
}

/// A [`Piece`] whose cells have been put where they will stay.
pub(super) struct Kept {
    lines: Vec<u64>,
    chances: Vec<f32>,
    chunks: Vec<Chunk>,
}

/// The rows that a pass drew.
pub(super) struct Drawn {
    pub wave: Wave,
    pub places: Places,
    pub chances: Vec<f32>,
    /// For each column that has cells which are no number or date: how many, the first, and where that is.
    pub strays: Vec<Option<(usize, Box<str>, String)>>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        scanner: &'a Scanner,
        terms: &'a Terms,
        pick: Option<(Pick, &'a Census)>,
        spill: Option<&'a Spill>,
    ) -> Self {
        let ((pick, census), harvests) = (pick.unzip(), terms.spans.iter().map(|_| OnceLock::new()).collect());
        Self { scanner, terms, order: terms.order(scanner, pick), census, spill, harvests }
    }

    /// How many spans there are.
    pub fn spans(&self) -> usize {
        self.harvests.len()
    }

    fn first_row(&self, span: usize) -> u64 {
        self.census.map_or(0, |census| census.first_rows[span])
    }

    /// A span's scan, for another process. `None` if its rows are in this one's memory, or came through a pipe.
    pub fn errand(&self, span: usize) -> Option<Errand> {
        let (Terms { input, hints, .. }, (file, section)) = (self.terms, self.terms.spans[span].clone());
        let (stored, partitions) = input.file(file)?;
        Some(Errand {
            file: stored.reference()?,
            partitions: partitions.clone(),
            options: input.options.clone(),
            hints: hints.clone(),
            own: self.scanner.sources[file].1.clone(),
            section,
            order: self.order.clone(),
            first_row: self.first_row(span),
        })
    }

    /// Takes in the answer to a span's errand.
    pub fn accept(&self, span: usize, mut report: Report) -> Result<()> {
        let kept = std::mem::take(&mut report.pieces).into_iter().map(|piece| self.keep(piece));
        self.harvest(span, report, kept.collect::<Result<_>>()?)
    }

    /// Scans a span here, on about so many `threads`.
    pub fn scan(&self, span: usize, grader: Option<Grader>, threads: usize) -> Result<()> {
        let ((file, section), options) = (self.terms.spans[span].clone(), &self.terms.input.options);
        let ((source, own), mut kept) = (&self.scanner.sources[file], Vec::new());
        let (order, first_row) = (&self.order, self.first_row(span));
        let scan = Scan { source, own, section, options, order, first_row, grader, threads };
        let report = scan.run(&mut |piece| self.keep(piece).map(|piece| kept.push(piece)))?;
        self.harvest(span, report, kept)
    }

    fn keep(&self, Piece { lines, chances, columns }: Piece) -> Result<Kept> {
        let chunks = columns.into_iter().map(|cells| cells.into_chunk(lines.len()).ok_or_else(|| self.changed()));
        let chunks = chunks.map(|chunk| chunk?.stow(self.spill)).collect::<Result<_>>()?;
        Ok(Kept { lines, chances, chunks })
    }

    fn harvest(&self, span: usize, report: Report, kept: Vec<Kept>) -> Result<()> {
        if self.census.is_some_and(|census| census.first_rows[span] + report.rows != census.first_rows[span + 1]) {
            return Err(self.changed());
        }
        self.harvests[span].get_or_init(|| (report, kept));
        Ok(())
    }

    fn changed(&self) -> Error {
        Error::table(&self.scanner.name, CHANGED)
    }

    pub(super) fn run(&mut self, scouts: &mut dyn Scouts) -> Result<Vec<(Report, Vec<Kept>)>> {
        scouts.run(self)?;
        let harvests = std::mem::take(&mut self.harvests).into_iter();
        Ok(harvests.map(|harvest| harvest.into_inner().expect("scouts scan every span, or fail")).collect())
    }

    pub(super) fn draw(mut self, scouts: &mut dyn Scouts) -> Result<Drawn> {
        let (harvests, census) = (self.run(scouts)?, self.census.expect("rows are counted before they are drawn"));
        let width = harvests.iter().map(|(report, _)| report.parsed.len()).max().unwrap_or(0);
        let rows = harvests.iter().flat_map(|(_, kept)| kept).map(|kept| kept.lines.len()).sum();
        let (mut wave, mut parsed) = (Wave::empty(width), vec![Parsed::default(); width]);
        let (mut runs, mut lines, mut chances) = (Vec::new(), Vec::with_capacity(rows), Vec::with_capacity(rows));
        for (((report, kept), (file, section)), &first) in
            harvests.into_iter().zip(&self.terms.spans).zip(&census.first_lines)
        {
            let source = &self.scanner.sources[*file].0;
            runs.push((source.name.clone(), source.rows_before(section), report.lines as usize));
            parsed.iter_mut().zip(&report.parsed).for_each(|(all, more)| all.add(more, first as usize));
            for kept in kept {
                wave.rows.push(kept.lines.len());
                lines.extend(kept.lines.iter().map(|line| first + line));
                chances.extend(kept.chances);
                wave.columns.iter_mut().zip(kept.chunks).for_each(|(column, chunk)| column.0.push(chunk));
            }
        }
        let mut places = Places::of_runs(runs);
        let stray = |all: &Parsed| all.first_stray.clone().map(|(line, cell)| (all.strays, cell, places.of(line)));
        let strays = parsed.iter().map(stray).collect();
        (places.drawn, wave.passed_over) = (Some(lines), census.passed_over);
        // What all rows have shown of a column counts, whichever were drawn.
        wave.columns.iter_mut().zip(parsed).for_each(|(column, parsed)| column.set_parsed(parsed));
        Ok(Drawn { wave, places, chances, strays })
    }
}
