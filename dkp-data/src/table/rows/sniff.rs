//! Works out what separates the cells of a text table.

use super::text::Text;
use super::{Delimiter, Record, Rows};
use crate::table::cells::{Measure, Quantity, is_number};
use std::collections::BTreeMap;
use std::io::Cursor;

const ROWS: usize = 100;
/// In order of precedence. Tabs and semicolons are rare inside a cell, where commas may be decimal marks.
const MARKS: [Delimiter; 4] = [Delimiter::Tab, Delimiter::Semicolon, Delimiter::Comma, Delimiter::Bar];

/// The delimiter that a first line such as `sep=;` names, as Excel reads it.
pub(super) fn hint(sample: &[u8]) -> Option<Delimiter> {
    let &[named, b'\r' | b'\n', ..] = sample.strip_prefix(b"sep=")? else { return None };
    MARKS.into_iter().find(|mark| mark.byte() == named)
}

/// The mark that splits the most rows into one number of cells, and failing any, white space.
pub(super) fn delimiter(sample: &[u8], skip: usize) -> Delimiter {
    let rows = |delimiter| {
        let (mut text, mut record) =
            (Text::new(Box::new(Cursor::new(sample.to_vec())), delimiter, skip), Record::default());
        let records = std::iter::from_fn(|| text.read(&mut record).ok().filter(|&found| found).map(|_| record.clone()));
        records
            .filter(|record| !record.cells[0].starts_with("# ") && &record.cells[0] != "#")
            .take(ROWS)
            .collect::<Vec<_>>()
    };
    let agreement = |mark: Delimiter| {
        let rows = if sample.contains(&mark.byte()) { rows(mark) } else { Vec::new() };
        let width = usual_width(rows.iter().map(|row| row.cells.len()));
        (width > 1).then(|| (1_000 * rows.iter().filter(|row| row.cells.len() == width).count() / rows.len(), mark))
    };
    let best = MARKS.into_iter().rev().filter_map(agreement).max_by_key(|&(share, _)| share).map(|(_, mark)| mark);
    // Numbers that are lined up with both tabs and spaces, or have decimal commas, are still split at white space. A
    // space before three digits may be a thousands mark, and so shows nothing.
    let holds_several = |cell: &str| {
        cell.contains(' ') && !is_number(cell) && cell.split(' ').all(|part| part.is_empty() || is_number(part))
    };
    let is_spaced = |mark| {
        let (by_mark, by_space) = (rows(mark), rows(Delimiter::Space));
        let late = by_space.len() / 2..;
        by_space[late].iter().all(|row| row.cells.iter().all(is_number))
            && by_mark.iter().any(|row| {
                row.cells.iter().any(holds_several)
                    || (mark == Delimiter::Comma && row.cells.iter().any(|cell| cell.contains(' ') && is_number(cell)))
            })
    };
    // A tab stands for no mark at all, since there is none in such a file.
    let unmarked = || {
        if is_one_column(&rows(Delimiter::Space)) && !sample.contains(&b'\t') {
            Delimiter::Tab
        } else {
            Delimiter::Space
        }
    };
    best.filter(|&mark| !is_spaced(mark)).unwrap_or_else(unmarked)
}

/// Whether rows that were split at white space are one column: a single name, and then sentences with hardly any
/// numbers, or values such as `31 Jan 2024` and `37.8 mm`.
fn is_one_column(rows: &[Record]) -> bool {
    let [header, data @ ..] = rows else { return false };
    let cells = || rows.iter().flat_map(|row| &row.cells);
    let is_one_value = |row: &Record| {
        let line = Vec::from_iter(&row.cells).join(" ");
        row.cells.len() == 1 || Quantity::Date.fits(&line) || Measure::of(&line).is_some()
    };
    header.cells.len() == 1
        && data.iter().any(|row| row.cells.len() > 1)
        && (5 * cells().filter(|cell| is_number(cell)).count() < cells().count() || data.iter().all(is_one_value))
}

/// The commonest of the rows' widths. Later rows count for more, since titles come first.
pub(in crate::table) fn usual_width(widths: impl Iterator<Item = usize>) -> usize {
    let mut weights = BTreeMap::new();
    widths.enumerate().for_each(|(row, width)| *weights.entry(width).or_insert(0) += 1 + row.min(5));
    weights.into_iter().max_by_key(|&(_, weight)| weight).map_or(0, |(width, _)| width)
}
