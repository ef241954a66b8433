//! The SVMs on bags, against their definitions written out naively.

use ndarray::Array2;
use rarebag_bags::{BagLesson, BagRows, BagSettings, InnerSplit, Pooling, Sharing, TaskTree};
use rarebag_kernel::{BagFit, fit_bags};
use rarebag_machine::Function;
use rarebag_numeric::hash::{keyed, unit};

const WIDTH: usize = 6;
const GAMMA: f32 = 0.2;

/// Bags of `size` rows, dealt to the tasks in pairs. Every second bag is rare, and has its row `bag % size` moved by
/// `shift(task)`.
fn planted(count: usize, size: usize, tasks: usize, seed: u64, shift: impl Fn(usize) -> [f32; WIDTH]) -> BagRows {
    let task = |bag: usize| bag / 2 % tasks;
    let cells = Array2::from_shape_fn((count * size, WIDTH), |(row, column)| {
        let draws = (0..3).map(|draw| unit(keyed(seed, ((row * WIDTH + column) * 3 + draw) as u64)) as f32);
        let (noise, bag) = (draws.sum::<f32>() * 2.0 - 3.0, row / size);
        noise + if bag % 2 == 1 && row % size == bag % size { shift(task(bag))[column] } else { 0.0 }
    });
    let tasks = (0..count).map(|bag| task(bag) as u16).collect();
    BagRows { cells, starts: (0..=count).map(|bag| bag * size).collect(), tasks }
}

fn lesson(bags: BagRows, costs: &[f32]) -> BagLesson {
    let (count, tasks) = (bags.count(), usize::from(*bags.tasks.iter().max().unwrap()) + 1);
    let split = |fold: usize| {
        let held: Vec<bool> = (0..count).map(|bag| bag / 2 / tasks % 5 == fold).collect();
        InnerSplit { fit: held.iter().map(|held| !held).collect(), held, judge: bags.select(&[], &|_| 0) }
    };
    let settings = BagSettings {
        pooling: Pooling::Best,
        is_linear: false,
        costs: costs.into(),
        gamma: Some(GAMMA),
        sharpness: 1.0,
        weighs_others: false,
        tasks,
        tree: None,
        sharing: None,
    };
    let (rare, splits) = ((0..count).map(|bag| bag % 2 == 1).collect(), (0..5).map(split).collect());
    BagLesson { settings, text: vec![false; WIDTH], bags, rare, weights: vec![1.0; count], splits }
}

fn fit(lesson: &BagLesson) -> BagFit {
    assert!(lesson.is_valid());
    fit_bags(lesson)
}

fn rbf(a: &[f32], b: &[f32]) -> f64 {
    f64::from(-GAMMA * a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f32>()).exp()
}

fn row_scores(fit: &BagFit, bags: &BagRows) -> Vec<f32> {
    fit.machine.score(&BagRows::singles(bags.cells.clone(), bags.tasks_by_row()))
}

/// The share of pairs of a rare and an abundant bag that are in the right order.
fn auc(fit: &BagFit, bags: &BagRows) -> f64 {
    let scores = fit.machine.score(bags);
    let below = |rare: &f32| scores.iter().step_by(2).filter(|&other| other < rare).count();
    scores.iter().skip(1).step_by(2).map(below).sum::<usize>() as f64 / (scores.len() / 2).pow(2) as f64
}

#[test]
fn the_objective_never_rises_and_ends_at_the_machines_own() {
    let mut most_rounds = 0;
    for seed in 0..12 {
        let lesson = lesson(planted(40, 6, 1, seed, |_| [1.5, 1.0, 0.0, 0.0, 0.0, 0.0]), &[3.0]);
        let fit = fit(&lesson);
        assert!(fit.objectives.is_sorted_by(|a, b| a >= b), "{:?}", fit.objectives);
        most_rounds = most_rounds.max(fit.objectives.len());

        let Function::Rbf { vectors, coefficients, .. } = &fit.machine.parts[0].function else { panic!() };
        let support = || vectors.chunks(WIDTH).zip(coefficients);
        let norm: f64 = support().flat_map(|(a, c)| support().map(move |(b, d)| f64::from(c * d) * rbf(a, b))).sum();
        let hinge = |margin: f32| f64::from((1.0 - margin).max(0.0));
        let loss = |(bag, scores): (usize, &[f32])| match lesson.rare[bag] {
            true => hinge(scores.iter().copied().fold(f32::MIN, f32::max)),
            false => scores.iter().map(|score| hinge(-score)).sum::<f64>() / 6.0,
        };
        let objective = norm / 2.0 + 3.0 * row_scores(&fit, &lesson.bags).chunks(6).enumerate().map(loss).sum::<f64>();
        assert!((objective / fit.objectives.last().unwrap() - 1.0).abs() < 1e-3);
    }
    assert!(most_rounds >= 3, "no candidate ever moved twice");
}

/// The scores of an SVM's own points, less its bias, by projected gradient descent on the dual.
fn naive_svm(kernel: &[Vec<f64>], signs: &[f64], cost: f64) -> Vec<f64> {
    let apply = |c: &[f64]| Vec::from_iter(kernel.iter().map(|row| row.iter().zip(c).map(|(k, c)| k * c).sum::<f64>()));
    let (step, mut c) = (1.0 / (2 * signs.len()) as f64, vec![0.0; signs.len()]);
    for _ in 0..20_000 {
        let aim: Vec<f64> = c.iter().zip(apply(&c)).zip(signs).map(|((c, f), y)| c + step * (y - f)).collect();
        let boxed = |shift: f64| aim.iter().zip(signs).map(move |(a, y)| y * (y * (a - shift)).clamp(0.0, cost));
        let (mut low, mut high) = (-1.0, 1.0);
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            (low, high) = if boxed(middle).sum::<f64>() > 0.0 { (middle, high) } else { (low, middle) };
        }
        c = boxed(low).collect();
    }
    apply(&c)
}

#[test]
fn several_tasks_and_the_set_kernel_match_a_naive_solver() {
    let affinity = [[1.0, 0.5, 0.2], [0.5, 1.0, 0.2], [0.2, 0.2, 1.0]];
    for (pooling, size) in [(Pooling::Best, 1), (Pooling::Set, 3)] {
        let mut lesson = lesson(planted(30, size, 3, 5, |_| [2.0, 0.0, 1.0, 0.0, 0.0, 0.0]), &[2.0]);
        lesson.settings.pooling = pooling;
        lesson.settings.tree = Some(TaskTree { tasks: 3, groups: vec![vec![0, 1]] });
        lesson.settings.sharing = Some(Sharing { common: 0.2, auxiliary: 0.3 });
        let (machine, bags) = (fit(&lesson).machine, &lesson.bags);

        let tiles = machine.parts[0].encoder.encode(bags.cells.view());
        let rows: Vec<Vec<f32>> = (0..tiles.rows()).map(|row| tiles.row(row).collect()).collect();
        let sum = |a, b| rows[bags.span(a)].iter().flat_map(|x| rows[bags.span(b)].iter().map(|y| rbf(x, y))).sum();
        let between = |a: usize, b: usize| {
            let (ab, aa, bb): (f64, f64, f64) = (sum(a, b), sum(a, a), sum(b, b));
            affinity[usize::from(bags.tasks[a])][usize::from(bags.tasks[b])] * (ab / (aa * bb).sqrt() + 1.0)
        };
        let kernel: Vec<Vec<f64>> = (0..30).map(|a| (0..30).map(|b| between(a, b)).collect()).collect();
        let signs: Vec<f64> = lesson.rare.iter().map(|&rare| if rare { 1.0 } else { -1.0 }).collect();
        let scores = machine.score(bags).into_iter().zip(naive_svm(&kernel, &signs, 2.0));
        let biases: Vec<f64> = scores.map(|(ours, naive)| f64::from(ours) - naive).collect();
        assert!(biases.iter().all(|bias| (bias - biases[0]).abs() < 0.01), "{pooling:?}: {biases:?}");
    }
}

#[test]
fn the_planted_row_of_a_fresh_bag_scores_highest() {
    let bags = |seed| planted(60, 8, 1, seed, |_| [4.0, -4.0, 0.0, 0.0, 0.0, 0.0]);
    for (is_linear, weighs_others) in [(false, false), (true, false), (false, true)] {
        let mut lesson = lesson(bags(1), &[1.0]);
        (lesson.settings.is_linear, lesson.settings.weighs_others) = (is_linear, weighs_others);
        let scores = row_scores(&fit(&lesson), &bags(2));
        let is_found = |&bag: &usize| scores[bag * 8..][..8].iter().all(|&score| score <= scores[bag * 8 + bag % 8]);
        let found = (1..60).step_by(2).filter(is_found).count();
        assert!(found >= 27, "{found} of 30, linear {is_linear}, weighted {weighs_others}");
    }
}

/// The mean AUC on fresh bags of six tasks of ten bags, with the sharing chosen and with none.
fn chosen_and_alone(shift: impl Fn(usize) -> [f32; WIDTH]) -> [f64; 2] {
    [None, Some(Sharing::default())].map(|sharing| {
        let measure = |seed: u64| {
            let mut lesson = lesson(planted(60, 4, 6, seed, &shift), &[1.0, 10.0]);
            lesson.settings.sharing = sharing;
            auc(&fit(&lesson), &planted(600, 4, 6, 100 + seed, &shift))
        };
        (0..8).map(measure).sum::<f64>() / 8.0
    })
}

#[test]
fn sharing_wins_on_related_tasks_and_does_no_harm_on_unrelated_ones() {
    let [chosen, alone] = chosen_and_alone(|_| [2.0, 2.0, 0.0, 0.0, 0.0, 0.0]);
    assert!(chosen > alone + 0.04, "related: {chosen} against {alone}");
    let own_column = |task: usize| std::array::from_fn(|column| if column == task { 3.0 } else { 0.0 });
    let [chosen, alone] = chosen_and_alone(own_column);
    assert!(chosen > alone - 0.02, "unrelated: {chosen} against {alone}");
}

#[test]
fn the_tree_is_learnt_and_each_column_belongs_to_its_node() {
    let shift = |task: usize| match task {
        0 => [3.0, 3.0, 0.0, 4.0, 0.0, 0.0],
        2 => [3.0, 3.0, 0.0, 0.0, 4.0, 0.0],
        _ => [3.0, 0.0, 3.0, 0.0, 0.0, 0.0],
    };
    let mut lesson = lesson(planted(400, 2, 4, 3, shift), &[0.1]);
    (lesson.settings.is_linear, lesson.settings.sharing) = (true, Some(Sharing { common: 0.25, auxiliary: 0.3 }));
    let machine = fit(&lesson).machine;
    assert_eq!(machine.tree.show(&["a", "b", "c", "d"].map(String::from)), "(a,c),(b,d)");
    let owners: Vec<Vec<u16>> = machine.owners().into_iter().take(4).map(|(_, tasks)| tasks).collect();
    assert_eq!(owners, [vec![0, 1, 2, 3], vec![0, 2], vec![1, 3], vec![0]]);
}
