//! Find the rare rows in a table.

pub mod command;
