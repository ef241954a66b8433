//! Runs a job's waves of tasks over a transport.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rarebag_protocol::{
    Assignment, Attempt, Ending, Event, Executor, Outcome, Task, Threads, Transport, TransportError, Wave,
};

use crate::ledger::Ledger;

/// Why a wave has no outcomes.
#[derive(Debug, thiserror::Error)]
pub enum DispatchError {
    /// [`Cancel::cancel`] was called.
    #[error("the job was cancelled")]
    Cancelled,
    /// A task cannot be completed.
    #[error("task {task} failed: {cause}")]
    Poisoned {
        /// Its number within the job.
        task: usize,
        /// What went wrong.
        cause: String,
    },
    /// The transport gave up.
    #[error(transparent)]
    Transport(TransportError),
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Finished tasks, over all waves so far.
    pub done: usize,
    /// The tasks of all waves so far. It grows when a wave starts.
    pub total: usize,
    /// No worker is connected.
    pub waiting: bool,
}

/// Stops a job from any thread. Clones share one switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Starts no further task. On threads, the running ones finish first.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`Cancel::cancel`] has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

type Observer = dyn Fn(Progress) + Send + Sync;

/// Gets each task of a job done exactly once, wherever the transport runs it. Dropping it ends the job.
pub struct Dispatcher {
    transport: Box<dyn Transport>,
    observer: Box<Observer>,
    cancel: Cancel,
    worker_timeout: Duration,
    done: usize,
    reused: usize,
    is_local: bool,
}

impl Dispatcher {
    /// Runs tasks on whichever rayon pool is current when a wave is run.
    pub fn local() -> Self {
        Self { is_local: true, ..Self::new(Box::new(Threads(Executor::new(rarebag_worker::execute)))) }
    }

    /// Whether tasks run on this process's threads.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// Runs tasks over `transport`.
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let worker_timeout = Duration::from_secs(15);
        Self {
            transport,
            observer: Box::new(|_| ()),
            cancel: Cancel::default(),
            worker_timeout,
            done: 0,
            reused: 0,
            is_local: false,
        }
    }

    /// Calls `observer` at each change, from any thread but one call at a time. It should be quick.
    pub fn on_progress(self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Obeys `cancel`.
    pub fn with_cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Sets how long a worker may be silent before its task goes to another. The default is 15 s.
    pub fn with_worker_timeout(self, worker_timeout: Duration) -> Self {
        Self { worker_timeout, ..self }
    }

    /// The switch that stops this job.
    pub fn canceller(&self) -> Cancel {
        self.cancel.clone()
    }

    /// How many tasks so far were answered by an earlier run of the job.
    pub fn reused(&self) -> usize {
        self.reused
    }

    /// Counts `count` pieces of work that this process does itself as tasks, and runs them with a thread each. It
    /// stops at the first that fails.
    pub(crate) fn run_here<E: Send>(
        &self,
        count: usize,
        work: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<Result<(), E>, DispatchError> {
        let (next, done, observer, cancel) = (AtomicUsize::new(0), Mutex::new(0), &self.observer, &self.cancel);
        // A broadcast job cannot be stolen, so no thread holds two pieces' memory at once.
        let failures = rayon::broadcast(|_| {
            let pieces = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            pieces.take_while(|&piece| piece < count && !cancel.is_cancelled()).find_map(|piece| {
                let failure = work(piece).err().inspect(|_| next.store(count, Ordering::Relaxed));
                let mut done = done.lock().unwrap_or_else(PoisonError::into_inner);
                *done += 1;
                observer(Progress { done: *done, total: count, waiting: false });
                Some((piece, failure?))
            })
        });
        let first = failures.into_iter().flatten().min_by_key(|(piece, _)| *piece);
        if cancel.is_cancelled() {
            Err(DispatchError::Cancelled)
        } else {
            Ok(first.map_or(Ok(()), |first| Err(first.1)))
        }
    }

    /// Runs tasks `0..count`, and returns their outcomes in that order.
    ///
    /// A task is built only when a worker is ready for it. `make` must be pure: it is called on the current rayon
    /// pool, and may be called more than once with one number.
    ///
    /// # Errors
    /// The job was cancelled, a task cannot be completed, or the transport gave up.
    pub fn run_wave(
        &mut self,
        count: usize,
        make: &(dyn Fn(usize) -> Task + Sync),
    ) -> Result<Vec<Outcome>, DispatchError> {
        let before = self.done;
        let shown = Progress { done: before, total: before + count, waiting: false };
        (self.observer)(shown);
        let books = Mutex::new(Books { ledger: Ledger::new(before, count, self.worker_timeout), shown });
        let wave = Running { count, before, make, observer: &self.observer, cancel: &self.cancel, books };
        self.transport.run(&wave).map_err(DispatchError::Transport)?;
        match wave.ending() {
            Some(Ending::Complete) => {}
            Some(Ending::Cancelled) => return Err(DispatchError::Cancelled),
            Some(Ending::Poisoned { task, cause }) => return Err(DispatchError::Poisoned { task, cause }),
            None => return Err(DispatchError::Transport("the transport stopped before the wave was over".into())),
        }
        let ledger = wave.books.into_inner().unwrap_or_else(PoisonError::into_inner).ledger;
        self.done += count;
        self.reused += ledger.reused();
        Ok(ledger.into_outcomes())
    }
}

struct Books {
    ledger: Ledger,
    shown: Progress,
}

struct Running<'a> {
    count: usize,
    before: usize,
    make: &'a (dyn Fn(usize) -> Task + Sync),
    observer: &'a Observer,
    cancel: &'a Cancel,
    books: Mutex<Books>,
}

impl Running<'_> {
    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wave for Running<'_> {
    fn first(&self) -> usize {
        self.before
    }

    fn count(&self) -> usize {
        self.count
    }

    fn make(&self, task: usize) -> Task {
        (self.make)(task)
    }

    fn running(&self) -> usize {
        self.books().ledger.running()
    }

    fn wanted(&self) -> usize {
        self.books().ledger.wanted()
    }

    fn assign(&self, attempt: Attempt) -> Option<Assignment> {
        if self.cancel.is_cancelled() { None } else { self.books().ledger.assign(attempt) }
    }

    fn report(&self, event: Event) {
        let mut books = self.books();
        let waiting = if let Event::Waiting(waiting) = event { waiting } else { books.shown.waiting };
        books.ledger.record(event);
        let progress = Progress { done: self.before + books.ledger.done(), waiting, ..books.shown };
        if progress != books.shown {
            books.shown = progress;
            (self.observer)(progress);
        }
    }

    fn ending(&self) -> Option<Ending> {
        if self.cancel.is_cancelled() { Some(Ending::Cancelled) } else { self.books().ledger.ending() }
    }
}
