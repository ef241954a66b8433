//! Predicts, then learns.

use std::sync::Arc;

use rarebag_coordinator::Dispatcher;
use rarebag_metrics::Metrics;
use rarebag_model::Combine;
use rarebag_numeric::hash::keyed;
use rarebag_table::{Input, Kept, Label, OpenSchema, Part, Roles};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::biased::Round;
use crate::ensemble::{Classes, Decision, Ensemble};
use crate::error::{Result, StreamError};
use crate::head::Scores;
use crate::intake::{Intake, Step};
use crate::member::{self, Member};
use crate::record::Record;
use crate::replay::Replay;
use crate::rows::Rows;
use crate::windows::{Plan, Windows};
use crate::{Counts, Period, StreamSettings};

/// The ensemble that is never retrained is the one after so many chunks with members.
const FROZEN_AFTER: u64 = 5;
/// A wave holds the members of about this many chunks for each thread, divided by the classes.
const CHUNKS_PER_THREAD: usize = 16;

/// An ensemble that learns from rows as they come.
pub struct Stream {
    pub(crate) settings: StreamSettings,
    pub(crate) roles: Roles,
    pub(crate) schema: OpenSchema,
    pub(crate) state: State,
    pub(crate) replay: Replay,
    notes: Vec<String>,
}

/// All that a checkpoint stores beside the schema and the settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub intake: Intake,
    teacher: Teacher,
    pub follower: Follower,
}

/// The half that sees only rows. It runs ahead of the other.
#[derive(Default, Serialize, Deserialize)]
struct Teacher {
    chunks: u64,
    classes: Classes,
    windows: Windows,
}

/// The half that predicts, and takes in what the teacher has fitted.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Follower {
    pub ensemble: Ensemble,
    pub record: Record,
    /// The chunks that have ended with members.
    rounds: u64,
    frozen: Option<Ensemble>,
    #[serde(skip)]
    pub asks_frozen: bool,
}

/// What the teacher made of one chunk.
struct Taught {
    classes: Classes,
    number: u64,
    fitted: Vec<(Plan, Member)>,
}

/// What is the same for all the records of one part of an input.
#[derive(Clone, Copy)]
struct Context<'a> {
    settings: &'a StreamSettings,
    is_text: &'a [bool],
    names: &'a [String],
}

/// The predictions for some records, in order. Labels that came late, and repeats, have none.
pub struct Decisions {
    /// The classes that `classes` index.
    pub label: Label,
    /// Each row's predicted class. There is none until the first members are fitted.
    pub classes: Vec<Option<u16>>,
    /// Each row's probability of the rare class or, among several classes, of the predicted one.
    pub probabilities: Vec<Option<f32>>,
    /// The columns that were asked for, with a cell for each record.
    pub kept: Kept,
    /// Each row's place among the records.
    pub places: Vec<u32>,
}

/// How a stream has done so far.
#[derive(Clone, Debug, Serialize)]
pub struct StreamSummary {
    /// What became of the records.
    #[serde(flatten)]
    pub counts: Counts,
    /// The rows in the buffer that have no label yet.
    pub waiting: usize,
    /// The chunks that have been learnt.
    pub chunks: u64,
    /// The members now.
    pub members: usize,
    /// The rare one of two classes.
    pub rare: Option<Value>,
    /// The probability from which it is now predicted.
    pub threshold: Option<f64>,
    /// Of every prediction whose label has come.
    pub metrics: Metrics,
    /// The whole stream as one period.
    pub overall: Period,
    /// The stream in up to 200 periods.
    pub timeline: Vec<Period>,
}

impl Stream {
    /// Works out the columns from the first rows of `input`, which are still to be [read](Self::read).
    pub fn new(input: &Input, roles: Roles, settings: StreamSettings) -> Result<Self> {
        settings.check()?;
        let (schema, notes) = OpenSchema::learn(input, &roles, settings.id.as_deref(), settings.first_rows())?;
        let intake = Intake::new(schema.text_features().len());
        let state = State { intake, teacher: Teacher::default(), follower: Follower::default() };
        Ok(Self { notes, ..Self::from_parts(settings, roles, schema, state, Replay::default()) })
    }

    pub(crate) fn from_parts(
        settings: StreamSettings,
        roles: Roles,
        schema: OpenSchema,
        state: State,
        replay: Replay,
    ) -> Self {
        Self { settings, roles, schema, state, replay, notes: Vec::new() }
    }

    /// Also scores each row with the first ensemble, for [`Period::frozen`].
    pub fn compare_with_frozen(&mut self) {
        self.state.follower.asks_frozen = true;
    }

    /// What the data's owner should know of the rows since the last call.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Predicts and learns from the next rows. After each part of them, `take` gets the stream as it then stands, and
    /// the predictions with the columns in `keep`.
    pub fn read<E: From<StreamError>>(
        &mut self,
        input: &Input,
        keep: &[String],
        dispatcher: &mut Dispatcher,
        mut take: impl FnMut(&mut Self, Decisions) -> Result<(), E>,
    ) -> Result<(), E> {
        let notes = self.schema.reader().read(input, keep, |part| {
            let decisions = self.advance(part, dispatcher).map_err(|error| Passed(error.into()))?;
            take(self, decisions).map_err(Passed)
        });
        self.notes.extend(notes.map_err(|Passed(error)| error)?);
        Ok(())
    }

    fn advance(&mut self, part: Part, dispatcher: &mut Dispatcher) -> Result<Decisions> {
        let arrivals = self.schema.number(part)?;
        let (known, is_text) = (self.replay.pass(&arrivals)?, self.schema.text_features());
        let steps = self.state.intake.take(&arrivals, known, &is_text, &self.settings);
        let (classes, probabilities) = self.run(&steps, dispatcher)?.into_iter().map(Option::unzip).unzip();
        let places = steps.iter().flat_map(|step| step.places.iter().copied()).collect();
        Ok(Decisions { label: self.schema.label(), classes, probabilities, kept: arrivals.kept, places })
    }

    /// While one group of steps is followed, the members for the next are fitted.
    fn run(&mut self, steps: &[Step], dispatcher: &mut Dispatcher) -> Result<Vec<Option<Decision>>> {
        let is_text = self.schema.text_features();
        let context = Context { settings: &self.settings, is_text: &is_text, names: self.schema.classes() };
        let State { teacher, follower, .. } = &mut self.state;
        let mut decisions = Vec::with_capacity(steps.iter().map(|step| step.places.len()).sum());
        if let Some(options) = self.settings.biased {
            for (step, taught) in steps.iter().zip(teacher.teach(steps, context, dispatcher)?) {
                follower.follow(step, taught, context, &mut decisions, |ensemble, scores, chunk, taught| {
                    let seed = keyed(context.settings.seed, taught.number);
                    let round = Round { options, most: context.settings.members, is_text: &is_text, seed };
                    let mut heads = ensemble.heads.iter_mut().zip(scores);
                    heads.try_for_each(|(head, scores)| round.learn(head, scores, chunk, dispatcher))
                })?;
            }
            return Ok(decisions);
        }
        let size = (CHUNKS_PER_THREAD * rayon::current_num_threads().max(2) / teacher.classes.count.max(2)).max(1);
        let mut ready: (&[Step], Vec<Option<Taught>>) = Default::default();
        for group in steps.chunks(size).chain([&[][..]]) {
            let follow = || {
                let mut steps = ready.0.iter().zip(ready.1);
                steps.try_for_each(|(step, taught)| {
                    follower.follow(step, taught, context, &mut decisions, seat(context))
                })
            };
            let (followed, taught) = rayon::join(follow, || teacher.teach(group, context, dispatcher));
            ready = (group, followed.and(taught)?);
        }
        Ok(decisions)
    }

    /// Refuses a source that has ended before the place where the resumed checkpoint stands.
    pub fn check_end(&self) -> Result<()> {
        self.replay.end()
    }

    /// Learns from the rows that do not fill a chunk. Take the last checkpoint before this.
    pub fn finish(&mut self, dispatcher: &mut Dispatcher) -> Result<()> {
        let chunk = Arc::new(self.state.intake.take_open());
        // A few rows would reweigh the biased-sampling ensemble by chance.
        let is_needed = self.settings.biased.is_none() || !self.state.follower.ensemble.has_members();
        if chunk.len() < if is_needed { 2 } else { self.settings.chunk / 2 } {
            return Ok(());
        }
        let (first_row, arrivals) = (self.counts().rows, Rows::with_capacity(chunk.columns.len(), 0).into());
        let (places, last_labels, labels) = Default::default();
        self.run(&[Step { first_row, arrivals, places, last_labels, labels, chunk: Some(chunk) }], dispatcher).map(drop)
    }

    /// What became of the records so far.
    pub fn counts(&self) -> Counts {
        self.state.intake.counts
    }

    /// The chunks that have been learnt.
    pub fn chunks(&self) -> u64 {
        self.state.teacher.chunks
    }

    /// Whether the chunks so far have shown just two classes.
    pub fn has_two_classes(&self) -> bool {
        self.state.follower.ensemble.classes.count == 2
    }

    /// Whether this stream was resumed, and its source started again from the top.
    pub fn is_rerun(&self) -> bool {
        self.replay.is_rerun
    }

    /// The whole stream as one period. Unlike [`Self::summary`], it is quick.
    pub fn overall(&self) -> Period {
        self.state.follower.record.timeline().into_iter().fold(Period::default(), Period::join)
    }

    /// The counts and metrics so far.
    pub fn summary(&self) -> StreamSummary {
        let Follower { ensemble, record, .. } = &self.state.follower;
        let rare = ensemble.classes.rare.filter(|_| self.has_two_classes());
        StreamSummary {
            counts: self.counts(),
            waiting: self.state.intake.unlabelled(),
            chunks: self.chunks(),
            members: ensemble.heads.iter().map(|head| head.seats.len()).sum(),
            rare: rare.map(|rare| self.schema.label().json(rare)),
            threshold: rare.map(|_| ensemble.threshold),
            metrics: record.metrics(ensemble.classes),
            overall: self.overall(),
            timeline: record.timeline(),
        }
    }
}

/// The caller's error, on its way through the table's reader.
struct Passed<E>(E);

impl<E: From<StreamError>> From<rarebag_table::Error> for Passed<E> {
    fn from(error: rarebag_table::Error) -> Self {
        Self(StreamError::from(error).into())
    }
}

/// How the default method ends a chunk.
fn seat(context: Context) -> impl FnOnce(&mut Ensemble, &[Scores], &Rows, Taught) -> Result<()> {
    move |ensemble, scores, chunk, Taught { mut fitted, .. }| {
        for (head, scores) in ensemble.heads.iter_mut().zip(scores) {
            let own = fitted.extract_if(.., |(plan, _)| plan.class == head.class).collect();
            head.update(scores, &chunk.targets(head.class), own, context.settings.members);
            head.calibration = head.recent.calibration();
        }
        Ok(())
    }
}

impl Teacher {
    /// One wave of members for all the chunks that these steps complete.
    fn teach(&mut self, steps: &[Step], context: Context, dispatcher: &mut Dispatcher) -> Result<Vec<Option<Taught>>> {
        let Context { settings, is_text, names } = context;
        let (mut taught, mut plans) = (Vec::new(), Vec::new());
        for step in steps {
            let Some(chunk) = step.chunk.clone() else {
                taught.push(None);
                continue;
            };
            self.classes.see(&chunk, names, settings.rare.as_deref())?;
            if settings.biased.is_none() {
                let planned =
                    self.windows.plan(chunk, self.chunks, (self.classes.seen, &self.classes.heads()), settings);
                plans.extend(planned.into_iter().map(|plan| (taught.len(), plan)));
            }
            taught.push(Some(Taught { classes: self.classes, number: self.chunks, fitted: Vec::new() }));
            self.chunks += 1;
        }
        let members = member::fit(plans.len(), &|index| plans[index].1.exercise(), is_text, dispatcher)?;
        for ((step, plan), member) in plans.into_iter().zip(members) {
            taught[step].as_mut().expect("only a chunk has plans").fitted.push((plan, member));
        }
        Ok(taught)
    }
}

impl Follower {
    /// Predicts a step's rows. If it ends a chunk, `learn` gets each head's scores on that.
    fn follow(
        &mut self,
        step: &Step,
        taught: Option<Taught>,
        Context { settings, .. }: Context,
        decisions: &mut Vec<Option<Decision>>,
        learn: impl FnOnce(&mut Ensemble, &[Scores], &Rows, Taught) -> Result<()>,
    ) -> Result<()> {
        let (rows, mut scores) = (step.arrivals.len(), self.ensemble.score(&step.arrivals));
        let decided = self.ensemble.decide(&scores, rows);
        let frozen = match &self.frozen {
            _ if !self.asks_frozen => Vec::new(),
            Some(frozen) => frozen.decide(&frozen.score(&step.arrivals), rows),
            None => decided.clone(),
        };
        self.record.add(step, &decided, &frozen, (self.ensemble.classes, settings.waiting_rows()));
        decisions.extend(decided);
        let (Some(chunk), Some(taught)) = (&step.chunk, taught) else { return Ok(()) };

        let heads = self.ensemble.heads.len();
        self.ensemble
            .grow(taught.classes, if settings.biased.is_some() { Combine::Probability } else { Combine::LogOdds });
        if heads != self.ensemble.heads.len() || !Arc::ptr_eq(chunk, &step.arrivals) {
            scores = self.ensemble.score(chunk);
        }
        let mut errors = vec![0.0; chunk.len()];
        for (head, scores) in self.ensemble.heads.iter_mut().zip(&scores).filter(|(head, _)| !head.seats.is_empty()) {
            let targets = chunk.targets(head.class);
            let gaps = scores.probabilities.iter().zip(&targets).map(|(share, target)| share - target);
            errors.iter_mut().zip(gaps).for_each(|(error, gap)| *error += gap * gap);
            head.recent.add(&scores.merged, &targets);
        }
        self.record.end_chunk(self.ensemble.has_members().then_some(&errors));
        learn(&mut self.ensemble, &scores, chunk, taught)?;
        self.ensemble.choose_threshold(settings.threshold);
        self.rounds += u64::from(self.ensemble.has_members());
        if self.rounds == FROZEN_AFTER {
            self.frozen = Some(self.ensemble.clone());
        }
        Ok(())
    }
}
