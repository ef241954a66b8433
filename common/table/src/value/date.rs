//! Dates and times as people write them, and the features that they become.

use chrono::{Datelike, Month, NaiveDate};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::text::{is_missing_quantity, trim};
use crate::DateOrder;

const DAY: f64 = 86_400.0;

/// A moment, in seconds since 1970 (UTC where the text gives an offset).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stamp {
    /// Can be read one way only, and may show the order that its column uses.
    Certain(f64, Option<DateOrder>),
    /// Like `01/02/2024`.
    Open { day_first: f64, month_first: f64 },
}

impl Stamp {
    /// `None` if the order is needed and not known.
    pub fn seconds(self, order: Option<DateOrder>) -> Option<f64> {
        match self {
            Self::Certain(seconds, _) => Some(seconds),
            Self::Open { day_first, month_first } => {
                order.map(|order| if order == DateOrder::DayFirst { day_first } else { month_first })
            }
        }
    }

    /// Reads a date, a date and time, or a time of day.
    pub fn parse(text: &str) -> Option<Self> {
        let text = trim(text);
        if let Some(seconds) = parse_iso(text) {
            return Some(Self::Certain(seconds, None));
        }
        if !(4..=48).contains(&text.len()) || !text.is_ascii() {
            return None;
        }
        let clock_start =
            text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (date, time) = match clock_start {
            Some(0) => return Some(Self::Certain(parse_time(text)?, None)),
            Some(start) => (text[..start].strip_suffix([' ', 'T'])?, parse_time(&text[start..])?),
            None => (text, 0.0),
        };
        let mut fields = date.split(['-', '/', '.', ' ', ',']).filter(|field| !field.is_empty());
        let (Some(a), Some(b), Some(c), None) = (fields.next(), fields.next(), fields.next(), fields.next()) else {
            return None;
        };
        let at = |year: &str, month: Option<u32>, day: &str| {
            let year = match (year.len(), digits(year)?) {
                (4, year @ 1..) => year,
                (2, year) => year + if year < 69 { 2000 } else { 1900 },
                _ => return None,
            };
            let date = NaiveDate::from_ymd_opt(year as i32, month?, digits(day).filter(|_| day.len() <= 2)?)?;
            Some(f64::from(date.to_epoch_days()) * DAY + time)
        };
        let named = |name: &str| name.parse::<Month>().ok().map(|month| month.number_from_month());
        let certain = |seconds: Option<f64>| seconds.map(|seconds| Self::Certain(seconds, None));
        match (digits(a), digits(b)) {
            (None, _) => certain(at(c, named(a), b)),
            (_, None) if a.len() == 4 => certain(at(a, named(b), c)),
            (_, None) => certain(at(c, named(b), a)),
            (_, month) if a.len() == 4 && !date.trim_end().contains(' ') => certain(at(a, month, c)),
            // Only day-first countries write points. Short forms are more likely version numbers.
            (_, month) if date.contains('.') => certain(at(c, month, a).filter(|_| date.len() >= 8)),
            _ if !date.contains('/') && (c.len() < 4 || !date.contains('-')) => None,
            (first, second) => match (at(c, second, a), at(c, first, b)) {
                (Some(same), Some(_)) if first == second => Some(Self::Certain(same, None)),
                (Some(day_first), Some(month_first)) => Some(Self::Open { day_first, month_first }),
                (Some(seconds), None) => Some(Self::Certain(seconds, Some(DateOrder::DayFirst))),
                (None, Some(seconds)) => Some(Self::Certain(seconds, Some(DateOrder::MonthFirst))),
                (None, None) => None,
            },
        }
    }
}

/// What a column's cells show about the order of day and month.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct OrderClues {
    day_first: bool,
    month_first: bool,
    /// Whether some value depends on the order.
    pub is_open: bool,
}

impl OrderClues {
    pub fn of(stamp: Stamp) -> Self {
        let shows = |order| matches!(stamp, Stamp::Certain(_, Some(shown)) if shown == order);
        let is_open = matches!(stamp, Stamp::Open { .. });
        Self { day_first: shows(DateOrder::DayFirst), month_first: shows(DateOrder::MonthFirst), is_open }
    }

    /// Whether the cells show both orders.
    pub fn conflict(self) -> bool {
        self.day_first && self.month_first
    }

    /// The order, if the cells agree on one.
    pub fn order(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (true, false) => Some(DateOrder::DayFirst),
            (false, true) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

impl std::iter::Sum for OrderClues {
    fn sum<I: Iterator<Item = Self>>(clues: I) -> Self {
        clues.fold(Self::default(), |all, one| Self {
            day_first: all.day_first || one.day_first,
            month_first: all.month_first || one.month_first,
            is_open: all.is_open || one.is_open,
        })
    }
}

/// What to do when the order of day and month is not known.
pub(crate) const OPEN_ORDER: &str =
    "may have its day or its month first; say which with --dates day-first or --dates month-first";

/// The seconds that a cell spells, NaN if it is missing, or `None` if it is no date or needs an unknown order.
pub(crate) fn seconds(text: &str, order: Option<DateOrder>) -> Option<f64> {
    match Stamp::parse(text) {
        Some(stamp) => stamp.seconds(order),
        None if is_missing_date(text) => Some(f64::NAN),
        None => from_number(trim(text).parse().ok()?),
    }
}

/// A date that was saved as a number. Each way of counting has a range of its own for the years 1970 to 2100.
fn from_number(number: f64) -> Option<f64> {
    /// A spreadsheet's count of days on the first of January 1970.
    const SERIAL_EPOCH: f64 = 25_569.0;
    match number {
        SERIAL_EPOCH..73_050.0 => Some(((number - SERIAL_EPOCH) * DAY).round()),
        19_700_101.0..21_000_101.0 => {
            let digits = number as u32;
            let date = NaiveDate::from_ymd_opt(digits as i32 / 10_000, digits / 100 % 100, digits % 100)?;
            Some(f64::from(date.to_epoch_days()) * DAY)
        }
        1e8..4.1e9 => Some(number),
        1e11..4.1e12 => Some(number / 1e3),
        _ => None,
    }
}

pub(crate) fn is_missing_date(text: &str) -> bool {
    is_missing_quantity(trim(text)) || trim(text).starts_with("0000-00-00")
}

/// The common case: `2024-01-31`, with or without a time behind it.
#[inline]
pub(crate) fn parse_iso(text: &str) -> Option<f64> {
    let pair = |tens: u8, ones: u8| {
        (tens.is_ascii_digit() & ones.is_ascii_digit()).then(|| u32::from(tens & 15) * 10 + u32::from(ones & 15))
    };
    let &[a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] = text.as_bytes() else { return None };
    let year = Some(pair(a, b)? * 100 + pair(c, d)?).filter(|&year| year > 0)?;
    let date = NaiveDate::from_ymd_opt(year as i32, pair(e, f)?, pair(g, h)?)?;
    let time = match *rest {
        [] => 0.0,
        [b' ' | b'T', a, b, b':', c @ ..b'6', d, b':', e @ ..b'6', f, ref zone @ ..] if matches!(zone, [] | [b'Z']) => {
            f64::from(pair(a, b).filter(|&hour| hour < 24)? * 3600 + pair(c, d)? * 60 + pair(e, f)?)
        }
        [b' ' | b'T', ..] => parse_time(text.get(11..).filter(|time| time.is_ascii())?)?,
        _ => return None,
    };
    Some(f64::from(date.to_epoch_days()) * DAY + time)
}

fn digits(text: &str) -> Option<u32> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Reads `13:45`, `1:45:07.25 PM` or `13:45:07+05:30` as seconds after midnight.
fn parse_time(text: &str) -> Option<f64> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len());
    let mut fields = text[..end].splitn(3, ':');
    let (mut hour, minute) = (digits(fields.next()?)?, digits(fields.next().filter(|field| field.len() == 2)?)?);
    let second: f64 = fields.next().map_or(Some(0.0), |field| field.parse().ok())?;
    let mut zone = text[end..].trim_start();
    for (half, shift) in [("am", 0), ("pm", 12)] {
        if zone.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(half)) && hour <= 12 {
            (hour, zone) = (hour % 12 + shift, zone[2..].trim_start());
        }
    }
    let zone = ["UTC", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let offset = match zone.split_at_checked(1) {
        None => 0.0,
        Some((sign @ ("+" | "-"), rest)) => {
            let (hours, minutes) = rest.split_once(':').or_else(|| rest.split_at_checked(2))?;
            let minutes = if minutes.is_empty() { 0 } else { digits(minutes).filter(|&minutes| minutes < 60)? };
            f64::from(digits(hours).filter(|&hours| hours <= 14)? * 60 + minutes)
                * if sign == "+" { 60.0 } else { -60.0 }
        }
        Some(_) => return None,
    };
    (hour < 24 && minute < 60 && second < 61.0).then(|| f64::from(hour * 3600 + minute * 60) + second - offset)
}

/// One feature of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DatePart {
    /// Days since 1970.
    Moment,
    Month,
    Day,
    /// Monday is 1.
    Weekday,
    Hour,
}

impl DatePart {
    pub const ALL: [Self; 5] = [Self::Moment, Self::Month, Self::Day, Self::Weekday, Self::Hour];

    pub fn feature_name(self, column: &str) -> String {
        let suffix = match self {
            Self::Moment => "",
            Self::Month => ".month",
            Self::Day => ".day",
            Self::Weekday => ".weekday",
            Self::Hour => ".hour",
        };
        format!("{column}{suffix}")
    }

    pub fn of_blocks(self, seconds: &[Vec<f64>]) -> Vec<Vec<f32>> {
        seconds.par_iter().map(|block| block.iter().map(|&seconds| self.of(seconds)).collect()).collect()
    }

    #[inline]
    pub fn of(self, seconds: f64) -> f32 {
        // About 200,000 years either way, which the calendar below can count.
        if seconds.is_nan() || seconds.abs() > 6e12 {
            return f32::NAN;
        }
        let whole = seconds as i64 - i64::from((seconds as i64 as f64) > seconds);
        let days = whole.div_euclid(DAY as i64) as i32;
        let date = || NaiveDate::from_epoch_days(days).unwrap_or_default();
        match self {
            Self::Moment => (whole as f64 / DAY) as f32,
            Self::Month => date().month() as f32,
            Self::Day => date().day() as f32,
            // 1970 began on a Thursday.
            Self::Weekday => ((days + 3).rem_euclid(7) + 1) as f32,
            Self::Hour => (whole.rem_euclid(DAY as i64) / 3600) as f32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-01-31 13:45 UTC, a Wednesday.
    const MOMENT: f64 = 1_706_708_700.0;

    #[test]
    fn spellings_of_one_moment_agree() {
        let spellings = [
            "2024-01-31T13:45:00Z",
            "2024-01-31 19:15:00.000+05:30",
            "2024/1/31 08:45 -0500",
            "2024-01-31 13:45:00 UTC",
            "31/01/2024 13:45",
            "1/31/24 1:45 PM",
            "31.01.2024 13:45",
            "31-Jan-24 13:45",
            "January 31, 2024 13:45",
        ];
        for text in spellings {
            assert_eq!(Stamp::parse(text).and_then(|stamp| stamp.seconds(None)), Some(MOMENT), "{text}");
        }
        assert_eq!(DatePart::ALL.map(|part| part.of(MOMENT)), [19_753.572, 1.0, 31.0, 3.0, 13.0]);
    }

    #[test]
    fn a_column_of_dates_may_be_saved_as_numbers() {
        let numbers = ["45322.5729166667", "1706708700", "1706708700000", "20240131", "12"];
        let midnight = MOMENT - 49_500.0;
        assert_eq!(
            numbers.map(|text| seconds(text, None)),
            [Some(MOMENT), Some(MOMENT), Some(MOMENT), Some(midnight), None]
        );
    }

    proptest::proptest! {
        #[test]
        fn parts_agree_with_chrono(seconds in -9_000_000_000..9_000_000_000_i64) {
            let moment = chrono::DateTime::from_timestamp(seconds, 0).unwrap().naive_utc();
            proptest::prop_assert_eq!(parse_iso(&moment.to_string()), Some(seconds as f64));
            let expected = [moment.month(), moment.day(), moment.weekday().number_from_monday(), chrono::Timelike::hour(&moment)];
            proptest::prop_assert_eq!(&DatePart::ALL.map(|part| part.of(seconds as f64 + 0.5))[1..], expected.map(|part| part as f32));
        }
    }

    #[test]
    fn an_open_date_needs_its_order() {
        let stamp = Stamp::parse("01/02/1970").unwrap();
        let orders = [None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];
        assert_eq!(orders.map(|order| stamp.seconds(order)), [None, Some(31.0 * DAY), Some(DAY)]);
    }

    #[test]
    fn other_things_are_not_dates() {
        for text in ["1.2.10", "10-20-30", "2024-02-30", "1 2 2024", "3:1", "30-40", "25:00", "a:b", "20240131"] {
            assert_eq!(Stamp::parse(text), None, "{text}");
        }
    }
}
