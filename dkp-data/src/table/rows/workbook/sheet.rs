//! The cells of a workbook's sheet, and the table among them.

use crate::table::rows::{Fault, MAX_COLUMNS, Record, Rows, Typed};
use dkp_core::wording::Phrase;
use dkp_core::{Message, message};
use std::collections::{BTreeMap, btree_map};
use std::ops::{Range, RangeInclusive};

/// The most cells in a sheet, with the gaps in its rows.
const MAX_CELLS: usize = 1 << 26;
/// Beyond an empty column, cells are notes if at most one row in this many has any.
const ROWS_A_NOTE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell {
    Empty,
    Text(Box<str>),
    Typed(Typed),
}

/// The rows that are not empty, by their indices.
#[derive(Default)]
pub(super) struct Grid {
    rows: BTreeMap<usize, Vec<Cell>>,
    size: usize,
    has_values: bool,
}

impl Grid {
    pub fn set(&mut self, row: usize, column: usize, cell: Cell) -> Result<(), Fault> {
        if cell == Cell::Empty {
            return Ok(());
        }
        let cells = self.rows.entry(row).or_default();
        self.size +=
            column.saturating_sub(cells.len()) + 1 + if let Cell::Text(text) = &cell { text.len() / 16 } else { 0 };
        if column >= MAX_COLUMNS || self.size > MAX_CELLS {
            return Err(Fault::Line(row + 1, message!("a sheet has at most {MAX_CELLS} cells; save it as CSV")));
        }
        self.has_values |= matches!(cell, Cell::Typed(_));
        cells.resize(cells.len().max(column + 1), Cell::Empty);
        cells[column] = cell;
        Ok(())
    }

    /// Repeats a merged cell over its range, in the rows of data. A title or a heading stays one cell.
    pub fn fill(&mut self, rows: RangeInclusive<usize>, columns: RangeInclusive<usize>) -> Result<(), Fault> {
        let first = self.rows.get(rows.start()).and_then(|cells| cells.get(*columns.start())).cloned();
        let Some(first) = first.filter(|first| *first != Cell::Empty && !rows.is_empty()) else { return Ok(()) };
        let is_data = |cells: &[Cell]| match self.has_values {
            true => cells.iter().any(|cell| matches!(cell, Cell::Typed(_))),
            false => columns.start() == columns.end(),
        };
        let rows: Vec<usize> = self.rows.range(rows).filter(|(_, cells)| is_data(cells)).map(|(&row, _)| row).collect();
        rows.into_iter().try_for_each(|row| columns.clone().try_for_each(|column| self.set(row, column, first.clone())))
    }

    /// The columns of the table: those that are filled, less any notes on either side of them.
    fn table_columns(&self) -> Option<Range<usize>> {
        let mut counts = vec![0; self.rows.values().map(Vec::len).max()?];
        for cells in self.rows.values() {
            cells.iter().zip(&mut counts).for_each(|(cell, count)| *count += usize::from(*cell != Cell::Empty));
        }
        let fullest = *counts.iter().max()?;
        let is_data = |count: &usize| count * ROWS_A_NOTE > fullest;
        let (first, last) = (counts.iter().position(is_data)?, counts.iter().rposition(is_data)?);
        let start = counts[..first].iter().rposition(|&count| count == 0).map_or(0, |gap| gap + 1);
        Some(start..last + counts[last..].iter().take_while(|&&count| count > 0).count())
    }
}

pub(super) struct Sheet {
    name: String,
    sheets: usize,
    rows: btree_map::IntoIter<usize, Vec<Cell>>,
    columns: Range<usize>,
    /// The first line with a cell outside the table.
    first_note: Option<usize>,
    last_line: usize,
}

impl Sheet {
    /// `None` if it is empty. Its workbook has this many `sheets`.
    pub fn new(grid: Grid, name: String, sheets: usize) -> Option<Self> {
        let columns = grid.table_columns()?;
        let has_note = |cells: &[Cell]| {
            cells.iter().enumerate().any(|(column, cell)| *cell != Cell::Empty && !columns.contains(&column))
        };
        let first_note = grid.rows.iter().find(|(_, cells)| has_note(cells)).map(|(row, _)| row + 1);
        Some(Self { name, sheets, rows: grid.rows.into_iter(), columns, first_note, last_line: 0 })
    }

    /// A cover sheet has a single row or a single column.
    pub fn is_table(&self) -> bool {
        self.rows.len() > 1 && self.columns.len() > 1
    }
}

impl Rows for Sheet {
    fn read(&mut self, record: &mut Record) -> Result<bool, Fault> {
        for (row, cells) in &mut self.rows {
            record.begin(row + 1);
            for column in self.columns.clone() {
                match cells.get(column) {
                    Some(Cell::Text(text)) => record.cells.push_field(text),
                    Some(&Cell::Typed(value)) => record.push_typed(value),
                    Some(Cell::Empty) | None => record.cells.push_field(""),
                }
            }
            if record.filled() > 0 {
                record.empty_rows_above = row - std::mem::replace(&mut self.last_line, row + 1);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn form(&self) -> Message {
        let others = if self.sheets > 1 {
            message!(" of {} ({})", self.sheets, Phrase::ChooseSheet)
        } else {
            Message::default()
        };
        message!("from the sheet `{}`{others}", self.name)
    }

    fn notes(&self) -> Vec<Message> {
        let note = |line| message!("cells beside the table, as in line {line}, are taken as notes, and left out");
        self.first_note.map(note).into_iter().collect()
    }
}
