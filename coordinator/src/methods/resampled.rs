//! One learner on resampled rows. A sampler sees only the rows that its member is fitted on.

use ndarray::Array2;
use rarebag_samplers::{Chain, Data};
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
    resample::{cells, text_columns},
};

pub fn fit(goal: &Goal, chain: &Chain, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
    let ratio = goal.job.settings.ratios.as_ref().map(|ratios| ratios[0].abundant_per_rare().recip());
    let chain = ratio.map_or_else(|| chain.clone(), |ratio| chain.clone().with_ratio(ratio));
    plain::fit_by(goal, &mut |plans| {
        let resample = |plan: &Plan| Source::new(goal, plan.split.fit).resample(&chain, goal.seed(Stream::Chunks, 0));
        let mixtures = plans.par_iter().map(resample).collect::<Result<_, _>>()?;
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

    /// Rows of one class have nothing to be balanced against, and are left as they are.
    pub fn resample(&self, chain: &Chain, seed: u64) -> Result<Mixture, TrainError> {
        let Self { rows, cells, text, classes } = self;
        if !classes.contains(&0) || !classes.contains(&1) {
            return Ok(Mixture { rows: rows.clone(), made: Array2::zeros((0, text.len())) });
        }
        let resampled =
            chain.resample(Data { cells: cells.view(), text, classes, weights: Some(&rows.weights) }, seed)?;
        let rows = resampled.rows.iter().map(|&row| rows.rows[row]).collect();
        Ok(Mixture { rows: Chunk { rows, weights: resampled.weights.unwrap_or_default() }, made: resampled.made })
    }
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
