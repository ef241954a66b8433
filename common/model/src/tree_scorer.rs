//! Scores tree members on blocks of rows. Bins are derived from the thresholds, so members need not share edges.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use fearless_simd::{dispatch, prelude::*};
use rarebag_numeric::{
    bins::{Edges, MAX_EDGES},
    simd::level,
};
use rarebag_tree::{BLOCK_ROWS, Binned, Program, Slots, Tree};
use rayon::prelude::*;

use crate::{Input, Trees, walker::Walker};

/// Up to this many rows, walking down each tree beats evaluating all of its splits.
const FEW_ROWS: usize = 12;

/// How one column of bins is made from a feature.
enum Column {
    Number { feature: usize, missing: f32, edges: Edges },
    Levels { feature: usize, ranks: Arc<[u8]> },
}

struct Compiled {
    base: f64,
    unit: f64,
    /// How many trees the members before it have.
    first_tree: usize,
    trees: Vec<(Tree<u8>, Program)>,
    /// Each tree's step, in units.
    factors: Vec<i32>,
}

/// Scores several tree members over one set of binned columns.
pub struct TreeScorer {
    columns: Vec<Column>,
    members: Vec<Compiled>,
    /// Made when a few rows are first scored.
    walker: OnceLock<Walker>,
}

/// A block of rows, binned for one [`TreeScorer`], and room to score it.
pub struct Block(Room);

enum Room {
    Binned {
        rows: usize,
        bins: Binned,
        slots: Box<Slots>,
    },
    /// Each row's leaf in every tree.
    Walked(Vec<Vec<i8>>),
}

impl TreeScorer {
    /// Compiles valid members.
    pub fn new(members: &[&Trees]) -> Self {
        let (inputs, places) = distinct_inputs(members);
        let mut thresholds = vec![Vec::new(); inputs.len()];
        for (member, places) in members.iter().zip(&places) {
            for (input, threshold) in member.trees.iter().flat_map(Tree::splits) {
                thresholds[places[input as usize]].push(threshold);
            }
        }
        thresholds.par_iter_mut().for_each(|thresholds| {
            thresholds.sort_unstable_by(f32::total_cmp);
            thresholds.dedup();
        });
        let (mut columns, mut first_columns) = (Vec::new(), Vec::new());
        for (input, thresholds) in inputs.iter().zip(&thresholds) {
            first_columns.push(columns.len());
            let feature = input.feature();
            // An input with more thresholds than a byte can count takes several columns.
            columns.extend(thresholds.chunks(MAX_EDGES).map(Edges::new).map(|edges| match input {
                Input::Number { missing, .. } => Column::Number { feature, missing: *missing, edges },
                Input::Levels { ranks, .. } => {
                    let bins: [u8; 256] = std::array::from_fn(|rank| edges.bin(rank as f32));
                    Column::Levels { feature, ranks: ranks.iter().map(|&rank| bins[usize::from(rank)]).collect() }
                }
            }));
        }
        let compile = |(member, places): (&&Trees, &Vec<usize>)| {
            let trees = member.trees.iter().map(|tree| {
                let binned = tree.map_splits(|input, threshold| {
                    let input = places[input as usize];
                    let rank = thresholds[input].partition_point(|&other| other < threshold);
                    ((first_columns[input] + rank / MAX_EDGES) as u32, (rank % MAX_EDGES) as u8)
                });
                let program = Program::new(&binned);
                (binned, program)
            });
            let factors = member.trees.iter().map(|tree| member.units(tree)).collect();
            Compiled { base: member.base, unit: member.unit, first_tree: 0, trees: trees.collect(), factors }
        };
        let mut members: Vec<Compiled> = members.par_iter().zip(&places).map(compile).collect();
        members.iter_mut().fold(0, |first_tree, member| {
            member.first_tree = first_tree;
            first_tree + member.trees.len()
        });
        Self { columns, members, walker: OnceLock::new() }
    }

    /// Room for blocks of up to `rows` rows, or [`BLOCK_ROWS`] if that is fewer.
    pub fn block(&self, rows: usize) -> Block {
        Block(if rows <= FEW_ROWS && self.columns.len() <= Walker::MAX_COLUMNS {
            Room::Walked(Vec::new())
        } else {
            Room::Binned { rows: 0, bins: Binned::new(rows.min(BLOCK_ROWS), self.columns.len()), slots: Slots::new() }
        })
    }

    /// Takes `rows` rows into `block`. `feature` gives each feature's cells in those rows.
    pub fn load<'a>(&self, block: &mut Block, rows: usize, feature: impl Fn(usize) -> &'a [f32]) {
        match &mut block.0 {
            Room::Walked(leaves) => *leaves = (0..rows).map(|row| self.walk(|index| feature(index)[row])).collect(),
            Room::Binned { rows: loaded, bins, .. } => {
                *loaded = rows;
                for (column, bins) in self.columns.iter().zip(bins.columns_mut()) {
                    match column {
                        Column::Number { feature: index, missing, edges } => {
                            edges.fill(feature(*index), *missing, bins)
                        }
                        Column::Levels { feature: index, ranks } => Input::look_up(ranks, feature(*index), bins),
                    }
                }
            }
        }
    }

    /// One row's leaf in every tree.
    fn walk(&self, cell: impl Fn(usize) -> f32) -> Vec<i8> {
        let bin = |column: &Column| match column {
            Column::Number { feature, missing, edges } => {
                edges.bin(Some(cell(*feature)).filter(|value| !value.is_nan()).unwrap_or(*missing))
            }
            Column::Levels { feature, ranks } => ranks[Input::level_slot(cell(*feature), ranks.len())],
        };
        let walker = self.walker.get_or_init(|| {
            let trees = self.members.iter().flat_map(|member| &member.trees);
            Walker::new(&trees.map(|(tree, _)| tree).collect::<Vec<_>>())
        });
        // A leaf reads a bin too, even in a model with no split.
        walker.leaves(level(), &self.columns.iter().map(bin).chain([0]).collect::<Vec<_>>())
    }

    /// Writes one member's output for each row of the block.
    pub fn score(&self, member: usize, block: &mut Block, outputs: &mut [f64]) {
        let Compiled { base, unit, first_tree, trees, factors } = &self.members[member];
        match &mut block.0 {
            Room::Binned { rows, bins, slots } => dispatch!(level(), simd => {
                let sums = sum_leaves(simd, trees, factors, bins, *rows, slots);
                outputs.iter_mut().zip(sums).for_each(|(output, sum)| *output = base + f64::from(sum) * unit);
            }),
            Room::Walked(leaves) => dispatch!(level(), _ => for (output, leaves) in outputs.iter_mut().zip(leaves) {
                let terms = leaves[*first_tree..].iter().zip(factors).map(|(&leaf, factor)| i32::from(leaf) * factor);
                *output = base + f64::from(terms.sum::<i32>()) * unit;
            }),
        }
    }
}

#[inline(always)]
fn sum_leaves<S: Simd>(
    simd: S,
    trees: &[(Tree<u8>, Program)],
    factors: &[i32],
    bins: &Binned,
    rows: usize,
    slots: &mut Slots,
) -> [i32; BLOCK_ROWS] {
    let mut sums = [0i32; BLOCK_ROWS];
    for ((_, program), units) in trees.iter().zip(factors) {
        let leaves = program.run(simd, bins, 0..rows.next_multiple_of(Binned::PAD), slots);
        for (sum, &leaf) in sums.iter_mut().zip(leaves) {
            *sum = sum.wrapping_add(i32::from(leaf).wrapping_mul(*units));
        }
    }
    sums
}

/// The members' inputs without repeats, and where each member's own stand among them.
fn distinct_inputs<'a>(members: &[&'a Trees]) -> (Vec<&'a Input>, Vec<Vec<usize>>) {
    let (mut inputs, mut seen) = (Vec::new(), HashMap::new());
    let mut place = |input: &'a Input| {
        let key = match input {
            Input::Number { feature, missing } => (*feature, missing.to_bits(), &[][..]),
            Input::Levels { feature, ranks } => (*feature, 0, &ranks[..]),
        };
        *seen.entry(key).or_insert_with(|| {
            inputs.push(input);
            inputs.len() - 1
        })
    };
    let places = members.iter().map(|member| member.inputs.iter().map(&mut place).collect()).collect();
    (inputs, places)
}
