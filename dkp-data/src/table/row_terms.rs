//! Reads the columns that weigh, offset or censor the rows.

use super::Table;
use super::cells::{self, Quantity, shortened};
use super::rows::Record;
use super::values::{Target, Values};
use crate::row_terms::{RowTerms, is_count};
use dkp_core::{Result, RowColumns};
use ndarray::{Array1, Array2, aview1};

/// Gathers the terms of one row after another.
#[derive(Debug, Default)]
pub(super) struct TermReader {
    weight: Option<Values>,
    repeats: Option<Values>,
    offset: Option<Values>,
    exposure: Option<Values>,
    left_censored: Option<usize>,
    right_censored: Option<usize>,
    censored_up_to: Option<Values>,
    /// Each row's weight, repeats and offset, if a column gives any.
    rows: Vec<[f64; 3]>,
    /// The rows read so far, and the place and the bounds of each one that is censored.
    count: usize,
    censored: Vec<(usize, [f64; 2])>,
    failed: Vec<usize>,
}

/// Each name that can be given, to read or to change. A prediction needs the first two.
pub(super) fn slots(names: &mut RowColumns) -> [&mut Option<String>; 7] {
    let RowColumns { weights, repeats, offset, exposure, left_censored, right_censored, censored_up_to, .. } = names;
    [offset, exposure, weights, repeats, left_censored, right_censored, censored_up_to]
}

impl TermReader {
    pub fn new(table: &Table, names: &RowColumns) -> Result<Self> {
        let find = |name: &Option<String>| name.as_deref().map(|name| table.find(name)).transpose();
        let numbers = |name| find(name).map(|found| found.map(|column| Values::new(table, column, Quantity::Number)));
        Ok(Self {
            weight: numbers(&names.weights)?,
            repeats: numbers(&names.repeats)?,
            offset: numbers(&names.offset)?,
            exposure: numbers(&names.exposure)?,
            left_censored: find(&names.left_censored)?,
            right_censored: find(&names.right_censored)?,
            censored_up_to: numbers(&names.censored_up_to)?,
            ..Self::default()
        })
    }

    /// Reads the terms of a row with these `targets`, of which a censored one gets its stand-in. A row that has targets,
    /// all of them missing, will be neither fitted nor scored, so its cells may be missing too.
    pub fn read(&mut self, table: &Table, record: &Record, targets: &mut [Target]) -> Result<()> {
        let is_used = targets.is_empty() || targets.iter().any(|target| !target.value.is_nan());
        if [&self.weight, &self.repeats, &self.offset, &self.exposure].iter().any(|values| values.is_some()) {
            let terms = if is_used { self.numbers(table, record)? } else { [1.0, 1.0, 0.0] };
            self.rows.push(terms);
        }
        for target in targets.iter_mut() {
            *target = self.censor(table, record, *target)?;
        }
        if let Some(bounds) = targets.iter().find_map(|target| target.bounds) {
            if targets.len() > 1 {
                return Err(table.line_error(record.line, "only a sole target can be censored; fit one model for each"));
            }
            self.censored.push((self.count, bounds));
        }
        self.failed.extend(targets.iter().any(|target| target.has_failed).then_some(self.count));
        self.count += 1;
        Ok(())
    }

    fn numbers(&mut self, table: &Table, record: &Record) -> Result<[f64; 3]> {
        let number = |values: &mut Option<Values>, usual: f64, suits: fn(f64) -> bool, fault: &str| {
            let Some(values) = values else { return Ok(usual) };
            match values.require(table, record)? {
                value if suits(value) => Ok(value),
                value => Err(table.cell_error(record, values.column, format!("{value} {fault}"))),
            }
        };
        let fault = "is negative, which a weight cannot be; correct it or remove the row";
        let weight = number(&mut self.weight, 1.0, |weight| weight >= 0.0, fault)?;
        let fault = "is not a whole number from 0 up, as repeats must be; correct it, or give shares as weights";
        let repeats = number(&mut self.repeats, 1.0, is_count, fault)?;
        let offset = number(&mut self.offset, 0.0, |_| true, "")?;
        let fault = "is not above zero, as an exposure must be; correct it or remove the row";
        let exposure = number(&mut self.exposure, 1.0, |exposure| exposure > 0.0, fault)?;
        Ok([weight, repeats, offset + exposure.ln()])
    }

    /// `target`, with the bounds that the columns of censoring give it.
    fn censor(&mut self, table: &Table, record: &Record, target: Target) -> Result<Target> {
        let value = target.value;
        let mut claims = Vec::new();
        let sides = [(self.left_censored, [f64::NEG_INFINITY, value]), (self.right_censored, [value, f64::INFINITY])];
        for (column, bounds) in sides {
            if let Some(column) = column
                && is_yes(table, record, column)?
            {
                claims.push((column, Some(Target { bounds: Some(bounds), ..target })));
            }
        }
        if let Some(values) = &mut self.censored_up_to {
            let upper = values.read(table, record)?;
            if !upper.is_nan() && upper != value {
                claims.push((values.column, Target::between(value, upper)));
            }
        }

        let Some(&(column, censored)) = claims.last() else { return Ok(target) };
        let fault = match censored {
            _ if value.is_nan() => "the row is censored; put its bound in the target's cell",
            _ if claims.len() > 1 || target.bounds.is_some() => "the row is censored in two ways; keep one",
            None => "the upper bound is below the target; swap the two",
            Some(censored) => return Ok(censored),
        };
        Err(table.cell_error(record, column, fault))
    }

    /// The terms of the rows that were read since the last call.
    pub fn take(&mut self) -> RowTerms {
        let rows = std::mem::take(&mut self.rows);
        let count = std::mem::take(&mut self.count);
        let mut bounds = (!self.censored.is_empty()).then(|| Array2::from_elem((count, 2), f64::NAN));
        if let Some(bounds) = &mut bounds {
            for (row, own) in self.censored.drain(..) {
                bounds.row_mut(row).assign(&aview1(&own));
            }
        }
        let column = |index: usize| Array1::from_iter(rows.iter().map(|row| row[index]));
        RowTerms {
            weights: self.weight.is_some().then(|| column(0)),
            repeats: self.repeats.is_some().then(|| column(1)),
            offsets: (self.offset.is_some() || self.exposure.is_some()).then(|| column(2)),
            bounds,
            failed: std::mem::take(&mut self.failed),
            ..RowTerms::default()
        }
    }
}

/// An empty cell is a no.
fn is_yes(table: &Table, record: &Record, column: usize) -> Result<bool> {
    let cell = &*record.text(column);
    let answer = cells::word(cell).map_or(Some(false), |word| cells::boolean(&word));
    answer.ok_or_else(|| {
        table.cell_error(record, column, format!("`{}` is neither yes nor no; write 1 or 0", shortened(cell)))
    })
}
