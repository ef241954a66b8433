//! Fisher features beside a dense reference that shares no code with them.

use ndarray::{Array1, Array2, Axis};
use rarebag_kernel::{Fisher, FoldedRows, thin};
use rarebag_numeric::hash::{keyed, unit};

/// Noisy rings, one for each class, in columns of unlike units. Class 0 is the largest.
fn rings(rows: usize, classes: u16, seed: u64) -> (Array2<f32>, Vec<u16>) {
    let class = |row: usize| (row % (usize::from(classes) + 1)) as u16 % classes;
    let draw = |row: usize, part: u64| unit(keyed(keyed(seed, part), row as u64));
    let cell = |(row, column): (usize, usize)| {
        let (radius, angle) = (f64::from(class(row)) + 0.8 * draw(row, 0), std::f64::consts::TAU * draw(row, 1));
        [radius * angle.cos(), 100.0 * radius * angle.sin() + 7.0, draw(row, 2)][column] as f32
    };
    (Array2::from_shape_fn((rows, 3), cell), (0..rows).map(class).collect())
}

fn fit(cells: &Array2<f32>, classes: &[u16], weights: &[f32], landmarks: usize) -> Fisher {
    let folds = Vec::from_iter((0..classes.len()).map(|row| (row % 7) as u8));
    Fisher::fit(FoldedRows { cells: cells.view(), text: &[false; 3], classes, weights, folds: &folds }, landmarks, 0)
}

fn inverse(mut matrix: Array2<f64>) -> Array2<f64> {
    let mut inverse = Array2::eye(matrix.nrows());
    for pivot in 0..matrix.nrows() {
        let [row, beside] = [&matrix, &inverse].map(|side| &side.row(pivot) / matrix[[pivot, pivot]]);
        for other in 0..matrix.nrows() {
            let factor = matrix[[other, pivot]] - f64::from(other == pivot);
            matrix.row_mut(other).scaled_add(-factor, &row);
            inverse.row_mut(other).scaled_add(-factor, &beside);
        }
    }
    inverse
}

/// Every training row's features, from whole `n` by `n` matrices and power iteration.
fn reference(cells: &Array2<f32>, classes: &[u16], weights: &[f32], count: usize) -> Vec<Array1<f64>> {
    let (x, n) = (cells.mapv(f64::from), classes.len());
    let x = (&x - x.mean_axis(Axis(0)).unwrap()) / x.std_axis(Axis(0), 0.0);
    let distances = Array2::from_shape_fn((n, n), |(a, b)| (&x.row(a) - &x.row(b)).pow2().sum());
    let mut sorted: Vec<f64> = distances.iter().copied().filter(|&distance| distance > 0.0).collect();
    sorted.sort_by(f64::total_cmp);
    let kernel = (-distances / sorted[sorted.len() / 2]).exp();
    let shares = Array1::from_iter(weights.iter().map(|&weight| f64::from(weight / weights.iter().sum::<f32>())));
    let kin = Array2::from_shape_fn((n, n), |(a, b)| f64::from(classes[a] == classes[b]) * shares[b]);
    let (class_means, mean) = (kin.dot(&kernel) / kin.sum_axis(Axis(1)).insert_axis(Axis(1)), shares.dot(&kernel));
    let scatter = |gaps: Array2<f64>| (&gaps.t() * &shares).dot(&gaps);
    let (between, within) = (scatter(&class_means - &mean), scatter(&kernel - &class_means));
    let within = &within + Array2::<f64>::eye(n) * 0.1 * within.diag().sum() / n as f64;
    let (step, mut axes) = (inverse(within.clone()).dot(&between), Vec::<Array1<f64>>::new());
    for _ in 0..count {
        let mut axis = Array1::from_shape_fn(n, |row| unit(keyed(9, row as u64)));
        for _ in 0..200 {
            axis = step.dot(&axis);
            axes.iter().for_each(|earlier| axis -= &(earlier * earlier.dot(&within.dot(&axis))));
            axis /= axis.dot(&within.dot(&axis)).sqrt();
        }
        axes.push(axis);
    }
    axes.iter().map(|axis| (&kernel - &mean).dot(axis)).collect()
}

#[test]
fn features_match_a_dense_reference() {
    for (count, seed) in [(2, 1), (3, 2), (4, 3)] {
        let (cells, classes) = rings(61, count, seed);
        let weights = Vec::from_iter((0..61).map(|row| 1.0 + (row % 3 * (seed - 1)) as f32));
        let machines = fit(&cells, &classes, &weights, 100).project(Fisher::ALL_FOLDS).machines;
        assert_eq!(machines.len(), usize::from(count) - 1);
        for (machine, expected) in machines.iter().zip(reference(&cells, &classes, &weights, machines.len())) {
            let found = Array1::from(machine.score(cells.view())).mapv(f64::from);
            let worst = (&found * found.dot(&expected).signum() - &expected).abs().fold(0.0, |a: f64, &b| a.max(b));
            assert!(worst < 2e-3, "{count} classes: off by {worst}");
        }
    }
}

#[test]
fn a_fold_s_features_line_up_with_the_final_ones_and_landmarks_suffice() {
    let ((cells, classes), (fresh, truth)) = (rings(2000, 3, 4), rings(500, 3, 5));
    let fisher = fit(&cells, &classes, &[1.0; 2000], 90);
    let (whole, part) = (fisher.project(Fisher::ALL_FOLDS), fisher.project(!1));
    for (a, b) in whole.machines.iter().zip(&part.machines) {
        let [a, b] = [a, b].map(|machine| Array1::from(machine.score(fresh.view())));
        let unexplained = (&a - b).pow2().sum() / a.pow2().sum();
        assert!(unexplained < 0.1, "{unexplained}");
    }
    let right = part.nearest_classes(fresh.view()).iter().zip(&truth).filter(|(a, b)| a == b).count();
    assert!(right > 440, "{right} of 500");
}

#[test]
fn rows_that_are_all_alike_and_empty_folds_give_valid_features() {
    let fisher = fit(&Array2::ones((9, 3)), &[0, 0, 0, 0, 2, 2, 2, 2, 2], &[1.0; 9], 100);
    for folds in [Fisher::ALL_FOLDS, 1, 0] {
        assert!(matches!(&fisher.project(folds).machines[..], [machine] if machine.is_valid(3)));
    }
}

#[test]
fn thinning_keeps_small_classes_whole_and_every_class_s_total() {
    let classes = [vec![0; 900], vec![1; 7], vec![3; 300]].concat();
    let kept = thin(&classes, 107, 0);
    for (class, rows, total) in [(0, 50, 900.0), (1, 7, 7.0), (3, 50, 300.0)] {
        let own = Vec::from_iter(kept.iter().filter(|kept| classes[kept.0 as usize] == class).map(|kept| kept.1));
        assert_eq!((own.len(), own.iter().sum::<f32>()), (rows, total));
    }
}
