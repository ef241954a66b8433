//! The score curve in a form small enough to store in a model.

use serde::{Deserialize, Serialize};

use crate::{Confusion, Estimate, confusion::Rates};

/// What each threshold gives on some labelled rows. It has at most [`Curve::MAX_POINTS`] points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// The weight of all rare rows.
    pub rare: f64,
    /// The weight of all abundant rows.
    pub abundant: f64,
    /// The weight of one independent trial of the rare class's share.
    pub(crate) share_grain: f64,
    /// From no alert to an alert on every row.
    pub(crate) points: Vec<Point>,
}

/// What one threshold gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPoint", into = "StoredPoint")]
pub struct Point {
    /// Midway between the lowest score that raises an alert and the next.
    pub threshold: f64,
    /// The weight of rare rows at or above it.
    pub caught: f64,
    /// The weight of abundant rows at or above it.
    pub false_alarms: f64,
    /// The weighted sum of those rows' probabilities.
    pub(crate) predicted: f32,
    /// The weight of one independent trial of recall, and of the false alarm rate.
    pub(crate) grains: [f32; 2],
}

/// Field names would double the size of a model's header.
type StoredPoint = (f64, f64, f64, f32, f32, f32);

impl From<StoredPoint> for Point {
    fn from((threshold, caught, false_alarms, predicted, rare, abundant): StoredPoint) -> Self {
        Self { threshold, caught, false_alarms, predicted, grains: [rare, abundant] }
    }
}

impl From<Point> for StoredPoint {
    fn from(point: Point) -> Self {
        (point.threshold, point.caught, point.false_alarms, point.predicted, point.grains[0], point.grains[1])
    }
}

/// Rows of similar probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CalibrationBin {
    /// Their mean probability.
    pub predicted: f64,
    /// The share of them that is rare.
    pub observed: Estimate,
}

impl Curve {
    /// The most points in a curve, however many rows it sums up.
    pub const MAX_POINTS: usize = 2 + RECALL_STEPS + DECADES * STEPS_PER_DECADE;

    /// The points, from the highest threshold down.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// Whether the points form a curve. Check any that comes from outside.
    pub fn is_valid(&self) -> bool {
        let descends = |a: &Point, b: &Point| {
            a.threshold >= b.threshold && a.caught <= b.caught && a.false_alarms <= b.false_alarms
        };
        (1..=Self::MAX_POINTS).contains(&self.points.len())
            && [self.rare, self.abundant, self.share_grain].iter().all(|x| x.is_finite() && *x >= 0.0)
            && self.points.iter().all(|point| point.caught >= 0.0 && point.grains.iter().all(|grain| *grain > 0.0))
            && self.points.is_sorted_by(descends)
    }

    /// The confusion matrix at one of the curve's points.
    pub fn confusion(&self, point: &Point) -> Confusion {
        let Point { caught, false_alarms, .. } = *point;
        Confusion {
            caught,
            missed: (self.rare - caught).max(0.0),
            false_alarms,
            passed: (self.abundant - false_alarms).max(0.0),
        }
    }

    pub(crate) fn rates(&self, point: &Point) -> Rates {
        Rates::new(self.confusion(point), [point.grains[0].into(), point.grains[1].into(), self.share_grain])
    }

    /// The point at any threshold, interpolated between its neighbours.
    pub fn at(&self, threshold: f64) -> Point {
        let next = self.points.partition_point(|point| point.threshold > threshold);
        let (above, below) = (self.points[next.saturating_sub(1)], self.points[next.min(self.points.len() - 1)]);
        let part = crate::confusion::ratio(threshold - below.threshold, above.threshold - below.threshold);
        let mix = |above: f64, below: f64| below + part * (above - below);
        Point {
            threshold,
            caught: mix(above.caught, below.caught),
            false_alarms: mix(above.false_alarms, below.false_alarms),
            ..below
        }
    }

    /// Runs of rows with no more than about a `bins`th of the rare weight, observed and predicted. A run of several
    /// rows also ends once it spans two `bins`ths of the probabilities.
    pub fn calibration(&self, bins: usize) -> Vec<CalibrationBin> {
        let mass = |point: &Point| point.caught + f64::from(point.predicted);
        let (mut start, last) = (&self.points[0], &self.points[self.points.len() - 1]);
        let mut found = Vec::new();
        for end in &self.points[1..] {
            let caught = end.caught - start.caught;
            let rows = caught + end.false_alarms - start.false_alarms;
            let is_wide =
                start.threshold - end.threshold >= 2.0 / bins as f64 && rows >= 8.0 * f64::from(end.grains[0]);
            if mass(end) - mass(start) >= mass(last) / bins as f64 || is_wide || end == last {
                let observed = Estimate::of_share(caught, rows, end.grains[0].into());
                found.push(CalibrationBin { predicted: f64::from(end.predicted - start.predicted) / rows, observed });
                start = end;
            }
        }
        found
    }
}

const RECALL_STEPS: usize = 200;
const DECADES: usize = 7;
const STEPS_PER_DECADE: usize = 35;

/// Sums of weights are inexact, so a target is met within this share of it.
pub(crate) const SLACK: f64 = 1e-9;

/// The round values of recall and of the alerted share, at which a thinned curve keeps a point.
pub(crate) struct Landmarks {
    /// Weights still to be passed, the nearest last.
    caught: Vec<f64>,
    alerts: Vec<f64>,
}

impl Landmarks {
    pub fn new(rare: f64, total: f64) -> Self {
        let caught = (1..=RECALL_STEPS).rev().map(|step| rare * step as f64 / RECALL_STEPS as f64 * (1.0 - SLACK));
        let (mut alerts, mut hundredth) = (Vec::new(), total / 100.0 * (1.0 + SLACK));
        for _ in 0..DECADES {
            let steps = (10..20).chain((20..50).step_by(2)).chain((50..100).step_by(5));
            alerts.extend(steps.collect::<Vec<u8>>().into_iter().rev().map(|step| f64::from(step) * hundredth));
            hundredth /= 10.0;
        }
        Self { caught: caught.collect(), alerts }
    }

    /// Whether a point is the first to reach a round recall, or the last within a round share of alerts.
    #[inline]
    pub fn passes(&mut self, caught: f64, next_alerts: f64) -> bool {
        let before = self.caught.len() + self.alerts.len();
        while self.caught.pop_if(|mark| *mark <= caught).is_some() {}
        while self.alerts.pop_if(|mark| *mark < next_alerts).is_some() {}
        self.caught.len() + self.alerts.len() < before
    }
}
