//! One sampler's view of the table, and the changes that it makes.

use std::{cmp::Reverse, sync::OnceLock};

use ndarray::Array2;
use rarebag_numeric::hash::{below, bits, keyed};

use crate::{
    Data, Resampled,
    data::matrix,
    geometry::{Points, Space},
};

/// A class to resample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Target {
    pub class: u16,
    /// The rows to keep, or for an oversampler the rows to add. Cleaners ignore it.
    pub count: usize,
}

pub(crate) struct Job<'a> {
    pub data: Data<'a>,
    /// The rows of each class, ascending. A class may have none.
    pub members: Vec<Vec<u32>>,
    pub seed: u64,
    cells: &'a [f32],
    standardise: bool,
    space: OnceLock<Space>,
}

impl<'a> Job<'a> {
    /// The data is checked, and in standard layout.
    pub fn new(data: Data<'a>, standardise: bool, seed: u64) -> Self {
        let mut members = vec![Vec::new(); data.classes.iter().max().map_or(0, |&last| usize::from(last) + 1)];
        data.classes.iter().zip(0..).for_each(|(&class, row)| members[usize::from(class)].push(row));
        let cells = data.cells.to_slice().expect("the layout is standard");
        Self { data, members, seed, cells, standardise, space: OnceLock::new() }
    }

    pub fn width(&self) -> usize {
        self.data.text.len()
    }

    pub fn all(&self) -> Vec<u32> {
        (0..self.data.classes.len() as u32).collect()
    }

    pub fn row(&self, row: u32) -> &[f32] {
        &self.cells[row as usize * self.width()..][..self.width()]
    }

    pub fn class_of(&self, row: u32) -> u16 {
        self.data.classes[row as usize]
    }

    pub fn weight_of(&self, row: u32) -> f32 {
        self.data.weights.map_or(1.0, |weights| weights[row as usize])
    }

    pub fn rows_of(&self, class: u16) -> &[u32] {
        &self.members[usize::from(class)]
    }

    pub fn counts(&self) -> Vec<usize> {
        self.members.iter().map(Vec::len).collect()
    }

    /// The classes that have rows.
    pub fn present(&self) -> impl Iterator<Item = u16> {
        (0..=u16::MAX).zip(&self.members).filter(|(_, rows)| !rows.is_empty()).map(|(class, _)| class)
    }

    /// The first of the smallest classes.
    pub fn minority(&self) -> u16 {
        self.present().min_by_key(|&class| self.rows_of(class).len()).unwrap_or(0)
    }

    pub fn cells_of(&self, rows: impl Iterator<Item = u32>) -> Array2<f32> {
        matrix(rows.flat_map(|row| self.row(row)).copied().collect(), self.width())
    }

    /// A seed for one class's draws.
    pub fn seed_of(&self, class: u16) -> u64 {
        keyed(self.seed, class.into())
    }

    pub fn space(&self) -> &Space {
        self.space.get().unwrap_or_else(|| {
            let space = Space::fit(&self.data, self.standardise);
            self.space.get_or_init(|| space)
        })
    }

    /// These rows, placed so that distances can be measured.
    pub fn points(&self, rows: &[u32]) -> Points {
        self.space().place(rows.len(), |index| self.row(rows[index]))
    }

    /// Keeps the rows that `choose` returns for each target, and all rows of other classes, in the input's order.
    pub fn select(&self, targets: &[Target], mut choose: impl FnMut(Target) -> Vec<u32>) -> Change {
        let mut copies = vec![1u32; self.data.classes.len()];
        for &target in targets {
            self.rows_of(target.class).iter().for_each(|&row| copies[row as usize] = 0);
            choose(target).into_iter().for_each(|row| copies[row as usize] += 1);
        }
        let kept = (0..).zip(copies).flat_map(|(row, copies)| std::iter::repeat_n(row, copies as usize));
        Change::keeping(kept.collect())
    }

    /// Keeps all rows, and lets `grow` add to each target that needs more.
    pub fn extend(&self, targets: &[Target], mut grow: impl FnMut(Target, &mut Change)) -> Change {
        let mut change = Change::keeping(self.all());
        targets.iter().filter(|target| target.count > 0).for_each(|&target| grow(target, &mut change));
        change
    }

    /// Gives back all rows of each class that has none among `kept`.
    pub fn restore_emptied(&self, kept: &mut Vec<u32>) {
        let mut is_left = vec![false; self.members.len()];
        kept.iter().for_each(|&row| is_left[usize::from(self.class_of(row))] = true);
        for (rows, _) in self.members.iter().zip(is_left).filter(|(rows, is_left)| !is_left && !rows.is_empty()) {
            kept.extend(rows);
            kept.sort();
        }
    }

    pub fn finish(&self, change: Change) -> Resampled {
        let Change { copied, parents, made, made_weights } = change;
        let weights = self.data.weights.map(|_| {
            let made_weights = made_weights.unwrap_or_else(|| parents.iter().map(|&row| self.weight_of(row)).collect());
            copied.iter().map(|&row| self.weight_of(row)).chain(made_weights).collect()
        });
        let rows = copied.iter().chain(&parents).map(|&row| row as usize).collect();
        Resampled { rows, made: matrix(made, self.width()), weights, balance: None }
    }
}

/// A sampler's result.
#[derive(Default)]
pub(crate) struct Change {
    pub copied: Vec<u32>,
    /// The row behind each new row.
    pub parents: Vec<u32>,
    /// The new rows' cells.
    pub made: Vec<f32>,
    /// By default a new row weighs as much as its parent.
    pub made_weights: Option<Vec<f32>>,
}

impl Change {
    pub fn keeping(copied: Vec<u32>) -> Self {
        Self { copied, ..Self::default() }
    }

    /// Adds a row for each parent, and returns their cells to be filled.
    pub fn make(&mut self, parents: impl IntoIterator<Item = u32>, width: usize) -> &mut [f32] {
        let start = self.made.len();
        self.parents.extend(parents);
        if start == 0 {
            // Zeroed pages are first touched by the threads that fill them.
            self.made = vec![0.0; self.parents.len() * width];
        }
        self.made.resize(self.parents.len() * width, 0.0);
        &mut self.made[start..]
    }
}

/// A hash that equal rows share.
pub(crate) fn content(cells: &[f32]) -> u64 {
    cells.iter().fold(0, |hash, &cell| keyed(hash, bits(cell).into()))
}

/// The `count` rows with the lowest keys, ties going to earlier rows; ascending if `rows` is.
pub(crate) fn lowest(rows: &[u32], keys: impl IntoIterator<Item = f64>, count: usize) -> Vec<u32> {
    let mut ranked: Vec<(f64, u32)> = keys.into_iter().zip(rows.iter().copied()).collect();
    if count < ranked.len() {
        ranked.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    }
    let mut chosen: Vec<u32> = ranked.iter().take(count).map(|&(_, row)| row).collect();
    chosen.sort_unstable();
    chosen
}

/// At most `count` rows, drawn without replacement.
pub(crate) fn draw(rows: &[u32], count: usize, seed: u64) -> Vec<u32> {
    lowest(rows, rows.iter().map(|&row| (keyed(seed, row.into()) >> 11) as i64 as f64), count)
}

/// `count` numbers below `bound`, drawn with replacement.
pub(crate) fn bootstrap(bound: usize, count: usize, seed: u64) -> impl Iterator<Item = usize> {
    (0..count as u64).map(move |draw| below(keyed(seed, draw), bound))
}

/// The most frequent value, the earliest on a tie.
pub(crate) fn mode<T: Copy + Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut placed: Vec<(T, usize)> = values.into_iter().zip(0..).collect();
    placed.sort_unstable();
    placed.chunk_by(|a, b| a.0 == b.0).max_by_key(|run| (run.len(), Reverse(run[0].1))).map(|run| run[0].0)
}
