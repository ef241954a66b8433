//! `stand-in URL SLOTS FREE`: a real worker that a test can catch in the middle of a task.
//!
//! After `FREE` tasks it prints `holding`, and holds each task until its stdin closes.

use std::sync::atomic::{AtomicUsize, Ordering};

use rarebag_protocol::Executor;
use rarebag_tests::cluster::{FATAL_SEED, ThreadWorker};

fn main() {
    let [_, url, slots, free] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("stand-in URL SLOTS FREE") };
    let [slots, free] = [slots, free].map(|number| number.parse::<usize>().expect("a number"));
    let started = AtomicUsize::new(0);
    let executor = Executor::new(move |task| {
        if task.seed == FATAL_SEED {
            std::process::exit(1);
        }
        if started.fetch_add(1, Ordering::Relaxed) >= free {
            println!("holding");
            std::io::stdin().lines().for_each(drop);
        }
        rarebag_worker::execute(task)
    });
    let _worker = ThreadWorker::start(url, slots, executor);
    // A test that was itself killed must not leave this behind.
    let parent = std::os::unix::process::parent_id();
    while std::os::unix::process::parent_id() == parent {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    std::process::exit(0);
}
