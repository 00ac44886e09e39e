//! Reads one column as a fitted model takes it.

use super::Table;
use super::cells::{self, Quantity, shortened};
use super::collect::MAX_CATEGORIES;
use super::free_text::words_of;
use super::rows::{Record, Typed};
use super::values::{Target, Values};
use super::words::{Unseen, Words};
use dkp_core::engine::ValueRange;
use dkp_core::{Field, FieldKind, Result};
use ndarray::ArrayView1;
use std::collections::BTreeSet;

/// A column, read by what the model knows of it.
#[derive(Debug)]
pub(super) struct Known {
    pub values: Values,
    /// `None` for an input of a model that was fitted to an array, and for a numeric target.
    pub field: Option<Field>,
    words: Option<Words>,
    pub unseen: Unseen,
    /// Whether a category that the model never saw joins its `words`.
    pub learns: bool,
    /// Whether it is a column of groups that the table lacks.
    is_absent: bool,
    missing: usize,
    pub range: Option<ValueRange>,
    /// How many values have been outside that range, and the first of them.
    pub outside: (usize, String),
}

impl Known {
    /// `range` is that of the training rows.
    pub fn input(table: &Table, column: usize, field: Option<&Field>, range: Option<ValueRange>) -> Self {
        let (quantity, words) = match field.map(Field::kind) {
            Some(FieldKind::Categories(words)) => (Quantity::Number, Some(&words[..])),
            Some(FieldKind::Date) => (Quantity::Date, None),
            _ => (Quantity::Number, None),
        };
        let mut values = Values::new(table, column, quantity);
        if field.is_none_or(Field::is_numeric) {
            let mean = || field?.fill().first().map(|&mean| [mean; 2]);
            let days = range.map(|range| [range.low, range.high]).or_else(mean);
            values = days.into_iter().fold(values.allowing_unit(table), Values::trained_on);
        }
        values.is_local = field.is_some_and(Field::is_local);
        Self { field: field.cloned(), range, ..Self::new(values, words) }
    }

    pub fn target(table: &Table, column: usize, classes: Option<&[String]>, range: Option<ValueRange>) -> Self {
        let values = match classes {
            Some(_) => Values::new(table, column, Quantity::Number),
            None => Values::of_target(table, column),
        };
        Self::new(range.map(|range| [range.low, range.high]).into_iter().fold(values, Values::trained_on), classes)
    }

    fn new(values: Values, words: Option<&[String]>) -> Self {
        let (words, unseen, outside) = (words.map(Words::new), Unseen::default(), Default::default());
        Self { values, field: None, words, unseen, learns: false, is_absent: false, missing: 0, range: None, outside }
    }

    /// A column of groups, if the table has one.
    pub fn group(table: &Table, column: Option<usize>, field: &Field) -> Self {
        Self { is_absent: column.is_none(), ..Self::input(table, column.unwrap_or(0), Some(field), None) }
    }

    /// As [`Field::encode`] takes it.
    fn read(&mut self, table: &Table, record: &Record) -> Result<f64> {
        let is_boolean = self.field.as_ref().is_some_and(|field| *field.kind() == FieldKind::Boolean);
        if self.words.is_none() && !is_boolean {
            return self.values.read(table, record);
        }
        let (column, cell) = (self.values.column, &*record.text(self.values.column));
        let fault = |fault| Err(table.cell_error(record, column, fault));
        if is_boolean && !cells::is_missing(cell) {
            let truth = cells::word(cell).and_then(|word| cells::boolean(&word));
            return truth.map_or_else(
                || fault(format!("`{}` is neither yes nor no; correct it", shortened(cell))),
                |truth| Ok(truth.into()),
            );
        }
        let Some(words) = &mut self.words else { return Ok(f64::NAN) };
        if let Some(index) = words.exactly(cell) {
            return Ok(index as f64);
        }
        // A model that was fitted to a text file knows a typed file's `NA` as a gap, if it knows of any.
        let knows_gaps = self.field.as_ref().is_none_or(Field::had_gaps);
        let Some(word) = cells::word(cell).or_else(|| table.word(column, cell).filter(|_| !knows_gaps)) else {
            return Ok(f64::NAN);
        };
        match words.find(&word, record.typed(column).and_then(Typed::number)) {
            Some(index) => Ok(index as f64),
            None if self.field.is_none() => {
                fault(format!("the model was not trained on the class `{}`", shortened(cell)))
            }
            None if self.learns
                && words.len() >= MAX_CATEGORIES
                && !self.field.as_ref().is_some_and(Field::is_group) =>
            {
                fault(format!("there are more than {MAX_CATEGORIES} categories; merge the rare ones"))
            }
            None if self.learns => Ok(words.learn(word) as f64),
            None => {
                self.unseen.insert(&word);
                Ok(words.len() as f64)
            }
        }
    }

    pub fn read_target(&mut self, table: &Table, record: &Record) -> Result<Target> {
        match self.words {
            Some(_) => self.read(table, record).map(Target::exact),
            None => self.values.read_target(table, record),
        }
    }

    /// `words` are those of the last cell of free text that was read in this row, with its column.
    pub fn read_input(
        &mut self,
        table: &Table,
        record: &Record,
        words: &mut Option<(usize, BTreeSet<String>)>,
        into: &mut Vec<f64>,
    ) -> Result<()> {
        if let Some(FieldKind::Word { word, .. }) = self.field.as_ref().map(Field::kind) {
            let column = self.values.column;
            words.take_if(|(known, _)| *known != column);
            into.push(words.get_or_insert_with(|| (column, words_of(&record.text(column)))).1.contains(word).into());
            return Ok(());
        }
        if let Some(field) = self.field.as_ref().filter(|_| self.is_absent) {
            into.push(field.levels() as f64);
            return Ok(());
        }
        let value = self.read(table, record)?;
        self.missing += usize::from(value.is_nan());
        if self.range.is_some_and(|range| range.excludes(value)) {
            if self.outside.0 == 0 {
                self.outside.1 = shortened(&record.text(self.values.column));
            }
            self.outside.0 += 1;
        }
        into.push(value);
        Ok(())
    }

    /// A new group, or none, is what the model expects.
    pub fn is_group(&self) -> bool {
        self.field.as_ref().is_some_and(Field::is_group)
    }

    /// Whether some cells were missing, where the model has no input to say so.
    pub fn has_late_gaps(&self) -> bool {
        self.missing > 0 && !self.is_group() && !self.field.as_ref().is_some_and(Field::had_gaps)
    }

    /// Makes the field that of these `cells`, if they have categories or gaps that it has no inputs for.
    pub fn extend_field(&mut self, cells: ArrayView1<'_, f64>) {
        let Some(field) = &self.field else { return };
        let kind = self.words.as_ref().map_or(field.kind().clone(), |words| FieldKind::Categories(words.in_order()));
        if kind != *field.kind() || (self.has_late_gaps() && self.missing < cells.len()) {
            let extended = Field::fit(field.name().to_owned(), kind, &cells.to_vec()).with_local_time(field.is_local());
            self.field = Some(match field {
                _ if field.is_group() => extended.as_group(),
                _ if field.is_coded() => extended.as_codes(),
                _ => extended,
            });
        }
    }
}
