//! Finds the abundant rows that look rare, so that chunks can favour them.

use std::sync::Arc;

use rarebag_model::Pilot;

use crate::{
    Dispatcher, Learner, TrainError,
    chunk::Chunk,
    folds::Split,
    goal::Goal,
    job::Stream,
    levels,
    members::{self, Plan},
    recipe,
};

/// The share of draws that ignores the pilot, which bounds a drawn row's weight.
const UNIFORM_SHARE: f32 = 0.3;
/// The grade of rare rows, which are always drawn.
const RARE: u8 = u8::MAX;
/// A user's weight raises a row's chance by at most this, so that one heavy row cannot use up a chunk.
const HEAVIEST: f32 = 100.0;

/// How much each abundant row deserves to be drawn.
pub struct Focus<'a> {
    goal: &'a Goal<'a>,
    grades: Vec<u8>,
    /// The weight of abundant rows at each grade.
    masses: [f64; 256],
    /// Each grade's claim to be drawn.
    claims: [f32; 256],
}

impl<'a> Focus<'a> {
    /// Treats all abundant rows alike.
    pub fn uniform(goal: &'a Goal<'a>) -> Self {
        Self::new(goal, (0..goal.job.rows()).map(|row| if goal.is_rare(row) { RARE } else { 0 }).collect())
    }

    /// Fits a pilot, and grades every row by it.
    pub fn piloted(goal: &'a Goal<'a>, dispatcher: &mut Dispatcher) -> Result<Self, TrainError> {
        Ok(Self::graded(goal, &fit(goal, dispatcher)?))
    }

    pub fn graded(goal: &'a Goal<'a>, pilot: &Pilot) -> Self {
        let grader = pilot.grader();
        let grades = goal.job.data.table.map_batches(|batch| {
            let mut grades = grader.grades(batch.rows().len(), |feature| batch.column(feature));
            grades
                .iter_mut()
                .zip(batch.rows())
                .filter(|(_, row)| goal.is_rare(*row))
                .for_each(|(grade, _)| *grade = RARE);
            grades
        });
        tracing::debug!("graded the rows");
        Self::new(goal, grades.concat())
    }

    fn new(goal: &'a Goal<'a>, grades: Vec<u8>) -> Self {
        // Alternate rows add to different sums, since runs of one grade would wait on each other.
        let mut lanes = [[0f64; 4]; 256];
        for (row, &grade) in grades.iter().enumerate() {
            lanes[usize::from(grade)][row % 4] +=
                f64::from(goal.job.weight(row).min(HEAVIEST) / goal.job.presence(row));
        }
        let mut masses = lanes.map(|lanes| lanes.iter().sum::<f64>());
        masses[usize::from(RARE)] = 0.0;
        let looks: [f64; 256] = std::array::from_fn(|grade| Pilot::probability(grade as u8).sqrt());
        let mean = dot(&masses, |grade| looks[grade]) / dot(&masses, |_| 1.0).max(f64::MIN_POSITIVE);
        let claims = looks.map(|look| UNIFORM_SHARE + (1.0 - UNIFORM_SHARE) * (look / mean.max(1e-12)) as f32);
        Self { goal, grades, masses, claims }
    }

    /// Draws the rare rows in `folds`, and abundant ones as densely as `table_rows` from the whole table would be.
    pub fn draw(&self, folds: u16, table_rows: f64, seed: u64) -> Chunk {
        let job = self.goal.job;
        if table_rows >= self.goal.represented_abundant_rows() {
            return Chunk::whole(job, folds);
        }
        let chances = self.chances(table_rows);
        Chunk::draw(job, folds, seed, |row| chances[usize::from(self.grades[row])] * job.weight(row))
    }

    /// The chance of a row of typical weight at each grade, such that `table_rows` abundant rows are drawn.
    pub fn chances(&self, table_rows: f64) -> [f32; 256] {
        // Chances stop at 1 for each row, so masses are counted in rows of the abundant class's mean weight.
        let mass = dot(&self.masses, |_| 1.0);
        let has_weights = self.goal.job.data.weights.is_some();
        let mean_weight = if has_weights { mass / self.goal.represented_abundant_rows() } else { 1.0 };
        // The factor that reaches the count is found step by step.
        let wanted = table_rows * mean_weight;
        let mut factor = wanted / mass;
        for _ in 0..12 {
            factor *= wanted / dot(&self.masses, |grade| (factor * f64::from(self.claims[grade])).min(1.0));
        }
        let mut chances = self.claims.map(|claim| claim * (factor / mean_weight) as f32);
        chances[usize::from(RARE)] = f32::INFINITY;
        chances
    }
}

/// Fits small members to uniform chunks. Their labels reach no member and no score: a drawn row weighs one over its
/// chance, whatever set that chance.
pub fn fit(goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Pilot, TrainError> {
    let (job, recipe::Pilot { members, trees, rare_rows, abundant_rows }) = (goal.job, recipe::pilot(goal));
    let plan = Plan { learner: Learner::Boosting, trees, ratio: None, split: Split::ALL_ROWS, judge: Arc::default() };
    let chances = [abundant_rows / goal.represented_abundant_rows() as f32, rare_rows / goal.rare_rows() as f32];
    let chunk_of = |index, folds| {
        let chance = |row| chances[usize::from(goal.is_rare(row))];
        let rows = Chunk::draw(job, folds, goal.seed(Stream::Pilot, index), chance).rows;
        Chunk { weights: vec![1.0; rows.len()], rows }
    };
    // Through a level of few rows, one row's label would set its neighbours' weights, which members can see.
    let blinkered = goal.with_most_levels(levels::most_that_are_few(goal.rare_rows() / 2));
    let pilots = members::fit(&blinkered, vec![plan; members], &chunk_of, dispatcher)?;
    Ok(Pilot::new(pilots.iter().filter_map(|trained| trained.member.predictor.as_trees())))
}

fn dot(masses: &[f64; 256], value: impl Fn(usize) -> f64) -> f64 {
    masses.iter().enumerate().map(|(grade, mass)| mass * value(grade)).sum()
}
