//! Tasks, outcomes, their codec and the transport contract.

mod task;

pub use task::{Outcome, Task, Work};
