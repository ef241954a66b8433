//! What a coordinator asks of a worker, and the answer.

use rarebag_bags::{BagLesson, BagMachine};
use rarebag_machine::{GanLesson, Generator, Machine, MachineLesson};
use rarebag_model::Focusing;
use rarebag_table::{Errand, Impressions, Report, Share};
use rarebag_tree::{Fitted, Lesson};
use serde::{Deserialize, Serialize};

/// One unit of work. It holds everything that decides its outcome, so equal tasks have equal outcomes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Derived from the job's seed and the task's number.
    pub seed: u64,
    /// What to do.
    pub work: Work,
}

/// The kinds of task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Fit one member of trees, and score its judging rows.
    Trees(Lesson),
    /// Fit one linear or kernel member, and score its judging rows.
    Machine(MachineLesson),
    /// Fit one SVM on bags, and score its judging bags.
    Bags(Box<BagLesson>),
    /// Read a part of a table, and count its rows or draw some, by the pilot's grades if there is one.
    Scan(Box<(Errand, Option<Focusing>)>),
    /// Train one conditional GAN.
    Gan(GanLesson),
    /// Read a part of a table, and score its rows.
    Score(Box<ScoreOrder>),
}

/// What `predict` asks of a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScoreOrder {
    /// The rows.
    pub share: Share,
    /// A model file.
    #[serde(with = "serde_bytes")]
    pub model: Vec<u8>,
    /// Input columns to copy.
    pub keep: Vec<String>,
    /// How many reasons to give for each row.
    pub explain: usize,
}

/// What a worker makes of a [`ScoreOrder`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The output's rows as an Arrow stream, or nothing if there are none.
    #[serde(with = "serde_bytes")]
    pub rows: Vec<u8>,
    /// How they differ from training.
    pub impressions: Impressions,
}

/// A worker's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The answer to [`Work::Trees`].
    Trees {
        /// The member.
        fitted: Fitted,
        /// Its output on each judging row.
        judged: Vec<f32>,
    },
    /// The answer to [`Work::Machine`].
    Machine {
        /// The member.
        machine: Machine,
        /// Its output on each judging row.
        judged: Vec<f32>,
    },
    /// The answer to [`Work::Gan`].
    Gan(Generator),
    /// The answer to [`Work::Bags`].
    Bags {
        /// The machine.
        machine: BagMachine,
        /// A stand-in's score for each judging bag.
        judged: Vec<f32>,
    },
    /// The answer to [`Work::Scan`], or why this worker cannot read the part. The coordinator may still be able to.
    Scan(Result<Box<Report>, String>),
    /// The same for [`Work::Score`].
    Score(Result<Box<Scores>, String>),
}
