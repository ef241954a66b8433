//! Runs work on our own threads, while the caller waits without the interpreter lock and listens for Ctrl-C.
//!
//! Rayon's global pool is never started, since a forked child would inherit it without its threads.

use std::{
    fmt::{self, Write},
    mem,
    num::NonZero,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError, mpsc},
    time::Duration,
};

use pyo3::{
    exceptions::{PyRuntimeError, PyValueError},
    prelude::*,
};
use rarebag::Cancel;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

use crate::error::{raise, reword};

const BETWEEN_CHECKS: Duration = Duration::from_millis(50);
/// How long interrupted work is waited for. A job on a broker is withdrawn well within it.
const GRACE: Duration = Duration::from_millis(500);
const MOST_IDLE_POOLS: usize = 4;
const MOST_THREADS: isize = 4096;

/// Pools at rest, and the process whose threads they are. Each call has a pool to itself, so none waits for another.
/// Locked only under the interpreter lock, and so never during a fork.
static IDLE: Mutex<(u32, Vec<ThreadPool>)> = Mutex::new((0, Vec::new()));
/// Log lines that Python has not been given yet, with their levels in its numbering.
static LOGS: Mutex<Vec<(u8, String)>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on `jobs` threads, where -1 is every core and -2 all but one.
///
/// After Ctrl-C, work that is slow to obey its [`Cancel`] is left to end in the background.
pub fn run<T: Send + 'static>(
    py: Python,
    jobs: isize,
    work: impl FnOnce(Cancel) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (pool, cancel, (sender, mut receiver)) = (take(jobs)?, Cancel::default(), mpsc::channel());
    let switch = cancel.clone();
    pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(switch))))));
    let mut wait = |time| {
        let receiver = &mut receiver;
        py.detach(move || receiver.recv_timeout(time).ok())
    };
    loop {
        let outcome = wait(BETWEEN_CHECKS);
        if let Err(interruption) = pass_logs(py).and_then(|()| py.check_signals()) {
            cancel.cancel();
            outcome.or_else(|| wait(GRACE));
            return Err(interruption);
        }
        if let Some(outcome) = outcome {
            rest(pool);
            return outcome
                .map_err(|_| PyRuntimeError::new_err("rarebag met a fault of its own; see stderr"))?
                .map_err(raise);
        }
    }
}

fn take(jobs: isize) -> PyResult<ThreadPool> {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| {
        let ours = Targets::new().with_target("rarebag", Level::INFO);
        drop(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ours).with(Logger)));
    });
    let threads = match jobs {
        ..=-1 => CORES.saturating_add_signed(jobs + 1).max(1),
        1..=MOST_THREADS => jobs as usize,
        _ => {
            return Err(PyValueError::new_err(format!(
                "`n_jobs` is {jobs}; give 1 to {MOST_THREADS}, or -1 for all cores"
            )));
        }
    };
    let mut idle = lock(&IDLE);
    if idle.0 != std::process::id() {
        mem::forget(mem::replace(&mut *idle, (std::process::id(), Vec::new())));
    }
    if let Some(at) = idle.1.iter().rposition(|pool| pool.current_num_threads() == threads) {
        return Ok(idle.1.remove(at));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "rarebag".to_owned()).build();
    pool.map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads; lower `n_jobs`: {cause}")))
}

fn rest(pool: ThreadPool) {
    let idle = &mut lock(&IDLE).1;
    idle.push(pool);
    idle.drain(..idle.len().saturating_sub(MOST_IDLE_POOLS));
}

struct Logger;

impl<S: Subscriber> Layer<S> for Logger {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ =
                if field.name() == "message" { write!(line, "{value:?}") } else { write!(line, " {field}={value:?}") };
        });
        lock(&LOGS).push((if *event.metadata().level() == Level::INFO { 20 } else { 30 }, line));
    }
}

fn pass_logs(py: Python) -> PyResult<()> {
    // A lock that was held during a fork is never released in the child, so it is not waited for.
    let lines = LOGS.try_lock().map(|mut lines| mem::take(&mut *lines)).unwrap_or_default();
    for (level, line) in lines {
        py.import("logging")?.call_method1("getLogger", ("rarebag",))?.call_method1("log", (level, reword(&line)))?;
    }
    Ok(())
}
