//! Writing results, and resampled tables.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;
use rarebag_table::{Input, NewRows, Output, ReadOptions, Table, Target};

use crate::{Saved, assert_fails, cells, label, learn, samples};

fn words(words: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(words.to_vec()))
}

#[test]
fn formulas_are_escaped_and_read_back_as_they_were() {
    let ids = ["=cmd|' /C calc'!A0", "@SUM(1)", "-2+3", "'=1", "-1.5", "007", "a,\"b\"\nc"];
    let saved = Saved::new("");
    let path = saved.folder.path().join("out.csv");
    let columns = vec![("=id".to_owned(), words(&ids)), ("x".to_owned(), words(&["1"; 7]))];
    Output::table(Some(&path), &[]).unwrap().write_columns(columns).unwrap();
    let written = std::fs::read_to_string(&path).unwrap();
    assert!(
        written.starts_with("'=id,x\n'=cmd|' /C calc'!A0,1\n'@SUM(1),1\n'-2+3,1\n''=1,1\n-1.5,1\n007,1\n"),
        "{written}"
    );
    let schema = learn("x,label\n1,a\n2,b\n").dataset.schema;
    let kept = Saved::new(written).input().features(&schema, None, &["=id".to_owned()]).unwrap().kept;
    assert_eq!(Vec::from_iter(kept[0].1.as_string::<i64>().iter().flatten()), ids);
}

#[test]
fn an_unfinished_output_leaves_the_old_file_and_nothing_else() {
    let saved = Saved::new("old");
    let output = Output::file(Some(&saved.path), &[]).unwrap();
    let full = output.write_with(|out| out.write_all(&[0; 1 << 17]).and(Err(std::io::ErrorKind::StorageFull.into())));
    assert_fails(full, &["cannot write", "table"]);
    output.writer().unwrap().write(vec![("x".to_owned(), words(&["1"]))]).unwrap();
    assert_eq!(std::fs::read_to_string(&saved.path).unwrap(), "old");
    assert_eq!(std::fs::read_dir(saved.folder.path()).unwrap().count(), 1);
}

#[test]
fn a_bad_place_is_refused_before_any_work() {
    let saved = Saved::new("");
    let (folder, input) = (saved.folder.path(), saved.folder.path().join("in.csv"));
    std::fs::write(&input, "").unwrap();
    for inputs in [[input.clone()], [folder.to_owned()], [folder.join("*.csv")]] {
        assert_fails(Output::table(Some(&folder.join("./in.csv")), &inputs), &["also an input"]);
    }
    assert_fails(Output::table(Some(&folder.join("out.xlsx")), &[]), &[".csv", ".parquet"]);
    assert_fails(Output::file(Some(&folder.join("absent/model")), &[]), &["absent/model"]);
}

/// Copies the second row, and adds one new row.
fn resampled(input: &Input, has_types: bool) -> arrow_array::RecordBatch {
    let learned = input.learn(&label("label")).unwrap();
    let values = Table::from_columns(1, [12.5, 30.6, 2.0, 0.0, 0.0, 0.0].map(|value| vec![value]).into());
    let target = Target::Classes { names: learned.dataset.schema.label.classes.clone(), codes: vec![0] };
    input.resampled(&learned, &[1], &NewRows { values: &values, target: &target, parents: &[2] }, has_types).unwrap()
}

#[test]
fn a_resampled_table_keeps_its_columns_and_types() {
    let typed = resampled(&Input::batches(vec![samples::batch()], ReadOptions::default()).unwrap(), true);
    let types = |batch: &arrow_array::RecordBatch| {
        Vec::from_iter(batch.columns().iter().map(|array| array.data_type().clone()))
    };
    assert_eq!(types(&typed), types(&samples::batch()));
    let schema = learn(samples::csv()).dataset.schema;
    let back = Input::batches(vec![typed], ReadOptions::default()).unwrap().features(&schema, None, &[]).unwrap();
    assert_eq!(cells(&back.table)[..3], [[2000.75, 12.5], [21.0, 31.0], [0.0, 2.0]].map(|column| column.map(Some)));

    let saved = Saved::new(samples::separated(b';', |_, cells| cells[0] = cells[0].replace('.', ",")));
    assert_eq!(types(&resampled(&saved.input(), true))[..2], [DataType::Float64, DataType::Int64]);
    let path = saved.folder.path().join("out.tsv");
    Output::table(Some(&path), &[]).unwrap().write_table(&resampled(&saved.input(), false)).unwrap();
    let rows = "2000,75\t21\tRome, Lazio\t2024-01-12\tok\n12,5\t31\tZürich\t2024-01-23\tfraud\n";
    assert_eq!(std::fs::read_to_string(path).unwrap(), format!("amount\tage\tcity\tday\tlabel\n{rows}"));
}

#[test]
fn a_parquet_file_has_the_same_bytes_however_its_rows_came() {
    let saved = Saved::new("");
    let scores: ArrayRef = Arc::new(arrow_array::Float64Array::from_iter_values((0..70_000).map(f64::from)));
    let [whole, in_parts] = [70_000, 7000].map(|step| {
        let path = saved.folder.path().join("scores.parquet");
        let mut writer = Output::table(Some(&path), &[]).unwrap().writer().unwrap();
        for start in (0..scores.len()).step_by(step) {
            writer.write(vec![("score".to_owned(), scores.slice(start, step))]).unwrap();
        }
        writer.finish().unwrap();
        std::fs::read(path).unwrap()
    });
    assert!(whole == in_parts && whole.len() > 8 * scores.len());
}
