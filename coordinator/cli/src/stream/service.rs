//! A stream with its outputs: predictions as they are made, and now and then the checkpoint, model and report.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Context;
use rarebag_stream::{Decisions, Period, Stream, StreamError, StreamSettings};
use rarebag_table::{Input, Output};

use super::sink::Sink;
use super::store::Store;
use super::summary::{Summary, progress};
use crate::{Cancel, Dispatcher, Roles};

/// No more notes than this are logged, since many name their row.
const MOST_NOTES: usize = 100;

/// A signal came while a file was read.
#[derive(Debug, thiserror::Error)]
#[error("stopped before the end of the file; with --checkpoint, the same command goes on from here")]
pub(crate) struct Stopped;

pub(crate) struct Service {
    pub roles: Roles,
    pub settings: StreamSettings,
    pub keep: Vec<String>,
    pub dispatcher: Dispatcher,
    /// `None` until the first rows have shown what the columns hold.
    pub stream: Option<Stream>,
    pub outputs: Outputs,
}

pub(crate) struct Outputs {
    pub predictions: Option<Sink>,
    pub model: Output,
    pub report: Option<Output>,
    pub store: Option<Store>,
    pub interval: Duration,
    /// Whether the model and report are written before the end too.
    pub is_live: bool,
    /// Whether whatever came after the checkpoint will come again, as from a queue.
    pub is_redelivered: bool,
    pub stop: Cancel,
    pub so_far: SoFar,
}

/// What has been written and said.
pub(crate) struct SoFar {
    started: Instant,
    ticked: Instant,
    /// The stream's rows when this process took over, and when it last wrote a prediction.
    first_row: u64,
    predicted: u64,
    /// The stream's chunks when the model was last written.
    published: u64,
    /// Whether a record has come since the checkpoint.
    is_unsaved: bool,
    logged: Period,
    drifts: u64,
    notes: HashSet<String>,
}

impl Default for SoFar {
    fn default() -> Self {
        let (now, (first_row, predicted, published, is_unsaved, logged, drifts, notes)) =
            (Instant::now(), Default::default());
        Self { started: now, ticked: now, first_row, predicted, published, is_unsaved, logged, drifts, notes }
    }
}

impl Service {
    /// Goes on from the checkpoint, if there is one.
    pub fn resume(&mut self) -> anyhow::Result<()> {
        let Outputs { store: Some(store), predictions, so_far, is_redelivered, .. } = &mut self.outputs else {
            return Ok(());
        };
        let Some(bytes) = store.load()? else { return Ok(()) };
        let resumed = Stream::resume(&bytes, self.roles.clone(), self.settings.clone(), !*is_redelivered);
        let (stream, note) = resumed.with_context(|| store.path.display().to_string())?;
        if let (Some(sink), Ok(written)) = (predictions, serde_json::from_value(note)) {
            sink.resume(written);
        }
        (so_far.first_row, so_far.logged, so_far.drifts) =
            (stream.counts().rows, stream.overall(), stream.overall().drifts);
        tracing::info!("resumed after {} rows", so_far.first_row);
        self.adopt(stream);
        Ok(())
    }

    fn adopt(&mut self, mut stream: Stream) {
        if self.outputs.report.is_some() {
            stream.compare_with_frozen();
        }
        self.stream = Some(stream);
    }

    /// Starts the stream with these first rows, unless it has started.
    pub fn start(&mut self, input: &Input) -> anyhow::Result<()> {
        if self.stream.is_none() {
            self.adopt(Stream::new(input, self.roles.clone(), self.settings.clone())?);
        }
        Ok(())
    }

    /// Answers rows that are still too few to start with. There is no model yet, so their predictions are blank
    /// whatever their columns turn out to hold, and a fault in them can wait until the start.
    pub fn answer_early(&mut self, input: &Input) -> anyhow::Result<()> {
        if self.stream.is_some() || self.outputs.predictions.is_none() {
            return Ok(());
        }
        let Ok(mut trial) = Stream::new(input, self.roles.clone(), self.settings.clone()) else { return Ok(()) };
        let write = |trial: &mut Stream, decisions| self.outputs.predict(trial, decisions);
        match trial.read(input, &self.keep, &mut Dispatcher::local(), write) {
            Err(error) if error.is::<StreamError>() => Ok(()),
            answered => answered,
        }
    }

    /// Predicts and learns from the next rows. If `may_pause`, it ticks between their parts and heeds a stop.
    pub fn take(&mut self, input: &Input, may_pause: bool) -> anyhow::Result<()> {
        self.start(input)?;
        let (Some(stream), outputs) = (&mut self.stream, &mut self.outputs) else { return Ok(()) };
        let read = stream.read(input, &self.keep, &mut self.dispatcher, |stream, decisions| {
            outputs.so_far.is_unsaved = true;
            outputs.predict(stream, decisions)?;
            outputs.comment(stream);
            if may_pause {
                outputs.tick(stream)?;
                anyhow::ensure!(!outputs.stop.is_cancelled(), Stopped);
            }
            Ok(())
        });
        outputs.comment(stream);
        read
    }

    /// Does what is due by the clock, and says whether anything was.
    pub fn tick(&mut self) -> anyhow::Result<bool> {
        self.stream.as_ref().map_or(Ok(false), |stream| self.outputs.tick(stream))
    }

    /// Takes a checkpoint now.
    pub fn save(&mut self) -> anyhow::Result<()> {
        self.stream.as_ref().map_or(Ok(()), |stream| self.outputs.save(stream))
    }

    /// Learns from the last rows, and writes everything out. Take the last checkpoint first.
    pub fn finish(mut self, rejected: u64) -> anyhow::Result<(Summary, bool)> {
        let mut stream = self.stream.context("no rows came")?;
        stream.finish(&mut self.dispatcher)?;
        self.outputs.predictions.take().map(Sink::finish).transpose()?;
        let SoFar { started, first_row, .. } = self.outputs.so_far;
        let has_model = self.outputs.publish(&stream)?;
        let summary = stream.summary();
        let rows_per_second = (summary.counts.rows - first_row) as f64 / started.elapsed().as_secs_f64();
        Ok((Summary { stream: summary, rejected, rows_per_second }, has_model))
    }
}

impl Outputs {
    /// Writes the predictions that are not written yet.
    fn predict(&mut self, stream: &Stream, decisions: Decisions) -> anyhow::Result<()> {
        let Some(sink) = &mut self.predictions else { return Ok(()) };
        let (table, rows) = (super::table(decisions)?, stream.counts().rows);
        let new = rows.saturating_sub(self.so_far.predicted).min(table.num_rows() as u64) as usize;
        self.so_far.predicted = self.so_far.predicted.max(rows);
        if !sink.write(&table.slice(table.num_rows() - new, new), self.is_redelivered || stream.is_rerun())? {
            // These rows' predictions reached nobody, so the checkpoint must not stand for them.
            return Err(Unread.into());
        }
        Ok(())
    }

    fn comment(&mut self, stream: &mut Stream) {
        for note in stream.take_notes() {
            if self.so_far.notes.len() < MOST_NOTES && self.so_far.notes.insert(note.clone()) {
                tracing::warn!("{note}");
            }
        }
        let Period { drifts, end, .. } = stream.overall();
        if std::mem::replace(&mut self.so_far.drifts, drifts) < drifts && self.is_live {
            tracing::info!(labelled = end, "drift: the error has risen by more than chance");
        }
    }

    fn tick(&mut self, stream: &Stream) -> anyhow::Result<bool> {
        if self.so_far.ticked.elapsed() < self.interval {
            return Ok(false);
        }
        self.save(stream)?;
        if self.is_live && self.so_far.published < stream.chunks() {
            self.publish(stream)?;
        }
        let (before, now) = (self.so_far.logged, stream.overall());
        progress(stream.counts().rows, &before, &now, stream.has_two_classes())
            .inspect(|line| tracing::info!("{line}"));
        (self.so_far.logged, self.so_far.ticked) = (now, Instant::now());
        Ok(true)
    }

    fn save(&mut self, stream: &Stream) -> anyhow::Result<()> {
        let Some(store) = self.store.as_ref().filter(|_| self.so_far.is_unsaved) else { return Ok(()) };
        let written = self.predictions.as_ref().map(Sink::sync).transpose()?.flatten();
        self.so_far.is_unsaved = false;
        store.save(&stream.checkpoint(&serde_json::to_value(written)?))
    }

    /// Writes the model and the report, if there is a model.
    fn publish(&mut self, stream: &Stream) -> anyhow::Result<bool> {
        let Some(model) = stream.model() else { return Ok(false) };
        self.model.write_bytes(&model.to_bytes())?;
        if let Some(report) = &self.report {
            report.write_bytes(crate::Model::from(model).report_on_stream(&stream.summary()).as_bytes())?;
        }
        self.so_far.published = stream.chunks();
        Ok(true)
    }
}

/// The reader of the predictions has gone.
#[derive(Debug, thiserror::Error)]
#[error("nobody reads the predictions")]
pub(crate) struct Unread;
