//! Large tasks and outcomes that go around the broker.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rarebag_amqp::{Broker, Job};
use rarebag_coordinator::Dispatcher;
use rarebag_protocol::Executor;
use rarebag_store::Location;
use rarebag_tests::cluster::{ThreadWorker, broker, echo, eventually, task};

use super::RABBIT;

const TASKS: usize = 3;
/// Each makes a payload of over 1 MiB.
const COLUMNS: usize = 10_000;
const COPIES: usize = 300_000;

fn with_store(url: &str, folder: &Path) -> Broker {
    broker(url).with_payload_store(Location::Local(folder.to_owned()))
}

fn count(folder: &Path) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

fn run_wave(broker: &Broker) -> Dispatcher {
    let mut job = Dispatcher::new(Box::new(Job::start(broker, 1).unwrap()));
    let outcomes = job.run_wave(TASKS, &|number| task(number as u64, COLUMNS)).unwrap();
    assert!(outcomes.into_iter().eq((0..TASKS as u64).map(|seed| echo(&task(seed, 0), COPIES))));
    job
}

fn echoing() -> Executor {
    Executor::new(|task| Ok(echo(task, COPIES)))
}

#[test]
fn payloads_wait_in_a_shared_store_until_the_job_ends() {
    let (vhost, scratch) = (RABBIT.vhost(), tempfile::tempdir().unwrap());
    let (folder, broker) = (scratch.path(), with_store(&vhost.url, scratch.path()));
    let payload_of = |job: u64| format!("rarebag-{job:016x}-{:016x}", 0);
    for (name, days) in [(payload_of(2), 0), (payload_of(3), 3), ("rarebag-model-1".into(), 3)] {
        let written = SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60);
        std::fs::File::create(folder.join(name)).unwrap().set_modified(written).unwrap();
    }
    let _worker = ThreadWorker::on(broker.clone(), 1, echoing());
    let job = run_wave(&broker);
    // Tasks go once they are collected. Outcomes stay for a run that resumes this one, and are not on the broker.
    assert_eq!(count(folder), 3 + TASKS);
    let twin = run_wave(&broker);
    assert_eq!(twin.reused(), TASKS);
    drop((job, twin));
    assert!(count(folder) == 2 && folder.join(payload_of(2)).exists() && folder.join("rarebag-model-1").exists());
}

#[test]
fn the_broker_is_enough_for_a_worker_without_that_store() {
    let (vhost, ours, theirs) = (RABBIT.vhost(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for other in [broker(&vhost.url), with_store(&vhost.url, theirs.path())] {
        let _worker = ThreadWorker::on(other, 1, echoing());
        let _job = run_wave(&with_store(&vhost.url, ours.path()));
        assert_eq!((count(ours.path()), count(theirs.path())), (0, 0));
    }
}

#[test]
fn the_broker_takes_over_from_a_store_that_is_lost() {
    let (vhost, scratch) = (RABBIT.vhost(), tempfile::tempdir().unwrap());
    let (broker, scratch) = (with_store(&vhost.url, scratch.path()), Mutex::new(Some(scratch)));
    let losing = Executor::new(move |task| {
        scratch.lock().unwrap().take();
        Ok(echo(task, COPIES))
    });
    let _worker = ThreadWorker::on(broker.clone(), 1, losing);
    run_wave(&broker);
    assert!(Job::start(&broker, 2).is_err_and(|error| error.to_string().contains("--payload-store")));
}

#[test]
fn an_outcome_that_comes_after_its_job_is_removed() {
    let (vhost, scratch, stage) = (RABBIT.vhost(), tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let broker = with_store(&vhost.url, scratch.path());
    let mut job = Dispatcher::new(Box::new(Job::start(&broker, 1).unwrap()));
    let (cancel, seen) = (job.canceller(), stage.clone());
    let late = Executor::new(move |task| {
        cancel.cancel();
        eventually("the job is gone", || seen.load(SeqCst) == 1);
        Ok(echo(task, COPIES))
    });
    let worker = ThreadWorker::on(broker, 1, late);
    assert!(job.run_wave(1, &|_| task(0, COLUMNS)).is_err());
    drop(job);
    stage.store(1, SeqCst);
    drop(worker);
    assert_eq!(count(scratch.path()), 0);
}
