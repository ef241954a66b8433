//! Why a call failed.

use std::path::PathBuf;

use rarebag_coordinator::TrainError;

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message is complete, and says what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A table could not be read, or an output could not be written.
    #[error(transparent)]
    Table(#[from] rarebag_table::Error),
    /// Training failed or was cancelled.
    #[error(transparent)]
    Train(TrainError),
    /// A stream cannot go on.
    #[error(transparent)]
    Stream(#[from] rarebag_stream::StreamError),
    /// A model file could not be read.
    #[error("cannot read the model {}: {cause}", rarebag_store::shown(path))]
    ModelUnreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A file is not a usable model.
    #[error("{}: {cause}", rarebag_store::shown(path))]
    ModelFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: rarebag_model::FileError,
    },
    /// Bytes are not a usable model.
    #[error(transparent)]
    ModelBytes(#[from] rarebag_model::FileError),
    /// The class named as rare is not among the labels.
    #[error("--rare {rare:?} is not a value of the column {column:?}, which holds {holds}")]
    UnknownRare {
        /// What was asked for.
        rare: String,
        /// The label's column.
        column: String,
        /// Its first few classes, or that it holds numbers.
        holds: String,
    },
    /// A threshold was asked of a model that has none.
    #[error("a threshold needs a model of two classes, and this one predicts {0}; leave the threshold out")]
    NoThreshold(&'static str),
    /// An anomaly detector was to be evaluated.
    #[error("this model saw one class only, so it cannot be evaluated; use `predict` for its anomaly scores")]
    OneClass,
    /// A model of bags was asked for something that takes each row alone.
    #[error("{0} takes each row alone, and this model scores bags; `predict` names each bag's most suspicious row")]
    Bags(&'static str),
    /// Reasons were asked of a model on kernel Fisher features.
    #[error(
        "cannot give reasons, since this model reads Fisher features, which mix all of its columns; train without \
         --features, or see its importances with `inspect`"
    )]
    Fisher,
    /// The model has no ONNX form.
    #[error(transparent)]
    Export(#[from] rarebag_onnx::ExportError),
    /// One of several JSON rows cannot be read.
    #[error("at index {index}: {cause}")]
    Row {
        /// Its place, from 0.
        index: usize,
        /// What is wrong with it.
        cause: rarebag_table::Error,
    },
    /// Arrays do not fit together.
    #[error(transparent)]
    Arrays(#[from] arrow_schema::ArrowError),
    /// [`crate::Cancel::cancel`] was called while rows were being scored.
    #[error("scoring was cancelled")]
    Cancelled,
}

impl From<TrainError> for Error {
    fn from(error: TrainError) -> Self {
        if let TrainError::Table(error) = error { Self::Table(error) } else { Self::Train(error) }
    }
}
