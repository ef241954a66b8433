//! Metrics against naive versions and scikit-learn, and intervals against simulated truth.

use proptest::prelude::*;
use rarebag_metrics::*;
use rarebag_numeric::{
    hash::{keyed, unit},
    math::{ln, sigmoid},
};

fn assert_values(metrics: &Metrics, expected: &[(Metric, f64)]) {
    assert_eq!(metrics.len(), expected.len());
    for (metric, value) in expected {
        assert!((metrics[metric].value - value).abs() < 1e-12, "{metric}: {:?}, not {value}", metrics[metric]);
    }
}

const WEIGHTS: [f32; 10] = [1.0, 2.0, 1.0, 0.5, 3.0, 1.0, 1.0, 4.0, 2.0, 1.0];

#[test]
fn two_classes_match_scikit_learn_with_ties_and_weights() {
    let scores = [0.9, 0.8, 0.8, 0.8, 0.5, 0.5, 0.3, 0.1, 0.1, 0.0];
    let rare = [1, 0, 1, 1, 0, 1, 0, 0, 1, 0].map(|label| label == 1);
    let metrics = Ranking::new(&scores, &rare, Sample { weights: Some(&WEIGHTS), units: None }).metrics(0.5);
    assert_values(
        &metrics,
        &[
            (Metric::AveragePrecision, 0.5372319015582773),
            (Metric::RocAuc, 0.652892561983471),
            (Metric::Precision, 0.4117647058823529),
            (Metric::Recall, 0.6363636363636364),
            (Metric::Specificity, 0.5454545454545454),
            (Metric::F1, 0.5),
            (Metric::GMean, 0.5891582453098054),
            (Metric::LogLoss, 0.7160501565027425),
            (Metric::Brier, 0.24848484848484853),
            (Metric::Accuracy, 0.5757575757575758),
            (Metric::BalancedAccuracy, 0.5909090909090908),
            (Metric::Mcc, 0.17149858514250885),
        ],
    );
}

#[test]
fn several_classes_match_scikit_learn() {
    let first = vec![0.75, 0.5, 0.25, 0.125, 0.5, 0.25, 0.125, 0.625, 0.25, 0.125];
    let second = vec![0.125, 0.25, 0.5, 0.75, 0.375, 0.25, 0.25, 0.25, 0.625, 0.125];
    let third = first.iter().zip(&second).map(|(a, b)| 1.0 - a - b).collect();
    let sample = Sample { weights: Some(&WEIGHTS), units: None };
    let metrics = class_metrics(&[first, second, third], &[0, 0, 0, 1, 1, 2, 2, 0, 1, 1], sample);
    assert_values(
        &metrics,
        &[
            (Metric::AveragePrecision, 0.7635052981206827),
            (Metric::RocAuc, 0.8761442242679566),
            (Metric::Precision, 0.6936507936507935),
            (Metric::Recall, 0.7532051282051282),
            (Metric::Specificity, 0.8260311020960108),
            (Metric::F1, 0.6925925925925925),
            (Metric::GMean, 0.6955765011401599),
            (Metric::LogLoss, 0.7399523464795492),
            (Metric::Brier, 0.4232954545454546),
            (Metric::Accuracy, 0.696969696969697),
            (Metric::BalancedAccuracy, 0.7532051282051282),
            (Metric::Mcc, 0.5178918038835923),
        ],
    );
}

#[test]
fn rare_error_counts_only_rows_outside_the_fences() {
    let actual = [1.0, 2.0, 3.0, 4.0, 5.0, 30.0];
    let fences = Fences::of(&actual);
    assert_eq!(fences, Fences { low: -1.5, high: 8.5 });
    let metrics = regression_metrics(&[2.0, 2.0, 3.0, 4.0, 3.0, 23.0], &actual, fences, Sample::default());
    assert_values(&metrics, &[(Metric::Rmse, 3.0), (Metric::Mae, 10.0 / 6.0), (Metric::RareRmse, 7.0)]);
}

#[test]
fn constant_scores_are_at_chance() {
    let rare: Vec<bool> = (0..100).map(|row| row == 40).collect();
    let metrics = Ranking::new(&[0.3; 100], &rare, Sample::default()).metrics(0.5);
    assert_eq!((metrics[&Metric::AveragePrecision].value, metrics[&Metric::RocAuc].value), (0.01, 0.5));
}

#[test]
fn rules_read_back_as_written_and_bad_ones_are_refused() {
    for text in ["0.3", "f1", "recall=0.9", "precision=0.8", "alerts=0.7%", "cost=1:50"] {
        assert_eq!(text.parse::<Threshold>().unwrap().to_string(), text);
    }
    assert_eq!(" Recall = 90% ".parse(), Ok(Threshold::Recall(0.9)));
    for text in ["", "1.5", "-0.1", "nan", "recall=90", "cost=1", "cost=0:5", "cost=1:inf", "f2", "alerts="] {
        assert!(text.parse::<Threshold>().is_err(), "{text}");
    }
}

#[test]
fn enough_rows_overrule_what_calibration_says_of_the_best_f1() {
    let scores = [0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125, 0.0].repeat(100);
    let rare = [0, 1, 1, 0, 0, 0, 1, 0].map(|label| label == 1).repeat(100);
    assert_eq!(Ranking::new(&scores, &rare, Sample::default()).curve().choose(Threshold::F1).threshold, 0.5625);
}

#[test]
fn each_rule_picks_its_point_midway_between_scores() {
    let scores = [0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125, 0.0];
    let curve = Ranking::new(&scores, &[0, 1, 1, 0, 0, 0, 1, 0].map(|label| label == 1), Sample::default()).curve();
    for (rule, threshold, met) in [
        ("f1", 0.4375, true),
        ("recall=0.3", 0.6875, true),
        ("recall=0.9", 0.0625, true),
        ("precision=0.5", 0.5625, true),
        ("precision=0.9", 0.5625, false),
        ("alerts=50%", 0.4375, true),
        ("alerts=1%", 0.9375, false),
        ("cost=1:50", 0.0625, true),
        ("cost=50:1", 0.9375, true),
        ("0.3", 0.3, true),
    ] {
        let choice = curve.choose(rule.parse().unwrap());
        assert_eq!((choice.threshold, choice.met), (threshold, met), "{rule}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn rankings_match_their_definitions(rows in prop::collection::vec((0..4u8, 0..3u8, any::<bool>(), 1..5u8, 0..9u64), 1..40)) {
        // Some scores differ only in the last bits, which the sort packs away.
        let scores: Vec<f64> = rows.iter().map(|row| f64::from_bits((f64::from(row.0) / 4.0).to_bits() + u64::from(row.1))).collect();
        let rare: Vec<bool> = rows.iter().map(|row| row.2).collect();
        let weights: Vec<f32> = rows.iter().map(|row| row.3.into()).collect();
        let units: Vec<u64> = rows.iter().map(|row| row.4).collect();
        let ranking = Ranking::new(&scores, &rare, Sample { weights: Some(&weights), units: Some(&units) });
        let weigh = |part: &dyn Fn(usize) -> f64| (0..rows.len()).map(|row| f64::from(weights[row]) * part(row)).sum::<f64>();
        let above = |class, score| weigh(&|row| f64::from(rare[row] == class && scores[row] >= score));
        let over_rare = |part: &dyn Fn(f64) -> f64| weigh(&|row| if rare[row] { part(scores[row]) } else { 0.0 }) / above(true, 0.0);
        let precision = over_rare(&|score| above(true, score) / (above(true, score) + above(false, score)));
        let auc = 1.0 - over_rare(&|score| above(false, score).midpoint(above(false, score.next_up()))) / above(false, 0.0);
        for (found, naive) in [(ranking.average_precision(), precision), (ranking.roc_auc(), auc)] {
            prop_assert!(found.map_or(naive.is_nan(), |found| (found.value - naive).abs() < 1e-12));
        }
        let curve = ranking.curve();
        prop_assert!(curve.is_valid());
        for point in curve.points() {
            prop_assert_eq!((point.caught, point.false_alarms), (above(true, point.threshold), above(false, point.threshold)));
        }
        for (metric, estimate) in ranking.metrics(0.4) {
            prop_assert!(estimate.covers(estimate.value) && (estimate.high - estimate.low).is_finite(), "{} {:?}", metric, estimate);
        }
    }
}

/// Rows from two logistic distributions, with each row's true probability as its score.
#[derive(Clone, Copy, Debug)]
struct World {
    rows: u64,
    rare_share: f64,
    separation: f64,
    /// Rows in a unit, which share a label and nearly a score.
    copies: u64,
    /// Abundant rows with low scores are sampled one in this many, and weighted up.
    thinning: f32,
}

impl World {
    fn draw(&self, seed: u64) -> Ranking {
        let (mut scores, mut rare, mut weights, mut units) = (vec![], vec![], vec![], vec![]);
        for id in 0..self.rows {
            let uniform = |draw| unit(keyed(keyed(seed, id), draw));
            let is_rare = uniform(0) < self.rare_share;
            let centre = ln(1.0 / uniform(1) - 1.0) + if is_rare { self.separation } else { 0.0 };
            let weight = if is_rare || centre > 2.0 { 1.0 } else { self.thinning };
            for copy in (0..self.copies).filter(|_| uniform(2) * f64::from(weight) < 1.0) {
                let x = centre + uniform(3 + copy) / 2.0;
                let density = |x| sigmoid(x) * sigmoid(-x);
                let odds = self.rare_share * density(x - self.separation) / ((1.0 - self.rare_share) * density(x));
                scores.push(odds / (1.0 + odds));
                rare.push(is_rare);
                weights.push(weight);
                units.push(id);
            }
        }
        Ranking::new(&scores, &rare, Sample { weights: Some(&weights), units: Some(&units) })
    }
}

#[test]
fn intervals_cover_the_truth_with_few_rare_rows_weights_and_units() {
    const RUNS: u64 = 200;
    let base = World { rows: 500, rare_share: 0.04, separation: 4.0, copies: 1, thinning: 1.0 };
    for world in [
        base,
        World { rare_share: 0.012, ..base },
        World { separation: 12.0, ..base },
        World { separation: 1.0, ..base },
        World { rows: 250, copies: 5, ..base },
        World { rows: 4000, rare_share: 0.05, thinning: 10.0, ..base },
    ] {
        let population = World { rows: 300_000, copies: 1, ..world }.draw(RUNS);
        let threshold = population.curve().choose(Threshold::Recall(0.7)).threshold;
        let runs: Vec<Metrics> = (0..RUNS).map(|seed| world.draw(seed).metrics(threshold)).collect();
        for (metric, truth) in population.metrics(threshold) {
            let found: Vec<&Estimate> = runs.iter().filter_map(|run| run.get(&metric)).collect();
            let mean = |part: &dyn Fn(&Estimate) -> f64| {
                found.iter().map(|&estimate| part(estimate)).sum::<f64>() / found.len() as f64
            };
            let covered = mean(&|estimate| estimate.covers(truth.value).into());
            let error = mean(&|estimate| (estimate.value - truth.value).powi(2)).sqrt();
            let width = mean(&|estimate| estimate.high - estimate.low) / (3.92 * error);
            println!("{metric:18} covered {covered:.3} width {width:.2}");
            assert!(covered >= 0.9, "{metric} in {world:?}: {covered}");
            assert!(width < 2.0 || world.rows < 4000, "{metric} in {world:?} is {width} times too wide");
        }
    }
}

#[test]
fn intervals_of_several_classes_and_of_regression_cover_the_truth() {
    let classes = |rows: u64, seed| {
        let (mut columns, mut labels) = (vec![Vec::new(); 3], Vec::new());
        for row in 0..rows {
            let uniform = |draw| unit(keyed(keyed(seed, row), draw));
            let raw = [uniform(0).powi(2), uniform(1).powi(8), uniform(2).powi(30)];
            let shares = raw.map(|part| part / raw.iter().sum::<f64>());
            columns.iter_mut().zip(shares).for_each(|(column, share)| column.push(share));
            labels.push(u16::from(uniform(3) > shares[0]) + u16::from(uniform(3) > shares[0] + shares[1]));
        }
        class_metrics(&columns, &labels, Sample::default())
    };
    let numbers = |rows: u64, seed| {
        let skewed = |key| (0..rows).map(|row| -ln(unit(keyed(keyed(seed, row), key)))).collect::<Vec<_>>();
        let actual: Vec<f64> = skewed(0).iter().zip(skewed(1)).map(|(scale, noise)| scale * noise).collect();
        regression_metrics(&skewed(0), &actual, Fences { low: 0.0, high: 3.0 }, Sample::default())
    };
    for draw in [&classes as &dyn Fn(u64, u64) -> Metrics, &numbers] {
        let runs: Vec<Metrics> = (0..200).map(|seed| draw(250, seed)).collect();
        for (metric, truth) in draw(100_000, 200) {
            let covered = runs.iter().filter(|run| run[&metric].covers(truth.value)).count();
            println!("{metric:18} covered {covered} of 200");
            assert!(covered >= 180, "{metric}: {covered} of 200");
        }
    }
}

#[test]
fn a_long_curve_is_small_and_meets_round_targets_exactly_on_any_thread_count() {
    let world = World { rows: 200_000, rare_share: 0.01, separation: 4.0, copies: 1, thinning: 1.0 };
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let ranking = pool.install(|| world.draw(0));
        pool.install(|| (ranking.curve(), ranking.metrics(0.1)))
    };
    let (curve, metrics) = on(1);
    assert_eq!(on(3), (curve.clone(), metrics));
    assert!(curve.is_valid());
    let cells = |rule: &str| curve.choose(rule.parse().unwrap()).expected.confusion;
    assert_eq!(cells("alerts=0.5%").alerts(), 0.005);
    assert_eq!(cells("recall=0.9").caught, (curve.rare * 0.9).ceil());
}
