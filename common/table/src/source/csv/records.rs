//! Splits text into records and cells.

use fearless_simd::{dispatch, prelude::*, u8x64};
use rarebag_numeric::simd::level;

use super::dialect::Dialect;

/// Where a cell's text starts and ends.
type Span = [u32; 2];

/// The records of a block. A blank line is a record of one empty cell.
#[derive(Debug, Default)]
pub(super) struct Records {
    /// The block, and after it the cells that had to be unescaped.
    text: String,
    cells: Vec<Span>,
    /// Each record's first cell and first byte, and then the ends of both.
    starts: Vec<[u32; 2]>,
    /// Where a quoted cell that never ends begins. Its record is left out.
    pub open_quote: Option<usize>,
}

impl Records {
    pub fn split(text: String, dialect: Dialect) -> Self {
        let mut records = Self { cells: Vec::with_capacity(text.len() / 6), starts: vec![[0, 0]], ..Self::default() };
        let mut unescaped = String::new();
        dispatch!(level(), simd => records.fill(Marks::new(simd, text.as_bytes(), dialect), &text, &mut unescaped));
        records.text = text + &unescaped;
        records
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, mut marks: Marks<S>, text: &str, unescaped: &mut String) {
        let (bytes, dialect) = (text.as_bytes(), marks.dialect);
        let mut start = 0;
        while start < bytes.len() {
            let first_cell = self.cells.len();
            loop {
                let mut end = marks.next();
                let mut span = [start as u32, end as u32];
                if bytes.get(end) == Some(&dialect.quote) {
                    let open = end;
                    let mut closed = None;
                    if dialect.is_padding(&bytes[start..open]) {
                        closed = dialect.closing_quote(bytes, open);
                        let Some((close, _)) = closed else {
                            self.open_quote = Some(open);
                            return;
                        };
                        marks.seek(close + 1);
                    }
                    while bytes.get(end) == Some(&dialect.quote) {
                        end = marks.next();
                    }
                    span = match closed.filter(|&(close, _)| dialect.is_padding(&bytes[close + 1..end])) {
                        Some((close, false)) => [open as u32 + 1, close as u32],
                        Some((close, true)) => {
                            let from = text.len() + unescaped.len();
                            dialect.unescape(&text[open + 1..close], unescaped);
                            [from as u32, (text.len() + unescaped.len()) as u32]
                        }
                        // Quotes within a cell are part of its text.
                        None => [start as u32, end as u32],
                    };
                }
                // A run of spaces is one separator.
                if dialect.separator != b' ' || start < end {
                    self.cells.push(span);
                }
                start = end + 1;
                match bytes.get(end) {
                    Some(&byte) if byte == dialect.separator => continue,
                    Some(b'\r') if bytes.get(start) == Some(&b'\n') => start = marks.next() + 1,
                    _ => {}
                }
                break;
            }
            if self.cells.len() == first_cell {
                self.cells.push([0, 0]);
            }
            self.starts.push([self.cells.len() as u32, start.min(bytes.len()) as u32]);
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The numbers of a record's cells.
    pub fn cells_of(&self, record: usize) -> std::ops::Range<usize> {
        self.starts[record][0] as usize..self.starts[record + 1][0] as usize
    }

    /// The byte at which a record starts.
    pub fn offset(&self, record: usize) -> usize {
        self.starts[record][1] as usize
    }

    /// A record as it is written.
    pub fn source(&self, record: usize) -> &str {
        &self.text[self.offset(record)..self.offset(record + 1)]
    }

    #[inline(always)]
    pub fn cell(&self, cell: usize) -> &str {
        let [start, end] = self.cells[cell];
        &self.text[start as usize..end as usize]
    }

    pub fn record(&self, record: usize) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.cells_of(record).map(|cell| self.cell(cell))
    }
}

/// Finds separators, quotes and line ends, 64 bytes at a time.
struct Marks<'a, S> {
    simd: S,
    bytes: &'a [u8],
    dialect: Dialect,
    /// Bit `i` stands for the byte at `base + i`.
    found: u64,
    base: usize,
}

impl<'a, S: Simd> Marks<'a, S> {
    #[inline(always)]
    fn new(simd: S, bytes: &'a [u8], dialect: Dialect) -> Self {
        let mut marks = Self { simd, bytes, dialect, found: 0, base: 0 };
        marks.load(0);
        marks
    }

    #[inline(always)]
    fn load(&mut self, base: usize) {
        let rest = self.bytes.get(base..).unwrap_or_default();
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            // The end of the text reads as a line end.
            let mut padded = [b'\n'; 64];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        let window = u8x64::load_array(self.simd, window);
        let ends = window.simd_eq(b'\n') | window.simd_eq(b'\r');
        let found = ends | window.simd_eq(self.dialect.separator) | window.simd_eq(self.dialect.quote);
        (self.base, self.found) = (base, found.to_bitmask());
    }

    /// The place of the next mark, or the length of the text.
    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.found == 0 {
            self.load(self.base + 64);
        }
        let at = self.base + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        at
    }

    /// Passes over the marks before `at`.
    #[inline(always)]
    fn seek(&mut self, at: usize) {
        if at - self.base < 64 { self.found &= u64::MAX << (at - self.base) } else { self.load(at) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const COMMAS: Dialect = Dialect { separator: b',', quote: b'"', backslash_escapes: false };

    fn split(text: &str, dialect: Dialect) -> Vec<Vec<String>> {
        let records = Records::split(text.to_owned(), dialect);
        (0..records.len()).map(|record| records.record(record).map(String::from).collect()).collect()
    }

    #[test]
    fn loose_quotes_are_text() {
        assert_eq!(split("5\" disk, \"a,b\" ,\"big\" one,", COMMAS), [["5\" disk", "a,b", "\"big\" one", ""]]);
    }

    proptest! {
        #[test]
        fn reads_what_the_csv_crate_writes(table in vec(vec("[a,\"\n\r é]{0,30}", 2..5), 0..8), crlf: bool) {
            let end = if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
            let mut writer = csv::WriterBuilder::new().flexible(true).terminator(end).from_writer(Vec::new());
            table.iter().try_for_each(|record| writer.write_record(record)).unwrap();
            prop_assert_eq!(split(std::str::from_utf8(&writer.into_inner().unwrap()).unwrap(), COMMAS), table);
        }

        #[test]
        fn a_cut_between_blocks_changes_no_record(
            text in "[a,\"\\\\\n\r é]{0,150}",
            seen in 0..150_usize,
            separator in prop_oneof![Just(b','), Just(b' ')],
            backslash_escapes: bool,
        ) {
            let dialect = Dialect { separator, backslash_escapes, ..COMMAS };
            let (before, after) = text.split_at(dialect.last_record_end(&text.as_bytes()[..seen.min(text.len())]));
            prop_assert_eq!([split(before, dialect), split(after, dialect)].concat(), split(&text, dialect));
        }
    }
}
