//! Files of several passages, which are never held whole.

use rarebag_table::{Input, Memory, ReadOptions, Schema, Wanted};

use super::{Saved, assert_fails, label, try_learn};

const ROWS: usize = 10_000;

fn within(saved: &Saved, bytes: u64) -> Input {
    saved.with(ReadOptions { memory: Some(Memory::of_bytes(bytes)), ..ReadOptions::default() })
}

/// The second feature's values, and the most rows that came at once.
fn streamed(input: &Input, schema: &Schema) -> (Vec<f32>, usize) {
    let (mut values, mut most) = (Vec::new(), 0);
    let take = |table: rarebag_table::Table, _| {
        values.extend((0..table.rows()).map(|row| table.cell(row, 1)));
        most = most.max(table.rows());
        Ok::<_, rarebag_table::Error>(())
    };
    input.scoring(Wanted { schema, used: None, keep: &[], results: 0 }).unwrap().stream(take).unwrap();
    (values, most)
}

/// `late` is blank at first, then whole, and has a fraction only in the last row.
fn late(row: usize) -> Option<f32> {
    (row > ROWS - 500).then_some((row % 50) as f32 + if row == ROWS - 1 { 0.5 } else { 0.0 })
}

fn lines(line: impl Fn(usize, usize, Option<f32>) -> String) -> Vec<String> {
    (0..ROWS).map(|row| line(row % 2, row % 7, late(row)) + &" ".repeat(110)).collect()
}

fn objects() -> Vec<String> {
    lines(|label, a, late| {
        format!(r#"{{"label":{label},"a":{a}{}}}"#, late.map(|late| format!(r#","b":{late}"#)).unwrap_or_default())
    })
}

#[test]
fn every_row_comes_in_order_and_the_last_one_still_decides_a_type() {
    let sparse =
        lines(|label, a, late| format!("{label} 1:{a} {}", late.map(|late| format!("2:{late}")).unwrap_or_default()));
    let dense = lines(|label, a, late| format!("{label},{a},{}", late.map_or("?".into(), |late| late.to_string())));
    let declared = "@relation r\n@attribute label {0,1}\n@attribute a real\n@attribute b real\n@data\n";
    for (text, blank) in [
        (objects().join("\n"), f32::NAN),
        (format!("[{}]", objects().join(",")), f32::NAN),
        (sparse.join("\n"), 0.0),
        (declared.to_owned() + &dense.join("\n"), f32::NAN),
    ] {
        let saved = Saved::new(&text);
        let schema = saved.input().learn(&label("label")).unwrap().dataset.schema;
        let (values, most) = streamed(&within(&saved, 1 << 20), &schema);
        let expected = (0..ROWS).map(|row| late(row).unwrap_or(blank).to_bits());
        assert!(values.iter().map(|value| value.to_bits()).eq(expected) && most < ROWS / 5, "{}", &text[..20]);
    }
}

#[test]
fn a_fault_far_down_is_placed_in_the_file() {
    let mut rows = objects();
    rows[ROWS - 1] = r#"{"label":1,"a":oops}"#.into();
    assert_fails(try_learn(rows.join("\n")), &["line 10000 column 16"]);
    let array = format!("[{}]", rows.join(","));
    assert_fails(try_learn(array.clone()), &[&format!("line 1 column {}", array.find("oops").unwrap() + 1)]);
    assert_fails(try_learn(format!("[{},", objects().join(","))), &["EOF"]);
}
