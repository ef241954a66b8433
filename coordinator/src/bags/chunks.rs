//! Which bags a detector is fitted on, and which judge it.

use rarebag_bags::BagRows;
use rarebag_numeric::{
    hash::{keyed, unit},
    math::sigmoid,
};

use crate::{chunk::Chunk, folds::Split, goal::Goal, job::Stream, merge::Fit};

/// The most rows and bags in a chunk, whose kernel matrix is kept.
const MOST_ROWS: usize = 8192;
const MOST_BAGS: usize = 2048;
/// Where not all fit, so many rows are taken of an abundant and of a rare bag. Any row shows what abundant ones are
/// like, but a rare bag may have one that matters.
const ROWS_OF_BAG: [usize; 2] = [32, 512];
/// The judging bags are sampled down to about this many rows, or cells, since they travel with each task.
const JUDGING_ROWS: f64 = 400_000.0;
const JUDGING_CELLS: f64 = 12_000_000.0;

/// The bags of one chunk, ascending, and the most rows that it takes of an abundant and of a rare one.
pub struct BagChunk {
    pub bags: Vec<usize>,
    pub most_rows: [usize; 2],
}

/// Whether one chunk can hold all of `bags`, each cut down to `most_rows`.
pub fn all_fit(bags: &BagRows, most_rows: usize) -> bool {
    bags.count() <= MOST_BAGS
        && (0..bags.count()).map(|bag| bags.span(bag).len().min(most_rows)).sum::<usize>() <= MOST_ROWS
}

/// As many rare bags as fit, each with `per_rare` abundant ones. Without a ratio, abundant bags fill what is left.
pub fn draw(goal: &Goal, bags: &BagRows, most_rows: usize, per_rare: Option<f64>, seed: u64) -> BagChunk {
    let most_rows = if all_fit(bags, most_rows) { [most_rows; 2] } else { ROWS_OF_BAG.map(|most| most.min(most_rows)) };
    let (mut rare, mut abundant): (Vec<_>, Vec<_>) = (0..bags.count()).partition(|&bag| goal.is_rare(bag));
    let (ratio, rare_count) = (per_rare.unwrap_or(2.0), rare.len());
    [&mut rare, &mut abundant].into_iter().for_each(|side| side.sort_by_cached_key(|&bag| keyed(seed, bag as u64)));
    abundant.truncate(per_rare.map_or(usize::MAX, |ratio| (ratio * rare_count as f64).round().max(1.0) as usize));
    // Each side's bags take their turns at its own pace, so the ratio holds wherever the queue is cut.
    let turns =
        |side: Vec<usize>, pace: f64| side.into_iter().zip(0..).map(move |(bag, at)| (f64::from(at) / pace, bag));
    let mut queue: Vec<(f64, usize)> = turns(rare, 1.0).chain(turns(abundant, ratio)).collect();
    queue.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut rows = 0;
    let has_room = |&bag: &usize| {
        rows += bags.span(bag).len().min(most_rows[usize::from(goal.is_rare(bag))]);
        rows <= MOST_ROWS
    };
    let mut taken: Vec<usize> = queue.into_iter().map(|(_, bag)| bag).take(MOST_BAGS).take_while(has_room).collect();
    taken.sort_unstable();
    BagChunk { bags: taken, most_rows }
}

/// The held-out bags, split after split.
pub struct Judging {
    pub bags: Chunk,
    /// Each split, with its bags.
    pub splits: Vec<(Split, Vec<usize>)>,
    /// The trees' log-odds for each bag, or zero.
    pub by_trees: Vec<f32>,
}

/// The bags that judged `trees`, or else all. Of too many, a weighted sample that favours those that look rare.
pub fn judging(goal: &Goal, bags: &BagRows, trees: Option<&Fit>) -> Judging {
    let job = goal.job;
    let all: Vec<((usize, f32), f64)> = match trees {
        Some(fit) => fit.held_out.iter().zip(fit.scores.iter().copied()).collect(),
        None => (0..job.rows()).map(|bag| ((bag, job.weight(bag)), 0.0)).collect(),
    };
    let appeal = |score: f64| 0.01 + sigmoid(score).sqrt();
    let mut demand = [0.0; 2];
    for &((bag, _), score) in &all {
        demand[usize::from(goal.is_rare(bag))] += bags.span(bag).len() as f64 * appeal(score);
    }
    let supply = JUDGING_ROWS.min(JUDGING_CELLS / bags.cells.ncols() as f64);
    let is_whole = bags.cells.nrows() as f64 <= supply;
    let mut judging = Judging { bags: Chunk::default(), splits: Vec::new(), by_trees: Vec::new() };
    for split in (0..job.folds.wide_splits()).map(|index| job.folds.wide_split(index)) {
        let mut own = Vec::new();
        for &((bag, weight), score) in all.iter().filter(|((bag, _), _)| job.folds.holds(split.judged, *bag)) {
            let chance = supply / 2.0 * appeal(score) / demand[usize::from(goal.is_rare(bag))];
            let chance = if is_whole { 1.0 } else { chance.min(1.0) };
            // The trees' judges were drawn from the same stream, so this draw takes a key of its own.
            if unit(keyed(goal.seed(Stream::Judging, 0), bag as u64)) < chance {
                own.push(bag);
                judging.bags.rows.push(bag as u32);
                judging.bags.weights.push(weight / chance as f32);
                judging.by_trees.push(score as f32);
            }
        }
        judging.splits.push((split, own));
    }
    judging
}
