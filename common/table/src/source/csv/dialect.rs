//! How a file separates and quotes its cells.

use memchr::{memchr, memchr2, memrchr2};

use super::records::Records;
use crate::source::layout::{is_blank, usual_width};
use crate::value::number::NumberFormat;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quote: u8,
    /// Whether a quote within quotes is written `\"`, as Spark and MySQL do. It may always be doubled.
    pub backslash_escapes: bool,
}

impl Dialect {
    /// The dialect under which the most records of `start` have one width.
    pub fn sniff(start: &str, separator: Option<u8>, expected: Option<u8>) -> Self {
        // On a tie the first wins: a comma may be a decimal mark, and the others rarely stand in a cell.
        let usual = [b'\t', b';', b'|', b',', 1].into_iter().chain(expected.filter(|&byte| byte != b' '));
        let candidates = separator.map_or_else(|| usual.collect(), |separator| vec![separator]);
        let (mut best, mut best_share) = (Self::with(separator.unwrap_or(b','), start), 0.0);
        for candidate in candidates.into_iter().filter(|&candidate| memchr(candidate, start.as_bytes()).is_some()) {
            let dialect = Self::with(candidate, start);
            let share = dialect.regular_share(start, |_| true);
            if share > best_share {
                (best, best_share) = (dialect, share);
            }
        }
        if separator.is_none() && best_share < 0.5 {
            // Words of a single column also have spaces between them, so these need numbers.
            let spaces = Self::with(b' ', start);
            if spaces.regular_share(start, |cell| NumberFormat::default().parse(cell).is_some()) >= 0.5 {
                return spaces;
            }
        }
        best
    }

    fn with(separator: u8, start: &str) -> Self {
        let mark = char::from(separator);
        let quote = if start.contains(&format!("'{mark}'")) && !start.contains('"') { b'\'' } else { b'"' };
        // Before a separator, it may be a path that ends in a backslash.
        let is_escape = |(at, _)| !start[at + 2..].starts_with([mark, '"', '\r', '\n']) && at + 2 < start.len();
        Self { separator, quote, backslash_escapes: start.match_indices("\\\"").any(is_escape) }
    }

    /// The share of records that have the usual width, if that is over one, and a cell that passes `test`.
    fn regular_share(self, start: &str, test: impl Fn(&str) -> bool) -> f64 {
        let records = Records::split(start.to_owned(), self);
        let filled: Vec<_> = (0..records.len()).map(|at| records.record(at)).filter(|r| !is_blank(r.clone())).collect();
        let width = usual_width(filled.iter().map(ExactSizeIterator::len));
        let regular = filled.iter().filter(|&record| width > 1 && record.len() == width && record.clone().any(&test));
        regular.count() as f64 / filled.len().max(1) as f64
    }

    /// Whether `bytes` may stand between a cell's edge and its quote.
    #[inline(always)]
    pub fn is_padding(self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| byte == b' ')
    }

    /// The quote that closes the one at `open`, and whether there are escapes between them.
    #[inline]
    pub fn closing_quote(self, bytes: &[u8], open: usize) -> Option<(usize, bool)> {
        let (mut at, mut has_escapes) = (open + 1, false);
        loop {
            let rest = bytes.get(at..)?;
            at += if self.backslash_escapes { memchr2(self.quote, b'\\', rest) } else { memchr(self.quote, rest) }?;
            if bytes[at] == self.quote && bytes.get(at + 1) != Some(&self.quote) {
                return Some((at, has_escapes));
            }
            (at, has_escapes) = (at + 2, true);
        }
    }

    pub fn unescape(self, quoted: &str, out: &mut String) {
        let (quote, mut chars) = (char::from(self.quote), quoted.chars().peekable());
        while let Some(this) = chars.next() {
            let is_escape = this == quote || this == '\\' && self.backslash_escapes;
            out.push(chars.next_if(|&next| is_escape && (next == quote || next == this)).unwrap_or(this));
        }
    }

    /// The length of the records in `bytes` that are surely whole.
    pub fn last_record_end(self, bytes: &[u8]) -> usize {
        // A last carriage return may be half of a line end.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        // Stretches outside quotes.
        let (mut stretches, mut from, mut at) = (Vec::new(), 0, 0);
        let end = loop {
            let Some(open) = memchr(self.quote, &bytes[at..]).map(|found| at + found) else { break bytes.len() };
            let before = bytes[..open].iter().rfind(|&&byte| byte != b' ' || byte == self.separator);
            at = open + 1;
            if before.is_none_or(|&byte| byte == self.separator || byte == b'\n' || byte == b'\r') {
                let Some((close, _)) = self.closing_quote(bytes, open) else { break open };
                stretches.push(from..open);
                (from, at) = (close + 1, close + 1);
            }
        };
        stretches.push(from..end);
        let line_end =
            |stretch: std::ops::Range<usize>| Some(stretch.start + memrchr2(b'\n', b'\r', &bytes[stretch])? + 1);
        stretches.into_iter().rev().find_map(line_end).unwrap_or(0)
    }
}
