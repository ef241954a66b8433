//! Turns a text column into ranks that trees can split like numbers.
//!
//! Statistics come from one member's chunk alone, so the rows that judge it never reach them.

use rarebag_numeric::bins::{Edges, MAX_EDGES, quantile_edges};
use rarebag_tree::Loss;

/// Where levels are many, a chunk's row sees only the statistics of the other parts.
pub const PARTS: usize = 8;
/// Up to this many levels are never many.
const FEW_LEVELS: usize = 18;
/// With fewer telling rows than this per level, a row's own label would show in its level's rank.
const ROWS_PER_LEVEL: usize = 8;
/// Every level starts with rows at the overall rate, so many that this number of them are rare.
const PRIOR_RARE_ROWS: f64 = 2.0;
const EDGE_SAMPLE: usize = 4096;

/// A chunk's rows, as far as level statistics need them.
pub struct Evidence<'a> {
    targets: &'a [f32],
    weights: &'a [f32],
    /// Each row's part, which follows its unit.
    parts: &'a [u8],
    mean: f64,
    /// The weight of imagined rows at the mean that every level starts with.
    prior: f64,
    /// The rows of the scarcer class, or all rows in regression.
    telling_rows: usize,
}

/// One input made from a text column.
pub struct Ranked {
    /// For each slot.
    pub ranks: Vec<u8>,
    /// For each of the chunk's rows.
    pub cells: Vec<u8>,
}

/// Weight, and weight times target.
type Sums = [f64; 2];

impl<'a> Evidence<'a> {
    pub fn new(loss: Loss, targets: &'a [f32], weights: &'a [f32], parts: &'a [u8]) -> Self {
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        let sum: f64 = targets.iter().zip(weights).map(|(&target, &weight)| f64::from(target * weight)).sum();
        let mean = sum / total.max(f64::MIN_POSITIVE);
        let rare_rows = targets.iter().filter(|&&target| target > 0.5).count();
        let (prior, telling_rows) = match loss {
            Loss::Logistic => {
                (PRIOR_RARE_ROWS / mean.min(1.0 - mean).max(1e-9), rare_rows.min(targets.len() - rare_rows))
            }
            Loss::Squared => (4.0, targets.len() / 4),
        };
        Self { targets, weights, parts, mean, prior, telling_rows }
    }

    /// The inputs of a column with `slots` possible values: its levels in order of their smoothed mean target, and
    /// where they are many, also in order of frequency.
    pub fn rank(&self, slots: usize, cells: &[u32]) -> Vec<Ranked> {
        if slots <= most_that_are_few(self.telling_rows) {
            let sums = self.tally(slots, |row| cells[row] as usize);
            let means: Vec<f32> = sums.iter().map(|&sums| self.smooth(sums)).collect();
            let ranks = order(&means, |slot| sums[slot][0] > 0.0, cells);
            return vec![Ranked { cells: cells.iter().map(|&slot| ranks[slot as usize]).collect(), ranks }];
        }
        let place = |row: usize| cells[row] as usize * PARTS + usize::from(self.parts[row]);
        let by_part = self.tally(slots * PARTS, place);
        let add = |a: Sums, b: &Sums| [a[0] + b[0], a[1] + b[1]];
        let totals: Vec<Sums> = by_part.chunks(PARTS).map(|parts| parts.iter().fold([0.0; 2], add)).collect();
        let others = |row: usize| [0, 1].map(|i| totals[cells[row] as usize][i] - by_part[place(row)][i]);
        let others: Vec<Sums> = (0..cells.len()).map(others).collect();
        // A fresh row sees all parts, so its level's sums are scaled to what a fitted row saw.
        let seen = (PARTS - 1) as f64 / PARTS as f64;
        let ranked = |statistic: &dyn Fn(Sums) -> f32| {
            let of_rows: Vec<f32> = others.iter().map(|&sums| statistic(sums)).collect();
            let of_slots: Vec<f32> = totals.iter().map(|sums| statistic(sums.map(|sum| sum * seen))).collect();
            let edges = edges_of(of_rows.iter().copied());
            Ranked { ranks: bins(&edges, &of_slots), cells: bins(&edges, &of_rows) }
        };
        vec![ranked(&|sums| self.smooth(sums)), ranked(&|sums| sums[0] as f32)]
    }

    fn tally(&self, size: usize, place: impl Fn(usize) -> usize) -> Vec<Sums> {
        let mut sums = vec![[0.0; 2]; size];
        for (row, (&target, &weight)) in self.targets.iter().zip(self.weights).enumerate() {
            let sums = &mut sums[place(row)];
            *sums = [sums[0] + f64::from(weight), sums[1] + f64::from(weight * target)];
        }
        sums
    }

    fn smooth(&self, [weight, sum]: Sums) -> f32 {
        ((sum + self.prior * self.mean) / (weight + self.prior)) as f32
    }
}

/// The most levels whose statistics may come from the rows that they are used on.
pub fn most_that_are_few(telling_rows: usize) -> usize {
    FEW_LEVELS.max(telling_rows / ROWS_PER_LEVEL)
}

/// Ranks slots by `means`. Each that was `seen` has a rank of its own while a byte allows, since equal levels may
/// still interact. The others share one.
fn order(means: &[f32], seen: impl Fn(usize) -> bool, cells: &[u32]) -> Vec<u8> {
    if means.len() > MAX_EDGES + 1 {
        return bins(&edges_of(cells.iter().map(|&slot| means[slot as usize])), means);
    }
    let (mut slots, mut ranks) = ((0..means.len()).collect::<Vec<_>>(), vec![0; means.len()]);
    slots.sort_by(|&a, &b| means[a].total_cmp(&means[b]).then(seen(a).cmp(&seen(b))));
    for (rank, slots) in slots.chunk_by(|&a, &b| !seen(a) && !seen(b)).enumerate() {
        slots.iter().for_each(|&slot| ranks[slot] = rank as u8);
    }
    ranks
}

fn edges_of(values: impl ExactSizeIterator<Item = f32>) -> Edges {
    let step = values.len().div_ceil(EDGE_SAMPLE).max(1);
    let mut sample: Vec<f32> = values.step_by(step).collect();
    sample.sort_unstable_by(f32::total_cmp);
    Edges::new(&quantile_edges(&sample, MAX_EDGES))
}

fn bins(edges: &Edges, values: &[f32]) -> Vec<u8> {
    let mut bins = vec![0; values.len()];
    edges.fill(values, 0.0, &mut bins);
    bins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_levels_are_ordered_by_their_rate_and_unseen_ones_share_the_overall_rate() {
        let cells: Vec<u32> = (0..300).map(|row| row % 3).collect();
        let targets: Vec<f32> = (0..300).map(|row| u8::from(row / 3 < [50, 5, 90][row % 3]).into()).collect();
        let ranked = Evidence::new(Loss::Logistic, &targets, &[1.0; 300], &[0; 300]).rank(5, &cells);
        assert_eq!(ranked[0].ranks, [2, 0, 3, 1, 1]);
    }

    #[test]
    fn a_level_seen_once_tells_nothing_of_its_row() {
        let cells: Vec<u32> = (0..300).collect();
        let targets: Vec<f32> = (0..300).map(|row| u8::from(row % 10 == 0).into()).collect();
        let parts: Vec<u8> = (0..300).map(|row| (row % PARTS) as u8).collect();
        for ranked in Evidence::new(Loss::Logistic, &targets, &[1.0; 300], &parts).rank(300, &cells) {
            assert!(ranked.cells.iter().all(|&cell| cell == ranked.cells[0]));
        }
    }
}
