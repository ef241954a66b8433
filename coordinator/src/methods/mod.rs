//! The methods. Each plans waves of members and merges them into one head.

mod focused;
mod plain;
mod ratio_bagging;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{Dispatcher, TrainError, goal::Goal, merge::Fit};

/// How chunks are made and members combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Method {
    /// Weighted chunks that favour the abundant rows that look rare.
    #[default]
    Focused,
    /// Disjoint uniform chunks at varied ratios, weighed by their members' scores.
    RatioBagging,
    /// One learner on all rows.
    Plain,
}

impl Method {
    pub(crate) fn fit(self, goal: &Goal, dispatcher: &mut Dispatcher) -> Result<Fit, TrainError> {
        match self {
            Self::Focused => focused::fit(goal, dispatcher),
            Self::RatioBagging => ratio_bagging::fit(goal, dispatcher),
            Self::Plain => plain::fit(goal, dispatcher),
        }
    }
}
