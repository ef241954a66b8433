//! Small tables of text, and a seeded source of them.

use std::{fmt, sync::Arc};

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use parquet::{arrow::ArrowWriter, file::properties::WriterProperties};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::Value;

/// A table as a CSV file holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Csv {
    /// The columns' names.
    pub header: Vec<String>,
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}

impl Csv {
    /// Reads CSV text.
    pub fn parse(text: &str) -> Self {
        let records = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
        let mut rows = records.map(|record| record.expect("well-formed CSV").iter().map(String::from).collect());
        Self { header: rows.next().expect("a header"), rows: rows.collect() }
    }

    /// The position of a column.
    #[track_caller]
    pub fn index(&self, name: &str) -> usize {
        self.header.iter().position(|column| column == name).unwrap_or_else(|| panic!("no {name} in {:?}", self.header))
    }

    /// One column.
    pub fn text(&self, name: &str) -> Vec<&str> {
        let index = self.index(name);
        self.rows.iter().map(|row| row[index].as_str()).collect()
    }

    /// One column, as numbers.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        self.text(name).iter().map(|cell| cell.parse().expect("a number")).collect()
    }

    /// The rows as JSON objects. A blank cell is null.
    pub fn json_rows(&self) -> Vec<Value> {
        let cell = |text: &String| match text.parse() {
            Ok(number) => Value::Number(number),
            Err(_) => Some(text.as_str()).filter(|text| !text.is_empty()).into(),
        };
        self.rows.iter().map(|row| self.header.iter().cloned().zip(row.iter().map(cell)).collect()).collect()
    }

    /// The table as a Parquet file with row groups of `group_rows`. A column of numbers and blanks is stored as numbers.
    pub fn parquet(&self, group_rows: usize) -> Vec<u8> {
        let array = |name: &String| {
            let cells = self.text(name).into_iter().map(|cell| Some(cell).filter(|cell| !cell.is_empty()));
            let numbers: Result<Float64Array, _> = cells.clone().map(|cell| cell.map(str::parse).transpose()).collect();
            let text = |_| Arc::new(StringArray::from_iter(cells)) as ArrayRef;
            (name.clone(), numbers.map_or_else(text, |numbers| Arc::new(numbers)), true)
        };
        let batch = RecordBatch::try_from_iter_with_nullable(self.header.iter().map(array)).expect("equal columns");
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).expect("plain types");
        writer.write(&batch).and_then(|()| writer.into_inner()).expect("memory takes any file")
    }

    /// The table in consecutive parts of so many `rows`.
    pub fn parts(&self, rows: usize) -> impl Iterator<Item = Self> {
        self.rows.chunks(rows).map(|rows| Self { header: self.header.clone(), rows: rows.to_vec() })
    }

    /// The named columns, in that order.
    pub fn select(&self, names: &[&str]) -> Self {
        let pick = |row: &Vec<String>| names.iter().map(|name| row[self.index(name)].clone()).collect();
        Self { header: pick(&self.header), rows: self.rows.iter().map(pick).collect() }
    }

    /// The table with a column added or replaced. `cell` is given each row's number and cells.
    pub fn with(mut self, name: &str, mut cell: impl FnMut(usize, &[String]) -> String) -> Self {
        if !self.header.iter().any(|column| column == name) {
            self.header.push(name.into());
            self.rows.iter_mut().for_each(|row| row.push(String::new()));
        }
        let index = self.index(name);
        for (number, row) in self.rows.iter_mut().enumerate() {
            row[index] = cell(number, row);
        }
        self
    }
}

impl fmt::Display for Csv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut writer = csv::Writer::from_writer(Vec::new());
        [&self.header]
            .into_iter()
            .chain(&self.rows)
            .try_for_each(|row| writer.write_record(row))
            .map_err(|_| fmt::Error)?;
        f.write_str(&String::from_utf8_lossy(&writer.into_inner().map_err(|_| fmt::Error)?))
    }
}

/// Made-up rows with the columns `amount` (the main signal), `age` (noise, with blanks), `hour` (noise), `channel`
/// (text, a weak signal) and `label`.
#[derive(Clone, Copy, Debug)]
pub struct Payments {
    /// How many rows.
    pub rows: usize,
    /// The chance that a row is rare.
    pub rare_share: f64,
    /// How far rare rows' amounts are shifted, in standard deviations. At 0 the labels are random.
    pub signal: f64,
    /// Equal seeds give equal tables.
    pub seed: u64,
}

impl Default for Payments {
    fn default() -> Self {
        Self { rows: 1500, rare_share: 0.06, signal: 2.5, seed: 0 }
    }
}

impl Payments {
    /// Two classes: `fraud`, which is rare, and `ok`.
    pub fn two_classes(self) -> Csv {
        self.draw(|shift, _| if shift == 0.0 { "ok" } else { "fraud" }.into(), false)
    }

    /// Three classes: `fraud` and `error`, which are rare, and `ok`.
    pub fn three_classes(self) -> Csv {
        self.draw(|shift, _| ["error", "ok", "fraud"][(shift + 1.0) as usize].into(), true)
    }

    /// A number that grows steeply with `amount`.
    pub fn regression(self) -> Csv {
        self.draw(|shift, amount| format!("{:.3}", (amount / 2.0).exp() + shift), false)
    }

    fn draw(self, label: fn(f64, f64) -> String, both_ways: bool) -> Csv {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let mut row = || {
            let sign = if both_ways && rng.random_bool(0.5) { -1.0 } else { 1.0 };
            let shift = if rng.random_bool(self.rare_share) { sign } else { 0.0 };
            let amount = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0 + shift * self.signal;
            let online = shift != 0.0 && self.signal > 0.0 && rng.random_bool(0.4);
            vec![
                format!("{:.2}", 100.0 + 10.0 * amount),
                if rng.random_bool(0.1) { String::new() } else { rng.random_range(18..90).to_string() },
                format!("{:.2}", rng.random_range(0.0..24.0)),
                ["web", "shop", "phone", "post"][if online { 0 } else { rng.random_range(0..4) }].into(),
                label(shift, amount),
            ]
        };
        let rows = (0..self.rows).map(|_| row()).collect();
        Csv { header: ["amount", "age", "hour", "channel", "label"].map(String::from).into(), rows }
    }
}
