//! Where the table starts in a sheet of cells, and whether its first row holds names.

use foldhash::{HashMap, HashSet};

use super::Hints;
use super::header::{Header, Heading, place_name};
use crate::ReadOptions;
use crate::chunk::{Storage, Want};
use crate::error::{Error, Result, counted, quote, quote_some};
use crate::schema::Naming;
use crate::value::date::{Stamp, parse_iso};
use crate::value::number::{Clues, NumberFormat};
use crate::value::text::{fold, is_missing_quantity, name_key, trim};

/// How many rows are looked at to tell a header from data.
const WITNESSES: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// The first row of data, among the sample's rows.
    pub first_row: usize,
    pub width: usize,
    /// Rows need not reach into nameless last columns.
    pub least_width: usize,
    /// The header's cells, unless a row of data could have the same.
    names: Vec<String>,
}

impl Layout {
    /// Whether a row repeats the header, as in files that were joined end to end.
    #[inline]
    pub fn is_header<'a>(&self, row: impl Iterator<Item = &'a str>) -> bool {
        self.names.len() > 1 && row.map(trim).eq(self.names.iter().map(String::as_str))
    }
}

#[inline]
pub(super) fn is_blank<'a>(mut row: impl Iterator<Item = &'a str>) -> bool {
    // DOS ends a file with Ctrl-Z.
    row.all(|cell| matches!(trim(cell), "" | "\x1a"))
}

/// Whether a line is a sentence, such as `(120 rows affected)`, and not a row that was cut short.
pub(super) fn is_remark<'a>(mut line: impl Iterator<Item = &'a str>) -> bool {
    let first = trim(line.next().unwrap_or_default());
    first.contains(' ') && first.contains(char::is_alphabetic) && is_blank(line)
}

/// Whether a last row holds a spreadsheet's totals: the word, some numbers, and gaps below the text columns.
pub(super) fn is_total<'a>(row: impl Iterator<Item = &'a str>) -> bool {
    let row: Vec<&str> = row.collect();
    let mut cells = filled(&row);
    let word = cells.next().map(|word| name_key(word.trim_end_matches(':')));
    word.is_some_and(|word| ["total", "totals", "grandtotal", "sum"].contains(&word.as_str()))
        && cells.all(is_quantity)
        && filled(&row).count() < row.len()
}

/// Whether a row below the header describes the columns, with units or types: no number, above columns of numbers.
/// A dash stands for no unit.
fn is_legend(row: &[&str], below: &[Vec<&str>]) -> bool {
    let has_numbers = |at: &usize| {
        let cells = below.iter().take(WITNESSES).filter_map(|row| row.get(*at));
        let cells = cells.filter(|cell| !is_missing_quantity(trim(cell)));
        cells.clone().count() >= 3 && cells.clone().all(|cell| is_quantity(cell))
    };
    let numeric = || (0..row.len()).filter(has_numbers);
    !filled(row).any(is_quantity)
        && numeric().nth(1).is_some()
        && (numeric().any(|at| !is_missing_quantity(trim(row[at]))) || filled(row).all(|cell| cell == "-"))
}

/// The commonest width, or of those the largest.
pub(super) fn usual_width(widths: impl Iterator<Item = usize>) -> usize {
    let mut counts = HashMap::<usize, usize>::default();
    widths.for_each(|width| *counts.entry(width).or_default() += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width)
}

fn is_quantity(cell: &str) -> bool {
    NumberFormat::default().parse(cell).is_some_and(|(value, _)| !value.is_nan()) || Stamp::parse(cell).is_some()
}

fn filled<'a>(row: &[&'a str]) -> impl Iterator<Item = &'a str> {
    row.iter().map(|cell| trim(cell)).filter(|cell| !cell.is_empty())
}

/// Lays out a table from its first rows that are not blank.
pub(super) fn find(file: &str, sample: &[Vec<&str>], options: &ReadOptions, hints: &Hints) -> Result<(Layout, Header)> {
    if sample.is_empty() {
        return Err(Error::table(file, "it is empty"));
    }
    let (titles, has_header) = find_start(sample, options, hints);
    let (first, body) = (&sample[titles], &sample[titles + 1..]);
    let legend = body.split_first().filter(|(row, below)| has_header && is_legend(row, below)).map(|(row, _)| row);
    let first_row = titles + usize::from(has_header) + usize::from(legend.is_some());
    let rows = &sample[first_row..];

    let mut names: Vec<String> = if has_header {
        first.iter().map(|cell| trim(cell).to_owned()).collect()
    } else {
        (0..first.len()).map(place_name).collect()
    };
    let repeated = if has_header && !filled(first).all(is_quantity) { names.clone() } else { Vec::new() };
    // R writes no name above its row names.
    let counts_rows = |(at, row): (usize, &Vec<&str>)| row.len() == names.len() + 1 && row[0].parse() == Ok(at + 1);
    if has_header && rows.len() > 1 && rows.iter().enumerate().all(counts_rows) {
        names.insert(0, String::new());
    }
    let least_width = names.iter().rposition(|name| !name.is_empty()).map_or(names.len(), |last| last + 1);
    let heading = |(at, name): (usize, &String)| guess(name, rows.iter().filter_map(|row| row.get(at).copied()));
    let naming = if has_header { Naming::Header } else { Naming::Position };
    let mut header = Header::new(names.iter().enumerate().map(heading).collect(), naming);
    if titles > 0 {
        let (lines, text) = (counted(titles, "line"), quote(filled(&sample[0]).next().unwrap_or_default()));
        header.notes.push(format!("skipped {lines} above the table, from {text} on; --skip-rows overrides that"));
    }
    if let Some(legend) = legend {
        let cells = quote_some(&filled(legend).collect::<Vec<_>>());
        header.notes.push(format!("skipped the row below the header, which seems to hold units or types: {cells}"));
    }
    if !has_header && options.header.is_none() && !hints.headerless {
        header
            .notes
            .push("the first row looks like data, so columns go by position; --header overrides that".to_owned());
    }
    Ok((Layout { first_row, width: names.len(), least_width, names: repeated }, header))
}

/// How many rows stand above the table, and whether the next one is a header.
fn find_start(sample: &[Vec<&str>], options: &ReadOptions, hints: &Hints) -> (usize, bool) {
    let expected: HashSet<String> = hints.names.iter().map(|name| name_key(name)).collect();
    let is_name = |cell: &str| expected.contains(&name_key(cell));
    let is_expected = |row: &[&str]| {
        // Names that are numbers count only if the row has nothing but names, all different.
        let are_all_names = || filled(row).all(is_name) && filled(row).collect::<HashSet<_>>().len() == row.len();
        filled(row).any(|cell| is_name(cell) && !is_quantity(cell)) || row.len() > 1 && are_all_names()
    };
    let below = |row: usize| &sample[row + 1..sample.len().min(row + 1 + WITNESSES)];
    let titles = if options.skip_rows.is_some() { 0 } else { count_titles(sample, is_expected) };
    if options.header == Some(false) || is_expected(&sample[titles]) {
        return (titles, options.header.unwrap_or(true));
    }
    // Whatever stands above a row of words with a name that was asked for is no part of the table.
    let is_header = |&row: &usize| {
        let is_own_name =
            |(at, cell): (usize, &&str)| is_name(cell) && below(row).iter().all(|row| row.get(at) != Some(cell));
        !filled(&sample[row]).any(is_quantity)
            && !below(row).is_empty()
            && sample[row].iter().enumerate().any(is_own_name)
    };
    if let Some(row) = (titles..sample.len().min(50)).find(is_header).filter(|_| options.skip_rows.is_none()) {
        return (row, true);
    }
    let verdict = holds_names(&sample[titles], below(titles));
    let has_header = match hints.headerless {
        true => verdict == Some(true) && !filled(&sample[titles]).any(is_quantity),
        false => verdict != Some(false),
    };
    (titles, options.header.unwrap_or(has_header))
}

/// A column of text, as its first cells show it.
pub(super) fn guess<'a>(name: &str, cells: impl Iterator<Item = &'a str> + Clone) -> Heading {
    let format = NumberFormat::default();
    let clues: Option<Clues> = cells.clone().map(|cell| format.parse(cell).map(|(_, clues)| clues)).sum();
    match clues.filter(|clues| !clues.has(Clues::CODE | Clues::TRUTH)) {
        Some(clues) => Heading { clues, ..Heading::new(name, Storage::LooksNumeric) },
        None => Heading { shortcut: shortcut(cells), ..Heading::new(name, Storage::Text) },
    }
}

/// Timestamps and ids hardly repeat, so a dictionary of them would cost much and save nothing.
fn shortcut<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<Want> {
    let mut filled = cells.filter(|cell| !is_missing_quantity(trim(cell)));
    if filled.clone().all(|cell| parse_iso(cell).is_some()) {
        return Some(Want::IsoDates);
    }
    // Numbers with a unit start with a digit and end with a letter, but so may a long hash.
    let may_be_amount = |cell: &str| cell.len() < 16 && trim(cell).starts_with(|c: char| !c.is_alphabetic());
    let mut seen = HashSet::default();
    let are_codes = filled.all(|cell| seen.insert(cell) && !is_quantity(cell) && !may_be_amount(cell));
    (are_codes && seen.len() >= WITNESSES).then_some(Want::Hashes)
}

/// How many rows stand above the table: titles, dates of export and comments.
fn count_titles(sample: &[Vec<&str>], is_expected: impl Fn(&[&str]) -> bool) -> usize {
    let width = usual_width(sample[sample.len() / 2..].iter().map(Vec::len));
    let is_short = |row: &[&str]| {
        let (count, is_comment) = (filled(row).count(), row[0].starts_with(['#', '%']));
        row.len() != width && (count == 1 || is_comment || 2 * count <= width && !is_expected(row))
    };
    // A spreadsheet pads its titles with empty cells.
    let is_padded = |row: &[&str]| {
        let starts_with_words = filled(row).next().is_some_and(|cell| !is_quantity(cell));
        let is_sparse = if width == 2 { row.last() == Some(&"") } else { 2 * filled(row).count() <= width.min(5) };
        starts_with_words && is_sparse && !(filled(row).count() > 1 && is_expected(row))
    };
    let above = &sample[..if width > 1 { sample.len() - 1 } else { 0 }];
    let titles = above.iter().take_while(|row| is_short(row) || is_padded(row)).count();
    // Above data with no header, a sparse row is more likely data itself.
    let has_names = is_expected(&sample[titles]) || !filled(&sample[titles]).any(is_quantity);
    if has_names { titles } else { above.iter().take_while(|row| is_short(row)).count() }
}

/// Whether `first` holds names, if anything tells.
fn holds_names(first: &[&str], body: &[Vec<&str>]) -> Option<bool> {
    let (mut words_above_numbers, mut recurring, mut novel, mut quantities) = (0, 0, 0, 0);
    for (at, &cell) in first.iter().enumerate().filter(|(_, cell)| !is_missing_quantity(trim(cell))) {
        let below = body.iter().filter_map(|row| row.get(at)).filter(|cell| !is_missing_quantity(trim(cell)));
        if is_quantity(cell) {
            quantities += 1;
        } else if 2 * below.clone().filter(|cell| is_quantity(cell)).count() > below.clone().count() {
            words_above_numbers += 1;
        } else if below.clone().any(|other| fold(other) == fold(cell)) {
            recurring += 1;
        } else if below.count() > 0 {
            novel += 1;
        }
    }
    // As pandas numbers nameless columns, and as years and waves are numbered.
    let numbers: Option<Vec<i64>> = filled(first).filter(|c| is_quantity(c)).map(|cell| cell.parse().ok()).collect();
    let counts_up =
        numbers.is_some_and(|n| n.len() >= 3 && n.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])));
    match () {
        () if recurring > words_above_numbers + novel => Some(false),
        () if words_above_numbers > 0 && recurring == 0 && (quantities < 4 * words_above_numbers || counts_up) => {
            Some(true)
        }
        () if counts_up && recurring == 0 && (novel > 0 || trim(first[0]) == "0") && !body.is_empty() => Some(true),
        () if quantities > words_above_numbers => Some(false),
        () if words_above_numbers > 0 => Some(true),
        () => None,
    }
}
