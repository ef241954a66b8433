//! Whether a sampler's new rows can stand in for real ones.

use rarebag_model::Model;
use rarebag_samplers::{Chain, Resampled, Sides};
use rarebag_table::{Dataset, Table, Target};

use crate::{
    Dispatcher, Method, Settings, TrainError,
    compare::{sides, subset},
    job::Job,
    resample::{Rows, resample_all},
    train,
};

/// The folds of [`try_out`].
pub const TRIAL_FOLDS: usize = 3;

/// In each fold, runs the chain on the training rows and trains two plain models: on those real rows, and on the new
/// rows in their place. `judge` gets each with the real rows that neither it nor the chain has seen.
///
/// # Errors
/// A class is too small to be split, or the chain or a training fails.
pub fn try_out<R>(
    data: &Dataset,
    chain: &Chain,
    seed: u64,
    dispatcher: &mut Dispatcher,
    judge: impl Fn(Model, &Dataset) -> R,
) -> Result<Vec<Sides<R>>, TrainError> {
    let mut settings = Settings { method: Method::Plain, seed, ..Settings::default() };
    let job = Job::with_folds(data, &settings, Some(TRIAL_FOLDS))?;
    let folds = sides(&job, TRIAL_FOLDS).map_err(|_| job.cannot_hold_out())?;
    if let Target::Classes { names, .. } = &data.target
        && names.len() == 2
    {
        settings.rare = Some(crate::train::sought_class(&job, names).into());
    }
    let fits: Vec<Dataset> = folds.iter().map(|[fit, _]| subset(data, fit)).collect::<Result<_, _>>()?;
    let rows: Vec<Rows> = fits.iter().map(Rows::of).collect::<Result<_, _>>()?;
    let results = resample_all(chain, &Vec::from_iter(rows.iter().map(Rows::data)), seed, &|_| (), dispatcher)?;
    let mut judged = Vec::new();
    for (((fit, rows), resampled), [_, test]) in fits.iter().zip(&rows).zip(results).zip(&folds) {
        let test = subset(data, test)?;
        let mut score = |data: &Dataset| train(data, &settings, dispatcher).map(|model| judge(model, &test));
        judged.push(Sides { real: score(fit)?, made: score(&stand_in(fit, rows, &resampled))? });
    }
    Ok(judged)
}

/// The resampled table, less the real rows of each class that has new ones.
fn stand_in(real: &Dataset, rows: &Rows, resampled: &Resampled) -> Dataset {
    let input = rows.data();
    let (cells, classes, copies) = (resampled.cells(&input), resampled.classes(&input), resampled.copied().len());
    let mut raised = classes[copies..].to_vec();
    raised.dedup();
    let kept = Vec::from_iter((0..classes.len()).filter(|&row| row >= copies || !raised.contains(&classes[row])));
    let columns = cells.columns().into_iter().map(|column| kept.iter().map(|&row| column[row]).collect()).collect();
    let names = if let Target::Classes { names, .. } = &real.target { names.clone() } else { Vec::new() };
    Dataset {
        table: Table::from_columns(kept.len(), columns),
        target: Target::Classes { names, codes: kept.iter().map(|&row| classes[row]).collect() },
        weights: resampled.weights.as_ref().map(|weights| kept.iter().map(|&row| weights[row]).collect()),
        groups: None,
        times: None,
        ..real.clone()
    }
}
