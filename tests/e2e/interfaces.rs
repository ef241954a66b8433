//! The command, the server, the Rust API and onnxruntime give one answer.

use std::process::Command;

use rarebag::{Cancel, Data, Dispatcher, Error, Model, PredictOptions, Trainer};
use rarebag_tests::{Csv, Folder, Payments, Run, Server, repository};
use serde_json::Value;

/// Fresh rows, with blanks, an unseen level and other spellings of seen ones.
fn awkward_rows() -> Csv {
    let table = Payments { rows: 600, rare_share: 0.3, seed: 7, ..Payments::default() }.two_classes();
    let channel = |row: usize, cells: &[String]| {
        ["drone", "", "WEB", " web", "N/A"].get(row % 9).map_or(cells[3].clone(), |&s| s.into())
    };
    table
        .with("channel", channel)
        .with("amount", |row, cells| if row % 50 == 0 { String::new() } else { cells[0].clone() })
}

/// `PYTHON` names an interpreter that has onnxruntime, if `python3` has not.
fn onnxruntime(folder: &Folder) -> Value {
    folder.run("export model.rbag --out model.onnx").ok();
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
    python
        .arg(repository().join("tests/e2e/onnx_score.py"))
        .args(["model.onnx", "rows.csv"].map(|name| folder.path(name)));
    Run::from(python.output().expect("Python is installed")).json()
}

fn assert_all_agree(table: &Csv, flags: &str) -> Csv {
    let (folder, rows) = (Folder::trained(table, flags), awkward_rows());
    folder.write_csv("rows.csv", &rows);
    let written = folder.run("predict model.rbag rows.csv").csv();
    let (expected, rows) = (written.json_rows(), rows.json_rows());
    assert_eq!(
        Server::start(&folder, "").ask("POST /predict", Value::from(rows.clone())).json(200),
        Value::from(expected.clone())
    );

    let model = Model::load(folder.path("model.rbag")).unwrap();
    let from_file = model.predict(&Data::file(folder.path("rows.csv")).unwrap()).unwrap();
    let exported = onnxruntime(&folder);
    for (index, whole) in from_file.json_rows().enumerate() {
        let alone = model.predict_row(rows[index].as_object().unwrap()).unwrap();
        assert_eq!(alone.json_rows().next().as_ref(), Some(&whole));
        assert_eq!(Value::from(whole), expected[index]);
        let values = exported.get("probability").unwrap_or(&exported["prediction"])[index].as_array().unwrap();
        assert_eq!(values.len(), alone.values().len());
        for (theirs, ours) in values.iter().zip(alone.values()) {
            assert!((theirs.as_f64().unwrap() - ours).abs() < 1e-6, "{flags}: {theirs} and {ours} for {}", rows[index]);
        }
        assert!(
            expected[index]["prediction"].is_f64() || exported["prediction"][index][0] == expected[index]["prediction"]
        );
    }
    written
}

#[test]
fn a_low_threshold_decides_alike_everywhere() {
    let scores = assert_all_agree(&Payments::default().two_classes(), "--threshold 0.03");
    let rows: Vec<_> = scores.numbers("probability").into_iter().zip(scores.text("prediction")).collect();
    assert!(rows.iter().all(|&(probability, class)| (probability >= 0.03) == (class == "fraud")));
    assert!(rows.iter().any(|(probability, _)| (0.03..0.2).contains(probability)));
}

#[test]
fn every_way_to_combine_members_agrees() {
    let numbered = Payments::default().two_classes().with("label", |_, cells| u8::from(cells[4] == "ok").to_string());
    assert_all_agree(&numbered, "--method ratio-bagging --combine vote --learner tree");
    assert_all_agree(&numbered, "--method ratio-bagging --combine probability --learner forest");
    assert_all_agree(&numbered, "--method ratio-bagging --learner logistic");
}

#[test]
fn several_classes_and_regression_agree() {
    assert_all_agree(&Payments::default().three_classes(), "--effort quick");
    assert_all_agree(&Payments::default().regression(), "--effort quick");
}

#[test]
fn dates_and_kernels_are_not_exported() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--method plain --learner svm");
    folder.run("export model.rbag --out model.onnx").fails(1, &["kernel"]);
    let day = |row: usize, cells: &[String]| {
        format!("2024-{:02}-{:02}", if cells[4] == "ok" { 1 + row % 12 } else { 3 }, 1 + row % 28)
    };
    let folder = Folder::trained(&Payments::default().two_classes().with("day", day), "--effort quick");
    folder.run("export model.rbag --out model.onnx").fails(1, &["date", "\"day\""]);
    assert!(!folder.path("model.onnx").exists());
    let scores = folder.run("predict model.rbag data.csv --explain 2").csv();
    let row = scores.text("reason_2").iter().position(|&column| column == "day").unwrap();
    assert!(scores.text("reason_2_value")[row].starts_with("2024-"));
}

#[test]
fn the_library_trains_the_command_s_model_and_can_be_cancelled() {
    let folder = Folder::trained(&Payments::default().two_classes(), "");
    let (data, trainer) = (Data::file(folder.path("data.csv")).unwrap(), Trainer::new("label"));
    let model = trainer.fit(&data).unwrap().model;
    model.save(folder.path("own.rbag")).unwrap();
    assert!(folder.read("own.rbag") == folder.read("model.rbag"));

    let keep = ["amount", "age", "hour", "channel"].map(String::from).into();
    let kept = model.predict_with(&data, &PredictOptions { keep, ..PredictOptions::default() }).unwrap();
    let from_arrow = model.predict(&Data::batches(vec![kept.to_batch().unwrap()]).unwrap()).unwrap();
    assert_eq!(from_arrow.values(), kept.values());

    let cancel = Cancel::default();
    cancel.cancel();
    assert!(matches!(
        trainer.fit_on(&data, |_| Ok(Dispatcher::local().with_cancel(cancel.clone()))),
        Err(Error::Train(_))
    ));
    assert!(matches!(
        model.predict_with(&data, &PredictOptions { cancel, ..Default::default() }),
        Err(Error::Cancelled)
    ));
}
