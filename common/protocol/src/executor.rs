//! The function that turns a task into its outcome.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::{Failure, Outcome, Task};

type Execute = dyn Fn(&Task) -> Result<Outcome, String> + Send + Sync;

/// A pure function from a task to its outcome, guarded against panics.
#[derive(Clone)]
pub struct Executor(Arc<Execute>);

impl Executor {
    /// Wraps `execute`, whose error names a fault in the task that no retry can get past.
    pub fn new(execute: impl Fn(&Task) -> Result<Outcome, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(execute))
    }

    /// Runs a task on this thread.
    ///
    /// # Errors
    /// The task was refused, or panicked.
    pub fn run(&self, task: &Task) -> Result<Outcome, Failure> {
        match catch_unwind(AssertUnwindSafe(|| (self.0)(task))) {
            Ok(result) => result.map_err(Failure::Refused),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(Failure::Panicked(text.unwrap_or("no message").to_owned()))
            }
        }
    }
}
