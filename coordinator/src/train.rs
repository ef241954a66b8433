//! From a labelled table to a model.

use rarebag_metrics::{Fences, Ranking, Sample, Threshold, class_metrics, regression_metrics};
use rarebag_model::{Calibration, Combine, Detector, Head, HeldOut, Model, Objective};
use rarebag_numeric::math::sigmoid;
use rarebag_table::{Dataset, Label, Target};

use crate::{
    Dispatcher, MAX_MEMBERS, Method, Settings, TrainError, WeighBy, bags, chunk::Chunk, goal::Goal, job::Job,
    merge::Fit, methods::one_class,
};

pub type Parts = (Objective, Vec<Head>, HeldOut);

/// Trains a model. It depends on `data` and `settings` alone, wherever `dispatcher` runs the tasks.
///
/// # Errors
/// A setting does not apply, the table cannot support a model, or the tasks were not completed.
pub fn train(data: &Dataset, settings: &Settings, dispatcher: &mut Dispatcher) -> Result<Model, TrainError> {
    check(data, settings)?;
    let job = Job::new(data, settings)?;
    tracing::debug!(rows = job.rows(), "made the folds");
    if !settings.features.is_default() {
        return crate::fisher::train(&job, dispatcher);
    }
    let mut detectors = Vec::new();
    let (objective, heads, held_out) = match &data.target {
        Target::Classes { names, .. } if names.len() == 1 => one_class::without_rare_rows(&job, dispatcher)?,
        Target::Classes { names, .. } if names.len() == 2 => two_classes(&job, names, &mut detectors, dispatcher)?,
        Target::Classes { names, codes } => several_classes(&job, names.len(), codes, dispatcher)?,
        Target::Values(values) => regression(&job, values, dispatcher)?,
    };
    tracing::debug!(rows = held_out.rows, "scored the held-out rows");
    let settings = serde_json::to_value(settings).expect("settings are plain data");
    let schema = data.bags.as_ref().map_or(&data.schema, |bags| &bags.schema).clone();
    Ok(Model { schema, settings, objective, heads, held_out, detectors, fisher: Vec::new() })
}

pub(crate) fn check(data: &Dataset, settings: &Settings) -> Result<(), TrainError> {
    let refuse = TrainError::refuse;
    let members = settings.members.unwrap_or(1);
    refuse(!(1..=MAX_MEMBERS).contains(&members), "--members", &format!("must be from 1 to {MAX_MEMBERS}"))?;
    let ratios = settings.ratios.as_ref().map_or(1, Vec::len);
    refuse(!(1..=MAX_MEMBERS).contains(&ratios), "--ratios", &format!("takes from 1 to {MAX_MEMBERS} ratios"))?;
    let classes = if let Target::Classes { names, .. } = &data.target { Some(names.len()) } else { None };
    let no_rare_rows = classes == Some(1) && settings.method == Method::OneClass;
    refuse(settings.max_rows.is_some() && data.bags.is_some(), "--max-rows", "does not apply to bags")?;
    bags::check(data, settings)?;
    settings.features.check(data)?;
    settings.method.check(settings, classes.is_none())?;
    settings.machine.check(settings, classes.is_none())?;
    if classes != Some(2) && !no_rare_rows {
        refuse(settings.rare.is_some(), "--rare", "applies only to a label with two classes")?;
        refuse(settings.threshold != Threshold::default(), "--threshold", "applies only to a label with two classes")?;
    }
    refuse(settings.rare.is_some_and(|rare| rare > 1), "--rare", "must be one of the label's two classes")?;
    if classes.is_none() {
        let by_class = settings.weigh_by.is_some_and(|measure| measure != WeighBy::Equal);
        refuse(by_class, "--weigh-by", "can only be `equal` in regression")?;
        let by_class = settings.combine.is_some_and(|combine| combine != Combine::LogOdds);
        refuse(by_class, "--combine", "does not apply to regression, which takes the members' weighted mean")?;
    }
    let problem = match (data.table.rows(), classes) {
        (..2, _) => "a model needs two labelled rows or more",
        (rows, _) if rows > u32::MAX as usize / 2 => "a table can have at most 2,147,483,647 rows",
        (_, Some(..2)) if !no_rare_rows => {
            let Label { column, classes, .. } = &data.schema.label;
            let class = classes.first().map(|class| format!(", {class:?}")).unwrap_or_default();
            &format!("the label {column:?} has only one class{class}; only `--method one-class` can learn from that")
        }
        _ => return Ok(()),
    };
    Err(TrainError::Data(problem.into()))
}

/// The index of the rare one of two classes: the less frequent; on a tie, the one that says yes, or else the last.
pub fn rare_class(names: &[String], counts: &[usize]) -> u16 {
    (0..names.len()).rev().min_by_key(|&class| (counts[class], !says_yes(&names[class]))).unwrap_or(0) as u16
}

fn says_yes(name: &str) -> bool {
    ["1", "1.0", "true", "yes", "y"].iter().any(|yes| name.trim().eq_ignore_ascii_case(yes))
}

/// The class to find. One row makes a bag positive, however many such bags there are, so there a yes comes first.
pub(crate) fn sought_class(job: &Job, names: &[String]) -> u16 {
    let yes = names.iter().position(|name| says_yes(name)).filter(|_| job.data.bags.is_some());
    let chosen = job.settings.rare.map(|rare| rare as usize).or(yes);
    chosen.map_or_else(|| rare_class(names, &job.strata.counts), |class| class as u16)
}

fn two_classes(
    job: &Job,
    names: &[String],
    detectors: &mut Vec<Detector>,
    dispatcher: &mut Dispatcher,
) -> Result<Parts, TrainError> {
    let rare = sought_class(job, names);
    if !job.can_judge(1 - rare) || !job.can_judge(rare) && job.settings.method != Method::OneClass {
        return Err(job.cannot_hold_out());
    }
    let goal = Goal::class(job, rare);
    let (Fit { head, held_out, scores }, found) = bags::fit(&goal, dispatcher)?;
    *detectors = found;
    let labels: Vec<bool> = held_out.iter().map(|(row, _)| goal.is_rare(row)).collect();
    if !labels.contains(&true) || !labels.contains(&false) {
        return Err(job.cannot_hold_out());
    }
    let probabilities: Vec<f64> = scores.into_iter().map(sigmoid).collect();
    let ranking = with_sample(job, &held_out, |sample| Ranking::new(&probabilities, &labels, sample));
    let curve = ranking.curve();
    let choice = curve.choose(job.settings.threshold);
    let held_out = HeldOut { rows: labels.len() as u64, metrics: ranking.metrics(choice.threshold) };
    Ok((Objective::TwoClasses { rare, choice, curve }, vec![head], held_out))
}

/// One head for each class against the rest. The figures come from the rows that all heads judged.
fn several_classes(job: &Job, classes: usize, codes: &[u16], dispatcher: &mut Dispatcher) -> Result<Parts, TrainError> {
    let fit = |class| job.settings.method.fit(&Goal::class(job, class as u16), dispatcher);
    let fits: Vec<Fit> = (0..classes).map(fit).collect::<Result<_, _>>()?;
    let mut judges = vec![0; job.rows()];
    fits.iter().flat_map(|fit| fit.held_out.iter()).for_each(|(row, _)| judges[row] += 1);
    // Heads list their folds in one order, so what remains of each lines up.
    let shared = |fit: &Fit| {
        let rows = fit.held_out.iter().zip(&fit.scores).filter(|((row, _), _)| judges[*row] == classes);
        rows.map(|((row, weight), &score)| ((row as u32, weight), score)).unzip::<_, _, (Vec<_>, Vec<_>), Vec<_>>()
    };
    let (rows, weights) = shared(&fits[0]).0;
    let mut columns: Vec<Vec<f64>> = fits.iter().map(|fit| shared(fit).1).collect();
    for row in 0..rows.len() {
        let mut scores: Vec<f64> = columns.iter().map(|column| column[row]).collect();
        Objective::Classes.link(&mut scores);
        columns.iter_mut().zip(scores).for_each(|(column, probability)| column[row] = probability);
    }
    let labels: Vec<u16> = rows.iter().map(|&row| codes[row as usize]).collect();
    let metrics = with_sample(job, &Chunk { rows, weights }, |sample| class_metrics(&columns, &labels, sample));
    let heads = fits.into_iter().map(|fit| fit.head).collect();
    Ok((Objective::Classes, heads, HeldOut { rows: labels.len() as u64, metrics }))
}

/// Members learn the target in standard units, and the calibration turns those back.
fn regression(job: &Job, values: &[f64], dispatcher: &mut Dispatcher) -> Result<Parts, TrainError> {
    let count = values.len() as f64;
    let mean: f64 = values.iter().map(|value| value / count).sum();
    let spread = (values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    if !spread.is_normal() {
        let fault = if spread < 1.0 { "has the same value in every row" } else { "has values too large to square" };
        return Err(TrainError::Data(format!("the label {fault}, so nothing can be learnt from it")));
    }
    let goal = Goal::values(job, values.iter().map(|value| ((value - mean) / spread) as f32).collect());
    let Fit { mut head, held_out, scores } = job.settings.method.fit(&goal, dispatcher)?;
    let restore = Calibration { slope: spread, intercept: mean };
    head.calibration =
        Calibration { slope: head.calibration.slope * spread, intercept: restore.apply(head.calibration.intercept) };
    let predicted: Vec<f64> = scores.into_iter().map(|score| restore.apply(score)).collect();
    let actual: Vec<f64> = held_out.iter().map(|(row, _)| values[row]).collect();
    let fences = Fences::of(values);
    let metrics = with_sample(job, &held_out, |sample| regression_metrics(&predicted, &actual, fences, sample));
    Ok((Objective::Regression { fences }, vec![head], HeldOut { rows: actual.len() as u64, metrics }))
}

fn with_sample<R>(job: &Job, rows: &Chunk, measure: impl FnOnce(Sample) -> R) -> R {
    let units: Vec<u64> = rows.iter().map(|(row, _)| job.unit(row)).collect();
    measure(Sample { weights: Some(&rows.weights), units: Some(&units) })
}
