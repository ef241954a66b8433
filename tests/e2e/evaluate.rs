//! `evaluate` on more rows than its memory holds.

use rarebag_tests::{Csv, Folder, Payments};
use serde_json::Value;

fn value(summary: &Value, metric: &str, end: &str) -> f64 {
    summary["metrics"][metric][end].as_f64().unwrap()
}

#[test]
fn too_many_rows_keep_their_counts_and_nearly_their_metrics() {
    for draw in [Payments::two_classes, Payments::three_classes, Payments::regression] {
        let folder = Folder::trained(&draw(Payments::default()), "--effort quick --members 1 --ignore age,hour");
        let rows =
            draw(Payments { rows: 25_000, seed: 1, ..Payments::default() }).select(&["amount", "channel", "label"]);
        let rows: Csv = rows.with("label", |row, cells| if row % 1000 == 0 { String::new() } else { cells[2].clone() });
        folder.write("rows.parquet", rows.parquet(25_000));
        let words = format!("evaluate model.rbag {} --json --threads 1", "rows.parquet ".repeat(8));
        let [all, few] =
            ["", "--memory 50M --report few.html"].map(|flags| folder.run(&format!("{words} {flags}")).json());
        for key in ["rows", "confusion", "classes"] {
            assert_eq!(all[key], few[key], "{key}");
        }
        assert_eq!(all["findings"]["notes"], serde_json::json!(["skipped 200 rows with a blank label"]));
        assert!(few["findings"]["notes"][1].as_str().unwrap().contains("stand for all 199,800"), "{few}");
        for metric in all["metrics"].as_object().unwrap().keys() {
            let width = value(&all, metric, "high") - value(&all, metric, "low");
            assert!((value(&few, metric, "value") - value(&all, metric, "value")).abs() < width / 10.0, "{metric}");
        }
    }
}
