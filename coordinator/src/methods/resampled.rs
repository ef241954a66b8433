//! One learner on resampled rows. A sampler sees only the rows that its member is fitted on.

use ndarray::Array2;
use rarebag_samplers::{Chain, Data, Resampled};
use rarebag_table::{Dataset, Table, Target};
use rayon::prelude::*;

use super::{cost_sensitive::fit_rebalanced, plain};
use crate::{
    Dispatcher, Settings, TrainError,
    chunk::Chunk,
    goal::Goal,
    job::{Job, Stream},
    members::{Plan, Trained},
    merge::Fit,
    resample::{cells, resample_all, text_columns},
};

pub fn fit(goal: &Goal, chain: &Chain, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let ratio = goal.job.settings.ratios.as_ref().map(|ratios| ratios[0].abundant_per_rare().recip());
    let chain = ratio.map_or_else(|| chain.clone(), |ratio| chain.clone().with_ratio(ratio));
    plain::fit_by(goal, &mut |plans| {
        let (source, seed) = (|plan: &Plan| Source::new(goal, plan.split.fit), goal.seed(Stream::Chunks, 0));
        let mixtures = if chain.trains() {
            resample_together(&Vec::from_iter(plans.iter().map(source)), &chain, seed, dispatcher)?
        } else {
            plans.par_iter().map(|plan| source(plan).resample(&chain, seed)).collect::<Result<_, _>>()?
        };
        fit_mixtures(goal, plans, mixtures, goal.job.settings.seed, dispatcher)
    })
}

/// The rows of some folds, as samplers read them: class 1 is rare and class 0 is the rest.
pub struct Source {
    rows: Chunk,
    cells: Array2<f32>,
    text: Vec<bool>,
    classes: Vec<u16>,
}

/// Rows of the table and new rows.
pub struct Mixture {
    /// The copied rows, then the parent of each new row.
    pub rows: Chunk,
    pub made: Array2<f32>,
}

impl Source {
    pub fn new(goal: &Goal, folds: u16) -> Self {
        let (rows, data) = (Chunk::whole(goal.job, folds), goal.job.data);
        let classes = rows.iter().map(|(row, _)| goal.is_rare(row).into()).collect();
        Self { cells: cells(data, &rows.rows), text: text_columns(data), classes, rows }
    }

    pub fn resample(&self, chain: &Chain, seed: u64) -> Result<Mixture, TrainError> {
        Ok(self.mixture(self.data().map(|data| chain.resample(data, seed)).transpose()?))
    }

    /// Rows of one class have nothing to be balanced against, and are left as they are.
    fn data(&self) -> Option<Data<'_>> {
        let Self { rows, cells, text, classes } = self;
        let has_both = classes.contains(&0) && classes.contains(&1);
        has_both.then(|| Data { cells: cells.view(), text, classes, weights: Some(&rows.weights) })
    }

    fn mixture(&self, resampled: Option<Resampled>) -> Mixture {
        let Some(Resampled { rows, made, weights, .. }) = resampled else {
            return Mixture { rows: self.rows.clone(), made: Array2::zeros((0, self.text.len())) };
        };
        let rows = rows.iter().map(|&row| self.rows.rows[row]).collect();
        Mixture { rows: Chunk { rows, weights: weights.unwrap_or_default() }, made }
    }
}

/// As [`Source::resample`] for each, with the GANs trained by the dispatcher's workers.
fn resample_together(
    sources: &[Source],
    chain: &Chain,
    seed: u64,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Mixture>, TrainError> {
    let tables: Vec<Data> = sources.iter().filter_map(Source::data).collect();
    let mut results = resample_all(chain, &tables, seed, &|_| (), dispatcher)?.into_iter();
    Ok(sources.iter().map(|source| source.mixture(source.data().and_then(|_| results.next()))).collect())
}

/// Fits one member to each mixture, through a table that has the new rows after the real ones.
pub fn fit_mixtures(
    goal: &Goal,
    plans: Vec<Plan>,
    mixtures: Vec<Mixture>,
    seed: u64,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Trained>, TrainError> {
    let (data, real) = (goal.job.data, goal.job.rows());
    let mut codes: Vec<u16> = (0..real).map(|row| goal.is_rare(row).into()).collect();
    let (mut chunks, made): (Vec<Chunk>, Vec<_>) = mixtures.into_iter().map(|mix| (mix.rows, mix.made)).unzip();
    for (chunk, made) in chunks.iter_mut().zip(&made) {
        for row in chunk.rows.iter_mut().rev().take(made.nrows()).rev() {
            codes.push(codes[*row as usize]);
            *row = codes.len() as u32 - 1;
        }
    }
    if codes.len() == real {
        return fit_rebalanced(goal, plans, &chunks, dispatcher);
    }
    let columns = data.table.gather(&Vec::from_iter(0..real), |feature, mut values| {
        values.reserve_exact(codes.len() - real);
        made.iter().for_each(|made| made.column(feature).for_each(|&cell| values.push(cell)));
        values
    });
    drop(made);
    let extended = Dataset {
        bags: None,
        schema: data.schema.clone(),
        table: Table::from_columns(codes.len(), columns),
        target: Target::Classes { names: vec![String::new(); 2], codes },
        weights: None,
        groups: None,
        times: None,
        chances: None,
    };
    let settings = Settings { seed, ..goal.job.settings.clone() };
    fit_rebalanced(&Goal::class(&Job::new(&extended, &settings)?, 1), plans, &chunks, dispatcher)
}
