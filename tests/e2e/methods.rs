//! The methods and learners beside the default.

use rarebag_tests::{Csv, Folder, Payments};

const ENSEMBLES: [&str; 7] =
    ["easy-ensemble", "balanced-forest", "under-bagging", "smote-bagging", "rusboost", "balance-cascade", "self-paced"];

fn folder_with(train: &Csv, test: &Csv) -> Folder {
    let folder = Folder::new();
    folder.write_csv("train.csv", train);
    folder.write_csv("test.csv", test);
    folder
}

fn every_choice() -> impl Iterator<Item = String> {
    let others = ["cost-sensitive", "one-class", "SMOTE_Tomek", "cluster-centroids", "random-under --ratios 1:2"];
    let learners = ["focused --learner logistic", "ratio-bagging --learner linear-svm", "cost-sensitive --learner svm"];
    let others = others.into_iter().chain(learners).chain(["self-paced --members 3 --learner logistic"]);
    ENSEMBLES.iter().map(|name| format!("{name} --members 6")).chain(others.map(String::from))
}

#[test]
fn each_finds_the_signal_and_gives_probabilities_at_the_true_rate() {
    let test = Payments { rows: 4000, seed: 1, ..Payments::default() }.two_classes();
    let train = Payments::default().two_classes();
    let rate = train.text("label").iter().filter(|&&label| label == "fraud").count() as f64 / 1500.0;
    let folder = folder_with(&train, &test);
    for choice in every_choice() {
        folder.run(&format!("train train.csv --label label --method {choice}")).ok();
        let auc = folder.run("evaluate model.rbag test.csv --json").json()["metrics"]["roc_auc"]["value"].clone();
        assert!(auc.as_f64().unwrap() > if choice == "one-class" { 0.7 } else { 0.9 }, "{choice}: {auc}");
        let mean = folder.run("predict model.rbag test.csv").csv().numbers("probability").iter().sum::<f64>() / 4000.0;
        // Ninety rare rows calibrate only roughly. Uncorrected, a balanced member's mean is several times the rate.
        assert!((mean / rate - 1.0).abs() < 0.2, "{choice}: {mean} against {rate}");
    }
}

#[test]
fn each_takes_several_classes_weights_and_time_and_repeats_on_any_threads() {
    let table = Payments { rows: 300, rare_share: 0.2, ..Payments::default() }.three_classes();
    let table = table.with("w", |row, _| (1 + row % 3).to_string()).with("t", |row, _| row.to_string());
    let folder = folder_with(&table, &table);
    for choice in every_choice() {
        let models = [1, 3].map(|threads| {
            folder
                .run(&format!(
                    "train train.csv --label label --weight w --time t --threads {threads} --method {choice}"
                ))
                .ok();
            folder.read("model.rbag")
        });
        assert!(models[0] == models[1], "{choice}");
    }
}

#[test]
fn each_trains_on_two_rare_rows_and_names_a_class_of_one() {
    let with_rare = |rare: usize| {
        let table = Payments { rows: 60, ..Payments::default() }.two_classes();
        table.with("label", |row, _| if row < rare { "fraud" } else { "ok" }.into())
    };
    let folder = folder_with(&with_rare(2), &with_rare(1));
    for choice in every_choice() {
        folder.run(&format!("train train.csv --label label --method {choice}")).ok();
        let lone = folder.run(&format!("train test.csv --label label --method {choice}"));
        let _ = if choice == "one-class" { lone.ok() } else { lone.fails(1, &["\"fraud\"", "has 1"]) };
    }
}

#[test]
fn rare_rows_that_are_all_copies_of_one_are_learnt_and_count_as_one_trial() {
    let mut table = Payments { rare_share: 0.0, ..Payments::default() }.two_classes();
    let copy = ["131.5", "40", "3.25", "web", "fraud"].map(String::from);
    table.rows.iter_mut().step_by(100).for_each(|row| *row = copy.to_vec());
    let folder = folder_with(&table, &table);
    for method in ["focused", "adasyn"] {
        let summary = folder.run(&format!("train train.csv --label label --method {method} --json")).json();
        let recall = &summary["metrics"]["recall"];
        assert!(recall["value"] == 1.0 && recall["low"].as_f64().unwrap() < 0.3, "{method}: {recall}");
        assert_eq!(folder.run("predict model.rbag test.csv").csv().text("prediction"), table.text("label"));
    }
}

#[test]
fn a_member_that_is_fitted_again_on_all_rows_keeps_the_true_rate() {
    let table = |seed| Payments { rows: 20_000, rare_share: 0.02, signal: 1.5, seed }.two_classes();
    let (train, test) = (table(0), table(1));
    let rare = train.text("label").iter().filter(|&&label| label == "fraud").count() as f64;
    let folder = folder_with(&train, &test);
    for method in ["cost-sensitive", "random-under", "near-miss"] {
        folder.run(&format!("train train.csv --label label --method {method}")).ok();
        let expected: f64 = folder.run("predict model.rbag test.csv").csv().numbers("probability").iter().sum();
        assert!((expected / rare - 1.0).abs() < 0.05, "{method}: {expected} against {rare}");
    }
}

#[test]
fn one_class_scores_anomalies_without_ever_seeing_a_rare_row() {
    let normal = Payments { rare_share: 0.0, ..Payments::default() }.two_classes();
    let test = Payments { rows: 3000, signal: 6.0, seed: 1, ..Payments::default() }.two_classes();
    let folder = folder_with(&normal, &test);
    folder.run("train train.csv --label label").fails(1, &["one-class"]);
    for (flag, share) in [("", 0.05), ("--threshold alerts=1%", 0.01)] {
        folder.run(&format!("train train.csv --label label --method one-class {flag}")).ok();
        let scored = folder.run("predict model.rbag test.csv --keep label").csv();
        assert_eq!(scored.header, ["label", "anomaly", "anomaly_score"]);
        let flagged = |class: &str| {
            let rows: Vec<_> = scored.rows.iter().filter(|row| row[0] == class).collect();
            rows.iter().filter(|row| row[1] == "true").count() as f64 / rows.len() as f64
        };
        assert!((0.4..2.0).contains(&(flagged("ok") / share)), "{}", flagged("ok"));
        assert!(flagged("fraud") > 0.95);
    }
}

#[test]
fn flags_that_a_method_would_ignore_are_refused() {
    let folder = folder_with(&Payments::default().two_classes(), &Payments::default().regression());
    for (words, named) in [
        ("train.csv --method smote --members 3", "--members"),
        ("train.csv --method tomek --ratios 1:2", "--ratios"),
        ("train.csv --method cost-sensitive --ratios 1:2,1:3", "one ratio"),
        ("train.csv --method one-class --learner tree", "--learner"),
        ("train.csv --learner logistic --gamma 1", "--gamma"),
        ("train.csv --method one-class --nu 2", "--nu"),
        ("test.csv --method rusboost", "regression"),
        ("test.csv --learner svm", "regression"),
    ] {
        folder.run(&format!("train --label label {words}")).fails(2, &[named]);
    }
}
