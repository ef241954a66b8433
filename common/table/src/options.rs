//! What a user may say about an input.

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use crate::Memory;

/// Settles what a file does not make plain. Everything left at `None` is worked out from the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadOptions {
    /// The format, where neither the content nor the extension tells.
    pub format: Option<Format>,
    /// The byte between cells.
    pub separator: Option<u8>,
    /// A WHATWG encoding label such as `windows-1252`. The default is UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// Whether the first row holds column names.
    pub header: Option<bool>,
    /// How many lines stand above the table.
    pub skip_rows: Option<usize>,
    /// The sheet of a workbook. The default is the fullest.
    pub sheet: Option<String>,
    /// How to read `1,234` and `1.234`.
    pub decimal: Option<Decimal>,
    /// How to read `01/02/2024`.
    pub dates: Option<DateOrder>,
    /// The most memory that the process may take. The default is the machine's or its container's.
    #[serde(skip)]
    pub memory: Option<Memory>,
}

/// A file format. Any of them may also be compressed with gzip or zstd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// Text with separated cells.
    Csv,
    /// Apache Parquet.
    Parquet,
    /// An Arrow IPC file or stream, also called Feather.
    Arrow,
    /// An Excel or OpenDocument workbook.
    Excel,
    /// JSON objects, one after another or in an array.
    JsonLines,
    /// Weka's ARFF, or KEEL's dialect of it.
    Arff,
    /// LIBSVM's sparse rows.
    Libsvm,
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Decimal {
    /// `1,234.5`
    #[default]
    Point,
    /// `1.234,5`
    Comma,
}

/// The order of day and month in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum DateOrder {
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
}

/// What kind of thing the label is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Objective {
    /// One of a few classes.
    Classify,
    /// A number.
    Regress,
}

/// What the columns of a training table are for. A column is given by name, by position from 1, or as `last`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Roles {
    /// What is to be predicted.
    pub label: String,
    /// The default is to regress a numeric label that has fractions or over 20 values.
    pub objective: Option<Objective>,
    /// Row weights.
    pub weight: Option<String>,
    /// Rows that share this column's value stay on one side of every split.
    pub group: Option<String>,
    /// Orders the rows in time.
    pub time: Option<String>,
    /// Rows that share this column's value are one bag, and the label belongs to the bag.
    pub bag: Option<String>,
    /// The related problem that each bag belongs to.
    pub tasks: Option<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns to read as levels, whatever they look like.
    pub categorical: Vec<String>,
    /// Columns to read as numbers, whatever they look like. Cells that are no numbers count as missing.
    pub numeric: Vec<String>,
    /// Columns to use even though they look like ids.
    pub include: Vec<String>,
}

impl ReadOptions {
    pub(crate) fn ceiling(&self) -> Memory {
        self.memory.unwrap_or_else(Memory::of_machine)
    }
}
