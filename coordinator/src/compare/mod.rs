//! Cross-validates methods on the same folds.
//!
//! Each fold's model is trained from a table that holds only its training rows, so no sampler, scaler, calibration
//! or threshold can see the rows that judge it.

mod lanes;
mod verdict;

use std::time::Instant;

use rarebag_model::Model;
use rarebag_numeric::hash::keyed;
use rarebag_table::{Bags, Dataset, Target};
pub use verdict::{Verdict, difference, mean_metrics};

use crate::{
    Dispatcher, Method, Settings, TrainError,
    folds::MOST_FOLDS,
    job::Job,
    train,
    train::{check, sought_class},
};

/// Keeps the outer folds independent of those that each training makes for itself.
const OUTER: u64 = 0x6f75_7465;

/// One method's results.
pub struct Trial<R> {
    /// What was made of each fold's model.
    pub folds: Vec<R>,
    /// The time spent training, over the number of folds.
    pub seconds: f64,
}

/// Trains every method on every fold, and hands each model to `judge` with the rows that it has not seen.
///
/// Each method takes those of `settings` that apply to it. Results do not depend on where `dispatcher` runs tasks.
///
/// # Errors
/// The table cannot be cut into so many folds, or a training fails.
pub fn cross_validate<R>(
    data: &Dataset,
    settings: &Settings,
    methods: &[Method],
    folds: usize,
    dispatcher: &mut Dispatcher,
    judge: impl Fn(Model, &Dataset) -> R,
) -> Result<Vec<Trial<R>>, TrainError> {
    let most = if data.times.is_some() { MOST_FOLDS - 1 } else { MOST_FOLDS };
    TrainError::refuse(!(2..=most).contains(&folds), "--folds", &format!("must be from 2 to {most}"))?;
    let mut each: Vec<Settings> = methods.iter().map(|method| method.adapt(settings)).collect();
    each.iter().try_for_each(|settings| check(data, settings))?;
    refuse_unused(settings, &each)?;
    let outer = Settings { seed: keyed(settings.seed, OUTER), ..settings.clone() };
    let job = Job::with_folds(data, &outer, Some(folds))?;
    let sides = sides(&job, folds)?;
    if let Target::Classes { names, .. } = &data.target
        && names.len() == 2
    {
        // Where the classes are nearly even, folds might disagree on which is rare.
        let rare = sought_class(&job, names).into();
        each.iter_mut().for_each(|settings| settings.rare = Some(rare));
    }
    let mut trials: Vec<Trial<R>> = methods.iter().map(|_| Trial { folds: Vec::new(), seconds: 0.0 }).collect();
    // One training fills this machine's threads, but a cluster needs the tasks of all folds at once.
    for group in sides.chunks(if dispatcher.is_local() { 1 } else { folds }) {
        let pairs = group.iter().map(|[fit, test]| Ok((subset(data, fit)?, as_weighted(subset(data, test)?))));
        let (fits, tests): (Vec<_>, Vec<_>) = pairs.collect::<Result<_, TrainError>>()?;
        for (trial, settings) in trials.iter_mut().zip(&each) {
            let start = Instant::now();
            let models = lanes::together(&fits, dispatcher, |fit, dispatcher| train(fit, settings, dispatcher));
            trial.seconds += start.elapsed().as_secs_f64() / folds as f64;
            let models = models.map_err(|error| match error {
                TrainError::Data(cause) => TrainError::Data(format!("`{}`, within a fold: {cause}", settings.method)),
                other => other,
            })?;
            trial.folds.extend(models.into_iter().zip(&tests).map(|(model, test)| judge(model, test)));
            tracing::debug!(method = %settings.method, folds = trial.folds.len(), "judged");
        }
    }
    Ok(trials)
}

fn refuse_unused(asked: &Settings, each: &[Settings]) -> Result<(), TrainError> {
    let refuse = |flag, is_kept: &dyn Fn(&Settings) -> bool| {
        TrainError::refuse(!each.iter().any(is_kept), flag, "applies to none of the methods compared")
    };
    refuse("--ratios", &|used| used.ratios == asked.ratios)?;
    refuse("--effort", &|used| used.effort == asked.effort)?;
    refuse("--members", &|used| used.members == asked.members)?;
    refuse("--weigh-by", &|used| used.weigh_by == asked.weigh_by)?;
    refuse("--combine", &|used| used.combine == asked.combine)?;
    refuse("--sharing, --task-tree or --similarity-weights", &|used| used.bags == asked.bags)?;
    refuse("--cost", &|used| used.machine.cost == asked.machine.cost)?;
    refuse("--gamma", &|used| used.machine.gamma == asked.machine.gamma)?;
    refuse("--nu", &|used| used.machine.nu == asked.machine.nu)
}

/// Each fold's rows to fit and rows to judge.
pub(crate) fn sides(job: &Job, folds: usize) -> Result<Vec<[Vec<usize>; 2]>, TrainError> {
    let side = |side: u16| (0..job.rows()).filter(|&row| job.folds.holds(side, row)).collect::<Vec<_>>();
    let splits = (0..job.folds.splits()).map(|fold| job.folds.split(fold));
    let sides: Vec<_> = splits.map(|split| [side(split.fit), side(split.judged)]).collect();
    let is_usable = |rows: &Vec<usize>| match &job.data.target {
        Target::Classes { codes, .. } => rows.iter().any(|&row| codes[row] != codes[rows[0]]),
        Target::Values(_) => !rows.is_empty(),
    };
    if sides.len() == folds && sides.iter().flatten().all(is_usable) {
        return Ok(sides);
    }
    let units = match (&job.data.times, &job.data.groups) {
        (Some(_), _) => "rows at different times",
        (None, Some(_)) => "groups",
        (None, None) => "different rows",
    };
    let smallest = job.smallest_class();
    Err(TrainError::Data(format!(
        "{folds} folds need enough {units} to give each fold some of each class{smallest}; lower --folds"
    )))
}

/// A table of these rows, which ascend.
pub(crate) fn subset(data: &Dataset, rows: &[usize]) -> Result<Dataset, TrainError> {
    fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
        rows.iter().map(|&row| values[row]).collect()
    }
    Ok(Dataset {
        schema: data.schema.clone(),
        table: data.table.select(rows)?,
        target: match &data.target {
            Target::Classes { names, codes } => Target::Classes { names: names.clone(), codes: pick(codes, rows) },
            Target::Values(values) => Target::Values(pick(values, rows)),
        },
        weights: data.weights.as_deref().map(|weights| pick(weights, rows)),
        groups: data.groups.as_deref().map(|groups| pick(groups, rows)),
        times: data.times.as_deref().map(|times| pick(times, rows)),
        chances: data.chances.as_deref().map(|chances| pick(chances, rows)),
        bags: data
            .bags
            .as_ref()
            .map(|bags| Bags { schema: bags.schema.clone(), rows: bags.rows.select(rows, &|_| usize::MAX) }.into()),
    })
}

/// Makes the rows of a sample weigh as much as all that they stand for.
fn as_weighted(mut data: Dataset) -> Dataset {
    if let Some(chances) = data.chances.take() {
        let own = |row: usize| data.weights.as_ref().map_or(1.0, |weights| weights[row]);
        data.weights = Some(chances.iter().zip(0..).map(|(chance, row)| own(row) / chance).collect());
    }
    data
}
