//! A span's scan as another process is asked for it, and its answer.

use rarebag_store::{Allowed, FileRef};
use serde::{Deserialize, Serialize};

use super::cells::Piece;
use super::census::Labels;
use super::draw::Grader;
use super::scan::{Order, Scan};
use crate::ReadOptions;
use crate::chunk::Parsed;
use crate::error::Result;
use crate::source::stored::Stored;
use crate::source::{Hints, Section, Source};

/// All that another process needs to scan one span. It holds no credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub(super) file: FileRef,
    pub(super) partitions: Vec<(String, String)>,
    pub(super) options: ReadOptions,
    pub(super) hints: Hints,
    pub(super) own: Vec<usize>,
    pub(super) section: Section,
    pub(super) order: Order,
    pub(super) first_row: u64,
}

/// What a scan found in its span.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The span's rows, whatever their labels.
    pub(super) lines: u64,
    pub(super) passed_over: usize,
    /// Filled by a count.
    pub(super) labels: Labels,
    /// The rows that a draw numbered.
    pub(super) rows: u64,
    /// What it came across in each column, in all rows.
    pub(super) parsed: Vec<Parsed>,
    /// The rows that it drew, while they travel.
    pub(super) pieces: Vec<Piece>,
}

impl Errand {
    /// Scans the span, if its file is `allowed` and unchanged.
    pub fn run(&self, allowed: &Allowed, grader: Option<Grader>) -> Result<Report> {
        let Self { file, partitions, options, hints, own, section, order, first_row } = self;
        let source = &Source::open(&Stored::reopen(file, allowed)?, options, hints)?.with(partitions);
        let (section, threads, mut pieces) = (section.clone(), rayon::current_num_threads(), Vec::new());
        let scan = Scan { source, own, section, options, order, first_row: *first_row, grader, threads };
        let report = scan.run(&mut |piece| {
            pieces.push(piece);
            Ok(())
        })?;
        Ok(Report { pieces, ..report })
    }
}
