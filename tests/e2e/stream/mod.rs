//! `rarebag stream`.

mod learning;
mod queues;
mod service;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rarebag_tests::{Csv, Folder};
use serde_json::Value;

/// The flags of most tests. Chunks are small, so that few rows make many.
const FLAGS: &str = "--label label --chunk 200";

/// Rows with an `id`, two numbers and a `shop`, whose label is what `rule` makes of the row's number and its cells.
fn rows(count: usize, rule: impl Fn(usize, f64, f64, &str) -> &'static str) -> Csv {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let row = |row: usize| {
        let [x, y] = [(); 2].map(|()| f64::from(rng.random_range(0..100)) / 100.0);
        // A new shop opens every thousand rows, and its name sorts before the others.
        let shop = format!("shop {}", 99 - rng.random_range(0..3 + row / 1000));
        let shop = if rng.random_bool(0.1) { String::new() } else { shop };
        let label = rule(row, x, y, &shop);
        vec![format!("r{row}"), x.to_string(), y.to_string(), shop, label.to_owned()]
    };
    Csv { header: ["id", "x", "y", "shop", "label"].map(String::from).into(), rows: (0..count).map(row).collect() }
}

/// Fraud goes by `x` in the first half, and by `y` in the second.
fn drifting(count: usize) -> Csv {
    rows(count, |row, x, y, _| if (if row < count / 2 { x } else { y }) > 0.8 { "fraud" } else { "ok" })
}

fn folder_with(table: &Csv) -> Folder {
    let folder = Folder::new();
    folder.write_csv("rows.csv", table);
    folder
}

fn read_csv(folder: &Folder, name: &str) -> Csv {
    Csv::parse(&String::from_utf8(folder.read(name)).unwrap())
}

/// The share of right predictions in some rows.
fn accuracy(predictions: &Csv, table: &Csv, rows: std::ops::Range<usize>) -> f64 {
    let (predicted, labels) = (predictions.text("prediction"), table.text("label"));
    rows.clone().filter(|&row| predicted[row] == labels[row]).count() as f64 / rows.len() as f64
}

/// JSON records in which each label comes `lag` rows after its row, with the id alone.
fn late_records(table: &Csv, lag: usize) -> Vec<String> {
    let rows = table.select(&["id", "x", "y", "shop"]).json_rows();
    let labels = table.select(&["id", "label"]).json_rows();
    let records = (0..rows.len() + lag).flat_map(|at| [rows.get(at), at.checked_sub(lag).map(|at| &labels[at])]);
    records.flatten().map(Value::to_string).collect()
}
