//! `compare`.

use rarebag_tests::{Csv, Folder, Payments};
use serde_json::Value;

fn compare(table: &Csv, words: &str) -> Value {
    let folder = Folder::new();
    folder.write_csv("in.csv", table);
    folder.run(&format!("compare in.csv --label label --json {words}")).json()
}

fn values(comparison: &Value, metric: &str) -> Vec<f64> {
    let methods = comparison["methods"].as_array().unwrap();
    methods.iter().map(|method| method["metrics"][metric]["value"].as_f64().unwrap()).collect()
}

#[test]
fn methods_come_in_the_order_asked_with_ranks_and_verdicts_against_plain() {
    let table = Payments::default().two_classes();
    let comparison = compare(&table, "--methods one-class,random-under --learner logistic");
    let [first, second] = &comparison["methods"].as_array().unwrap()[..] else { panic!("{comparison}") };
    assert_eq!(
        [&first["method"], &second["method"], &comparison["baseline"]["method"]],
        ["one-class", "random-under", "plain"]
    );
    assert_eq!([&first["rank"], &second["rank"]], [2, 1]);
    assert_eq!([&first["verdict"], &second["verdict"]], ["worse", "cannot_tell"]);
    assert_eq!(first["by_fold"].as_array().unwrap().len(), 5);
    let alone = compare(&table, "--methods plain --learner logistic");
    assert_eq!(alone["methods"][0]["metrics"], comparison["baseline"]["metrics"], "the folds are the same");
}

#[test]
fn oversampling_noise_finds_nothing() {
    let noise = Payments { rows: 2000, rare_share: 0.02, signal: 0.0, seed: 0 }.two_classes();
    let comparison = compare(&noise, "--methods smote,random-over --learner tree");
    // Forty rare rows lift the chance level a little above their share. A leak would give nearly 1.
    assert!(values(&comparison, "average_precision").iter().all(|&precision| precision < 0.06), "{comparison}");
}

#[test]
fn groups_and_time_are_honoured() {
    let label_of = |group: usize| if group * 7919 % 13 < 4 { "fraud" } else { "ok" }.to_owned();
    let table = Payments { rows: 800, signal: 0.0, ..Payments::default() }.two_classes();
    let mut copies = table.clone();
    (0..800).for_each(|row| copies.rows[row] = table.rows[row / 10].clone());
    let copies = copies.with("amount", |row, cells| format!("{}{}", cells[0], row % 10));
    let copies = copies.with("g", |row, _| format!("g{}", row / 10)).with("label", |row, _| label_of(row / 10));
    let auc = |table: &Csv, words: &str| values(&compare(table, &format!("--methods plain {words}")), "roc_auc")[0];
    let (apart, together) = (auc(&copies, "--ignore g"), auc(&copies, "--group g"));
    assert!(apart > 0.85 && together < 0.65, "{apart} {together}");
    // The rare rows' amounts are high at first, and low in the last fifth.
    let flipping = table.with("t", |row, _| row.to_string()).with("label", |row, cells| {
        let amount: f64 = cells[0].parse().unwrap();
        if (row < 640 && amount > 108.0) || (row >= 640 && amount < 92.0) { "fraud" } else { "ok" }.into()
    });
    assert!(auc(&flipping, "--time t --folds 2 --learner logistic") < 0.3);
}

#[test]
fn several_classes_and_regression_get_their_own_metrics_and_default_methods() {
    let small = Payments { rows: 400, rare_share: 0.2, ..Payments::default() };
    let classes = compare(&small.three_classes(), "--methods smote --folds 2 --learner logistic --rank-by log-loss");
    assert!(classes["rank_by"] == "log_loss" && values(&classes, "roc_auc")[0] > 0.8);
    let numbers = compare(&small.regression(), "--folds 2 --learner tree");
    let names: Vec<&Value> = numbers["methods"].as_array().unwrap().iter().map(|method| &method["method"]).collect();
    assert_eq!(names, ["focused", "ratio-bagging", "plain"]);
    let (errors, ranks) = (values(&numbers, "rmse"), [0, 1, 2].map(|at| numbers["methods"][at]["rank"].as_u64()));
    assert!((0..3).all(|a| (0..3).all(|b| (errors[a] < errors[b]) == (ranks[a] < ranks[b]))));
}

#[test]
fn smote_runs_inside_folds_on_five_rare_rows_and_fewer_are_named() {
    let folder = Folder::new();
    let run = |rare: usize| {
        let table = Payments { rows: 100, ..Payments::default() }.two_classes();
        folder.write_csv("in.csv", &table.with("label", |row, _| if row < rare { "fraud" } else { "ok" }.into()));
        folder.run("compare in.csv --label label --methods smote --learner tree")
    };
    assert!(run(5).ok().stdout.contains("cannot tell"));
    run(2).fails(1, &["\"fraud\"", "has 2", "--folds"]);
    run(1).fails(1, &["\"fraud\"", "has 1"]);
    folder.run("compare in.csv --label label --methods smote --members 3").fails(2, &["--members"]);
    folder.run("compare in.csv --label label --methods smoat").fails(2, &["smoat"]);
    folder.run("compare in.csv --label label --rank-by rmse").fails(2, &["--rank-by"]);
}
