//! A small regression from members' merged outputs to the targets of held-out rows.

use rarebag_numeric::math::{dot, logit, sigmoid_all};
use rarebag_tree::Loss;

/// The most that one Newton step moves a typical row's log-odds. Longer steps overshoot where probabilities are tiny.
const LONGEST_STEP: f64 = 2.0;

/// Rows with `inputs.len()` numbers each.
pub struct Regression<'a> {
    pub loss: Loss,
    pub inputs: &'a [Vec<f32>],
    pub targets: &'a [f32],
    pub weights: &'a [f32],
}

impl Regression<'_> {
    /// Slopes, none below `least`, and an intercept. Each slope is pulled toward its `prior` with this `strength`, so
    /// few rare rows change little.
    pub fn fit(&self, prior: &[f64], strength: f64, least: f64) -> (Vec<f64>, f64) {
        let count = self.inputs.len();
        let total = self.sum(|row| self.weights[row]);
        let mean = |values: &[f32]| self.sum(|row| values[row] * self.weights[row]) / total;
        let ones = vec![1.0; self.targets.len()];
        let inputs: Vec<&[f32]> = self.inputs.iter().chain([&ones]).map(Vec::as_slice).collect();
        // Half a row of each class keeps the intercept finite when one class is absent.
        let rate = (mean(self.targets) * total + 0.5) / (total + 1.0);
        let centre: f64 = prior.iter().zip(self.inputs).map(|(slope, input)| slope * mean(input)).sum();
        let start = if self.loss == Loss::Logistic { (logit(rate) - centre).min(0.0) } else { 0.0 };
        let mut line = [prior, &[start]].concat();
        for _ in 0..60 {
            let (residuals, curvatures) = self.residuals(&inputs, &line);
            let mut gradient: Vec<f64> = inputs.iter().map(|x| self.sum(|row| residuals[row] * x[row])).collect();
            let mut hessian = vec![vec![0.0; count + 1]; count + 1];
            for (i, j) in (0..=count).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                hessian[i][j] = self.sum(|row| curvatures[row] * inputs[i][row] * inputs[j][row]);
                hessian[j][i] = hessian[i][j];
            }
            let (mass, observed) = (hessian[count][count].max(1e-9), hessian.clone());
            for i in 0..=count {
                let (aim, strength) = prior.get(i).map_or((0.0, 0.02), |&aim| (aim, strength));
                gradient[i] += strength * (aim - line[i]);
                hessian[i][i] += strength;
            }
            let mut step = solve(hessian.clone(), gradient.clone());
            // A slope that would pass its bound stops there, and the others are solved for again.
            while let Some(i) = (0..count).find(|&i| line[i] + step[i] < least - 1e-9) {
                hessian[i] = (0..=count).map(|j| f64::from(u8::from(i == j))).collect();
                gradient[i] = least - line[i];
                step = solve(hessian.clone(), gradient.clone());
            }
            let squares: f64 = observed.iter().zip(&step).map(|(row, a)| a * dot(row, &step)).sum();
            let length = (squares / mass).max(0.0).sqrt();
            let share = if self.loss == Loss::Logistic { (LONGEST_STEP / length).min(1.0) } else { 1.0 };
            line.iter_mut().zip(&step).for_each(|(value, step)| *value += share * step);
            if length < 0.02 {
                break;
            }
        }
        (line[..count].iter().map(|slope| slope.max(least)).collect(), line[count])
    }

    /// Each row's weighted residual, and the weighted curvature of its loss.
    fn residuals(&self, inputs: &[&[f32]], line: &[f64]) -> (Vec<f32>, Vec<f32>) {
        let mut outputs = vec![0.0; self.targets.len()];
        for (input, &slope) in inputs.iter().zip(line) {
            outputs.iter_mut().zip(*input).for_each(|(output, value)| *output += value * slope as f32);
        }
        let mut curvatures = self.weights.to_vec();
        if self.loss == Loss::Logistic {
            sigmoid_all(&mut outputs);
            curvatures.iter_mut().zip(&outputs).for_each(|(curvature, p)| *curvature *= (p * (1.0 - p)).max(1e-9));
        }
        let rows = outputs.iter().zip(self.targets).zip(self.weights);
        (rows.map(|((output, target), weight)| (target - output) * weight).collect(), curvatures)
    }

    /// A sum over the rows, in eight fixed lanes so that it vectorises and still repeats exactly.
    fn sum(&self, term: impl Fn(usize) -> f32) -> f64 {
        let (mut lanes, whole) = ([0.0; 8], self.targets.len() / 8 * 8);
        for start in (0..whole).step_by(8) {
            lanes.iter_mut().enumerate().for_each(|(lane, sum)| *sum += f64::from(term(start + lane)));
        }
        lanes.into_iter().chain((whole..self.targets.len()).map(|row| term(row).into())).sum()
    }
}

/// Gauss-Jordan elimination. The diagonal is positive, so it needs no pivoting.
fn solve(mut matrix: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for pivot in 0..values.len() {
        let (pivot_row, pivot_value) = (matrix[pivot].clone(), values[pivot]);
        for (row, value) in matrix.iter_mut().zip(&mut values).enumerate().filter(|(i, _)| *i != pivot).map(|(_, r)| r)
        {
            let factor = row[pivot] / pivot_row[pivot];
            row.iter_mut().zip(&pivot_row).for_each(|(cell, above)| *cell -= factor * above);
            *value -= factor * pivot_value;
        }
    }
    values.iter().enumerate().map(|(i, value)| value / matrix[i][i]).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::{hash::rng, math::sigmoid};

    use super::*;

    fn fit(loss: Loss, truth: [f64; 3]) -> (Vec<f64>, f64) {
        let mut rng = rng(5);
        let inputs: Vec<Vec<f32>> = (0..2).map(|_| (0..4001).map(|_| rng.random_range(-4.0..4.0)).collect()).collect();
        let line = |row: usize| truth[0] * f64::from(inputs[0][row]) + truth[1] * f64::from(inputs[1][row]) + truth[2];
        let target = |row| if loss == Loss::Logistic { sigmoid(line(row)) as f32 } else { line(row) as f32 };
        let targets: Vec<f32> = (0..4001).map(target).collect();
        Regression { loss, inputs: &inputs, targets: &targets, weights: &[50.0; 4001] }.fit(&[0.5, 0.5], 1.0, 0.0)
    }

    #[test]
    fn it_finds_the_line_that_made_the_targets() {
        for (loss, truth) in
            [(Loss::Logistic, [1.5, 0.2, -7.0]), (Loss::Logistic, [0.1, 3.0, 4.0]), (Loss::Squared, [2.0, 1.0, 3.0])]
        {
            let (slopes, intercept) = fit(loss, truth);
            assert!(
                [slopes[0], slopes[1], intercept].iter().zip(truth).all(|(a, b)| (a - b).abs() < 0.01),
                "{slopes:?}"
            );
        }
    }

    #[test]
    fn a_slope_stops_at_its_bound() {
        let (slopes, _) = fit(Loss::Squared, [1.0, -1.0, 0.0]);
        assert!(slopes[1].abs() < 1e-9 && (slopes[0] - 1.0).abs() < 0.05);
    }
}
