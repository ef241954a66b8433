//! Each machine is checked against the conditions that define its optimum, computed naively in `f64`.

use ndarray::Array2;
use rarebag_kernel::{RbfGram, fit, smo};
use rarebag_machine::{Encoder, Examples, Function, MachineKind, MachineLesson, MachineSettings};
use rarebag_numeric::hash::{keyed, unit};

/// Three numbers on different scales, one with missing cells, and a text column.
fn lesson(kind: MachineKind, rows: usize, seed: u64) -> MachineLesson {
    let draw = |row: usize, column: usize| unit(keyed(seed, (row * 8 + column) as u64)) as f32;
    let cells = Array2::from_shape_fn((rows, 4), |(row, column)| match column {
        1 => draw(row, 1) * 1000.0,
        2 if row % 9 == 0 => f32::NAN,
        3 => (draw(row, 3) * 3.0).floor(),
        _ => draw(row, column),
    });
    let rare: Vec<bool> = (0..rows).map(|row| draw(row, 0) + draw(row, 1) + draw(row, 4) > 2.0).collect();
    let weights = (0..rows).map(|row| (0.5 + draw(row, 5)) * if rare[row] { 4.0 } else { 1.0 }).collect();
    let text = vec![false, false, false, true];
    MachineLesson {
        settings: MachineSettings::new(kind),
        text,
        fit: Examples { cells, rare, weights },
        judge: Array2::zeros((0, 4)),
    }
}

fn encoded(lesson: &MachineLesson) -> Vec<Vec<f64>> {
    let tiles = Encoder::fit(lesson.fit.cells.view(), &lesson.text).encode(lesson.fit.cells.view());
    (0..tiles.rows()).map(|row| tiles.row(row).map(f64::from).collect()).collect()
}

#[test]
fn linear_machines_have_no_gradient_left() {
    for (seed, kind) in (0..6).zip([MachineKind::Logistic, MachineKind::LinearSvm].into_iter().cycle()) {
        let lesson = lesson(kind, 1500 + seed as usize, seed);
        let machine = fit(&lesson);
        let Function::Linear { weights } = &machine.function else { panic!("not linear") };
        let mut gradient: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
        gradient.push(if kind == MachineKind::LinearSvm { machine.bias.into() } else { 0.0 });
        for (row, x) in encoded(&lesson).iter().enumerate() {
            let score = x.iter().zip(weights).map(|(x, &w)| x * f64::from(w)).sum::<f64>() + f64::from(machine.bias);
            let sign = if lesson.fit.rare[row] { 1.0 } else { -1.0 };
            let fall = match kind {
                MachineKind::Logistic => 1.0 / (1.0 + (sign * score).exp()),
                _ => 2.0 * (1.0 - sign * score).max(0.0),
            };
            for (sum, x) in gradient.iter_mut().zip(x.iter().chain(&[1.0])) {
                *sum -= f64::from(lesson.fit.weights[row]) * fall * sign * x;
            }
        }
        assert!(gradient.iter().all(|slope| slope.abs() < 0.1), "{kind:?}: {gradient:?}");
    }
}

#[test]
fn the_dual_solver_meets_the_kkt_conditions_and_the_machine_scores_its_solution() {
    for seed in 0..6 {
        let one_class = seed % 2 == 1;
        let kind = if one_class { MachineKind::OneClass { nu: 0.1 } } else { MachineKind::RbfSvm };
        let mut lesson = lesson(kind, 150 + seed as usize, seed);
        lesson.settings.gamma = Some(0.3);
        let Examples { cells, rare, weights } = &lesson.fit;
        let dual = if one_class { smo::Dual::one_class(weights, 0.1) } else { smo::Dual::classes(rare, weights) };
        let tiles = Encoder::fit(cells.view(), &lesson.text).encode(cells.view());
        let smo::Solution { coefficients, bias } = smo::solve(&RbfGram::new(&tiles, Some(0.3)), &dual);
        let total: f64 = dual.start.iter().sum();
        assert!((coefficients.iter().sum::<f64>() - total).abs() < 1e-9);
        let (rows, scores) = (encoded(&lesson), fit(&lesson).score(cells.view()));
        for (row, x) in rows.iter().enumerate() {
            let kernel = |z: &Vec<f64>| (-0.3 * x.iter().zip(z).map(|(x, z)| (x - z).powi(2)).sum::<f64>()).exp();
            let value = rows.iter().zip(&coefficients).map(|(z, c)| c * kernel(z)).sum::<f64>() + bias;
            let ((least, most), residual) = (dual.bounds[row], f64::from(dual.targets[row]) - value);
            assert!((least..=most).contains(&coefficients[row]));
            assert!(coefficients[row] == most || residual < 2e-3, "row {row} should rise");
            assert!(coefficients[row] == least || residual > -2e-3, "row {row} should fall");
            let expected = if one_class { value / bias } else { value };
            assert!((f64::from(scores[row]) - expected).abs() < 1e-3);
        }
    }
}

#[test]
fn machines_are_the_same_on_any_number_of_threads_and_survive_degenerate_chunks() {
    for kind in [MachineKind::Logistic, MachineKind::LinearSvm, MachineKind::RbfSvm, MachineKind::OneClass { nu: 0.05 }]
    {
        let mut lesson = lesson(kind, 2100, 7);
        let on =
            |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| fit(&lesson));
        let machine = on(1);
        assert_eq!(machine, on(3));
        let alone = machine.score(lesson.fit.cells.slice(ndarray::s![20..21, ..]));
        assert_eq!(alone[0], machine.score(lesson.fit.cells.view())[20]);

        lesson.fit.cells.fill(1.0);
        assert!(fit(&lesson).is_valid(4), "{kind:?} on constant columns");
        lesson.fit.rare.fill(false);
        assert!(fit(&lesson).is_valid(4), "{kind:?} on one class");
    }
}
