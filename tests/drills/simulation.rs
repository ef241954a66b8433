//! How busy one coordinator and one broker keep 200 workers that only wait.

use std::time::{Duration, Instant};

use rarebag_protocol::{Executor, Task, codec};
use rarebag_tests::cluster::{Rabbit, ThreadWorker, dispatcher, echo, eventually, task};

const WORKERS: usize = 200;

#[test]
fn two_hundred_workers_that_only_wait() {
    let rabbit = Rabbit::start(1, 1, "");
    let url = rabbit.vhost().url;
    // The seed is the time to wait. The outcome has 40 kB.
    let waiting = Executor::new(|task| {
        std::thread::sleep(Duration::from_millis(task.seed));
        Ok(echo(task, 10_000))
    });
    let hire = |_| {
        let hired = ThreadWorker::start(&url, 1, waiting.clone());
        eventually("the worker has connected", || hired.worker.status().connected);
        hired
    };
    let _workers: Vec<_> = (0..WORKERS).map(hire).collect();
    for (millis, kilobytes, rounds) in [(1000, 100, 20), (1000, 1000, 10), (1000, 4000, 4), (10, 100, 15)] {
        let (sample, mut job) = (task(millis, kilobytes * 1000 / 128), dispatcher(&url, 1));
        let (count, start) = (rounds * WORKERS, Instant::now());
        job.run_wave(count, &|_| Task::clone(&sample)).unwrap();
        let per_second = count as f64 / start.elapsed().as_secs_f64();
        let busy = per_second * millis as f64 / 10.0 / WORKERS as f64;
        let megabytes = per_second * codec::encode(&sample).len() as f64 / 1e6;
        println!(
            "{count} tasks of {millis} ms and {kilobytes} kB: {busy:.1}% busy, {per_second:.0} tasks/s, {megabytes:.0} MB/s"
        );
    }
}
