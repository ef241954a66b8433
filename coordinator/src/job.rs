//! What every method and head of one training run shares.

use rarebag_numeric::hash::keyed;
use rarebag_table::Dataset;

use crate::{Settings, TrainError, copies, folds::Folds, sample::Sample, strata::Strata};

/// The independent streams of randomness in a job.
#[derive(Clone, Copy)]
pub enum Stream {
    Folds,
    Judging,
    Chunks,
    Pilot,
    Tasks,
    Sample,
    Thinning,
}

/// A table with its folds, ready for any method.
pub struct Job<'a> {
    pub data: &'a Dataset,
    pub settings: &'a Settings,
    pub strata: Strata,
    pub folds: Folds,
    /// A hash of each row's features.
    pub contents: Vec<u64>,
    copies_are_units: bool,
    /// Users' weights, scaled so that a typical row weighs 1: the learners' penalties are in rows.
    weights: Option<Vec<f32>>,
    /// If the rows are a sample.
    pub sample: Option<Sample<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(data: &'a Dataset, settings: &'a Settings) -> Result<Self, TrainError> {
        Self::with_folds(data, settings, None)
    }

    /// As [`Self::new`], judging the number of folds `asked` for, if one is.
    pub fn with_folds(data: &'a Dataset, settings: &'a Settings, asked: Option<usize>) -> Result<Self, TrainError> {
        let ((strata, copies_are_units), contents) = rayon::join(
            || (Strata::new(&data.target), !copies::arise_by_chance(&data.table)),
            || copies::contents(&data.table),
        );
        // Kept together, a class of copies would leave the members that it judges nothing to learn from.
        let is_spread = copies::are_all_alike(&strata, &contents);
        let unit =
            |row: usize| unit_of(data, &contents, copies_are_units && !is_spread[usize::from(strata.of_row[row])], row);
        let seed = keyed(settings.seed, Stream::Folds as u64);
        let two_classes = matches!(&data.target, rarebag_table::Target::Classes { names, .. } if names.len() == 2);
        let folds = match &data.times {
            Some(times) => Folds::timed(&strata, unit, times, two_classes, asked, seed),
            None => Folds::stratified(&strata, unit, data.groups.is_some(), asked, seed),
        };
        let weights = data.weights.as_deref().zip(typical_weight(data)).map(|(weights, typical)| {
            weights.iter().map(|&weight| (f64::from(weight) / typical).clamp(1e-12, 1e12) as f32).collect()
        });
        let sample = data.chances.as_deref().map(|chances| Sample::new(chances, &strata));
        let job = Self { data, settings, strata, folds, contents, copies_are_units, weights, sample };
        if job.folds.splits() == 0 { Err(job.cannot_hold_out()) } else { Ok(job) }
    }

    pub fn rows(&self) -> usize {
        self.contents.len()
    }

    pub fn seed(&self, stream: Stream) -> u64 {
        keyed(self.settings.seed, stream as u64)
    }

    #[inline(always)]
    pub fn weight(&self, row: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The chance that `row` had to be among these rows.
    #[inline(always)]
    pub fn presence(&self, row: usize) -> f32 {
        self.sample.as_ref().map_or(1.0, |sample| sample.presence(row))
    }

    /// The rows that those of each stratum stand for.
    pub fn represented(&self, stratum: usize) -> f64 {
        let held = self.strata.counts.get(stratum).map_or(0.0, |&rows| rows as f64);
        self.sample.as_ref().and_then(|sample| sample.represented.get(stratum).copied()).unwrap_or(held)
    }

    /// The rows that all rows stand for.
    pub fn represented_rows(&self) -> f64 {
        (0..self.strata.counts.len()).map(|stratum| self.represented(stratum)).sum()
    }

    /// The rows in `folds`, thinned until all of a stratum's rows had the same chance to be among them.
    pub fn even_rows(&self, folds: u16) -> impl Iterator<Item = u32> {
        let seed = self.seed(Stream::Thinning);
        let is_even = move |row| self.sample.as_ref().is_none_or(|sample| sample.is_even(row, &self.strata, seed));
        (0..self.rows()).filter(move |&row| self.folds.holds(folds, row) && is_even(row)).map(|row| row as u32)
    }

    /// Rows with one unit are not independent, and stay on one side of every split.
    #[inline]
    pub fn unit(&self, row: usize) -> u64 {
        unit_of(self.data, &self.contents, self.copies_are_units, row)
    }

    /// Whether some split has rows of `stratum` on both sides. Otherwise no member that learnt it can be judged on it.
    pub fn can_judge(&self, stratum: u16) -> bool {
        let rows = || (0..self.rows()).filter(|&row| self.strata.of_row[row] == stratum);
        let mut splits = (0..self.folds.splits()).map(|index| self.folds.split(index));
        splits.any(|split| [split.fit, split.judged].iter().all(|&side| rows().any(|row| self.folds.holds(side, row))))
    }

    /// The error for a table that leaves nothing to judge a model on.
    pub fn cannot_hold_out(&self) -> TrainError {
        let need = match (&self.data.times, &self.data.groups) {
            (Some(_), None) => "--time needs rows of each class both early and late",
            (Some(_), Some(_)) => "--time with --group needs rows of each class early and late, in different groups",
            (None, Some(_)) => "--group needs rows of each class in two groups or more",
            (None, None) => "each class needs two rows or more",
        };
        TrainError::Data(format!("too few rows can be held out to judge a model: {need}{}", self.smallest_class()))
    }

    /// The end of a sentence that names the smallest class and its size, if the label has classes.
    pub fn smallest_class(&self) -> String {
        let rarebag_table::Target::Classes { names, .. } = &self.data.target else { return String::new() };
        let smallest = names.iter().zip(&self.strata.counts).min_by_key(|&(_, count)| count);
        smallest.map_or_else(String::new, |(name, count)| format!(", and the smallest class, {name:?}, has {count}"))
    }
}

#[inline]
fn unit_of(data: &Dataset, contents: &[u64], copies_are_units: bool, row: usize) -> u64 {
    match &data.groups {
        Some(groups) => groups[row],
        None if copies_are_units => contents[row],
        None => row as u64,
    }
}

/// The mean weight, taken with the heaviest hundredth capped so that one huge weight does not flatten the rest.
pub fn typical_weight(data: &Dataset) -> Option<f64> {
    let weights = data.weights.as_deref()?;
    let cap = *weights.to_vec().select_nth_unstable_by(weights.len() / 100, |a, b| b.total_cmp(a)).1;
    let stands_for = |row: usize| data.chances.as_ref().map_or(1.0, |chances| 1.0 / f64::from(chances[row]));
    let total: f64 = weights.iter().zip(0..).map(|(&weight, row)| f64::from(weight.min(cap)) * stands_for(row)).sum();
    Some(total / (0..weights.len()).map(stands_for).sum::<f64>())
}
