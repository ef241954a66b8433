//! An ensemble that keeps up with drifting data, and the service that the `stream` command makes of it.

pub(crate) mod service;
pub(crate) mod sink;
pub(crate) mod sources;
pub(crate) mod store;
pub(crate) mod summary;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float32Array, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::{ArrowError, DataType};
use rarebag_stream::{Decisions, StreamSettings, StreamSummary};

use crate::predictions::PREDICTION;
use crate::{Data, Dispatcher, Model, Result, Roles};

/// Predicts each row, and then learns from it.
///
/// ```
/// use ndarray::Array2;
/// use rarebag::{Data, Roles, Stream, StreamSettings};
///
/// let day = |limit: f64| {
///     let x = Array2::from_shape_fn((3000, 1), |(row, _)| (row * 37 % 101) as f64 / 4.0);
///     Data::labelled_array(x.view(), "fraud", x.iter().map(|&amount| amount > limit).collect::<Vec<_>>())
/// };
/// let roles = Roles { label: "fraud".into(), ..Roles::default() };
/// let mut stream = Stream::new(&day(20.0)?, roles, StreamSettings::default())?;
/// stream.take(&day(20.0)?, &[])?;
/// let predictions = stream.take(&day(15.0)?, &[])?;
/// assert_eq!((predictions[0].num_rows(), stream.summary().overall.drifts), (3000, 1));
/// # Ok::<(), rarebag::Error>(())
/// ```
pub struct Stream {
    inner: rarebag_stream::Stream,
    /// Where members are trained. The default is this process's threads.
    pub dispatcher: Dispatcher,
}

impl Stream {
    /// Works out the columns from the first rows of `data`, which are still to be [taken](Self::take).
    pub fn new(data: &Data, roles: Roles, settings: StreamSettings) -> Result<Self> {
        Ok(Self { inner: rarebag_stream::Stream::new(&data.0, roles, settings)?, dispatcher: Dispatcher::local() })
    }

    /// Goes on from a [checkpoint](Self::checkpoint), with the rows that came after it.
    pub fn resume(checkpoint: &[u8], roles: Roles, settings: StreamSettings) -> Result<Self> {
        let (inner, _) = rarebag_stream::Stream::resume(checkpoint, roles, settings, false)?;
        Ok(Self { inner, dispatcher: Dispatcher::local() })
    }

    /// Takes the next rows and late labels. Gives the columns in `keep`, `prediction` and `probability` for each row.
    pub fn take(&mut self, data: &Data, keep: &[String]) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        self.inner.read(&data.0, keep, &mut self.dispatcher, |_, decisions| -> Result<()> {
            batches.push(table(decisions)?);
            Ok(())
        })?;
        self.inner.take_notes().iter().for_each(|note| tracing::debug!("{note}"));
        Ok(batches)
    }

    /// The ensemble as it stands, once it has members.
    pub fn model(&self) -> Option<Model> {
        self.inner.model().map(Model::from)
    }

    /// The counts and metrics so far.
    pub fn summary(&self) -> StreamSummary {
        self.inner.summary()
    }

    /// The whole state.
    pub fn checkpoint(&self) -> Vec<u8> {
        self.inner.checkpoint(&serde_json::Value::Null)
    }

    /// Learns from the rows that do not fill a chunk, and gives the last model.
    pub fn finish(mut self) -> Result<Option<Model>> {
        self.inner.finish(&mut self.dispatcher)?;
        Ok(self.model())
    }
}

/// The kept columns, `prediction` and `probability`.
fn table(Decisions { label, classes, probabilities, kept, places }: Decisions) -> Result<RecordBatch, ArrowError> {
    let predictions = if label.classes.is_empty() {
        new_null_array(&DataType::Utf8, classes.len())
    } else {
        let known = label.array(&classes.iter().map(|class| class.unwrap_or(0)).collect::<Vec<_>>());
        arrow_select::nullif::nullif(
            &known,
            &classes.iter().map(|class| Some(class.is_none())).collect::<BooleanArray>(),
        )?
    };
    let places = UInt32Array::from(places);
    let kept = kept.into_iter().map(|(name, cells)| Ok((name, arrow_select::take::take(&cells, &places, None)?)));
    let mut columns = kept.collect::<Result<Vec<(String, ArrayRef)>, ArrowError>>()?;
    columns.extend([
        (PREDICTION.to_owned(), predictions),
        ("probability".to_owned(), Arc::new(Float32Array::from(probabilities)) as _),
    ]);
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, cells)| (name, cells, true)))
}
