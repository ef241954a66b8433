//! Ensembles' and learners' settings, chosen by rules on a table's shape. `docs/training.md` gives the reasons.

use rarebag_tree::{Growth, Loss, TreeSettings};

use crate::{Effort, Learner, goal::Goal};

/// Up to this many rows and telling rows, forests are cheap enough to stand beside the boosters by default.
const FOREST_LIMITS: (usize, f32) = (60_000, 3_000.0);

/// Above this scarcity, which is about 750 telling rows, boosted trees stay shallow.
const SCARCE: f32 = 0.45;

/// A sample of a long table holds the abundant rows of so many typical chunks.
pub const SAMPLE_CHUNKS: f64 = 2.5;

/// The small members that grade a large table's rows.
pub struct Pilot {
    pub members: usize,
    pub trees: TreeSettings,
    pub rare_rows: f32,
    pub abundant_rows: f32,
}

/// The shape of the default method's ensemble.
pub struct Ensemble {
    /// The learners, with their shares of the weight before any is fitted.
    pub learners: Vec<(Learner, f64)>,
    /// How many members each learner gets.
    pub rounds: usize,
    /// How many of them share a fold. Held-out figures come nearer to the whole ensemble's when several do.
    pub rounds_per_fold: usize,
    /// How many of the table's abundant rows each member's draw is worth; cycled.
    pub abundant_rows: Vec<f64>,
    /// The same for the rows that judge members.
    pub judging_rows: f64,
}

/// What the rules go by.
struct Shape {
    /// The rows that a head can learn from: those of its scarcer class.
    telling: f32,
    width: f32,
    /// 1 up to 150 telling rows, and falling with their square root beyond.
    scarcity: f32,
    /// From 1 to 3. Where a table is so long that reading it takes most of the time, members can afford more.
    leisure: f32,
    effort: Effort,
}

impl Shape {
    fn of(goal: &Goal) -> Self {
        let telling = match goal.loss() {
            Loss::Logistic => goal.rare_rows().min(goal.abundant_rows()).max(1) as f32,
            Loss::Squared => goal.job.rows() as f32 / 4.0,
        };
        Self::new(telling, goal.job.represented_rows(), goal.job.data.table.width(), goal.job.settings.effort)
    }

    fn new(telling: f32, rows: f64, width: usize, effort: Effort) -> Self {
        let leisure = (rows as f32 / (100.0 * telling + 500_000.0)).clamp(1.0, 3.0);
        Self { telling, width: width.max(1) as f32, scarcity: (150.0 / telling).sqrt().min(1.0), leisure, effort }
    }

    /// The abundant rows in a typical chunk.
    fn middle(&self, rare_rows: f64, loss: Loss) -> f64 {
        let (per_rare, floor) = self.effort.pick((2.0, 4_000.0), (4.0, 15_000.0), (8.0, 40_000.0));
        // Ordinary targets tell nearly as much as rare ones.
        f64::from(self.leisure) * (rare_rows * per_rare + if loss == Loss::Squared { floor * 20.0 } else { floor })
    }
}

/// The abundant rows in a typical chunk of the default method, for a table of two classes.
pub fn abundant_per_chunk(rare_rows: f64, rows: f64, effort: Effort) -> f64 {
    Shape::new(rare_rows.max(1.0) as f32, rows, 1, effort).middle(rare_rows, Loss::Logistic)
}

pub fn pilot(goal: &Goal) -> Pilot {
    let shape = Shape::of(goal);
    let rare_rows = (goal.rare_rows() as f32).min(shape.effort.pick(800.0, 1500.0, 4000.0));
    let (trees, learning_rate) = shape.effort.pick((8, 0.6), (16, 0.4), (32, 0.3));
    let trees = TreeSettings {
        loss: Loss::Logistic,
        growth: Growth::Boosting { learning_rate, patience: u32::MAX },
        trees,
        depth: 5,
        leaves: 12,
        column_share: 0.5,
        row_share: 0.5,
        shrinkage: 1.0,
    };
    Pilot { members: 2, trees, rare_rows, abundant_rows: (rare_rows * 3.0).max(2000.0) }
}

pub fn ensemble(goal: &Goal) -> Ensemble {
    let (shape, rows) = (Shape::of(goal), goal.job.rows());
    let small = rows <= FOREST_LIMITS.0 && shape.telling <= FOREST_LIMITS.1;
    let mut learners = vec![(Learner::Boosting, 0.5)];
    if shape.effort.pick(small && rows <= FOREST_LIMITS.0 / 4, small, true) {
        learners.push((Learner::ExtraTrees, 0.7));
    }
    // With few rare rows every fold must judge, and members differ enough to gain from being many.
    let (fewest, most) = shape.effort.pick((2.0, 5.0), (4.0, 10.0), (8.0, 20.0));
    // Members that all took the whole of a sample would be too alike.
    let at_hand = if goal.job.sample.is_some() { goal.abundant_rows() as f64 / SAMPLE_CHUNKS } else { f64::INFINITY };
    let middle = shape.middle(goal.rare_rows() as f64, goal.loss()).min(at_hand);
    Ensemble {
        learners,
        rounds: (most * shape.scarcity).round().max(fewest) as usize,
        rounds_per_fold: if shape.telling > FOREST_LIMITS.1 { 2 } else { 1 },
        abundant_rows: vec![middle * 1.25, middle * 0.8],
        judging_rows: middle * 2.0 + 20_000.0,
    }
}

/// One member's settings, for a chunk of about `rows` rows.
pub fn trees(goal: &Goal, learner: Learner, rows: f64) -> TreeSettings {
    let shape = Shape::of(goal);
    let forest = TreeSettings {
        loss: goal.loss(),
        growth: Growth::Forest,
        trees: (shape.effort.pick(12.0, 24.0, 36.0) * shape.scarcity.max(0.3)) as u32,
        depth: 24,
        leaves: 4096,
        column_share: (2.5 / shape.width.sqrt()).min(1.0),
        row_share: 0.63,
        shrinkage: 0.7,
    };
    match learner {
        Learner::Boosting => boosting(&shape, goal.loss(), rows as f32),
        Learner::Tree => {
            TreeSettings { trees: 1, depth: 12, column_share: 1.0, row_share: 1.0, shrinkage: 8.0, ..forest }
        }
        Learner::Forest | Learner::Logistic | Learner::Svm | Learner::LinearSvm => forest,
        Learner::ExtraTrees => TreeSettings { growth: Growth::ExtraTrees, row_share: 1.0, ..forest },
    }
}

fn boosting(shape: &Shape, loss: Loss, rows: f32) -> TreeSettings {
    let Shape { telling, width, scarcity, leisure, .. } = *shape;
    let rate = (0.05 * (telling / 100.0).sqrt().sqrt()).clamp(0.05, 0.2) / leisure.sqrt();
    let (learning_rate, trees, patience) =
        shape.effort.pick((rate + 0.08, 80, 16), (rate, 400, 40), (rate * 0.7, 1200, 64));
    let drawn = ((1.5 * telling).min(0.1 * telling + 16_000.0) + 1000.0) * leisure.sqrt();
    // A slower rate grows more trees, so they are smaller, and cost no more to score.
    let leaves = (shape.effort.pick(48.0, 64.0, 96.0) / leisure).min(rows / 200.0).max(16.0);
    TreeSettings {
        loss,
        growth: Growth::Boosting { learning_rate, patience },
        trees,
        depth: if scarcity > SCARCE { 6 } else { shape.effort.pick(10, 12, 14) },
        leaves: if scarcity > SCARCE { 24 } else { leaves as u32 },
        // Eight columns cost a histogram no more than one, and thousands repeat each other.
        column_share: (8.0 / width).clamp(0.5, 0.7).min(8.0 / width.sqrt()),
        row_share: (drawn * shape.effort.pick(0.9, 1.0, 1.4) / rows).min((1.5 * telling / rows).clamp(0.25, 0.6)),
        shrinkage: (2.0 * scarcity * scarcity).max(0.5),
    }
}

/// As [`trees`], for a member that grows a fixed number of trees.
pub fn unstopped(goal: &Goal, learner: Learner, rows: usize) -> TreeSettings {
    let mut settings = trees(goal, learner, rows as f64);
    if let Growth::Boosting { patience, .. } = &mut settings.growth {
        (*patience, settings.row_share) = (u32::MAX, settings.row_share * 2.0);
        settings.trees = goal.job.settings.effort.pick(48, 128, 320);
    }
    settings
}

/// As [`trees`], for a model's only member, which gets no help from others.
pub fn alone(goal: &Goal, learner: Learner) -> TreeSettings {
    let settings = trees(goal, learner, goal.job.rows() as f64);
    match learner {
        Learner::Forest | Learner::ExtraTrees => {
            TreeSettings { trees: goal.job.settings.effort.pick(32, 100, 400), ..settings }
        }
        _ => TreeSettings { row_share: (settings.row_share * 2.0).min(1.0), ..settings },
    }
}
