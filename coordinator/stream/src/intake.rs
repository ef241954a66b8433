//! Drops repeated rows, joins late labels to their rows, and cuts the labelled rows into chunks.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rarebag_numeric::hash::keyed;
use rarebag_table::Arrivals;
use serde::{Deserialize, Serialize};

use crate::StreamSettings;
use crate::rows::Rows;

/// A repeat is told if it comes within so many records, which is more than a queue ever delivers again.
const FEWEST_REMEMBERED: usize = 100_000;

/// What became of the records so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The rows that came to be predicted.
    pub rows: u64,
    /// Those whose label has come.
    pub labelled: u64,
    /// Those whose label came in a later record.
    pub late_labels: u64,
    /// The rows that left the buffer without a label.
    pub expired: u64,
    /// The labels whose row was not in the buffer.
    pub unmatched_labels: u64,
    /// The records that were dropped for repeating an earlier one, id and all.
    pub repeats: u64,
}

/// What happens while the model stays the same.
pub struct Step {
    /// The number of the first of `arrivals` in the stream.
    pub first_row: u64,
    /// The rows to predict.
    pub arrivals: Arc<Rows>,
    /// Their places among the records.
    pub places: Vec<u32>,
    /// The latest label that was known when each came.
    pub last_labels: Vec<Option<u16>>,
    /// Each label that became known, with its row's number in the stream.
    pub labels: Vec<(u64, u16)>,
    /// The chunk that these labels complete. It is the same `Arc` as `arrivals` if the rows are the same.
    pub chunk: Option<Arc<Rows>>,
}

/// A step while it is being made.
#[derive(Default)]
struct Draft {
    places: Vec<u32>,
    last_labels: Vec<Option<u16>>,
    labels: Vec<(u64, u16)>,
    /// The places of labelled records whose cells are not yet in the open chunk.
    uncopied: Vec<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Waiting {
    id: Option<u64>,
    /// A label that is being held back.
    held: Option<u16>,
    is_labelled: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Intake {
    pub counts: Counts,
    open: Rows,
    last_label: Option<u16>,
    /// The latest rows, and their cells row by row.
    waiting: VecDeque<Waiting>,
    cells: VecDeque<f32>,
    /// Hashes of the latest records with ids.
    remembered: VecDeque<u64>,
    /// The number of the latest row with each id.
    #[serde(skip)]
    by_id: HashMap<u64, u64>,
    #[serde(skip)]
    is_remembered: HashSet<u64>,
}

/// A hash of one record's cells and label.
pub fn digest(arrivals: &Arrivals, place: usize) -> u64 {
    let label = arrivals.labels[place].map_or(0, |class| u64::from(class) + 1);
    let start = keyed(arrivals.ids.get(place).copied().flatten().unwrap_or(0), label);
    let bits = |cell: f32| if cell.is_nan() { u32::MAX } else { cell.to_bits() };
    // The sum's terms do not wait for each other, as a chain's would.
    let terms = arrivals.columns.iter().zip(0..).map(|(column, at)| keyed(at << 32, bits(column[place]).into()));
    keyed(start, terms.fold(0, u64::wrapping_add))
}

impl Intake {
    pub fn new(width: usize) -> Self {
        let (counts, last_label, waiting, cells, remembered, by_id, is_remembered) = Default::default();
        Self {
            counts,
            open: Rows::with_capacity(width, 0),
            last_label,
            waiting,
            cells,
            remembered,
            by_id,
            is_remembered,
        }
    }

    /// Rebuilds what a checkpoint leaves out.
    pub fn restore(&mut self) {
        let rows = self.waiting.iter().zip(self.counts.rows - self.waiting.len() as u64..);
        self.by_id = rows.filter_map(|(waiting, row)| Some((waiting.id?, row))).collect();
        self.is_remembered = self.remembered.iter().copied().collect();
    }

    /// The rows that may still get a label.
    pub fn unlabelled(&self) -> usize {
        self.waiting.iter().filter(|waiting| !waiting.is_labelled).count()
    }

    /// The labelled rows that are in no chunk yet.
    pub fn take_open(&mut self) -> Rows {
        let next = Rows::with_capacity(self.open.columns.len(), self.open.len());
        std::mem::replace(&mut self.open, next)
    }

    /// Takes the records from `first` on.
    pub fn take(
        &mut self,
        arrivals: &Arrivals,
        first: usize,
        is_text: &[bool],
        settings: &StreamSettings,
    ) -> Vec<Step> {
        let (mut steps, mut draft, room) = (Vec::new(), Draft::default(), settings.waiting_rows());
        for place in first..arrivals.labels.len() {
            if room == 0 {
                self.arrive(&mut draft, place);
                arrivals.labels[place].inspect(|&class| self.label_now(&mut draft, place, class));
            } else {
                self.join(&mut draft, (arrivals, place), is_text, settings);
            }
            if self.open.classes.len() == settings.chunk {
                steps.push(self.step(std::mem::take(&mut draft), arrivals, true));
            }
        }
        steps.push(self.step(draft, arrivals, false));
        steps
    }

    #[inline]
    fn arrive(&mut self, draft: &mut Draft, place: usize) {
        draft.places.push(place as u32);
        draft.last_labels.push(self.last_label);
        self.counts.rows += 1;
    }

    #[inline]
    fn label(&mut self, draft: &mut Draft, row: u64, class: u16) {
        draft.labels.push((row, class));
        self.open.classes.push(class);
        (self.last_label, self.counts.labelled) = (Some(class), self.counts.labelled + 1);
    }

    /// Labels the row that has just come.
    #[inline]
    fn label_now(&mut self, draft: &mut Draft, place: usize, class: u16) {
        draft.uncopied.push(place as u32);
        self.label(draft, self.counts.rows - 1, class);
    }

    /// Labels the row that waits at `at`.
    fn label_waiting(&mut self, draft: &mut Draft, at: usize, class: u16) {
        let width = self.open.columns.len();
        let cells = self.cells.range(at * width..(at + 1) * width);
        self.open.columns.iter_mut().zip(cells).for_each(|(column, &cell)| column.push(cell));
        self.waiting[at].is_labelled = true;
        self.label(draft, self.counts.rows - (self.waiting.len() - at) as u64, class);
    }

    /// Takes one record where labels may be late. It gives one label at most.
    fn join(
        &mut self,
        draft: &mut Draft,
        (arrivals, place): (&Arrivals, usize),
        is_text: &[bool],
        settings: &StreamSettings,
    ) {
        let (id, label) = (arrivals.ids.get(place).copied().flatten(), arrivals.labels[place]);
        let cells = arrivals.columns.iter().map(|column| column[place]);
        if let Some(id) = id {
            if !self.remember(digest(arrivals, place), settings.buffer) {
                return self.counts.repeats += 1;
            }
            let at = self.by_id.get(&id).map(|&row| self.waiting.len() - (self.counts.rows - row) as usize);
            let at = at.filter(|&at| !self.waiting[at].is_labelled && self.waiting[at].held.is_none());
            if let (Some(at), Some(class)) = (at, label) {
                self.counts.late_labels += 1;
                return self.label_waiting(draft, at, class);
            }
            let is_blank = |(cell, &is_text): (f32, &bool)| if is_text { cell == 0.0 } else { cell.is_nan() };
            if label.is_some() && cells.clone().zip(is_text).all(is_blank) {
                return self.counts.unmatched_labels += 1;
            }
        }
        if self.waiting.len() == settings.waiting_rows() {
            self.expire();
        }
        self.by_id.extend(id.map(|id| (id, self.counts.rows)));
        self.waiting.push_back(Waiting { id, held: label, is_labelled: false });
        self.cells.extend(cells);
        self.arrive(draft, place);
        let due = self.waiting.len().checked_sub(settings.delay + 1);
        if let Some((at, class)) = due.and_then(|at| Some((at, self.waiting[at].held?))) {
            self.label_waiting(draft, at, class);
        }
    }

    fn expire(&mut self) {
        let row = self.counts.rows - self.waiting.len() as u64;
        let Some(Waiting { id, is_labelled, .. }) = self.waiting.pop_front() else { return };
        self.cells.drain(..self.open.columns.len());
        self.counts.expired += u64::from(!is_labelled);
        id.filter(|id| self.by_id.get(id) == Some(&row)).map(|id| self.by_id.remove(&id));
    }

    /// Whether a record is new.
    fn remember(&mut self, digest: u64, buffer: usize) -> bool {
        if !self.is_remembered.insert(digest) {
            return false;
        }
        self.remembered.push_back(digest);
        if self.remembered.len() > (2 * buffer).max(FEWEST_REMEMBERED) {
            self.remembered.pop_front().map(|oldest| self.is_remembered.remove(&oldest));
        }
        true
    }

    fn step(&mut self, draft: Draft, arrivals: &Arrivals, is_full: bool) -> Step {
        let Draft { places, last_labels, labels, uncopied } = draft;
        self.open.gather(&arrivals.columns, &uncopied);
        let chunk = is_full.then(|| Arc::new(self.take_open()));
        let first_row = self.counts.rows - places.len() as u64;
        let is_same = |chunk: &&Arc<Rows>| {
            chunk.len() == places.len() && labels.iter().map(|&(row, _)| row).eq(first_row..self.counts.rows)
        };
        let arrivals = chunk.as_ref().filter(is_same).cloned().unwrap_or_else(|| {
            let mut rows = Rows::with_capacity(arrivals.columns.len(), places.len());
            rows.gather(&arrivals.columns, &places);
            rows.into()
        });
        Step { first_row, arrivals, places, last_labels, labels, chunk }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records of an id, one cell and a label.
    fn take(records: &[(u64, f32, Option<u16>)], settings: StreamSettings) -> (Intake, Vec<(u64, u16)>) {
        let arrivals = Arrivals {
            columns: vec![records.iter().map(|record| record.1).collect()],
            labels: records.iter().map(|record| record.2).collect(),
            ids: settings.id.iter().flat_map(|_| records.iter().map(|record| Some(record.0))).collect(),
            kept: Vec::new(),
        };
        let mut intake = Intake::new(1);
        let labels = intake.take(&arrivals, 0, &[false], &settings).into_iter().flat_map(|step| step.labels).collect();
        (intake, labels)
    }

    #[test]
    fn a_late_label_finds_its_row_while_it_is_in_the_buffer() {
        let (row, label) = (|id: u64| (id, id as f32, None), |id, class| (id, f32::NAN, Some(class)));
        let records = [row(10), row(11), row(11), row(12), label(10, 1), label(12, 0), label(12, 0), label(11, 1)];
        let (intake, labels) =
            take(&records, StreamSettings { id: Some("id".into()), buffer: 2, ..Default::default() });
        assert_eq!((labels, &intake.open.columns[0]), (vec![(2, 0), (1, 1)], &vec![12.0, 11.0]));
        let counts = Counts { rows: 3, labelled: 2, late_labels: 2, expired: 1, unmatched_labels: 1, repeats: 2 };
        assert_eq!(intake.counts, counts);
    }

    #[test]
    fn a_delay_holds_labels_back() {
        let records: Vec<_> = (0..5).map(|row| (0, row as f32, Some(row))).collect();
        let (intake, labels) = take(&records, StreamSettings { delay: 3, ..Default::default() });
        assert_eq!((labels, &intake.open.columns[0], intake.unlabelled()), (vec![(0, 0), (1, 1)], &vec![0.0, 1.0], 3));
    }
}
