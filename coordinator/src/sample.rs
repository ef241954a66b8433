//! What a job's rows stand for, when they were drawn from a longer table.

use rarebag_numeric::hash::{keyed, unit};

use crate::strata::Strata;

/// Chances are taken relative to that of the stratum which was drawn most fully, as if the whole table had first
/// been thinned at that rate. So a rare row still weighs 1, which the learners' penalties count on.
pub struct Sample<'a> {
    chances: &'a [f32],
    /// One over that rate.
    pub scale: f32,
    /// The least chance in each stratum.
    floors: Vec<f32>,
    /// The rows that each stratum's stand for.
    pub represented: Vec<f64>,
}

impl<'a> Sample<'a> {
    pub fn new(chances: &'a [f32], strata: &Strata) -> Self {
        let (mut floors, mut represented) = (vec![f32::INFINITY; strata.counts.len()], vec![0.0; strata.counts.len()]);
        for (&chance, stratum) in chances.iter().zip(strata.of_row.iter().map(|&stratum| usize::from(stratum))) {
            floors[stratum] = floors[stratum].min(chance);
            represented[stratum] += 1.0 / f64::from(chance);
        }
        let rate = floors.iter().copied().filter(|floor| floor.is_finite()).fold(0.0, f32::max);
        represented.iter_mut().for_each(|rows| *rows *= f64::from(rate));
        Self { chances, scale: 1.0 / rate, floors, represented }
    }

    #[inline(always)]
    pub fn presence(&self, row: usize) -> f32 {
        self.chances[row] * self.scale
    }

    /// Whether `row` would still have been drawn at its stratum's least chance.
    pub fn is_even(&self, row: usize, strata: &Strata, seed: u64) -> bool {
        unit(keyed(seed, row as u64)) < f64::from(self.floors[usize::from(strata.of_row[row])] / self.chances[row])
    }
}
