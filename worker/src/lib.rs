//! Runs a task and returns its outcome.

mod execute;

pub use execute::{execute, execute_within};
