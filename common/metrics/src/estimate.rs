//! A figure with its 95% interval, and the two ways in which intervals are made.

use serde::{Deserialize, Serialize};

const Z_SQUARED: f64 = 3.841_458_820_694_124;

/// A measured value and its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The value on the rows at hand.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

/// A kind of row that fresh data may hold more of than the sample did.
#[derive(Clone, Copy)]
pub(crate) struct Surprise {
    /// What the mean would be if all rows were of this kind.
    pub value: f64,
    /// How many independent rows of this weight the sample is worth.
    pub trials: f64,
}

impl Surprise {
    /// The far end of the score interval, as `mean` is mixed with ever more such rows.
    fn bound(self, mean: f64, variance: f64) -> f64 {
        let gap = (self.value - mean).abs();
        if gap == 0.0 {
            return mean;
        }
        // The shift solves shift^2 = z^2 * (the variance of the mixture's mean).
        let square = 1.0 + Z_SQUARED / self.trials;
        let linear = Z_SQUARED * (gap / self.trials - variance / gap);
        let shift = (linear + (linear * linear + 4.0 * square * Z_SQUARED * variance).sqrt()) / (2.0 * square);
        mean + shift.min(gap).copysign(self.value - mean)
    }
}

impl Estimate {
    /// Wilson's interval, generalised from a share to any mean. It stays open where a sample shows no spread.
    pub(crate) fn of_mean(value: f64, variance: f64, below: Surprise, above: Surprise) -> Self {
        Self { value, low: below.bound(value, variance).min(value), high: above.bound(value, variance).max(value) }
    }

    /// Wilson's interval for `part` of `whole`, where one independent trial weighs `grain`.
    pub(crate) fn of_share(part: f64, whole: f64, grain: f64) -> Self {
        if whole <= 0.0 {
            return Self { value: 0.0, low: 0.0, high: 1.0 };
        }
        let (share, trials) = ((part / whole).clamp(0.0, 1.0), whole / grain);
        let [below, above] = [0.0, 1.0].map(|value| Surprise { value, trials });
        Self::of_mean(share, share * (1.0 - share) / trials, below, above)
    }

    /// Carries independent intervals through `function`, adding their effects in quadrature (Zou's MOVER).
    pub(crate) fn through(inputs: &[Self], function: impl Fn(&[f64]) -> f64) -> Self {
        let mut values: Vec<f64> = inputs.iter().map(|input| input.value).collect();
        let value = function(&values);
        let (mut down, mut up) = (0.0, 0.0);
        for (at, input) in inputs.iter().enumerate() {
            let [first, second] = [input.low, input.high].map(|end| {
                values[at] = end;
                function(&values) - value
            });
            values[at] = input.value;
            let (fall, rise) = (first.min(second).min(0.0), first.max(second).max(0.0));
            down += fall * fall;
            up += rise * rise;
        }
        Self { value, low: value - down.sqrt(), high: value + up.sqrt() }
    }

    /// Applies an increasing function to the value and to both ends.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self { value: function(self.value), low: function(self.low), high: function(self.high) }
    }

    /// Whether the interval holds `value`.
    pub fn covers(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_get_the_wilson_intervals_published_by_newcombe() {
        for (part, whole, low, high) in
            [(81.0, 263.0, 0.2553, 0.3662), (0.0, 20.0, 0.0, 0.1611), (1.0, 29.0, 0.0061, 0.1718)]
        {
            let share = Estimate::of_share(part, whole, 1.0);
            assert!((share.low - low).abs() < 5e-5 && (share.high - high).abs() < 5e-5, "{share:?}");
        }
    }
}
