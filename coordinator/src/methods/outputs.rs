//! Runs members that are not yet part of a model.

use rarebag_model::{Member, Predictor, TreeScorer};
use rarebag_table::Batch;
use rarebag_tree::BLOCK_ROWS;

/// Members that are all trees or all machines, compiled.
pub struct Outputs<'a> {
    members: Vec<&'a Member>,
    scorer: TreeScorer,
}

impl<'a> Outputs<'a> {
    pub fn new(members: Vec<&'a Member>) -> Self {
        let scorer = TreeScorer::new(&Vec::from_iter(members.iter().filter_map(|member| member.predictor.as_trees())));
        Self { members, scorer }
    }

    /// Each member's output on each of the batch's rows.
    pub fn on(&self, batch: &Batch) -> Vec<Vec<f32>> {
        let (rows, mut block) = (batch.rows().len(), self.scorer.block(BLOCK_ROWS));
        let mut outputs = Vec::from_iter(self.members.iter().map(|_| Vec::with_capacity(rows)));
        let mut scores = [0.0; BLOCK_ROWS];
        for start in (0..rows).step_by(BLOCK_ROWS) {
            let count = BLOCK_ROWS.min(rows - start);
            let column = |feature| &batch.column(feature)[start..start + count];
            self.scorer.load(&mut block, count, column);
            for (index, (outputs, member)) in outputs.iter_mut().zip(&self.members).enumerate() {
                match &member.predictor {
                    Predictor::Trees(_) => {
                        self.scorer.score(index, &mut block, &mut scores[..count]);
                        outputs.extend(scores[..count].iter().map(|&score| score as f32));
                    }
                    Predictor::Machine(machine) => outputs.extend(machine.score_with(count, |row, at| column(at)[row])),
                }
            }
        }
        outputs
    }
}
