//! What a single cell says.

mod bounds;
mod date;
mod number;
mod unit;

pub(super) use bounds::Bounds;
pub(super) use date::Moment;
pub(super) use unit::{Measure, commonest_unit};

use dkp_core::wording::visible;
use unicode_normalization::UnicodeNormalization;

/// What people and programs write in a cell that has no value.
const MISSING: [&str; 19] = [
    "", "na", "n/a", "n.a.", "#n/a", "#null!", "<na>", "nan", "nat", "null", "\\n", "none", "?", ".", "..", "-", "--",
    "–", "—",
];

/// A cell's value under each of two conventions: the decimal point and the decimal comma, or the month first and the day
/// first. They are equal if the convention doesn't matter.
pub(super) type Readings = [Option<f64>; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quantity {
    Number,
    Date,
}

impl Quantity {
    pub fn read(self, cell: &str) -> Readings {
        match self {
            Self::Number => [('.', ','), (',', '.')].map(|(decimal, thousands)| number::read(cell, decimal, thousands)),
            Self::Date => [false, true].map(|day_first| Some(Moment::of(cell, day_first)?.days)),
        }
    }

    pub fn fits(self, cell: &str) -> bool {
        (self == Self::Number && cell.parse::<f64>().is_ok()) || self.read(cell) != [None, None]
    }

    /// Whether the cells show the second convention or the first; `None` if neither has more cells that need it.
    pub fn convention<'a>(self, cells: impl Iterator<Item = &'a str>) -> Option<bool> {
        let marked = cells.filter(|cell| self == Self::Date || cell.contains(['.', ',']));
        let votes: i64 = marked
            .map(|cell| self.read(cell))
            .map(|[first, second]| i64::from(second.is_some()) - i64::from(first.is_some()))
            .sum();
        (votes != 0).then_some(votes > 0)
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    Quantity::Number.fits(cell)
}

/// Whether the cell is a number or a date, and so not a name. A month such as `March 2024` is often a name or a title.
pub(super) fn is_value(cell: &str) -> bool {
    is_number(cell) || (Quantity::Date.fits(cell) && Moment::of_named_period(cell).is_none())
}

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// The cell as a category or a class; `None` if it is missing. 1 and 1.0 are one word, as are two encodings of an accent.
pub(super) fn word(cell: &str) -> Option<String> {
    // "None" and "-" are plausible names; the other marks are not.
    if is_missing(cell) && !cell.eq_ignore_ascii_case("none") && cell != "-" {
        return None;
    }
    let whole = cell
        .split_once('.')
        .filter(|(whole, rest)| whole.parse::<i64>().is_ok() && rest.bytes().all(|digit| digit == b'0'));
    literal_word(whole.map_or(cell, |(whole, _)| whole))
}

/// [`word`], for a cell whose file says that it is text, and has its own mark for a missing one.
pub(super) fn literal_word(cell: &str) -> Option<String> {
    (!cell.is_empty()).then(|| cell.nfc().collect())
}

pub(super) fn boolean(cell: &str) -> Option<bool> {
    match &*cell.to_ascii_lowercase() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

/// A cell as it may stand in a one-line message.
pub(super) fn shortened(cell: &str) -> String {
    shortened_to(cell, 40)
}

pub(super) fn shortened_to(text: &str, characters: usize) -> String {
    let start: String = text.chars().take(characters).map(|c| if c.is_ascii_whitespace() { ' ' } else { c }).collect();
    visible(&start) + if text.chars().nth(characters).is_some() { "…" } else { "" }
}

/// Whether a target's cell marks a run that gave no result.
pub(super) fn is_failure(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("failed")
}
