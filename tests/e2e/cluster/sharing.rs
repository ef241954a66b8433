//! Several jobs on one broker.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rarebag_coordinator::DispatchError;
use rarebag_protocol::Executor;
use rarebag_tests::cluster::{FATAL_SEED, ThreadWorker, dispatcher, echo, echoes, eventually, task};

use super::{RABBIT, stand_in};

#[test]
fn jobs_never_mix_even_under_one_key_and_with_idle_workers() {
    let vhost = RABBIT.vhost();
    let _workers = [(); 4].map(|()| ThreadWorker::start(&vhost.url, 1, Executor::new(|task| Ok(echo(task, 1)))));
    thread::scope(|scope| {
        for (key, first, count) in [(1, 100, 2), (2, 200, 30), (2, 300, 30)] {
            let mut job = dispatcher(&vhost.url, key);
            scope.spawn(move || {
                let outcomes = job.run_wave(count, &|number| task(first + number as u64, 1));
                assert_eq!(outcomes.unwrap(), echoes(first..first + count as u64));
            });
        }
    });
}

#[test]
fn a_small_job_overtakes_a_huge_one() {
    let vhost = RABBIT.vhost();
    let slow = Executor::new(|task| {
        thread::sleep(Duration::from_millis(20));
        Ok(echo(task, 1))
    });
    let _worker = ThreadWorker::start(&vhost.url, 2, slow);
    let (mut huge, mut small, made) = (dispatcher(&vhost.url, 1), dispatcher(&vhost.url, 2), AtomicUsize::new(0));
    let cancel = huge.canceller();
    thread::scope(|scope| {
        let huge = scope.spawn(|| huge.run_wave(100_000, &|_| task(made.fetch_add(1, SeqCst) as u64, 1)));
        eventually("the huge job is under way", || made.load(SeqCst) > 10);
        let outcomes = small.run_wave(5, &|number| task(number as u64, 1));
        cancel.cancel();
        assert_eq!(outcomes.unwrap(), echoes(0..5));
        assert!(matches!(huge.join().unwrap(), Err(DispatchError::Cancelled)));
    });
    assert!(made.load(SeqCst) < 1_000);
}

#[test]
fn a_task_that_kills_workers_ends_its_own_job_and_no_other() {
    let vhost = RABBIT.vhost();
    let (mut doomed, mut innocent) = (dispatcher(&vhost.url, 1), dispatcher(&vhost.url, 2));
    let innocent_task = |number| task(number as u64, 4);
    thread::scope(|scope| {
        let doomed = scope.spawn(|| doomed.run_wave(1, &|_| task(FATAL_SEED, 1)));
        let innocent = scope.spawn(|| innocent.run_wave(20, &innocent_task));
        let (mut worker, mut deaths) = (stand_in(&vhost.url, 2, usize::MAX), 0);
        eventually("both jobs have ended", || {
            if worker.has_ended() {
                (worker, deaths) = (stand_in(&vhost.url, 2, usize::MAX), deaths + 1);
            }
            doomed.is_finished() && innocent.is_finished()
        });
        let cause = doomed.join().unwrap().unwrap_err().to_string();
        assert!(cause.starts_with("task 0 failed: 5 workers died"), "{cause}");
        assert_eq!(deaths, 5);
        let expected: Vec<_> = (0..20).map(|number| rarebag_worker::execute(&innocent_task(number)).unwrap()).collect();
        assert_eq!(innocent.join().unwrap().unwrap(), expected);
    });
}
