//! Numbers as people and spreadsheets write them.

use serde::{Deserialize, Serialize};

use super::text::{is_missing_quantity, normalize, trim};
use crate::Decimal;

/// What the cells seen so far show about how a column is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clues(u8);

impl Clues {
    pub const NONE: Self = Self(0);
    /// A number that only makes sense with a decimal point.
    pub const POINT: Self = Self(1);
    /// A number that only makes sense with a decimal comma.
    pub const COMMA: Self = Self(2);
    /// A number like `1.234`.
    pub const OPEN_POINT: Self = Self(4);
    /// A number like `1,234`.
    pub const OPEN_COMMA: Self = Self(8);
    /// Digits behind a leading zero.
    pub const CODE: Self = Self(16);
    /// `true` or `false`, read as 1 or 0.
    pub const TRUTH: Self = Self(32);

    pub fn has(self, clue: Self) -> bool {
        self.0 & clue.0 != 0
    }

    /// Whether some value depends on the decimal mark that was assumed.
    pub fn is_open(self) -> bool {
        self.has(Self::OPEN_POINT | Self::OPEN_COMMA)
    }

    /// Whether any number had a point or a comma in it.
    pub fn has_marks(self) -> bool {
        self.is_open() || self.has(Self::POINT | Self::COMMA)
    }

    /// The decimal mark, if the cells agree on one.
    pub fn decimal(self) -> Option<Decimal> {
        match (self.has(Self::POINT), self.has(Self::COMMA)) {
            (true, false) => Some(Decimal::Point),
            (false, true) => Some(Decimal::Comma),
            _ => None,
        }
    }

    /// The mark by which to read a column, given the clues of its whole table and the byte between the file's cells.
    /// `None` if some value depends on it and nothing tells.
    pub fn settle(self, table: Self, separator: Option<u8>) -> Option<Decimal> {
        if self.is_open() && self.has(Self::POINT) && self.has(Self::COMMA) {
            return None;
        }
        let point_is_usual = match separator {
            Some(b',') => true,
            Some(b';') => !self.is_open(),
            _ => !self.has(Self::OPEN_COMMA),
        };
        self.decimal().or(table.decimal()).or(point_is_usual.then_some(Decimal::Point))
    }
}

impl std::iter::Sum for Clues {
    fn sum<I: Iterator<Item = Self>>(clues: I) -> Self {
        clues.fold(Self::NONE, |all, clue| all | clue)
    }
}

/// What to do when [`Clues::settle`] cannot tell.
pub(crate) const OPEN_DECIMAL: &str =
    "may have thousands or a fraction; name the decimal mark with --decimal point or --decimal comma";

impl std::ops::BitOr for Clues {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How a column's numbers are written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NumberFormat {
    /// Settles `1,234`. A number that can be read only one way is read that way.
    pub decimal: Decimal,
    /// What stands behind the numbers, such as `kg`.
    pub unit: Option<String>,
    /// Whether a cell that is no number counts as missing, as some did in training.
    pub allows_strays: bool,
}

impl NumberFormat {
    pub fn with(decimal: Decimal) -> Self {
        Self { decimal, ..Self::default() }
    }

    /// The value of a cell, NaN if it is missing, or `None` if it is no number.
    #[inline(always)]
    pub fn parse(&self, text: &str) -> Option<(f64, Clues)> {
        parse_plain(text.as_bytes(), self.decimal).or_else(|| self.parse_decorated(text))
    }

    /// The value of a cell, or NaN.
    pub fn value(&self, text: &str) -> f64 {
        self.parse(text).map_or(f64::NAN, |(value, _)| value)
    }

    #[inline(never)]
    fn parse_decorated(&self, text: &str) -> Option<(f64, Clues)> {
        let text = trim(text);
        if let Some(parsed) = parse_plain(text.as_bytes(), self.decimal) {
            return Some(parsed);
        }
        if is_missing_quantity(text) {
            return Some((f64::NAN, Clues::NONE));
        }
        let bare = self.unit.as_deref().and_then(|unit| text.strip_suffix(unit)).unwrap_or(text);
        let parsed = parse_signed(&normalize(bare), self.decimal);
        let truth = || ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        parsed.or_else(|| truth().map(|value| (value as f64, Clues::TRUTH)))
    }
}

/// A feature's value: what a 32-bit float cannot hold is missing, and there is one zero and one NaN.
#[inline(always)]
pub(crate) fn narrow(value: f64) -> f32 {
    let value = value as f32 + 0.0;
    if value.is_finite() { value } else { f32::NAN }
}

/// The common case, `-123.45`, in one pass. Up to 15 digits and a power of ten are exact, so their quotient is
/// correctly rounded.
#[inline(always)]
fn parse_plain(text: &[u8], decimal: Decimal) -> Option<(f64, Clues)> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let (mark, certain, open) = match decimal {
        Decimal::Point => (b'.', Clues::POINT, Clues::OPEN_POINT),
        Decimal::Comma => (b',', Clues::COMMA, Clues::OPEN_COMMA),
    };
    let Some(&first) = text.first() else { return Some((f64::NAN, Clues::NONE)) };
    let negative = first == b'-';
    let digits = &text[usize::from(negative)..];
    if digits.len() > 15 {
        return parse_long(text, mark, certain);
    }
    let (mut mantissa, mut whole) = (0_i64, digits.len());
    for (at, &byte) in digits.iter().enumerate() {
        if byte.is_ascii_digit() {
            mantissa = mantissa * 10 + i64::from(byte - b'0');
        } else if byte == mark && whole == digits.len() {
            whole = at;
        } else {
            return if byte | 32 == b'e' { parse_long(text, mark, certain) } else { None };
        }
    }
    if whole == 0 {
        return None;
    }
    let places = (digits.len() - whole).saturating_sub(1);
    let clues = match places {
        0 if first == b'0' && whole > 1 => Clues::CODE,
        0 => Clues::NONE,
        3 if whole <= 3 && digits[0] != b'0' => open,
        _ => certain,
    };
    let magnitude = mantissa as f64 / POWERS[places];
    Some((f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63), clues))
}

/// A number with many digits or an exponent, and no thousands. Its `mark` is the clue `certain`.
#[inline(never)]
fn parse_long(text: &[u8], mark: u8, certain: Clues) -> Option<(f64, Clues)> {
    let Some(at) = text.iter().position(|&byte| byte == b'.' || byte == b',') else {
        return fast_float2::parse(text).ok().filter(|_| text[0] != b'0').map(|value| (value, Clues::NONE));
    };
    let value = match text[at] {
        other if other != mark => return None,
        b'.' => fast_float2::parse(text),
        _ => fast_float2::parse([&text[..at], b".", &text[at + 1..]].concat()),
    };
    value.ok().map(|value| (value, certain))
}

/// Takes off signs, accountants' brackets, currency symbols and per cent.
fn parse_signed(text: &str, decimal: Decimal) -> Option<(f64, Clues)> {
    fn bare(text: &str) -> &str {
        text.trim_matches([' ', '$', '€', '£', '¥', '₹', '₩', '₽'])
    }
    const MINUS: [char; 3] = ['-', '−', '–'];
    let text = bare(text);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negated = bracketed.or_else(|| text.strip_prefix(MINUS)).or_else(|| text.strip_suffix(MINUS));
    let text = bare(negated.or_else(|| text.strip_prefix('+')).unwrap_or(text));
    let (digits, exponent) = match (text.strip_suffix('%'), text.split_once(['e', 'E'])) {
        (Some(digits), _) => (digits.trim_end(), Some(-2)),
        (None, Some((digits, exponent))) => (digits, Some(exponent.parse::<i16>().ok()?)),
        (None, None) => (text, None),
    };
    let read = |decimal| ungroup(digits, decimal, exponent.unwrap_or(0));
    let (value, clues) = match (read(Decimal::Point), read(Decimal::Comma)) {
        (Some(point), Some(comma)) if point == comma => {
            let is_code = digits.len() > 1 && digits.starts_with('0') && digits.bytes().all(|b| b.is_ascii_digit());
            (point, if is_code { Clues::CODE } else { Clues::NONE })
        }
        // Nobody groups thousands before an exponent.
        (Some(point), Some(_)) if exponent.is_some() && digits.contains('.') => (point, Clues::POINT),
        (Some(_), Some(comma)) if exponent.is_some() => (comma, Clues::COMMA),
        (Some(point), Some(comma)) => (
            if decimal == Decimal::Point { point } else { comma },
            if digits.contains(',') { Clues::OPEN_COMMA } else { Clues::OPEN_POINT },
        ),
        (Some(point), None) => (point, Clues::POINT),
        (None, Some(comma)) => (comma, Clues::COMMA),
        (None, None) => return None,
    };
    Some((if negated.is_some() { -value } else { value }, clues))
}

/// Reads unsigned digits that may be grouped in threes, or in the Indian way.
fn ungroup(text: &str, decimal: Decimal, exponent: i16) -> Option<f64> {
    let (mark, separator) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if whole.len() + fraction.len() == 0 || !is_digits(fraction) {
        return None;
    }
    let groups: Vec<&str> = whole.split([separator, ' ', '\'', '’']).collect();
    if let [first, middle @ .., last] = groups.as_slice() {
        let middle_is = |length| middle.iter().all(|group| group.len() == length);
        let regular = middle_is(3) || middle_is(2) && whole.contains(',');
        if !(regular && (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3) {
            return None;
        }
    }
    let whole = Some(groups.concat()).filter(|whole| is_digits(whole))?;
    format!("0{whole}.{fraction}0e{exponent}").parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str, decimal: Decimal) -> Option<f64> {
        NumberFormat::with(decimal).parse(text).map(|(value, _)| value)
    }

    #[test]
    fn plain_spellings_need_no_decimal_mark() {
        let spellings = [
            "-1234.5",
            " -1,234.50 ",
            "-1.234,5",
            "-1\u{a0}234,5",
            "−1'234.5",
            "(1234.5)",
            "1234,5-",
            "-$1,234.5",
            "-1234,50 €",
            "-1.2345E+3",
            "-1,2345e3",
            "-123450%",
            "-１２３４.５",
        ];
        for text in spellings {
            assert_eq!([value(text, Decimal::Point), value(text, Decimal::Comma)], [Some(-1234.5); 2], "{text}");
        }
    }

    #[test]
    fn the_mark_settles_open_numbers() {
        assert_eq!([value("1,234", Decimal::Point), value("1,234", Decimal::Comma)], [Some(1234.0), Some(1.234)]);
        assert_eq!([value("1.234", Decimal::Point), value("1.234", Decimal::Comma)], [Some(1.234), Some(1234.0)]);
        assert_eq!(value("0,234", Decimal::Point), Some(0.234));
    }

    #[test]
    fn other_things_are_not_numbers() {
        for text in ["1.2.3", "10.0.0.1", "1-2", "12 34", "e5", "$", "1e", "--1", "2024-01-31", "#DIV/0!", "1,2,3"] {
            assert_eq!(value(text, Decimal::Point), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn agrees_with_the_standard_parser(text in "-?[0-9]{1,12}(\\.[0-9]{1,12})?(e-?[0-9]{1,2})?") {
            prop_assert_eq!(value(&text, Decimal::Point), text.parse().ok());
            prop_assert_eq!(value(&text.replace('.', ","), Decimal::Comma), text.parse().ok());
        }

        #[test]
        fn the_fast_path_gives_the_slow_path_s_clues(text in "-?[0-9]{1,5}(\\.[0-9]{1,5})?") {
            let marks = |parsed: Option<(f64, Clues)>| parsed.map(|(value, clues)| (value, clues.0 & 15));
            let fast = marks(parse_plain(text.as_bytes(), Decimal::Point));
            prop_assume!(fast.is_some_and(|(value, _)| value != 0.0));
            prop_assert_eq!(fast, marks(parse_signed(&text, Decimal::Point)));
        }
    }
}
