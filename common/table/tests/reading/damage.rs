//! Damaged and oversized files give errors. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn these into a long fuzzing run.

use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rarebag_table::{Format, ReadOptions, Roles, RowReader, Schema, limits};

use crate::{Saved, assert_fails, label, learn, samples, try_learn};

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| learn(samples::csv()).dataset.schema);

static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let first_lines = |text: String| text.split_inclusive('\n').take(14).collect::<String>().into_bytes();
    let texts = [
        samples::csv(),
        samples::separated(b';', |row, cells| cells[3] = format!("{}/01/24 1:05:09 PM +01:00", row.day)),
        samples::separated(b' ', |_, cells| cells[0] = format!("($1,{})", cells[0])),
        samples::json_lines(),
        samples::arff(false),
        samples::arff(true),
        "1 1:0.5 3:2 # first\n-1 qid:7 2:1e3\n-1 0:4\n".to_owned(),
    ];
    let binaries = [
        samples::parquet(&samples::batch(), None),
        samples::arrow_file(),
        samples::arrow_stream(),
        samples::excel(),
        samples::gzip(samples::csv()),
    ];
    texts.into_iter().map(first_lines).chain(binaries).collect()
});

/// Pieces that mean something to some parser.
const PIECES: &str = "\"|'|\\|,|;|\t| |\n|\r|:|.|-|+|/|{|}|[|]|%|#|@|é|\u{feff}|\0|0|99999|1e999|true|NA|T|Z|sep=|@data|label|9223372036854775807";

fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    ProptestConfig {
        rng_seed: if config.rng_seed == RngSeed::Random { RngSeed::Fixed(0) } else { config.rng_seed },
        ..config
    }
}

fn piece() -> impl Strategy<Value = &'static str> {
    select(Vec::from_iter(PIECES.split('|')))
}

/// Reads the file in every way. Whatever is read must be whole.
fn read(bytes: &[u8]) -> Result<(), TestCaseError> {
    let saved = Saved::new(bytes);
    let (input, first) = (saved.input(), Some("1".to_owned()));
    for roles in
        [label("last"), Roles { weight: first.clone(), group: first, time: Some("4".into()), ..label("label") }]
    {
        let Ok(learned) = input.learn(&roles) else { continue };
        prop_assert_eq!(learned.dataset.table.rows(), learned.summary.rows);
        let stored: Schema = serde_json::from_value(serde_json::to_value(&learned.dataset.schema).unwrap()).unwrap();
        if let Ok(features) = input.features(&stored, None, &["1".to_owned()]) {
            prop_assert_eq!(features.table.rows(), features.kept[0].1.len());
        }
    }
    if let Ok(labelled) = input.labelled(&SCHEMA, None) {
        prop_assert_eq!(labelled.dataset.table.rows(), crate::codes(&labelled.dataset.target).len());
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_edit_causes_a_panic(
        file: Index,
        edits in vec((any::<Index>(), 0..4_usize, prop_oneof![piece().prop_map(Vec::from), vec(any::<u8>(), 0..2)]), 1..5),
        end in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let mut bytes = file.get(&FILES).clone();
        let keeps_length = std::str::from_utf8(&bytes).is_err();
        for (place, cut, piece) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + if keeps_length { piece.len() } else { cut }), piece);
        }
        bytes.truncate(end.map_or(bytes.len(), |end| end.index(bytes.len())));
        read(&bytes)?;
    }

    #[test]
    fn no_jumble_causes_a_panic(pieces in vec(piece(), 0..30)) {
        read(pieces.concat().as_bytes())?;
    }

    #[test]
    fn no_cell_causes_a_panic(cell in prop_oneof![vec(piece(), 0..8).prop_map(|pieces| pieces.concat()), "[0-9]{1,4}[-/. ][0-9Jan]{1,3}[-/. ][0-9]{1,4}[ T][0-9:.+APMZ -]{0,14}"]) {
        let mut values = vec![0.0; SCHEMA.features.len()];
        for column in samples::NAMES {
            let row = samples::NAMES.iter().map(|&name| (name.to_owned(), (name == column).then_some(cell.as_str()).into()));
            if RowReader::new(&SCHEMA, None).read(&row.collect(), &mut values).is_ok() {
                prop_assert!(values.iter().all(|value| !value.is_infinite()));
            }
        }
    }
}

#[test]
fn a_file_that_was_cut_short_is_refused() {
    for bytes in &FILES[7..] {
        assert_fails(try_learn(&bytes[..bytes.len() - 30]), &["table"]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_fails(try_learn(format!("{}label\n", "x,".repeat(limits::COLUMNS))), &["100001 columns", "limit"]);
    assert_fails(
        try_learn(format!("x,label\n1,a\n{},b\n", "x".repeat(limits::CELL_BYTES + 1))),
        &["line 3", "cell", "limit"],
    );
    assert_fails(try_learn("1 1:1\n0 4000000000:1\n"), &["line 2", "limit"]);
    assert_fails(try_learn(format!("0 99999:1\n{}", "1\n".repeat(9000))), &["unpacks", "limit"]);
    let endless_row = zstd::encode_all(&vec![b'x'; 1 << 24][..], 1).unwrap().repeat(1000);
    let padded_rows =
        zstd::encode_all(format!("1,{}\n", " ".repeat(1 << 19)).repeat(8).as_bytes(), 1).unwrap().repeat(100);
    let options = ReadOptions { format: Some(Format::Parquet), ..ReadOptions::default() };
    assert_fails(Saved::new(padded_rows).with(options).learn(&label("label")), &["unpacks past the limit of 256 MiB"]);
    assert_fails(try_learn(endless_row), &["line 1", "row", "limit"]);
}
