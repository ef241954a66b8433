//! Hands a table's rows to samplers and machines, which read them row by row.

use ndarray::Array2;
use rarebag_machine::GanLesson;
use rarebag_protocol::{Outcome, Task, Work};
use rarebag_samplers::{Chain, Data, Resampled, Sampler};
use rarebag_table::{Dataset, Target};
use rayon::prelude::*;

use crate::{Dispatcher, TrainError};

/// Rows turned from columns at a time, so that they stay in cache.
const BLOCK: usize = 256;

/// A whole table, as samplers read it.
pub struct Rows<'a> {
    cells: Array2<f32>,
    text: Vec<bool>,
    classes: &'a [u16],
    weights: Option<&'a [f32]>,
}

impl<'a> Rows<'a> {
    /// # Errors
    /// The label is a number.
    pub fn of(data: &'a Dataset) -> Result<Self, TrainError> {
        let Target::Classes { codes, .. } = &data.target else {
            let advice = "the label is a number, and samplers need classes; add `--objective classify` if its values are classes";
            return Err(TrainError::Data(advice.into()));
        };
        let cells = cells(data, &Vec::from_iter(0..codes.len() as u32));
        Ok(Self { cells, text: text_columns(data), classes: codes, weights: data.weights.as_deref() })
    }

    /// What a sampler is given.
    pub fn data(&self) -> Data<'_> {
        Data { cells: self.cells.view(), text: &self.text, classes: self.classes, weights: self.weights }
    }
}

/// Resamples a whole table. `starting` is told each sampler's name before it runs, and `dispatcher` trains any GAN.
///
/// # Errors
/// The label is a number or has one class, or the chain does not suit the table.
pub fn resample(
    data: &Dataset,
    chain: &Chain,
    seed: u64,
    starting: impl Fn(&str),
    dispatcher: &mut Dispatcher,
) -> Result<Resampled, TrainError> {
    let starting = |sampler: &Sampler| starting(sampler.name());
    Ok(resample_all(chain, &[Rows::of(data)?.data()], seed, &starting, dispatcher)?.remove(0))
}

/// Resamples tables side by side. Their GANs are the tasks of one wave.
pub(crate) fn resample_all(
    chain: &Chain,
    tables: &[Data],
    seed: u64,
    starting: &dyn Fn(&Sampler),
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Resampled>, TrainError> {
    chain.resample_all(tables, seed, starting, &mut |lessons: &[&GanLesson], seed| {
        let task = |index: usize| Task { seed, work: Work::Gan(lessons[index].clone()) };
        let generator = |outcome| match outcome {
            Outcome::Gan(generator) => Ok(generator),
            _ => Err(TrainError::Misfit),
        };
        dispatcher.run_wave(lessons.len(), &task)?.into_iter().map(generator).collect()
    })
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
