//! Members that are linear or kernel machines, whose chunks are raw values rather than bins.

use rarebag_machine::{Examples, MachineKind, MachineLesson, MachineSettings};
use rarebag_model::Predictor;
use rarebag_numeric::hash::keyed;
use rarebag_protocol::{Outcome, Task, Work};
use serde::{Deserialize, Serialize};

use crate::{
    Dispatcher, Learner, Method, Settings, TrainError,
    chunk::Chunk,
    goal::Goal,
    job::Stream,
    members::{ChunkOf, Plan, Trained},
    resample::{cells, text_columns},
};

/// An RBF machine's time grows with the square of its rows, so a larger class is sampled down to this many.
const MOST_KERNEL_ROWS: usize = 10_000;
const USUAL_NU: f32 = 0.05;

/// The options of logistic regression and the SVMs. `None` takes the usual value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MachineOptions {
    /// `C`, the cost of an error against the penalty on the coefficients; usually 1.
    pub cost: Option<f32>,
    /// The RBF kernel's `gamma`; usually one over the total variance of the standardised inputs.
    pub gamma: Option<f32>,
    /// The share of rows that may lie outside a one-class SVM's boundary; usually 0.05.
    pub nu: Option<f32>,
}

impl MachineOptions {
    /// Those of the options that the method and learner of `settings` use.
    pub(crate) fn used_by(self, settings: &Settings) -> Self {
        match kind(settings, settings.learner.unwrap_or(Learner::Boosting)) {
            None => Self::default(),
            Some(MachineKind::OneClass { .. }) => Self { cost: None, ..self },
            Some(MachineKind::RbfSvm) => Self { nu: None, ..self },
            Some(MachineKind::Logistic | MachineKind::LinearSvm) => Self { cost: self.cost, ..Self::default() },
        }
    }

    pub(crate) fn check(self, settings: &Settings, is_regression: bool) -> Result<(), TrainError> {
        let (used, refuse) = (self.used_by(settings), TrainError::refuse);
        let is_machine = settings.learner.is_some_and(|learner| kind(settings, learner).is_some());
        refuse(is_machine && is_regression, "--learner", "must be one of the tree learners in regression")?;
        refuse(self.cost != used.cost, "--cost", "applies only to `--learner logistic`, `svm` and `linear-svm`")?;
        refuse(self.gamma != used.gamma, "--gamma", "applies only to `--learner svm` and `--method one-class`")?;
        refuse(self.nu != used.nu, "--nu", "applies only to `--method one-class`")?;
        let outside = |value: Option<f32>, most: f32| value.is_some_and(|value| !(1e-6..=most).contains(&value));
        refuse(outside(self.cost, 1e6), "--cost", "must be from 0.000001 to 1000000")?;
        refuse(outside(self.gamma, 1e6), "--gamma", "must be from 0.000001 to 1000000")?;
        refuse(outside(self.nu, 1.0), "--nu", "must be from 0.000001 to 1")
    }

    pub(crate) fn nu(self) -> f32 {
        self.nu.unwrap_or(USUAL_NU)
    }
}

/// The machine that a learner fits, unless it grows trees.
pub fn kind(settings: &Settings, learner: Learner) -> Option<MachineKind> {
    match learner {
        _ if settings.method == Method::OneClass => Some(MachineKind::OneClass { nu: settings.machine.nu() }),
        Learner::Boosting if settings.method == Method::MiSvm => Some(MachineKind::RbfSvm),
        Learner::Logistic => Some(MachineKind::Logistic),
        Learner::LinearSvm => Some(MachineKind::LinearSvm),
        Learner::Svm => Some(MachineKind::RbfSvm),
        Learner::Boosting | Learner::Tree | Learner::Forest | Learner::ExtraTrees => None,
    }
}

/// As [`crate::members::fit`].
pub fn fit(
    goal: &Goal,
    plans: Vec<Plan>,
    chunk_of: ChunkOf,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Trained>, TrainError> {
    let (data, settings) = (goal.job.data, goal.job.settings);
    let kind_of = |index: usize| kind(settings, plans[index].learner).expect("a wave is all trees or all machines");
    let draw = |index: usize| {
        let is_linear = matches!(kind_of(index), MachineKind::Logistic | MachineKind::LinearSvm);
        let most = if is_linear { usize::MAX } else { MOST_KERNEL_ROWS };
        tidy(goal, &chunk_of(index, plans[index].split.fit), most, goal.seed(Stream::Tasks, index))
    };
    let counts: Vec<_> = (0..plans.len()).map(|index| goal.count(&draw(index))).collect();
    if counts.contains(&(0, 0)) {
        return Err(goal.job.cannot_hold_out());
    }
    let outcomes = dispatcher.run_wave(plans.len(), &|index| {
        let (chunk, MachineOptions { cost, gamma, .. }) = (draw(index), settings.machine);
        let rare = chunk.iter().map(|(row, _)| goal.is_rare(row)).collect();
        let lesson = MachineLesson {
            settings: MachineSettings { kind: kind_of(index), cost: cost.unwrap_or(1.0), gamma },
            text: text_columns(data),
            fit: Examples { cells: cells(data, &chunk.rows), rare, weights: chunk.weights },
            judge: cells(data, &plans[index].judge.rows),
        };
        Task { seed: goal.seed(Stream::Tasks, index), work: Work::Machine(lesson) }
    })?;
    let trained = outcomes.into_iter().zip(plans).zip(counts).map(|((outcome, plan), counts)| match outcome {
        Outcome::Machine { machine, judged }
            if machine.is_valid(data.table.width()) && judged.len() == plan.judge.rows.len() =>
        {
            Ok(Trained { member: plan.member(counts, Predictor::Machine(machine)), judged, plan })
        }
        _ => Err(TrainError::Misfit),
    });
    trained.collect()
}

/// The chunk in order, with a repeated row as one heavier row, and each class sampled down to `most` rows of the same
/// total weight.
fn tidy(goal: &Goal, chunk: &Chunk, most: usize, seed: u64) -> Chunk {
    let mut rows: Vec<(usize, f32)> = chunk.iter().collect();
    rows.sort_by_key(|&(row, _)| row);
    let merged = rows.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|copy| copy.1).sum()));
    let mut sides: [Vec<(usize, f32)>; 2] = merged.partition(|&(row, _)| goal.is_rare(row)).into();
    for side in sides.iter_mut().filter(|side| side.len() > most) {
        let total = |side: &[(usize, f32)]| side.iter().map(|&(_, weight)| f64::from(weight)).sum::<f64>();
        let whole = total(side);
        side.sort_by_cached_key(|&(row, _)| keyed(seed, row as u64));
        side.truncate(most);
        let scale = (whole / total(side)) as f32;
        side.iter_mut().for_each(|(_, weight)| *weight *= scale);
    }
    let mut rows = sides.concat();
    rows.sort_by_key(|&(row, _)| row);
    let (rows, weights) = rows.into_iter().map(|(row, weight)| (row as u32, weight)).unzip();
    Chunk { rows, weights }
}
