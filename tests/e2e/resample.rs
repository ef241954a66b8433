//! `resample`, on files as users have them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rarebag_tests::{Csv, Folder, Payments, binary};

const OVER: [&str; 6] = ["random-over", "smote", "borderline-smote", "svm-smote", "kmeans-smote", "adasyn"];

fn resample(folder: &Folder, words: &str) -> Csv {
    folder.run(&format!("resample in.csv --label label --out - --method {words}")).csv()
}

fn count(table: &Csv, class: &str) -> usize {
    table.text("label").iter().filter(|&&label| label == class).count()
}

/// The first `rare` rows are the rare ones.
fn with_rare(rows: usize, rare: usize) -> Csv {
    let table = Payments { rows, ..Payments::default() }.two_classes();
    table.with("label", |row, _| if row < rare { "fraud" } else { "ok" }.into())
}

#[test]
fn kept_rows_are_unchanged_and_new_rows_hold_only_real_levels() {
    let table = Payments { rows: 400, ..Payments::default() }.two_classes();
    let table = table.with("member", |row, _| (row % 3 == 0).to_string()).with("note", |row, _| format!("n{row}"));
    let table = table.with("items", |row, _| (row * 7 % 31).to_string());
    let folder = Folder::new();
    folder.write_csv("in.csv", &table);
    for method in OVER.into_iter().chain(["random-over/smoothing=1"]) {
        let out = resample(&folder, &format!("{method} --ignore note"));
        assert_eq!((&out.header, &out.rows[..400]), (&table.header, &table.rows[..]), "{method}");
        assert_eq!(count(&out, "fraud"), count(&table, "ok"), "{method}");
        for column in ["channel", "member", "note"] {
            assert!(out.text(column).iter().all(|cell| table.text(column).contains(cell)), "{method}: {column}");
        }
        assert!(out.numbers("items").iter().all(|items| items.fract() == 0.0), "{method}: counts stay whole");
    }
    let out = resample(&folder, "random-under --ratio 1:3 --ignore note");
    assert_eq!(count(&out, "ok"), 3 * count(&table, "fraud"));
    assert!(out.rows.iter().all(|row| table.rows.contains(row)));
}

#[test]
fn few_far_or_identical_rare_rows_give_exactly_the_rows_asked_for() {
    let far = with_rare(108, 8).with("amount", |row, _| (row + if row < 8 { 100_000 } else { 0 }).to_string() + ".5");
    let mut identical = with_rare(108, 8);
    (1..8).for_each(|row| identical.rows[row] = identical.rows[0].clone());
    let folder = Folder::new();
    for table in [with_rare(101, 1), with_rare(102, 2), with_rare(105, 5), far, identical] {
        folder.write_csv("in.csv", &table);
        for method in OVER {
            let out = resample(&folder, method);
            assert_eq!([count(&out, "fraud"), count(&out, "ok")], [100, 100], "{method}");
        }
    }
}

#[test]
fn a_tiny_table_with_gaps_trains_and_resamples_and_missing_stays_missing() {
    let table = with_rare(20, 5).with("empty", |_, _| String::new());
    let table = table.with("age", |row, _| if row == 0 { String::new() } else { format!("{}.5", 20 + row * 7 % 13) });
    let folder = Folder::new();
    folder.write_csv("in.csv", &table.with("source", |row, _| format!("s{row}")));
    let out = resample(&folder, "smote --ratio 4:1 --ignore source");
    assert!(out.text("empty").iter().all(|cell| cell.is_empty()));
    let gaps: Vec<bool> = out.text("age").iter().map(|age| age.is_empty()).collect();
    assert_eq!(gaps, Vec::from_iter(out.text("source").iter().map(|&source| source == "s0")));
    assert!(gaps[20..].contains(&true));
    folder.run("train in.csv --label label --method smote --ignore source").ok();
}

#[test]
fn several_classes_are_balanced_into_parquet_and_summarised() {
    let (folder, table) = (Folder::new(), Payments::default().three_classes());
    folder.write_csv("in.csv", &table);
    let summary = folder.run("resample in.csv --label label --method smote --out out.parquet --json").json();
    let most = count(&table, "ok");
    assert_eq!(summary["rows"], 3 * most);
    assert_eq!(summary["classes"][0]["new"], most - count(&table, "error"));
    let again = folder.run("resample out.parquet --label label --method random-under --out -").csv();
    assert_eq!((again.header, again.rows.len()), (table.header, 3 * most));
}

#[test]
fn mistakes_are_named_and_nothing_is_written() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &Payments::default().two_classes());
    folder.write_csv("numbers.csv", &Payments::default().regression());
    let run = |words: &str| folder.run(&format!("resample --label label --out out.csv {words}"));
    run("in.csv --method smoat").fails(2, &["smoat", "smote-enn"]);
    run("in.csv --method smote/neighbours=0").fails(2, &["from 1 to 1000"]);
    run("in.csv --method tomek --ratio 1:2").fails(2, &["--ratio", "tomek"]);
    run("in.csv --method smote --ratio 1000000000:1").fails(1, &["too many"]);
    run("numbers.csv --method smote").fails(1, &["--objective classify"]);
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn smote_enn_on_a_large_table_names_its_steps_and_stops_on_ctrl_c() {
    let (folder, mut state) = (Folder::new(), 1u64);
    let mut text = (0..20).map(|column| format!("x{column},")).collect::<String>() + "label\n";
    for row in 0..124_000 {
        for _ in 0..20 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            text += &((state >> 54).to_string() + ",");
        }
        text += if row % 50 == 0 { "1\n" } else { "0\n" };
    }
    folder.write("in.csv", text);
    let words = "resample in.csv --label label --method smote-enn --out out.parquet";
    // A test run in a shell's background would pass on an ignored SIGINT.
    let mut command = Command::new("env");
    command.arg("--default-signal=INT").arg(binary()).args(words.split(' ')).current_dir(folder.path(""));
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.ends_with("smote")) && lines.any(|line| line.ends_with("enn")));
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    assert!(!child.wait().unwrap().success() && !folder.path("out.parquet").exists());
    let summary = folder.run(&format!("{words} --json")).json();
    assert!(summary["classes"][1]["new"].as_u64().unwrap() > 100_000);
}
