//! Training on a cluster, against real brokers.

mod access;
mod broker_faults;
mod conformance;
mod decoders;
mod operations;
mod payloads;
mod resume;
mod same_model;
mod scans;
mod scoring;
mod sharing;
mod worker_faults;

use std::process::Command;
use std::sync::LazyLock;

use rarebag_tests::Payments;
use rarebag_tests::cluster::{Process, Rabbit, Scene};

/// Shared by every test that leaves the broker itself alone.
pub static RABBIT: LazyLock<Rabbit> = LazyLock::new(|| Rabbit::start(1, 48, ""));

const LOST: &str = "a worker was lost";

/// The members, and so the tasks, of [`scene`].
const MEMBERS: usize = 8;

fn scene() -> Scene {
    Scene::new(&Payments::default().two_classes(), &format!("--method ratio-bagging --members {MEMBERS}"))
}

/// A worker process that runs `free` tasks, and then holds each until it is released.
fn stand_in(url: &str, slots: usize, free: usize) -> Process {
    Process::start(Command::new(env!("CARGO_BIN_EXE_stand-in")).args([url, &slots.to_string(), &free.to_string()]))
}

/// A worker process that has finished three tasks of a running job, and is in the middle of the fourth.
fn caught_mid_task(url: &str) -> Process {
    let worker = stand_in(url, 1, 3);
    worker.wait_for("holding");
    worker
}
