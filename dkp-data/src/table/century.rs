//! Gives a century to the years of a column that have only two digits.

use super::cells::Moment;
use chrono::{Datelike, NaiveDate};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// The years on whose century spreadsheets and programming languages agree.
const UNDISPUTED: RangeInclusive<i32> = 1970..=2029;
/// The middle of a column's years is taken to lie in the hundred years from this one. It is fixed, and not today's date,
/// so that a file always reads the same.
const EARLIEST_MIDDLE: i32 = 1936;

/// The years that a column spans. A short year gets the century that puts it nearest to them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Century {
    span: Option<[i32; 2]>,
    /// Whether a model's training rows gave the span, so that no row changes how another is read.
    is_fixed: bool,
}

impl Century {
    /// For a column that begins with these cells.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let short_date = |cell| [false, true].into_iter().find_map(|day_first| Moment::of(cell, day_first)?.short_date);
        Self { span: span_of(cells.filter_map(short_date).map(|date| date.year())), is_fixed: false }
    }

    /// For a column whose training rows span these days since 1970.
    pub fn trained_on(days: [f64; 2]) -> Self {
        let [first, last] = days.map(|days| NaiveDate::from_epoch_days(days as i32).map(|date| date.year()));
        // A stand-in such as 9999-12-31 says nothing of the other dates' century.
        let span = first.zip(last).filter(|(first, last)| last - first < 100);
        Self { span: Some(span.map_or([1970, 2069], Into::into)), is_fixed: true }
    }

    /// The moment's days since 1970.
    pub fn days(&mut self, moment: Moment) -> f64 {
        let Some(date) = moment.short_date else { return moment.days };
        let Some([first, last]) = self.span.or_else(|| span_of([date.year()].into_iter())) else { return moment.days };
        let earlier = 1900 + date.year() % 100;
        let year = if 2 * earlier + 100 > first + last { earlier } else { earlier + 100 };
        if !self.is_fixed {
            self.span = Some([first.min(year), last.max(year)]);
        }
        moment.days + date.with_year(year).map_or(0.0, |moved| (moved - date).num_days() as f64)
    }

    /// Whether it is that of a model's training rows.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    /// The first and the last year, if their century is a guess.
    pub fn doubt(&self) -> Option<[i32; 2]> {
        self.span.filter(|span| !self.is_fixed && !span.iter().all(|year| UNDISPUTED.contains(year)))
    }
}

/// The first and the last of these years, of which only the last two digits count.
///
/// The digits lie on a circle, which is cut in a gap between them: the one after 2029, as spreadsheets do, unless another
/// is over twice as wide.
fn span_of(years: impl Iterator<Item = i32>) -> Option<[i32; 2]> {
    let start = UNDISPUTED.end() + 1 - 100;
    let years = Vec::from_iter(years.map(|year| start + (year - start).rem_euclid(100)).collect::<BTreeSet<_>>());
    let (first, last) = (*years.first()?, *years.last()?);
    let widest = years.windows(2).max_by_key(|pair| pair[1] - pair[0]);
    let span = match widest {
        Some(&[before, after]) if after - before > 2 * (first + 100 - last) => [after, before + 100],
        _ => [first, last],
    };
    let centuries = ((span[0] + span[1]) / 2 - EARLIEST_MIDDLE).div_euclid(100);
    Some(span.map(|year| year - 100 * centuries))
}
