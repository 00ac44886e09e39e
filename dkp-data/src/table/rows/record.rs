//! A row of a table, as a reader hands it over.

use super::text::trimmed;
use crate::KeptCell;
use crate::result_cell::StoredColumn;
use chrono::{DateTime, NaiveTime, TimeDelta};
use csv::StringRecord;
use npyz::half::f16;
use std::borrow::Cow;
use std::sync::Arc;

pub(in crate::table) const MILLISECONDS_A_DAY: f64 = 86_400_000.0;

/// A cell whose file says what it is, so that it needs no parsing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::table) enum Typed {
    /// Finite, once it is in a record.
    Number(f64),
    /// Numbers of less precision, which are spelled with no more digits than they have.
    Single(f32),
    Half(f16),
    Integer(i64),
    Unsigned(u64),
    /// Days since the start of 1970.
    Date(f64),
    /// What a clock or a stopwatch shows, as a share of a day. It is one at 24:00.
    Time(f64),
    /// A length of time, in days.
    Span(f64),
}

impl Typed {
    /// Its value, unless it is a date or a time.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Single(number) => Some(number.into()),
            Self::Half(number) => Some(number.into()),
            Self::Integer(integer) => Some(integer as f64),
            Self::Unsigned(integer) => Some(integer as f64),
            Self::Date(_) | Self::Time(_) | Self::Span(_) => None,
        }
    }
}

/// A row's cells, with the line on which it starts.
#[derive(Clone, Debug, Default)]
pub(in crate::table) struct Record {
    /// The text of each cell. That of a typed one is empty, unless the row has been [spelled out](Self::spelled_out).
    pub cells: StringRecord,
    /// It may be shorter than `cells`.
    typed: Vec<Option<Typed>>,
    /// The columns whose cells were padded as a spreadsheet pads the accounting format, in order.
    pub padded: Vec<usize>,
    /// The Arrow arrays in which the row lies, with its place there.
    pub origin: Option<(Arc<[StoredColumn]>, usize)>,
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
        self.padded.clear();
        (self.line, self.empty_rows_above, self.blank_lines_above) = (line, 0, 0);
    }

    /// NaN is a missing cell. Infinity becomes text, which is refused where a number is needed.
    pub fn push_typed(&mut self, value: Typed) {
        match value.number() {
            Some(number) if number.is_nan() => self.cells.push_field(""),
            Some(number) if number.is_infinite() => self.cells.push_field(&number.to_string()),
            _ => {
                self.typed.resize(self.cells.len(), None);
                self.typed.push(Some(value));
                self.cells.push_field("");
            }
        }
    }

    /// One that is too wide for 64 bits becomes text, with all its digits.
    pub fn push_integer(&mut self, integer: i128) {
        match integer.try_into().map(Typed::Integer).or_else(|_| integer.try_into().map(Typed::Unsigned)) {
            Ok(typed) => self.push_typed(typed),
            Err(_) => self.cells.push_field(&integer.to_string()),
        }
    }

    /// Adds a cell of a text file. The accounting format leaves a space after a number, and on both sides of a dash.
    pub fn push_untrimmed(&mut self, cell: &str, follows_space: bool) {
        let text = trimmed(cell);
        if cell.ends_with(' ') && (text != "-" || follows_space || cell.starts_with(' ')) {
            self.padded.push(self.cells.len());
        }
        self.cells.push_field(text);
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

    /// A cell to be copied to a table of results.
    pub fn kept(&self, column: usize) -> KeptCell {
        let stored = self.origin.as_ref().map(|(arrays, row)| (arrays[column].clone(), *row));
        KeptCell { text: self.text(column).into_owned(), stored }
    }

    pub fn is_padded(&self, column: usize) -> bool {
        self.padded.binary_search(&column).is_ok()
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
            (Some(Typed::Number(_) | Typed::Single(_) | Typed::Half(_) | Typed::Span(_)), text)
                if text.split_once('.').is_some_and(|(_, rest)| rest.len() == 3) =>
            {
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
            Self::Single(number) => number.fmt(f),
            Self::Half(number) => {
                let rounded = |digits: usize| format!("{:.digits$e}", f64::from(number)).parse::<f64>().ok();
                let shortest = (0..5).filter_map(rounded).find(|&rounded| f16::from_f64(rounded) == number);
                shortest.unwrap_or(number.into()).fmt(f)
            }
            Self::Integer(integer) => integer.fmt(f),
            Self::Unsigned(integer) => integer.fmt(f),
            Self::Date(days) => match moment(days) {
                Some(moment) if moment.time() == NaiveTime::MIN => moment.date_naive().fmt(f),
                Some(moment) => moment.naive_utc().fmt(f),
                None => days.fmt(f),
            },
            Self::Time(share) => {
                let moment = moment(share).unwrap_or_default();
                match (moment - DateTime::UNIX_EPOCH, moment.time()) {
                    (length, time) if length < TimeDelta::zero() => write!(f, "{} days {time}", share.floor()),
                    (length, time) => write!(f, "{:02}{}", length.num_hours(), time.format(":%M:%S%.f")),
                }
            }
        }
    }
}
