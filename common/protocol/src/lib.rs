//! Tasks, outcomes, their codec and the transport contract.

pub mod codec;
mod executor;
mod task;
mod threads;
mod transport;

pub use executor::Executor;
pub use task::*;
pub use threads::Threads;
pub use transport::{Assignment, Attempt, Ending, Event, Failure, Transport, TransportError, Wave};
