//! The coordinator's end. The `porter` stays by the broker for the whole job; the `desk` works on one wave at a time.

mod desk;
mod porter;
mod series;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use rarebag_protocol::{Attempt, Ending, Transport, TransportError, Wave};
use tokio::runtime::{Handle, Runtime};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use self::desk::Desk;
use self::porter::Porter;
pub use self::series::Series;
use crate::letter::Letter;
use crate::link::Link;
use crate::locker::{Locker, Payload};
use crate::session::{Receipt, Session, insist};
use crate::topology::Route;
use crate::{Broker, Error, FailedTask, JobStatus, RELEASE, WorkerStatus, hex, lock, unique};

/// Tidying up is not worth a longer wait: the broker does it by itself in the end.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

/// What reaches the desk.
enum Note {
    Letter(Letter),
    /// A worker answered the roll call.
    Present(WorkerStatus),
    /// This much time has passed in which the broker carried messages.
    Elapsed(Duration),
    /// There is a new session, and whatever was on its way may be lost.
    Reconnected,
    /// An order has left, for better or worse.
    Sent(Attempt),
    /// The worker's inbox no longer exists.
    Gone(Attempt),
}

/// What the porter and the desk share.
struct Office {
    broker: Broker,
    key: u64,
    /// Tells this run of the job from others.
    id: u64,
    link: Link,
    locker: Option<Locker>,
    /// The size of the outcomes so far.
    outcome_bytes: AtomicUsize,
    notes: mpsc::Sender<Note>,
    in_wave: AtomicBool,
    status: Mutex<JobStatus>,
}

impl Office {
    fn note(&self, note: Note) {
        // Once the desk is gone, nobody needs to know.
        let _ = self.notes.send(note);
    }

    /// Whether payloads go around the broker to a worker that can use the store `theirs`.
    fn shares_locker(&self, theirs: Option<u64>) -> bool {
        self.locker.as_ref().is_some_and(|own| Some(own.id()) == theirs && !own.has_failed())
    }

    /// An outcome's bytes, from this run or an earlier one. Without them, the task is done again.
    fn collect(&self, outcome: Payload, coordinator: u64) -> Option<Vec<u8>> {
        let give_up = |cause| self.locker.iter().filter(|_| coordinator == self.id).for_each(|own| own.give_up(&cause));
        let bytes = outcome.collect(self.locker.as_ref()).map_err(give_up).ok()?;
        self.outcome_bytes.fetch_add(bytes.len(), Ordering::Relaxed);
        Some(bytes)
    }

    async fn write_to(&self, attempt: Attempt, letter: Letter) {
        if self.link.send(Route::Inbox(attempt.worker), letter).await == Receipt::Returned {
            self.note(Note::Gone(attempt));
        }
    }
}

/// One job on a broker. Dropping it ends the job, and deletes its outcomes there.
///
/// Every call blocks, so none may be made from async code.
pub struct Job {
    desk: Desk,
    withdrawal: Withdrawal,
    span: tracing::Span,
    runtime: Runtime,
}

impl Job {
    /// Joins a broker, and collects whatever outcomes an earlier job with the same `key` has left there.
    ///
    /// # Errors
    /// The broker cannot be reached, or turns down a request.
    pub fn start(broker: &Broker, key: u64) -> Result<Self, Error> {
        broker.check_payload_store()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Error::Threads(error.to_string()))?;
        let span = tracing::info_span!("job", job = %hex(key));
        let (notes, inbox) = mpsc::channel();
        let status = Mutex::new(JobStatus { id: hex(key), version: RELEASE.into(), ..Default::default() });
        let office = Arc::new(Office {
            broker: broker.clone(),
            key,
            id: unique(),
            link: Link::new(),
            locker: broker.locker(key),
            outcome_bytes: AtomicUsize::new(0),
            notes,
            in_wave: AtomicBool::new(false),
            status,
        });
        let porter = runtime.block_on(insist(|| Porter::arrive(office.clone())))?;
        let porter = Arc::new(Mutex::new(Some(runtime.spawn(porter.serve().instrument(span.clone())).abort_handle())));
        span.in_scope(|| tracing::info!("running on {broker}"));
        let withdrawal = Withdrawal { office: office.clone(), porter, runtime: runtime.handle().clone() };
        Ok(Self { desk: Desk::new(office, inbox), withdrawal, span, runtime })
    }

    /// A way to end this job from another thread, for a process that is about to exit.
    pub fn withdrawal(&self) -> Withdrawal {
        self.withdrawal.clone()
    }

    fn outcome_bytes(&self) -> usize {
        self.withdrawal.office.outcome_bytes.load(Ordering::Relaxed)
    }

    /// Leaves word of a failed task for `status`.
    fn record_failure(&self, task: usize, cause: String) {
        let office = &self.withdrawal.office;
        let unix_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let failed = FailedTask { job: hex(office.key), task, cause, unix_time };
        let Some(session) = office.link.session() else { return };
        let record = async {
            session.declare(Route::Failures).await?;
            Ok::<_, Error>(session.send(Route::Failures, Letter::Obituary(failed)).await)
        };
        let _ = self.runtime.block_on(async { timeout(FAREWELL_TIMEOUT, record).await });
    }
}

impl Transport for Job {
    fn run(&mut self, wave: &dyn Wave) -> Result<(), TransportError> {
        let ending = self.span.in_scope(|| {
            let _runtime = self.runtime.enter();
            self.desk.run(wave)
        });
        if let Ending::Poisoned { task, cause } = ending {
            self.record_failure(task, cause);
        }
        Ok(())
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.withdrawal.withdraw();
    }
}

/// Ends a job from any thread.
#[derive(Clone)]
pub struct Withdrawal {
    office: Arc<Office>,
    porter: Arc<Mutex<Option<AbortHandle>>>,
    runtime: Handle,
}

impl Withdrawal {
    /// Deletes the job's journal and payloads, and closes its inbox, which voids its tickets.
    pub fn withdraw(&self) {
        // The lock makes a second caller wait until the first has finished, and keeps the runtime alive until then.
        let mut porter = lock(&self.porter);
        if let Some(porter) = porter.take() {
            porter.abort();
            let _ = self.runtime.block_on(async { timeout(FAREWELL_TIMEOUT, self.delete_journal()).await });
            // A worker that leaves an outcome after this finds the journal gone, and removes it again.
            if let Some(Err(cause)) = self.office.locker.as_ref().map(Locker::clear) {
                tracing::warn!("the payload store was not cleared, which a later job will do: {cause}");
            }
        }
    }

    async fn delete_journal(&self) {
        let Office { broker, key, id, link, .. } = &*self.office;
        let mut session = link.take();
        loop {
            if let Some(session) = session {
                let deleted = session.delete(Route::Job(*key)).await;
                session.close().await;
                if deleted.is_ok() {
                    return;
                }
            }
            sleep(Duration::from_millis(250)).await;
            session = Session::open(broker, *id, &[]).await.ok().map(|(session, _)| Arc::new(session));
        }
    }
}
