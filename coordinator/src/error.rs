//! Why a job gives no model.

use crate::DispatchError;

/// Why a job gives no model.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// A flag cannot be honoured. No work was done.
    #[error("{flag} {reason}")]
    Flag {
        /// The flag, with its dashes.
        flag: &'static str,
        /// The rest of the sentence.
        reason: String,
    },
    /// The table cannot support a model.
    #[error("{0}")]
    Data(String),
    /// A worker answered with something other than it was asked for.
    #[error("a worker's outcome does not fit its task")]
    Misfit,
    /// The tasks were not completed.
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
}

impl From<rarebag_samplers::SampleError> for TrainError {
    fn from(error: rarebag_samplers::SampleError) -> Self {
        Self::Data(error.to_string())
    }
}

impl TrainError {
    /// Refuses `flag` if it was `given`, so that none is silently ignored.
    pub(crate) fn refuse(given: bool, flag: &'static str, reason: &str) -> Result<(), Self> {
        if given { Err(Self::Flag { flag, reason: reason.into() }) } else { Ok(()) }
    }
}
