//! Whatever happens to the broker, the job ends with the local model.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rarebag_protocol::Executor;
use rarebag_tests::cluster::{Rabbit, ThreadWorker, dispatcher, echo, echoes, eventually, task};

use super::{LOST, caught_mid_task, scene};

/// A broker with a short ack timeout, for one test at a time.
fn rabbit() -> MutexGuard<'static, Rabbit> {
    static RABBIT: LazyLock<Mutex<Rabbit>> = LazyLock::new(|| Rabbit::start(1, 4, "consumer_timeout = 4000").into());
    RABBIT.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn the_broker_is_killed_and_restarted() {
    let (scene, mut rabbit) = (scene(), rabbit());
    let vhost = rabbit.vhost();
    let train = scene.train(&format!("--broker {}", vhost.url));
    let mut worker = caught_mid_task(&vhost.url);
    rabbit.crash(0);
    train.wait_for("lost the broker");
    worker.release();
    rabbit.revive(0);
    scene.finish(train);
}

#[test]
fn the_broker_is_killed_just_after_it_made_the_jobs_queue() {
    let mut rabbit = rabbit();
    let vhost = rabbit.vhost();
    let mut job = dispatcher(&vhost.url, 1);
    rabbit.crash(0);
    rabbit.revive(0);
    let _worker = ThreadWorker::start(&vhost.url, 1, Executor::new(|task| Ok(echo(task, 1))));
    let running = std::thread::spawn(move || job.run_wave(3, &|number| task(number as u64, 1)).unwrap());
    eventually("the job has ended", || running.is_finished());
    assert_eq!(running.join().unwrap(), echoes(0..3));
}

#[test]
fn the_broker_runs_short_of_memory() {
    let (scene, rabbit) = (scene(), rabbit());
    let vhost = rabbit.vhost();
    let train = scene.train(&format!("--broker {} --worker-timeout 5", vhost.url));
    let mut worker = caught_mid_task(&vhost.url);
    rabbit.control(0, "set_vm_memory_high_watermark 0");
    train.wait_for("short of memory");
    worker.release();
    // This takes longer than the worker timeout.
    let status = scene.folder.run(&format!("status --json --broker {}", vhost.url));
    rabbit.control(0, "set_vm_memory_high_watermark 0.6");
    assert_eq!(status.json()["blocked"], true);
    assert!(!scene.finish(train).stderr.contains(LOST));
}

#[test]
fn a_task_outlasts_the_ack_timeout() {
    let (scene, rabbit) = (scene(), rabbit());
    let vhost = rabbit.vhost();
    let timeouts = || rabbit.log().matches("timed out waiting").count();
    let before = timeouts();
    let train = scene.train(&format!("--broker {}", vhost.url));
    let mut worker = caught_mid_task(&vhost.url);
    eventually("the broker has closed the worker's channel", || timeouts() > before);
    worker.release();
    assert!(!scene.finish(train).stderr.contains(LOST));
}
