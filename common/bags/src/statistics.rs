//! Sums a bag up in one row, which any learner can take.

use ndarray::{Array2, ArrayView2};
use rarebag_machine::{Encoder, Input};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::BagRows;

/// What is measured of a column within a bag. Missing cells are passed over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The least value.
    Least,
    /// The greatest value.
    Greatest,
    /// The mean value.
    Mean,
    /// The share of rows that have this level.
    Share(u32),
    /// The share of rows that have no value.
    Missing,
    /// The number of rows, whatever the column.
    Rows,
}

/// One cell of a bag's summary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistic {
    /// The column of the rows.
    pub column: u32,
    /// What is measured of it.
    pub measure: Measure,
}

impl Statistic {
    /// The statistics that vary between these rows, and the size of the bag. `text` marks the text columns.
    pub fn choose(bags: &BagRows, text: &[bool]) -> Vec<Self> {
        let each = Encoder::fit(bags.cells.view(), text).inputs.into_iter().flat_map(|input| {
            let measures = match input {
                Input::Scaled { .. } => vec![Measure::Least, Measure::Greatest, Measure::Mean],
                Input::Level { level, .. } => vec![Measure::Share(level)],
                Input::Missing { .. } => vec![Measure::Missing],
            };
            measures.into_iter().map(move |measure| Self { column: input.column() as u32, measure })
        });
        each.chain([Self { column: 0, measure: Measure::Rows }]).collect()
    }

    fn of(self, bag: ArrayView2<f32>) -> f32 {
        let (cells, rows) = (bag.column(self.column as usize), bag.nrows() as f32);
        let present = cells.iter().copied().filter(|cell| !cell.is_nan());
        match self.measure {
            Measure::Least => present.fold(f32::NAN, f32::min),
            Measure::Greatest => present.fold(f32::NAN, f32::max),
            Measure::Mean => {
                let (sum, count) = present.fold((0.0, 0.0), |(sum, count), cell| (sum + f64::from(cell), count + 1.0));
                (sum / count) as f32
            }
            Measure::Share(level) => present.filter(|&cell| cell == level as f32).count() as f32 / rows,
            Measure::Missing => 1.0 - present.count() as f32 / rows,
            Measure::Rows => rows,
        }
    }
}

impl BagRows {
    /// Each bag as one row of `statistics`, of which there is at least one.
    pub fn summarised(&self, statistics: &[Statistic]) -> Self {
        let mut cells = vec![0.0; self.count() * statistics.len()];
        cells.par_chunks_mut(statistics.len()).enumerate().for_each(|(bag, summary)| {
            let rows = self.bag(bag);
            summary.iter_mut().zip(statistics).for_each(|(cell, statistic)| *cell = statistic.of(rows));
        });
        let cells = Array2::from_shape_vec((self.count(), statistics.len()), cells).expect("the cells fill whole rows");
        Self::singles(cells, self.tasks.clone())
    }

    /// The cells, column by column.
    pub fn columns(&self) -> Vec<Vec<f32>> {
        (0..self.cells.ncols()).into_par_iter().map(|column| self.cells.column(column).to_vec()).collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn numbers_give_their_range_and_mean_and_levels_their_shares() {
        let cells = array![[1.0, 0.0], [f32::NAN, 1.0], [4.0, 0.0], [7.0, 0.0], [f32::NAN, 1.0]];
        let bags = BagRows { cells, starts: vec![0, 4, 5], tasks: vec![0, 0] };
        let summary = bags.summarised(&Statistic::choose(&bags, &[false, true])).cells;
        assert_eq!(summary.row(0).to_vec(), [1.0, 7.0, 4.0, 0.25, 0.75, 0.25, 4.0]);
        assert!(summary.row(1).iter().take(3).all(|cell| cell.is_nan()));
        assert_eq!(summary.row(1).to_vec()[3..], [1.0, 0.0, 1.0, 1.0]);
    }
}
