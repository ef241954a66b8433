//! Our own decoding of Parquet pages, against the same values read from memory.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, TimeUnit};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use proptest::prelude::*;
use rarebag_numeric::hash::keyed;
use rarebag_table::{Input, ReadOptions, Roles};

use crate::{Saved, cells, codes, label, samples};

fn batch(rows: u64, values: u64, run: u64, nulls: u64) -> RecordBatch {
    let draws = || {
        (0..rows).map(|row| {
            (keyed(1, row / run) % 4 >= nulls || row < 2).then_some(if row < 2 {
                row
            } else {
                keyed(0, row / run) % values
            })
        })
    };
    let numbers: ArrayRef = Arc::new(draws().map(|draw| draw.map(|draw| draw as f64)).collect::<Float64Array>());
    let cast = |data_type: DataType| {
        arrow_cast::cast(&arrow_cast::cast(&numbers, &DataType::Int64).unwrap(), &data_type).unwrap()
    };
    let types = [
        DataType::Int8,
        DataType::UInt16,
        DataType::Int32,
        DataType::UInt32,
        DataType::Int64,
        DataType::Float32,
        DataType::Float64,
        DataType::Boolean,
        DataType::Timestamp(TimeUnit::Millisecond, Some("+01:00".into())),
    ];
    let mut columns: Vec<(String, ArrayRef)> =
        types.into_iter().map(|data_type| (data_type.to_string(), cast(data_type))).collect();
    columns.push((
        "text".into(),
        Arc::new(draws().map(|draw| draw.map(|draw| format!("é{draw}"))).collect::<StringArray>()),
    ));
    columns.push(("codes".into(), cast(DataType::Int32)));
    columns.push((
        "label".into(),
        Arc::new(arrow_array::Int8Array::from_iter_values((0..rows).map(|row| (row % 2) as i8))),
    ));
    RecordBatch::try_from_iter(columns).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn any_way_of_writing_gives_the_same_values(
        (rows, values, run, nulls) in (2..1500_u64, prop_oneof![2..9_u64, 9..3000_u64], prop_oneof![Just(1_u64), 1..40_u64], 0..4_u64),
        (dictionary, version_two, dictionary_bytes) in (prop::bool::weighted(0.7), prop::bool::weighted(0.3), 100..20_000_usize),
        (page_rows, group_rows) in (20..900_usize, 200..2000_usize),
    ) {
        let batch = batch(rows, values, run, nulls);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(dictionary)
            .set_dictionary_page_size_limit(dictionary_bytes)
            .set_writer_version(if version_two { WriterVersion::PARQUET_2_0 } else { WriterVersion::PARQUET_1_0 })
            .set_write_batch_size(page_rows)
            .set_data_page_row_count_limit(page_rows)
            .set_max_row_group_row_count(Some(group_rows));
        let roles = Roles { categorical: vec!["codes".into(), "text".into()], ..label("label") };
        let stored = Saved::new(samples::parquet(&batch, Some(properties.build()))).input().learn(&roles).unwrap().dataset;
        let held = Input::batches(vec![batch], ReadOptions::default()).unwrap().learn(&roles).unwrap().dataset;
        prop_assert_eq!(&stored.schema, &held.schema);
        prop_assert_eq!(cells(&stored.table), cells(&held.table));
        prop_assert_eq!(codes(&stored.target), codes(&held.target));
    }
}
