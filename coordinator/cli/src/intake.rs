//! Reading a table to train on, and naming the jobs that this and the training are on a broker.

use rarebag_coordinator::{Dispatcher, Intake};
use rarebag_table::Learned;

use crate::Error;

/// A job for which a [`Dispatcher`] is wanted. A long table is scanned in one job, and trained on in a second.
#[derive(Clone, Copy)]
pub struct JobName<'a> {
    /// Whether its tasks scan the table.
    pub is_scan: bool,
    key: &'a dyn Fn() -> Option<u64>,
}

impl<'a> JobName<'a> {
    pub(crate) fn of_training(key: &'a dyn Fn() -> Option<u64>) -> Self {
        Self { is_scan: false, key }
    }

    /// A hash of all that decides the job's outcomes, by which a killed job is resumed. `None` if its tasks can only
    /// run in this process.
    pub fn key(self) -> Option<u64> {
        (self.key)()
    }
}

/// The rows to train on.
pub(crate) fn read<E: From<Error>>(
    mut intake: Intake,
    dispatcher: &mut impl FnMut(JobName) -> Result<Dispatcher, E>,
) -> Result<Learned, E> {
    if let Some(learned) = intake.read_if_short().map_err(Error::from)? {
        return Ok(learned);
    }
    let mut dispatcher = dispatcher(JobName { is_scan: true, key: &|| intake.key() })?;
    Ok(intake.scan(&mut dispatcher).map_err(Error::from)?)
}
