//! What the end-to-end tests share: the command, a scratch folder, and seeded tables.

pub mod cluster;
mod command;
mod table;

pub use command::{Folder, Run, binary, repository};
pub use table::{Csv, Payments};
