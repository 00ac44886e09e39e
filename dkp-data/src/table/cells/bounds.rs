//! Cells that give bounds in place of a number, as a laboratory reports a value past its limit of detection.

use super::is_number;

/// The number or numbers in a cell such as `<2`, `≥5` or `2..5`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::table) enum Bounds<'a> {
    Below(&'a str),
    AtMost(&'a str),
    Above(&'a str),
    AtLeast(&'a str),
    Between(&'a str, &'a str),
}

impl<'a> Bounds<'a> {
    /// The bounds in a cell, if it has that form.
    pub fn of(cell: &'a str) -> Option<Self> {
        let number = |text: &'a str| Some(text.trim()).filter(|text| is_number(text));
        let after = |signs: &[&str]| signs.iter().find_map(|sign| number(cell.strip_prefix(sign)?));
        let between = || {
            let (lower, upper) = cell.split_once("..").filter(|(_, upper)| !upper.starts_with('.'))?;
            Some(Self::Between(number(lower)?, number(upper)?))
        };
        after(&["<=", "≤"])
            .map(Self::AtMost)
            .or_else(|| after(&[">=", "≥"]).map(Self::AtLeast))
            .or_else(|| after(&["<"]).map(Self::Below))
            .or_else(|| after(&[">"]).map(Self::Above))
            .or_else(between)
    }
}
