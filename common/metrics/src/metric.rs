//! The names of the metrics.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::Estimate;

/// Metrics by name. One that the rows leave undefined, such as an AUC with no rare row, is absent.
pub type Metrics = BTreeMap<Metric, Estimate>;

/// A measure of quality, defined as in scikit-learn and imbalanced-learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The mean, over rare rows, of the precision at each one's score.
    AveragePrecision,
    /// The chance that a rare row outscores an abundant one.
    RocAuc,
    /// The mean negative logarithm of the true class's probability.
    LogLoss,
    /// The mean squared error of the probabilities.
    Brier,
    /// The share of rows decided rightly.
    Accuracy,
    /// The mean of the classes' recalls.
    BalancedAccuracy,
    /// The share of alerts that are rare rows.
    Precision,
    /// The share of rare rows that are caught.
    Recall,
    /// The share of abundant rows that raise no alert.
    Specificity,
    /// The harmonic mean of precision and recall.
    F1,
    /// The geometric mean of the classes' recalls.
    GMean,
    /// Matthews' correlation of decisions with labels.
    Mcc,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// [`Metric::Rmse`] over rows whose target is outside its [`crate::Fences`].
    RareRmse,
}

impl Metric {
    /// The key in JSON output.
    pub fn key(self) -> &'static str {
        match self {
            Self::AveragePrecision => "average_precision",
            Self::RocAuc => "roc_auc",
            Self::LogLoss => "log_loss",
            Self::Brier => "brier",
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced_accuracy",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::Specificity => "specificity",
            Self::F1 => "f1",
            Self::GMean => "g_mean",
            Self::Mcc => "mcc",
            Self::Rmse => "rmse",
            Self::Mae => "mae",
            Self::RareRmse => "rare_rmse",
        }
    }

    /// Whether this is a loss, of which less is better.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::LogLoss | Self::Brier | Self::Rmse | Self::Mae | Self::RareRmse)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.key())
    }
}
