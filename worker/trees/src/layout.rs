//! A chunk, rearranged once so that every tree can pack its rows quickly.

use rand::seq::SliceRandom;
use rarebag_numeric::hash::Rng;
use rarebag_tree::Binned;
use rayon::prelude::*;

/// The columns in one histogram tile, which are scanned together.
pub const LANES: usize = 8;
/// The bins that a tree sees of one column.
pub const COARSE_BINS: usize = 32;
/// The columns in one group: a byte shuffle picks a tile from them.
pub const GROUP: usize = 16;

/// A column is sparse when all but one row in this many share a bin.
const SPARSE_ONE_IN: usize = 8;
/// Fewer sparse columns than this do not pay for the loop over a row's entries.
const FEWEST_SPARSE: usize = 16;
/// With this many, even sparse columns that lose resolution by it are stored as sparse.
const MANY_SPARSE: usize = 100;

/// A column that holds more than one bin.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub index: u32,
    /// One more than its highest bin.
    pub bins: u16,
    /// The bin of most rows, in a sparse column.
    pub usual: Option<u8>,
}

impl Column {
    fn survey(bins: &Binned, index: usize) -> Option<Self> {
        let cells = &bins.column(index)[..bins.rows()];
        let (low, high) = cells.iter().fold((u8::MAX, 0), |(low, high), &cell| (low.min(cell), high.max(cell)));
        // The median of a few spaced cells is almost surely the usual bin, if there is one.
        let mut probes: [u8; 9] = std::array::from_fn(|i| cells.get(cells.len() * i / 9).copied().unwrap_or(0));
        let candidate = *probes.select_nth_unstable(4).1;
        let count = |cells: &[u8]| cells.iter().fold(0u8, |count, &cell| count + u8::from(cell != candidate));
        let others: usize = cells.chunks(128).map(|cells| usize::from(count(cells))).sum();
        let usual = (others * SPARSE_ONE_IN <= cells.len()).then_some(candidate);
        (low < high).then_some(Self { index: index as u32, bins: u16::from(high) + 1, usual })
    }

    /// Spreads the bins over a byte, leaving room for an offset of up to 7. Dividing by 8 then gives a coarse bin,
    /// and a column with few bins loses none.
    #[inline]
    pub fn spread(self, bin: u8) -> u8 {
        (u32::from(bin) * 248 / (u32::from(self.bins) - 1).max(31)) as u8
    }

    /// The highest bin that lies in coarse bin `coarse` or below.
    pub fn last_bin(self, coarse: usize, offset: u8) -> u8 {
        let beyond = (coarse as u32 + 1) * 8 - u32::from(offset);
        ((beyond * (u32::from(self.bins) - 1).max(31)).div_ceil(248) - 1).min(255) as u8
    }
}

/// Up to [`GROUP`] columns, row by row.
pub struct Group {
    pub columns: Vec<Column>,
    pub rows: Vec<[u8; GROUP]>,
}

impl Group {
    /// Deals `columns` at random into groups of about equal size. `stored` maps each bin to what is kept.
    pub fn deal(bins: &Binned, mut columns: Vec<Column>, rng: &mut Rng, stored: fn(Column, u8) -> u8) -> Vec<Self> {
        columns.shuffle(rng);
        let count = columns.len().div_ceil(GROUP);
        let make = |group: usize| {
            let columns = columns[columns.len() * group / count..columns.len() * (group + 1) / count].to_vec();
            let tables: Vec<[u8; 256]> =
                columns.iter().map(|&column| std::array::from_fn(|bin| stored(column, bin as u8))).collect();
            let mut rows = vec![[0; GROUP]; bins.rows()];
            rows.par_chunks_mut(1024).enumerate().with_min_len(8).for_each(|(block, rows)| {
                for (lane, (column, table)) in columns.iter().zip(&tables).enumerate().take(GROUP) {
                    let cells = &bins.column(column.index as usize)[block * 1024..];
                    rows.iter_mut().zip(cells).for_each(|(row, &cell)| row[lane] = table[usize::from(cell)]);
                }
            });
            Self { columns, rows }
        };
        (0..count).into_par_iter().map(make).collect()
    }
}

/// Up to [`LANES`] sparse columns that share a run of histogram bins.
pub struct SparseTile {
    pub columns: Vec<Column>,
    /// Where the run lies, counted from the first sparse bin.
    pub bins: std::ops::Range<usize>,
}

/// Sparse columns, as each row's list of the histogram cells that it adds to. Usual bins are left out.
#[derive(Default)]
pub struct Sparse {
    pub tiles: Vec<SparseTile>,
    starts: Vec<usize>,
    cells: Vec<u32>,
}

impl Sparse {
    fn new(bins: &Binned, mut columns: Vec<Column>) -> Self {
        columns.sort_by_key(|column| column.bins);
        let mut sparse = Self { starts: vec![0; bins.rows() + 2], ..Self::default() };
        for columns in columns.chunks(LANES) {
            let start = sparse.bins();
            let height = usize::from(columns[columns.len() - 1].bins).min(COARSE_BINS);
            sparse.tiles.push(SparseTile { columns: columns.to_vec(), bins: start..start + height });
        }
        let entries: Vec<_> = sparse.tiles.par_iter().map(|tile| tile.entries(bins)).collect();
        entries.iter().flatten().for_each(|&(row, _)| sparse.starts[row as usize + 2] += 1);
        (1..sparse.starts.len()).for_each(|row| sparse.starts[row] += sparse.starts[row - 1]);
        sparse.cells = vec![0; sparse.starts[bins.rows() + 1]];
        for &(row, cell) in entries.iter().flatten() {
            let next = &mut sparse.starts[row as usize + 1];
            sparse.cells[*next] = cell;
            *next += 1;
        }
        sparse
    }

    /// The histogram bins of all tiles together.
    pub fn bins(&self) -> usize {
        self.tiles.last().map_or(0, |tile| tile.bins.end)
    }

    #[inline(always)]
    pub fn cells_of(&self, row: u32) -> &[u32] {
        &self.cells[self.starts[row as usize]..self.starts[row as usize + 1]]
    }
}

impl SparseTile {
    /// The offset at which a column's usual bin has a coarse bin to itself, if it is the lowest or the highest.
    pub fn offset(column: Column) -> u8 {
        if column.usual == Some(0) { 7 } else { 0 }
    }

    pub fn coarse(column: Column, bin: u8) -> usize {
        usize::from(column.spread(bin) + Self::offset(column)) / 8
    }

    /// Each unusual cell, as its row and its histogram cell.
    fn entries(&self, bins: &Binned) -> Vec<(u32, u32)> {
        let mut entries = Vec::new();
        for (lane, &column) in self.columns.iter().enumerate() {
            let (cells, usual) = (bins.column(column.index as usize), column.usual.unwrap_or(0));
            for (word_index, &word) in cells.as_chunks::<8>().0.iter().enumerate() {
                let mut unusual = u64::from_le_bytes(word) ^ u64::from_le_bytes([usual; 8]);
                while unusual != 0 {
                    let byte = unusual.trailing_zeros() as usize / 8;
                    unusual &= !(0xff << (byte * 8));
                    let (row, bin) = (word_index * 8 + byte, self.bins.start + Self::coarse(column, word[byte]));
                    if row < bins.rows() {
                        entries.push((row as u32, (bin * LANES + lane) as u32));
                    }
                }
            }
        }
        entries
    }
}

/// A chunk's columns, dense and sparse.
pub struct Layout<'a> {
    pub bins: &'a Binned,
    pub groups: Vec<Group>,
    pub sparse: Sparse,
}

impl<'a> Layout<'a> {
    pub fn new(bins: &'a Binned, rng: &mut Rng) -> Self {
        let columns = varied_columns(bins);
        let lossy_too = columns.iter().filter(|column| column.usual.is_some()).count() >= MANY_SPARSE;
        let (mut sparse, mut dense): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .partition(|column| column.usual.is_some() && (lossy_too || usize::from(column.bins) <= COARSE_BINS));
        if sparse.len() < FEWEST_SPARSE {
            dense.append(&mut sparse);
        }
        let sparse = if sparse.is_empty() { Sparse::default() } else { Sparse::new(bins, sparse) };
        Self { bins, groups: Group::deal(bins, dense, rng, Column::spread), sparse }
    }
}

/// The columns that can be split.
pub fn varied_columns(bins: &Binned) -> Vec<Column> {
    (0..bins.width()).into_par_iter().filter_map(|index| Column::survey(bins, index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn last_bin_undoes_spreading() {
        for (bins, offset) in (2..=256).flat_map(|bins| (0..8).map(move |offset| (bins, offset))) {
            let column = Column { index: 0, bins, usual: None };
            for (bin, coarse) in (0..=(bins - 1) as u8).flat_map(|bin| (0..31).map(move |coarse| (bin, coarse))) {
                let within = usize::from(column.spread(bin) + offset) / 8 <= coarse;
                assert_eq!(within, bin <= column.last_bin(coarse, offset));
            }
        }
    }
}
