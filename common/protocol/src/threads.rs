//! The in-process transport.

use crate::{Attempt, Event, Executor, Transport, TransportError, Wave};

/// Runs tasks on the current rayon pool. Nothing is encoded, copied or waited for.
pub struct Threads(pub Executor);

impl Transport for Threads {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        // A broadcast job cannot be stolen, so no thread buries a task under a second loop. A thread whose loop has
        // ended goes back to the pool, and helps with the tasks that are still running.
        rayon::broadcast(|thread| {
            for serial in 0.. {
                let attempt = Attempt { worker: thread.index() as u64, serial };
                let Some(assignment) = wave.assign(attempt) else { break };
                let result = self.0.run(&wave.make(assignment.task));
                wave.report(match result {
                    Ok(outcome) => Event::Finished(assignment.task, outcome),
                    Err(failure) => Event::Failed(attempt, failure),
                });
            }
        });
        Ok(())
    }
}
