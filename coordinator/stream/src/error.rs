//! Why a stream stops.

use rarebag_coordinator::{DispatchError, TrainError};

/// Why a stream stops.
#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    /// Some rows cannot be read. The stream is sound, and has taken none of them.
    #[error(transparent)]
    Rows(#[from] rarebag_table::Error),
    /// The settings do not fit the rows, or members were not trained. The stream is of no further use.
    #[error(transparent)]
    Train(#[from] TrainError),
    /// A checkpoint cannot be resumed.
    #[error("the checkpoint cannot be resumed: {0}")]
    Checkpoint(String),
}

impl From<DispatchError> for StreamError {
    fn from(error: DispatchError) -> Self {
        Self::Train(error.into())
    }
}

pub(crate) type Result<T, E = StreamError> = std::result::Result<T, E>;
