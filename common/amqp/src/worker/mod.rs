//! The worker's end: a mailbox, and slots that each run one task at a time.

mod slot;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use rarebag_protocol::{Attempt, Executor};
use tokio::sync::{RwLock, oneshot, watch};

use self::slot::Slot;
use crate::letter::{Letter, Order, Roll};
use crate::link::{Link, Mailbox};
use crate::session::{Mail, insist};
use crate::topology::Route;
use crate::{Broker, Error, JobStatus, RELEASE, WorkerStatus, hex, lock, unique};

/// Takes tasks from a broker and runs them on threads of its own, so that they never starve the connection.
pub struct Worker {
    id: u64,
    link: Link,
    executor: Executor,
    pool: Arc<rayon::ThreadPool>,
    /// Each attempt in hand, with the slot that waits for its order until that has come.
    attempts: Mutex<HashMap<Attempt, Option<oneshot::Sender<Option<Order>>>>>,
    /// The coordinators with which the payload store has failed.
    unshared: Mutex<HashSet<u64>>,
    /// Tasks share this, but one that must run alone takes it whole.
    turn: RwLock<()>,
    draining: watch::Sender<bool>,
    status: Mutex<WorkerStatus>,
}

impl Worker {
    /// A worker that runs up to `slots` tasks at once on `threads` threads. A lone task may use them all.
    ///
    /// # Errors
    /// The threads cannot be started.
    pub fn new(name: String, threads: usize, slots: usize, executor: Executor) -> Result<Self, Error> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = Arc::new(pool.map_err(|error| Error::Threads(error.to_string()))?);
        let (id, slots) = (unique(), slots.min(pool.current_num_threads()));
        let status = WorkerStatus { id: hex(id), name, version: RELEASE.into(), slots, ..Default::default() };
        Ok(Self {
            id,
            link: Link::new(),
            executor,
            pool,
            attempts: Mutex::default(),
            unshared: Mutex::default(),
            turn: RwLock::default(),
            draining: watch::Sender::new(false),
            status: Mutex::new(status),
        })
    }

    /// The worker's state and counters.
    pub fn status(&self) -> WorkerStatus {
        let (connected, draining) = (self.link.session().is_some(), *self.draining.borrow());
        WorkerStatus { connected, draining, ..lock(&self.status).clone() }
    }

    /// Takes no further task. [`Worker::serve`] returns once the outcomes of those in hand are with the broker.
    pub fn drain(&self) {
        self.draining.send_replace(true);
    }

    /// Serves until drained. A broker that goes away is waited for.
    ///
    /// # Errors
    /// The first connection failed.
    pub async fn serve(&self, broker: &Broker) -> Result<(), Error> {
        broker.check_payload_store()?;
        let arrive = async || {
            let mailbox = Mailbox::open(broker, self.id, vec![Route::Everyone], self.link.clone()).await?;
            mailbox.session().declare(Route::Tickets).await?;
            Ok(mailbox)
        };
        let mut mailbox = insist(arrive).await?;
        let WorkerStatus { id, slots, .. } = self.status();
        tracing::info!(worker = %id, slots, version = %RELEASE, "taking tasks from {broker}");
        tokio::select! {
            _ = join_all((0..slots).map(|index| Slot { worker: self, broker, index }.serve())) => {}
            () = self.read_mail(&mut mailbox) => {}
        }
        mailbox.session().close().await;
        Ok(())
    }

    async fn read_mail(&self, mailbox: &mut Mailbox) {
        let mut other_releases = HashSet::new();
        loop {
            match mailbox.next().await {
                Some(Mail::Letter(Letter::Order(attempt, order))) => self.hand_over(attempt, Some(order)),
                Some(Mail::Letter(Letter::Pass(attempt))) => self.hand_over(attempt, None),
                Some(Mail::Letter(Letter::Probe { attempt, coordinator }))
                    if !lock(&self.attempts).contains_key(&attempt) =>
                {
                    self.link.post(Route::Inbox(coordinator), Letter::Released(attempt));
                }
                Some(Mail::Roll(Roll::Call { inbox })) => {
                    self.link.post_roll(Route::Inbox(inbox), Roll::Worker(self.status()));
                }
                Some(Mail::Roll(Roll::Job(JobStatus { id, version, .. })))
                    if version != RELEASE && other_releases.insert(version.clone()) =>
                {
                    tracing::warn!(
                        job = %id,
                        "version mismatch: a job waits for workers of rarebag {version}, and this is {RELEASE}"
                    );
                }
                _ => {}
            }
        }
    }

    fn hand_over(&self, attempt: Attempt, order: Option<Order>) {
        if let Some(slot) = lock(&self.attempts).get_mut(&attempt).and_then(Option::take) {
            let _ = slot.send(order);
        }
    }

    async fn drained(&self) {
        let _ = self.draining.subscribe().wait_for(|&draining| draining).await;
    }
}
