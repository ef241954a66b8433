//! Linear and kernel members, which are explained against a typical row.

use std::collections::BTreeMap;

use rarebag_machine::{Function, Input, Machine};

/// A machine, with the mean of each number that it reads and the commonest level of each text column.
pub struct Probe<'a> {
    machine: &'a Machine,
    /// The features that it reads, ascending.
    features: Vec<usize>,
    /// For every feature up to the last of those: its typical cell, and its place among them.
    typical: Vec<(f32, usize)>,
}

impl<'a> Probe<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let mut cells = BTreeMap::new();
        // A column's first input is its scaled value or its commonest level, if it has either.
        for input in &machine.encoder.inputs {
            cells.entry(input.column()).or_insert(match *input {
                Input::Scaled { centre, .. } => centre,
                Input::Level { level, .. } => level as f32,
                Input::Missing { .. } => 0.0,
            });
        }
        let mut typical = vec![(0.0, 0); cells.last_key_value().map_or(0, |(feature, _)| feature + 1)];
        cells.iter().enumerate().for_each(|(place, (&feature, &cell))| typical[feature] = (cell, place));
        Self { machine, features: cells.into_keys().collect(), typical }
    }

    /// The typical row's output.
    pub fn baseline(&self) -> f64 {
        self.machine.score_with(1, |_, feature| self.typical[feature].0)[0].into()
    }

    /// Shares out the difference between a row's output and the baseline, through `credit(feature, part)`.
    ///
    /// A linear member's parts are its Shapley values. A kernel's are the mean of two orders, first to last and last
    /// to first, in which the row's cells replace the typical ones.
    pub fn share_out(&self, cell: impl Fn(usize) -> f32 + Sync, mut credit: impl FnMut(usize, f64)) {
        if let Function::Linear { weights } = &self.machine.function {
            for (input, &weight) in self.machine.encoder.inputs.iter().zip(weights) {
                let feature = input.column();
                let change = f64::from(input.value(cell(feature))) - f64::from(input.value(self.typical[feature].0));
                credit(feature, f64::from(weight) * change);
            }
            return;
        }
        let outputs = self.machine.score_with(2 * (self.features.len() + 1), |step, feature| {
            let (typical, place) = self.typical[feature];
            if (place < step / 2) == (step % 2 == 0) { cell(feature) } else { typical }
        });
        for (&feature, pair) in self.features.iter().zip(outputs.as_chunks::<2>().0.windows(2)) {
            let change = |order: usize| f64::from(pair[1][order]) - f64::from(pair[0][order]);
            credit(feature, (change(0) - change(1)) / 2.0);
        }
    }

    /// Gives `credit(feature, variance)` the mean squared change in output when a feature alone leaves the typical
    /// row: a number by one standard deviation either way, and text for each of its levels.
    pub fn vary(&self, mut credit: impl FnMut(usize, f64)) {
        let moves = self.machine.encoder.inputs.iter().flat_map(|input| {
            let cells = match *input {
                Input::Scaled { centre, scale, .. } => vec![centre - 1.0 / scale, centre + 1.0 / scale],
                Input::Level { level, .. } => vec![level as f32],
                Input::Missing { .. } => vec![f32::NAN],
            };
            cells.into_iter().map(|cell| (input.column(), cell))
        });
        let (moves, baseline): (Vec<(usize, f32)>, _) = (moves.collect(), self.baseline());
        let cell =
            |row: usize, feature: usize| if moves[row].0 == feature { moves[row].1 } else { self.typical[feature].0 };
        let mut outputs = self.machine.score_with(moves.len(), cell).into_iter();
        for moves in moves.chunk_by(|a, b| a.0 == b.0) {
            let squares = outputs.by_ref().take(moves.len()).map(|output| (f64::from(output) - baseline).powi(2));
            credit(moves[0].0, squares.sum::<f64>() / moves.len() as f64);
        }
    }
}
