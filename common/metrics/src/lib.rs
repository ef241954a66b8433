//! Metrics with intervals, score curves and thresholds.
//!
//! ```
//! use rarebag_metrics::{Metric, Ranking, Sample};
//!
//! let ranking = Ranking::new(&[0.9, 0.6, 0.4, 0.1], &[true, false, true, false], Sample::default());
//! let choice = ranking.curve().choose("recall=1".parse()?);
//! assert_eq!(choice.threshold, 0.25);
//! assert_eq!(ranking.metrics(choice.threshold)[&Metric::RocAuc].value, 0.75);
//! # Ok::<(), rarebag_metrics::ThresholdError>(())
//! ```
//!
//! Intervals are closed forms, so nothing is resampled, and every sum runs in an order that the rows alone decide.

mod classes;
mod confusion;
mod curve;
mod digest;
mod estimate;
mod metric;
mod ranking;
mod regression;
mod sample;
mod threshold;

pub use classes::{class_metrics, most_probable};
pub use confusion::Confusion;
pub use curve::{CalibrationBin, Curve, Point};
pub use digest::{Digest, Standing};
pub use estimate::Estimate;
pub use metric::{Metric, Metrics};
pub use ranking::Ranking;
pub use regression::{Fences, regression_metrics};
pub use sample::Sample;
pub use threshold::{Choice, Expected, Threshold, ThresholdError};
