//! Find the rare rows in a table: fit a model, score rows, choose a threshold, and explain each alert.
//!
//! ```
//! use ndarray::Array2;
//! use rarebag::{Data, Model, Trainer};
//!
//! let x = Array2::from_shape_fn((600, 2), |(row, column)| (row * (7 + 4 * column) % 101) as f64 / 4.0);
//! let y: Vec<bool> = x.column(0).iter().map(|&amount| amount > 23.0).collect();
//! let mut model = Trainer::new("fraud").fit(&Data::labelled_array(x.view(), "fraud", y.clone())?)?.model;
//! model.set_threshold("recall=0.9".parse()?)?;
//!
//! let model = Model::from_bytes(&model.to_bytes())?;
//! let predictions = model.predict(&Data::array(x.view())?)?;
//! let alert = y.iter().position(|&fraud| fraud).unwrap();
//! assert!(predictions.values()[[alert, 0]] > predictions.values()[[0, 0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Data`] also comes from files and from Arrow record batches. Work runs on the current rayon pool, so
//! `ThreadPool::install` sets the number of threads. Every summary is `Serialize` and `Display`.

mod bags;
mod broker;
pub mod command;
mod comparison;
mod data;
mod error;
mod evaluation;
mod generation;
mod images;
mod intake;
mod interrupt;
mod model;
mod predictions;
mod reading;
mod reasons;
mod report;
mod resampler;
mod scoring;
mod scoring_job;
mod serve;
mod stream;
mod summary;
mod trainer;

pub use arrow_array;
pub use bags::{BagMachineSummary, BagSummary, ColumnOwner};
pub use comparison::{Compared, Comparer, Comparison};
pub use data::{Data, Labels};
pub use error::{Error, Result};
pub use evaluation::{ClassResult, Evaluation};
pub use generation::{Balancing, Check, ClassCheck, ColumnCheck};
pub use intake::JobName;
pub use model::{Model, PredictOptions};
pub use ndarray;
pub use predictions::Predictions;
pub use rarebag_bags::Sharing;
pub use rarebag_coordinator::{
    BagOptions, Balance, Cancel, Chain, Dispatcher, Effort, Features, Learner, MachineOptions, Method, Progress, Ratio,
    Settings, Sides, WeighBy, compare::Verdict,
};
pub use rarebag_metrics::{Choice, Confusion, Estimate, Expected, Metric, Metrics, Threshold};
pub use rarebag_model::Combine;
pub use rarebag_stream::{Biased, Counts, Period, Sampling, StreamError, StreamSettings, StreamSummary, Tally};
pub use rarebag_table::{Dataset, Findings, Memory, Objective, ReadOptions, Roles, Schema};
pub use reasons::{Reason, Reasons};
pub use resampler::{ClassCounts, Resampler, Resampling};
pub use stream::Stream;
pub use summary::{ColumnSummary, Importance, Inspection, MemberSummary, Training};
pub use trainer::{Trained, Trainer};
