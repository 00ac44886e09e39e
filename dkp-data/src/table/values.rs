//! Reads a column of numbers or dates by one convention, and never guesses between two.

use super::cells::{Bounds, Measure, Moment, Quantity, commonest_unit, is_failure, is_missing, shortened};
use super::century::Century;
use super::rows::{Record, Typed};
use super::{Delimiter, Table, listed};
use dkp_core::wording::Phrase;
use dkp_core::{Message, Result, message};

/// What a row says of its target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    /// NaN if it is missing. Where it is censored, one of the bounds as it was written stands in for it.
    pub value: f64,
    /// The least and the greatest that it can be, if it is censored.
    pub bounds: Option<[f64; 2]>,
    /// Whether its cell marks the run as failed.
    pub has_failed: bool,
}

impl Target {
    pub fn exact(value: f64) -> Self {
        Self { value, bounds: None, has_failed: false }
    }

    /// `None` if the bounds are the wrong way round. The upper one stands in, since zero may bound a positive target
    /// from below, but cannot stand for it.
    pub fn between(lower: f64, upper: f64) -> Option<Self> {
        (lower <= upper).then_some(Self {
            value: upper,
            bounds: (lower < upper).then_some([lower, upper]),
            has_failed: false,
        })
    }
}

#[derive(Debug)]
pub(super) struct Values {
    pub column: usize,
    pub quantity: Quantity,
    /// Whether it has decimal commas, or the day first; `None` until a cell has shown it.
    convention: Option<bool>,
    /// What may follow each number.
    pub unit: Option<String>,
    /// Whether that is the unit of a model's training rows.
    is_unit_known: bool,
    century: Century,
    /// Whether its times are read on the local clock, and not in UTC.
    pub is_local: bool,
    /// Whether its numbers are padded as in the accounting format, where a dash is zero, and whether it has had one.
    is_accounting: bool,
    has_zero_dash: bool,
    /// How many of its cells have marked a run as failed.
    failures: usize,
}

impl Values {
    pub fn new(table: &Table, column: usize, quantity: Quantity) -> Self {
        let shown = || quantity.convention(table.sample(column));
        let convention = match quantity {
            Quantity::Number => table.format.decimal_comma.or_else(shown),
            Quantity::Date => table.format.day_first.or_else(shown),
        };
        // A negative amount has its bracket or its minus where the others have a space.
        let is_padded = |record: &Record| {
            record.is_padded(column)
                || record.cells.get(column).is_none_or(|it| is_missing(it) || it.ends_with([')', '-']))
        };
        let is_accounting = quantity == Quantity::Number && table.preview.iter().all(is_padded);
        let century = if quantity == Quantity::Date { Century::of(table.sample(column)) } else { Century::default() };
        Self {
            column,
            quantity,
            convention,
            unit: None,
            is_unit_known: false,
            century,
            is_local: false,
            is_accounting,
            has_zero_dash: false,
            failures: 0,
        }
    }

    /// For a target that is no class. It may be a time, such as that of a lap.
    pub fn of_target(table: &Table, column: usize) -> Self {
        let count = |quantity: Quantity| table.sample(column).filter(|cell| quantity.fits(cell)).count();
        let is_time = !table.sample(column).all(|cell| Quantity::Number.fits(cell))
            && count(Quantity::Date) > count(Quantity::Number);
        Self::new(table, column, if is_time { Quantity::Date } else { Quantity::Number }).allowing_unit(table)
    }

    /// Lets each number have a unit after it, if at least half of the first cells have the same one.
    pub fn allowing_unit(self, table: &Table) -> Self {
        let cells = table.sample(self.column);
        let bare = cells.clone().filter(|cell| self.quantity.fits(cell) && cell.parse() != Ok(0.0)).count();
        let unit = commonest_unit(cells.clone().filter(|_| self.quantity == Quantity::Number));
        let Some((unit, _)) = unit.filter(|&(_, count)| count > bare && 2 * count >= cells.clone().count()) else {
            return self;
        };
        let amounts = cells.filter_map(Measure::of).map(|measure| measure.amount.trim_end());
        let convention = self.convention.or_else(|| Quantity::Number.convention(amounts));
        Self { unit: Some(unit), convention, ..self }
    }

    /// Reads times on the local clock, if any of the first cells has an offset from UTC and none is in UTC itself. Daily cycles follow that clock.
    pub fn allowing_local_time(self, table: &Table) -> Self {
        let has_offset = |cell| {
            [false, true].into_iter().filter_map(|day_first| Moment::of(cell, day_first)).any(|it| it.offset != 0.0)
        };
        let cells = || table.sample(self.column);
        Self {
            is_local: self.quantity == Quantity::Date && cells().any(has_offset) && !cells().any(Moment::is_universal),
            ..self
        }
    }

    /// Allows no other unit than this, if the model's training rows had one.
    pub fn expect_unit(&mut self, unit: Option<&str>) {
        if let Some(unit) = unit {
            (self.unit, self.is_unit_known) = (Some(unit.to_owned()), true);
        }
    }

    /// Reads years of two digits as near to these days since 1970, which a model's training rows span.
    pub fn trained_on(self, days: [f64; 2]) -> Self {
        Self { century: Century::trained_on(days), ..self }
    }

    /// The value of this column's cell; NaN if it is missing.
    pub fn read(&mut self, table: &Table, record: &Record) -> Result<f64> {
        let typed = record.typed(self.column);
        match (typed, typed.and_then(Typed::number), self.quantity) {
            (_, Some(value), Quantity::Number)
            | (Some(Typed::Date(value) | Typed::Time(value)), _, Quantity::Date)
            // Only a stopwatch shows a day or more.
            | (Some(Typed::Span(value) | Typed::Time(value @ 1.0..)), ..) => Ok(value),
            _ if self.is_accounting && &record.cells[self.column] == "-" && record.is_padded(self.column) => {
                self.has_zero_dash = true;
                Ok(0.0)
            }
            _ => self.read_text(table, record, self.without_unit(&record.text(self.column))),
        }
    }

    fn without_unit<'a>(&self, cell: &'a str) -> &'a str {
        let measure = self.unit.as_ref().and_then(|unit| Measure::of(cell).filter(|measure| measure.unit == *unit));
        measure.map_or(cell, |measure| measure.amount.trim_end())
    }

    /// What a person should know of how these columns were read.
    pub fn notes<'a>(columns: impl Iterator<Item = &'a Self>, table: &Table) -> Vec<Message> {
        let mut notes: Vec<(String, Vec<&String>)> = Vec::new();
        for values in columns {
            let name = &table.names[values.column];
            for finding in values.findings() {
                match notes.iter_mut().find(|(earlier, _)| *earlier == finding) {
                    Some((_, names)) => names.push(name),
                    None => notes.push((finding, vec![name])),
                }
            }
        }
        notes.into_iter().map(|(finding, names)| message!("in {}, {finding}", listed(&names, 8))).collect()
    }

    fn findings(&self) -> impl Iterator<Item = String> {
        let unit = self.unit.as_ref().filter(|_| !self.is_unit_known);
        let unit = unit.map(|unit| format!("the cells are read as numbers of `{}`", shortened(unit)));
        let dash = self.has_zero_dash.then(|| "a dash is read as zero, as in a spreadsheet's accounting format".into());
        let century = self.century.doubt().map(|[first, last]| {
            format!(
                "years of two digits are read as {first} to {last}; if that is not their century, write all four digits"
            )
        });
        let clock = self.is_local.then(|| "times are read on the local clock, whatever their offset from UTC".into());
        let failed = (self.failures > 0).then(|| format!("{} run(s) are marked as failed", self.failures));
        [unit, dash, century, clock.filter(|_| !self.century.is_fixed()), failed].into_iter().flatten()
    }

    /// [`read`](Self::read), for a target, whose cell may give bounds.
    pub fn read_target(&mut self, table: &Table, record: &Record) -> Result<Target> {
        if is_failure(&record.cells[self.column]) {
            self.failures += 1;
            return Ok(Target { has_failed: true, ..Target::exact(f64::NAN) });
        }
        let Some(bounds) = Bounds::of(self.without_unit(&record.cells[self.column])) else {
            return Ok(Target::exact(self.read(table, record)?));
        };
        let column = self.column;
        let mut number = |text| match self.read_text(table, record, text)? {
            value if value.is_nan() => Err(table.cell_error(record, column, "the bound is missing; fill it in")),
            value => Ok(value),
        };
        let below =
            |value: f64, upper: f64| Target { bounds: Some([f64::NEG_INFINITY, upper]), ..Target::exact(value) };
        let above = |value: f64, lower: f64| Target { bounds: Some([lower, f64::INFINITY]), ..Target::exact(value) };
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
        let fault = || table.cell_error(record, self.column, message!("`{}` {}", shortened(cell), self.fault(cell)));
        let value = value.ok_or_else(fault)?;
        if self.is_local && Moment::is_universal(cell) {
            let fault = "is in UTC, but the column is read on the local clock; write its local time with the offset, as in 09:00+01:00";
            return Err(table.cell_error(record, self.column, message!("`{}` {fault}", shortened(cell))));
        }
        let starts_with_year = cell.bytes().take(4).all(|byte| byte.is_ascii_digit());
        if self.quantity == Quantity::Number || starts_with_year && !self.is_local {
            return Ok(value);
        }
        let days = |moment: Moment| self.century.days(moment) + if self.is_local { moment.offset } else { 0.0 };
        Ok(Moment::of(cell, convention == Some(true)).map_or(value, days))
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

    fn fault(&self, cell: &str) -> Message {
        match (self.quantity, self.quantity.read(cell)) {
            (Quantity::Number, [Some(_), Some(_)]) => {
                message!("may have a decimal mark or a thousands mark; {}", Phrase::SayDecimalMark)
            }
            (Quantity::Date, [Some(_), Some(_)]) => {
                message!("may have the day or the month first; {}", Phrase::SayDateOrder)
            }
            (Quantity::Number, [None, None]) if cell.parse::<f64>().is_ok() => {
                "is not finite; correct it, or leave the cell empty".into()
            }
            (Quantity::Number, [None, None]) => {
                let unit = self.unit.as_ref().map(|unit| format!(" of `{}`, the column's unit", shortened(unit)));
                let (unit, remedy) = (unit.unwrap_or_default(), Phrase::IgnoreOrCategorise);
                message!("is not a number{unit}; correct it or leave the cell empty, or {remedy}")
            }
            (Quantity::Date, [None, None]) => "is not a date; write it as 2024-12-31, or leave the cell empty".into(),
            (Quantity::Number, _) => {
                message!(
                    "has another decimal mark than the rest of its column; write them alike, or {}",
                    Phrase::CheckDecimalMark
                )
            }
            (Quantity::Date, _) => {
                message!(
                    "has its day and month in another order than the rest of its column; write them alike, or {}",
                    Phrase::CheckDateOrder
                )
            }
        }
    }
}
