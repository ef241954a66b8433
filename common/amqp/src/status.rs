//! Who is on a broker, and what has gone wrong there.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use crate::letter::{Letter, Roll};
use crate::session::{Mail, Session, insist};
use crate::topology::Route;
use crate::{Broker, Error, RELEASE, unique};

/// Nobody knows how many will answer a roll call, so it lasts at least this long.
const SHORTEST_CALL: Duration = Duration::from_millis(700);
/// It lasts this long if a worker that the broker knows of stays silent.
const LONGEST_CALL: Duration = Duration::from_secs(5);

/// A worker's account of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerStatus {
    /// As in its logs.
    pub id: String,
    /// What its operator calls it.
    pub name: String,
    /// Its release of rarebag.
    pub version: String,
    /// How many tasks it runs at once.
    pub slots: usize,
    /// The tasks that it has now.
    pub busy: usize,
    /// The tasks that it has completed.
    pub finished: u64,
    /// The tasks that it refused, or that panicked.
    pub failed: u64,
    /// The time that it has spent on tasks, summed over its slots.
    pub busy_seconds: f64,
    /// Whether it is in contact with the broker.
    pub connected: bool,
    /// Whether it is finishing its tasks before it stops.
    pub draining: bool,
}

/// A coordinator's account of its job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobStatus {
    /// As in the logs. Runs with equal data and settings have the same.
    pub id: String,
    /// Its release of rarebag.
    pub version: String,
    /// The tasks that have an outcome.
    pub done: usize,
    /// The tasks that are with workers.
    pub running: usize,
    /// The tasks that wait for a worker. A later wave may add more.
    pub queued: usize,
}

/// A task that ended its job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedTask {
    /// The job's id.
    pub job: String,
    /// The task's number within the job.
    pub task: usize,
    /// What went wrong.
    pub cause: String,
    /// When, in seconds since 1970.
    pub unix_time: u64,
}

/// A look at a cluster.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Our own release. Workers and jobs of another do not mix with ours.
    pub version: &'static str,
    /// The workers that answered, by name.
    pub workers: Vec<WorkerStatus>,
    /// The jobs that answered, by id.
    pub jobs: Vec<JobStatus>,
    /// The tasks that wait for a worker, over all jobs.
    pub queue_depth: usize,
    /// The tickets on the broker, which stand for the first few of each job's waiting tasks.
    pub tickets: u32,
    /// The tasks that ended a job in the last day, up to a hundred.
    pub failed_tasks: Vec<FailedTask>,
    /// The broker is short of memory or disk, so nobody could be asked.
    pub blocked: bool,
}

impl Status {
    /// Calls the roll, and reads the queues without changing them.
    ///
    /// # Errors
    /// The broker cannot be reached, or turns down a request.
    pub async fn fetch(broker: &Broker) -> Result<Self, Error> {
        insist(|| Self::try_fetch(broker)).await
    }

    async fn try_fetch(broker: &Broker) -> Result<Self, Error> {
        let id = unique();
        let (session, mut inbox) = Session::open(broker, id, &[]).await?;
        let tickets = session.declare(Route::Tickets).await?;
        let mut failed_tasks = Vec::new();
        let note_failure = |letter| {
            if let Letter::Obituary(failed) = letter {
                failed_tasks.push(failed);
            }
            true
        };
        session.browse(Route::Failures, note_failure).await?;

        let (mut workers, mut jobs) = (Vec::<WorkerStatus>::new(), Vec::<JobStatus>::new());
        let start = Instant::now();
        let _ = timeout_at(start + LONGEST_CALL, session.send_roll(Route::Everyone, &Roll::Call { inbox: id })).await;
        let asked = Instant::now();
        loop {
            let slots: usize = workers.iter().filter(|worker| worker.version == RELEASE).map(|one| one.slots).sum();
            let all_here = slots >= tickets.consumer_count() as usize;
            match timeout_at(if all_here { asked + SHORTEST_CALL } else { start + LONGEST_CALL }, inbox.next()).await {
                Ok(Some(Mail::Roll(Roll::Worker(worker)))) => workers.push(worker),
                Ok(Some(Mail::Roll(Roll::Job(job)))) => jobs.push(job),
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => break,
            }
        }
        let blocked = session.is_blocked();
        session.close().await;
        workers.sort_by(|one, other| (&one.name, &one.id).cmp(&(&other.name, &other.id)));
        jobs.sort_by(|one, other| one.id.cmp(&other.id));
        let queue_depth = jobs.iter().map(|job| job.queued).sum();
        Ok(Self {
            version: RELEASE,
            workers,
            jobs,
            queue_depth,
            tickets: tickets.message_count(),
            failed_tasks,
            blocked,
        })
    }
}
