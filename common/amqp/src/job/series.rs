//! Work without an end, as one job after another, so that no journal grows without bound.

use rarebag_protocol::{Transport, TransportError, Wave};

use crate::{Broker, Error, Job, unique};

const TASKS_PER_JOB: usize = 2000;

/// A transport for tasks that no later run could reuse.
pub struct Series {
    broker: Broker,
    job: Job,
    tasks: usize,
}

impl Series {
    /// # Errors
    /// The broker cannot be reached, or turns down a request.
    pub fn start(broker: Broker) -> Result<Self, Error> {
        Ok(Self { job: Job::start(&broker, unique())?, broker, tasks: 0 })
    }
}

impl Transport for Series {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        // While the broker is away, the old job waits for it.
        if self.tasks >= TASKS_PER_JOB
            && let Ok(job) = Job::start(&self.broker, unique())
        {
            (self.job, self.tasks) = (job, 0);
        }
        self.tasks += wave.count();
        self.job.run(wave)
    }
}
