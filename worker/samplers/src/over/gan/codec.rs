//! From a table's rows to a GAN's, and back.
//!
//! A number is a score on its class's [`Scale`], and where it has gaps also a choice between present and missing. A
//! text cell is a choice among its column's most frequent levels and one slot for the rest. Missing text is a level.

use std::{cmp::Reverse, collections::BTreeMap};

use ndarray::Array2;
use rarebag_kernel::thin;
use rarebag_machine::GanClass;
use rarebag_numeric::hash::{below, bits, keyed};
use rayon::prelude::*;

use super::numbers::{Domain, Scale, interpolate};
use crate::job::Job;

/// A GAN of this size learns no more from more rows, and its task stays small.
const MOST_ROWS: usize = 16_384;
const MOST_SLOTS: usize = 64;

pub struct Codec<'a, 'data> {
    job: &'a Job<'data>,
    /// The rows to learn from, class by class.
    pub rows: Vec<Vec<u32>>,
    numbers: Vec<Number>,
    choices: Vec<Choice>,
}

/// For each number, generated scores with the share that lies below each.
pub struct Ranks(Vec<Vec<(f64, f64)>>);

struct Number {
    column: usize,
    domain: Domain,
    /// One for each class.
    scales: Vec<Scale>,
}

struct Choice {
    column: usize,
    /// The bits of the cells that have a slot to themselves, ascending. All others share the last slot.
    own: Vec<u32>,
    /// For each class and slot, the real cells in it.
    cells: Vec<Vec<Vec<f32>>>,
}

impl<'a, 'data> Codec<'a, 'data> {
    pub fn new(job: &'a Job<'data>, classes: &[u16]) -> Self {
        let sample: Vec<u32> = thin(job.data.classes, MOST_ROWS, job.seed).into_iter().map(|(row, _)| row).collect();
        let of_class = |&class: &u16| sample.iter().copied().filter(|&row| job.class_of(row) == class).collect();
        let rows: Vec<Vec<u32>> = classes.iter().map(of_class).collect();
        let cells = |rows: &[u32], column: usize| Vec::from_iter(rows.iter().map(|&row| job.row(row)[column]));
        let number = |column: usize| {
            let scales = rows.iter().map(|rows| Scale::of(present(cells(rows, column)))).collect();
            Number { column, domain: Domain::of(&present(cells(&sample, column))), scales }
        };
        let choice = |column: usize| {
            let by_class: Vec<Vec<f32>> = rows.iter().map(|rows| cells(rows, column)).collect();
            let has_gaps = || by_class.iter().flatten().any(|cell| cell.is_nan());
            let own =
                if job.data.text[column] { frequent(&by_class) } else { has_gaps().then(|| vec![bits(f32::NAN)])? };
            Some(Choice::new(column, own, &by_class))
        };
        let columns = || (0..job.width()).into_par_iter();
        let numbers = columns().filter(|&column| !job.data.text[column]).map(number).collect();
        let choices = columns().filter_map(choice).collect();
        Self { job, rows, numbers, choices }
    }

    /// The slots in each choice.
    pub fn choices(&self) -> Vec<u8> {
        self.choices.iter().map(|choice| choice.cells[0].len() as u8).collect()
    }

    /// The rows of the class at this place.
    pub fn encode(&self, class: usize) -> GanClass {
        let rows = &self.rows[class];
        let cell = |row: usize, column: usize| self.job.row(rows[row])[column];
        let span =
            |(row, at): (usize, usize)| self.numbers[at].scales[class].encode(cell(row, self.numbers[at].column));
        let slot = |(row, at): (usize, usize)| slot(&self.choices[at].own, cell(row, self.choices[at].column)) as u8;
        GanClass {
            spans: Array2::from_shape_fn((rows.len(), self.numbers.len()), span),
            slots: Array2::from_shape_fn((rows.len(), self.choices.len()), slot),
        }
    }

    /// Learns from some generated rows of a class how their numbers are spread.
    pub fn ranks(&self, sample: &[f32]) -> Ranks {
        let rows = || sample.chunks_exact(self.numbers.len() + self.choices.len());
        let knots = |(at, number): (usize, &Number)| {
            // A number's choice has its missing cells in the first slot.
            let gaps = self.choices.binary_search_by_key(&number.column, |choice| choice.column).ok();
            let filled = rows().filter(|row| gaps.is_none_or(|choice| row[self.numbers.len() + choice] > 0.0));
            let scores = present(filled.map(|row| row[at]).collect());
            if scores.len() < 2 {
                return vec![(-2.0, 0.0), (2.0, 1.0)];
            }
            let share = |rank: usize| (rank as f64 + 0.5) / scores.len() as f64;
            scores.iter().enumerate().map(|(rank, &score)| (score.into(), share(rank))).collect()
        };
        Ranks(self.numbers.par_iter().enumerate().map(knots).collect())
    }

    /// Fills a row of the table from a generated one: its numbers, then the slot of each choice.
    pub fn decode(&self, class: usize, ranks: &Ranks, generated: &[f32], seed: u64, row: &mut [f32]) {
        let (scores, slots) = generated.split_at(self.numbers.len());
        for ((Number { column, domain, scales }, knots), &score) in self.numbers.iter().zip(&ranks.0).zip(scores) {
            row[*column] = scales[class].quantile(interpolate(knots, score.into()), domain);
        }
        for (Choice { column, cells, .. }, &slot) in self.choices.iter().zip(slots) {
            let cells = &cells[class][slot as usize];
            let cell = cells[below(keyed(seed, *column as u64), cells.len())];
            if self.job.data.text[*column] || cell.is_nan() {
                row[*column] = cell;
            }
        }
    }
}

impl Choice {
    fn new(column: usize, own: Vec<u32>, by_class: &[Vec<f32>]) -> Self {
        let slots = by_class.iter().flatten().map(|&cell| slot(&own, cell) + 1).max().unwrap_or(1);
        let sort = |cells: &Vec<f32>| {
            let mut sorted = vec![Vec::new(); slots];
            cells.iter().for_each(|&cell| sorted[slot(&own, cell)].push(cell));
            sorted
        };
        Self { column, cells: by_class.iter().map(sort).collect(), own }
    }
}

fn slot(own: &[u32], cell: f32) -> usize {
    own.binary_search(&bits(cell)).unwrap_or(own.len())
}

/// The bits of the levels that hold the largest shares of the classes.
fn frequent(by_class: &[Vec<f32>]) -> Vec<u32> {
    let mut shares = BTreeMap::<u32, usize>::new();
    for cells in by_class {
        cells.iter().for_each(|&cell| *shares.entry(bits(cell)).or_default() += (MOST_ROWS << 8) / cells.len());
    }
    let mut levels: Vec<u32> = shares.keys().copied().collect();
    levels.sort_by_key(|level| Reverse(shares[level]));
    levels.truncate(MOST_SLOTS - 1);
    levels.sort_unstable();
    levels
}

/// The cells that are not missing, ascending.
pub fn present(mut cells: Vec<f32>) -> Vec<f32> {
    cells.retain(|cell| !cell.is_nan());
    cells.sort_unstable_by(f32::total_cmp);
    cells
}
