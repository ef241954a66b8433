//! Which classes are resampled, and to how many rows.

use serde::{Deserialize, Serialize};

use crate::{
    Balance, Effect, SampleError,
    job::{Job, Target},
};

/// The most cells that an oversampler adds: 16 GiB of them.
const MOST_NEW_CELLS: usize = 1 << 32;

/// imbalanced-learn's `sampling_strategy`. Unless it gives a ratio or counts, the classes that it names are cut to
/// the size of the smallest class, or raised to that of the largest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// All but the largest class for oversamplers; all but the smallest for the others.
    #[default]
    Auto,
    /// As `Auto`, to this many rare rows for each abundant row. A class that is already past it is left alone.
    Ratio(f64),
    /// For oversamplers: the smallest classes, until the relative entropy of the classes' shares from equal shares is
    /// down to this many nats. Without a figure, the better the classes separate, the more imbalance is left.
    Entropy(Option<f64>),
    /// These classes, each to this many rows.
    Counts(Vec<(u16, usize)>),
    /// These classes.
    Classes(Vec<u16>),
    /// The smallest class.
    Minority,
    /// The largest class.
    Majority,
    /// All but the smallest class.
    NotMinority,
    /// All but the largest class.
    NotMajority,
    /// Every class.
    All,
}

impl Strategy {
    /// The targets, by ascending class. An oversampler then makes every class so many `times` as large.
    pub(crate) fn plan(
        &self,
        job: &Job,
        effect: Effect,
        times: f64,
    ) -> Result<(Vec<Target>, Option<Balance>), SampleError> {
        let sizes = job.counts();
        self.check(effect, &sizes).map_err(SampleError::Setting)?;
        let balance = if let Self::Entropy(target) = *self { Some(Balance::new(job, target)?) } else { None };
        let mut targets = match &balance {
            Some(Balance { classes, quotas, .. }) => {
                classes.iter().zip(quotas).map(|(&class, &count)| Target { class, count }).collect()
            }
            None => self.targets(effect, &sizes),
        };
        if times > 1.0 {
            let multiplied = |class: u16| {
                let added = targets.iter().find(|target| target.class == class).map_or(0, |target| target.count);
                let size = sizes[usize::from(class)];
                Target { class, count: (size.saturating_add(added) as f64 * times).round() as usize - size }
            };
            targets = job.present().map(multiplied).collect();
        }
        let (total, width) = (targets.iter().fold(0usize, |sum, target| sum.saturating_add(target.count)), job.width());
        if effect == Effect::Adds && total.saturating_mul(width.max(4)) >= MOST_NEW_CELLS {
            let cause = format!("{total} new rows of {width} columns are too many; ask for a lower ratio");
            return Err(SampleError::Setting(cause));
        }
        Ok((targets, balance))
    }

    fn targets(&self, effect: Effect, sizes: &[usize]) -> Vec<Target> {
        let present = || (0..sizes.len()).filter(|&class| sizes[class] > 0);
        let smallest = present().min_by_key(|&class| sizes[class]).unwrap_or(0);
        let largest = present().rev().max_by_key(|&class| sizes[class]).unwrap_or(0);
        let asked = |class: usize| match self {
            Self::Counts(counts) => counts.iter().find(|count| usize::from(count.0) == class).map(|count| count.1),
            _ => None,
        };
        let is_named = |&class: &usize| match self {
            Self::Auto | Self::Ratio(_) | Self::Entropy(_) => {
                class != if effect == Effect::Adds { largest } else { smallest }
            }
            Self::Counts(_) => asked(class).is_some(),
            Self::Classes(classes) => classes.contains(&(class as u16)),
            Self::Minority => class == smallest,
            Self::Majority => class == largest,
            Self::NotMinority => class != smallest,
            Self::NotMajority => class != largest,
            Self::All => true,
        };
        let ratio = if let Self::Ratio(ratio) = *self { ratio } else { 1.0 };
        // The nudge keeps 35 / (1 / 3) from rounding down to 104.
        let whole = |rows: f64| (rows * (1.0 + 1e-12)) as usize;
        let count = |class: usize| match effect {
            Effect::Adds => asked(class).unwrap_or(whole(sizes[largest] as f64 * ratio)).saturating_sub(sizes[class]),
            _ => asked(class).unwrap_or(whole(sizes[smallest] as f64 / ratio).max(1)).min(sizes[class]),
        };
        present().filter(is_named).map(|class| Target { class: class as u16, count: count(class) }).collect()
    }

    fn check(&self, effect: Effect, sizes: &[usize]) -> Result<(), String> {
        let size = |class: u16| {
            let size = sizes.get(usize::from(class)).filter(|&&size| size > 0);
            size.copied().ok_or_else(|| format!("class {class} has no rows"))
        };
        match self {
            Self::Ratio(_) | Self::Counts(_) if effect == Effect::Cleans => {
                Err("a cleaning sampler decides for itself how many rows go, so it takes no ratio or counts".into())
            }
            Self::Ratio(ratio) if !(ratio.is_finite() && *ratio > 0.0) => Err(format!("ratio {ratio} is not positive")),
            Self::Classes(classes) => classes.iter().try_for_each(|&class| size(class).map(drop)),
            Self::Counts(counts) => counts.iter().try_for_each(|&(class, count)| match (effect, size(class)?) {
                (Effect::Adds, size) if count < size => Err(format!("cannot raise a class of {size} rows to {count}")),
                (Effect::Cuts, size) if count > size => Err(format!("cannot cut a class of {size} rows to {count}")),
                _ => Ok(()),
            }),
            _ => Ok(()),
        }
    }
}
