//! What a user may choose about a stream.

use rarebag_coordinator::{Effort, Ratio, TrainError};
use rarebag_metrics::Threshold;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// Everything, beside the rows, that decides a stream's model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamSettings {
    /// The labelled rows from one update to the next.
    pub chunk: usize,
    /// The most members; with several classes, for each class.
    pub members: usize,
    /// The biased-sampling method, in place of the default.
    pub biased: Option<Biased>,
    /// How many trees the default method's members grow.
    pub effort: Effort,
    /// The default method's ratios, cycled over its members. Without them, ratios follow the members' windows.
    pub ratios: Option<Vec<Ratio>>,
    /// The class to find, of two.
    pub rare: Option<String>,
    /// How the threshold is chosen after each chunk.
    pub threshold: Threshold,
    /// The column by which late labels find their rows, and repeated rows are told.
    pub id: Option<String>,
    /// With `id`, how many of the latest rows may still get a label.
    pub buffer: usize,
    /// Holds each label back until this many more rows have come.
    pub delay: usize,
    /// Decides every draw.
    pub seed: u64,
}

impl Default for StreamSettings {
    fn default() -> Self {
        let (biased, effort, ratios, rare, threshold, id, delay, seed) = Default::default();
        Self { chunk: 1000, members: 10, biased, effort, ratios, rare, threshold, id, buffer: 100_000, delay, seed }
    }
}

/// The options of the biased-sampling method.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Biased {
    /// Which rows are favoured.
    pub sampling: Sampling,
    /// The share of each chunk that is drawn.
    pub rate: f64,
    /// Whether a drawn row weighs one over its chance, and not 1.
    pub reweigh: bool,
}

/// Which of a chunk's rows its tree is fitted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sampling {
    /// By each row's share of the members' squared error.
    Error,
    /// By how much the members disagree on each row, which passes over wrong labels.
    Variance,
    /// All alike.
    Uniform,
    /// Every row.
    None,
}

impl StreamSettings {
    /// How many of the first rows show what the columns hold. No model exists before they have all come.
    pub fn first_rows(&self) -> usize {
        self.chunk.min(1000)
    }

    /// How many of the latest rows are kept for their labels.
    pub(crate) fn waiting_rows(&self) -> usize {
        if self.id.is_some() {
            self.buffer.max(self.delay + 1)
        } else if self.delay > 0 {
            self.delay + 1
        } else {
            0
        }
    }

    /// Refuses a setting that is out of range, or that the method would ignore.
    pub fn check(&self) -> Result<(), TrainError> {
        let (is_biased, rate) = (self.biased.is_some(), self.biased.map_or(1.0, |biased| biased.rate));
        let faults = [
            (!(20..=1_000_000).contains(&self.chunk), "--chunk", "must be from 20 to 1000000"),
            (!(1..=1000).contains(&self.members), "--members", "must be from 1 to 1000"),
            (!(1..=100_000_000).contains(&self.buffer), "--buffer", "must be from 1 to 100000000"),
            (self.delay > 100_000_000, "--delay", "must be at most 100000000"),
            (!(rate > 0.0 && rate <= 1.0), "--rate", "must be above 0 and at most 1"),
            (self.ratios.as_ref().is_some_and(Vec::is_empty), "--ratios", "needs at least one ratio"),
            (is_biased && self.ratios.is_some(), "--ratios", "does not apply with --sampling; use --rate"),
            (is_biased && self.effort != Effort::default(), "--effort", "does not apply with --sampling"),
        ];
        let fault = faults.into_iter().find(|&(holds, ..)| holds);
        fault.map_or(Ok(()), |(_, flag, reason)| Err(TrainError::Flag { flag, reason: reason.into() }))
    }
}
