//! How like the real rows the new ones are, column by column, and whether they are merely copies.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Data, Resampled,
    geometry::Index,
    job::{Job, content, draw},
    over::gan::present,
};

/// Of real rows and of new ones, so many are measured.
const MOST_ROWS: usize = 4096;

/// One class's new rows beside its real ones.
#[derive(Clone, Debug)]
pub struct Likeness {
    /// The class.
    pub class: u16,
    /// The share of the new rows that equal no row of the input.
    pub new_share: f64,
    /// One for each column.
    pub columns: Vec<Sides<Vec<f32>>>,
    /// Each row's distance to the nearest real row of the class, itself aside, ascending. Numbers count in standard
    /// deviations.
    pub distances: Sides<Vec<f32>>,
}

/// Something of the real rows, and the same of the new ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sides<T> {
    /// Of the real rows.
    pub real: T,
    /// Of the new rows.
    pub made: T,
}

impl<T> Sides<T> {
    /// What `measure` makes of each side.
    pub fn map<R>(&self, measure: impl Fn(&T) -> R) -> Sides<R> {
        Sides { real: measure(&self.real), made: measure(&self.made) }
    }
}

impl Sides<Vec<f32>> {
    /// Each side's cells that are not missing, ascending.
    pub fn present(&self) -> Self {
        self.map(|cells| present(cells.clone()))
    }

    /// From 0 to 1, how far the two distributions differ. For levels it is the share of the new cells that would have
    /// to change. For numbers it is the Kolmogorov-Smirnov distance, with missing cells below all others.
    pub fn gap(&self, is_text: bool) -> f64 {
        let steps = |cells: &[f32], sign: f64| {
            let step = sign / cells.len() as f64;
            Vec::from_iter(cells.iter().map(|&cell| (if cell.is_nan() { f32::NEG_INFINITY } else { cell }, step)))
        };
        let mut both = [steps(&self.real, 1.0), steps(&self.made, -1.0)].concat();
        both.sort_by(|a, b| a.0.total_cmp(&b.0));
        let excesses = both.chunk_by(|a, b| a.0 == b.0).map(|run| run.iter().map(|step| step.1).sum::<f64>());
        if is_text {
            return excesses.map(f64::abs).sum::<f64>() / 2.0;
        }
        excesses.fold((0.0, 0.0), |(sum, widest): (f64, f64), step| (sum + step, widest.max((sum + step).abs()))).1
    }
}

impl Resampled {
    /// For each class that has gained rows, how like `input`'s they are. Repeated rows count as gained.
    pub fn likeness(&self, input: Data) -> Vec<Likeness> {
        let cells = input.cells.as_standard_layout();
        let job =
            Job::new(Data { cells: cells.view(), text: input.text, classes: input.classes, weights: None }, true, 0);
        let (mut gained, mut seen) = (vec![Vec::new(); job.members.len()], vec![false; input.classes.len()]);
        for &row in self.copied().iter().filter(|&&row| std::mem::replace(&mut seen[row], true)) {
            gained[usize::from(input.classes[row])].push(job.row(row as u32));
        }
        let made = self.made.as_standard_layout();
        for (cells, &parent) in made.as_slice().unwrap_or_default().chunks_exact(job.width()).zip(self.parents()) {
            gained[usize::from(input.classes[parent])].push(cells);
        }
        let known: HashSet<u64> = job.all().into_par_iter().map(|row| content(job.row(row))).collect();
        let classes = (0..).zip(gained).filter(|(_, rows)| !rows.is_empty());
        classes.map(|(class, rows)| Likeness::new(&job, class, &rows, &known)).collect()
    }
}

impl Likeness {
    fn new(job: &Job, class: u16, made: &[&[f32]], known: &HashSet<u64>) -> Self {
        let new_rows = made.par_iter().filter(|row| !known.contains(&content(row))).count();
        let sample = draw(&Vec::from_iter(0..made.len() as u32), MOST_ROWS, 0).into_iter().map(|at| made[at as usize]);
        let real = draw(job.rows_of(class), MOST_ROWS, 0).into_iter().map(|row| job.row(row));
        let rows: Sides<Vec<&[f32]>> = Sides { real: real.collect(), made: sample.collect() };
        let index = Index::new(&job.points(job.rows_of(class)));
        let distances = |rows: &[&[f32]], rank: usize| {
            let found = index.nearest(&job.space().place(rows.len(), |at| rows[at]), rank + 1);
            present((0..rows.len()).filter_map(|at| Some(found.of(at).get(rank)?.distance.sqrt())).collect())
        };
        let column = |column: usize| rows.map(|rows| rows.iter().map(|row| row[column]).collect());
        Self {
            class,
            new_share: new_rows as f64 / made.len() as f64,
            columns: (0..job.width()).map(column).collect(),
            distances: Sides { real: distances(&rows.real, 1), made: distances(&rows.made, 0) },
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn gaps_are_those_worked_by_hand() {
        let sides = Sides { real: vec![0.0, 1.0, 2.0, 2.0], made: vec![f32::NAN, 1.0, 1.0, 1.0, 3.0] };
        assert!((sides.gap(false) - 0.3).abs() < 1e-12 && (sides.gap(true) - 0.75).abs() < 1e-12);
    }

    #[test]
    fn copies_are_counted_and_lie_at_no_distance() {
        let cells = array![[-1.0], [1.0], [-1.0], [1.0]];
        let data = Data { cells: cells.view(), text: &[false], classes: &[0, 0, 1, 1], weights: None };
        let resampled = Resampled {
            rows: vec![0, 1, 2, 3, 3, 2, 2, 2],
            made: array![[-1.0], [0.5], [4.0]],
            weights: None,
            balance: None,
        };
        let [Likeness { class: 1, new_share: 0.5, distances, .. }] = &resampled.likeness(data)[..] else { panic!() };
        assert_eq!(distances, &Sides { real: vec![2.0, 2.0], made: vec![0.0, 0.0, 0.5, 3.0] });
    }
}
