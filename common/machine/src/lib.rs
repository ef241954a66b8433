//! Fitted linear and kernel machines, and their scoring. `rarebag-kernel` fits them.
//!
//! Cells are `f32`, one row of a matrix per row of the table. NaN is a missing cell, and a text column holds indices
//! of levels.

mod encoder;
mod gan;
mod lesson;
mod machine;
mod moments;
mod tiles;

pub use encoder::{Encoder, Input, MOST_DEVIATIONS};
pub use gan::{GanClass, GanLesson, Generator};
pub use lesson::{Examples, MachineKind, MachineLesson, MachineSettings};
pub use machine::{Function, Machine};
pub use moments::{Moments, moments};
pub use tiles::{LANES, Lanes, Tiles, dot_lanes, rbf_lanes};
