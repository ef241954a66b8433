//! How much each row counts, and which rows rise and fall together.

use rarebag_numeric::hash;

use crate::{Estimate, estimate::Surprise};

/// Units are hashed into this many buckets. Independent units that share one leave a variance unbiased.
const BUCKETS: usize = 1 << 13;

/// How rows were sampled. By default each row counts once and is independent of the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample<'a> {
    /// How many rows each one stands for; positive.
    pub weights: Option<&'a [f32]>,
    /// Rows with one id, such as a group or copies of a row, are one independent unit.
    pub units: Option<&'a [u64]>,
}

impl Sample<'_> {
    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f32 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The bucket of the row's unit, or [`ALONE`].
    #[inline]
    pub(crate) fn bucket(&self, row: usize) -> u16 {
        self.units.map_or(ALONE, |units| hash::below(hash::keyed(0x756e_6974, units[row]), BUCKETS) as u16)
    }

    /// Weight, bucket and value of each row that has a value.
    pub(crate) fn terms(&self, rows: usize, value: impl Fn(usize) -> Option<f64>) -> Vec<Term> {
        let term = |row| Some(Term { weight: self.weight(row), bucket: self.bucket(row), value: value(row)? });
        (0..rows).filter_map(term).collect()
    }
}

/// The bucket of a row that is a unit by itself.
pub(crate) const ALONE: u16 = u16::MAX;

/// Adds up amounts by unit, and keeps the sum of the squares of those totals.
#[derive(Clone)]
pub(crate) struct UnitSums {
    totals: Vec<f64>,
    pub sum: f64,
    pub squares: f64,
}

impl UnitSums {
    pub fn new() -> Self {
        Self { totals: vec![0.0; BUCKETS], sum: 0.0, squares: 0.0 }
    }

    #[inline]
    pub fn add(&mut self, bucket: u16, amount: f64) {
        let before =
            self.totals.get_mut(usize::from(bucket)).map_or(0.0, |total| std::mem::replace(total, *total + amount));
        self.sum += amount;
        self.squares += amount * (2.0 * before + amount);
    }

    /// The total of the bucket's unit, unless the row is alone.
    #[inline]
    pub fn total(&self, bucket: u16) -> Option<f64> {
        self.totals.get(usize::from(bucket)).copied()
    }
}

/// The weight of some rows, and of one independent trial among them.
#[derive(Clone)]
pub(crate) struct Mass {
    pub by_unit: UnitSums,
    pub rows: usize,
    row_squares: f64,
    hashed: bool,
}

impl Mass {
    pub fn new() -> Self {
        Self { by_unit: UnitSums::new(), rows: 0, row_squares: 0.0, hashed: false }
    }

    #[inline]
    pub fn add(&mut self, bucket: u16, weight: f64) {
        self.by_unit.add(bucket, weight);
        self.rows += 1;
        self.row_squares += weight * weight;
        self.hashed |= bucket != ALONE;
    }

    pub fn weight(&self) -> f64 {
        self.by_unit.sum
    }

    /// The weight of one trial if a unit's rows always agree (Kish's effective size).
    pub fn grain(&self) -> f64 {
        if self.rows == 0 { 1.0 } else { self.rows_per_unit() * self.row_squares / self.weight() }
    }

    pub fn rows_per_unit(&self) -> f64 {
        let by_chance =
            if self.hashed { (self.weight() * self.weight() - self.by_unit.squares) / BUCKETS as f64 } else { 0.0 };
        ((self.by_unit.squares - by_chance) / self.row_squares).max(1.0)
    }
}

/// One row's part in a mean.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    pub value: f64,
    pub weight: f32,
    pub bucket: u16,
}

/// A weighted mean and what its interval needs.
pub(crate) struct Mean {
    pub value: f64,
    pub variance: f64,
    pub mass: Mass,
    /// How far above the mean the rows lie that make most of the variance.
    tail: f64,
}

impl Mean {
    pub fn of(terms: &[Term]) -> Self {
        let (mut mass, mut sum) = (Mass::new(), 0.0);
        for term in terms {
            mass.add(term.bucket, term.weight.into());
            sum += f64::from(term.weight) * term.value;
        }
        let value = sum / mass.weight();
        let (mut deviations, mut squares, mut cubes) = (UnitSums::new(), 0.0, 0.0);
        for term in terms {
            let deviation = f64::from(term.weight) * (term.value - value);
            deviations.add(term.bucket, deviation);
            let above = deviation.max(0.0);
            squares += above * above;
            cubes += above * above * (term.value - value);
        }
        let variance = deviations.squares.max(0.0) / (mass.weight() * mass.weight());
        Self { value, variance, mass, tail: if squares > 0.0 { cubes / squares } else { 0.0 } }
    }

    pub fn trials(&self) -> f64 {
        self.mass.weight() / self.mass.grain()
    }

    /// The interval of a loss, which a few large terms decide: at least as large as `large`, each one of `trials`.
    pub fn loss(&self, large: f64, trials: f64) -> Estimate {
        // A sample's tail is shorter than its population's.
        let above = Surprise { value: large.max(2.0 * (self.value + self.tail)), trials };
        Estimate::of_mean(self.value, self.variance, Surprise { value: 0.0, trials: self.trials() }, above)
    }
}
