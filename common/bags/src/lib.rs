//! Bags of rows, their summaries, and the machines that score them. `rarebag-kernel` fits those.
//!
//! A label belongs to a bag, whose rows are its instances. Each bag belongs to one of some related tasks.

mod lesson;
mod machine;
mod rows;
mod statistics;
mod tasks;

pub use lesson::{BagLesson, BagSettings, InnerSplit};
pub use machine::{BagMachine, Pooling, SET_ROWS};
pub use rows::BagRows;
pub use statistics::{Measure, Statistic};
pub use tasks::{MOST_TASKS, Sharing, TaskTree};
