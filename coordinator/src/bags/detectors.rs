//! Plans the SVMs on bags, one task each.

use rarebag_bags::{BagLesson, BagRows, BagSettings, InnerSplit, Pooling, SET_ROWS};
use rarebag_model::Detector;
use rarebag_protocol::{Outcome, Task, Work};
use rarebag_table::Bags;

use super::chunks::{self, BagChunk, Judging};
use crate::{Dispatcher, Effort, Learner, Method, Ratio, TrainError, folds::Split, goal::Goal, job::Stream};

const COSTS: [f32; 3] = [1.0, 10.0, 100.0];
/// With fewer rare bags, validation picks the default's costs no better than the middle one does.
const FEWEST_TO_TUNE: usize = 200;
/// Abundant bags weigh at most so many times what the rare ones do, or a hinge loss learns to call all abundant.
const MOST_IMBALANCE: f32 = 3.0;
/// Detectors' chunks take seeds past those of any trees.
const FIRST_SEED: usize = crate::MAX_MEMBERS;

/// What a detector looks at.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Kind {
    /// A bag's best row.
    #[strum(to_string = "mi-svm")]
    Instances,
    /// All its rows.
    #[strum(to_string = "set-svm")]
    Set,
    /// Its summary.
    #[strum(to_string = "summary-svm")]
    Summary,
}

/// A fitted detector.
pub struct Found {
    pub kind: Kind,
    pub detector: Detector,
    /// The rare and abundant bags in its chunk.
    pub counts: (usize, usize),
    pub ratio: Option<Ratio>,
    /// A stand-in's score for each judging bag.
    pub judged: Vec<f32>,
}

struct Plan<'a> {
    kind: Kind,
    source: &'a BagRows,
    ratio: Option<Ratio>,
    chunk: BagChunk,
}

pub fn fit(
    goal: &Goal,
    bags: &Bags,
    kinds: &[Kind],
    judging: &Judging,
    dispatcher: &mut Dispatcher,
) -> Result<Vec<Found>, TrainError> {
    let statistics = bags.schema.bagging.as_ref().map_or(&[][..], |bagging| &bagging.statistics);
    let summaries = kinds.contains(&Kind::Summary).then(|| bags.rows.summarised(statistics));
    let mut plans = Vec::new();
    for &kind in kinds {
        let source = summaries.as_ref().filter(|_| kind == Kind::Summary).unwrap_or(&bags.rows);
        for ratio in ratios(goal, kind, source) {
            let (per_rare, seed) =
                (ratio.map(Ratio::abundant_per_rare), goal.seed(Stream::Chunks, FIRST_SEED + plans.len()));
            plans.push(Plan {
                kind,
                source,
                ratio,
                chunk: chunks::draw(goal, source, most_rows(kind), per_rare, seed),
            });
        }
    }
    let tree = goal.job.settings.bags.tree(bags.schema.tasks())?;
    let outcomes = dispatcher.run_wave(plans.len(), &|index| {
        let mut lesson = lesson(goal, bags, &plans[index], judging);
        lesson.settings.tree.clone_from(&tree);
        Task { seed: goal.seed(Stream::Tasks, FIRST_SEED + index), work: Work::Bags(Box::new(lesson)) }
    })?;
    let found = outcomes.into_iter().zip(&plans).map(|(outcome, Plan { kind, source, ratio, chunk })| match outcome {
        Outcome::Bags { machine, judged }
            if machine.is_valid(source.cells.ncols(), bags.schema.tasks().len().max(1))
                && judged.len() == judging.bags.rows.len() =>
        {
            let rare = chunk.bags.iter().filter(|&&bag| goal.is_rare(bag)).count();
            let detector = Detector { reads_summary: *kind == Kind::Summary, machine };
            Ok(Found { kind: *kind, detector, counts: (rare, chunk.bags.len() - rare), ratio: *ratio, judged })
        }
        _ => Err(TrainError::Misfit),
    });
    found.collect()
}

fn most_rows(kind: Kind) -> usize {
    if kind == Kind::Set { SET_ROWS } else { usize::MAX }
}

/// One for each detector of a kind. In the default method, `--ratios` and `--members` shape the trees alone.
fn ratios(goal: &Goal, kind: Kind, source: &BagRows) -> Vec<Option<Ratio>> {
    let (settings, is_whole) = (goal.job.settings, chunks::all_fit(source, most_rows(kind)));
    let usual = if is_whole { 1 } else { settings.effort.pick(2, 4, 8) };
    match (&settings.method, &settings.ratios) {
        (Method::MiSvm, Some(given)) => {
            given.iter().copied().map(Some).cycle().take(settings.members.unwrap_or(usual.max(given.len()))).collect()
        }
        (Method::MiSvm, None) => vec![None; settings.members.unwrap_or(usual)],
        _ if kind == Kind::Instances => vec![None; usual.div_ceil(2)],
        // These see little of a large table, and of its summaries the trees see all.
        _ => vec![
            None;
            usize::from(is_whole || goal.rare_rows() < FEWEST_TO_TUNE || settings.effort == Effort::Thorough)
        ],
    }
}

fn lesson(goal: &Goal, bags: &Bags, plan: &Plan, judging: &Judging) -> BagLesson {
    let (job, settings, &Plan { kind, source, ref chunk, .. }) = (goal.job, goal.job.settings, plan);
    let has_tasks = !bags.schema.tasks().is_empty();
    let tunes = settings.method == Method::MiSvm
        || kind == Kind::Instances && has_tasks
        || goal.rare_rows() >= FEWEST_TO_TUNE && chunks::all_fit(source, SET_ROWS);
    let rare: Vec<bool> = chunk.bags.iter().map(|&bag| goal.is_rare(bag)).collect();
    let total =
        |side: bool| chunk.bags.iter().filter(|&&bag| goal.is_rare(bag) == side).map(|&bag| job.weight(bag)).sum();
    let (rare_total, abundant_total): (f32, f32) = (total(true), total(false));
    let discount = (MOST_IMBALANCE * rare_total / abundant_total).clamp(1e-6, 1.0);
    let within = |folds: u16| chunk.bags.iter().map(|&bag| job.folds.holds(folds, bag)).collect();
    let split = |(split, judges): &(Split, Vec<usize>)| InnerSplit {
        fit: within(split.fit),
        held: within(split.judged),
        judge: source.select(judges, &|_| most_rows(kind)),
    };
    BagLesson {
        settings: BagSettings {
            pooling: if kind == Kind::Set { Pooling::Set } else { Pooling::Best },
            is_linear: settings.learner == Some(Learner::LinearSvm),
            costs: settings.machine.cost.map_or(if tunes { COSTS.into() } else { vec![COSTS[1]] }, |cost| vec![cost]),
            gamma: settings.machine.gamma,
            // Summing over rows blurs a kernel, and a summary's three columns for each of theirs move together.
            sharpness: match kind {
                Kind::Instances => 1.0,
                Kind::Set => 2.0,
                Kind::Summary => 0.5,
            },
            weighs_others: settings.bags.similarity_weights && kind == Kind::Instances,
            tasks: bags.schema.tasks().len().max(1),
            tree: None,
            sharing: settings.bags.sharing,
        },
        text: if kind == Kind::Summary { vec![false; source.cells.ncols()] } else { bags.schema.text_features() },
        bags: source.select(&chunk.bags, &|bag| chunk.most_rows[usize::from(goal.is_rare(bag))]),
        weights: chunk
            .bags
            .iter()
            .zip(&rare)
            .map(|(&bag, &rare)| job.weight(bag) * if rare { 1.0 } else { discount })
            .collect(),
        rare,
        splits: judging.splits.iter().map(split).collect(),
    }
}
