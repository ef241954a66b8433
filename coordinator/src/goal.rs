//! What one head of a model learns.

use rarebag_tree::Loss;

use crate::{Method, chunk::Chunk, job::Job};

/// Least squares pulls every prediction toward the middle. This gives up about 1% of overall error to miss rare
/// targets by less.
const RARE_TARGET_EMPHASIS: f32 = 1.75;

/// One class against the rest, or a number.
pub struct Goal<'a> {
    pub job: &'a Job<'a>,
    /// The stratum whose rows are rare.
    rare: u16,
    /// For regression, the targets in standard units.
    values: Option<Vec<f32>>,
    /// Text columns with more levels than this are left out.
    pub most_levels: usize,
}

impl<'a> Goal<'a> {
    pub fn class(job: &'a Job<'a>, class: u16) -> Self {
        Self { job, rare: class, values: None, most_levels: usize::MAX }
    }

    pub fn values(job: &'a Job<'a>, standardised: Vec<f32>) -> Self {
        Self { job, rare: 1, values: Some(standardised), most_levels: usize::MAX }
    }

    /// The same goal, to be learnt without text columns of more than `most_levels` levels.
    pub fn with_most_levels(&self, most_levels: usize) -> Self {
        Self { most_levels, values: self.values.clone(), ..*self }
    }

    pub fn loss(&self) -> Loss {
        if self.values.is_some() { Loss::Squared } else { Loss::Logistic }
    }

    #[inline(always)]
    pub fn is_rare(&self, row: usize) -> bool {
        self.job.strata.of_row[row] == self.rare
    }

    /// 1 for rare and 0 for abundant, or the number to predict.
    #[inline(always)]
    pub fn target(&self, row: usize) -> f32 {
        self.values.as_ref().map_or_else(|| u8::from(self.is_rare(row)).into(), |values| values[row])
    }

    /// How much more than its weight a row counts in fitting and calibrating. Held-out figures ignore this.
    #[inline(always)]
    pub fn emphasis(&self, row: usize) -> f32 {
        let stressed = self.values.is_some() && self.job.settings.method == Method::Focused && self.is_rare(row);
        if stressed { RARE_TARGET_EMPHASIS } else { 1.0 }
    }

    pub fn rare_rows(&self) -> usize {
        self.job.strata.counts.get(usize::from(self.rare)).copied().unwrap_or(0)
    }

    /// A chunk's rare and abundant rows.
    pub fn count(&self, chunk: &Chunk) -> (usize, usize) {
        let rare_rows = chunk.iter().filter(|&(row, _)| self.is_rare(row)).count();
        (rare_rows, chunk.rows.len() - rare_rows)
    }

    pub fn abundant_rows(&self) -> usize {
        self.job.rows() - self.rare_rows()
    }

    /// The abundant rows that those at hand stand for.
    pub fn represented_abundant_rows(&self) -> f64 {
        self.job.represented_rows() - self.job.represented(self.rare.into())
    }

    /// The seed of one of this head's draws.
    pub fn seed(&self, stream: crate::job::Stream, index: usize) -> u64 {
        rarebag_numeric::hash::keyed(self.job.seed(stream), u64::from(self.rare) << 32 | index as u64)
    }
}
