//! Fisher features, the GAN and the check of new rows, through the command.

use rarebag_tests::{Csv, Folder, Payments, Server};
use serde_json::Value;

fn metric(metrics: &Value, name: &str) -> f64 {
    metrics[name]["value"].as_f64().unwrap()
}

#[test]
fn fisher_features_let_a_linear_learner_find_a_band() {
    let band = |seed| {
        let table = Payments { rows: 900, signal: 0.0, seed, ..Payments::default() }.two_classes();
        let is_inside = |row: &[String]| (row[0].parse::<f64>().unwrap() - 100.0).abs() < 2.5;
        table.with("label", |_, row| is_inside(row).to_string()).select(&["amount", "hour", "label"])
    };
    let areas = ["columns", "fisher", "both"].map(|features| {
        let folder = Folder::trained(&band(0), &format!("--method plain --learner logistic --features {features}"));
        folder.write_csv("fresh.csv", &band(1));
        metric(&folder.run("evaluate model.rbag fresh.csv --json").json()["metrics"], "roc_auc")
    });
    assert!(matches!(areas, [..0.6, 0.95..=1.0, 0.95..=1.0]), "{areas:?}");
}

#[test]
fn fisher_features_do_not_flatter_held_out_figures_on_random_labels() {
    let table = Payments { rows: 500, rare_share: 0.3, signal: 0.0, seed: 3 }.two_classes();
    let noise = |table: Csv, seed| {
        let cells = Payments { rows: 500, seed, signal: 0.0, ..Payments::default() }.two_classes();
        table.with(&format!("noise{seed}"), |row, _| cells.rows[row][0].clone())
    };
    let folder = Folder::new();
    folder.write_csv("data.csv", &(10..70).fold(table, noise).with("day", |row, _| row.to_string()));
    for flags in ["--features fisher --ignore day", "--features fisher --time day"] {
        let held_out = folder
            .run(&format!("train data.csv --label label --method plain --learner logistic --json {flags}"))
            .json();
        let on_training_rows = folder.run("evaluate model.rbag data.csv --json").json();
        let areas = [held_out, on_training_rows].map(|summary| metric(&summary["metrics"], "roc_auc"));
        assert!(areas[0] < 0.62 && (areas[1] - 0.5).abs() > 0.12, "{flags}: {areas:?}");
    }
}

#[test]
fn a_fisher_model_names_its_columns_and_refuses_what_it_cannot_do() {
    let table = Payments { rows: 600, rare_share: 0.2, ..Payments::default() };
    let folder = Folder::trained(&table.three_classes(), "--features fisher --effort quick");
    let model = folder.run("inspect model.rbag --json").json();
    assert_eq!(
        (&model["settings"]["features"], &model["importances"][0]["column"]),
        (&"fisher".into(), &"amount".into())
    );
    let (server, rows) = (Server::start(&folder, ""), Value::from(table.three_classes().json_rows()));
    let written = folder.run("predict model.rbag data.csv").csv().json_rows();
    assert_eq!(server.ask("POST /predict", &rows).json(200), Value::from(written));
    assert!(server.ask("POST /predict?explain=1", &rows).json(422).to_string().contains("Fisher"));
    folder.run("predict model.rbag data.csv --explain 2 --out out.csv").fails(1, &["Fisher", "--features"]);
    folder.run("export model.rbag --out out.onnx").fails(1, &["Fisher", "--features"]);
    assert!(!folder.path("out.csv").exists() && !folder.path("out.onnx").exists());
    folder.write_csv("numbers.csv", &table.regression());
    folder.run("train numbers.csv --label label --features both").fails(2, &["--features", "classes"]);
}

#[test]
fn the_gan_writes_valid_rows_and_the_check_tells_them_from_copies() {
    let (folder, table) =
        (Folder::new(), Payments { rows: 600, rare_share: 0.15, ..Payments::default() }.two_classes());
    let table = table.with("<b>", |row, _| (row * 7 % 31).to_string());
    folder.write_csv("in.csv", &table);
    let run = |words: &str| folder.run(&format!("resample in.csv --label label --out out.csv --method {words}"));
    let summary = run("gan/steps=400 --report check.html --json").json();
    let out = Csv::parse(&String::from_utf8(folder.read("out.csv")).unwrap());
    assert_eq!((&out.header, &out.rows[..600]), (&table.header, &table.rows[..]));
    assert_eq!(summary["balance"]["quotas"], serde_json::json!([out.rows.len() - 600, 0]));
    assert!(out.text("channel").iter().all(|cell| table.text("channel").contains(cell)));
    let ages = &out.text("age")[600..];
    assert!(ages.contains(&"") && ages.iter().all(|age| age.is_empty() || matches!(age.parse(), Ok(18..90))));

    let (check, scores) = (&summary["check"]["classes"][0], &summary["check"]["scores"]);
    assert!(check["new_share"] == 1.0 && check["median_distance"]["made"].as_f64().unwrap() > 0.2);
    assert!(metric(&scores["made"], "roc_auc") > metric(&scores["real"], "roc_auc") - 0.05, "{scores}");
    let page = String::from_utf8(folder.read("check.html")).unwrap();
    assert!(page.matches("<figure>").count() == 6 && page.contains("web") && !page.contains("<b>"));

    assert!(run("random-over --check").ok().stdout.contains("100.0% of the new rows of \"fraud\" are copies"));
    assert!(run("random-over/smoothing=0.2 --check").ok().stdout.contains("near copies"));
    assert!(run("tomek --check").ok().stdout.contains("no row was added"));
    let told = run("gan/steps=1 --ratio 1:1 --json").json();
    assert!(told["balance"].is_null() && told["classes"][0]["after"] == told["classes"][1]["after"]);
    run("smote --broker amqp://localhost").fails(2, &["--broker", "gan"]);
}
