//! Hands a table's rows to samplers and machines, which read them row by row.

use ndarray::Array2;
use rarebag_samplers::{Chain, Data, Resampled, SampleError};
use rarebag_table::{Dataset, Target};
use rayon::prelude::*;

/// Rows turned from columns at a time, so that they stay in cache.
const BLOCK: usize = 256;

/// Resamples a whole table. `starting` is told each sampler's name before it runs.
///
/// # Errors
/// The label is a number or has one class, or the chain does not suit the table.
pub fn resample(data: &Dataset, chain: &Chain, seed: u64, starting: impl Fn(&str)) -> Result<Resampled, SampleError> {
    let Target::Classes { codes, .. } = &data.target else {
        let advice =
            "the label is a number, and samplers need classes; add `--objective classify` if its values are classes";
        return Err(SampleError::Data(advice.into()));
    };
    let (cells, text) = (cells(data, &Vec::from_iter(0..codes.len() as u32)), text_columns(data));
    let data = Data { cells: cells.view(), text: &text, classes: codes, weights: data.weights.as_deref() };
    chain.resample_reporting(data, seed, |sampler| starting(sampler.name()))
}

/// Which features hold levels.
pub(crate) fn text_columns(data: &Dataset) -> Vec<bool> {
    data.schema.text_features()
}

/// The features of `rows`, which do not descend.
pub(crate) fn cells(data: &Dataset, rows: &[u32]) -> Array2<f32> {
    let (rows, width) = (Vec::from_iter(rows.iter().map(|&row| row as usize)), data.table.width());
    let (columns, mut cells) = (data.table.gather(&rows, |_, values| values), vec![0.0; rows.len() * width]);
    cells.par_chunks_mut(BLOCK * width.max(1)).enumerate().for_each(|(block, cells)| {
        for (feature, column) in columns.iter().enumerate() {
            cells[feature..].iter_mut().step_by(width).zip(&column[block * BLOCK..]).for_each(|(cell, &x)| *cell = x);
        }
    });
    Array2::from_shape_vec((rows.len(), width), cells).expect("the cells fill whole rows")
}
