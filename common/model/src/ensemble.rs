//! The model: weighted members, a calibration and a threshold.

use rarebag_machine::Machine;
use rarebag_metrics::{Choice, Curve, Fences, Metrics};
use rarebag_numeric::math::{ln, sigmoid, sigmoid_all};
use rarebag_table::Schema;
use serde::{Deserialize, Serialize};

use crate::{Detector, Member, fisher_schema};

/// A trained model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// How to read a table.
    pub schema: Schema,
    /// The settings that it was trained with, for people to read.
    pub settings: serde_json::Value,
    /// What it predicts.
    pub objective: Objective,
    /// One for each class when there are several; otherwise one.
    pub heads: Vec<Head>,
    /// How it did on rows that its members were not fitted on.
    pub held_out: HeldOut,
    /// In a model of bags, the machines whose scores its first members read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub detectors: Vec<Detector>,
    /// Kernel Fisher features, which members read before the schema's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fisher: Vec<Machine>,
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// The probability of the rare one of two classes.
    TwoClasses {
        /// The rare class's index among the label's classes.
        rare: u16,
        /// A row is called rare when its probability reaches this choice's threshold.
        choice: Choice,
        /// What other thresholds gave on held-out rows.
        curve: Curve,
    },
    /// A probability for each class.
    Classes,
    /// A number.
    Regression {
        /// Targets outside these are rare.
        fences: Fences,
    },
    /// A score of how unlike the training rows a row is, from a table that had no rare rows. It is no probability.
    Anomaly {
        /// A row is called an anomaly when its score reaches this.
        threshold: f64,
    },
}

impl Objective {
    /// Turns one row's calibrated head scores into its results.
    #[inline]
    pub fn link(&self, scores: &mut [f64]) {
        match self {
            Self::TwoClasses { .. } => scores[0] = sigmoid(scores[0]),
            Self::Classes => normalise_classes(scores),
            Self::Regression { .. } | Self::Anomaly { .. } => {}
        }
    }
}

/// Each head gives its class's log-odds against the rest; their probabilities are scaled to add up to one.
fn normalise_classes(scores: &mut [f64]) {
    scores.iter_mut().for_each(|score| *score = sigmoid(score.max(-700.0)));
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

/// Figures from rows that the members judging them were not fitted on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    /// The rows that were scored.
    pub rows: u64,
    /// The metrics, at the true class rates.
    pub metrics: Metrics,
}

/// An ensemble with one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The members.
    pub members: Vec<Member>,
    /// How their outputs are merged.
    pub combine: Combine,
    /// From the merged output to log-odds, or to the target.
    pub calibration: Calibration,
}

/// How weighted members are merged.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Combine {
    /// The weighted mean of the outputs.
    #[default]
    LogOdds,
    /// The weighted mean of the probabilities.
    Probability,
    /// The weight of the members that call the row rare.
    Vote,
}

impl Combine {
    /// What one member's output adds to the weighted sum.
    #[inline]
    pub fn term(self, output: f64) -> f64 {
        match self {
            Self::LogOdds => output,
            Self::Probability => sigmoid(output),
            Self::Vote => f64::from(u8::from(output > 0.0)),
        }
    }

    /// [`Self::term`] of many outputs, much sooner and to five digits.
    pub fn terms(self, mut outputs: Vec<f32>) -> Vec<f32> {
        match self {
            Self::Probability => sigmoid_all(&mut outputs),
            _ => outputs.iter_mut().for_each(|output| *output = self.term((*output).into()) as f32),
        }
        outputs
    }

    /// Added to a share and to its complement before taking log-odds, so that a unanimous result stays finite.
    pub fn margin(self) -> Option<f64> {
        match self {
            Self::LogOdds => None,
            Self::Probability => Some(1e-7),
            Self::Vote => Some(0.02),
        }
    }

    /// The weighted sum as log-odds.
    #[inline]
    pub fn finish(self, sum: f64) -> f64 {
        self.margin().map_or(sum, |margin| ln((sum + margin) / ((1.0 - sum).max(0.0) + margin)))
    }
}

/// A rising straight line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// Positive.
    pub slope: f64,
    /// The value at zero.
    pub intercept: f64,
}

impl Calibration {
    /// The line's value at `score`.
    #[inline]
    pub fn apply(self, score: f64) -> f64 {
        self.slope * score + self.intercept
    }
}

impl Model {
    /// The members of all heads, head by head.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.heads.iter().flat_map(|head| &head.members)
    }

    /// For each of the schema's features, whether any member reads it.
    pub fn used_features(&self) -> Vec<bool> {
        if self.schema.bagging.is_some() {
            return vec![true; self.schema.features.len()];
        }
        let mut used = vec![false; self.schema.features.len()];
        let read = self.members().flat_map(|member| member.predictor.features()).chain(0..self.fisher.len());
        read.flat_map(|feature| self.features_behind(feature)).for_each(|feature| used[feature] = true);
        used
    }

    pub(crate) fn is_valid(&self) -> bool {
        let heads_fit = match &self.objective {
            Objective::TwoClasses { rare, curve, .. } => self.heads.len() == 1 && *rare < 2 && curve.is_valid(),
            Objective::Classes => self.heads.len() > 2,
            Objective::Regression { .. } | Objective::Anomaly { .. } => self.heads.len() == 1,
        };
        let fisher_fits = self.fisher.iter().all(|machine| machine.is_valid(self.schema.features.len()));
        let summaries = match &self.schema.bagging {
            Some(bagging) if self.detectors_fit(bagging) && self.fisher.is_empty() => {
                Some(self.schema.of_summaries(bagging, self.detectors.len()))
            }
            None if self.detectors.is_empty() && fisher_fits => {
                (!self.fisher.is_empty()).then(|| fisher_schema(&self.schema, self.fisher.len(), true))
            }
            _ => return false,
        };
        let schema = summaries.as_ref().unwrap_or(&self.schema);
        heads_fit && self.members().all(|member| member.weight >= 0.0 && member.predictor.fits(schema))
    }
}
