//! Tables that are scanned for a sample, or kept on disk, in place of being held.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int8Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rarebag_numeric::hash::{keyed, unit};
use rarebag_tests::{Csv, Folder, Payments};
use serde_json::Value;

const SAMPLED: &str = "--label label --effort quick --max-rows 6000 --json";

fn payments(rows: usize, seed: u64) -> Payments {
    Payments { rows, rare_share: 0.02, seed, ..Payments::default() }
}

/// With blank labels, weights of zero, dates and customers.
fn messy(table: Csv) -> Csv {
    let label = table.index("label");
    table
        .with("label", |row, cells| if row % 97 == 0 { String::new() } else { cells[label].clone() })
        .with("weight", |row, _| (row % 5).to_string())
        .with("day", |row, _| format!("2024-{:02}-{:02}", 1 + row / 2000, 1 + row % 28))
        .with("customer", |row, _| format!("c{}", keyed(0, row as u64) % 300))
}

/// The summary of a training, and the model's bytes.
fn train(folder: &Folder, words: &str) -> (Value, Vec<u8>) {
    (folder.run(&format!("train {words}")).json(), folder.read("model.rbag"))
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_sample_gives_one_model_however_the_table_is_cut_or_kept() {
    let source = payments(20_000, 0);
    for (table, flags) in [
        (source.two_classes(), "--weight weight"),
        (source.two_classes(), "--method ratio-bagging --members 3 --group customer --time day"),
        (source.three_classes(), "--members 2"),
        (source.regression(), "--members 2 --weight weight"),
    ] {
        let (folder, table) = (Folder::new(), messy(table));
        folder.write_csv("data.csv", &table);
        folder.write("data.parquet", table.parquet(20_000));
        for (index, part) in table.parts(3100).enumerate() {
            folder.write_csv(&format!("part{index}.csv"), &part);
            folder.write(&format!("part{index}.parquet"), part.parquet(700));
        }
        for format in ["csv", "parquet"] {
            let (summary, model) = train(&folder, &format!("data.{format} {SAMPLED} {flags} --threads 2"));
            assert!((1000..7000).contains(&summary["data"]["sampled_rows"].as_u64().unwrap()), "{flags}: {summary}");
            let (in_parts, same) = train(&folder, &format!("part*.{format} {SAMPLED} {flags} --threads 1"));
            assert!(model == same, "{flags}, {format}");
            assert_eq!(summary["data"], in_parts["data"]);
        }
    }
}

#[test]
fn the_summary_counts_the_whole_table_and_dropped_rows_change_nothing() {
    let (folder, table) = (Folder::new(), messy(payments(20_000, 0).two_classes()));
    folder.write_csv("data.csv", &table);
    let whole = train(&folder, "data.csv --label label --weight weight --effort quick --json").0;
    let (sampled, model) = train(&folder, &format!("data.csv {SAMPLED} --weight weight"));
    for key in ["rows", "classes", "unlabelled_rows", "weightless_rows", "skipped"] {
        assert_eq!(sampled["data"][key], whole["data"][key], "{key}");
    }
    let (label, weight, mut clean) = (table.index("label"), table.index("weight"), table);
    clean.rows.retain(|row| !row[label].is_empty() && row[weight] != "0");
    folder.write_csv("data.csv", &clean);
    assert!(train(&folder, &format!("data.csv {SAMPLED} --weight weight")).1 == model);
}

#[test]
fn a_sample_gives_true_probabilities_and_true_figures() {
    let (folder, fresh) = (Folder::new(), payments(60_000, 2).two_classes());
    folder.write_csv("data.csv", &payments(60_000, 1).two_classes());
    folder.write_csv("fresh.csv", &fresh);
    let rate = fresh.text("label").iter().filter(|&&label| label == "fraud").count() as f64 / 60_000.0;
    let precision = |summary: &Value| summary["metrics"]["average_precision"]["value"].as_f64().unwrap();
    let on_fresh_rows = || precision(&folder.run("evaluate model.rbag fresh.csv --json").json());
    train(&folder, "data.csv --label label --json");
    let best = on_fresh_rows();
    // The last of these leaves out some of the rare rows too.
    for flags in ["--max-rows 20000", "--max-rows 20000 --method ratio-bagging --members 4", "--max-rows 3000"] {
        let (summary, _) = train(&folder, &format!("data.csv --label label --json {flags}"));
        let probabilities = folder.run("predict model.rbag fresh.csv").csv().numbers("probability");
        assert!((mean(&probabilities) / rate - 1.0).abs() < 0.12, "{flags}: {} for {rate}", mean(&probabilities));
        let found = on_fresh_rows();
        assert!(found > best - 0.05, "{flags}: {found} against {best}");
        assert!((precision(&summary) - found).abs() < 0.08, "{flags}: {} against {found}", precision(&summary));
    }
    let compared = folder.run("compare data.csv --label label --json --folds 2 --effort quick --max-rows 9000").json();
    let methods = compared["methods"].as_array().unwrap();
    assert!(methods.iter().all(|method| method["method"] != "smote") && methods.len() > 3);
    assert!((precision(&methods[0]) - best).abs() < 0.08, "{} against {best}", precision(&methods[0]));
}

#[test]
fn a_class_that_is_heavy_throughout_stays_within_the_limit() {
    let (folder, table) =
        (Folder::new(), Payments { rows: 30_000, rare_share: 0.3, ..Payments::default() }.two_classes());
    let label = table.index("label");
    folder.write_csv("data.csv", &table.with("w", |_, cells| if cells[label] == "ok" { "1" } else { "50" }.into()));
    let (summary, _) = train(&folder, &format!("data.csv {SAMPLED} --weight w"));
    assert!(summary["data"]["sampled_rows"].as_u64().unwrap() < 7000, "{summary}");
}

#[test]
fn a_stray_cell_or_a_heavy_row_outside_the_first_sample_still_counts() {
    let (folder, table) = (Folder::new(), messy(payments(20_000, 0).two_classes()));
    let (hour, day) = (table.index("hour"), table.index("day"));
    let table = table
        .with("hour", |row, cells| if row == 12_346 { "noon".into() } else { cells[hour].clone() })
        .with("day", |row, cells| if row == 7_001 { "soon".into() } else { cells[day].clone() })
        .with("channel", |row, _| if row == 9_002 { "telex" } else { ["web", "shop"][row % 2] }.into())
        .with("weight", |row, _| if row == 9_002 { "1000000" } else { "1" }.into());
    folder.write_csv("data.csv", &table);
    let (summary, _) = train(&folder, &format!("data.csv {SAMPLED} --weight weight"));
    let notes = summary["data"]["notes"].to_string();
    assert!(notes.contains("data row 12347") && notes.contains("data row 7002"), "{notes}");
    let scored = folder.run("predict model.rbag data.csv").ok();
    assert!(!scored.stderr.contains("\"channel\" has"), "{}", scored.stderr);

    let table = table.with("weight", |row, _| if row == 15_000 { "-1" } else { "1" }.into());
    folder.write("data.parquet", table.parquet(700));
    folder.run(&format!("train data.parquet {SAMPLED} --weight weight")).fails(1, &["data row 15001", "weight"]);
}

/// Writes 100 columns of numbers as they are, with a label that follows the first.
fn write_wide(folder: &Folder, name: &str, rows: u64) {
    let column = |column: u64| Float64Array::from_iter_values((0..10_007).map(|row| unit(keyed(column, row))));
    let cycles = Vec::from_iter((0..100).map(column));
    // Columns turn at different speeds, so that rows differ and yet cost nothing to make.
    let batch = |index: u64| {
        let turned = |at: usize| cycles[at].slice(keyed(index, at as u64) as usize % 5000, 5000);
        let label = Int8Array::from_iter_values(turned(0).values().iter().map(|&value| (value > 0.998).into()));
        let columns = (0..100).map(|at| (format!("x{at}"), Arc::new(turned(at)) as ArrayRef));
        RecordBatch::try_from_iter(columns.chain([("label".into(), Arc::new(label) as ArrayRef)])).unwrap()
    };
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_data_page_row_count_limit(5000);
    let properties = properties.set_statistics_enabled(EnabledStatistics::None).build();
    let file = std::fs::File::create(folder.path(name)).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch(0).schema(), Some(properties)).unwrap();
    (0..rows / 5000).for_each(|index| writer.write(&batch(index)).unwrap());
    writer.close().unwrap();
}

#[test]
fn a_file_four_times_the_memory_gives_the_same_model_and_leaves_no_spill() {
    let folder = Folder::new();
    write_wide(&folder, "wide.parquet", 400_000);
    assert!(std::fs::metadata(folder.path("wide.parquet")).unwrap().len() > 4 * 80_000_000);
    std::fs::create_dir(folder.path("spill")).unwrap();
    let words = "wide.parquet --label label --effort quick --threads 1 --json";
    for sampling in ["", "--max-rows 100000"] {
        let model = train(&folder, &format!("{words} {sampling}")).1;
        let within = |spill: &str| {
            let mut command = folder.command(&format!("train {words} {sampling} --memory 80M"));
            rarebag_tests::Run::from(command.env("TMPDIR", folder.path(spill)).output().unwrap())
        };
        within("spill").ok();
        assert!(folder.read("model.rbag") == model, "{sampling}");
        assert_eq!(std::fs::read_dir(folder.path("spill")).unwrap().count(), 0);
        if sampling.is_empty() {
            within("absent").fails(1, &["spill file", "TMPDIR"]);
        }
    }
    let refused = folder.run("train wide.parquet --label label --method smote --memory 80M --out smote.rbag");
    refused.fails(1, &["`smote` on 400000 rows", "needs about", "80M", "`focused`"]);
    folder.run("resample wide.parquet --label label --method smote --memory 80M --out more.csv").fails(1, &["needs"]);
}

#[test]
fn a_limit_on_rows_is_refused_where_it_cannot_be_kept() {
    let folder = Folder::new();
    folder.write_csv("data.csv", &Payments::default().two_classes());
    folder.run("train data.csv --label label --method smote --max-rows 1000").fails(2, &["--max-rows", "smote"]);
    folder.run("compare data.csv --label label --methods focused,smote --max-rows 1000").fails(2, &["--max-rows"]);
    folder.run("train data.csv --label label --memory 12").fails(2, &["--memory", "500M"]);
}
