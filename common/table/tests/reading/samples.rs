//! One small table, and its spelling in each format.

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Date32Array, Decimal128Array, DictionaryArray, Int16Array, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

pub const NAMES: [&str; 5] = ["amount", "age", "city", "day", "label"];

pub struct Row {
    pub cents: u32,
    pub age: Option<i16>,
    pub city: &'static str,
    /// In January 2024.
    pub day: i32,
    pub label: &'static str,
}

pub fn rows() -> impl Iterator<Item = Row> {
    (0..60_u32).map(|n| Row {
        cents: n * 7919 % 61 * 4001 + 25,
        age: (n % 7 != 3).then_some(20 + (n * n % 13) as i16),
        city: ["Zürich", "São Paulo", "Rome, Lazio"][n as usize * 5 % 3],
        day: 1 + (n * 11 % 28) as i32,
        label: if n % 10 == 4 { "fraud" } else { "ok" },
    })
}

impl Row {
    pub fn cells(&self) -> [String; 5] {
        let amount = format!("{}.{:02}", self.cents / 100, self.cents % 100);
        let age = self.age.map(|age| age.to_string()).unwrap_or_default();
        [amount, age, self.city.to_owned(), format!("2024-01-{:02}", self.day), self.label.to_owned()]
    }
}

/// The table with this separator, after `edit` has changed each row's cells.
pub fn separated(separator: u8, edit: impl Fn(&Row, &mut [String; 5])) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
    writer.write_record(NAMES).unwrap();
    for row in rows() {
        let mut cells = row.cells();
        edit(&row, &mut cells);
        writer.write_record(cells).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

pub fn csv() -> String {
    separated(b',', |_, _| {})
}

pub fn batch() -> RecordBatch {
    let amounts = Decimal128Array::from_iter_values(rows().map(|row| row.cents.into()));
    let columns: [ArrayRef; 5] = [
        Arc::new(amounts.with_precision_and_scale(12, 2).unwrap()),
        Arc::new(rows().map(|row| row.age).collect::<Int16Array>()),
        Arc::new(rows().map(|row| row.city).collect::<DictionaryArray<Int8Type>>()),
        Arc::new(Date32Array::from_iter_values(rows().map(|row| 19_722 + row.day))),
        Arc::new(StringArray::from_iter_values(rows().map(|row| row.label))),
    ];
    RecordBatch::try_from_iter(NAMES.into_iter().zip(columns)).unwrap()
}

pub fn parquet(batch: &RecordBatch, properties: Option<WriterProperties>) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn arrow_file() -> Vec<u8> {
    let mut writer = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &batch().schema()).unwrap();
    writer.write(&batch()).unwrap();
    writer.into_inner().unwrap()
}

pub fn arrow_stream() -> Vec<u8> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &batch().schema()).unwrap();
    writer.write(&batch()).unwrap();
    writer.into_inner().unwrap()
}

pub fn json_lines() -> String {
    let line = |row: Row| {
        let ([amount, _, city, day, label], age) = (row.cells(), serde_json::json!(row.age));
        format!(r#"{{"amount": {amount}, "age": {age}, "city": "{city}", "day": "{day}", "label": "{label}"}}"#)
    };
    rows().map(line).collect::<Vec<_>>().join("\n")
}

pub fn arff(is_sparse: bool) -> String {
    let header = "% A comment\n@RELATION payments\n@attribute amount real [0, 9]\n@attribute 'age' INTEGER\n\
                  @attribute city string\n@attribute day date yyyy-MM-dd\n@attribute label{ok, fraud}\n@data\n";
    let line = |row: Row| {
        let [amount, age, city, day, label] = row.cells();
        let age = if age.is_empty() { "?" } else { &age };
        match is_sparse {
            false => format!("{amount}, {age},'{city}',{day},{label}\n"),
            true => format!(
                "{{0 {amount}, 1 {age}, 2 \"{city}\", 3 {day}{}}}\n",
                if label == "ok" { "" } else { ", 4 fraud" }
            ),
        }
    };
    rows().map(line).fold(header.to_owned(), |text, line| text + &line)
}

/// A workbook with a cover sheet, and a table that starts at B3 under a title.
pub fn excel() -> Vec<u8> {
    const MAIN: &str = r#"xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main""#;
    const LINKS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let text = |text: &str| format!(r#" t="inlineStr"><is><t>{text}</t></is>"#);
    let line = |number: usize, cells: &[String]| {
        let cells = cells.iter().zip('B'..).map(|(cell, letter)| format!(r#"<c r="{letter}{number}"{cell}</c>"#));
        format!(r#"<row r="{number}">{}</row>"#, cells.collect::<String>())
    };
    let mut lines = line(1, &[text("Payments in January")]) + &line(3, &NAMES.map(text));
    for (row, number) in rows().zip(4..) {
        let [amount, age, city, _, label] = row.cells();
        let (age, day) = (if age.is_empty() { ">".to_owned() } else { format!("><v>{age}</v>") }, 45_291 + row.day);
        lines += &line(
            number,
            &[format!("><v>{amount}</v>"), age, text(&city), format!(r#" s="1"><v>{day}</v>"#), text(&label)],
        );
    }
    let sheet = |lines: &str| format!("<worksheet {MAIN}><sheetData>{lines}</sheetData></worksheet>");
    let link =
        |id: u8| format!(r#"<Relationship Id="r{id}" Type="{LINKS}/worksheet" Target="worksheets/sheet{id}.xml"/>"#);
    let sheets = r#"<sheet name="Cover" sheetId="1" r:id="r1"/><sheet name="Rows" sheetId="2" r:id="r2"/>"#;
    let parts = [
        (
            "_rels/.rels",
            format!(
                r#"<Relationships><Relationship Id="r" Type="{LINKS}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#
            ),
        ),
        ("xl/workbook.xml", format!(r#"<workbook {MAIN} xmlns:r="{LINKS}"><sheets>{sheets}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{}{}</Relationships>", link(1), link(2))),
        (
            "xl/styles.xml",
            format!(r#"<styleSheet {MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#),
        ),
        ("xl/worksheets/sheet1.xml", sheet(&line(1, &[text("Read me")]))),
        ("xl/worksheets/sheet2.xml", sheet(&lines)),
    ];
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
