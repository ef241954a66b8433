//! Work without an end, as one job after another, so that no journal grows without bound.

use rarebag_protocol::{Transport, TransportError, Wave};

use crate::{Broker, Error, Job, Withdrawal, unique};

const TASKS_PER_JOB: usize = 2000;
const BYTES_PER_JOB: usize = 256 << 20;

/// A transport for tasks that no later run could reuse.
pub struct Series {
    broker: Broker,
    job: Job,
    tasks: usize,
    started: fn(Withdrawal),
}

impl Series {
    /// `started` is given a way to end each of the jobs.
    ///
    /// # Errors
    /// The broker cannot be reached, or turns down a request.
    pub fn start(broker: Broker, started: fn(Withdrawal)) -> Result<Self, Error> {
        let job = Job::start(&broker, unique())?;
        started(job.withdrawal());
        Ok(Self { job, broker, tasks: 0, started })
    }
}

impl Transport for Series {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        // While the broker is away, the old job waits for it.
        if (self.tasks >= TASKS_PER_JOB || self.job.outcome_bytes() >= BYTES_PER_JOB)
            && let Ok(job) = Job::start(&self.broker, unique())
        {
            (self.started)(job.withdrawal());
            (self.job, self.tasks) = (job, 0);
        }
        self.tasks += wave.count();
        self.job.run(wave)
    }
}
