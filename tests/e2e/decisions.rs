//! Thresholds and reasons.

use rarebag_tests::{Folder, Payments};
use serde_json::Value;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[test]
fn copies_of_the_rows_do_not_narrow_an_evaluation() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    let mut fresh = Payments { seed: 1, ..Payments::default() }.two_classes();
    let widths = [1, 9].map(|copies| {
        fresh.rows = vec![fresh.rows.clone(); copies].concat();
        folder.write_csv("fresh.csv", &fresh);
        let metrics = folder.run("evaluate model.rbag fresh.csv --json").json()["metrics"].take();
        ["recall", "roc_auc"]
            .map(|name| metrics[name]["high"].as_f64().unwrap() - metrics[name]["low"].as_f64().unwrap())
    });
    assert!(widths[0].iter().zip(widths[1]).all(|(once, often)| (often / once - 1.0).abs() < 0.02), "{widths:?}");
}

#[test]
fn a_threshold_changed_later_gives_the_model_trained_with_it() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    for rule in ["0.3", "recall=0.9", "precision=0.8", "alerts=2%", "cost=1:50"] {
        let trained = folder
            .run(&format!("train data.csv --label label --effort quick --out own.rbag --threshold {rule} --json"));
        let changed = folder.run(&format!("threshold model.rbag {rule} --out changed.rbag --json")).json();
        assert_eq!((&changed["threshold"], &changed["met"]), (&trained.json()["threshold"], &true.into()), "{rule}");
        let scores = ["own.rbag".into(), "changed.rbag".into(), format!("model.rbag --threshold {rule}")]
            .map(|model: String| folder.run(&format!("predict {model} data.csv")).csv());
        assert!(scores[0] == scores[1] && scores[0] == scores[2], "{rule}");
    }
}

#[test]
fn targets_hold_on_fresh_rows() {
    let payments = Payments { rows: 20_000, rare_share: 0.03, ..Payments::default() };
    let folder = Folder::trained(&payments.two_classes(), "--effort quick");
    folder.write_csv("fresh.csv", &Payments { rows: 60_000, seed: 1, ..payments }.two_classes());
    for (rule, measure, target) in [("recall=0.9", "recall", 0.9), ("alerts=0.5%", "alerts", 0.005)] {
        let expected = &folder.run(&format!("threshold model.rbag {rule} --json")).json()["expected"][measure];
        let cells =
            &folder.run(&format!("evaluate model.rbag fresh.csv --threshold {rule} --json")).json()["confusion"];
        let [caught, missed, false_alarms] = ["caught", "missed", "false_alarms"].map(|cell| number(&cells[cell]));
        let found = if measure == "recall" { caught / (caught + missed) } else { (caught + false_alarms) / 60_000.0 };
        // One seed's result may fall just outside a 95% interval, which here rests on some twenty held-out alerts.
        let width = number(&expected["high"]) - number(&expected["low"]);
        assert!((found - target).abs() < width && width < 1.5 * target, "{rule}: {found}, {expected}");
    }
}

#[test]
fn a_target_out_of_reach_is_said_to_be() {
    let noise = Payments { signal: 0.0, ..Payments::default() }.two_classes();
    let folder = Folder::trained(&noise.select(&["channel", "label"]), "--effort quick");
    let said = folder.run("threshold model.rbag precision=0.99").ok().stdout;
    assert!(said.contains("No threshold meets precision=0.99"), "{said}");
    assert!(folder.run("predict model.rbag data.csv --threshold precision=0.99").ok().stderr.contains("No threshold"));
    let folder = Folder::trained(&Payments::default().regression(), "--effort quick");
    folder.run("threshold model.rbag f1").fails(1, &["two classes"]);
}

#[test]
fn the_signal_ranks_first_and_contributions_add_up_to_the_score() {
    let payments = Payments::default();
    let noise = |prime: usize| move |row: usize, _: &[String]| (row * row * prime % 101).to_string();
    let two_classes = payments.two_classes().with("channel", noise(7)).with("shelf", noise(13));
    for (table, flags) in [
        (two_classes.clone(), ""),
        (two_classes.clone(), "--method ratio-bagging --combine probability"),
        (two_classes.clone(), "--method plain --learner logistic"),
        (two_classes.clone(), "--method ratio-bagging --learner svm"),
        (two_classes, "--method ratio-bagging --combine vote"),
        (payments.regression(), "--effort quick"),
    ] {
        let folder = Folder::trained(&table, flags);
        assert_eq!(folder.run("inspect model.rbag --json").json()["importances"][0]["column"], "amount", "{flags}");
        let scores = folder.run("predict model.rbag data.csv --explain 2").csv();
        let parts = ["baseline", "reason_1_contribution", "reason_2_contribution", "other_contribution"];
        let parts = parts.map(|name| scores.numbers(name));
        let is_regression = !scores.header.contains(&"probability".into());
        // Linear members are scored in single precision.
        let slack = if flags.contains("logistic") { 1e-6 } else { 1e-9 };
        let values = scores.numbers(if is_regression { "prediction" } else { "probability" });
        for (row, (value, score)) in values.iter().zip(scores.numbers("score")).enumerate() {
            let sum: f64 = parts.iter().map(|part| part[row]).sum();
            let linked = if is_regression { sum } else { 1.0 / (1.0 + (-sum).exp()) };
            assert!((linked - value).abs() < slack && (sum - score).abs() < 1e-9, "{flags}: {:?}", scores.rows[row]);
            assert!(parts[1][row].abs() >= parts[2][row].abs());
        }
        let top = (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap();
        assert_eq!(
            (scores.text("reason_1")[top], scores.text("reason_1_value")[top]),
            ("amount", table.text("amount")[top])
        );
    }
}

#[test]
fn an_index_that_a_sparse_file_never_mentions_is_explained_as_zero() {
    let folder = Folder::new();
    let row = |row: usize| {
        format!(
            "{} 1:{}{}\n",
            u8::from(row.is_multiple_of(9)),
            row % 7 + 1,
            ["", " 5:1"][usize::from(row.is_multiple_of(9))]
        )
    };
    folder.write("data.libsvm", (0..300).map(row).collect::<String>());
    folder.write("rows.libsvm", "0 1:3\n0 1:4\n");
    folder.run("train data.libsvm --label label --effort quick").ok();
    let scores = folder.run("predict model.rbag rows.libsvm --explain 1").csv();
    assert_eq!((scores.text("reason_1"), scores.numbers("reason_1_value")), (vec!["5"; 2], vec![0.0; 2]));
}

#[test]
fn of_several_classes_the_predicted_one_is_explained() {
    let folder = Folder::trained(&Payments::default().three_classes(), "--effort quick");
    let scores = folder.run("predict model.rbag data.csv --explain 99").csv();
    assert!(scores.numbers("other_contribution").iter().all(|&rest| rest == 0.0));
    let rows =
        scores.text("prediction").into_iter().zip(scores.numbers("score").into_iter().zip(scores.numbers("baseline")));
    let (abundant, rare): (Vec<_>, Vec<_>) = rows.partition(|(class, _)| *class == "ok");
    assert!(abundant.iter().all(|(_, (_, baseline))| *baseline > 0.0));
    assert!(rare.len() > 20 && rare.iter().all(|(_, (score, baseline))| *baseline < 0.0 && score > baseline));
}
