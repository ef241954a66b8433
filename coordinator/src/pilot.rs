//! Finds the abundant rows that look rare, so that chunks can favour them.

use std::sync::Arc;

use rarebag_model::TreeScorer;
use rarebag_numeric::math::sigmoid;
use rarebag_tree::BLOCK_ROWS;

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
/// Grades per unit of log-odds, and the grade of even odds.
const GRADING: (f64, f64) = (8.0, 160.0);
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

    /// Fits small members to uniform chunks, and grades every row by them. Their labels reach no member and no score:
    /// a drawn row weighs one over its chance, whatever set that chance.
    pub fn piloted(goal: &'a Goal<'a>, dispatcher: &mut Dispatcher) -> Result<Self, TrainError> {
        let (job, recipe::Pilot { members, trees, rare_rows, abundant_rows }) = (goal.job, recipe::pilot(goal));
        let plan =
            Plan { learner: Learner::Boosting, trees, ratio: None, split: Split::ALL_ROWS, judge: Arc::default() };
        let chances = [abundant_rows / goal.abundant_rows() as f32, rare_rows / goal.rare_rows() as f32];
        let chunk_of = |index, folds| {
            let chance = |row| chances[usize::from(goal.is_rare(row))];
            let rows = Chunk::draw(job, folds, goal.seed(Stream::Pilot, index), chance).rows;
            Chunk { weights: vec![1.0; rows.len()], rows }
        };
        // Through a level of few rows, one row's label would set its neighbours' weights, which members can see.
        let blinkered = goal.with_most_levels(levels::most_that_are_few(goal.rare_rows() / 2));
        let pilots = members::fit(&blinkered, vec![plan; members], &chunk_of, dispatcher)?;
        let scorer = TreeScorer::new(&pilots.iter().filter_map(|p| p.member.predictor.as_trees()).collect::<Vec<_>>());
        let grades = job.data.table.map_batches(|batch| {
            let (mut block, mut grades) = (scorer.block(BLOCK_ROWS), Vec::with_capacity(batch.rows().len()));
            for start in (0..batch.rows().len()).step_by(BLOCK_ROWS) {
                let count = BLOCK_ROWS.min(batch.rows().len() - start);
                scorer.load(&mut block, count, |feature| &batch.column(feature)[start..start + count]);
                let (mut sums, mut outputs) = ([GRADING.1; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
                for member in 0..members {
                    scorer.score(member, &mut block, &mut outputs[..count]);
                    sums.iter_mut()
                        .zip(outputs)
                        .for_each(|(sum, output)| *sum += output * (GRADING.0 / members as f64));
                }
                let grade =
                    |(sum, row): (&f64, usize)| if goal.is_rare(row) { RARE } else { (*sum as u8).min(RARE - 1) };
                grades.extend(sums[..count].iter().zip(batch.rows().start + start..).map(grade));
            }
            grades
        });
        tracing::debug!("graded the rows");
        Ok(Self::new(goal, grades.concat()))
    }

    fn new(goal: &'a Goal<'a>, grades: Vec<u8>) -> Self {
        // Alternate rows add to different sums, since runs of one grade would wait on each other.
        let mut lanes = [[0f64; 4]; 256];
        for (row, &grade) in grades.iter().enumerate() {
            lanes[usize::from(grade)][row % 4] += f64::from(goal.job.weight(row).min(HEAVIEST));
        }
        let mut masses = lanes.map(|lanes| lanes.iter().sum::<f64>());
        masses[usize::from(RARE)] = 0.0;
        let looks: [f64; 256] = std::array::from_fn(|grade| sigmoid((grade as f64 - GRADING.1) / GRADING.0).sqrt());
        let mean = dot(&masses, |grade| looks[grade]) / dot(&masses, |_| 1.0).max(f64::MIN_POSITIVE);
        let claims = looks.map(|look| UNIFORM_SHARE + (1.0 - UNIFORM_SHARE) * (look / mean.max(1e-12)) as f32);
        Self { goal, grades, masses, claims }
    }

    /// Draws the rare rows in `folds`, and abundant ones as densely as `table_rows` from the whole table would be.
    pub fn draw(&self, folds: u16, table_rows: f64, seed: u64) -> Chunk {
        let job = self.goal.job;
        if table_rows >= self.goal.abundant_rows() as f64 {
            return Chunk::whole(job, folds);
        }
        // Chances stop at 1, so the factor that reaches the count is found step by step.
        let mut factor = table_rows / dot(&self.masses, |_| 1.0);
        for _ in 0..12 {
            factor *= table_rows / dot(&self.masses, |grade| (factor * f64::from(self.claims[grade])).min(1.0));
        }
        let mut chances = self.claims.map(|claim| claim * factor as f32);
        chances[usize::from(RARE)] = f32::INFINITY;
        Chunk::draw(job, folds, seed, |row| chances[usize::from(self.grades[row])] * job.weight(row))
    }
}

fn dot(masses: &[f64; 256], value: impl Fn(usize) -> f64) -> f64 {
    masses.iter().enumerate().map(|(grade, mass)| mass * value(grade)).sum()
}
