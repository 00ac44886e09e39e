//! Tells from a column's first cells whether it holds numbers, dates or words.

use super::cells::{Bounds, Measure, Quantity, commonest_unit, is_missing, is_number};
use super::rows::Declared;
use std::collections::HashSet;

/// With fewer different values, cells that could be measurements or categories are taken as categories.
const FEWEST_MEASURED: usize = 10;

/// What a column with these `cells`, none of them empty, is read as; `None` for words.
pub(super) fn quantity(cells: &[&str], declared: Declared, is_target: bool) -> Option<Quantity> {
    let values = Vec::from_iter(cells.iter().copied().filter(|cell| !is_missing(cell)));
    // Half of the cells decide, so that a stray word is an error and not a category.
    let is_mostly = |quantity: Quantity| 2 * values.iter().filter(|cell| quantity.fits(cell)).count() >= values.len();
    let are_measurements = || has_one_unit(&values, is_target) || (is_target && are_numbers_and_bounds(&values));
    match declared {
        _ if values.is_empty() => None,
        Declared::Categories => None,
        Declared::Text if values.iter().all(|cell| Quantity::Date.fits(cell)) => Some(Quantity::Date),
        Declared::Text => {
            let are_numbers = values.iter().all(|cell| is_number(cell)) || are_measurements();
            (are_numbers && distinct(&values) >= FEWEST_MEASURED && !are_codes(cells)).then_some(Quantity::Number)
        }
        Declared::Nothing if is_mostly(Quantity::Number) => Some(Quantity::Number),
        Declared::Nothing if is_mostly(Quantity::Date) => Some(Quantity::Date),
        Declared::Nothing => (are_measurements() || has_stray_units(&values)).then_some(Quantity::Number),
    }
}

fn distinct(cells: &[&str]) -> usize {
    cells.iter().collect::<HashSet<_>>().len()
}

/// Whether a typed file has reason to keep these digits as text. A program that only failed to read a column as numbers,
/// for a `?` or a decimal comma, leaves other characters in it too.
fn are_codes(cells: &[&str]) -> bool {
    let is_digits = |cell: &&str| cell.bytes().all(|byte| byte.is_ascii_digit());
    cells.iter().all(is_digits) || cells.iter().any(|cell| is_digits(cell) && cell.len() > 1 && cell.starts_with('0'))
}

/// Whether the cells are all numbers or bounds, with too many different numbers to be classes such as `0`, `1` and `>1`.
fn are_numbers_and_bounds(cells: &[&str]) -> bool {
    let others = Vec::from_iter(cells.iter().copied().filter(|cell| Bounds::of(cell).is_none()));
    distinct(&others) >= FEWEST_MEASURED && others.iter().all(|cell| is_number(cell))
}

/// Whether all the cells have one unit, but for zeros, which need none.
fn has_one_unit(cells: &[&str], allows_bounds: bool) -> bool {
    let mut units = cells.iter().filter(|cell| cell.parse() != Ok(0.0)).map(|cell| {
        Measure::of(cell).filter(|measure| allows_bounds || is_number(measure.amount.trim_end())).map(|it| it.unit)
    });
    let Some(first) = units.next().flatten() else { return false };
    cells.len() > 1 && units.all(|unit| unit.as_ref() == Some(&first))
}

/// Whether the cells hardly repeat, and most are measurements in one unit. The others are then errors, where they would
/// otherwise make the column an identifier.
fn has_stray_units(cells: &[&str]) -> bool {
    let measures = cells.iter().copied().filter(|cell| Measure::of(cell).is_some_and(|it| it.is_unlike_code()));
    distinct(cells) >= FEWEST_MEASURED.max(cells.len() / 2)
        && commonest_unit(measures).is_some_and(|(_, count)| 2 * count >= cells.len())
}
