//! Decisions against labels, and the metrics that follow from them.

use serde::{Deserialize, Serialize};

use crate::{Estimate, Metric, Metrics, Sample};

/// The weight of rows in each cell of the confusion matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confusion {
    /// Rare rows with an alert.
    pub caught: f64,
    /// Rare rows without one.
    pub missed: f64,
    /// Abundant rows with an alert.
    pub false_alarms: f64,
    /// Abundant rows without one.
    pub passed: f64,
}

/// A division that gives zero where there is nothing to divide by, as scikit-learn's metrics do.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Confusion {
    /// Each of `classes` classes against the others.
    pub fn of_classes(decided: &[u16], labels: &[u16], classes: usize, sample: Sample) -> Vec<Self> {
        let mut each = vec![Self::default(); classes];
        for (row, (&decided, &label)) in decided.iter().zip(labels).enumerate() {
            let weight = f64::from(sample.weight(row));
            if decided == label {
                each[usize::from(label)].caught += weight;
            } else {
                each[usize::from(label)].missed += weight;
                each[usize::from(decided)].false_alarms += weight;
            }
        }
        let total: f64 = each.iter().map(|class| class.caught + class.missed).sum();
        each.into_iter().map(|class| Self { passed: (total - class.total()).max(0.0), ..class }).collect()
    }

    /// The weight of all rows.
    pub fn total(&self) -> f64 {
        self.caught + self.missed + self.false_alarms + self.passed
    }

    /// The share of rare rows that are caught.
    pub fn recall(&self) -> f64 {
        ratio(self.caught, self.caught + self.missed)
    }

    /// The share of alerts that are rare rows.
    pub fn precision(&self) -> f64 {
        ratio(self.caught, self.caught + self.false_alarms)
    }

    /// The share of abundant rows that raise no alert.
    pub fn specificity(&self) -> f64 {
        ratio(self.passed, self.passed + self.false_alarms)
    }

    /// The share of rows that raise an alert.
    pub fn alerts(&self) -> f64 {
        ratio(self.caught + self.false_alarms, self.total())
    }

    /// The share of rows decided rightly.
    pub fn accuracy(&self) -> f64 {
        ratio(self.caught + self.passed, self.total())
    }

    /// The mean of recall and specificity.
    pub fn balanced_accuracy(&self) -> f64 {
        (self.recall() + self.specificity()) / 2.0
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(&self) -> f64 {
        ratio(2.0 * self.caught, 2.0 * self.caught + self.missed + self.false_alarms)
    }

    /// Every metric of decisions, where each unit of weight is one independent row.
    pub fn metrics(&self) -> Metrics {
        Rates::new(*self, [1.0; 3]).metrics()
    }

    fn g_mean(&self) -> f64 {
        (self.recall() * self.specificity()).sqrt()
    }

    fn mcc(&self) -> f64 {
        let Self { caught, missed, false_alarms, passed } = *self;
        let spread = (caught + missed) * (caught + false_alarms) * (passed + missed) * (passed + false_alarms);
        ratio(caught * passed - missed * false_alarms, spread.sqrt())
    }
}

/// A confusion matrix as three independent shares, from which every interval follows.
pub(crate) struct Rates {
    pub confusion: Confusion,
    /// Recall, the false alarm rate, and the rare class's share of rows.
    shares: [Estimate; 3],
}

impl Rates {
    /// `grains` are the weights of one independent trial of each of the three shares.
    pub fn new(confusion: Confusion, grains: [f64; 3]) -> Self {
        let Confusion { caught, missed, false_alarms, passed } = confusion;
        let shares = [
            Estimate::of_share(caught, caught + missed, grains[0]),
            Estimate::of_share(false_alarms, false_alarms + passed, grains[1]),
            Estimate::of_share(caught + missed, confusion.total(), grains[2]),
        ];
        Self { confusion, shares }
    }

    /// A measure that lies between `least` and 1.
    fn within(&self, least: f64, measure: fn(&Confusion) -> f64) -> Estimate {
        let moved = Estimate::through(&self.shares, |shares| {
            let (recall, alarms, rare) = (shares[0], shares[1], shares[2]);
            measure(&Confusion {
                caught: rare * recall,
                missed: rare * (1.0 - recall),
                false_alarms: (1.0 - rare) * alarms,
                passed: (1.0 - rare) * (1.0 - alarms),
            })
        });
        let value = measure(&self.confusion);
        Estimate { value, low: moved.low.max(least).min(value), high: moved.high.min(1.0).max(value) }
    }

    pub fn share(&self, measure: fn(&Confusion) -> f64) -> Estimate {
        self.within(0.0, measure)
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::from([
            (Metric::Accuracy, self.share(Confusion::accuracy)),
            (Metric::BalancedAccuracy, self.share(Confusion::balanced_accuracy)),
            (Metric::Precision, self.share(Confusion::precision)),
            (Metric::Recall, self.share(Confusion::recall)),
            (Metric::Specificity, self.share(Confusion::specificity)),
            (Metric::F1, self.share(Confusion::f1)),
            (Metric::GMean, self.share(Confusion::g_mean)),
            (Metric::Mcc, self.within(-1.0, Confusion::mcc)),
        ])
    }
}
