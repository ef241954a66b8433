//! The flags that say how to read a table, and what its columns are for.

use std::path::PathBuf;

use clap::Args;
use rarebag_table::{DateOrder, Decimal, Error, Format, Input, Memory, Objective, ReadOptions, Roles};

use crate::command::flags::one_of;

const READING: &str = "Reading (each is worked out from the file unless given)";
const COLUMNS: &str = "Columns (by name, by position from 1, or `last`)";

/// Settles what a file does not make plain.
#[derive(Args, Clone, Debug)]
pub(crate) struct ReadingArgs {
    /// The input's format
    #[arg(long, value_parser = one_of::<Format>(), help_heading = READING)]
    format: Option<Format>,
    /// The character between cells, or `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = READING)]
    separator: Option<u8>,
    /// The text's encoding, such as windows-1252, if it is not UTF-8 and has no byte-order mark
    #[arg(long, value_name = "NAME", help_heading = READING)]
    encoding: Option<String>,
    /// The first row holds names
    #[arg(long, help_heading = READING)]
    header: bool,
    /// The first row holds data
    #[arg(long, conflicts_with = "header", help_heading = READING)]
    no_header: bool,
    /// Lines above the table
    #[arg(long, value_name = "N", help_heading = READING)]
    skip_rows: Option<usize>,
    /// The workbook's sheet
    #[arg(long, value_name = "NAME", help_heading = READING)]
    sheet: Option<String>,
    /// The mark that starts a fraction in numbers like 1,234 and 1.234
    #[arg(long, value_name = "MARK", value_parser = one_of::<Decimal>(), help_heading = READING)]
    decimal: Option<Decimal>,
    /// How to read dates like 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = one_of::<DateOrder>(), help_heading = READING)]
    dates: Option<DateOrder>,
    /// The most memory to take, as in 500M or 2G [default: the machine's or the container's limit]
    #[arg(long, value_name = "SIZE", env = "RAREBAG_MEMORY", help_heading = None::<&str>)]
    memory: Option<Memory>,
}

impl ReadingArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            separator: self.separator,
            encoding: self.encoding.clone(),
            header: (self.header || self.no_header).then_some(self.header),
            skip_rows: self.skip_rows,
            sheet: self.sheet.clone(),
            decimal: self.decimal,
            dates: self.dates,
            memory: self.memory,
        }
    }

    pub fn open(&self, data: &[PathBuf]) -> Result<Input, Error> {
        Input::files(data, self.options())
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or `tab` or `space`"),
    }
}

/// What a training table's columns are for.
#[derive(Args, Clone, Debug)]
pub(crate) struct RoleArgs {
    /// What is to be predicted
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    label: String,
    /// Whether the label holds classes or a number [default: regress a numeric label with fractions or over 20 values]
    #[arg(long, value_parser = one_of::<Objective>(), help_heading = COLUMNS)]
    objective: Option<Objective>,
    /// Row weights; a row of weight 0 is left out
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    weight: Option<String>,
    /// Rows that share a value stay on one side of every split
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    group: Option<String>,
    /// Validate on later rows
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    time: Option<String>,
    /// Rows that share a value are one bag, with one label; `--method mi-svm` is made for bags
    #[arg(long, value_name = "COL", help_heading = COLUMNS)]
    bag: Option<String>,
    /// The related problem that each bag belongs to
    #[arg(long, value_name = "COL", requires = "bag", help_heading = COLUMNS)]
    tasks: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    ignore: Vec<String>,
    /// Columns to read as levels, whatever they look like
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    categorical: Vec<String>,
    /// Columns to read as numbers; their other cells count as missing
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    numeric: Vec<String>,
    /// Columns to learn from although they look like ids, or hold the weight, group or time
    #[arg(long, value_name = "COL,..", value_delimiter = ',', help_heading = COLUMNS)]
    include: Vec<String>,
}

impl RoleArgs {
    pub fn roles(&self) -> Roles {
        let Self { label, objective, weight, group, time, bag, tasks, ignore, categorical, numeric, include } =
            self.clone();
        Roles { label, objective, weight, group, time, bag, tasks, ignore, categorical, numeric, include }
    }
}
