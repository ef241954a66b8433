//! Shares a row's score out among its columns.

use rarebag_model::{Combine, Member, Model, Predictor, Trees};

use crate::{
    Columns,
    fork::Lanes,
    machines::Probe,
    shapley::{Block, ROWS, Walk, mean_leaf, most_columns},
};

/// Explains one model's scores.
#[derive(Clone, Debug)]
pub struct Explainer {
    columns: Columns,
    /// For each head, each member's mean output.
    means: Vec<Vec<f64>>,
    /// Likewise, for each of a member's trees, the most columns on a way to a leaf.
    terms: Vec<Vec<Vec<usize>>>,
}

/// Why some rows have their scores. A score is a head's calibrated log-odds, or the predicted number.
pub struct Explanation {
    /// The score of a row of which nothing is known.
    pub baseline: f64,
    columns: Vec<Block<f64>>,
}

impl Explanation {
    /// What each of [`Explainer::columns`] adds to the baseline to make a row's score.
    pub fn contributions(&self, row: usize) -> impl Iterator<Item = f64> + '_ {
        self.columns.iter().map(move |column| column[row])
    }
}

impl Explainer {
    /// Prepares to explain `model`.
    pub fn new(model: &Model) -> Self {
        let mean = |member: &Member| match &member.predictor {
            Predictor::Trees(Trees { base, trees, .. }) => {
                base + trees.iter().map(|tree| mean_leaf(tree, 0, 1.0, &mut |_, _| ())).sum::<f64>()
            }
            Predictor::Machine(machine) => Probe::new(machine).baseline(),
        };
        let means = model.heads.iter().map(|head| head.members.iter().map(mean).collect()).collect();
        let columns = Columns::of(model);
        let terms_of = |member: &Member| {
            let Some(Trees { inputs, trees, .. }) = member.predictor.as_trees() else { return Vec::new() };
            let (of_input, mut path) = (columns.of_inputs(inputs), Vec::new());
            trees.iter().map(|tree| most_columns(tree, 0, &of_input, &mut path)).collect()
        };
        let terms = model.heads.iter().map(|head| head.members.iter().map(terms_of).collect()).collect();
        Self { columns, means, terms }
    }

    /// The columns that can contribute.
    pub fn columns(&self) -> &[String] {
        &self.columns.names
    }

    /// Explains one head's scores of up to [`ROWS`] rows, reading `cell(feature, row)`.
    ///
    /// Members merged in log-odds add up, and so do their Shapley values. The other rules pass through curves, each
    /// of which is replaced by its chord from the baseline to the row, so that the contributions still add up.
    pub fn explain(
        &self,
        model: &Model,
        head: usize,
        rows: usize,
        cell: impl Fn(usize, usize) -> f32 + Sync,
    ) -> Explanation {
        let (means, terms, head) = (&self.means[head], &self.terms[head], &model.heads[head]);
        let (combine, mut room) = (head.combine, Vec::new());
        let mut columns = vec![[0.0; ROWS]; self.columns.names.len()];
        let (mut mean_sum, mut sums) = (0.0, vec![0.0; rows]);
        for ((member, &mean), terms) in head.members.iter().zip(means).zip(terms) {
            let values = match &member.predictor {
                Predictor::Trees(trees) => self.shapley_values(trees, terms, rows, &cell, &mut room),
                Predictor::Machine(machine) => {
                    let (probe, mut values) = (Probe::new(machine), vec![[0.0; ROWS]; columns.len()]);
                    (0..rows).for_each(|row| {
                        let credit = |feature: usize, part| values[self.columns.of_feature[feature]][row] += part;
                        probe.share_out(|feature| cell(feature, row), credit);
                    });
                    values
                }
            };
            mean_sum += member.weight * combine.term(mean);
            let mut factors = vec![member.weight; rows];
            if combine != Combine::LogOdds {
                for (row, (factor, sum)) in factors.iter_mut().zip(&mut sums).enumerate() {
                    let output = output(&member.predictor, |feature| cell(feature, row));
                    *sum += member.weight * combine.term(output);
                    *factor *= chord(|output| combine.term(output), mean, output);
                }
            }
            for (column, values) in columns.iter_mut().zip(&values) {
                column.iter_mut().zip(values).zip(&factors).for_each(|((sum, value), factor)| *sum += value * factor);
            }
        }
        let finish = |sum| head.calibration.apply(combine.finish(sum));
        let slope = |&sum: &f64| match combine {
            Combine::LogOdds => head.calibration.slope,
            _ => chord(finish, mean_sum, sum),
        };
        let slopes: Vec<f64> = sums.iter().map(slope).collect();
        for column in &mut columns {
            column.iter_mut().zip(&slopes).for_each(|(value, slope)| *value *= slope);
        }
        Explanation { baseline: finish(mean_sum), columns }
    }

    fn shapley_values(
        &self,
        trees: &Trees,
        terms: &[usize],
        rows: usize,
        cell: &impl Fn(usize, usize) -> f32,
        room: &mut Vec<Lanes>,
    ) -> Vec<Block<f64>> {
        let (mut inputs, columns) = (vec![[0.0; ROWS]; trees.inputs.len()], self.columns.of_inputs(&trees.inputs));
        for (input, values) in trees.inputs.iter().zip(&mut inputs) {
            (0..rows).for_each(|row| values[row] = input.value(cell(input.feature(), row)));
        }
        let mut walk = Walk::new(&inputs, &columns, self.columns.names.len(), rows);
        trees.trees.iter().zip(terms).for_each(|(tree, &terms)| walk.add(tree, terms, room));
        walk.values
    }
}

/// A member's exact output: a vote must not turn on rounding in the contributions.
fn output(member: &Predictor, cell: impl Fn(usize) -> f32 + Sync) -> f64 {
    let trees = match member {
        Predictor::Trees(trees) => trees,
        Predictor::Machine(machine) => return machine.score_with(1, |_, feature| cell(feature))[0].into(),
    };
    let value = |input: u32| {
        let input = &trees.inputs[input as usize];
        input.value(cell(input.feature()))
    };
    trees.base + trees.trees.iter().map(|tree| f64::from(tree.leaf(value)) * f64::from(tree.step)).sum::<f64>()
}

fn chord(curve: impl Fn(f64) -> f64, from: f64, to: f64) -> f64 {
    if (to - from).abs() < 1e-12 { 0.0 } else { (curve(to) - curve(from)) / (to - from) }
}
