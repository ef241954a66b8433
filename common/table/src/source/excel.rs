//! Excel and OpenDocument workbooks.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};
use calamine::{Data, Reader, Sheets};

use super::layout::{self, is_blank};
use super::stored::Stored;
use super::{Hints, Source, memory};
use crate::chunk::Storage;
use crate::error::{Error, Result, guarded, quote, quote_some};
use crate::{ReadOptions, limits, summary};

/// What a sheet takes in memory, by the length of its XML.
const BYTES_PER_XML_BYTE: u64 = 4;

/// The filled cells of a sheet, by row and column.
type Cells = Vec<(usize, usize, Data)>;
/// The filled cells of one row, by column.
type Row = Vec<(usize, Data)>;

pub(super) fn open(stored: &Stored, options: &ReadOptions, hints: &Hints) -> Result<Source> {
    let name = &stored.name;
    let bytes: Arc<[u8]> = stored.read(stored.reader()?)?.into();
    let (cells, note) = guarded(name, || read_sheet(stored, bytes, options, hints.sheet.as_deref()))?;
    let cells: Vec<_> = cells.into_iter().filter(|(row, ..)| *row >= options.skip_rows.unwrap_or(0)).collect();
    let left = cells.iter().map(|&(_, column, _)| column).min().unwrap_or(0);
    let width = cells.iter().map(|&(_, column, _)| column + 1 - left).max().unwrap_or(0);
    let mut rows: Vec<Row> = Vec::new();
    let mut last = None;
    for (row, column, value) in cells {
        if last.replace(row) != Some(row) {
            rows.push(Vec::new());
        }
        rows.last_mut().expect("a row was begun").push((column - left, value));
    }
    limits::check_shape(rows.len() as u64, width, stored.size).map_err(|problem| Error::table(name, problem))?;

    let spelled = |row: &Row| (0..width).map(|column| spell(cell(row, column))).collect::<Vec<_>>();
    let sample: Vec<_> = rows.iter().take(1000).map(spelled).collect();
    let sample: Vec<Vec<&str>> = sample.iter().map(|row| row.iter().map(String::as_str).collect()).collect();
    let (layout, mut header) = layout::find(name, &sample, options, hints)?;
    let has_total = rows.last().is_some_and(|last| layout::is_total(spelled(last).iter().map(String::as_str)));
    let rows = rows.get(layout.first_row..rows.len() - usize::from(has_total)).unwrap_or_default();
    header.notes.extend(summary::passed_over(has_total.into()));
    let mut arrays = Vec::new();
    for (column, heading) in header.columns.iter_mut().enumerate() {
        let cells = rows.iter().map(|row| cell(row, column));
        arrays.push(match numbers(cells.clone()) {
            Some(array) => {
                (heading.storage, heading.data_type) = (Storage::Number, Some(array.data_type().clone()));
                heading.clues = Default::default();
                array
            }
            None => memory::text_array(cells.map(spell).collect::<Vec<_>>().iter().map(String::as_str)),
        });
    }
    header.notes.extend(note);
    memory::from_arrays(name, header, rows.len(), arrays)
}

fn cell(row: &Row, column: usize) -> &Data {
    row.binary_search_by_key(&column, |(column, _)| *column).map_or(&Data::Empty, |at| &row[at].1)
}

/// A sheet's cells, and a note if the sheet was one of several.
fn read_sheet(
    stored: &Stored,
    bytes: Arc<[u8]>,
    options: &ReadOptions,
    expected: Option<&str>,
) -> Result<(Cells, Option<String>)> {
    let name = &stored.name;
    if let Ok(mut archive) = zip::ZipArchive::new(Cursor::new(&bytes)) {
        let sizes = (0..archive.len()).filter_map(|at| archive.by_index_raw(at).ok().map(|entry| entry.size()));
        let unpacked = sizes.fold(0, u64::saturating_add);
        limits::check_unpacked(unpacked, stored.size).map_err(|p| Error::table(name, p))?;
        let held = options.ceiling().check("a workbook is read whole", unpacked.saturating_mul(BYTES_PER_XML_BYTE));
        held.map_err(|problem| Error::table(name, format_args!("{problem}, or save it as CSV")))?;
    }
    let problem = "it is not a workbook that can be opened; if it has a password, or is a zip archive, unpack it first";
    let mut book = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| Error::table(name, problem))?;
    let all = book.sheet_names();
    let find = |name: &str| all.iter().find(|sheet| sheet.trim().eq_ignore_ascii_case(name.trim()));
    let wanted = options.sheet.as_deref().or(expected.filter(|name| find(name).is_some()));
    let is_visible = |sheet: &&calamine::Sheet| sheet.visible == calamine::SheetVisible::Visible;
    let sheets = match wanted {
        None => book.sheets_metadata().iter().filter(is_visible).map(|sheet| sheet.name.clone()).collect(),
        Some(wanted) => {
            let lacks = || Error::table(name, format!("it has no sheet {}, only {}", quote(wanted), quote_some(&all)));
            vec![find(wanted).ok_or_else(lacks)?.clone()]
        }
    };
    // The fullest sheet is the table; the others are covers, notes and charts.
    let mut fullest = (Vec::new(), String::new());
    for sheet in sheets {
        let cells =
            filled_cells(&mut book, &sheet).map_err(|cause| Error::table(name, format!("it is damaged: {cause}")))?;
        if cells.len() > fullest.0.len() {
            fullest = (cells, sheet);
        }
    }
    let note = format!("read the fullest sheet, {}; --sheet chooses among {}", quote(&fullest.1), quote_some(&all));
    Ok((fullest.0, (wanted.is_none() && all.len() > 1).then_some(note)))
}

fn filled_cells(book: &mut Sheets<Cursor<Arc<[u8]>>>, sheet: &str) -> Result<Cells, calamine::Error> {
    let mut cells = Vec::new();
    if let Sheets::Xlsx(book) = book {
        // Cell by cell, since one stray cell in a far corner would make a range huge.
        let mut reader = match book.worksheet_cells_reader(sheet) {
            Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(cells),
            reader => reader?,
        };
        while let Some(cell) = reader.next_cell()? {
            let (row, column) = cell.get_position();
            cells.push((row as usize, column as usize, cell.get_value().clone().into()));
        }
    } else {
        let range = book.worksheet_range(sheet)?;
        let (top, left) = range.start().unwrap_or_default();
        cells.extend(
            range.used_cells().map(|(row, column, value)| (top as usize + row, left as usize + column, value.clone())),
        );
    }
    cells.retain(|(.., value)| match value {
        Data::String(text) => !is_blank(std::iter::once(text.as_str())),
        other => *other != Data::Empty,
    });
    cells.sort_by_key(|&(row, column, _)| (row, column));
    Ok(cells)
}

/// A column in which every cell is a number or empty.
fn numbers<'a>(cells: impl Iterator<Item = &'a Data>) -> Option<ArrayRef> {
    let value = |cell: &Data| match *cell {
        Data::Int(value) => Some(Some(value as f64)),
        Data::Float(value) => Some(Some(value)),
        Data::Empty => Some(None),
        _ => None,
    };
    let values: Float64Array = cells.map(value).collect::<Option<_>>()?;
    let is_whole = values.iter().flatten().all(|value| value.fract() == 0.0 && value.abs() < 1e18);
    Some(if is_whole { Arc::new(values.unary(|value| value as i64) as Int64Array) } else { Arc::new(values) })
}

fn spell(cell: &Data) -> String {
    let Data::DateTime(moment) = cell else {
        return if let Data::Float(_) = cell { memory::certain_spelling(cell.to_string()) } else { cell.to_string() };
    };
    match moment.as_datetime() {
        Some(time) if moment.as_f64() < 1.0 => time.time().to_string(),
        Some(day) if moment.is_datetime() && moment.as_f64().fract() == 0.0 => day.date().to_string(),
        Some(both) if moment.is_datetime() => both.to_string(),
        _ => memory::certain_spelling(moment.as_f64().to_string()),
    }
}
