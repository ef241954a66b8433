//! `train`: honest figures, calibrated probabilities and repeatable bytes.

use rarebag_tests::{Csv, Folder, Payments, repository};
use serde_json::Value;

const METHODS: [&str; 3] = ["focused", "ratio-bagging", "plain"];

fn metric(summary: &Value, name: &str) -> f64 {
    summary["metrics"][name]["value"].as_f64().unwrap_or_else(|| panic!("no {name} in {summary}"))
}

#[test]
fn the_example_trains_and_its_summary_is_the_model_s() {
    let folder = Folder::new();
    std::fs::copy(repository().join("examples/hypothyroid.csv"), folder.path("data.csv")).unwrap();
    let text = folder.run("train data.csv --label label").ok().stdout;
    assert!(["Members", "average_precision", "Threshold", "Catches"].iter().all(|word| text.contains(word)), "{text}");
    let trained = folder.run("train data.csv --label label --json").json();
    let inspected = folder.run("inspect model.rbag --json").json();
    assert!(metric(&trained, "average_precision") > 0.8);
    assert_eq!(trained["reused_members"], 0);
    assert!(
        ["members", "metrics", "threshold"].iter().all(|key| !trained[key].is_null() && trained[key] == inspected[key])
    );
    let weights = inspected["members"].as_array().unwrap().iter().map(|member| member["weight"].as_f64().unwrap());
    assert!((weights.sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn random_labels_score_at_chance() {
    let folder = Folder::new();
    folder.write_csv("data.csv", &Payments { rows: 6000, rare_share: 0.1, signal: 0.0, seed: 1 }.two_classes());
    for method in METHODS {
        let summary = folder.run(&format!("train data.csv --label label --method {method} --json")).json();
        assert!((metric(&summary, "roc_auc") - 0.5).abs() < 0.07, "{method}: {}", summary["metrics"]);
        assert!(metric(&summary, "average_precision") < 0.14, "{method}: {}", summary["metrics"]);
    }
}

#[test]
fn the_mean_probability_is_the_true_rate_at_any_ratio() {
    let table = Payments { rows: 100_000, rare_share: 0.01, signal: 1.5, seed: 2 }.two_classes();
    let rate = table.text("label").iter().filter(|&&label| label == "fraud").count() as f64 / 1e5;
    let folder = Folder::new();
    folder.write_csv("data.csv", &table);
    for flags in [
        "--effort quick",
        "--method plain",
        "--method ratio-bagging --ratios 2:1",
        "--method ratio-bagging --weigh-by accuracy --combine vote",
    ] {
        folder.run(&format!("train data.csv --label label {flags}")).ok();
        let mean = folder.run("predict model.rbag data.csv").csv().numbers("probability").iter().sum::<f64>() / 1e5;
        assert!((mean / rate - 1.0).abs() < 0.1, "{flags}: {mean} for {rate}");
    }
}

#[test]
fn a_file_sorted_by_label_gives_as_good_a_model() {
    let shuffled = Payments { rows: 4000, ..Payments::default() }.two_classes();
    let mut sorted = shuffled.clone();
    sorted.rows.sort_by_key(|row| row[4].clone());
    let [shuffled, sorted] = [shuffled, sorted].map(|table| {
        let folder = Folder::trained(&table, "");
        folder.write_csv("fresh.csv", &Payments { rows: 6000, seed: 9, ..Payments::default() }.two_classes());
        metric(&folder.run("evaluate model.rbag fresh.csv --json").json(), "average_precision")
    });
    assert!(sorted > 0.65 && (sorted - shuffled).abs() < 0.02, "{sorted} and {shuffled}");
}

#[test]
fn the_model_s_bytes_do_not_depend_on_threads_or_vector_paths() {
    let payments = Payments { rows: 3000, ..Payments::default() };
    let jobs = METHODS.map(|method| (payments.two_classes(), method));
    for (table, method) in
        jobs.into_iter().chain([payments.three_classes(), payments.regression()].map(|t| (t, "focused")))
    {
        let folder = Folder::new();
        folder.write_csv("data.csv", &table);
        let results = [("avx512", 1), ("avx2", 2), ("portable", 3)].map(|(path, threads)| {
            let run = |words: &str| {
                let mut command = folder.command(&format!("{words} --threads {threads}"));
                rarebag_tests::Run::from(command.env("RAREBAG_SIMD", path).output().unwrap()).ok().stdout
            };
            run(&format!("train data.csv --label label --method {method}"));
            (folder.read("model.rbag"), run("predict model.rbag data.csv"))
        });
        assert!(results[0] == results[1] && results[0] == results[2], "{method}");
    }
}

#[test]
fn several_classes_and_numbers_are_learnt() {
    let fresh = Payments { seed: 4, ..Payments::default() };
    let folder = Folder::trained(&Payments::default().three_classes(), "");
    folder.write_csv("fresh.csv", &fresh.three_classes());
    let result = folder.run("evaluate model.rbag fresh.csv --json").json();
    assert!(metric(&result, "roc_auc") > 0.88 && result["classes"][1]["class"] == "fraud", "{result}");
    let scores = folder.run("predict model.rbag fresh.csv").csv();
    assert_eq!(scores.header, ["prediction", "probability_error", "probability_fraud", "probability_ok"]);
    for row in &scores.rows {
        let each: Vec<f64> = row[1..].iter().map(|cell| cell.parse().unwrap()).collect();
        let own = each[scores.index(&format!("probability_{}", row[0])) - 1];
        assert!((each.iter().sum::<f64>() - 1.0).abs() < 1e-9 && each.iter().all(|&other| other <= own));
    }

    let (folder, fresh) = (Folder::trained(&Payments::default().regression(), ""), fresh.regression());
    folder.write_csv("fresh.csv", &fresh);
    let scores = folder.run("predict model.rbag fresh.csv").csv();
    assert_eq!(scores.header, ["prediction"]);
    let errors = scores.numbers("prediction").into_iter().zip(fresh.numbers("label")).map(|(a, b)| (a - b).abs());
    let mae = errors.sum::<f64>() / fresh.rows.len() as f64;
    assert!(
        mae < 0.2 && (metric(&folder.run("evaluate model.rbag fresh.csv --json").json(), "mae") - mae).abs() < 1e-6
    );
}

#[test]
fn constant_scores_get_the_base_rate_and_half() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    let rows = format!("amount,age,hour,channel,label\n99,30,2,web,fraud\n{}", "99,30,2,web,ok\n".repeat(99));
    folder.write_csv("same.csv", &Csv::parse(&rows));
    let result = folder.run("evaluate model.rbag same.csv --json").json();
    assert_eq!(result["rows"], 100);
    assert_eq!((metric(&result, "average_precision"), metric(&result, "roc_auc")), (0.01, 0.5));
}

#[test]
fn the_rare_class_can_be_named() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick --rare ok");
    assert_eq!(folder.run("inspect model.rbag --json").json()["rare"], "ok");
    let scores = folder.run("predict model.rbag data.csv").csv().numbers("probability");
    assert!(scores.iter().sum::<f64>() > 0.9 * scores.len() as f64);
    folder.run("train data.csv --label label --rare theft").fails(1, &["--rare", "theft", "fraud"]);
}

#[test]
fn ratio_bagging_cuts_exact_chunks_and_weighs_by_score() {
    let folder = Folder::new();
    folder.write_csv("data.csv", &Payments { rows: 5000, rare_share: 0.04, signal: 1.0, seed: 9 }.two_classes());
    let summary = folder.run("train data.csv --label label --method ratio-bagging --weigh-by accuracy --json").json();
    let members = summary["members"].as_array().unwrap();
    let number = |member: &Value, key: &str| member[key].as_f64().unwrap();
    let total: f64 = members.iter().map(|member| number(member, "score")).sum();
    let ratios = [("2:1", 0.5), ("1:1", 1.0), ("1:2", 2.0), ("1:3", 3.0), ("1:5", 5.0)];
    assert_eq!(members.len(), 10);
    for (member, (ratio, per_rare)) in members.iter().zip(ratios.into_iter().cycle()) {
        assert_eq!(member["ratio"], ratio);
        assert_eq!(number(member, "abundant_rows"), (number(member, "rare_rows") * per_rare).round());
        assert!((number(member, "weight") - number(member, "score") / total).abs() < 1e-12);
    }
}
