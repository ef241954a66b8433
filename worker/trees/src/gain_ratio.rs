//! One unpruned tree for two classes, split as C4.5 splits numbers.
//!
//! Each column offers its threshold of greatest information gain. Among the columns whose gain is at least the mean,
//! the one with the greatest ratio of gain to the split's own entropy wins. Leaves hold Laplace's estimate.

use rarebag_numeric::math::ln;
use rarebag_tree::{Fitted, Lesson, Node, Rows, Tree};

const LEAST_LEAF_ROWS: usize = 5;
/// Gains are sums of floats, so equal ones may differ by this much.
const SLACK: f64 = 1e-9;

/// The weights of the abundant and the rare rows.
type Weights = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
struct Candidate {
    column: usize,
    bin: u8,
    gain: f64,
    ratio: f64,
}

struct Grower<'a> {
    rows: &'a Rows,
    /// `n ln n` for each whole number of rows, which is all that unweighted rows need.
    table: Vec<f64>,
    nodes: Vec<Node<u8>>,
    log_odds: Vec<f64>,
}

pub fn fit(Lesson { settings, fit, judge }: &Lesson) -> (Fitted, Vec<f32>) {
    let mut grower = Grower::new(fit);
    grower.grow(&(0..fit.targets.len()).collect::<Vec<_>>(), settings.depth.min(Tree::<u8>::MAX_DEPTH as u32));
    let Grower { mut nodes, log_odds, .. } = grower;
    let step = log_odds.iter().fold(1e-9, |largest: f64, value| largest.max(value.abs())) / f64::from(i8::MAX);
    let leaves = nodes.iter_mut().filter(|node| matches!(node, Node::Leaf(_)));
    leaves.zip(log_odds).for_each(|(leaf, value)| *leaf = Node::Leaf((value / step).round() as i8));
    let tree = Tree { nodes, weights: Vec::new(), step: step as f32 };
    let output = |row: usize| f32::from(tree.leaf(|column| judge.bins.column(column as usize)[row])) * tree.step;
    let judged = (0..judge.targets.len()).map(output).collect();
    (Fitted { base: 0.0, trees: vec![tree] }, judged)
}

fn x_ln_x(x: f64) -> f64 {
    if x > 0.0 { x * ln(x) } else { 0.0 }
}

impl<'a> Grower<'a> {
    fn new(rows: &'a Rows) -> Self {
        let table = (0..=rows.targets.len()).map(|count| x_ln_x(count as f64)).collect();
        Self { rows, table, nodes: Vec::new(), log_odds: Vec::new() }
    }

    fn add(&self, weights: &mut Weights, row: usize) {
        weights[usize::from(self.rows.targets[row] > 0.5)] += f64::from(self.rows.weights[row]);
    }

    /// The entropy of two parts, times their total.
    fn information(&self, [one, other]: Weights) -> f64 {
        let term =
            |x: f64| self.table.get(x as usize).filter(|_| x as usize as f64 == x).map_or_else(|| x_ln_x(x), |&t| t);
        term(one + other) - term(one) - term(other)
    }

    fn grow(&mut self, rows: &[usize], depth: u32) {
        let mut total = [0.0; 2];
        rows.iter().for_each(|&row| self.add(&mut total, row));
        let at = self.nodes.len();
        self.nodes.push(Node::Leaf(0));
        let may_split = depth > 0 && rows.len() >= 2 * LEAST_LEAF_ROWS && !total.contains(&0.0);
        let Some(Candidate { column, bin, .. }) = may_split.then(|| self.choose(rows, total)).flatten() else {
            return self.log_odds.push(ln((total[1] + 1.0) / (total[0] + 1.0)));
        };
        let cells = self.rows.bins.column(column);
        let (left, right): (Vec<usize>, Vec<usize>) = rows.iter().partition(|&&row| cells[row] <= bin);
        self.grow(&left, depth - 1);
        self.nodes[at] = Node::Split { input: column as u32, threshold: bin, right: self.nodes.len() as u32 };
        self.grow(&right, depth - 1);
    }

    fn choose(&self, rows: &[usize], total: Weights) -> Option<Candidate> {
        let offers: Vec<_> = (0..self.rows.bins.width()).filter_map(|column| self.offer(column, rows, total)).collect();
        let mean = offers.iter().map(|offer| offer.gain).sum::<f64>() / offers.len() as f64;
        let enough = offers.into_iter().filter(|offer| offer.gain >= mean - SLACK);
        enough.reduce(|best, next| if next.ratio > best.ratio + SLACK { next } else { best })
    }

    /// A column's threshold of greatest gain, midway between the bins on its two sides.
    fn offer(&self, column: usize, rows: &[usize], total: Weights) -> Option<Candidate> {
        let (cells, mut bins) = (self.rows.bins.column(column), [(0, [0.0; 2]); 256]);
        for &row in rows {
            let (count, weights) = &mut bins[usize::from(cells[row])];
            *count += 1;
            self.add(weights, row);
        }
        let (before, mut best) = (self.information(total), None::<Candidate>);
        let (mut left_rows, mut left, mut last_bin) = (0, [0.0; 2], 0);
        for (bin, &(count, weights)) in bins.iter().enumerate().filter(|(_, (count, _))| *count > 0) {
            if left_rows.min(rows.len() - left_rows) >= LEAST_LEAF_ROWS {
                let right = [total[0] - left[0], total[1] - left[1]];
                let gain = before - self.information(left) - self.information(right);
                if gain > best.map_or(0.0, |best| best.gain) + SLACK {
                    let ratio = gain / self.information([left[0] + left[1], right[0] + right[1]]);
                    best = Some(Candidate { column, bin: ((last_bin + bin - 1) / 2) as u8, gain, ratio });
                }
            }
            (left_rows, left, last_bin) = (left_rows + count, [left[0] + weights[0], left[1] + weights[1]], bin);
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rarebag_numeric::hash::rng;
    use rarebag_tree::Binned;

    use super::*;

    fn rows(seed: u64) -> Rows {
        let (mut rng, mut bins) = (rng(seed), Binned::new(120, 4));
        bins.columns_mut().for_each(|column| column.fill_with(|| rng.random_range(0..12)));
        let leans = |row: usize| f64::from(bins.column(0)[row] + bins.column(2)[row]) / 22.0;
        let targets = (0..120).map(|row| u8::from(rng.random_bool(leans(row))).into()).collect();
        Rows { bins, targets, weights: vec![1.0; 120] }
    }

    /// The column that the definition picks for the root, and how many rows go left.
    fn by_definition(rows: &Rows) -> (usize, usize) {
        let entropy =
            |share: f64| [share, 1.0 - share].iter().filter(|&&p| p > 0.0).map(|p| -p * p.log2()).sum::<f64>();
        let of = |side: &[usize]| {
            entropy(side.iter().map(|&row| f64::from(rows.targets[row])).sum::<f64>() / side.len() as f64)
        };
        let all: Vec<usize> = (0..120).collect();
        let offer = |column: usize| {
            let splits = (0..12).rev().filter_map(|bin| {
                let (left, right): (Vec<usize>, Vec<usize>) =
                    all.iter().partition(|&&row| rows.bins.column(column)[row] <= bin);
                let share = left.len() as f64 / 120.0;
                let gain = of(&all) - share * of(&left) - (1.0 - share) * of(&right);
                (left.len().min(right.len()) >= 5).then(|| (gain, gain / entropy(share), (column, left.len())))
            });
            splits.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        };
        let offers: Vec<_> = (0..4).map(offer).collect();
        let mean = offers.iter().map(|offer| offer.0).sum::<f64>() / 4.0;
        offers.iter().rev().filter(|offer| offer.0 >= mean).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().2
    }

    #[test]
    fn the_root_is_split_as_the_definition_says() {
        for rows in (0..100).map(rows) {
            let mut grower = Grower::new(&rows);
            grower.grow(&(0..120).collect::<Vec<_>>(), 1);
            let Node::Split { input, threshold, .. } = grower.nodes[0] else { panic!("no split") };
            let left = (0..120).filter(|&row| rows.bins.column(input as usize)[row] <= threshold);
            let rare: f32 = left.clone().map(|row| rows.targets[row]).sum();
            assert_eq!((input as usize, left.clone().count()), by_definition(&rows));
            let laplace = (f64::from(rare) + 1.0) / (left.count() as f64 + 2.0);
            assert!((rarebag_numeric::math::sigmoid(grower.log_odds[0]) - laplace).abs() < 1e-12);
        }
    }
}
