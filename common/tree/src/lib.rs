//! Binned rows, trees over them, and the kernel that scores them.

mod lesson;
mod program;
mod tree;

pub use lesson::{Binned, Fitted, Growth, Lesson, Loss, Rows, TreeSettings};
pub use program::{BLOCK_ROWS, Program, Slots};
pub use tree::{Node, Tree};
