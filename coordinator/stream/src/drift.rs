//! Notices when the ensemble's error rises by more than chance: Page's cumulative sum over chunks.

use serde::{Deserialize, Serialize};

/// A chunk's error counts from this many standard errors above the recent mean.
const ALLOWANCE: f64 = 1.5;
/// The sum of those excesses that is a drift.
const ALARM: f64 = 4.0;
const FADE: f64 = 0.8;

#[derive(Default, Serialize, Deserialize)]
pub struct Detector {
    /// Fading sums of rows, of their errors and of the squares of those.
    recent: [f64; 3],
    excess: f64,
}

impl Detector {
    /// Takes each row's error in the next chunk, and says whether that makes a drift.
    pub fn see(&mut self, errors: &[f32]) -> bool {
        let add = |[rows, sum, squares]: [f64; 3], &error: &f32| {
            [rows + 1.0, sum + f64::from(error), squares + f64::from(error * error)]
        };
        let (now, then) = (errors.iter().fold([0.0; 3], add), self.recent);
        if then[0] > 0.0 {
            let [rows, sum, squares] = [0, 1, 2].map(|at| now[at] + then[at]);
            let variance = (squares / rows - (sum / rows) * (sum / rows)).max(1e-6);
            let rise = (now[1] / now[0] - then[1] / then[0]) / (variance / now[0] + variance / then[0]).sqrt();
            self.excess = (self.excess + rise - ALLOWANCE).max(0.0);
        }
        let is_drift = self.excess > ALARM;
        if is_drift {
            *self = Self::default();
        }
        self.recent = [0, 1, 2].map(|at| self.recent[at] * FADE + now[at]);
        is_drift
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::hash::rng;

    use super::*;

    #[test]
    fn a_rise_is_noticed_once_and_noise_is_not() {
        let (mut rng, mut detector) = (rng(1), Detector::default());
        let mut chunk = |rate: f64| (0..1000).map(|_| f32::from(u8::from(rng.random_bool(rate)))).collect::<Vec<_>>();
        let drifts: Vec<_> = (0..600).filter(|&at| detector.see(&chunk(if at < 500 { 0.05 } else { 0.12 }))).collect();
        assert!(drifts == [500] || drifts == [501], "{drifts:?}");
    }
}
