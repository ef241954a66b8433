//! Why a job gives no model.

use rarebag_table::Memory;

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
    /// The table could not be read.
    #[error(transparent)]
    Table(rarebag_table::Error),
    /// The job would not fit. No model was begun.
    #[error("{what} needs about {needed} of memory, and the ceiling is {ceiling}; {advice}")]
    Memory {
        /// The method, and the size of what it would hold.
        what: String,
        /// An estimate of the peak.
        needed: Memory,
        /// What `--memory` or the machine allows.
        ceiling: Memory,
        /// What would make it fit.
        advice: &'static str,
    },
    /// The tasks were not completed.
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
}

impl From<rarebag_samplers::SampleError> for TrainError {
    fn from(error: rarebag_samplers::SampleError) -> Self {
        Self::Data(error.to_string())
    }
}

impl From<rarebag_table::Error> for TrainError {
    fn from(error: rarebag_table::Error) -> Self {
        let rarebag_table::Error::Scouts(cause) = error else { return Self::Table(error) };
        cause.downcast().map_or_else(|other| Self::Data(other.to_string()), |cause| Self::Dispatch(*cause))
    }
}

impl TrainError {
    /// Refuses `flag` if it was `given`, so that none is silently ignored.
    pub(crate) fn refuse(given: bool, flag: &'static str, reason: &str) -> Result<(), Self> {
        if given { Err(Self::Flag { flag, reason: reason.into() }) } else { Ok(()) }
    }
}
