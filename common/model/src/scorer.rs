//! From feature values to probabilities.

use rarebag_machine::Machine;
use rarebag_table::Table;
use rarebag_tree::BLOCK_ROWS;

use crate::{Model, Objective, Predictor, TreeScorer};

/// A model, compiled for scoring. A row's result does not depend on the rows scored with it.
pub struct Scorer<M> {
    model: M,
    trees: TreeScorer,
}

impl<M: std::borrow::Borrow<Model> + Sync> Scorer<M> {
    /// Compiles a model, owned or borrowed.
    pub fn new(model: M) -> Self {
        let members: Vec<_> = model.borrow().members().filter_map(|member| member.predictor.as_trees()).collect();
        let trees = TreeScorer::new(&members);
        Self { model, trees }
    }

    /// The model.
    pub fn model(&self) -> &Model {
        self.model.borrow()
    }

    /// One value per head for each row, row by row: the rare class's probability, each class's, or the target.
    pub fn predict(&self, table: &Table) -> Vec<f64> {
        table.map_batches(|batch| self.predict_rows(batch.rows().len(), |feature| batch.column(feature))).concat()
    }

    /// As [`Self::predict`], for one row with a value for every feature.
    pub fn predict_row(&self, row: &[f32]) -> Vec<f64> {
        self.predict_rows(1, |feature| &row[feature..=feature])
    }

    /// As [`Self::predict`], on this thread. `column` is asked only for the features that the model uses.
    pub fn predict_rows<'a>(&self, rows: usize, column: impl Fn(usize) -> &'a [f32]) -> Vec<f64> {
        let fisher = &self.model().fisher;
        if fisher.is_empty() {
            return self.merge_members(rows, column);
        }
        let score = |machine: &Machine| machine.score_with(rows, |row, feature| column(feature)[row]);
        let derived: Vec<Vec<f32>> = fisher.iter().map(score).collect();
        self.merge_members(rows, |at| derived.get(at).map_or_else(|| column(at - derived.len()), Vec::as_slice))
    }

    fn merge_members<'a>(&self, rows: usize, column: impl Fn(usize) -> &'a [f32]) -> Vec<f64> {
        let Model { heads, objective, .. } = self.model();
        let mut results = vec![0.0; rows * heads.len()];
        let mut block = self.trees.block(rows);
        let (mut outputs, mut sums) = (vec![0.0; rows.min(BLOCK_ROWS)], vec![0.0; rows.min(BLOCK_ROWS)]);
        for (start, results) in (0..rows).step_by(BLOCK_ROWS).zip(results.chunks_mut(BLOCK_ROWS * heads.len())) {
            let count = results.len() / heads.len();
            let cells = |feature| &column(feature)[start..start + count];
            let (outputs, sums) = (&mut outputs[..count], &mut sums[..count]);
            self.trees.load(&mut block, count, cells);
            let mut tree_member = 0;
            for (index, head) in heads.iter().enumerate() {
                sums.fill(0.0);
                for member in &head.members {
                    match &member.predictor {
                        Predictor::Trees(_) => {
                            self.trees.score(tree_member, &mut block, outputs);
                            tree_member += 1;
                        }
                        Predictor::Machine(machine) => {
                            let scores = machine.score_with(count, |row, feature| cells(feature)[row]);
                            outputs.iter_mut().zip(scores).for_each(|(output, score)| *output = score.into());
                        }
                    }
                    for (sum, &output) in sums.iter_mut().zip(&*outputs) {
                        *sum += member.weight * head.combine.term(output);
                    }
                }
                for (row, &sum) in results.chunks_mut(heads.len()).zip(&*sums) {
                    row[index] = head.calibration.apply(head.combine.finish(sum));
                }
            }
            results.chunks_mut(heads.len()).for_each(|row| Objective::link(objective, row));
        }
        results
    }
}
