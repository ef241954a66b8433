//! Rules that choose a threshold, and what the choice is expected to give.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Confusion, Curve, Estimate, Metrics, Point, confusion::Rates, curve::SLACK};

/// How to choose the probability at or above which a row raises an alert.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Threshold {
    /// `0.3`: this probability.
    Fixed(f64),
    /// `f1`: the best balance of precision and recall.
    #[default]
    F1,
    /// `recall=0.9`: the fewest alerts that catch this share of rare rows.
    Recall(f64),
    /// `precision=0.8`: the most rare rows that can be caught at this precision.
    Precision(f64),
    /// `alerts=0.5%`: as many alerts as fit in this share of rows.
    Alerts(f64),
    /// `cost=1:50`: the least total cost.
    Cost {
        /// The cost of an alert on an abundant row.
        false_alarm: f64,
        /// The cost of no alert on a rare row.
        miss: f64,
    },
}

/// A threshold rule that cannot be read.
#[derive(Debug, thiserror::Error, PartialEq)]
pub enum ThresholdError {
    /// None of the known forms.
    #[error("`{0}` is not a threshold; write 0.3, f1, recall=0.9, precision=0.8, alerts=0.5% or cost=1:50")]
    Form(String),
    /// A number out of range.
    #[error("`{0}` is not a share; write a number from 0 to 1, such as 0.9, or a percentage, such as 90%")]
    Share(String),
    /// Costs that are not two positive numbers.
    #[error("`{0}` is not a pair of costs; write a false alarm's and a miss's, both above zero, as in cost=1:50")]
    Costs(String),
}

fn share(text: &str) -> Result<f64, ThresholdError> {
    // Moving the exponent, unlike dividing, reads 0.7% as the very number that 0.007 is.
    let number =
        text.strip_suffix('%').map_or_else(|| text.parse(), |percent| format!("{}e-2", percent.trim()).parse());
    number.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| ThresholdError::Share(text.into()))
}

impl FromStr for Threshold {
    type Err = ThresholdError;

    fn from_str(text: &str) -> Result<Self, ThresholdError> {
        let text = text.trim().to_ascii_lowercase();
        let cost = |text: &str| text.trim().parse().ok().filter(|cost: &f64| cost.is_finite() && *cost > 0.0);
        match text.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            None if text == "f1" => Ok(Self::F1),
            None if text.starts_with(|c: char| c.is_ascii_digit() || ".-".contains(c)) => share(&text).map(Self::Fixed),
            Some(("recall", value)) => share(value).map(Self::Recall),
            Some(("precision", value)) => share(value).map(Self::Precision),
            Some(("alerts", value)) => share(value).map(Self::Alerts),
            Some(("cost", value)) => (value.split_once(':'))
                .and_then(|(false_alarm, miss)| Some(Self::Cost { false_alarm: cost(false_alarm)?, miss: cost(miss)? }))
                .ok_or_else(|| ThresholdError::Costs(value.into())),
            _ => Err(ThresholdError::Form(text)),
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(probability) => write!(f, "{probability}"),
            Self::F1 => write!(f, "f1"),
            Self::Recall(share) => write!(f, "recall={share}"),
            Self::Precision(share) => write!(f, "precision={share}"),
            Self::Alerts(share) => write!(f, "alerts={}%", (share * 1e14).round() / 1e12),
            Self::Cost { false_alarm, miss } => write!(f, "cost={false_alarm}:{miss}"),
        }
    }
}

serde_plain::derive_serialize_from_display!(Threshold);
serde_plain::derive_deserialize_from_fromstr!(Threshold, "a rule for the threshold");

/// What a threshold is expected to give on fresh rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The share of rare rows that are caught.
    pub recall: Estimate,
    /// The share of alerts that are rare rows.
    pub precision: Estimate,
    /// The share of rows that raise an alert.
    pub alerts: Estimate,
    /// The rows of the curve, as this threshold decides them.
    pub confusion: Confusion,
}

impl From<Rates> for Expected {
    fn from(rates: Rates) -> Self {
        let [recall, precision, alerts] =
            [Confusion::recall, Confusion::precision, Confusion::alerts].map(|measure| rates.share(measure));
        Self { recall, precision, alerts, confusion: rates.confusion }
    }
}

/// A chosen threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// What was asked for.
    pub rule: Threshold,
    /// A probability of this or more raises an alert.
    pub threshold: f64,
    /// False if no threshold meets the rule's target, and this is only the nearest.
    pub met: bool,
    /// What it gives.
    pub expected: Expected,
}

impl Curve {
    /// What to expect at a point.
    pub fn expected(&self, point: &Point) -> Expected {
        self.rates(point).into()
    }

    /// The metrics that depend on the threshold.
    pub fn decision_metrics(&self, threshold: f64) -> Metrics {
        self.rates(&self.at(threshold)).metrics()
    }

    /// The point with the highest `merit`, if any has one; of equals, the one with the fewest alerts.
    fn best(&self, merit: impl Fn(Confusion) -> Option<f64>) -> Option<Point> {
        let rated = self.points.iter().rev().filter_map(|point| Some((merit(self.confusion(point))?, *point)));
        rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point)
    }

    /// The very best F1 on few rare rows is partly luck, which fresh rows do not repeat. For calibrated probabilities
    /// the best threshold is half the best F1 (Lipton, Elkan and Narayanaswamy, 2014), so of the points within a
    /// standard error of the best, this takes the better of the two that lie nearest to that on either side.
    fn steady_f1(&self) -> Option<Point> {
        let best = self.rates(&self.best(|cells| Some(cells.f1()))?).share(Confusion::f1);
        let f1 = |point: &Point| self.confusion(point).f1();
        let good = self.points.iter().filter(|point| f1(point) >= best.value - (best.high - best.low) / 4.0);
        let (above, below): (Vec<&Point>, Vec<_>) = good.partition(|point| point.threshold > best.value / 2.0);
        below.first().into_iter().chain(above.last()).max_by(|a, b| f1(a).total_cmp(&f1(b))).map(|point| **point)
    }

    /// Chooses a threshold by `rule`.
    pub fn choose(&self, rule: Threshold) -> Choice {
        let reaches = |value: f64, target: f64| value >= target * (1.0 - SLACK);
        let chosen = match rule {
            Threshold::Fixed(threshold) => Some(self.at(threshold)),
            Threshold::F1 => self.steady_f1(),
            Threshold::Recall(target) => self.best(|cells| reaches(cells.recall(), target).then_some(0.0)),
            Threshold::Precision(target) => {
                self.best(|cells| reaches(cells.precision(), target).then_some(cells.caught))
            }
            Threshold::Alerts(most) => self.best(|cells| {
                Some(cells.alerts()).filter(|&share| reaches(most, share) && (share > 0.0 || most == 0.0))
            }),
            Threshold::Cost { false_alarm, miss } => {
                self.best(|cells| Some(-false_alarm * cells.false_alarms - miss * cells.missed))
            }
        };
        let nearest = || match rule {
            Threshold::Precision(_) => self.best(|cells| Some(cells.precision() + SLACK * cells.recall())),
            _ => None,
        };
        let point = chosen.or_else(nearest).unwrap_or(self.points[0]);
        Choice { rule, threshold: point.threshold, met: chosen.is_some(), expected: self.expected(&point) }
    }
}
