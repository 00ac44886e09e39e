//! Cells that give a unit after their number, such as `37.8 mm`.

use super::{Bounds, is_number};
use std::collections::BTreeMap;
use unicode_normalization::UnicodeNormalization;

const LONGEST_CELL: usize = 64;
const LONGEST_UNIT: usize = 16;

/// A number or a bound, and its unit.
#[derive(Clone, Debug)]
pub(in crate::table) struct Measure<'a> {
    /// With any space that follows it.
    pub amount: &'a str,
    /// In one spelling, where Unicode has several, as for the micro sign.
    pub unit: String,
}

impl<'a> Measure<'a> {
    /// The unit starts at the last letter that has a number before it, since `1e-3 M` has two such letters.
    pub fn of(cell: &'a str) -> Option<Self> {
        if cell.len() > LONGEST_CELL || is_number(cell) {
            return None;
        }
        let starts_unit = |c: char| c.nfkc().next().is_some_and(|c| c.is_alphabetic() || "°‰′\"".contains(c));
        let is_amount = |text: &str| is_number(text.trim_end()) || Bounds::of(text.trim_end()).is_some();
        let mut starts = cell.char_indices().rev().filter(|&(_, c)| starts_unit(c)).map(|(at, _)| cell.split_at(at));
        let (amount, unit) = starts.find(|(amount, _)| amount.contains(char::is_numeric) && is_amount(amount))?;
        (unit.chars().count() <= LONGEST_UNIT).then(|| Self { amount, unit: unit.nfkc().collect() })
    }

    /// Whether it is written as no code such as `12B` is.
    pub fn is_unlike_code(&self) -> bool {
        self.amount.contains(|c: char| c == '.' || c == ',' || c.is_whitespace())
    }
}

/// The unit that most of these cells have, with how many have it.
pub(in crate::table) fn commonest_unit<'a>(cells: impl Iterator<Item = &'a str>) -> Option<(String, usize)> {
    let mut counts = BTreeMap::new();
    for measure in cells.filter_map(Measure::of) {
        *counts.entry(measure.unit).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count)
}
