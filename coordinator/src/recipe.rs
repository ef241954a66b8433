//! Learners' settings, chosen by rules on a table's shape. `docs/training.md` gives the evidence.

use rarebag_tree::{Growth, Loss, TreeSettings};

use crate::{Effort, Learner, goal::Goal, knob};

/// The small members that grade a large table's rows.
pub struct Pilot {
    pub members: usize,
    pub trees: TreeSettings,
    pub rare_rows: f32,
    pub abundant_rows: f32,
}

/// The shape of the default method's ensemble.
pub struct Ensemble {
    /// The learners that each fold gets, with their shares of the weight before any is fitted.
    pub learners: Vec<(Learner, f64)>,
    /// How many folds get members.
    pub folds: usize,
    /// How many of the table's abundant rows each member's draw is worth; cycled.
    pub abundant_rows: Vec<f64>,
    /// The same for the rows that judge members.
    pub judging_rows: f64,
}

/// The rows that a head can learn from: those of its scarcer class.
fn telling_rows(goal: &Goal) -> f32 {
    match goal.loss() {
        Loss::Logistic => goal.rare_rows().min(goal.abundant_rows()).max(1) as f32,
        Loss::Squared => goal.job.rows() as f32 / 4.0,
    }
}

pub fn pilot(goal: &Goal) -> Pilot {
    let rare_rows = (goal.rare_rows() as f32).min(knob("PRARE", 1500.0));
    let trees = TreeSettings {
        loss: Loss::Logistic,
        growth: Growth::Boosting { learning_rate: knob("PLR", 0.4), patience: u32::MAX },
        trees: knob("PTREES", 16.0) as u32,
        depth: 5,
        leaves: knob("PLEAVES", 12.0) as u32,
        column_share: 0.5,
        row_share: 0.5,
        shrinkage: 1.0,
    };
    Pilot { members: knob("PMEM", 2.0) as usize, trees, rare_rows, abundant_rows: (rare_rows * 3.0).max(2000.0) }
}

pub fn ensemble(goal: &Goal) -> Ensemble {
    let rare = goal.rare_rows() as f64;
    let small = goal.job.rows() < knob("SMALL", 20000.0) as usize;
    let mut learners = vec![(Learner::Boosting, f64::from(knob("BSHARE", 0.5)))];
    if knob("ET", if small { 1.0 } else { 0.0 }) > 0.0 {
        learners.push((Learner::ExtraTrees, f64::from(knob("ESHARE", 0.7))));
    }
    if knob("RF", 0.0) > 0.0 {
        learners.push((Learner::Forest, f64::from(knob("RF", 0.0))));
    }
    let middle = (rare * f64::from(knob("RATIO", 3.0)) + f64::from(knob("FLOOR", 15000.0))).max(1.0);
    Ensemble {
        learners,
        folds: knob("FOLDS", if small { 10.0 } else { 4.0 }) as usize,
        abundant_rows: vec![middle * 1.3, middle * 0.75],
        judging_rows: (middle * 2.0).max(40_000.0),
    }
}

/// One member's settings, for a chunk of about `rows` rows.
pub fn trees(goal: &Goal, learner: Learner, rows: f64) -> TreeSettings {
    let (telling, _effort): (f32, Effort) = (telling_rows(goal), goal.job.settings.effort);
    let width = goal.job.data.table.width().max(1) as f32;
    let forest = TreeSettings {
        loss: goal.loss(),
        growth: Growth::Forest,
        trees: knob("FTREES", 24.0) as u32,
        depth: knob("FDEPTH", 24.0) as u32,
        leaves: u32::MAX,
        column_share: (knob("FCOL", 1.5) / width.sqrt()).min(1.0),
        row_share: 0.63,
        shrinkage: knob("FSHRINK", 1.0),
    };
    match learner {
        Learner::Boosting => TreeSettings {
            growth: Growth::Boosting {
                learning_rate: knob("LR", 1.0) * (0.05 * (telling / 100.0).sqrt().sqrt()).clamp(0.05, 0.2),
                patience: knob("PAT", 40.0) as u32,
            },
            trees: knob("TREES", 400.0) as u32,
            depth: knob("DEPTH", 7.0) as u32,
            leaves: knob("LEAVES", 32.0) as u32,
            column_share: knob("COL", 0.5),
            row_share: ((knob("DRAW", 1.0) * telling + knob("DRAW0", 1000.0)) / rows as f32).min(knob("ROWS", 0.3)),
            shrinkage: knob("L2", 1.0),
            ..forest
        },
        Learner::Tree => {
            TreeSettings { trees: 1, depth: 12, column_share: 1.0, row_share: 1.0, shrinkage: 8.0, ..forest }
        }
        Learner::Forest | Learner::Logistic | Learner::Svm | Learner::LinearSvm => forest,
        Learner::ExtraTrees => TreeSettings { growth: Growth::ExtraTrees, row_share: knob("EROWS", 1.0), ..forest },
    }
}

/// As [`trees`], for a member that grows a fixed number of trees.
pub fn unstopped(goal: &Goal, learner: Learner, rows: usize) -> TreeSettings {
    let mut settings = trees(goal, learner, rows as f64);
    if let Growth::Boosting { patience, .. } = &mut settings.growth {
        (*patience, settings.trees, settings.row_share) = (u32::MAX, 128, settings.row_share.max(0.5));
    }
    settings
}

/// As [`trees`], for a model's only member, which gets no help from others.
pub fn alone(goal: &Goal, learner: Learner) -> TreeSettings {
    let settings = trees(goal, learner, goal.job.rows() as f64);
    match learner {
        Learner::Forest | Learner::ExtraTrees => TreeSettings { trees: settings.trees * 4, ..settings },
        _ => settings,
    }
}
