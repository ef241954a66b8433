//! New rows on the lines between rows and their neighbours.

use rarebag_numeric::hash::{below, keyed, unit};
use rayon::prelude::*;

use crate::{
    geometry::Index,
    job::{Change, Job, bootstrap, mode},
};

/// Rows to start from, each with its neighbours.
pub struct Bases<'a, 'data> {
    job: &'a Job<'data>,
    rows: &'a [u32],
    neighbours: Vec<Vec<u32>>,
}

impl<'a, 'data> Bases<'a, 'data> {
    /// Finds up to `count` neighbours for each of `rows` in `pool`, which ascends and includes them.
    pub fn new(job: &'a Job<'data>, rows: &'a [u32], pool: &[u32], count: usize) -> Self {
        let found = Index::new(&job.points(pool)).nearest(&job.points(rows), count + 1);
        let of = |(query, &row): (usize, &u32)| {
            let own = pool.partition_point(|&other| other < row) as u32;
            found.others(query, own).map(|id| pool[id as usize]).collect()
        };
        Self { job, rows, neighbours: rows.iter().enumerate().map(of).collect() }
    }

    /// The share of each row's neighbours that are of another class.
    pub fn strangeness(&self) -> impl Iterator<Item = f64> {
        self.rows.iter().zip(&self.neighbours).map(|(&row, neighbours)| {
            let strangers = neighbours.iter().filter(|&&other| self.job.class_of(other) != self.job.class_of(row));
            strangers.count() as f64 / neighbours.len().max(1) as f64
        })
    }

    /// As [`Self::grow_from`], from `count` bases drawn uniformly.
    pub fn grow(&self, count: usize, reach: f64, seed: u64, change: &mut Change) {
        self.grow_from(&Vec::from_iter(bootstrap(self.rows.len(), count, seed)), reach, keyed(seed, u64::MAX), change);
    }

    /// Makes a row from each picked base, up to `reach` of the way to one of its neighbours.
    pub fn grow_from(&self, picks: &[usize], reach: f64, seed: u64, change: &mut Change) {
        let (job, width) = (self.job, self.job.width());
        let texts: Vec<usize> = (0..width).filter(|&column| job.data.text[column]).collect();
        let levels_of = |base| texts.iter().map(move |&column| self.level(base, column));
        let levels: Vec<f32> = (0..self.rows.len()).into_par_iter().flat_map_iter(levels_of).collect();
        let made = change.make(picks.iter().map(|&base| self.rows[base]), width);
        made.par_chunks_mut(width).zip(picks).enumerate().with_min_len(1024).for_each(|(index, (cells, &base))| {
            let (row, neighbours, hash) = (self.rows[base], &self.neighbours[base], keyed(seed, index as u64));
            let partner = neighbours.get(below(hash, neighbours.len())).copied().unwrap_or(row);
            // Toward another class, stay on this side of the middle.
            let reach = if job.class_of(partner) == job.class_of(row) { reach } else { reach / 2.0 };
            let step = unit(keyed(hash, 0)) * reach;
            for ((cell, &from), &to) in cells.iter_mut().zip(job.row(row)).zip(job.row(partner)) {
                let moved = (f64::from(from) + step * (f64::from(to) - f64::from(from))) as f32;
                *cell = if moved.is_finite() { moved } else { from };
            }
            texts.iter().zip(&levels[base * texts.len()..]).for_each(|(&column, &level)| cells[column] = level);
        });
    }

    /// The level that most of a base's neighbours in its class have. A missing cell stays missing.
    fn level(&self, base: usize, column: usize) -> f32 {
        let (job, row) = (self.job, self.rows[base]);
        let kin = self.neighbours[base].iter().filter(|&&other| job.class_of(other) == job.class_of(row));
        let levels = kin.map(|&other| job.row(other)[column]).filter(|level| !level.is_nan());
        let own = job.row(row)[column];
        mode(levels.map(|level| level as u32)).filter(|_| !own.is_nan()).map_or(own, |level| level as f32)
    }
}

/// Whether a row with this share of strangers around it lies on the border: at least half, but not all.
pub fn is_in_danger(strangeness: f64) -> bool {
    (0.5..1.0).contains(&strangeness)
}

/// Splits `total` in proportion to the shares, or evenly if they are all zero. Each part is within one of its due.
pub fn allot(shares: &[f64], total: usize) -> Vec<usize> {
    let sum: f64 = shares.iter().sum();
    if sum <= 0.0 {
        return allot(&vec![1.0; shares.len()], total);
    }
    let (mut running, mut given) = (0.0, 0);
    let part = |share: &f64| {
        running += share;
        let due = (running / sum * total as f64).round() as usize;
        due - std::mem::replace(&mut given, due)
    };
    shares.iter().map(part).collect()
}
