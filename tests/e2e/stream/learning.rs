//! What a stream learns.

use rarebag_tests::Csv;
use serde_json::json;

use super::{FLAGS, accuracy, drifting, folder_with, late_records, read_csv, rows};

#[test]
fn it_follows_a_drift_and_reports_it() {
    let table = drifting(6000);
    let folder = folder_with(&table);
    let summary = folder.run(&format!("stream rows.csv {FLAGS} --predictions p.csv --report r.html --json")).json();
    let predictions = read_csv(&folder, "p.csv");
    assert_eq!(predictions.text("prediction").iter().position(|class| !class.is_empty()), Some(200));
    assert!(accuracy(&predictions, &table, 3000..3200) < 0.8);
    assert!(accuracy(&predictions, &table, 3400..6000) > 0.98);
    assert_eq!((&summary["rows"], &summary["rare"]), (&json!(6000), &json!("fraud")));
    assert_eq!(summary["metrics"]["accuracy"]["value"], accuracy(&predictions, &table, 200..6000));

    let timeline = summary["timeline"].as_array().unwrap();
    let drifts: Vec<_> = timeline.iter().filter(|period| period["drifts"] != 0).map(|period| &period["end"]).collect();
    assert_eq!(drifts, [3200]);
    let repeats = table.text("label")[199..].windows(2).filter(|pair| pair[0] == pair[1]).count();
    assert_eq!(summary["overall"]["last_label"]["right"], repeats);
    assert!(timeline.last().unwrap()["frozen"]["right"].as_u64().unwrap() < 160);
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    assert!(page.contains("Never retraining") && page.contains("<svg id=\"f1\""));
}

#[test]
fn no_prediction_has_seen_its_label() {
    let noise =
        |row: usize| (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17).wrapping_mul(row as u64) >> 40;
    let folder = folder_with(&rows(4000, |row, _, _, _| if noise(row) % 4 == 0 { "1" } else { "0" }));
    for method in ["", "--sampling error"] {
        let auc =
            &folder.run(&format!("stream rows.csv {FLAGS} {method} --json")).json()["metrics"]["roc_auc"]["value"];
        assert!((auc.as_f64().unwrap() - 0.5).abs() < 0.04, "{method}: {auc}");
    }
}

/// A model that is written after some chunks scores the next chunk as the stream itself does.
#[test]
fn the_model_file_is_the_streams_ensemble() {
    let two = rows(3200, |_, x, _, shop| if x > 0.9 || shop == "shop 96" || shop.is_empty() { "1" } else { "0" });
    let three = rows(3200, |row, x, _, shop| {
        if row > 1500 && shop == "shop 98" {
            "a"
        } else if x > 0.7 {
            "c"
        } else {
            "b"
        }
    });
    for (table, method) in [(&two, ""), (&two, "--sampling variance"), (&three, ""), (&three, "--sampling none")] {
        let folder = folder_with(table);
        folder.write_csv("first.csv", &Csv { header: table.header.clone(), rows: table.rows[..3000].to_vec() });
        let streamed = folder.run(&format!("stream rows.csv {FLAGS} {method} --predictions -")).csv();
        assert!(accuracy(&streamed, table, 2200..3000) > 0.9, "{method}");
        folder.run(&format!("stream first.csv {FLAGS} {method}")).ok();
        let scored = folder.run("predict model.rbag rows.csv").csv();
        assert_eq!(scored.text("prediction")[3000..], streamed.text("prediction")[3000..], "{method}");
        for (row, own) in scored.rows.iter().zip(&streamed.rows).skip(3000) {
            let highest = row[1..].iter().map(|cell| cell.parse().unwrap()).fold(0.0, f64::max);
            assert!((highest - own[1].parse::<f64>().unwrap()).abs() < 1e-4, "{method}: {row:?} {own:?}");
        }
    }
}

#[test]
fn rare_rows_are_remembered_through_chunks_without_any() {
    let table = rows(12_000, |_, x, y, _| if x > 0.94 && y > 0.94 { "yes" } else { "no" });
    assert!(table.text("label").chunks(200).filter(|chunk| !chunk.contains(&"yes")).count() > 20);
    let folder = folder_with(&table);
    folder.run(&format!("stream rows.csv {FLAGS}")).ok();
    let metrics = &folder.run("evaluate model.rbag rows.csv --json").json()["metrics"];
    assert!(metrics["average_precision"]["value"].as_f64().unwrap() > 0.9, "{metrics}");
    folder.run(&format!("stream rows.csv {FLAGS} --sampling error")).ok();
}

#[test]
fn a_column_that_starts_constant_is_learnt_from() {
    let table =
        drifting(3000).with("region", |row, _| if row > 1000 && row % 3 == 0 { "south" } else { "north" }.into());
    let table = table.with("label", |_, row| u8::from(row[5] == "south").to_string());
    let predictions = folder_with(&table).run(&format!("stream rows.csv {FLAGS} --predictions -")).csv();
    assert!(accuracy(&predictions, &table, 1600..3000) > 0.99);
}

#[test]
fn late_labels_teach_what_delayed_ones_do() {
    let table = drifting(2000);
    let folder = folder_with(&table);
    folder.write("late.jsonl", late_records(&table, 150).join("\n"));
    let late = folder.run(&format!("stream late.jsonl {FLAGS} --id id --predictions -")).csv();
    let delayed = folder.run(&format!("stream rows.csv {FLAGS} --id id --delay 150 --predictions -")).csv();
    assert_eq!((late.text("id"), &late.rows), (table.text("id"), &delayed.rows));

    let cramped = folder.run(&format!("stream late.jsonl {FLAGS} --id id --buffer 100 --json"));
    assert_eq!(cramped.code, Some(0), "{}", cramped.stderr);
    let summary = cramped.json();
    assert_eq!([&summary["labelled"], &summary["expired"], &summary["unmatched_labels"]], [100, 1900, 1900]);
}

#[test]
fn fewer_rows_than_a_chunk_give_a_model() {
    let folder = folder_with(&drifting(300));
    folder.run("stream rows.csv --label label").ok();
    assert_eq!(folder.run("predict model.rbag rows.csv").csv().rows.len(), 300);
    folder.run("inspect model.rbag").ok();
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let folder = folder_with(&drifting(500));
    let run = |flags: &str| folder.run(&format!("stream rows.csv {flags}"));
    run("--label label --rare theft").fails(2, &["--rare", "\"fraud\""]);
    run("--label label --sampling error --rate 0").fails(2, &["--rate"]);
    run("--label label --weight x").fails(2, &["--weight"]);
    run("--label label --checkpoint model.rbag").fails(2, &["must differ"]);
    run("--label label --predictions rows.csv").fails(1, &["also an input"]);
    run("--label x").fails(1, &["fraction", "--objective classify"]);
    run("--label label --id key").fails(1, &["\"key\"", "--id"]);
    folder.run("stream amqp://user:s3cret@127.0.0.1:1 --label label").fails(2, &["?queue=NAME"]);
    folder.write_csv("rows.csv", &rows(500, |_, _, _, _| "ok"));
    run("--label label").fails(1, &["two classes"]);
}
