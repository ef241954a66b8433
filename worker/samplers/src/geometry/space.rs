//! Rows as points.
//!
//! The squared distance between two points adds up the squared differences of their numbers, and one for each text
//! column in which they differ. A missing number lies at its column's mean; a missing text cell is a level of its own.

use rarebag_machine::moments;
use rayon::prelude::*;

use crate::Data;

/// Keeps squared distances finite.
const FARTHEST: f64 = 1e15;

/// How cells become coordinates. Constant columns have none.
pub struct Space {
    /// Each number's column, centre and scale.
    numbers: Vec<(usize, f64, f64)>,
    texts: Vec<usize>,
}

impl Space {
    pub fn fit(data: &Data, standardise: bool) -> Self {
        let summaries = moments(data.cells);
        let is_patchy = |column: usize| (1..data.classes.len()).contains(&summaries[column].present);
        let varies = |&column: &usize| summaries[column].deviation > 0.0 || (data.text[column] && is_patchy(column));
        let (texts, numbers): (Vec<_>, Vec<_>) = (0..data.text.len()).filter(varies).partition(|&c| data.text[c]);
        // In their own units, numbers are still scaled together so that a typical one counts as much as a level.
        let mut deviations: Vec<f64> = numbers.iter().map(|&column| summaries[column].deviation).collect();
        deviations.sort_by(f64::total_cmp);
        let typical = deviations.get(deviations.len() / 2).filter(|_| !texts.is_empty()).copied().unwrap_or(1.0);
        let unit = |column: usize| if standardise { summaries[column].deviation } else { typical };
        Self { numbers: numbers.iter().map(|&c| (c, summaries[c].mean, 1.0 / unit(c))).collect(), texts }
    }

    pub fn place<'a>(&self, count: usize, row: impl Fn(usize) -> &'a [f32] + Sync) -> Points {
        let width = (self.numbers.len() + self.texts.len()).max(1);
        let mut coordinates = vec![0.0; count * width];
        coordinates.par_chunks_mut(width).enumerate().with_min_len(1024).for_each(|(index, point)| {
            let (cells, (numbers, texts)) = (row(index), point.split_at_mut(self.numbers.len()));
            for (coordinate, &(column, centre, scale)) in numbers.iter_mut().zip(&self.numbers) {
                let value = (f64::from(cells[column]) - centre) * scale;
                *coordinate = if value.is_nan() { 0.0 } else { value.clamp(-FARTHEST, FARTHEST) as f32 };
            }
            for (coordinate, &column) in texts.iter_mut().zip(&self.texts) {
                *coordinate = if cells[column].is_nan() { -1.0 } else { cells[column] };
            }
        });
        Points { width, numbers: self.numbers.len(), coordinates }
    }
}

/// Points, one after another. Each has its numbers first, then its levels, which are whole numbers.
#[derive(Clone, Debug)]
pub struct Points {
    pub(super) width: usize,
    pub(super) numbers: usize,
    pub(super) coordinates: Vec<f32>,
}

impl Points {
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.width
    }

    #[inline(always)]
    pub fn get(&self, point: usize) -> &[f32] {
        &self.coordinates[point * self.width..][..self.width]
    }

    pub fn select(&self, points: &[u32]) -> Self {
        let mut coordinates = Vec::with_capacity(points.len() * self.width);
        points.iter().for_each(|&point| coordinates.extend_from_slice(self.get(point as usize)));
        Self { coordinates, ..*self }
    }

    /// The squared distance, with the same bits as the search gives it.
    pub fn distance(&self, a: &[f32], b: &[f32]) -> f32 {
        (0..self.width).fold(0.0, |sum, axis| sum + self.term(axis, a[axis] - b[axis]))
    }

    /// What a difference along one axis adds to a squared distance.
    #[inline(always)]
    pub(super) fn term(&self, axis: usize, difference: f32) -> f32 {
        if axis < self.numbers { difference * difference } else { (difference * difference).min(1.0) }
    }
}
