//! Reads a column of numbers or dates by one convention, and never guesses between two.

use super::cells::{Quantity, is_missing, shortened};
use super::rows::Record;
use super::{Delimiter, Table};
use dkp_core::Result;
use dkp_core::wording::Phrase;

#[derive(Debug)]
pub(super) struct Values {
    pub column: usize,
    pub quantity: Quantity,
    /// Whether it has decimal commas, or the day first; `None` until a cell has shown it.
    convention: Option<bool>,
}

impl Values {
    pub fn new(table: &Table, column: usize, quantity: Quantity) -> Self {
        let shown = || quantity.convention(table.sample(column));
        let convention = match quantity {
            Quantity::Number => table.format.decimal_comma.or_else(shown),
            Quantity::Date => table.format.day_first.or_else(shown),
        };
        Self { column, quantity, convention }
    }

    /// The value of this column's cell; NaN if it is missing.
    pub fn read(&mut self, table: &Table, record: &Record) -> Result<f64> {
        let cell = &record.cells[self.column];
        if self.quantity == Quantity::Number
            && (self.convention == Some(false) || !cell.contains('.'))
            && let Some(plain) = cell.parse().ok().filter(|value: &f64| value.is_finite())
        {
            return Ok(plain);
        }
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        let readings = self.quantity.read(cell);
        let convention = self.convention.or_else(|| match readings {
            [Some(first), Some(second)] if first == second => None,
            [Some(_), Some(_)] => self.usual_convention(table, cell),
            [first, second] => first.xor(second).map(|_| second.is_some()),
        });
        self.convention = convention;
        let value = convention
            .map_or(readings[0].filter(|_| readings[0] == readings[1]), |second| readings[usize::from(second)]);
        value
            .ok_or_else(|| table.cell_error(record, self.column, format!("`{}` {}", shortened(cell), self.fault(cell))))
    }

    /// [`read`](Self::read), for a cell that must be there.
    pub fn require(&mut self, table: &Table, record: &Record) -> Result<f64> {
        let value = Some(self.read(table, record)?).filter(|value| !value.is_nan());
        value.ok_or_else(|| table.cell_error(record, self.column, "the value is missing; fill it in or remove the row"))
    }

    /// What the rest of the table shows. Failing that, 1.234 has a decimal point, except between semicolons, which go with
    /// decimal commas.
    fn usual_convention(&self, table: &Table, cell: &str) -> Option<bool> {
        let is_plain = cell.contains('.') && table.rows.delimiter() != Some(Delimiter::Semicolon);
        table.decimal_comma.or(is_plain.then_some(false)).filter(|_| self.quantity == Quantity::Number)
    }

    fn fault(&self, cell: &str) -> String {
        match (self.quantity, self.quantity.read(cell)) {
            (Quantity::Number, [Some(_), Some(_)]) => {
                format!("may have a decimal mark or a thousands mark; {}", Phrase::SayDecimalMark)
            }
            (Quantity::Date, [Some(_), Some(_)]) => {
                format!("may have the day or the month first; {}", Phrase::SayDateOrder)
            }
            (Quantity::Number, [None, None]) if cell.parse::<f64>().is_ok() => {
                "is not finite; correct it, or leave the cell empty".to_owned()
            }
            (Quantity::Number, [None, None]) => {
                format!("is not a number; correct it or leave the cell empty, or {}", Phrase::IgnoreOrCategorise)
            }
            (Quantity::Date, [None, None]) => {
                "is not a date; write it as 2024-12-31, or leave the cell empty".to_owned()
            }
            (Quantity::Number, _) => {
                format!(
                    "has another decimal mark than the rest of its column; write them alike, or {}",
                    Phrase::CheckDecimalMark
                )
            }
            (Quantity::Date, _) => {
                format!(
                    "has its day and month in another order than the rest of its column; write them alike, or {}",
                    Phrase::CheckDateOrder
                )
            }
        }
    }
}
