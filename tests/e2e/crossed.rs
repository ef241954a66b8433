//! Every method that the product lists, with every other feature: it works, or is refused with the reason.
//!
//! `test_crossed.py` does the same from Python, and runs the exported graphs.

use rarebag::{Method, command::Flags};
use rarebag_tests::{Csv, Folder, Payments, Run, Server, cluster::Process};
use rayon::prelude::*;
use serde_json::Value;

use crate::{bags::accounts, cluster::RABBIT};

const ROLES: &str = "--weight w --group g --time t";

fn methods() -> Vec<&'static str> {
    Method::names().map(|name| if name == "gan" { "gan/steps=10" } else { name }).chain(["mi-svm"]).collect()
}

/// A folder with a table for each kind of label. The payments also have weights, groups and times.
fn tables() -> Folder {
    let folder = Folder::new();
    let payments = Payments { rows: 240, rare_share: 0.2, ..Payments::default() };
    let write = |name: &str, table: Csv| {
        let table = table.with("w", |row, _| (1 + row % 3).to_string()).with("g", |row, _| (row / 2).to_string());
        folder.write_csv(name, &table.with("t", |row, _| (row / 4).to_string()));
    };
    write("two.csv", payments.two_classes());
    write("three.csv", payments.three_classes());
    write("number.csv", payments.regression());
    write("one.csv", Payments { rare_share: 0.0, ..payments }.two_classes());
    folder.write_csv("bags.csv", &accounts(60, 3, 1).select(&["account", "amount", "age", "channel", "label"]));
    folder
}

fn train(folder: &Folder, method: &str, words: &str) -> Run {
    let _ = std::fs::remove_file(folder.path("model.rbag"));
    let effort = if words.contains("--effort") { "" } else { "--effort quick" };
    folder.run(&format!("train {words} --label label --method {method} {effort} --threads 1"))
}

/// Asserts the status of a bad command line, which is found before any task is made.
#[track_caller]
fn assert_refused(folder: &Folder, run: Run, reason: &str) {
    run.fails(2, &[reason]);
    assert!(!folder.path("model.rbag").exists());
}

/// Scores, reasons, the server and the export of a model that takes each row alone.
fn use_model(folder: &Folder, table: &str, case: &str) {
    let scored = folder.run(&format!("predict model.rbag {table} --explain 2")).csv();
    let columns = ["baseline", "reason_1_contribution", "reason_2_contribution", "other_contribution"];
    let parts =
        columns.iter().filter(|name| scored.header.contains(&name.to_string())).map(|name| scored.numbers(name));
    let parts: Vec<_> = parts.collect();
    for (row, score) in scored.numbers("score").into_iter().enumerate() {
        assert!((parts.iter().map(|part| part[row]).sum::<f64>() - score).abs() < 1e-4, "{case}: row {row}");
    }
    let rows = Csv::parse(&String::from_utf8(folder.read(table)).unwrap()).json_rows();
    let expected = folder.run(&format!("predict model.rbag {table}")).csv().json_rows();
    let served = Server::start(folder, "--threads 1").ask("POST /predict", Value::from(&rows[..5])).json(200);
    let cells = |row: &Value| Vec::from_iter(row.as_object().unwrap().values().map(|v| v.to_string().replace('"', "")));
    assert!(served.as_array().unwrap().iter().map(cells).eq(expected[..5].iter().map(cells)), "{case}: {served}");
    let exported = folder.run("export model.rbag --out model.onnx");
    let _ = if case.starts_with("one-class") { exported.fails(1, &["kernel"]) } else { exported.ok() };
}

#[test]
fn every_method_takes_or_refuses_each_kind_of_label_and_role() {
    methods().into_par_iter().for_each(|method| {
        let (folder, regresses) = (tables(), method.parse::<Method>().unwrap().can_regress());
        let (on_rows, on_bags) = ((method == "mi-svm").then_some("--bag"), None);
        let cases = [
            ("two.csv", "--weight w --group g --ignore t", on_rows),
            ("three.csv", ROLES, on_rows),
            ("number.csv", ROLES, on_rows.or((!regresses).then_some("regression"))),
            ("bags.csv", "--bag account", on_bags),
        ];
        for (table, roles, refusal) in cases {
            let (case, run) = (format!("{method} on {table}"), train(&folder, method, &format!("{table} {roles}")));
            if let Some(reason) = refusal {
                assert_refused(&folder, run, reason);
                continue;
            }
            assert_eq!(run.code, Some(0), "{case}: {}", run.stderr);
            let metrics = &folder.run(&format!("evaluate model.rbag {table} --json")).json()["metrics"];
            let is_good = metrics["roc_auc"]["value"].as_f64().is_some_and(|auc| auc > 0.6);
            assert!(is_good || metrics["rmse"]["value"].as_f64().is_some_and(|rmse| rmse < 1.2), "{case}: {metrics}");
            if table == "bags.csv" {
                for words in ["predict model.rbag bags.csv --explain 1", "export model.rbag --out model.onnx"] {
                    folder.run(words).fails(1, &["bags"]);
                }
            } else {
                use_model(&folder, table, &case);
            }
        }
        let alone = train(&folder, method, &format!("one.csv {ROLES}"));
        match method {
            "one-class" => use_model(&folder, "one.csv", method),
            "mi-svm" => assert_refused(&folder, alone, "--bag"),
            _ => drop(alone.fails(1, &["only one class"])),
        }
    });
}

#[test]
fn every_method_gives_the_same_bytes_on_a_worker_as_here_in_little_memory() {
    let (folder, vhost) = (Folder::new(), RABBIT.vhost());
    let _worker = Process::start(&mut folder.command(&format!("worker --broker {}", vhost.url)));
    methods().into_par_iter().for_each(|method| {
        let words = if method == "mi-svm" { "bags.csv --bag account".into() } else { format!("two.csv {ROLES}") };
        let folder = tables();
        let [here, there] = ["--memory 100M".into(), format!("--broker {}", vhost.url)].map(|place| {
            train(&folder, method, &format!("{words} {place}")).ok();
            folder.read("model.rbag")
        });
        assert!(here == there, "{method}");
    });
}

#[test]
fn every_method_learns_the_true_rate_from_a_sample_or_refuses_one() {
    let table = Payments { rows: 8000, rare_share: 0.08, ..Payments::default() }.two_classes();
    let rare = table.text("label").iter().filter(|&&label| label == "fraud").count() as f64;
    Vec::from_iter(Method::names()).into_par_iter().for_each(|method| {
        let folder = Folder::new();
        folder.write_csv("long.csv", &table);
        let run = train(&folder, method, "long.csv --max-rows 4000");
        if !method.parse::<Method>().unwrap().can_sample() {
            return assert_refused(&folder, run, "--max-rows");
        }
        run.ok();
        let expected: f64 = folder.run("predict model.rbag long.csv").csv().numbers("probability").iter().sum();
        assert!((expected / rare - 1.0).abs() < 0.2, "{method}: {expected} against {rare}");
    });
}

/// A value for each flag that decides a model.
const CHOICES: &[&str] = &[
    "--effort standard",
    "--ratios 1:2",
    "--members 3",
    "--learner extra-trees",
    "--features fisher",
    "--cost 7",
    "--gamma 3",
    "--nu 0.3",
    "--weigh-by accuracy",
    "--combine vote",
    "--seed 1",
    "--rare ok",
    "--threshold 0.01",
    "--weight w",
    "--group g",
    "--time t",
    "--categorical age",
    "--ignore hour",
    "--sharing 0.5",
    "--task-tree a,b",
    "--similarity-weights",
];

/// The flags that other tests cover, since they say what the table is or where tasks run.
const ELSEWHERE: &[&str] = &[
    "method",
    "label",
    "objective",
    "bag",
    "tasks",
    "numeric",
    "include",
    "max-rows",
    "payload-store",
    "worker-timeout",
];

#[test]
fn no_method_ignores_a_flag() {
    let is_tried = |name: &str| CHOICES.iter().any(|words| words[2..].split(' ').next() == Some(name));
    let is_known = |name: &String| is_tried(name) || ELSEWHERE.contains(&name.as_str()) || name.starts_with("broker");
    assert_eq!(Flags::names().find(|name| !is_known(name)), None);
    // Samplers share their handling of flags, so one of each effect stands for the rest.
    let stands_alone = |name: &&str| !matches!(name.parse(), Ok(Method::Resample(_)));
    let methods = Vec::from_iter(Method::names().filter(stands_alone).chain(["random-under", "enn", "smote"]));
    methods.into_par_iter().for_each(|method| {
        let folder = tables();
        let scores = || folder.run("predict model.rbag two.csv").ok().stdout;
        let base = "two.csv --include w,g,t";
        train(&folder, method, base).ok();
        let usual = scores();
        for words in CHOICES {
            let (flag, run) = (words.split(' ').next().unwrap(), train(&folder, method, &format!("{base} {words}")));
            if run.code != Some(0) {
                assert_refused(&folder, run, flag);
                continue;
            }
            // One member holds this whole table, at any effort.
            let is_moot = method == "one-class" && flag == "--effort";
            assert!(is_moot || scores() != usual, "`{method}` ignores {words}");
        }
    });
}
