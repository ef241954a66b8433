//! What the `stream` command says.

use std::fmt;

use rarebag_stream::{Counts, Period, StreamSummary, Tally};
use serde::Serialize;

use crate::summary::text::{self, amount, number, percent};

#[derive(Serialize)]
pub(crate) struct Summary {
    #[serde(flatten)]
    pub stream: StreamSummary,
    /// The messages that this run moved to the queue of rejects.
    pub rejected: u64,
    pub rows_per_second: f64,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let StreamSummary { counts, chunks, members, metrics, overall, threshold, .. } = &self.stream;
        let [rows, chunks, drifts] = [counts.rows, *chunks, overall.drifts].map(|count| amount(count as f64));
        let speed = amount(self.rows_per_second.round());
        writeln!(f, "Rows: {rows}, at {speed} a second. Chunks: {chunks}. Members: {members}. Drifts: {drifts}.")?;
        losses(counts, self.rejected).iter().try_for_each(|line| writeln!(f, "{line}"))?;
        threshold.iter().try_for_each(|&threshold| writeln!(f, "The threshold is now {}.", number(threshold)))?;
        if !metrics.is_empty() {
            let judged = amount(overall.model.rows as f64);
            write!(f, "\nOn {judged} rows, each predicted before it was learnt:\n{}", text::metric_grid(metrics))?;
        }
        Ok(())
    }
}

/// What was not learnt from, and why.
pub(crate) fn losses(counts: &Counts, rejected: u64) -> Vec<String> {
    let losses = [
        (counts.expired, "Rows that left the buffer without a label"),
        (counts.unmatched_labels, "Labels whose row was not in the buffer"),
        (counts.repeats, "Records that repeated an earlier one"),
        (rejected, "Messages that could not be read"),
    ];
    losses
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {}.", amount(*count as f64)))
        .collect()
}

/// How the predictions that were judged between two moments did, if any were.
pub(crate) fn progress(rows: u64, before: &Period, now: &Period, has_two_classes: bool) -> Option<String> {
    let (then, drifts) = (before.model, now.drifts - before.drifts);
    let since = Tally {
        rows: now.model.rows - then.rows,
        right: now.model.right - then.right,
        caught: now.model.caught - then.caught,
    };
    let f1 = since.f1().filter(|_| has_two_classes).map(|f1| format!(", F1 {f1:.3}")).unwrap_or_default();
    let (rows, judged, accuracy) = (amount(rows as f64), amount(since.rows as f64), percent(since.accuracy()?));
    Some(format!("{rows} rows; on the last {judged} labels, accuracy {accuracy}{f1}, drifts {drifts}"))
}
