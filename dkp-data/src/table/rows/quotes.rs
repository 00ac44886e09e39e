//! Quotation marks inside quoted cells.

use super::Delimiter;

/// The row with each `\"` as `""`, if it is only so that its quotation marks pair up. R and MySQL write the first, and
/// spreadsheets the second, for whom a backslash before a closing mark is just a backslash.
pub(super) fn with_doubled_marks(row: &[u8], delimiter: Delimiter) -> Option<Vec<u8>> {
    let is_escape = |at: usize| row[at..].starts_with(b"\\\"");
    if !(0..row.len()).any(is_escape) || is_well_quoted(row, delimiter) {
        return None;
    }
    let doubled = Vec::from_iter((0..row.len()).map(|at| if is_escape(at) { b'"' } else { row[at] }));
    is_well_quoted(&doubled, delimiter).then_some(doubled)
}

/// Whether every quotation mark is doubled, or stands at the start or the end of a cell that is closed within the row.
fn is_well_quoted(row: &[u8], delimiter: Delimiter) -> bool {
    let parts = Vec::from_iter(row.split(|&byte| byte == b'"'));
    let is_separator = |byte: &u8| *byte == delimiter.byte() || (delimiter == Delimiter::Space && *byte == b'\t');
    let is_between_cells = |(index, outside): (usize, &&[u8])| {
        let mut marks = outside.iter().filter(|&&byte| byte != b' ' || delimiter == Delimiter::Space);
        let follows_cell = index == 0 || marks.clone().next().is_none_or(is_separator);
        follows_cell && (index + 1 == parts.len() || marks.next_back().is_none_or(is_separator))
    };
    parts.len() % 2 == 1 && parts.iter().enumerate().step_by(2).all(is_between_cells)
}

/// The cells of a row that is split at white space, where a cell may be quoted.
pub(super) fn split_at_spaces(row: &str) -> Vec<String> {
    let (mut cells, mut is_after_doubled_mark) = (Vec::<String>::new(), false);
    for (index, part) in row.split('"').enumerate() {
        match cells.last_mut() {
            _ if index % 2 == 0 => {
                is_after_doubled_mark = index > 0 && part.is_empty();
                cells.extend(part.split_ascii_whitespace().map(str::to_owned));
            }
            Some(cell) if is_after_doubled_mark => *cell += &format!("\"{part}"),
            _ => cells.push(part.to_owned()),
        }
    }
    cells
}
