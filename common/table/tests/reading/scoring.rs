//! Reading by a stored schema.

use arrow_array::cast::AsArray;
use rarebag_table::{Error, Features, ReadOptions, RowReader, Schema};

use crate::learning::table;
use crate::samples::{self, csv, separated};
use crate::{Saved, assert_fails, cells, label, learn};

fn features(schema: &Schema, bytes: impl AsRef<[u8]>) -> Result<Features, Error> {
    Saved::new(bytes).input().features(schema, None, &[])
}

#[test]
fn one_row_reads_as_it_did_among_the_others() {
    let text = separated(b';', |row, cells| {
        cells[0] = format!("{},{:03}", row.cents / 1000, row.cents % 1000);
        cells[3] = format!("{:02}/01/2024", row.day);
    });
    let dataset = learn(&text).dataset;
    let schema: Schema = serde_json::from_str(&serde_json::to_string(&dataset.schema).unwrap()).unwrap();
    let (all, reader) = (cells(&dataset.table), RowReader::new(&schema, None));
    let (header, body) = text.split_once('\n').unwrap();
    for (row, line) in body.lines().enumerate() {
        let expected: Vec<_> = all.iter().map(|column| column[row]).collect();
        for alone in [format!("{header}\n{line}"), line.to_owned()] {
            assert_eq!(cells(&features(&schema, &alone).unwrap().table).concat(), expected, "{alone}");
        }
        let object =
            samples::NAMES.iter().zip(line.split(';')).map(|(name, cell)| (name.to_uppercase(), cell.into())).collect();
        let mut values = vec![0.0; expected.len()];
        assert_eq!(reader.read(&object, &mut values).unwrap(), 0);
        assert_eq!(Vec::from_iter(values.into_iter().map(|value| Some(value).filter(|v| !v.is_nan()))), expected);
    }
}

#[test]
fn what_was_said_in_training_need_not_be_said_again() {
    let text = format!("a~b~c~d~e\n1~2~3~4~5\n{}", separated(b'~', |_, _| {}));
    let options = ReadOptions { separator: Some(b'~'), skip_rows: Some(2), ..ReadOptions::default() };
    let dataset = Saved::new(&text).with(options).learn(&label("label")).unwrap().dataset;
    assert_eq!(cells(&features(&dataset.schema, text).unwrap().table), cells(&dataset.table));
}

#[test]
fn no_row_is_lost_or_gained_at_a_doubtful_header() {
    let numbered = learn("3,5,label\n3,5,a\n1,2,b\n").dataset.schema;
    assert_eq!(cells(&features(&numbered, "5,3\n5,3\n").unwrap().table), [[Some(3.0)], [Some(5.0)]]);
    let single = learn("x,label\n1,a\n2,b\n").dataset.schema;
    assert_eq!(cells(&features(&single, "x\n1\n\"\"\n3\n").unwrap().table), [[Some(1.0), None, Some(3.0)]]);
}

#[test]
fn a_json_row_may_have_any_type_that_spells_its_value() {
    let schema = learn("n,zip,flag,label\n1,007,TRUE,a\n2,010,FALSE,b\n").dataset.schema;
    let read = |row: &str| {
        let mut values = [0.0; 3];
        RowReader::new(&schema, None)
            .read(&serde_json::from_str(row).unwrap(), &mut values)
            .map(|unseen| (values, unseen))
    };
    assert_eq!(read(r#"{"n": true, "zip": 10, "flag": 1}"#).unwrap(), ([1.0, 1.0, 1.0], 0));
    assert_eq!(read(r#"{"n": "2.5", "zip": "999", "flag": false, "more": []}"#).unwrap(), ([2.5, 2.0, 0.0], 1));
    assert_fails(read(r#"{"n": 1, "zip": 7}"#), &["\"flag\"", "null"]);
    assert_fails(read(r#"{"n": "many", "zip": 7, "flag": null}"#), &["\"n\"", "\"many\""]);
}

#[test]
fn differences_from_training_are_reported() {
    let schema = learn(csv()).dataset.schema;
    assert_eq!(features(&schema, csv()).unwrap().findings.lines(), [""; 0]);
    let changed = separated(b',', |row, cells| {
        cells[0] = row.cents.to_string();
        cells[2] = if row.day == 1 { "Oslo".into() } else { row.city.into() };
    });
    let findings = features(&schema, changed).unwrap().findings;
    assert_eq!((findings.unseen[0].column.as_str(), findings.unseen[0].cells), ("city", 3));
    assert_eq!(findings.moved, ["amount"]);
}

#[test]
fn what_cannot_be_read_as_in_training_is_an_error() {
    let schema = learn(csv()).dataset.schema;
    let faults: [(&str, &[&str]); 6] = [
        ("amount,city,day\n1,Rome,2024-01-01\n", &["no column \"age\""]),
        ("amount,age,city,day\n1,2,a,\nlots,2,a,\n", &["row 2", "\"amount\"", "\"lots\""]),
        ("amount,age,city,day\n1,2,a,Monday\n", &["row 1", "\"Monday\"", "not a date"]),
        ("amount,age,city,day\n1,2,a,03/04/2024\n", &["03/04/2024", "--dates"]),
        ("amount;age;city;day\n1,234;2;a;\n", &["\"amount\"", "--decimal"]),
        ("amount,age,city,day,age\n1,2,a,,3\n", &["\"age\"", "two columns"]),
    ];
    faults.iter().for_each(|(text, words)| assert_fails(features(&schema, text), words));
    let unknown = Saved::new("amount,age,city,day,label\n1,2,a,,\n1,2,a,,OK.\n1,2,a,,spam\n");
    assert_fails(unknown.input().labelled(&schema, None), &["row 3", "\"spam\"", "\"fraud\", \"ok\""]);
}

#[test]
fn a_stream_gives_every_row_once_and_in_order() {
    let schema = learn("x,y,label\n1,1,a\n2,2,b\n").dataset.schema;
    let saved = Saved::new(table("id,x,y,padding", 40_000, |n| format!("{n:06},{n},junk,{}", "p".repeat(40))));
    let twice = rarebag_table::Input::files(&[saved.path.clone(), saved.path.clone()], Default::default()).unwrap();
    let (mut rows, mut parts) = (0, 0);
    let take = |table, kept: rarebag_table::Kept| {
        let columns = cells(&table);
        for ((id, x), y) in kept[0].1.as_string::<i64>().iter().zip(&columns[0]).zip(&columns[1]) {
            assert_eq!((id.unwrap(), *x, *y), (&*format!("{:06}", rows % 40_000), Some((rows % 40_000) as f32), None));
            rows += 1;
        }
        parts += 1;
        Ok::<_, Error>(())
    };
    let wanted =
        rarebag_table::Wanted { schema: &schema, used: Some(&[true, false]), keep: &["ID".to_owned()], results: 0 };
    twice.scoring(wanted).unwrap().stream(take).unwrap();
    assert!(rows == 80_000 && parts > 1);
}

#[test]
fn a_damaged_schema_is_refused() {
    let mut schema = serde_json::to_value(learn(csv()).dataset.schema).unwrap();
    schema["features"].as_array_mut().unwrap().swap(0, 2);
    assert!(serde_json::from_value::<Schema>(schema).unwrap_err().to_string().contains("differs in kind"));
}
