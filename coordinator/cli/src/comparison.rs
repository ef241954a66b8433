//! Which method is best for a table.

use std::fmt;

use rarebag_coordinator::compare::{Trial, Verdict, cross_validate, difference, mean_metrics};
use rarebag_coordinator::{Intake, job_key};
use rarebag_metrics::{Curve, Ranking, Sample};
use rarebag_table::{Learned, Summary, Target};
use serde::Serialize;

use crate::{
    Data, Dataset, Dispatcher, Error, Estimate, Findings, JobName, Method, Metric, Metrics, Model, Predictions, Result,
    Trainer,
    evaluation::measure,
    intake,
    summary::text::{Grid, interval, number},
};

/// Compared, after the trainer's own method, when none are named. Those that cannot regress, or cannot learn
/// from a sample of a long table, are left out where that is needed.
const USUAL: [&str; 9] = [
    "focused",
    "ratio-bagging",
    "plain",
    "cost-sensitive",
    "balanced-forest",
    "easy-ensemble",
    "self-paced",
    "random-under",
    "smote",
];

/// Cross-validates methods on the same folds.
///
/// ```
/// use rarebag::{Comparer, Data, Trainer};
///
/// let methods = vec!["smote".parse()?, "plain".parse()?];
/// let comparer = Comparer { methods, folds: 3, ..Comparer::new(Trainer::new("label")) };
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hypothyroid.csv");
/// let comparison = comparer.compare(&Data::file(path)?)?;
/// assert!(comparison.methods[0].verdict.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Comparer {
    /// The columns' roles and the settings. Each method takes those that apply to it.
    pub trainer: Trainer,
    /// The methods; if there are none, the trainer's and a few usual ones.
    pub methods: Vec<Method>,
    /// From 2 to 10; with a time column, to 9.
    pub folds: usize,
    /// What ranks and verdicts go by. The default is average precision, or RMSE in regression.
    pub rank_by: Option<Metric>,
}

/// What `rarebag compare` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// What was learnt of the table.
    pub data: Summary,
    /// The number of folds.
    pub folds: usize,
    /// What ranks and verdicts go by.
    pub rank_by: Metric,
    /// In the order asked for.
    pub methods: Vec<Compared>,
    /// `plain`, if it was run only for the verdicts.
    pub baseline: Option<Compared>,
}

/// One method's results.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// The method.
    pub method: Method,
    /// Its place among the methods asked for, from 1.
    pub rank: Option<usize>,
    /// Means over the folds, with 95% intervals. Each fold's decisions use its own model's threshold.
    pub metrics: Metrics,
    /// The ranking metric in each fold that defines it.
    pub by_fold: Vec<f64>,
    /// The mean time of one training.
    pub seconds: f64,
    /// The ranking metric less `plain`'s on the same folds, with a 95% interval that allows for their overlap.
    pub difference: Option<Estimate>,
    /// What that says. `plain` itself has none.
    pub verdict: Option<Verdict>,
    /// For two classes, the score curve of all folds' rows together.
    #[serde(skip)]
    pub curve: Option<Curve>,
}

/// One model on its fold.
pub(crate) struct Judged {
    pub metrics: Metrics,
    /// For two classes: each row's probability, whether it is rare, and its weight.
    rows: Vec<(f64, bool, f32)>,
}

impl Comparer {
    /// The usual methods on five folds.
    pub fn new(trainer: Trainer) -> Self {
        Self { trainer, methods: Vec::new(), folds: 5, rank_by: None }
    }

    /// Compares on the threads of this process.
    pub fn compare(&self, data: &Data) -> Result<Comparison> {
        self.compare_on(data, |_| Ok(Dispatcher::local()))
    }

    /// Compares wherever a [`Dispatcher`] sends tasks, as [`Trainer::fit_on`] trains.
    pub fn compare_on<E: From<Error>>(
        &self,
        data: &Data,
        mut dispatcher: impl FnMut(JobName) -> Result<Dispatcher, E>,
    ) -> Result<Comparison, E> {
        let (Trainer { roles, settings, .. }, wanted) = (&self.trainer, self.listed(Method::can_sample));
        let intake =
            Intake::new(&data.0, roles, settings).and_then(|intake| intake.comparing(&wanted)).map_err(Error::from)?;
        let Learned { dataset, summary, .. } = intake::read(intake, &mut dispatcher)?;
        let settings = self.trainer.settings_for(&dataset.schema.label)?;
        let is_regression = matches!(dataset.target, Target::Values(_));
        let (rank_by, mut methods) = (self.metric(is_regression)?, self.chosen(&dataset));
        let asked = methods.len();
        let plain = methods.iter().position(|method| *method == Method::Plain).unwrap_or(asked);
        methods.extend((plain == asked).then_some(Method::Plain));
        let key = || Some(job_key(&dataset, &(&settings, &methods, self.folds)));
        let mut dispatcher = dispatcher(JobName::of_training(&key))?;
        let trials = cross_validate(&dataset, &settings, &methods, self.folds, &mut dispatcher, judge);
        let trials = trials.map_err(Error::from)?;
        data.0.check().map_err(Error::from)?;
        let summarise = |(method, trial)| Compared::new(method, trial, &trials[plain], rank_by);
        let mut methods: Vec<Compared> = methods.into_iter().zip(&trials).map(summarise).collect();
        let baseline = methods.split_off(asked).pop();
        let merit = |compared: &Compared| {
            Some(compared.metrics.get(&rank_by)?.value * if rank_by.is_loss() { -1.0 } else { 1.0 })
        };
        let merits: Vec<Option<f64>> = methods.iter().map(merit).collect();
        for (compared, own) in methods.iter_mut().zip(&merits) {
            compared.rank = own.map(|_| 1 + merits.iter().filter(|&other| other > own).count());
        }
        Ok(Comparison { data: summary, folds: self.folds, rank_by, methods, baseline })
    }

    fn metric(&self, is_regression: bool) -> Result<Metric> {
        let metric = self.rank_by.unwrap_or(if is_regression { Metric::Rmse } else { Metric::AveragePrecision });
        if matches!(metric, Metric::Rmse | Metric::Mae | Metric::RareRmse) == is_regression {
            return Ok(metric);
        }
        let reason = format!("{metric} does not measure {}", if is_regression { "regression" } else { "classes" });
        Err(rarebag_coordinator::TrainError::Flag { flag: "--rank-by", reason }.into())
    }

    /// The methods to run, each once.
    fn chosen(&self, data: &Dataset) -> Vec<Method> {
        let is_regression = matches!(data.target, Target::Values(_));
        let has_bags = data.bags.is_some() && data.schema.label.classes.len() == 2;
        self.listed(|method| match method {
            Method::MiSvm => has_bags,
            Method::Plain => true,
            _ => (method.can_regress() || !is_regression) && (method.can_sample() || data.chances.is_none()),
        })
    }

    /// The methods that were named, or else the trainer's and the usual ones that `suit`.
    fn listed(&self, suit: impl Fn(&Method) -> bool) -> Vec<Method> {
        let usual = USUAL.iter().filter_map(|name| name.parse().ok()).chain([Method::MiSvm]).filter(suit);
        let listed = match &self.methods[..] {
            [] => [self.trainer.settings.method.clone()].into_iter().chain(usual).collect(),
            named => named.to_vec(),
        };
        let is_first = |(index, method): &(usize, &Method)| !listed[..*index].contains(method);
        listed.iter().enumerate().filter(is_first).map(|(_, method)| method.clone()).collect()
    }
}

pub(crate) fn judge(model: rarebag_model::Model, test: &Dataset) -> Judged {
    let model = Model::from(model);
    let values = model.scorer().predict_dataset(test);
    let rows = match (&model.stored.objective, &test.target) {
        (rarebag_model::Objective::TwoClasses { rare, .. }, Target::Classes { codes, .. }) => {
            let weight = |row: usize| test.weights.as_ref().map_or(1.0, |weights| weights[row]);
            (0..codes.len()).map(|row| (values[row], codes[row] == *rare, weight(row))).collect()
        }
        _ => Vec::new(),
    };
    Judged { metrics: measure(&Predictions::new(&model, values, Vec::new()), test, Findings::default()).metrics, rows }
}

impl Compared {
    fn new(method: Method, trial: &Trial<Judged>, plain: &Trial<Judged>, rank_by: Metric) -> Self {
        let [own, plain] =
            [trial, plain].map(|trial| Vec::from_iter(trial.folds.iter().map(|fold| fold.metrics.clone())));
        let (difference, verdict) = difference(&own, &plain, rank_by).filter(|_| method != Method::Plain).unzip();
        let by_fold = own.iter().filter_map(|fold| Some(fold.get(&rank_by)?.value)).collect();
        let (scores, is_rare, weights): (Vec<_>, Vec<_>, Vec<_>) =
            trial.folds.iter().flat_map(|fold| fold.rows.iter().copied()).collect();
        let sample = Sample { weights: Some(&weights), units: None };
        let curve = (!scores.is_empty()).then(|| Ranking::new(&scores, &is_rare, sample).curve());
        Self {
            method,
            rank: None,
            metrics: mean_metrics(&own),
            by_fold,
            seconds: trial.seconds,
            difference,
            verdict,
            curve,
        }
    }
}

impl Comparison {
    /// The methods from best to worst, then the baseline.
    pub(crate) fn grid(&self) -> Grid {
        let others = [Metric::AveragePrecision, Metric::RocAuc, Metric::LogLoss, Metric::F1];
        let others = others.into_iter().chain([Metric::Rmse, Metric::RareRmse, Metric::Mae]);
        let is_shown = |metric: &Metric| *metric != self.rank_by && self.methods[0].metrics.contains_key(metric);
        let others: Vec<Metric> = others.filter(is_shown).collect();
        let show =
            |metric: Metric| -> fn(f64) -> String { if metric.is_loss() { number } else { |x| format!("{x:.3}") } };
        let row = |compared: &Compared| {
            let value = |metric: &Metric| compared.metrics.get(metric).map(|found| show(*metric)(found.value));
            let main = compared.metrics.get(&self.rank_by).map(|&found| interval(found, show(self.rank_by)));
            let gap = compared.difference.map(|gap| interval(gap, show(self.rank_by)));
            let first = [Some(compared.method.to_string()), compared.rank.map(|rank| rank.to_string()), main];
            let last = [Some(format!("{:.2}", compared.seconds)), gap, compared.verdict.map(|v| v.to_string())];
            first
                .into_iter()
                .chain(others.iter().map(value))
                .chain(last)
                .map(|cell| cell.unwrap_or("-".into()))
                .collect()
        };
        let mut ranked: Vec<&Compared> = self.methods.iter().collect();
        ranked.sort_by_key(|compared| compared.rank);
        let header = ["method", "rank", self.rank_by.key()].into_iter().chain(others.iter().map(|metric| metric.key()));
        let header: Vec<&str> = header.chain(["seconds", "less plain's", "verdict"]).collect();
        Grid::new(&header, ranked.into_iter().chain(&self.baseline).map(row))
    }

    /// What the table comes to.
    pub(crate) fn conclusion(&self) -> String {
        let is_better = |compared: &&Compared| compared.verdict == Some(Verdict::Better);
        let better: Vec<String> =
            self.methods.iter().filter(is_better).map(|compared| compared.method.to_string()).collect();
        match &better[..] {
            [] => format!("No method is clearly better than plain in {}.", self.rank_by),
            better => format!("Better than plain in {}: {}.", self.rank_by, better.join(", ")),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.data.to_string().trim_end())?;
        writeln!(f, "Means over {} folds, with 95% intervals\n{}{}", self.folds, self.grid(), self.conclusion())
    }
}
