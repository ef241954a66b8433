//! Find the rare rows in a table.

mod broker;
pub mod command;
#[allow(dead_code, reason = "the commands that use it follow")]
mod reading;
