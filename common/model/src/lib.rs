//! Fitted members, the ensemble, scoring and the model file.

mod bags;
mod ensemble;
mod file;
mod fisher;
mod member;
mod pilot;
mod scorer;
mod tree_scorer;
mod trees;
mod walker;

pub use bags::Detector;
pub use ensemble::{Calibration, Combine, Head, HeldOut, Model, Objective};
pub use file::{FORMAT_VERSION, FileError, MAX_FILE_BYTES};
pub use fisher::fisher_schema;
pub use member::{Member, Predictor};
pub use pilot::{Focusing, Pilot, PilotGrader};
pub use scorer::Scorer;
pub use tree_scorer::TreeScorer;
pub use trees::{Input, Trees};
