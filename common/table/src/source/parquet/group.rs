//! One row group, read some rows at a time.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use rayon::prelude::*;

use super::pages::Decoder;
use super::{File, Parquet};
use crate::chunk::{Chunk, Want};
use crate::source::Request;

/// Setting up Arrow's reader costs time in proportion to the table's width, so columns share at most this many.
const ARROW_READERS: usize = 32;

pub(super) struct Group {
    columns: Vec<(Column, Want)>,
    general: Vec<ParquetRecordBatchReader>,
    rows_left: usize,
    step: usize,
}

enum Column {
    Decoded(Box<Decoder>),
    /// Its place among the columns of Arrow's general readers.
    General(usize),
}

impl Group {
    /// Opens a group, to be read `step` rows at a time.
    pub fn open(
        parquet: &Parquet,
        file: File,
        group: usize,
        requests: &[Request],
        step: usize,
    ) -> Result<Self, ParquetError> {
        let (metadata, rows) = (&parquet.metadata, parquet.rows(group));
        let (file, step) = (Arc::new(file), step.min(rows));
        let decodable = |(column, want): &Request| {
            let chunk = metadata.metadata().row_group(group).columns().get(parquet.leaves[*column]?)?;
            Decoder::suits(chunk, metadata.schema().field(*column).data_type(), want).then_some(chunk)
        };
        let mut others: Vec<usize> = requests.iter().filter(|r| decodable(r).is_none()).map(|r| r.0).collect();
        others.sort_unstable();
        others.dedup();
        let general = |columns: &[usize]| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(File::clone(&file), metadata.clone())
                .with_projection(ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied()))
                .with_row_groups(vec![group])
                .with_batch_size(step)
                .build()
        };
        let general = others.par_chunks(others.len().div_ceil(ARROW_READERS).max(1)).map(general);
        let column = |request @ (column, want): &Request| {
            let column = match decodable(request) {
                Some(chunk) => Column::Decoded(Decoder::new(&file, chunk, rows, want)?.into()),
                None => Column::General(others.partition_point(|other| other < column)),
            };
            Ok((column, want.clone()))
        };
        let columns = requests.iter().map(column).collect::<Result<_, ParquetError>>()?;
        Ok(Self { columns, general: general.collect::<Result<_, _>>()?, rows_left: rows, step })
    }

    /// The next rows' number, and a chunk for each request.
    pub fn take(&mut self) -> Result<(usize, Vec<Chunk>), ParquetError> {
        let rows = self.step.min(self.rows_left);
        self.rows_left -= rows;
        let arrays = |reader: &mut ParquetRecordBatchReader| {
            let batch = reader.next().transpose()?;
            let is_whole = batch.as_ref().is_some_and(|batch| batch.columns().iter().all(|array| array.len() == rows));
            let arrays = batch.filter(|_| is_whole).map(|batch| batch.columns().to_vec());
            arrays.ok_or_else(|| ParquetError::EOF("a column ends early".to_owned()))
        };
        let arrays: Vec<Vec<ArrayRef>> = self.general.par_iter_mut().map(arrays).collect::<Result<_, _>>()?;
        let arrays = arrays.concat();
        let chunk = |(column, want): &mut (Column, Want)| match column {
            Column::Decoded(decoder) => decoder.take(rows),
            Column::General(at) => Ok(Chunk::from_array(&arrays[*at], want)?),
        };
        Ok((rows, self.columns.par_iter_mut().with_max_len(1).map(chunk).collect::<Result<_, _>>()?))
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;
    use proptest::prelude::*;
    use rarebag_numeric::hash::keyed;

    use super::*;
    use crate::source::{WHOLE, stored::Stored};

    /// Every cell as text, column by column.
    fn read(file: &[u8], cells: usize) -> Vec<Vec<String>> {
        let source = super::super::open(&Stored::spooled("t", &mut &file[..]).unwrap(), crate::Memory::LEAST).unwrap();
        let wants = [Want::Numbers(<_>::default()), Want::Words, Want::Words, Want::Words];
        let mut columns = vec![Vec::new(); wants.len()];
        for wave in source.waves(WHOLE, wants.into_iter().enumerate().collect(), cells) {
            for (column, cells) in columns.iter_mut().zip(wave.unwrap().columns) {
                column.extend(cells.numbers().concat().iter().map(f32::to_string));
                for block in cells.into_words().0 {
                    column.extend(block.codes.iter().map(|&code| block.word(code as usize).to_owned()));
                }
            }
        }
        columns
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..<_>::default() })]

        #[test]
        fn a_group_read_in_steps_gives_what_was_written(
            (rows, values, step) in (1..4000_u64, prop_oneof![2..9_u64, 9..9000_u64], 256..900_usize),
            (dictionary_bytes, page_rows, group_rows) in (1..5000_usize, 20..1200_usize, 200..4000_usize),
        ) {
            let draws = || (0..rows).map(|row| (keyed(1, row) % 5 < 4).then(|| (keyed(0, row) % values) as i64));
            let arrays: [ArrayRef; 4] = [
                Arc::new(Float64Array::from_iter(draws().map(|draw| Some(draw? as f64)))),
                Arc::new(Int64Array::from_iter(draws())),
                Arc::new(StringArray::from_iter(draws().map(|draw| Some(draw?.to_string())))),
                Arc::new(BooleanArray::from_iter(draws().map(|draw| Some(draw? > 1)))),
            ];
            let batch = RecordBatch::try_from_iter(["a", "b", "c", "d"].into_iter().zip(arrays)).unwrap();
            let properties = WriterProperties::builder()
                .set_dictionary_page_size_limit(dictionary_bytes)
                .set_write_batch_size(page_rows)
                .set_data_page_row_count_limit(page_rows)
                .set_max_row_group_row_count(Some(group_rows));
            let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
            writer.write(&batch).unwrap();
            let spelled = |spell: fn(i64) -> String, null: &str| Vec::from_iter(draws().map(|draw| draw.map_or(null.into(), spell)));
            let (number, truth) = (|n: i64| n.to_string(), |n: i64| (n > 1).to_string());
            let written = [spelled(number, "NaN"), spelled(number, ""), spelled(number, ""), spelled(truth, "")];
            prop_assert_eq!(read(&writer.into_inner().unwrap(), 4 * step), written);
        }
    }
}
