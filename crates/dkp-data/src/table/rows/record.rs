//! A row of a table, as a reader hands it over.

use chrono::{DateTime, NaiveTime};
use csv::StringRecord;
use std::borrow::Cow;

pub(in crate::table) const MILLISECONDS_A_DAY: f64 = 86_400_000.0;

/// A cell whose file says what it is, so that it needs no parsing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::table) enum Typed {
    /// Finite.
    Number(f64),
    Integer(i64),
    /// Days since the start of 1970.
    Date(f64),
    /// A share of a day.
    Time(f64),
    /// A length of time, in days.
    Span(f64),
}

/// A row's cells, with the line on which it starts.
#[derive(Clone, Debug, Default)]
pub(in crate::table) struct Record {
    /// The text of each cell. That of a typed one is empty, unless the row has been [spelled out](Self::spelled_out).
    pub cells: StringRecord,
    /// It may be shorter than `cells`.
    typed: Vec<Option<Typed>>,
    pub line: usize,
    /// The rows of empty cells just above this one, and the lines there with nothing on them at all.
    pub empty_rows_above: usize,
    pub blank_lines_above: usize,
}

impl Record {
    pub fn of_texts<T: AsRef<str>>(texts: impl IntoIterator<Item = T>, line: usize) -> Self {
        Self { cells: texts.into_iter().collect(), line, ..Self::default() }
    }

    /// Makes it a row with no cells yet.
    pub fn begin(&mut self, line: usize) {
        self.cells.clear();
        self.typed.clear();
        (self.line, self.empty_rows_above, self.blank_lines_above) = (line, 0, 0);
    }

    pub fn push_typed(&mut self, value: Typed) {
        self.typed.resize(self.cells.len(), None);
        self.typed.push(Some(value));
        self.cells.push_field("");
    }

    /// NaN is a missing cell. Infinity becomes text, which is refused where a number is needed.
    pub fn push_number(&mut self, number: f64) {
        match number {
            _ if number.is_finite() => self.push_typed(Typed::Number(number)),
            _ if number.is_nan() => self.cells.push_field(""),
            _ => self.cells.push_field(&number.to_string()),
        }
    }

    pub fn push_boolean(&mut self, truth: bool) {
        self.cells.push_field(if truth { "TRUE" } else { "FALSE" });
    }

    pub fn typed(&self, column: usize) -> Option<Typed> {
        self.typed.get(column).copied().flatten()
    }

    /// A cell as a word or a name.
    pub fn text(&self, column: usize) -> Cow<'_, str> {
        self.typed(column).map_or(Cow::Borrowed(&self.cells[column]), |typed| typed.to_string().into())
    }

    /// The number of cells up to the last that is not empty.
    pub fn filled(&self) -> usize {
        let of_text = self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        of_text.max(self.typed.len())
    }

    /// The same row with text in its typed cells too, from which a table's header and its columns' kinds are worked out.
    pub fn spelled_out(&self) -> Self {
        let spelled = |column: usize| match (self.typed(column), self.text(column)) {
            // With exactly three decimals, a number would not show that its column has decimal points.
            (Some(Typed::Number(_)), text) if text.split_once('.').is_some_and(|(_, rest)| rest.len() == 3) => {
                text + "0"
            }
            (_, text) => text,
        };
        Self { cells: (0..self.cells.len()).map(spelled).collect(), ..self.clone() }
    }
}

impl std::fmt::Display for Typed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let moment = |days: f64| DateTime::from_timestamp_millis((days * MILLISECONDS_A_DAY).round() as i64);
        match *self {
            Self::Number(number) | Self::Span(number) => number.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            Self::Date(days) => match moment(days) {
                Some(moment) if moment.time() == NaiveTime::MIN => moment.date_naive().fmt(f),
                Some(moment) => moment.naive_utc().fmt(f),
                None => days.fmt(f),
            },
            Self::Time(share) => moment(share).unwrap_or_default().time().fmt(f),
        }
    }
}
