//! Reads a column of numbers or dates by one convention, and never guesses between two.

use super::cells::{Bounds, Quantity, is_missing, shortened};
use super::rows::{Record, Typed};
use super::{Delimiter, Table};
use dkp_core::Result;
use dkp_core::wording::Phrase;

/// What a row says of its target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    /// NaN if it is missing. Where it is censored, one of the bounds as it was written stands in for it.
    pub value: f64,
    /// The least and the greatest that it can be, if it is censored.
    pub bounds: Option<[f64; 2]>,
}

impl Target {
    pub fn exact(value: f64) -> Self {
        Self { value, bounds: None }
    }

    /// `None` if the bounds are the wrong way round. The upper one stands in, since zero may bound a positive target
    /// from below, but cannot stand for it.
    pub fn between(lower: f64, upper: f64) -> Option<Self> {
        (lower <= upper).then_some(Self { value: upper, bounds: (lower < upper).then_some([lower, upper]) })
    }
}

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
        match (record.typed(self.column), self.quantity) {
            (Some(Typed::Number(value)), Quantity::Number)
            | (Some(Typed::Date(value) | Typed::Time(value)), Quantity::Date)
            | (Some(Typed::Span(value)), _) => Ok(value),
            (Some(Typed::Integer(value)), Quantity::Number) => Ok(value as f64),
            _ => self.read_text(table, record, &record.text(self.column)),
        }
    }

    /// [`read`](Self::read), for a target, whose cell may give bounds.
    pub fn read_target(&mut self, table: &Table, record: &Record) -> Result<Target> {
        let Some(bounds) = Bounds::of(&record.cells[self.column]) else {
            return Ok(Target::exact(self.read(table, record)?));
        };
        let column = self.column;
        let mut number = |text| match self.read_text(table, record, text)? {
            value if value.is_nan() => Err(table.cell_error(record, column, "the bound is missing; fill it in")),
            value => Ok(value),
        };
        let below = |value: f64, upper: f64| Target { value, bounds: Some([f64::NEG_INFINITY, upper]) };
        let above = |value: f64, lower: f64| Target { value, bounds: Some([lower, f64::INFINITY]) };
        // A strict bound matters to a count, so it is moved by a hair.
        let hair = |value: f64| 1e-14 * value.abs().max(1e-14);
        match bounds {
            Bounds::AtMost(text) => number(text).map(|value| below(value, value)),
            Bounds::AtLeast(text) => number(text).map(|value| above(value, value)),
            Bounds::Below(text) => number(text).map(|value| below(value, value - hair(value))),
            Bounds::Above(text) => number(text).map(|value| above(value, value + hair(value))),
            Bounds::Between(lower, upper) => Target::between(number(lower)?, number(upper)?)
                .ok_or_else(|| table.cell_error(record, column, "the first bound is above the second; swap the two")),
        }
    }

    /// The value of `cell`, which is all or part of this column's cell.
    fn read_text(&mut self, table: &Table, record: &Record, cell: &str) -> Result<f64> {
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
