//! Tasks that teach nothing, and workers inside the test's own process.

use std::sync::Arc;
use std::thread::JoinHandle;

use rarebag_amqp::{Broker, Credentials, Job, Worker};
use rarebag_coordinator::Dispatcher;
use rarebag_protocol::{Executor, Outcome, Task, Work};
use rarebag_tree::{Binned, Fitted, Growth, Lesson, Loss, Rows, TreeSettings};

/// The `stand-in` program dies at a task with this seed.
pub const FATAL_SEED: u64 = 666;

/// A valid task with `columns` columns of 64 bytes.
pub fn task(seed: u64, columns: usize) -> Task {
    let rows = |count| {
        let mut bins = Binned::new(count, columns);
        let cells: Vec<_> = (0..count).map(|row| (row * 4) as u8).collect();
        bins.columns_mut().for_each(|column| column[..count].copy_from_slice(&cells));
        Rows { bins, targets: (0..count).map(|row| f32::from(row % 5 == 4)).collect(), weights: vec![1.0; count] }
    };
    let settings = TreeSettings {
        loss: Loss::Logistic,
        growth: Growth::Forest,
        trees: 2,
        depth: 3,
        leaves: 4,
        column_share: 1.0,
        row_share: 1.0,
        shrinkage: 1.0,
    };
    Task { seed, work: Work::Trees(Lesson { settings, fit: rows(60), judge: rows(10) }) }
}

/// An outcome that holds the task's seed, `copies` times.
pub fn echo(task: &Task, copies: usize) -> Outcome {
    Outcome::Trees { fitted: Fitted::default(), judged: vec![task.seed as f32; copies] }
}

/// What [`echo`] makes of the tasks with these seeds.
pub fn echoes(seeds: std::ops::Range<u64>) -> Vec<Outcome> {
    seeds.map(|seed| echo(&task(seed, 0), 1)).collect()
}

/// The broker at a URL.
pub fn broker(url: &str) -> Broker {
    Broker::new(url, Credentials::default()).expect("a valid URL")
}

/// A job on the broker at a URL.
pub fn dispatcher(url: &str, key: u64) -> Dispatcher {
    Dispatcher::new(Box::new(Job::start(&broker(url), key).expect("the broker is up")))
}

/// A worker on a thread of this process. It drains when dropped.
pub struct ThreadWorker {
    /// The worker itself.
    pub worker: Arc<Worker>,
    thread: Option<JoinHandle<()>>,
}

impl ThreadWorker {
    /// Starts a worker with as many threads as slots.
    pub fn start(url: &str, slots: usize, executor: Executor) -> Self {
        Self::on(broker(url), slots, executor)
    }

    /// As [`Self::start`], on a broker that may have a payload store.
    pub fn on(broker: Broker, slots: usize, executor: Executor) -> Self {
        let worker = Arc::new(Worker::new("stand-in".into(), slots, slots, executor).expect("threads"));
        let serving = worker.clone();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            runtime.block_on(serving.serve(&broker)).expect("the broker is up");
        });
        Self { worker, thread: Some(thread) }
    }
}

impl Drop for ThreadWorker {
    fn drop(&mut self) {
        self.worker.drain();
        if let Some(thread) = self.thread.take().filter(|_| !std::thread::panicking()) {
            thread.join().expect("the worker served");
        }
    }
}
