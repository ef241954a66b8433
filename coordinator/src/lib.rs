//! Plans chunks, runs them, and combines the members into a model.

mod dispatch;
mod ledger;

pub use dispatch::{Cancel, DispatchError, Dispatcher, Progress};
