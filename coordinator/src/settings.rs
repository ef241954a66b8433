//! What a user may choose about training.

use std::{fmt, str::FromStr};

use rarebag_metrics::Threshold;
use rarebag_model::Combine;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{BagOptions, Features, MachineOptions, Method};

/// The most members that one job may ask for.
pub const MAX_MEMBERS: usize = 10_000;

/// Everything, beside the data, that decides a model. `None` leaves a choice to the method.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How chunks are made and members combined.
    pub method: Method,
    /// How much time to spend.
    pub effort: Effort,
    /// Chunk ratios, cycled over the members.
    pub ratios: Option<Vec<Ratio>>,
    /// How many members to train; with several classes, for each class.
    pub members: Option<usize>,
    /// What fits each member.
    pub learner: Option<Learner>,
    /// What the members read.
    #[serde(skip_serializing_if = "Features::is_default")]
    pub features: Features,
    /// The options of the learners that are not trees.
    pub machine: MachineOptions,
    /// The options of the SVMs on bags.
    #[serde(skip_serializing_if = "BagOptions::is_default")]
    pub bags: BagOptions,
    /// The held-out score that is normalised into weights.
    pub weigh_by: Option<WeighBy>,
    /// How weighted members are merged.
    pub combine: Option<Combine>,
    /// The index of the rare one of two classes.
    pub rare: Option<u32>,
    /// How the stored threshold is chosen.
    pub threshold: Threshold,
    /// A table of more rows is sampled while it is scanned, to about so many or fewer. The default follows its shape.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rows: Option<u64>,
    /// Decides every draw.
    pub seed: u64,
}

/// How much time to spend on a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Effort {
    /// About a third of the time of `Standard`.
    Quick,
    /// The default.
    #[default]
    Standard,
    /// Up to ten times the time of `Standard`.
    Thorough,
}

impl Effort {
    /// The value for this effort.
    pub fn pick<T>(self, quick: T, standard: T, thorough: T) -> T {
        match self {
            Self::Quick => quick,
            Self::Standard => standard,
            Self::Thorough => thorough,
        }
    }
}

/// What fits a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Learner {
    /// Gradient-boosted trees.
    Boosting,
    /// One decision tree.
    Tree,
    /// A random forest.
    Forest,
    /// Extremely randomised trees.
    ExtraTrees,
    /// Logistic regression.
    Logistic,
    /// A support vector machine with the RBF kernel.
    Svm,
    /// A linear support vector machine.
    LinearSvm,
}

impl Learner {
    pub(crate) fn grows_many_trees(self) -> bool {
        matches!(self, Self::Boosting | Self::Forest | Self::ExtraTrees)
    }
}

/// The held-out score that is normalised into members' weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WeighBy {
    /// The share of rows that a member calls right.
    Accuracy,
    /// The mean of its recall and its specificity.
    BalancedAccuracy,
    /// The area under its precision-recall curve.
    AveragePrecision,
    /// The same weight for all.
    Equal,
}

/// Rare rows to abundant rows, as in `1:3`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    rare: f64,
    abundant: f64,
}

/// Text that is not a ratio.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a ratio; write rare:abundant with two positive numbers, as in 1:3")]
pub struct RatioError(String);

impl Ratio {
    pub(crate) const fn new(rare: f64, abundant: f64) -> Self {
        Self { rare, abundant }
    }

    /// The ratio of these counts, rounded for people to read.
    pub fn of_counts(rare: usize, abundant: usize) -> Self {
        let times = |more: usize, fewer: usize| (more.max(1) as f64 / fewer.max(1) as f64 * 10.0).round() / 10.0;
        if rare <= abundant { Self::new(1.0, times(abundant, rare)) } else { Self::new(times(rare, abundant), 1.0) }
    }

    /// Abundant rows for each rare row.
    pub fn abundant_per_rare(self) -> f64 {
        self.abundant / self.rare
    }
}

impl FromStr for Ratio {
    type Err = RatioError;

    fn from_str(text: &str) -> Result<Self, RatioError> {
        let number = |part: &str| part.trim().parse().ok().filter(|number| (1e-9..=1e12).contains(number));
        let parse =
            || text.split_once(':').and_then(|(rare, abundant)| Some(Self::new(number(rare)?, number(abundant)?)));
        parse().ok_or_else(|| RatioError(text.into()))
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.rare, self.abundant)
    }
}

serde_plain::derive_serialize_from_display!(Ratio);
serde_plain::derive_deserialize_from_fromstr!(Ratio, "a ratio");
