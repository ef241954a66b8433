//! The kernels against naive versions, and the learners against functions whose answers are known.

use rand::RngExt;
use rarebag_numeric::{
    hash::{Rng, rng},
    math::sigmoid,
};
use rarebag_tree::{Binned, Fitted, Growth, Lesson, Loss, Node, Rows, TreeSettings};

use crate::{
    fit,
    gradients::Drawn,
    histogram::Histogram,
    layout::Layout,
    sample::Sample,
    split::{self, Criterion},
    sums::Sums,
};

const BOOSTING: Growth = Growth::Boosting { learning_rate: 0.2, patience: 24 };

/// Column 0 has 256 bins, and later ones fewer. From `dense` on, nine cells in ten are zero.
fn rows(count: usize, width: usize, dense: usize, rng: &mut Rng, target: impl Fn(&[u8], &mut Rng) -> f32) -> Rows {
    let mut bins = Binned::new(count, width);
    for (index, column) in bins.columns_mut().enumerate() {
        let highest = if index < dense { 255 >> (index % 6) } else { 3 };
        for cell in &mut column[..count] {
            *cell = if index < dense || rng.random_bool(0.1) { rng.random_range(0..=highest) } else { 0 };
        }
    }
    let targets = (0..count).map(|row| target(&cells(&bins, row), rng)).collect();
    Rows { bins, targets, weights: vec![1.0; count] }
}

fn cells(bins: &Binned, row: usize) -> Vec<u8> {
    (0..bins.width()).map(|column| bins.column(column)[row]).collect()
}

fn output(fitted: &Fitted, cells: &[u8]) -> f32 {
    let leaves = fitted.trees.iter().map(|tree| f32::from(tree.leaf(|column| cells[column as usize])) * tree.step);
    fitted.base + leaves.sum::<f32>()
}

fn settings(loss: Loss, growth: Growth) -> TreeSettings {
    let leaves = if growth == BOOSTING { 8 } else { 256 };
    TreeSettings { loss, growth, trees: 60, depth: 8, leaves, column_share: 0.7, row_share: 0.6, shrinkage: 10.0 }
}

fn chance(cells: &[u8]) -> f32 {
    if cells[0] > 128 && cells[1] > 64 { 0.6 } else { 0.05 }
}

fn classes(growth: Growth, width: usize) -> Lesson {
    let mut rng = rng(7);
    let mut rows =
        |count| rows(count, width, 3, &mut rng, |cells, rng| u8::from(rng.random::<f32>() < chance(cells)).into());
    Lesson { settings: settings(Loss::Logistic, growth), fit: rows(6000), judge: rows(700) }
}

#[test]
fn the_best_split_is_the_one_that_a_naive_search_finds() {
    for seed in 0..24 {
        let mut rng = rng(seed);
        let (count, dense) = (rng.random_range(50..400), rng.random_range(0..20));
        let rows = rows(count, dense + 20, dense, &mut rng, |_, rng| rng.random_range(-1.0..1.0));
        let (layout, mut sample) = (Layout::new(&rows.bins, &mut rng), Sample::default());
        let all: Vec<u32> = (0..count as u32).collect();
        let (gradients, hessians) = ([&rows.targets[..], &[0.0; 16]].concat(), vec![1.0; count + 16]);
        let totals = (count as f64, count as f64);
        sample.pick_columns(&layout, 1.0, &mut rng);
        sample.pack(&layout, &[Drawn { count, rows: all.clone(), gradients, hessians, totals, expected: 0.0 }]);
        let (total, criterion) = (sample.sums.iter().copied().sum(), Criterion { shrinkage: 1e6, least_hessian: 1 });
        let left_of = |column: u32, bin: u8| -> Sums {
            let cells = rows.bins.column(column as usize).iter().zip(&sample.sums);
            cells.filter(|(cell, _)| **cell <= bin).map(|(_, &sums)| sums).sum()
        };
        let mut naive = 0f32;
        for (column, &offset) in sample.tiles.iter().flat_map(|tile| tile.columns.iter().zip(&tile.offsets)) {
            for left in (0..31).map(|coarse| left_of(column.index, column.last_bin(coarse, offset))) {
                naive = naive.max(criterion.merit(left) + criterion.merit(total - left) - criterion.merit(total));
            }
        }
        let histogram = Histogram::build(&layout, &sample, &all, total);
        let (found, _) = split::best(&histogram, &sample.tiles, total, criterion, |_| u8::MAX).unwrap();
        assert_eq!(found.left, left_of(found.column, found.bin), "seed {seed}");
        assert!((found.gain / naive - 1.0).abs() < 1e-3, "seed {seed}: {} against {naive}", found.gain);
    }
}

#[test]
fn every_learner_finds_the_true_chances_and_reports_what_its_trees_give() {
    for growth in [BOOSTING, Growth::Forest, Growth::ExtraTrees] {
        let lesson = classes(growth, 24);
        let (fitted, judged) = fit(&lesson, 1);
        assert!(fitted.trees.iter().all(|tree| tree.is_valid(24)));
        let mut error = 0.0;
        for (row, judged) in judged.into_iter().enumerate() {
            let cells = cells(&lesson.judge.bins, row);
            assert!((output(&fitted, &cells) - judged).abs() < 1e-4);
            error += (sigmoid(judged.into()) - f64::from(chance(&cells))).abs() / 700.0;
        }
        // The overall rate would be out by 0.2.
        assert!(error < 0.09, "{growth:?}: {error}");
    }
}

#[test]
fn boosting_fits_a_line_under_squared_loss() {
    let mut rng = rng(8);
    let mut rows =
        |count| rows(count, 4, 4, &mut rng, |cells, _| f32::from(cells[0]) / 64.0 - f32::from(cells[2]) / 32.0);
    let lesson = Lesson { settings: settings(Loss::Squared, BOOSTING), fit: rows(3000), judge: rows(300) };
    let (fitted, judged) = fit(&lesson, 2);
    assert!(fitted.trees.iter().all(|tree| tree.nodes.len() <= 15));
    assert!(judged.iter().zip(&lesson.judge.targets).map(|(a, b)| (a - b).abs()).sum::<f32>() / 300.0 < 0.08);
}

#[test]
fn a_node_weighs_the_share_of_rows_that_reach_it() {
    let lesson = classes(BOOSTING, 3);
    for tree in fit(&lesson, 3).0.trees.iter().take(10) {
        let Node::Split { input, threshold, .. } = tree.nodes[0] else { panic!("the signal is strong") };
        let left = lesson.fit.bins.column(input as usize)[..6000].iter().filter(|&&cell| cell <= threshold).count();
        assert!((tree.weights[1] - left as f32 / 6000.0).abs() < 0.05);
    }
}

#[test]
fn threads_change_no_bit() {
    for growth in [BOOSTING, Growth::Forest, Growth::ExtraTrees] {
        let lesson = classes(growth, 40);
        let on =
            |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| fit(&lesson, 4));
        assert_eq!(on(1), on(3));
    }
}

#[test]
fn lessons_with_nothing_to_learn_give_the_mean() {
    for (count, width) in [(0, 2), (1, 2), (40, 0), (40, 2)] {
        for growth in [BOOSTING, Growth::Forest, Growth::ExtraTrees] {
            let rows = rows(count, width, width, &mut rng(9), |_, _| 2.0);
            let (_, judged) =
                fit(&Lesson { settings: settings(Loss::Squared, growth), fit: rows.clone(), judge: rows }, 5);
            assert!(judged.len() == count && judged.iter().all(|output| (output - 2.0).abs() < 1e-3));
        }
    }
}
