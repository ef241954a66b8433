//! Find the rare rows in a table.

mod broker;
pub mod command;
