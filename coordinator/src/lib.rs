//! Plans chunks, runs them, and combines the members into a model.

mod bags;
mod calibrate;
mod chunk;
pub mod compare;
mod copies;
mod dispatch;
mod error;
mod folds;
mod goal;
mod job;
mod job_key;
mod ledger;
mod levels;
pub mod loose;
mod machines;
mod members;
mod merge;
mod methods;
mod numbers;
mod pilot;
mod pool;
mod recipe;
mod resample;
mod settings;
mod strata;
mod train;

pub use bags::BagOptions;
pub use dispatch::{Cancel, DispatchError, Dispatcher, Progress};
pub use error::TrainError;
pub use job_key::job_key;
pub use machines::MachineOptions;
pub use methods::Method;
pub use rarebag_samplers::{Chain, Resampled, SampleError};
pub use resample::resample;
pub use settings::{Effort, Learner, MAX_MEMBERS, Ratio, RatioError, Settings, WeighBy};
pub use train::{rare_class, train};
