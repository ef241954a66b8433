//! A fading histogram of a head's scores on rows that it had not learnt yet. Calibration and the threshold follow it.

use rarebag_coordinator::loose;
use rarebag_metrics::{Ranking, Sample};
use rarebag_model::Calibration;
use rarebag_numeric::math::sigmoid;
use serde::{Deserialize, Serialize};

use crate::head::fading;

const BINS_PER_UNIT: f32 = 16.0;
/// Log-odds beyond this fall in the outermost bins.
const REACH: f32 = 16.0;
const BINS: usize = (2.0 * REACH * BINS_PER_UNIT) as usize;
/// A bin that has faded below this weight is emptied.
const FAINT: f32 = 0.01;
/// So many rows of the scarcer side halve the past; but one chunk leaves between these shares of it.
const HALF_LIFE: f64 = 200.0;
const FADES: (f64, f64) = (0.85, 0.995);
/// How strongly the slope is pulled toward 1.
const SLOPE_PRIOR: f64 = 10.0;
/// With so many rows of the scarcer side, half of the fitted correction is applied.
const HALF_TRUSTED: f64 = 50.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recent {
    /// For each bin of log-odds, the weights of the other classes' rows and of the head's own.
    bins: Vec<[f32; 2]>,
}

impl Default for Recent {
    fn default() -> Self {
        Self { bins: vec![[0.0; 2]; BINS] }
    }
}

impl Recent {
    /// Adds a chunk. The past fades as rows of the scarcer side come, so a rarer class is remembered for longer.
    pub fn add(&mut self, log_odds: &[f32], targets: &[f32]) {
        let own = f64::from(targets.iter().sum::<f32>());
        let fade = fading(own.min(targets.len() as f64 - own), HALF_LIFE).clamp(FADES.0, FADES.1) as f32;
        self.bins
            .as_flattened_mut()
            .iter_mut()
            .for_each(|weight| *weight = if *weight < FAINT { 0.0 } else { *weight * fade });
        for (&score, &target) in log_odds.iter().zip(targets) {
            self.bins[(((score + REACH) * BINS_PER_UNIT) as usize).min(BINS - 1)][usize::from(target > 0.5)] += 1.0;
        }
    }

    /// Each filled cell's log-odds, side and weight.
    fn cells(&self) -> impl Iterator<Item = (f32, bool, f32)> {
        let sides = self.bins.iter().enumerate().flat_map(|(bin, &[others, own])| {
            let middle = (bin as f32 + 0.5) / BINS_PER_UNIT - REACH;
            [(middle, false, others), (middle, true, own)]
        });
        sides.filter(|&(.., weight)| weight > 0.0)
    }

    /// The weight of the scarcer side.
    pub fn telling_rows(&self) -> f32 {
        let [others, own] = self.bins.iter().fold([0.0; 2], |sums, bin| [sums[0] + bin[0], sums[1] + bin[1]]);
        own.min(others)
    }

    /// The line that fits, drawn toward no change while few rows speak for it.
    pub fn calibration(&self) -> Calibration {
        let telling = f64::from(self.telling_rows());
        if telling == 0.0 {
            return Calibration { slope: 1.0, intercept: 0.0 };
        }
        let cells = self.cells().map(|(score, is_own, weight)| (score, (f32::from(u8::from(is_own)), weight)));
        let (scores, (targets, weights)): (Vec<f32>, (Vec<f32>, Vec<f32>)) = cells.unzip();
        let Calibration { slope, intercept } = loose::calibrate(scores, &targets, &weights, SLOPE_PRIOR);
        let trust = telling / (telling + HALF_TRUSTED);
        Calibration { slope: 1.0 + trust * (slope - 1.0), intercept: trust * intercept }
    }

    /// The cells, ranked by calibrated probability.
    pub fn ranking(&self, calibration: Calibration) -> Ranking {
        rank(self.cells(), calibration)
    }

    /// As [`Self::ranking`], with each cell cut into about as many rows as it weighs, so that intervals hold.
    pub fn ranking_of_rows(&self, calibration: Calibration) -> Ranking {
        let rows = self.cells().flat_map(|(score, is_own, weight)| {
            let count = weight.round().clamp(1.0, 4096.0);
            std::iter::repeat_n((score, is_own, weight / count), count as usize)
        });
        rank(rows, calibration)
    }
}

fn rank(rows: impl Iterator<Item = (f32, bool, f32)>, calibration: Calibration) -> Ranking {
    let rows = rows.map(|(score, is_own, weight)| (sigmoid(calibration.apply(score.into())), (is_own, weight)));
    let (probabilities, (is_own, weights)): (Vec<f64>, (Vec<bool>, Vec<f32>)) = rows.unzip();
    Ranking::new(&probabilities, &is_own, Sample { weights: Some(&weights), units: None })
}
