//! Bad input gets a clear error, and loses nothing.

use rarebag_tests::{Folder, Payments};

#[test]
fn a_bad_table_leaves_the_earlier_model_alone() {
    let table = Payments::default().two_classes();
    let folder = Folder::trained(&table, "--effort quick");
    let model = folder.read("model.rbag");
    folder.write("empty.csv", "");
    folder.write("header.csv", "amount,label\n");
    folder.write("ragged.csv", format!("{table}1,2,3,web,ok,6,7\n{}", "1,2,3,web,ok\n".repeat(5)));
    folder.write_csv("one.csv", &table.with("label", |_, _| "ok".into()));
    for (words, named) in [
        ("absent.csv --label label", &["absent.csv"][..]),
        ("data.csv --label lable", &["lable", "label"]),
        ("empty.csv --label label", &["empty.csv"]),
        ("header.csv --label label", &["header.csv"]),
        ("ragged.csv --label label", &["ragged.csv", "1502"]),
        ("one.csv --label label", &["label", "ok"]),
        ("data.csv --label label --report nowhere/report.html", &["nowhere"]),
    ] {
        assert_eq!(folder.run(&format!("train {words}")).fails(1, named).stdout, "");
        assert!(folder.read("model.rbag") == model, "{words}");
    }
}

#[test]
fn a_damaged_model_is_refused_and_the_earlier_scores_stay() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    let mut model = folder.read("model.rbag");
    folder.write("scores.csv", "earlier");
    folder.write("cut.rbag", &model[..model.len() / 2]);
    folder.write("stub.rbag", &model[..9]);
    model[5000] ^= 1;
    folder.write("flipped.rbag", model);
    for (name, cause) in [
        ("cut.rbag", "damaged"),
        ("stub.rbag", "damaged"),
        ("flipped.rbag", "damaged"),
        ("data.csv", "not a rarebag model"),
        ("absent.rbag", "cannot read"),
    ] {
        folder.run(&format!("predict {name} data.csv --out scores.csv")).fails(1, &[name, cause]);
        folder.run(&format!("inspect {name}")).fails(1, &[name, cause]);
    }
    folder.write("bad.csv", "amount,age,hour,channel\n99,30,2,web\nlots,30,2,web\n");
    folder.run("predict model.rbag bad.csv --out scores.csv").fails(1, &["amount", "lots"]);
    folder.run("evaluate model.rbag bad.csv").fails(1, &["label"]);
    assert_eq!(folder.read("scores.csv"), b"earlier");
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    let before = (folder.read("data.csv"), folder.read("model.rbag"));
    for words in [
        "train data.csv --label label --out ./data.csv",
        "predict model.rbag data.csv --out data.csv",
        "threshold model.rbag 0.5 --out model.rbag",
    ] {
        folder.run(words).fails(1, &["also an input"]);
    }
    assert!((folder.read("data.csv"), folder.read("model.rbag")) == before);
}

#[test]
fn flags_that_make_no_sense_exit_with_two() {
    let folder = Folder::trained(&Payments::default().two_classes(), "--effort quick");
    for flag in ["--method magic", "--ratios 1:0", "--members 0", "--threshold recall=2", "--report model.rbag"] {
        folder.run(&format!("train data.csv --label label {flag}")).fails(2, &[flag.split(' ').next().unwrap()]);
    }
    folder.run("train data.csv").fails(2, &["--label"]);
    folder.run("train data.csv --label amount --threshold recall=0.9").fails(2, &["--threshold"]);
    folder.run("predict model.rbag data.csv --json").fails(2, &["--out"]);
    folder.run("export model.rbag --out model.pmml").fails(2, &[".onnx"]);
}
