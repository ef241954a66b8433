//! The transport contract over RabbitMQ.
//!
//! Tasks never wait on the broker. A [`Job`] queues a few small *tickets*; a [`Worker`] with a free slot takes one and
//! claims a task, which is only then built and sent to that worker's inbox. The worker reports each second, publishes
//! the outcome to the job's inbox and its durable *journal* at once, and then acknowledges the ticket.
//!
//! Any message may be lost, doubled, late or damaged. Whoever needs an answer asks again, and the coordinator's ledger
//! settles the rest.
//!
//! | Module | Answers |
//! |---|---|
//! | `broker` | Where is the broker, and who are we to it? |
//! | `topology` | Which exchange, queues and routing keys are there? |
//! | `letter`, `parts` | What is said, and how does it fit in messages? |
//! | `locker` | How does a large payload go around the broker? |
//! | `session`, `link` | How is a connection used, and replaced when it breaks? |
//! | `job`, `worker` | What does each end do? |
//! | `queue` | How are a user's own queues read and written? |
//! | `status` | Who is there? |

mod broker;
mod error;
mod job;
mod letter;
mod link;
mod locker;
mod parts;
mod queue;
mod repeats;
mod session;
mod status;
mod topology;
mod worker;

pub use broker::{Broker, Credentials};
pub use error::Error;
pub use job::{Job, Series, Withdrawal};
pub use queue::{Inlet, Outlet, QueueName};
pub use status::{FailedTask, JobStatus, Status, WorkerStatus};
pub use topology::RELEASE;
pub use worker::Worker;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other process or call has. The standard library seeds each hasher from the system.
fn unique() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())
}

/// An id as logs, queue names and `status` show it.
fn hex(id: u64) -> String {
    format!("{id:016x}")
}
