//! What the end-to-end tests share: the command, a scratch folder, and seeded tables.

mod browser;
pub mod cluster;
mod command;
mod server;
mod table;

pub use browser::Browser;
pub use command::{Folder, Run, binary, repository};
pub use server::{Answer, Server};
pub use table::{Csv, Payments};
