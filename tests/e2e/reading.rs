//! Tables as people have them, and scores that do not flatter.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rarebag_tests::{Csv, Folder, Payments, Run};
use serde_json::Value;

fn rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(7)
}

fn auc(summary: &Value) -> f64 {
    summary["metrics"]["roc_auc"]["value"].as_f64().unwrap_or_else(|| panic!("no AUC in {summary}"))
}

/// Trains on `table`, and gives the summary.
fn train(folder: &Folder, table: &Csv, flags: &str) -> Value {
    folder.write_csv("data.csv", table);
    folder.run(&format!("train data.csv --label label --json {flags}")).json()
}

fn noise(rows: usize, rare_share: f64) -> Csv {
    Payments { rows, rare_share, signal: 0.0, seed: 3 }.two_classes()
}

#[test]
fn a_spreadsheet_s_export_gives_the_clean_file_s_scores() {
    let (folder, clean) = (Folder::new(), Payments::default().two_classes());
    train(&folder, &clean, "");
    let expected = folder.run("predict model.rbag data.csv").ok().stdout;
    let german = clean.to_string().replace(',', ";").replace('.', ",").replace('\n', "\r\n");
    folder.write("export.csv", format!("\u{feff}Zahlungen;;;;\r\n;;;;\r\n{german};;;;\r\n"));
    assert_eq!(folder.run("predict model.rbag export.csv").ok().stdout, expected);
    let piped = folder.command("train - --label Label").stdin(File::open(folder.path("export.csv")).unwrap()).output();
    assert!(Run::from(piped.unwrap()).ok().stdout.contains("Zahlungen"));
    assert_eq!(folder.run("predict model.rbag data.csv").ok().stdout, expected);
}

#[test]
fn sorted_noise_with_a_row_number_and_a_code_scores_at_chance() {
    let mut table = noise(4000, 0.1);
    table.rows.sort_by_key(|row| row[4].clone());
    let table = table.with("n", |n, _| n.to_string()).with("code", |n, _| format!("TX-{:05}", n - n % 50 / 49));
    let folder = Folder::new();
    assert!((auc(&train(&folder, &table, "")) - 0.5).abs() < 0.06);
    let text = folder.run("train data.csv --label label").ok().stdout;
    assert!(text.contains("\"n\" (a row number") && text.contains("\"code\" (an id"), "{text}");
}

#[test]
fn copies_of_a_row_stay_on_one_side() {
    let mut table = noise(1000, 0.2);
    table.rows = table.rows.iter().cycle().take(4000).cloned().collect();
    let table = table.with("id", |n, _| n.to_string());
    assert!((auc(&train(&Folder::new(), &table, "")) - 0.5).abs() < 0.08);
}

#[test]
fn fifty_thousand_levels_do_not_leak_the_label() {
    let mut rng = rng();
    let table = noise(100_000, 0.02).with("shop", |_, _| format!("s{}", rng.random_range(0..50_000)));
    let folder = Folder::new();
    assert!((auc(&train(&folder, &table.select(&["amount", "shop", "label"]), "")) - 0.5).abs() < 0.08);
    assert!(folder.run("inspect model.rbag").ok().stdout.contains("shop"));
}

#[test]
fn wrong_labels_of_weight_zero_change_nothing() {
    let table = Payments::default().two_classes().with("w", |n, _| (1 + n % 3).to_string());
    let mut spoiled = table.clone();
    for n in 0..10 {
        spoiled.rows.insert(n * 100, ["20.5", "", "99", "fax", "fraud", "0"].map(String::from).into());
    }
    let model = |table: &Csv| {
        let folder = Folder::new();
        train(&folder, table, "--weight w");
        folder.read("model.rbag")
    };
    assert!(model(&table) == model(&spoiled));
}

#[test]
fn near_copies_within_groups_score_at_chance_with_group() {
    let (mut table, mut rng) = (noise(40, 0.4), rng());
    table.rows = table.rows.iter().cycle().take(400).cloned().collect();
    let table = table
        .with("amount", |_, row| format!("{:.4}", row[0].parse::<f64>().unwrap() + rng.random_range(0.0..0.01)))
        .with("patient", |n, _| format!("p{}", n % 40));
    let folder = Folder::new();
    assert!(auc(&train(&folder, &table, "")) > 0.95, "without groups, the copies give their labels away");
    for method in ["focused", "ratio-bagging", "plain"] {
        // Forty labels leave the AUC a standard error of 0.1.
        let grouped = auc(&train(&folder, &table, &format!("--group patient --method {method}")));
        assert!((grouped - 0.5).abs() < 0.25, "{method}: {grouped}");
    }
}

#[test]
fn with_time_only_earlier_rows_teach() {
    // The signal flips in September, so a model that has seen only earlier rows gets the later ones backwards.
    let (mut rng, month) = (rng(), |n: usize| 1 + n % 12);
    let table = noise(12_000, 0.1).with("day", |n, _| format!("2024-{:02}-15", month(n))).with("signal", |n, row| {
        let is_high = (row[4] == "fraud") != (month(n) >= 9);
        format!("{:.2}", rng.random_range(0.0..2.0) + f64::from(u8::from(is_high)) * 1.5)
    });
    let folder = Folder::new();
    assert!(auc(&train(&folder, &table, "")) > 0.9);
    for method in ["focused", "ratio-bagging", "plain"] {
        let ordered = auc(&train(&folder, &table, &format!("--time day --method {method}")));
        assert!(ordered < 0.6, "{method}: {ordered}");
    }
}

#[test]
fn a_row_scores_the_same_dense_or_sparse() {
    let table = Payments::default().two_classes();
    let line = |row: &Vec<String>| {
        let age = if row[1].is_empty() { String::new() } else { format!(" 2:{}", row[1]) };
        format!("{} 1:{}{age} 3:{}\n", u8::from(row[4] == "fraud"), row[0], row[2])
    };
    let folder = Folder::new();
    folder.write("sparse.txt", table.rows.iter().map(line).collect::<String>());
    folder.write("dense.csv", "a,b,c\n120.5,0,0\n");
    folder.write("short.txt", "0 1:120.5\n");
    folder.write("zeros.txt", "0 1:120.5 2:0 3:0\n");
    let dense = table.select(&["amount", "age", "hour", "label"]);
    folder.write("named.csv", dense.to_string().replacen("amount,age,hour", "a,b,c", 1));
    for data in ["sparse.txt", "named.csv"] {
        folder.run(&format!("train {data} --label label")).ok();
        let score = |file: &str| folder.run(&format!("predict model.rbag {file}")).csv().numbers("probability");
        assert_eq!([score("short.txt"), score("zeros.txt")], [score("dense.csv"), score("dense.csv")], "{data}");
    }
}

#[test]
fn one_huge_weight_does_not_hide_the_obvious_split() {
    let table = Payments { rows: 1000, rare_share: 0.1, signal: 10.0, seed: 4 }.two_classes();
    for heavy in ["fraud", "ok"] {
        let heaviest = table.text("label").iter().position(|label| *label == heavy).unwrap();
        let weighted = table.clone().with("w", |n, _| if n == heaviest { "1e6" } else { "1" }.into());
        let folder = Folder::new();
        train(&folder, &weighted, "--weight w");
        folder.write_csv("plain.csv", &table);
        assert!(auc(&folder.run("evaluate model.rbag plain.csv --json").json()) > 0.99, "{heavy}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::new();
    train(&folder, &Payments::default().two_classes(), "--effort quick");
    folder.write_csv("many.csv", &Payments { rows: 20_000, ..Payments::default() }.two_classes());
    let mut command = folder.command("predict model.rbag many.csv");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let header = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(header, "prediction,probability");
    assert_eq!(Run::from(child.wait_with_output().unwrap()).ok().stderr, "");
}
