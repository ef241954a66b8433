//! What a second worker gains, and what the broker costs.

use std::time::Instant;

use rarebag_tests::Folder;
use rarebag_tests::cluster::{Process, Rabbit};

/// `TRAIN` holds the job's words, as in `/data/payments.parquet --label fraud --effort thorough`.
#[test]
fn workers_beside_threads() {
    let words = std::env::var("TRAIN").expect("set TRAIN to a table's full path and its flags");
    let (rabbit, folder) = (Rabbit::start(1, 1, ""), Folder::new());
    let url = rabbit.vhost().url;
    let time = |flags: &str| {
        let mut command = folder.command(&format!("train {words} {flags}"));
        let start = Instant::now();
        assert!(command.output().unwrap().status.success());
        (start.elapsed().as_secs_f64(), folder.read("model.rbag"))
    };
    let mut workers = Vec::new();
    let [(one_thread, one_worker), (two_threads, two_workers)] = [1, 2].map(|count| {
        workers.push(Process::start(&mut folder.command(&format!("worker --threads 1 --broker {url}"))));
        workers[count - 1].wait_for("taking tasks");
        let (local, remote) = (time(&format!("--threads {count}")), time(&format!("--threads {count} --broker {url}")));
        assert!(local.1 == remote.1);
        (local.0, remote.0)
    });
    println!(
        "1 thread {one_thread:.2} s, 1 worker {one_worker:.2} s: {:+.1}%",
        100.0 * (one_worker / one_thread - 1.0)
    );
    println!(
        "2 threads {two_threads:.2} s, 2 workers {two_workers:.2} s: {:+.1}%",
        100.0 * (two_workers / two_threads - 1.0)
    );
    println!(
        "the second worker gains {:.2}x, the second thread {:.2}x",
        one_worker / two_workers,
        one_thread / two_threads
    );
}
