//! One pass over one span. The result is the same in a coordinator and in a worker.

use arrow_array::LargeStringArray;
use rarebag_numeric::hash::{keyed, unit};
use serde::{Deserialize, Serialize};

use super::cells::{Piece, Pieces};
use super::convert::{Conversion, Converter};
use super::draw::{Grader, Lots};
use super::errand::Report;
use crate::arrays;
use crate::cells::Context;
use crate::chunk::{Chunk, Chunks, Want};
use crate::error::{Error, Result};
use crate::scan::Places;
use crate::source::{ABSENT, Request, Section, Source, Wave};
use crate::value::number::Clues;
use crate::words::{Coded, NULL, Words};
use crate::{ReadOptions, targets};

/// A wave's cells for each thread, and its rows: few enough to stay in cache between decoding and grading.
const WAVE: (usize, usize) = (1 << 19, 1 << 15);

/// What to do with every span. Columns have their numbers in the table's header.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Order {
    pub label: usize,
    pub weight: Option<Request>,
    pub clues: Clues,
    /// Without it, labels are counted.
    pub pick: Option<Pick>,
}

/// Which rows to draw, and which of their cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pick {
    pub lots: Lots,
    pub requests: Vec<Request>,
    /// The first requests are turned into features by these.
    pub conversions: Vec<Conversion>,
}

pub(super) struct Scan<'a> {
    pub source: &'a Source,
    /// The file's own number for each of the table's columns.
    pub own: &'a [usize],
    pub section: Section,
    pub options: &'a ReadOptions,
    pub order: &'a Order,
    /// The labelled rows in earlier spans.
    pub first_row: u64,
    pub grader: Option<Grader<'a>>,
    /// How many of the pool's threads there are for this scan.
    pub threads: usize,
}

/// A wave, with its labels and weights taken off.
struct Rows {
    wave: Wave,
    labels: Chunks,
    weights: Option<Chunks>,
    first_line: u64,
}

impl Scan<'_> {
    /// Hands `take` the rows that are drawn, in order.
    pub fn run(&self, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<Report> {
        let mut report = Report::default();
        let picking = self.order.pick.as_ref().map(|pick| (pick, Converter::new(&pick.conversions)));
        let mut pieces = Pieces { open: Piece::default(), file: &self.source.name, take };
        let picked = self.order.pick.iter().flat_map(|pick| pick.requests.iter().cloned());
        let requests = picked.chain(self.order.weight.clone()).chain([(self.order.label, Want::Words)]);
        let requests: Vec<Request> = requests.map(|request| self.own_request(request)).collect();
        let cells = if self.source.is_text() { 2 * WAVE.0 * self.threads } else { WAVE.0.min(WAVE.1 * requests.len()) };
        for wave in self.source.waves(self.section.clone(), requests, cells) {
            let mut wave = wave?;
            let labels = wave.columns.pop().expect("each request gives a column");
            let weights = self.order.weight.as_ref().and_then(|_| wave.columns.pop());
            let first_line = report.lines;
            report.lines += wave.rows.iter().sum::<usize>() as u64;
            report.passed_over += wave.passed_over;
            let rows = Rows { wave, labels, weights, first_line };
            match &picking {
                None => self.count(rows, &mut report)?,
                Some((pick, converter)) => self.draw(rows, &pick.lots, converter, &mut pieces, &mut report)?,
            }
        }
        pieces.close()?;
        Ok(report)
    }

    fn own_column(&self, column: usize) -> usize {
        self.own.get(column).copied().unwrap_or(ABSENT)
    }

    /// Stored fractions are read raw, so that only those that are drawn have to be spelled.
    fn own_request(&self, (column, want): Request) -> Request {
        let column = self.own_column(column);
        let data_type = self.source.header.columns.get(column).and_then(|heading| heading.data_type.as_ref());
        (column, if want == Want::Words && data_type.is_some_and(|kind| kind.is_floating()) { Want::Raw } else { want })
    }

    /// Unless `are_told_apart`, raw labels all read as one number, or as blank.
    fn words(&self, labels: Chunks, are_told_apart: bool) -> Result<Words> {
        let coded = |chunk: Chunk| match chunk {
            Chunk::Raw(array) if are_told_apart => arrays::encode(&array),
            Chunk::Raw(array) => {
                let codes = arrays::numbers(&array, |value| if value.is_nan() { NULL } else { 0 })?;
                Ok(Coded { codes, dictionary: LargeStringArray::from(vec!["0"]) })
            }
            other => Ok(Chunks(vec![other]).into_words().0.remove(0)),
        };
        let blocks: Result<_, arrow_schema::ArrowError> = labels.0.into_iter().map(coded).collect();
        blocks.map(Words).map_err(|cause| Error::table(&self.source.name, cause))
    }

    fn with_weight_context<R>(&self, first_line: u64, work: impl FnOnce(Context) -> Result<R>) -> Result<R> {
        let (header, column) = (&self.source.header, self.order.weight.as_ref().map_or(0, |request| request.0));
        let heading = header.columns.get(self.own_column(column)).unwrap_or(&header.columns[0]);
        let first_line = self.source.rows_before(&self.section) + first_line as usize;
        let places = &Places::of_runs(vec![(self.source.name.clone(), first_line, usize::MAX)]);
        work(Context { heading, options: self.options, places, clues: self.order.clues, separator: header.separator })
    }

    fn count(&self, rows: Rows, report: &mut Report) -> Result<()> {
        let mut labels = self.words(rows.labels, !report.labels.are_many())?;
        let weighted = u64::from(rows.weights.is_none());
        labels.tally().iter().for_each(|&(word, rows)| report.labels.add(word, [rows as u64, rows as u64 * weighted]));
        if let Some(cells) = rows.weights {
            let weights =
                self.with_weight_context(rows.first_line, |context| targets::written_weights(cells, context))?;
            labels.retain(&Vec::from_iter(weights.into_iter().map(|weight| weight as f32 != 0.0)));
            labels.tally().iter().for_each(|&(word, rows)| report.labels.add(word, [0, rows as u64]));
        }
        Ok(())
    }

    fn draw(
        &self,
        rows: Rows,
        lots: &Lots,
        converter: &Converter,
        pieces: &mut Pieces,
        report: &mut Report,
    ) -> Result<()> {
        let Rows { wave: Wave { rows: lengths, columns, .. }, labels, weights, first_line } = rows;
        let odds = self.words(labels, lots.tell_labels_apart())?.map(|label| lots.odds(label));
        let mut keep = weights.as_ref().map(|_| odds.iter().flatten().map(Option::is_some).collect());
        let weights = weights
            .map(|cells| self.with_weight_context(first_line, |context| targets::weights(cells, context, &mut keep)))
            .transpose()?;
        let columns = converter.convert(columns);
        let grades = self.grader.map(|grader| converter.grade(&columns, &lengths, grader));
        report.parsed.resize_with(columns.len(), Default::default);
        report.parsed.iter_mut().zip(&columns).for_each(|(all, cells)| all.add(&cells.parsed(), first_line as usize));

        let (mut line, mut weights) = (first_line, weights.into_iter().flatten());
        for (block, odds) in odds.iter().enumerate() {
            let (mut drawn, mut chances) = (Vec::new(), Vec::new());
            let grades = grades.as_ref().map_or(&[][..], |grades| &grades[block]);
            for (row, odds) in odds.iter().enumerate() {
                let is_kept = keep.as_ref().is_none_or(|keep| keep[(line - first_line) as usize + row]);
                let Some(odds) = odds.filter(|_| is_kept) else { continue };
                let base = grades.get(row).filter(|_| odds.is_graded).map_or(odds.floor, |&grade| grade);
                let heft = weights.next().zip(odds.unit_weight).map_or(1.0, |(weight, unit)| weight / unit);
                let chance = (base * heft).max(odds.floor).min(1.0);
                if unit(keyed(lots.seed, self.first_row + report.rows)) < chance.into() {
                    drawn.push(row as u32);
                    chances.push(chance);
                }
                report.rows += 1;
            }
            pieces.add(&Vec::from_iter(columns.iter().map(|column| &column.0[block])), line, &drawn, &chances)?;
            line += odds.len() as u64;
        }
        Ok(())
    }
}
