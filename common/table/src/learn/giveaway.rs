//! Finds columns that predict the label on their own, from a small sample of each class.

use rarebag_numeric::hash;

use crate::drift::spread;
use crate::{FeatureKind, Schema, Table, Target};

/// About this many rows are sampled.
const SAMPLE: usize = 600;
/// A class with fewer rows than this is told apart too often by chance.
const FEWEST_ROWS: usize = 8;
/// The share of a class that a giveaway may still get wrong, on average.
const MOST_ERRORS: f64 = 0.01;

pub(super) fn find(schema: &Schema, table: &Table, target: &Target) -> Vec<String> {
    let is_levels = |feature: usize| matches!(schema.features[feature].kind, FeatureKind::Levels(_));
    let verdicts = match target {
        Target::Classes { names, codes } => {
            let rows = balanced_sample(codes, names.len());
            let classes: Vec<u16> = rows.iter().map(|&row| codes[row]).collect();
            let sizes = sizes(&classes, names.len());
            if sizes.iter().filter(|&&size| size > 0).count() < 2 {
                return Vec::new();
            }
            table.gather(&rows, |feature, values| {
                is_filled_for_one(&values, &classes, &sizes)
                    || separates(&values, &classes, &sizes, !is_levels(feature))
            })
        }
        Target::Values(values) if values.len() >= 4 * FEWEST_ROWS => {
            let rows = spread(values.len(), SAMPLE / 2);
            let labels: Vec<f64> = rows.iter().map(|&row| values[row]).collect();
            table.gather(&rows, |feature, values| !is_levels(feature) && moves_with(&values, &labels))
        }
        Target::Values(_) => return Vec::new(),
    };
    let found = schema.spans().filter(|(_, span)| verdicts[span.clone()].contains(&true));
    found.map(|(column, _)| column.name.clone()).collect()
}

fn sizes(codes: &[u16], classes: usize) -> Vec<usize> {
    let mut sizes = vec![0; classes];
    codes.chunk_by(|a, b| a == b).for_each(|run| sizes[usize::from(run[0])] += run.len());
    sizes
}

fn balanced_sample(codes: &[u16], classes: usize) -> Vec<usize> {
    let each = (SAMPLE / classes).max(2 * FEWEST_ROWS) as u64;
    let bound = |size: usize| if size < FEWEST_ROWS { 0 } else { (u64::MAX / size as u64).saturating_mul(each) };
    let bounds: Vec<u64> = sizes(codes, classes).into_iter().map(bound).collect();
    (0..codes.len()).filter(|&row| hash::keyed(0, row as u64) < bounds[usize::from(codes[row])]).collect()
}

/// Whether a third or more of one class has a cell, and no other row has: a field filled in once the outcome is known.
fn is_filled_for_one(values: &[f32], classes: &[u16], sizes: &[usize]) -> bool {
    let filled: Vec<u16> = values.iter().zip(classes).filter(|(value, _)| !value.is_nan()).map(|(_, &c)| c).collect();
    let [first, ..] = filled[..] else { return false };
    let (size, is_alone) = (sizes[usize::from(first)], filled.iter().all(|&class| class == first));
    is_alone && filled.len() >= FEWEST_ROWS.max(size / 3) && classes.len() - size >= size.max(4 * FEWEST_ROWS) / 2
}

/// Whether a row's class follows from the other rows of its value, or from its neighbours if values are ordered.
fn separates(values: &[f32], classes: &[u16], sizes: &[usize], is_ordered: bool) -> bool {
    // Whole numbers that sort as the values do, with the class in their low bits.
    let key = |value: f32| u64::from(value.to_bits() ^ ((value.to_bits() as i32 >> 31) as u32 | 1 << 31));
    let mut cells: Vec<u64> =
        values.iter().zip(classes).map(|(&value, &class)| key(value) << 16 | u64::from(class)).collect();
    cells.sort_unstable();
    let weight = |alike: &[u64]| alike.len() as f64 / sizes[usize::from(alike[0] as u16)] as f64;
    let (mut errors, mut at) = (0.0, 0_usize);
    for tied in cells.chunk_by(|a, b| a >> 16 == b >> 16) {
        if let [alone] = tied {
            let agrees = |neighbour: usize| cells.get(neighbour).is_some_and(|&other| other as u16 == *alone as u16);
            errors += if is_ordered && (agrees(at.wrapping_sub(1)) || agrees(at + 1)) { 0.0 } else { weight(tied) };
        } else {
            let weights = tied.chunk_by(|a, b| a == b).map(weight);
            errors += weights.clone().sum::<f64>() - weights.fold(0.0, f64::max);
        }
        at += tied.len();
    }
    // Good but honest signals also give long runs of one class, so a number must give hardly more runs than classes.
    let count = sizes.iter().filter(|&&size| size > 0).count();
    let runs = cells.chunk_by(|a, b| *a as u16 == *b as u16).count();
    errors <= MOST_ERRORS * count as f64 && (!is_ordered || runs <= 3 * count)
}

/// Whether the label only rises, or only falls, with the value.
fn moves_with(values: &[f32], labels: &[f64]) -> bool {
    let mut pairs: Vec<_> = values.iter().zip(labels).filter(|(value, _)| !value.is_nan()).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(b.0));
    let steps = |test: fn(&f64, &f64) -> bool| pairs.windows(2).filter(|pair| test(pair[0].1, pair[1].1)).count();
    let (rises, falls) = (steps(f64::lt), steps(f64::gt));
    pairs.len() * 2 > labels.len() && rises + falls >= FEWEST_ROWS && rises.min(falls) * 20 <= rises.max(falls)
}
