//! Under- and oversamplers.
//!
//! A [`Chain`] of [`Sampler`]s turns [`Data`] into [`Resampled`] rows. Results depend on the seed alone, not on the
//! threads or the CPU. Work is spread over the current rayon pool.
//!
//! ```
//! use rarebag_samplers::{Chain, Data};
//!
//! let cells = ndarray::array![[0.0], [1.0], [10.0], [11.0], [12.0], [13.0]];
//! let data = Data { cells: cells.view(), text: &[false], classes: &[1, 1, 0, 0, 0, 0], weights: None };
//! let resampled = "smote/neighbours=1+tomek".parse::<Chain>()?.resample(data, 0)?;
//! assert_eq!(resampled.classes(&data), [1, 1, 0, 0, 0, 0, 1, 1]);
//! # Ok::<(), rarebag_samplers::SampleError>(())
//! ```

mod chain;
mod data;
mod entropy;
mod geometry;
mod job;
mod likeness;
pub mod over;
mod run;
mod sampler;
mod strategy;
pub mod under;

pub use chain::{Chain, Step};
pub use data::{Data, Resampled, SampleError};
pub use entropy::Balance;
pub use likeness::{Likeness, Sides};
pub use over::gan::train_gan;
pub use run::Teacher;
pub use sampler::{Between, Count, Effect, Factor, Sampler};
pub use strategy::Strategy;
