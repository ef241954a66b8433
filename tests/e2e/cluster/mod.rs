//! Training on a cluster, against real brokers.

mod conformance;
mod sharing;

use std::process::Command;
use std::sync::LazyLock;

use rarebag_tests::cluster::{Process, Rabbit};

/// Shared by every test that leaves the broker itself alone.
static RABBIT: LazyLock<Rabbit> = LazyLock::new(|| Rabbit::start(1, 32, ""));

/// A worker process that runs `free` tasks, and then holds each until it is released.
fn stand_in(url: &str, slots: usize, free: usize) -> Process {
    Process::start(Command::new(env!("CARGO_BIN_EXE_stand-in")).args([url, &slots.to_string(), &free.to_string()]))
}
