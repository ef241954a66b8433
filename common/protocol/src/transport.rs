//! The contract between a coordinator and whatever carries its tasks.

use std::time::Duration;

use crate::{Outcome, Task};

/// Carries tasks to workers and outcomes back. It may lose, double or delay either: the [`Wave`] puts that right.
pub trait Transport: Send {
    /// Works on `wave` until it is over.
    ///
    /// # Errors
    /// The transport itself cannot go on. A failed task is an [`Event`], not an error.
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError>;
}

/// Why a transport gave up.
pub type TransportError = Box<dyn std::error::Error + Send + Sync>;

/// A set of independent tasks, as a transport sees it. Tasks are numbered from zero.
pub trait Wave: Sync {
    /// The number of tasks in the job's earlier waves.
    fn first(&self) -> usize;

    /// The number of tasks.
    fn count(&self) -> usize;

    /// Builds a task. Every call with one number gives the same task.
    fn make(&self, task: usize) -> Task;

    /// How many tasks are with a worker now.
    fn running(&self) -> usize;

    /// How many more workers could be given something to do now.
    fn wanted(&self) -> usize;

    /// Picks a task for an idle worker, if there is one for it.
    fn assign(&self, attempt: Attempt) -> Option<Assignment>;

    /// Takes note of something that happened.
    fn report(&self, event: Event);

    /// How the wave ended, once it has.
    fn ending(&self) -> Option<Ending>;
}

/// One try at a task. The transport picks the numbers, and never uses a pair twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Attempt {
    /// Who tries.
    pub worker: u64,
    /// Tells that worker's tries apart.
    pub serial: u64,
}

/// What an idle worker is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// The task's number.
    pub task: usize,
    /// The task is suspected of killing workers. It must run with no other beside it, so that none shares the blame.
    pub alone: bool,
}

/// How a wave ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every task has its outcome.
    Complete,
    /// The user stopped the job.
    Cancelled,
    /// A task cannot be completed.
    Poisoned {
        /// Its number within the job.
        task: usize,
        /// What went wrong.
        cause: String,
    },
}

/// What a transport tells its wave.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// This much more time has passed in which workers could be heard. An outage does not count.
    Elapsed(Duration),
    /// Whether the job is held up because no worker is connected.
    Waiting(bool),
    /// The worker is alive, but has not begun.
    Heard(Attempt),
    /// The worker is computing. From here on, its death counts against the task.
    Running(Attempt),
    /// The worker is gone.
    Lost(Attempt),
    /// The worker is alive, but the task or its outcome went astray.
    Released(Attempt),
    /// The worker could not complete the task.
    Failed(Attempt, Failure),
    /// A task's outcome, from any attempt.
    Finished(usize, Outcome),
    /// A task's outcome, left by an earlier run of the same job.
    Reused(usize, Outcome),
}

/// Why a worker has no outcome.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Failure {
    /// The task is at fault, and no retry can complete it.
    #[error("{0}")]
    Refused(String),
    /// The computation panicked. The machine may be at fault, so it is worth a retry.
    #[error("it panicked: {0}")]
    Panicked(String),
}
