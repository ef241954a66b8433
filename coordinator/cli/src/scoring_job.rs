//! `predict` on a cluster: workers read and score their own spans of a table, and send back the output's rows.
//!
//! Whatever a worker cannot do is done here, which either succeeds or gives the error in full.

use arrow_array::RecordBatch;
use arrow_ipc::CompressionType;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use rarebag_coordinator::{Dispatcher, TrainError};
use rarebag_protocol::{Outcome, ScoreOrder, Scores, Task, Work};
use rarebag_store::Allowed;
use rarebag_table::{Findings, Kept, Span, SpanReader};

use crate::scoring::Run;
use crate::{Data, Error, Model, PredictOptions, Predictions, Result};

/// About this many cells, read or made, are one task.
const SPAN_CELLS: usize = 1 << 24;
/// What a cell of the output is taken to need.
const CELL_BYTES: u64 = 16;
/// The most that one wave's outcomes may hold, whatever the ceiling, and one of them.
const WAVE_BYTES: u64 = 1 << 30;
const OUTCOME_BYTES: u64 = 256 << 20;

/// Takes the output's columns for the next rows.
type Take<'a> = &'a mut (dyn FnMut(Kept) -> Result<()> + Send);

/// Runs any task, for a worker that may read the tables under `allowed`.
pub(crate) fn execute(task: &Task, allowed: &Allowed) -> Result<Outcome, String> {
    match &task.work {
        Work::Score(order) => Ok(Outcome::Score(score(order, allowed).map_err(|error| error.to_string()))),
        _ => rarebag_worker::execute_within(task, allowed),
    }
}

fn score(order: &ScoreOrder, allowed: &Allowed) -> Result<Box<Scores>> {
    let options = PredictOptions { keep: order.keep.clone(), explain: order.explain, ..PredictOptions::default() };
    let (model, mut writer) = (Model::from_bytes(&order.model)?, None);
    let encode = |part: Predictions| {
        let batch = RecordBatch::try_from_iter_with_nullable(part.columns().into_iter().map(|(n, c)| (n, c, true)))?;
        if writer.is_none() {
            let packed = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME))?;
            writer = Some(StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), packed)?);
        }
        Ok(writer.iter_mut().try_for_each(|writer| writer.write(&batch))?)
    };
    let run = Run::new(&model, &options)?;
    let impressions = run.each(|feed| order.share.read(allowed, run.wanted(), feed), encode)?;
    Ok(Scores { rows: writer.map(StreamWriter::into_inner).transpose()?.unwrap_or_default(), impressions }.into())
}

struct Collector<'a> {
    run: &'a Run<'a>,
    reader: SpanReader<'a>,
    take: Take<'a>,
    has_rows: bool,
    /// The spans that were read here, and why the first was.
    left: (usize, Option<String>),
}

impl Collector<'_> {
    /// Passes on the next span's rows: those of a worker, or else its own.
    fn collect(&mut self, span: &Span, answer: Result<Box<Scores>, String>) -> Result<()> {
        let Self { run, reader, take, has_rows, left } = self;
        let mut take = |columns| {
            *has_rows = true;
            take(columns)
        };
        let unlike = "earlier rows decide how its dates or numbers are read";
        match answer.and_then(|scores| reader.absorb(scores.impressions).then_some(scores.rows).ok_or(unlike.into())) {
            Ok(rows) if rows.is_empty() => Ok(()),
            Ok(rows) => StreamReader::try_new(&rows[..], None)?.try_for_each(|batch| {
                let (schema, columns, _) = batch?.into_parts();
                take(schema.fields().iter().map(|field| field.name().clone()).zip(columns).collect())
            }),
            Err(cause) => {
                *left = (left.0 + 1, left.1.take().or(Some(cause)));
                run.each(|feed| reader.read(span, feed), |part| take(part.columns()))
            }
        }
    }

    fn finish(self, spans: usize) -> Result<Findings> {
        let Self { run, mut reader, take, has_rows, left } = self;
        if let (count, Some(cause)) = left {
            tracing::warn!(
                "workers did not score {count} of the table's {spans} parts, so they were read here: {cause}"
            );
        }
        if !has_rows {
            let (table, kept) = reader.no_rows()?;
            run.each(|feed| feed(table, kept), |part| take(part.columns()))?;
        }
        Ok(reader.finish()?)
    }
}

impl Model {
    /// As [`Model::predict_each`], with the same result, on the workers of `dispatcher`.
    pub(crate) fn predict_on(
        &self,
        data: &Data,
        options: &PredictOptions,
        dispatcher: &mut Dispatcher,
        take: Take,
    ) -> Result<Findings> {
        if dispatcher.is_local() || self.schema().bagging.is_some() {
            if !dispatcher.is_local() {
                tracing::warn!("bags are scored here, since a bag's rows may lie in any part of the table");
            }
            return self.predict_each(data, options, |part| take(part.columns()));
        }
        let run = Run::new(self, options)?;
        let scoring = data.0.scoring(run.wanted())?;
        let mut collector = Collector { run: &run, reader: scoring.reader()?, take, has_rows: false, left: (0, None) };
        // One wave is passed on while the next is scored, and each outcome is in memory as a message too.
        let room = (data.0.memory().bytes() / 8).min(WAVE_BYTES);
        let made = run.wanted().results + options.keep.len();
        let (row_bytes, most_bytes) = (made as u64 * CELL_BYTES, room.min(OUTCOME_BYTES));
        let spans = scoring.spans((SPAN_CELLS / (self.used.len() + made)).min((room / 8 / row_bytes) as usize));
        let (model, mut rest, mut scored) = (self.to_bytes(), &spans[..], Vec::new());
        while !(rest.is_empty() && scored.is_empty()) {
            let mut bytes = 0;
            let fits = |span: &&Span| {
                bytes += span.rows * row_bytes;
                bytes <= room
            };
            let wave =
                rest.split_off(..rest.iter().take_while(fits).count().max(1).min(rest.len())).unwrap_or_default();
            let order = |span: &Span| match collector.reader.share(span) {
                None => Err("a pipe can be read by this process only"),
                Some(_) if span.rows * row_bytes > most_bytes => Err("a file or row group is too long for one task"),
                Some(share) => Ok(share),
            };
            let shares: Vec<_> = wave.iter().map(order).collect();
            let sent: Vec<_> = shares.iter().flatten().collect();
            let make = |task: usize| {
                let (share, model, keep) = (sent[task].clone(), model.clone(), options.keep.clone());
                Task { seed: 0, work: Work::Score(ScoreOrder { share, model, keep, explain: options.explain }.into()) }
            };
            let (outcomes, collected) = rayon::join(
                || dispatcher.run_wave(sent.len(), &make),
                || scored.drain(..).try_for_each(|(span, answer)| collector.collect(span, answer)),
            );
            collected?;
            let mut outcomes = outcomes.map_err(|cause| Error::Train(TrainError::Dispatch(cause)))?.into_iter();
            let answer = |share: Result<_, &str>| match share.map(|_| outcomes.next())? {
                Some(Outcome::Score(answer)) => answer,
                _ => Err("a worker's answer does not fit its task".to_owned()),
            };
            scored.extend(wave.iter().zip(shares.into_iter().map(answer)));
        }
        collector.finish(spans.len())
    }
}
