//! `predict`: columns by name, labels as given, and rows on their own.

use std::{io::Read, process::Stdio};

use rarebag_tests::{Csv, Folder, Payments, Run};

fn trained() -> (Folder, Csv) {
    let table = Payments::default().two_classes();
    (Folder::trained(&table, "--effort quick"), table)
}

fn predict(folder: &Folder, table: &Csv) -> Run {
    folder.write_csv("rows.csv", table);
    folder.run("predict model.rbag rows.csv")
}

#[test]
fn columns_are_matched_by_name() {
    let (folder, table) = trained();
    let scores = predict(&folder, &table).csv();
    assert_eq!((&scores.header[..], scores.rows.len()), (&["prediction", "probability"].map(String::from)[..], 1500));
    assert_eq!(predict(&folder, &table.select(&["channel", "hour", "amount", "age"])).csv(), scores);
    assert_eq!(predict(&folder, &table.clone().with("note", |row, _| format!("n{row}"))).csv(), scores);
    predict(&folder, &table.select(&["channel", "hour", "age"])).fails(1, &["amount", "rows.csv"]);
}

#[test]
fn unseen_levels_are_scored_and_counted() {
    let (folder, table) = trained();
    let table = table.with("channel", |row, cells| if row < 7 { "drone".into() } else { cells[3].clone() });
    let run = predict(&folder, &table);
    assert!(run.stderr.contains("channel") && run.stderr.contains("7 cells"), "{}", run.stderr);
    assert!(run.csv().numbers("probability").iter().all(|score| (0.0..=1.0).contains(score)));
    let summary = folder.run("predict model.rbag rows.csv --out scores.parquet --json").json();
    assert_eq!((&summary["rows"], &summary["findings"]["unseen"][0]["cells"]), (&1500.into(), &7.into()));
}

#[test]
fn a_row_scores_the_same_alone() {
    let (folder, table) = trained();
    let scores = predict(&folder, &table).csv();
    let blank = table.text("age").iter().position(|age| age.is_empty()).unwrap();
    for row in [0, blank, 511, 512, 1499] {
        let alone = Csv { header: table.header.clone(), rows: vec![table.rows[row].clone()] };
        assert_eq!(predict(&folder, &alone).csv().rows, scores.rows[row..=row]);
    }
}

#[test]
fn labels_come_back_as_given_and_a_blank_is_reported() {
    for [rare, abundant] in [["fraud", "ok"], ["-1", "1"], ["true", "false"]] {
        let relabel =
            |row, cells: &[String]| [abundant, rare, ""][if row == 3 { 2 } else { (cells[4] != "ok").into() }].into();
        let folder = Folder::new();
        folder.write_csv("data.csv", &Payments::default().two_classes().with("label", relabel));
        let summary = folder.run("train data.csv --label label --effort quick").ok().stdout;
        assert!(summary.contains("1 row with a blank label"), "{summary}");
        let scores = folder.run("predict model.rbag data.csv").csv();
        let count = |label| scores.text("prediction").iter().filter(|&&cell| cell == label).count();
        assert!((20..200).contains(&count(rare)) && count(rare) + count(abundant) == 1500, "{rare}");
    }
}

#[test]
fn kept_columns_stay_with_their_rows_in_a_long_table() {
    let (folder, table) = trained();
    let scores = predict(&folder, &table).csv();
    let long = Csv { rows: table.rows.iter().cycle().take(60_000).cloned().collect(), ..table };
    folder.write_csv("long.csv", &long.with("id", |row, _| format!("{row:06}")));
    let kept = folder.run("predict model.rbag long.csv --keep id").csv();
    assert_eq!(kept.rows.len(), 60_000);
    for (row, cells) in kept.rows.iter().enumerate() {
        assert_eq!((&cells[0], &cells[1..]), (&format!("{row:06}"), &scores.rows[row % 1500][..]));
    }

    let mut command = folder.command("predict model.rbag long.csv");
    let mut head = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    head.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert_eq!(Run::from(head.wait_with_output().unwrap()).ok().stderr, "", "a closed pipe is no error");
}
