//! Rows to train on or to score.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use ndarray::ArrayView2;
use rarebag_table::{Input, ReadOptions};

use crate::Result;

/// A table. Nothing is decoded until it is used.
pub struct Data(pub(crate) Input);

impl From<Input> for Data {
    fn from(input: Input) -> Self {
        Self(input)
    }
}

impl Data {
    /// A file in any format that the command reads, a folder, or a glob.
    pub fn file(path: impl AsRef<Path>) -> Result<Self> {
        Self::files(&[path.as_ref().to_owned()], ReadOptions::default())
    }

    /// Several files with the same columns.
    pub fn files(paths: &[PathBuf], options: ReadOptions) -> Result<Self> {
        Ok(Self(Input::files(paths, options)?))
    }

    /// Arrow record batches with the same columns.
    pub fn batches(batches: Vec<RecordBatch>) -> Result<Self> {
        Ok(Self(Input::batches(batches, ReadOptions::default())?))
    }

    /// A matrix with one row per row, whose columns are named `x0`, `x1` and so on. NaN is a missing cell.
    pub fn array<T: Copy + Into<f64>>(matrix: ArrayView2<T>) -> Result<Self> {
        Self::batches(vec![RecordBatch::try_from_iter(columns(matrix))?])
    }

    /// As [`Data::array`], with a column of labels.
    pub fn labelled_array<T: Copy + Into<f64>>(matrix: ArrayView2<T>, name: &str, labels: impl Labels) -> Result<Self> {
        let columns = columns(matrix).into_iter().chain([(name.to_owned(), labels.into_array())]);
        Self::batches(vec![RecordBatch::try_from_iter(columns)?])
    }
}

fn columns<T: Copy + Into<f64>>(matrix: ArrayView2<T>) -> Vec<(String, ArrayRef)> {
    let column = |index| Float64Array::from_iter_values(matrix.column(index).iter().map(|&cell| cell.into()));
    (0..matrix.ncols()).map(|index| (format!("x{index}"), shared(column(index)))).collect()
}

pub(crate) fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// A column of labels. Predictions come back in the same type.
pub trait Labels {
    /// The column as an Arrow array.
    fn into_array(self) -> ArrayRef;
}

macro_rules! labels {
    ($($cell:ty => $array:ty),*) => {$(
        impl Labels for Vec<$cell> {
            fn into_array(self) -> ArrayRef {
                shared(<$array>::from(self))
            }
        }
    )*};
}

labels!(bool => BooleanArray, i64 => Int64Array, f64 => Float64Array, &str => StringArray, String => StringArray);
