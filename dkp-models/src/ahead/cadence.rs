//! How the times of a series follow each other.

use crate::digits::tidy;
use chrono::{DateTime, Datelike, Months, NaiveDate};

/// With this many dates and none at a weekend, a daily series is taken to skip weekends.
const FEWEST_WORKING_DAYS: usize = 10;
/// The start of 1970 was this many days after a Monday.
const FIRST_WEEKDAY: f64 = 3.0;

/// Times are numbers, and dates are days since the start of 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cadence {
    Every(f64),
    /// Every so many calendar months, on one day of the month or on its last.
    Months {
        count: u32,
        day: u32,
    },
    WorkingDays,
}

impl Cadence {
    /// That of some series, whose times are each in order and all different. Its step is the commonest one.
    pub fn of(series: &[Vec<f64>], are_dates: bool) -> Option<Self> {
        let times = || series.iter().flatten().copied();
        let step = commonest_step(series, |time| time)?;
        let dates = times().map(date).collect::<Option<Vec<_>>>().filter(|_| are_dates).unwrap_or_default();
        let day = dates.iter().map(Datelike::day).max().unwrap_or(0);
        let is_on = |day: u32| dates.iter().all(|date| date.day() == day.min(date.num_days_in_month().into()));
        if let Some(day) = [day, 31].into_iter().find(|&day| !dates.is_empty() && step >= 28.0 && is_on(day)) {
            let month = |time: f64| date(time).map_or(0, |date| 12 * date.year() + date.month() as i32).into();
            return Some(Self::Months { count: commonest_step(series, month)? as u32, day });
        }
        let skips_weekends = step == 1.0 && dates.len() >= FEWEST_WORKING_DAYS && !times().any(is_weekend);
        let has_passed_one =
            series.iter().any(|own| own.last().zip(own.first()).is_some_and(|(last, first)| last - first >= 7.0));
        Some(if skips_weekends && has_passed_one { Self::WorkingDays } else { Self::Every(step) })
    }

    /// The `count` times that follow `last`.
    pub fn after(self, last: f64, count: usize) -> Vec<f64> {
        let steps = (1..).map(f64::from);
        match self {
            Self::Every(step) => steps.take(count).map(|steps| tidy(last + step * steps)).collect(),
            Self::WorkingDays => steps.map(|days| last + days).filter(|&time| !is_weekend(time)).take(count).collect(),
            Self::Months { count: months, day } => {
                let later = |steps: u32| {
                    let from = date(last)?;
                    let month = from.with_day(1)?.checked_add_months(Months::new(steps.checked_mul(months)?))?;
                    Some(last + (month.with_day(day.min(month.num_days_in_month().into()))? - from).num_days() as f64)
                };
                (1..).take(count).map_while(later).collect()
            }
        }
    }
}

/// The commonest difference between neighbours in a `measure` of the times, or the middle one if none comes twice.
fn commonest_step(series: &[Vec<f64>], measure: impl Fn(f64) -> f64) -> Option<f64> {
    let mut steps =
        Vec::from_iter(series.iter().flat_map(|own| own.windows(2)).map(|pair| measure(pair[1]) - measure(pair[0])));
    steps.sort_by(f64::total_cmp);
    let commonest = steps.chunk_by(|a, b| b - a <= 1e-4 * b).rev().max_by_key(|alike| alike.len())?;
    Some(if commonest.len() > 1 {
        commonest.iter().sum::<f64>() / commonest.len() as f64
    } else {
        steps[(steps.len() - 1) / 2]
    })
}

fn date(days: f64) -> Option<NaiveDate> {
    Some(DateTime::from_timestamp((days * 86_400.0).round() as i64, 0)?.date_naive())
}

fn is_weekend(days: f64) -> bool {
    (days + FIRST_WEEKDAY).rem_euclid(7.0) >= 5.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(dates: &[&str], count: usize) -> Vec<String> {
        let days = |text: &&str| (text.parse::<NaiveDate>().unwrap() - NaiveDate::default()).num_days() as f64;
        let times = Vec::from_iter(dates.iter().map(days));
        let later = Cadence::of(std::slice::from_ref(&times), true).unwrap().after(times[times.len() - 1], count);
        later.into_iter().map(|time| date(time).unwrap().to_string()).collect()
    }

    #[test]
    fn dates_follow_the_calendar() {
        assert_eq!(next(&["2023-11-30", "2023-12-31", "2024-01-31"], 2), ["2024-02-29", "2024-03-31"]);
        assert_eq!(next(&["2023-01-15", "2023-04-15", "2023-10-15", "2024-01-15"], 2), ["2024-04-15", "2024-07-15"]);
        assert_eq!(next(&["2022-01-01", "2023-01-01", "2024-01-01"], 1), ["2025-01-01"]);
        assert_eq!(next(&["2024-01-01", "2024-01-29", "2024-02-26"], 1), ["2024-03-25"]);
        let working = Vec::from_iter([1, 2, 3, 4, 5, 8, 9, 10, 11, 12].map(|day| format!("2024-01-{day:02}")));
        assert_eq!(next(&Vec::from_iter(working.iter().map(String::as_str)), 1), ["2024-01-15"]);
    }
}
