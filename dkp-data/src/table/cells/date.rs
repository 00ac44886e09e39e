//! Dates and times as people and spreadsheets write them: a day, then perhaps a time, then perhaps a zone.

use chrono::format::{Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime, Timelike};

const LONGEST: usize = 48;
const SECONDS_A_DAY: f64 = 86_400.0;

/// Years of two digits come first, since `%Y` would take them as they are. A space also matches none, as in `31JAN2024`.
const UNAMBIGUOUS: [&str; 19] = [
    "%d-%B-%y",
    "%d %B %y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d-%B-%Y",
    "%d %B %Y",
    "%d %B, %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
    "%d/%B/%y",
    "%d/%B/%Y",
    "%d. %B %Y",
    "%B-%d-%Y",
    "%Y-%B-%d",
    "%Y %B %d",
    "%Y年%m月%d日",
];
const DAY_FIRST: [&str; 6] = ["%d/%m/%y", "%d-%m-%y", "%d.%m.%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"];
/// Nobody puts the month first between points.
const MONTH_FIRST: [&str; 6] = ["%m/%d/%y", "%m-%d-%y", "%d.%m.%y", "%m/%d/%Y", "%m-%d-%Y", "%d.%m.%Y"];
/// Months and quarters, which stand for their first day. Those in digits alone must have all six, as `1/2000` has not.
const NAMED_PERIODS: [&str; 11] =
    ["%B-%y", "%B-%Y", "%B %Y", "%B, %Y", "%B/%Y", "%Y-%B", "%Y %B", "%Y Q%q", "%Y-Q%q", "Q%q %Y", "Q%q-%Y"];
const NUMBERED_MONTHS: [&str; 3] = ["%Y-%m", "%m/%Y", "%m-%Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];
const UNIVERSAL_ZONES: [&str; 3] = ["UTC", "GMT", "Z"];

/// What a cell says of time.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct Moment {
    /// Days since the start of 1970, in UTC if the cell has a zone. A time with no date is a share of a day.
    pub days: f64,
    /// How far its local clock is ahead of UTC, in days.
    pub offset: f64,
    /// The date, if its year has only two digits. It is then taken to lie from 1970 to 2069.
    pub short_date: Option<NaiveDate>,
}

impl Moment {
    pub fn of(cell: &str, day_first: bool) -> Option<Self> {
        if cell.len() > LONGEST || cell.len() < 4 || !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let in_full = |days| Self { days, offset: 0.0, short_date: None };
        if let Ok(moment) = cell.parse::<DateTime<FixedOffset>>() {
            let offset = f64::from(moment.offset().local_minus_utc()) / SECONDS_A_DAY;
            return Some(Self { offset, ..in_full(moment.timestamp_millis() as f64 / 1e3 / SECONDS_A_DAY) });
        }
        let mut formats = UNAMBIGUOUS.iter().chain(if day_first { &DAY_FIRST } else { &MONTH_FIRST });
        formats
            .find_map(|format| Self::of_day(cell, format))
            .or_else(|| time(cell).map(in_full))
            .or_else(|| duration(cell).map(in_full))
            .or_else(|| Self::of_named_period(cell))
            .or_else(|| NUMBERED_MONTHS.iter().filter(|_| cell.len() == 7).find_map(|form| Self::of_period(cell, form)))
    }

    /// Whether a cell names UTC as its zone, and so says nothing of any local clock.
    pub fn is_universal(cell: &str) -> bool {
        UNIVERSAL_ZONES.iter().any(|name| cell.ends_with(name))
    }

    pub(super) fn of_named_period(cell: &str) -> Option<Self> {
        NAMED_PERIODS.iter().find_map(|format| Self::of_period(cell, format))
    }

    fn of_day(cell: &str, format: &str) -> Option<Self> {
        let mut parts = Parsed::new();
        let rest = parse_and_remainder(&mut parts, cell, StrftimeItems::new(format)).ok()?;
        let (share, offset) =
            if rest.is_empty() { (0.0, 0.0) } else { zoned_time(rest.strip_prefix([' ', 'T', ',', ':'])?.trim())? };
        Some(Self { offset, ..Self::of_parts(&parts, share - offset)? })
    }

    fn of_period(cell: &str, format: &str) -> Option<Self> {
        let mut parts = Parsed::new();
        parse(&mut parts, cell, StrftimeItems::new(format)).ok()?;
        if let Some(quarter) = parts.quarter() {
            parts.set_month(i64::from(3 * quarter - 2)).ok()?;
        }
        parts.set_day(1).ok()?;
        Self::of_parts(&parts, 0.0)
    }

    fn of_parts(parts: &Parsed, share_of_day: f64) -> Option<Self> {
        let date = parts.to_naive_date().ok().filter(|date| (1000..=9999).contains(&date.year()))?;
        let short_date = parts.year().is_none().then_some(date);
        Some(Self { days: f64::from(date.to_epoch_days()) + share_of_day, offset: 0.0, short_date })
    }
}

/// A time of day, as a share of the day.
fn time(text: &str) -> Option<f64> {
    if text == "24:00" || text == "24:00:00" {
        return Some(1.0);
    }
    let time = TIMES.iter().find_map(|format| NaiveTime::parse_from_str(text, format).ok())?;
    Some((f64::from(time.num_seconds_from_midnight()) + 1e-9 * f64::from(time.nanosecond())) / SECONDS_A_DAY)
}

/// A local [`time`] and its offset, for one that may end in a zone such as `+01`, `-05:30`, `Z` or `UTC`.
fn zoned_time(text: &str) -> Option<(f64, f64)> {
    fn unnamed(text: &str) -> &str {
        UNIVERSAL_ZONES.iter().find_map(|name| text.strip_suffix(name)).unwrap_or(text).trim_end()
    }
    let Some(sign) = text.find(['+', '-']) else { return Some((time(unnamed(text))?, 0.0)) };
    let mut zone = Parsed::new();
    parse(&mut zone, unnamed(&text[sign..]), StrftimeItems::new("%#z")).ok()?;
    Some((time(unnamed(&text[..sign]))?, f64::from(zone.offset()?) / SECONDS_A_DAY))
}

/// A length of time, in days: `36:30:00`, `1:05.3` in minutes and seconds, or `2 days 12:00:00`. Two plain numbers with a
/// colon between them, such as `50:50`, are more often a ratio.
fn duration(text: &str) -> Option<f64> {
    if let Some((days, rest)) = text.split_once(" day") {
        let rest = rest.trim_start_matches(['s', ',', ' ', '+']);
        return Some(f64::from(days.parse::<i32>().ok()?) + time(rest)?);
    }
    let (first, rest) = text.split_once(':')?;
    let first = f64::from(first.parse::<u32>().ok()?);
    match rest.contains(':') {
        true => Some(first / 24.0 + time(&format!("0:{rest}"))?),
        false if rest.find('.') == Some(2) => Some(first / (24.0 * 60.0) + time(&format!("0:0:{rest}"))?),
        false => None,
    }
}
