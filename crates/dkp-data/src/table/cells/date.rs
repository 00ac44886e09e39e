//! Dates and times as people and spreadsheets write them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};

const LONGEST: usize = 48;
const SECONDS_A_DAY: f64 = 86_400.0;

/// Years of two digits come first, since `%Y` would take them as they are.
const UNAMBIGUOUS: [&str; 12] = [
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
];
const DAY_FIRST: [&str; 6] = ["%d/%m/%y", "%d-%m-%y", "%d.%m.%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"];
/// Nobody puts the month first between points.
const MONTH_FIRST: [&str; 6] = ["%m/%d/%y", "%m-%d-%y", "%d.%m.%y", "%m/%d/%Y", "%m-%d-%Y", "%d.%m.%Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// Days since the start of 1970, in UTC if the cell has an offset. A time with no date is a share of a day.
pub(super) fn read(cell: &str, day_first: bool) -> Option<f64> {
    if cell.len() > LONGEST || cell.len() < 4 || !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Ok(moment) = cell.parse::<DateTime<chrono::FixedOffset>>() {
        return Some(moment.timestamp_millis() as f64 / 1e3 / SECONDS_A_DAY);
    }
    let with_time = |format: &&str| {
        let (date, rest) = NaiveDate::parse_and_remainder(cell, format)
            .ok()
            .filter(|(date, _)| (1000..=9999).contains(&date.year()))?;
        let time = if rest.is_empty() { 0.0 } else { share_of_day(rest.strip_prefix([' ', 'T', ','])?.trim())? };
        Some(f64::from(date.to_epoch_days()) + time)
    };
    let month = || {
        NaiveDate::parse_from_str(&format!("{cell}-01"), "%Y-%m-%d")
            .ok()
            .filter(|_| cell.len() == 7 && cell.as_bytes()[4] == b'-')
    };
    let mut formats = UNAMBIGUOUS.iter().chain(if day_first { &DAY_FIRST } else { &MONTH_FIRST });
    formats
        .find_map(with_time)
        .or_else(|| share_of_day(cell))
        .or_else(|| month().map(|date| date.to_epoch_days().into()))
}

fn share_of_day(text: &str) -> Option<f64> {
    let time = TIMES.iter().find_map(|format| NaiveTime::parse_from_str(text, format).ok())?;
    Some((f64::from(time.num_seconds_from_midnight()) + 1e-9 * f64::from(time.nanosecond())) / SECONDS_A_DAY)
}
