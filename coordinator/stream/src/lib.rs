//! An ensemble that keeps up with drifting data.
//!
//! A [`Stream`] predicts each row, and learns from labelled rows a chunk at a time. Its state follows from the rows and
//! their order alone: not from how they were cut into inputs, from threads, or from where its members were trained.
//!
//! | Module | Answers |
//! |---|---|
//! | `intake`, `replay` | Which rows are new, and which label belongs to which row? |
//! | `memory`, `windows` | Which rows does the default method fit its next members on? |
//! | `biased` | How does the biased-sampling method sample, fit and weigh? |
//! | `member`, `head` | How are members fitted, weighed, merged and dropped? |
//! | `recent`, `ensemble` | How do calibration and the threshold follow the stream? |
//! | `record`, `drift` | How well has it done, and when did the data move? |
//! | `export`, `checkpoint` | How does it become a model file, and survive a crash? |

mod biased;
mod checkpoint;
mod drift;
mod ensemble;
mod error;
mod export;
mod head;
mod intake;
mod member;
mod memory;
mod recent;
mod record;
mod replay;
mod rows;
mod settings;
mod stream;
mod windows;

pub use error::StreamError;
pub use intake::Counts;
pub use record::{Period, Tally};
pub use settings::{Biased, Sampling, StreamSettings};
pub use stream::{Decisions, Stream, StreamSummary};
