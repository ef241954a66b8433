//! What coordinators and workers say to each other.

use rarebag_protocol::{Attempt, Failure};
use serde::{Deserialize, Serialize};

use crate::locker::Payload;
use crate::{FailedTask, JobStatus, WorkerStatus};

/// A message between two processes of one release.
#[derive(Serialize, Deserialize)]
pub(crate) enum Letter {
    /// Job to any worker: there is work.
    Ticket(Ticket),
    /// Worker to job: this slot is free. Repeated each second until it is answered. `locker` names the payload store that
    /// the worker can use.
    Claim { attempt: Attempt, ticket: u64, locker: Option<u64> },
    /// Job to worker: the answer to a claim.
    Order(Attempt, Order),
    /// Job to worker: no order is coming, unless it has come already.
    Pass(Attempt),
    /// Worker to job, each second: the task has arrived, and is either running or waiting for its turn.
    Beat { attempt: Attempt, running: bool },
    /// Job to a silent worker. If the broker returns it, the worker is gone.
    Probe { attempt: Attempt, coordinator: u64 },
    /// Worker to job: the answer to a probe for a task that the worker does not have.
    Released(Attempt),
    /// Worker to job and journal.
    Answer(Answer),
    /// Worker to job.
    Failed(Attempt, Failure),
    /// Job to itself. While these come back, the broker carries messages, and a worker's silence means something.
    Echo,
    /// Job to whoever runs `status`.
    Obituary(FailedTask),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub job: u64,
    pub coordinator: u64,
    pub serial: u64,
}

/// Says which task an order or an answer is about.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Label {
    /// The run of the job that gave the order.
    pub coordinator: u64,
    /// The task's number within the job.
    pub task: usize,
    /// A hash of the encoded task. No outcome is accepted for a task with another.
    pub digest: u128,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub label: Label,
    pub alone: bool,
    /// Whether the outcome may be left in the payload store.
    pub shares_locker: bool,
    pub task: Payload,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub label: Label,
    pub outcome: Payload,
}

/// A message that every release must understand, so that a mismatch can be named. It is JSON, and may only gain fields.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Roll {
    /// Asks everyone to answer to an inbox.
    Call {
        inbox: u64,
    },
    Worker(WorkerStatus),
    Job(JobStatus),
}
