//! Training on bags. A dataset of bags has one summary row for each, so every method, split and metric already counts
//! bags. This module adds the SVMs that read the rows themselves.

mod blend;
mod chunks;
mod detectors;

use rarebag_bags::{Sharing, TaskTree};
use rarebag_model::Detector;
use rarebag_table::{Dataset, Target};
use serde::{Deserialize, Serialize};

use self::detectors::Kind;
use crate::{Dispatcher, Method, Settings, TrainError, goal::Goal, merge::Fit};

/// The options of the SVMs on bags. `None` leaves a choice to inner validation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BagOptions {
    /// The tasks' tree, as in `(fox,tiger),elephant`.
    pub task_tree: Option<String>,
    /// How much the tasks share.
    pub sharing: Option<Sharing>,
    /// Whether a rare bag's other rows count under both labels, weighted by their similarity to each class.
    pub similarity_weights: bool,
}

impl BagOptions {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    fn tree(&self, tasks: &[String]) -> Result<Option<TaskTree>, TrainError> {
        let tree = self.task_tree.as_ref().map(|text| TaskTree::parse(text, tasks));
        tree.transpose().map_err(|reason| TrainError::Flag { flag: "--task-tree", reason })
    }
}

/// Whether these settings fit SVMs on bags, given bags of two classes. A user who picks the default's learner, or how
/// its members are merged, gets just that on the summaries.
pub(crate) fn fits_detectors(settings: &Settings) -> bool {
    let is_untouched = settings.learner.is_none() && settings.weigh_by.is_none() && settings.combine.is_none();
    settings.method == Method::MiSvm || settings.method == Method::Focused && is_untouched
}

pub(crate) fn check(data: &Dataset, settings: &Settings) -> Result<(), TrainError> {
    let (options, refuse) = (&settings.bags, TrainError::refuse);
    let has_two = matches!(&data.target, Target::Classes { names, .. } if names.len() == 2);
    let is_possible = data.bags.is_some() && has_two;
    refuse(settings.method == Method::MiSvm && !is_possible, "--method", NEEDS_BAGS)?;
    let tasks = data.bags.as_ref().map_or(&[][..], |bags| bags.schema.tasks());
    let given = [
        ("--similarity-weights", options.similarity_weights, false),
        ("--sharing", options.sharing.is_some(), true),
        ("--task-tree", options.task_tree.is_some(), true),
    ];
    for (flag, _, needs_tasks) in given.into_iter().filter(|option| option.1) {
        refuse(!is_possible, flag, "needs --bag and a label with two classes")?;
        refuse(!fits_detectors(settings), flag, "applies only to `mi-svm`, and to the default with its own learners")?;
        refuse(needs_tasks && tasks.is_empty(), flag, "needs --tasks, with two tasks or more")?;
    }
    refuse(options.sharing.is_some_and(|sharing| !sharing.is_valid()), "--sharing", "must add up to 1 at most")?;
    options.tree(tasks).map(drop)
}

pub(crate) const NEEDS_BAGS: &str = "`mi-svm` needs --bag and a label with two classes";

/// Fits the head of a model of two classes, and the detectors whose scores its members read.
pub(crate) fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<(Fit, Vec<Detector>), TrainError> {
    let settings = goal.job.settings;
    let Some(bags) = goal.job.data.bags.as_deref().filter(|_| fits_detectors(settings)) else {
        return Ok((settings.method.fit(goal, dispatcher)?, Vec::new()));
    };
    let trees = (settings.method == Method::Focused).then(|| settings.method.fit(goal, dispatcher)).transpose()?;
    let kinds = if trees.is_some() { &[Kind::Instances, Kind::Set, Kind::Summary][..] } else { &[Kind::Instances] };
    let judging = chunks::judging(goal, &bags.rows, trees.as_ref());
    let found = detectors::fit(goal, bags, kinds, &judging, dispatcher)?;
    blend::blend(goal, trees, found, judging)
}
