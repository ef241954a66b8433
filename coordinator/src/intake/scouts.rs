//! Gets a pass over a table done: by workers where they can reach it, and otherwise by this process.

use rarebag_model::Focusing;
use rarebag_protocol::{Outcome, Task, Work};
use rarebag_table::{Error, Memory, Pass, Scouts};

use crate::{DispatchError, Dispatcher};

pub(super) struct Scouting<'a> {
    dispatcher: &'a mut Dispatcher,
    /// What gives graded rows their chances.
    pub focusing: Option<Focusing>,
    asks_workers: bool,
    /// A wave's outcomes are all held until it ends, so a pass is cut into this many.
    waves: usize,
}

fn stopped(cause: DispatchError) -> Error {
    Error::Scouts(cause.into())
}

impl<'a> Scouting<'a> {
    pub fn new(dispatcher: &'a mut Dispatcher) -> Self {
        Self { asks_workers: !dispatcher.is_local(), dispatcher, focusing: None, waves: 1 }
    }

    /// For a pass that keeps every row, which workers could only send back.
    pub fn here(self) -> Self {
        Self { asks_workers: false, ..self }
    }

    /// Keeps the outcomes in hand to a quarter of `ceiling`, where all together hold so many `cells`.
    pub fn limit(&mut self, cells: f64, ceiling: Memory) {
        self.waves = (cells * 20.0 / ceiling.bytes() as f64) as usize + 1;
    }

    /// Returns the spans that workers did not scan.
    fn ask_workers(&mut self, pass: &Pass) -> Result<Vec<usize>, Error> {
        let (spans, mut left): (Vec<usize>, Vec<usize>) =
            (0..pass.spans()).partition(|&span| pass.errand(span).is_some());
        let (others, mut first_cause) = (left.len(), None);
        for wave in spans.chunks(spans.len().div_ceil(self.waves).max(1)) {
            let make = |task: usize| {
                let errand = pass.errand(wave[task]).expect("only spans with an errand are sent");
                Task { seed: 0, work: Work::Scan((errand, self.focusing.clone()).into()) }
            };
            for (&span, outcome) in wave.iter().zip(self.dispatcher.run_wave(wave.len(), &make).map_err(stopped)?) {
                match outcome {
                    Outcome::Scan(Ok(report)) => pass.accept(span, *report)?,
                    other => {
                        left.push(span);
                        first_cause =
                            first_cause.or(if let Outcome::Scan(Err(cause)) = other { Some(cause) } else { None });
                    }
                }
            }
        }
        if let Some(cause) = first_cause {
            let (count, all) = (left.len() - others, pass.spans());
            tracing::warn!("workers did not scan {count} of the table's {all} parts, so they are read here: {cause}");
        }
        self.asks_workers = left.len() < pass.spans();
        Ok(left)
    }
}

impl Scouts for Scouting<'_> {
    /// A span that failed on a worker is read again here, which either succeeds or gives the error in full.
    fn run(&mut self, pass: &Pass) -> Result<(), Error> {
        let spans = if self.asks_workers { self.ask_workers(pass)? } else { Vec::from_iter(0..pass.spans()) };
        let grader = self.focusing.as_ref().map(Focusing::grader);
        let threads = rayon::current_num_threads().div_ceil(spans.len().max(1));
        let scan = |at: usize| pass.scan(spans[at], grader.as_ref().map(|grader| grader as _), threads);
        self.dispatcher.run_here(spans.len(), scan).map_err(stopped)?
    }
}
