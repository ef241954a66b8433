//! Small members that grade rows by how rare they look.

use rarebag_numeric::math::sigmoid;
use rarebag_tree::{BLOCK_ROWS, Tree};
use serde::{Deserialize, Serialize};

use crate::{TreeScorer, Trees};

/// Grades per unit of log-odds, and the grade of even odds.
const GRADING: (f64, f64) = (8.0, 160.0);

/// Members whose mean log-odds gives a row its grade, from 0 to 254.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pilot {
    /// Each with its trees beside it, since a member's own serialised form leaves them out.
    members: Vec<(Trees, Vec<Tree<f32>>)>,
}

/// A [`Pilot`] that is ready to score.
pub struct PilotGrader {
    scorer: TreeScorer,
    members: usize,
}

/// Gives rows their chances to be drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Focusing {
    /// What grades them.
    pub pilot: Pilot,
    /// One for each grade.
    pub chances: Vec<f32>,
}

impl Pilot {
    /// A pilot of these members.
    pub fn new<'a>(members: impl Iterator<Item = &'a Trees>) -> Self {
        let split = |member: &Trees| (Trees { trees: Vec::new(), ..member.clone() }, member.trees.clone());
        Self { members: members.map(split).collect() }
    }

    /// The probability that a grade stands for.
    pub fn probability(grade: u8) -> f64 {
        sigmoid((f64::from(grade) - GRADING.1) / GRADING.0)
    }

    /// Marks which of `width` features it looks at.
    pub fn features(&self, width: usize) -> Vec<bool> {
        let mut used = vec![false; width];
        self.members.iter().flat_map(|(member, _)| &member.inputs).for_each(|input| used[input.feature()] = true);
        used
    }

    /// Compiles the members.
    pub fn grader(&self) -> PilotGrader {
        let whole = |(member, trees): &(Trees, Vec<_>)| Trees { trees: trees.clone(), ..member.clone() };
        let members = Vec::from_iter(self.members.iter().map(whole));
        PilotGrader { scorer: TreeScorer::new(&Vec::from_iter(&members)), members: members.len() }
    }
}

impl PilotGrader {
    /// The grades of `rows` rows, of which `feature` gives each feature's cells.
    pub fn grades<'a>(&self, rows: usize, feature: impl Fn(usize) -> &'a [f32]) -> Vec<u8> {
        let (mut block, mut grades) = (self.scorer.block(BLOCK_ROWS), Vec::with_capacity(rows));
        let scale = GRADING.0 / self.members as f64;
        for start in (0..rows).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(rows - start);
            self.scorer.load(&mut block, count, |index| &feature(index)[start..start + count]);
            let (mut sums, mut outputs) = ([GRADING.1; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
            for member in 0..self.members {
                self.scorer.score(member, &mut block, &mut outputs[..count]);
                sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += output * scale);
            }
            grades.extend(sums[..count].iter().map(|&sum| (sum as u8).min(u8::MAX - 1)));
        }
        grades
    }
}

impl Focusing {
    /// What a scan of a table calls for the chances of each block's rows.
    pub fn grader(&self) -> impl Fn(usize, &[&[f32]]) -> Vec<f32> + Sync {
        let grader = self.pilot.grader();
        move |rows, features| {
            let grades = grader.grades(rows, |index| features[index]);
            grades.into_iter().map(|grade| self.chances[usize::from(grade)]).collect()
        }
    }
}
