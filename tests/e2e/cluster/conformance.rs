//! What every transport must do. Each check runs on threads and over AMQP.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rarebag_coordinator::{DispatchError, Dispatcher};
use rarebag_protocol::{Executor, Outcome, Task, Threads};
use rarebag_tests::cluster::{ThreadWorker, dispatcher, echo, echoes, eventually, task};

use super::RABBIT;

const SLOTS: usize = 3;

/// Runs a check on a transport whose tasks are done by this executor.
type Rig<'a> = &'a dyn Fn(Executor, &(dyn Fn(Dispatcher) + Sync));

fn on_threads(executor: Executor, check: &(dyn Fn(Dispatcher) + Sync)) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(SLOTS).build().unwrap();
    pool.install(|| check(Dispatcher::new(Box::new(Threads(executor)))));
}

fn over_amqp(executor: Executor, check: &(dyn Fn(Dispatcher) + Sync)) {
    let vhost = RABBIT.vhost();
    let _worker = ThreadWorker::start(&vhost.url, SLOTS, executor);
    check(dispatcher(&vhost.url, 1));
}

macro_rules! conformance {
    ($($check:ident),* $(,)?) => {
        mod threads {
            $(#[test] fn $check() { super::$check(&super::on_threads) })*
        }
        mod amqp {
            $(#[test] fn $check() { super::$check(&super::over_amqp) })*
        }
    };
}

conformance!(
    waves_come_back_in_task_order_and_are_built_lazily,
    payloads_may_exceed_the_largest_message,
    a_panic_is_retried_a_few_times_and_a_refusal_never,
    cancelling_starts_no_further_task,
    a_lone_task_may_use_every_thread,
);

fn small(number: usize) -> Task {
    task(number as u64, 1)
}

fn waves_come_back_in_task_order_and_are_built_lazily(rig: Rig) {
    let started = Arc::new(AtomicUsize::new(0));
    let counter = started.clone();
    let first_is_last = Executor::new(move |task| {
        counter.fetch_add(1, SeqCst);
        eventually("the other tasks have started", || task.seed > 0 || counter.load(SeqCst) >= 40);
        Ok(echo(task, 1))
    });
    rig(first_is_last, &|dispatcher| {
        let shown = Arc::new(Mutex::new((0, 0)));
        let observed = shown.clone();
        let mut dispatcher = dispatcher.on_progress(move |now| *observed.lock().unwrap() = (now.done, now.total));
        let lazily = |number| {
            assert!(number < started.load(SeqCst) + SLOTS, "task {number} was built before a worker was free");
            small(number)
        };
        assert_eq!(dispatcher.run_wave(40, &lazily).unwrap(), echoes(0..40));
        assert_eq!(dispatcher.run_wave(0, &small).unwrap(), []);
        assert_eq!(dispatcher.run_wave(2, &|number| small(50 + number)).unwrap(), echoes(50..52));
        assert_eq!((*shown.lock().unwrap(), dispatcher.reused()), ((42, 42), 0));
    });
}

fn payloads_may_exceed_the_largest_message(rig: Rig) {
    const BYTES: usize = 17 << 20;
    let large = Arc::new(task(7, BYTES / 128));
    let expected = large.clone();
    rig(
        Executor::new(move |task| Ok(echo(task, if *task == *expected { BYTES / 4 } else { 0 }))),
        &|mut dispatcher| {
            assert!(dispatcher.run_wave(1, &|_| Task::clone(&large)).unwrap() == [echo(&large, BYTES / 4)]);
        },
    );
}

fn a_panic_is_retried_a_few_times_and_a_refusal_never(rig: Rig) {
    let tries = Arc::new([(); 3].map(|()| AtomicUsize::new(0)));
    let counters = tries.clone();
    let moody = Executor::new(move |task| match (task.seed, counters[task.seed as usize].fetch_add(1, SeqCst)) {
        (0, 2..) => Ok(echo(task, 1)),
        (2, _) => Err("no such column".into()),
        _ => panic!("out of luck"),
    });
    rig(moody, &|mut dispatcher| {
        assert_eq!(dispatcher.run_wave(1, &small).unwrap(), echoes(0..1));
        let mut failure = |seed| dispatcher.run_wave(1, &|_| small(seed)).unwrap_err().to_string();
        assert_eq!(failure(1), "task 1 failed: it panicked: out of luck (3 tries)");
        assert_eq!(failure(2), "task 1 failed: no such column");
        assert_eq!(tries.each_ref().map(|count| count.load(SeqCst)), [3, 3, 1]);
    });
}

fn cancelling_starts_no_further_task(rig: Rig) {
    rig(Executor::new(|task| Ok(echo(task, 1))), &|mut dispatcher| {
        let (cancel, made) = (dispatcher.canceller(), AtomicUsize::new(0));
        let make = |number| {
            if made.fetch_add(1, SeqCst) >= 5 {
                cancel.cancel();
            }
            small(number)
        };
        assert!(matches!(dispatcher.run_wave(1_000, &make), Err(DispatchError::Cancelled)));
        assert!(made.load(SeqCst) <= 5 + 2 * SLOTS);
    });
}

fn a_lone_task_may_use_every_thread(rig: Rig) {
    fn meet(task: &Task) -> Result<Outcome, String> {
        let arrived = AtomicUsize::new(0);
        rayon::scope(|scope| {
            for _ in 0..SLOTS {
                scope.spawn(|_| {
                    arrived.fetch_add(1, SeqCst);
                    eventually("all threads work at once", || arrived.load(SeqCst) == SLOTS);
                });
            }
        });
        Ok(echo(task, 1))
    }
    rig(Executor::new(meet), &|mut dispatcher| assert_eq!(dispatcher.run_wave(1, &small).unwrap(), echoes(0..1)));
}
