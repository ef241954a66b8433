//! From files to the rows that a job holds: all of a short table, or a weighted sample of a long one.
//!
//! Which rows those are depends on the table and the settings alone. Memory decides only where they are kept.

mod memory;
mod quota;
mod scouts;

use rarebag_model::Focusing;
use rarebag_numeric::hash::keyed;
use rarebag_table::{Census, Dataset, Draw, Input, Learned, Memory, Roles, Survey};

use self::{memory::Load, quota::Quota, scouts::Scouting};
use crate::{
    Dispatcher, Method, Settings, TrainError,
    goal::Goal,
    job::{Job, Stream},
    job_key::key_of,
    pilot::{self, Focus},
};

/// Up to about this many cells, one pass that holds every row is quicker than three that hold few.
const WHOLE_CELLS: u64 = 1 << 26;
/// However wide or narrow a table is, its limit in rows lies between these.
const WHOLE_ROWS: (u64, u64) = (1 << 18, 1 << 22);

/// A table that is opened for one training, or for several on the same rows.
pub struct Intake<'a> {
    survey: Survey<'a>,
    wants: Wants<'a>,
    ceiling: Memory,
}

/// What is to be done with a table.
#[derive(Clone, Copy)]
struct Wants<'a> {
    roles: &'a Roles,
    settings: &'a Settings,
    methods: &'a [Method],
    width: usize,
    /// Whether folds of it are copied out, each to be trained on.
    is_compared: bool,
}

impl<'a> Intake<'a> {
    /// Opens a table to train on.
    ///
    /// # Errors
    /// The table cannot be opened, or lacks a column that `roles` names.
    pub fn new(input: &'a Input, roles: &'a Roles, settings: &'a Settings) -> Result<Self, TrainError> {
        let (survey, methods) = (input.survey(roles)?, std::slice::from_ref(&settings.method));
        let wants = Wants { roles, settings, methods, width: survey.width(), is_compared: false };
        Ok(Self { survey, wants, ceiling: input.memory() })
    }

    /// The same, to compare `methods` on.
    ///
    /// # Errors
    /// Only some of the methods can do with as few rows as were asked for.
    pub fn comparing(self, methods: &'a [Method]) -> Result<Self, TrainError> {
        let wants = Wants { methods, is_compared: true, ..self.wants };
        let reason = "needs methods that can all learn from a sample, such as `focused` and `ratio-bagging`";
        TrainError::refuse(wants.settings.max_rows.is_some() && !wants.can_sample(), "--max-rows", reason)?;
        Ok(Self { wants, ..self })
    }

    fn is_long(&self, rows: u64) -> bool {
        let usual = (WHOLE_CELLS / self.wants.width.max(1) as u64).clamp(WHOLE_ROWS.0, WHOLE_ROWS.1);
        self.wants.can_sample() && rows > self.wants.settings.max_rows.unwrap_or(usual)
    }

    /// All rows, read in one pass, if the table is short and fits in memory with room to spare.
    ///
    /// # Errors
    /// The table cannot be read.
    pub fn read_if_short(&mut self) -> Result<Option<Learned>, TrainError> {
        let rows = self.survey.likely_rows();
        if self.is_long(rows) || Load::of_unknown_classes(self.wants, rows).in_memory() > self.ceiling {
            return Ok(None);
        }
        let learned = self.survey.read_whole()?;
        Ok((!self.is_long(learned.summary.rows as u64)).then_some(learned))
    }

    /// All rows, in memory, whatever the method.
    ///
    /// # Errors
    /// The table cannot be read, or the job would not fit.
    pub fn read_all(mut self) -> Result<Learned, TrainError> {
        if Load::of_unknown_classes(self.wants, self.survey.likely_rows()).in_memory() > self.ceiling {
            let census = self.survey.count(&mut Scouting::new(&mut Dispatcher::local()))?;
            let load = Load::new(self.wants, &census, None);
            load.check(load.in_memory(), self.ceiling)?;
        }
        Ok(self.survey.read_whole()?)
    }

    /// What names the job of scanning this table on a broker. `None` if no worker could read it.
    pub fn key(&self) -> Option<u64> {
        Some(key_of(&(self.survey.identity()?, self.wants.settings, self.wants.methods)))
    }

    /// Reads the table in passes, on the workers of `dispatcher` as far as they can reach it.
    ///
    /// # Errors
    /// The table cannot be read, the job would not fit in memory, or the passes were not completed.
    pub fn scan(mut self, dispatcher: &mut Dispatcher) -> Result<Learned, TrainError> {
        if !self.wants.is_compared {
            // Flags that fit no table are refused before a long one is read.
            self.wants.settings.method.check(self.wants.settings, false)?;
        }
        let mut scouts = Scouting::new(dispatcher);
        let census = self.survey.count(&mut scouts)?;
        tracing::debug!(rows = census.rows(), "counted the rows");
        let quota = Quota::new(self.wants, &census).filter(|_| self.is_long(census.rows()));
        let load = Load::new(self.wants, &census, quota.as_ref());
        load.check(load.spilled(), self.ceiling)?;
        let spills = load.in_memory() > self.ceiling;
        let Some(quota) = quota else {
            return Ok(match spills {
                true => self.survey.learn(&census, &Draw::everything(), true, &mut scouts.here())?,
                false => self.survey.read_whole()?,
            });
        };
        scouts.limit(load.cells(), self.ceiling);
        let seed = keyed(self.wants.settings.seed, Stream::Sample as u64);
        let first = self.survey.learn(&census, &quota.first_draw(keyed(seed, 0)), spills, &mut scouts)?;
        tracing::debug!(rows = first.dataset.table.rows(), "drew the first sample");
        let draw = quota.draw(keyed(seed, 1), &first.dataset);
        let focusing = quota.focused.map(|focused| self.focusing(&first.dataset, &census, focused)).transpose()?;
        let graded = focusing
            .iter()
            .flat_map(|focusing| focusing.pilot.features(first.dataset.table.width()))
            .collect::<Vec<_>>();
        scouts.focusing = focusing;
        let learned = self.survey.draw((&census, first), (&draw, &graded), spills, &mut scouts)?;
        tracing::debug!(
            rows = learned.dataset.table.rows(),
            spills,
            bytes_read = rarebag_store::bytes_read(),
            "drew the sample"
        );
        Ok(learned)
    }

    /// Fits a pilot to the first sample, and finds the chances that draw so many `rows` of the `abundant` class.
    fn focusing(
        &self,
        first: &Dataset,
        census: &Census,
        (abundant, rows): (usize, f64),
    ) -> Result<Focusing, TrainError> {
        // The pilot is judged on no rows, so the sample need not have enough groups or times to hold some out.
        let first = Dataset { groups: None, times: None, ..first.clone() };
        let job = Job::new(&first, self.wants.settings)?;
        let goal = Goal::class(&job, (census.classes().len() - 1 - abundant) as u16);
        let pilot = pilot::fit(&goal, &mut Dispatcher::local())?;
        let thinned = rows / f64::from(job.sample.as_ref().map_or(1.0, |sample| sample.scale));
        Ok(Focusing { chances: Focus::graded(&goal, &pilot).chances(thinned).into(), pilot })
    }
}

impl Wants<'_> {
    /// In a comparison `plain` is the baseline, and learns from whatever rows the others do.
    fn can_sample(&self) -> bool {
        let is_baseline = |method: &Method| self.is_compared && *method == Method::Plain;
        self.roles.bag.is_none()
            && self.methods.iter().any(Method::can_sample)
            && self.methods.iter().all(|method| method.can_sample() || is_baseline(method))
    }
}
