//! Labels on bags of rows.

use rarebag_numeric::hash::{keyed, unit};
use rarebag_tests::{Csv, Folder};

const SIZE: usize = 5;

/// Accounts of five payments each, spread over the file. Every `one_in`th is bad, through one payment marked `culprit`.
pub fn accounts(count: usize, one_in: usize, seed: u64) -> Csv {
    let row = |row: usize| {
        let (account, draw) = (row % count, |column: usize| unit(keyed(seed, (row * 4 + column) as u64)));
        let is_culprit = account % one_in == 0 && row / count == account % SIZE;
        let shift = if is_culprit { 1.0 } else { 0.0 };
        vec![
            format!("A{account}"),
            format!("{:.3}", draw(0) + shift),
            format!("{:.3}", draw(1) - shift),
            if draw(2) < 0.1 { String::new() } else { format!("{:.3}", draw(2)) },
            if draw(3) < 0.5 { "web" } else { "shop" }.into(),
            is_culprit.to_string(),
            if account % one_in == 0 { "bad" } else { "good" }.into(),
        ]
    };
    let header = ["account", "amount", "age", "fee", "channel", "culprit", "label"].map(String::from).into();
    Csv { header, rows: (0..count * SIZE).map(row).collect() }
}

pub const FLAGS: &str = "--bag account --ignore culprit";

fn trained(table: &Csv, flags: &str) -> Folder {
    Folder::trained(table, &format!("{FLAGS} {flags}"))
}

#[test]
fn summaries_and_reports_count_bags() {
    let folder = trained(&accounts(60, 3, 1), "--effort quick");
    for words in ["inspect model.rbag", "evaluate model.rbag data.csv"] {
        let text = folder.run(&format!("{words} --report page.html")).ok().stdout;
        for text in [text, String::from_utf8(folder.read("page.html")).unwrap()] {
            assert!(text.contains("rare bags") && !text.contains("rare rows") && !text.contains("of rows"), "{text}");
        }
    }
}

#[test]
fn each_bag_gets_one_row_that_names_its_culprit() {
    let test = accounts(200, 5, 2);
    for method in ["focused", "mi-svm", "mi-svm --learner linear-svm", "mi-svm --similarity-weights", "ratio-bagging"] {
        let folder = trained(&accounts(150, 5, 1), &format!("--method {method}"));
        folder.write_csv("test.csv", &test);
        let scores = folder.run("predict model.rbag test.csv --keep culprit").csv();
        assert_eq!(scores.header, ["account", "culprit", "instance", "prediction", "probability"]);
        assert_eq!(scores.text("account"), test.text("account")[..200]);
        for (row, instance) in scores.rows.iter().zip(scores.numbers("instance")) {
            assert_eq!(test.select(&["account", "culprit"]).rows[instance as usize - 1], row[..2]);
        }
        let found = scores.text("culprit").iter().filter(|&&culprit| culprit == "true").count();
        assert!(found >= 36, "{method}: {found} of 40");
        let evaluation = folder.run("evaluate model.rbag test.csv --json").json();
        assert_eq!(evaluation["rows"], 200);
        assert!(evaluation["metrics"]["roc_auc"]["value"].as_f64().unwrap() > 0.97, "{method}: {evaluation}");
    }
}

#[test]
fn a_bags_score_depends_on_no_other_bag_nor_on_the_order_of_its_rows() {
    let mut table = accounts(60, 3, 1);
    let folder = trained(&table, "--threads 1");
    let model = folder.read("model.rbag");
    folder.run(&format!("train data.csv --label label {FLAGS} --threads 3")).ok();
    assert!(folder.read("model.rbag") == model);
    let among_all = folder.run("predict model.rbag data.csv").csv().numbers("probability")[6];
    table.rows = table.rows.into_iter().rev().filter(|row| row[0] == "A6").collect();
    folder.write_csv("one.csv", &table);
    assert_eq!(folder.run("predict model.rbag one.csv").csv().numbers("probability"), [among_all]);
    table.rows.clear();
    folder.write_csv("none.csv", &table);
    assert!(folder.run("predict model.rbag none.csv").csv().rows.is_empty());
}

#[test]
fn rare_bags_in_a_large_table_are_fitted_in_chunks_at_the_true_rate() {
    let folder = trained(&accounts(3000, 50, 1), "--method mi-svm --ratios 1:1,1:4 --members 2");
    let members = &folder.run("inspect model.rbag --json").json()["members"];
    let counts = |at: usize| ["rare_rows", "abundant_rows"].map(|key| members[at][key].as_u64().unwrap());
    assert_eq!([counts(0), counts(1)], [[60, 60], [60, 240]]);
    folder.write_csv("test.csv", &accounts(3000, 50, 2));
    let expected: f64 = folder.run("predict model.rbag test.csv").csv().numbers("probability").iter().sum();
    assert!((expected / 60.0 - 1.0).abs() < 0.25, "{expected} rare bags expected, and 60 are");
}

#[test]
fn near_copies_within_a_bag_do_not_flatter_random_labels() {
    let mark = |row: usize, key: u64| unit(keyed(key, (row % 200) as u64));
    let table = accounts(200, 2, 1).select(&["account", "fee", "culprit"]);
    let table = table.with("mark", |row, _| format!("{:.4}", mark(row, 7) + row as f64 * 1e-6));
    let folder = trained(&table.with("label", |row, _| (mark(row, 8) < 0.7).to_string()), "");
    let model = folder.run("inspect model.rbag --json").json();
    assert_eq!((&model["rare"], &model["held_out_rows"]), (&true.into(), &200.into()));
    assert!(model["metrics"]["roc_auc"]["value"].as_f64().unwrap() < 0.62, "{}", model["metrics"]);
}

#[test]
fn tasks_are_shown_and_reuse_ids() {
    let mut table = accounts(30, 3, 0).with("site", |_, _| "east".into());
    for (seed, site) in [(1, "west"), (2, "north")] {
        table.rows.extend(accounts(30, 3, seed).with("site", |_, _| site.into()).rows);
    }
    let flags = "--tasks site --method mi-svm --learner linear-svm --task-tree (east,west) --sharing 0.8:0.1";
    let folder = trained(&table, flags);
    let text = folder.run("inspect model.rbag").ok().stdout;
    assert!(text.contains("(east,west),north") && text.contains("common to east, north, west: amount, age"), "{text}");
    let scores = folder.run("predict model.rbag data.csv").csv();
    assert_eq!((scores.rows.len(), scores.text("site")[30]), (90, "west"));
    folder.write_csv("new.csv", &table.with("site", |_, _| "south".into()));
    folder.run("predict model.rbag new.csv").fails(1, &["\"A0\"", "task", "not trained on"]);
    let compared = folder
        .run(&format!("compare data.csv --label label {FLAGS} --tasks site --folds 2 --json --methods focused,mi-svm"));
    for method in compared.json()["methods"].as_array().unwrap() {
        assert!(method["metrics"]["roc_auc"]["value"].as_f64().unwrap() > 0.9, "{method}");
    }
}

#[test]
fn weights_times_several_classes_and_numbers_go_by_the_bag() {
    let table = accounts(120, 3, 1).with("w", |row, _| (1 + row % 2).to_string()).with("t", |row, _| row.to_string());
    let classes = table.clone().with("label", |row, _| ["bad", "good", "fine"][row % 3].into());
    let numbers = table.clone().with("label", |row, _| if row % 3 == 0 { "9.5" } else { "0.5" }.into());
    for table in [table, classes, numbers] {
        let folder = trained(&table, "--weight w --time t --effort quick");
        assert_eq!(folder.run("predict model.rbag data.csv").csv().rows.len(), 120);
        assert_eq!(folder.run("evaluate model.rbag data.csv --json").json()["rows"], 120);
    }
}

#[test]
fn faults_and_uses_that_cannot_work_are_named() {
    let table = accounts(30, 3, 1);
    let folder = trained(&table, "--method mi-svm");
    let changed = |column: &str, cell: &str| {
        let mut table = table.clone();
        let index = table.index(column);
        table.rows[31][index] = cell.into();
        folder.write_csv("changed.csv", &table);
        folder.run(&format!("train changed.csv --label label {FLAGS} --out other.rbag"))
    };
    changed("label", "bad").fails(1, &["\"A1\"", "different labels"]);
    changed("label", "").fails(1, &["\"A1\"", "blank label"]);
    changed("account", "").fails(1, &["account", "bag is missing"]);
    folder.run("train data.csv --label label --method mi-svm").fails(2, &["--bag"]);
    folder.run(&format!("train data.csv --label label {FLAGS} --sharing 0.5")).fails(2, &["--tasks"]);
    folder.run(&format!("resample data.csv --label label {FLAGS} --method smote --out x.csv")).fails(2, &["--bag"]);
    folder.run("predict model.rbag data.csv --explain 2").fails(1, &["--explain", "bags"]);
    folder.run("export model.rbag --out model.onnx").fails(1, &["bags"]);
    folder.run("serve model.rbag --listen 127.0.0.1:0").fails(1, &["serve", "bags"]);
    folder.write_csv("nameless.csv", &table.select(&["amount", "age", "fee", "channel"]));
    folder.run("predict model.rbag nameless.csv").fails(1, &["account", "bags"]);
}
