//! Gathers a training column, and finds out what kind it is.

use super::cells::{self, Quantity};
use super::free_text::{FreeText, is_prose};
use super::rows::{Declared, Record};
use super::values::{Target, Values};
use super::{Table, kind, listed};
use crate::dataset::ordered_classes;
use crate::storage::{Storage, Stored};
use dkp_core::wording::Phrase;
use dkp_core::{Field, FieldKind, Message, Result, limits, message};
use std::collections::{HashMap, HashSet};

/// The most categories in a column. Past the second number, those with under two rows each are a sign of an identifier.
pub(super) const MAX_CATEGORIES: usize = 10_000;
const MANY_CATEGORIES: usize = 1_000;
/// A column with no name is taken as notes if at most one row in this many has a cell in it.
const ROWS_A_NOTE: usize = 10;
/// With fewer rows, values that all differ are no sign of an identifier.
const FEWEST_IDENTIFIED: usize = 10;

/// What a caller has said of a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// An input, unless it turns out to be an identifier.
    Candidate,
    Input,
    Categories,
    /// Words, of which there may be any number.
    Groups,
    /// An input that has turned out to be free text, of which there may be any amount.
    Text,
    /// Numbers or dates, even where the file has them as text.
    Order,
    /// Numbers or classes, by what it holds.
    Target,
    NumericTarget,
    Classes,
}

enum Reader {
    /// No cell has had a value yet.
    Undecided,
    Values(Values),
    Words(HashMap<String, usize>),
    Identifier,
}

pub(super) struct Collector {
    pub column: usize,
    role: Role,
    reader: Reader,
    /// The only words allowed, in their order; empty if any are.
    levels: Vec<String>,
    /// Numbers, or the indices of words; NaN where a cell is missing.
    pub values: Vec<f64>,
    /// The values before those, if they have been set aside, and how many of them are not missing.
    pub pieces: Vec<Stored<f64>>,
    present_in_pieces: usize,
}

impl Collector {
    pub fn new(table: &Table, column: usize, role: Role) -> Self {
        Self {
            column,
            role,
            reader: Self::reader(table, column, role, table.first_cells(column)),
            levels: Vec::new(),
            values: Vec::new(),
            pieces: Vec::new(),
            present_in_pieces: 0,
        }
    }

    /// Allows only these words, if there are any, and keeps their order.
    pub fn with_levels(self, levels: &[String], table: &Table) -> Result<Self> {
        if levels.is_empty() {
            return Ok(self);
        }
        let mut words = HashMap::new();
        for (index, level) in levels.iter().enumerate() {
            let is_new = table.word(self.column, level).is_some_and(|word| words.insert(word, index).is_none());
            if !is_new {
                return Err(table.error(format!("the level `{level}` is empty or repeated; name each level once")));
            }
        }
        Ok(Self { reader: Reader::Words(words), levels: levels.to_vec(), ..self })
    }

    /// For a column that begins with these cells.
    fn reader<'a>(table: &Table, column: usize, role: Role, cells: impl Iterator<Item = &'a str>) -> Reader {
        let mut cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
        // Among words, `failed` is a class like any other.
        let results = Vec::from_iter(cells.iter().copied().filter(|cell| !cells::is_failure(cell)));
        if role == Role::Target && kind::quantity(&results, table.rows.declared(column), true).is_some() {
            cells = results;
        }
        let values = |quantity| {
            let values = Values::new(table, column, quantity).allowing_unit(table);
            Reader::Values(if matches!(role, Role::Candidate | Role::Input) {
                values.allowing_local_time(table)
            } else {
                values
            })
        };
        let declared = if role == Role::Order { Declared::Nothing } else { table.rows.declared(column) };
        let is_padded_dash = |record: &Record| record.is_padded(column) && &record.cells[column] == "-";
        let has_no_value = declared == Declared::Nothing && cells.iter().all(|cell| cells::is_missing(cell));
        match role {
            Role::Categories | Role::Groups | Role::Classes => Reader::Words(HashMap::new()),
            Role::NumericTarget => Reader::Values(Values::of_target(table, column)),
            Role::Candidate if table.rows.is_index(column) => Reader::Identifier,
            _ if has_no_value && table.preview.iter().any(is_padded_dash) => values(Quantity::Number),
            _ if has_no_value || cells.is_empty() => Reader::Undecided,
            _ => kind::quantity(&cells, declared, role == Role::Target)
                .map_or_else(|| Reader::Words(HashMap::new()), values),
        }
    }

    /// What a person should know of how these columns were read.
    pub fn notes(collectors: &[Self], table: &Table) -> Vec<Message> {
        let of_values = collectors.iter().filter_map(|collector| match &collector.reader {
            Reader::Values(values) => Some((collector.role, values)),
            _ => None,
        });
        let mut notes = Values::notes(of_values.clone().map(|(_, values)| values), table);
        let mut note = |suits: &dyn Fn(Role, &Values) -> bool, finding: &str| {
            let found = of_values.clone().filter(|&(role, values)| suits(role, values));
            let names = Vec::from_iter(found.map(|(_, values)| &table.names[values.column]));
            notes.extend((!names.is_empty()).then(|| message!("in {}, {finding}", listed(&names, 8))));
        };
        note(
            &|role, values| {
                role != Role::NumericTarget && values.quantity == Quantity::Number && table.is_literal(values.column)
            },
            "the file has text, which is read as the numbers that it spells",
        );
        note(
            &|role, values| matches!(role, Role::Target | Role::NumericTarget) && values.quantity == Quantity::Date,
            "a time is predicted in days, and a date in days since the start of 1970",
        );
        notes
    }

    /// Reads a target's cell, and returns what it says. The caller adds its value to [`values`](Self::values).
    pub fn read_target(&mut self, table: &Table, record: &Record) -> Result<Target> {
        self.decide(table, record);
        if let Reader::Values(values) = &mut self.reader {
            return values.read_target(table, record);
        }
        self.read(table, record)?;
        Ok(Target::exact(self.values.pop().unwrap_or(f64::NAN)))
    }

    /// The first cell with a value settles the kind of a column whose first rows had none.
    fn decide(&mut self, table: &Table, record: &Record) {
        let is_value = |cell: &str| !cells::is_missing(cell) || (table.is_literal(self.column) && !cell.is_empty());
        if matches!(self.reader, Reader::Undecided) && is_value(&record.text(self.column)) {
            self.reader = Self::reader(table, self.column, self.role, [&*record.text(self.column)].into_iter());
        }
    }

    pub fn read(&mut self, table: &Table, record: &Record) -> Result<()> {
        self.decide(table, record);
        let value = match &mut self.reader {
            Reader::Values(values) => values.read(table, record)?,
            Reader::Words(words) => table.word(self.column, &record.text(self.column)).map_or(f64::NAN, |word| {
                let count = words.len();
                *words.entry(word).or_insert(count) as f64
            }),
            Reader::Undecided => f64::NAN,
            Reader::Identifier => return Ok(()),
        };
        if !self.levels.is_empty() && value >= self.levels.len() as f64 {
            let cell = cells::shortened(&record.text(self.column));
            let fault = message!("`{cell}` is not among the levels; correct it, or {}", Phrase::GiveLevels);
            return Err(table.cell_error(record, self.column, fault));
        }
        self.values.push(value);
        let holds_classes = matches!(self.role, Role::Target | Role::Classes);
        let limit = if holds_classes { limits::WIDTH } else { MAX_CATEGORIES };
        let is_limited = !matches!(self.role, Role::Groups | Role::Text);
        if is_limited && matches!(&self.reader, Reader::Words(words) if words.len() > limit) {
            if self.is_free_text() {
                self.role = Role::Text;
                return Ok(());
            }
            if !self.is_identifier(table) {
                let fault = if holds_classes {
                    message!("there are more than {limit} classes; is this the right column?")
                } else {
                    message!("there are more than {limit} categories; merge the rare ones, or {}", Phrase::IgnoreColumn)
                };
                return Err(table.cell_error(record, self.column, fault));
            }
            (self.reader, self.values, self.pieces) = (Reader::Identifier, Vec::new(), Vec::new());
        }
        Ok(())
    }

    /// Moves the values to `storage`, in pieces of this many rows.
    pub fn set_aside(&mut self, storage: &Storage, piece_rows: usize) {
        self.present_in_pieces += self.values.len() - self.missing();
        self.pieces.extend(std::mem::take(&mut self.values).chunks(piece_rows).map(|piece| storage.keep(piece)));
    }

    /// Undoes [`set_aside`](Self::set_aside), as must be done before the whole column is judged.
    pub fn take_back(&mut self) {
        self.values.splice(..0, self.pieces.drain(..).flat_map(|piece| piece.read()));
        self.present_in_pieces = 0;
    }

    pub fn missing(&self) -> usize {
        self.values.iter().filter(|value| value.is_nan()).count()
    }

    /// Whether it is an input of phrases or sentences, which are mostly different.
    fn is_free_text(&self) -> bool {
        let Reader::Words(cells) = &self.reader else { return false };
        let present = self.present_in_pieces + self.values.len() - self.missing();
        let is_varied = present >= FEWEST_IDENTIFIED && 2 * cells.len() > present;
        self.role == Role::Text
            || matches!(self.role, Role::Candidate | Role::Input) && is_varied && is_prose(cells.keys())
    }

    /// Its cells, if they are [free text](Self::is_free_text). It is then left with none.
    pub fn take_free_text(&mut self) -> Option<FreeText> {
        let is_text = self.is_free_text();
        let (Reader::Words(cells), true) = (&mut self.reader, is_text) else { return None };
        Some(FreeText::new(cells.drain(), std::mem::take(&mut self.values)))
    }

    /// A column of these values, which come from this one's cells.
    pub fn derived(&self, values: Vec<f64>) -> Self {
        Self {
            reader: Reader::Undecided,
            levels: Vec::new(),
            values,
            pieces: Vec::new(),
            present_in_pieces: 0,
            ..*self
        }
    }

    /// Text that hardly ever repeats; whole numbers that never do, under a name such as `id` or under none; or the index
    /// of a frame, which repeats once frames have been joined.
    pub fn is_identifier(&self, table: &Table) -> bool {
        let present = self.present_in_pieces + self.values.len() - self.missing();
        let name = table.header.as_ref().and_then(|header| header.cells.get(self.column));
        match &self.reader {
            Reader::Identifier => true,
            _ if self.role != Role::Candidate => false,
            Reader::Words(words) if words.len() > MANY_CATEGORIES => 2 * words.len() > present,
            Reader::Words(words) => present >= FEWEST_IDENTIFIED && 10 * words.len() > 9 * present,
            Reader::Values(values) if values.quantity == Quantity::Number && name.is_some_and(names_identifier) => {
                let (mut seen, may_repeat) = (HashSet::new(), self.column == 0 && name.is_some_and(names_index));
                let is_label = |value: &f64| value.fract() == 0.0 && (may_repeat || seen.insert(value.to_bits()));
                present > 2 && self.values.iter().all(is_label)
            }
            _ => false,
        }
    }

    /// A few cells in a column that has no name, where the others have.
    pub fn is_notes(&self, table: &Table) -> bool {
        let is_unnamed =
            table.header.as_ref().is_some_and(|header| header.cells.get(self.column).is_none_or(str::is_empty));
        self.role == Role::Candidate
            && is_unnamed
            && (1..=self.values.len() / ROWS_A_NOTE).contains(&(self.values.len() - self.missing()))
    }

    /// The column's name, with the unit that its cells have.
    pub fn unit(&self, table: &Table) -> Option<(String, String)> {
        let Reader::Values(values) = &self.reader else { return None };
        Some((table.names[self.column].clone(), values.unit.clone()?))
    }

    pub fn holds_words(&self) -> bool {
        matches!(self.reader, Reader::Words(_))
    }

    /// The words in the order in which they first came, to which the values refer; `None` for numbers and dates.
    pub fn words(&self) -> Option<Vec<String>> {
        let Reader::Words(words) = &self.reader else { return None };
        let mut in_order = vec![String::new(); words.len()];
        words.iter().for_each(|(word, &index)| in_order[index].clone_from(word));
        Some(in_order)
    }

    /// The words in their order, to which the values then refer; `None` for numbers and dates.
    pub fn sort_words(&mut self) -> Option<Vec<String>> {
        let Reader::Words(words) = &mut self.reader else { return None };
        if !self.levels.is_empty() {
            return Some(self.levels.clone());
        }
        let sorted = ordered_classes(words.keys().cloned());
        let mut positions = vec![0.0; sorted.len()];
        sorted.iter().enumerate().for_each(|(position, word)| positions[words[word]] = position as f64);
        self.values.iter_mut().filter(|index| !index.is_nan()).for_each(|index| *index = positions[*index as usize]);
        Some(sorted)
    }

    pub fn field(&mut self, name: String) -> Field {
        let kind = match (self.sort_words(), &self.reader) {
            (Some(words), _) => match words.iter().map(|word| cells::boolean(word)).collect::<Option<Vec<bool>>>() {
                Some(truths) if self.role != Role::Categories && truths.contains(&true) && truths.contains(&false) => {
                    self.values
                        .iter_mut()
                        .filter(|index| !index.is_nan())
                        .for_each(|index| *index = truths[*index as usize].into());
                    FieldKind::Boolean
                }
                _ => FieldKind::Categories(words),
            },
            (_, Reader::Values(values)) if values.quantity == Quantity::Date => FieldKind::Date,
            _ => FieldKind::Number,
        };
        let is_local = matches!(&self.reader, Reader::Values(values) if values.is_local);
        Field::fit(name, kind, &self.values).with_local_time(is_local)
    }
}

/// Whether pandas and R give this name to the labels of their rows, in a file that does not say which those are.
fn names_index(name: &str) -> bool {
    ["", "Unnamed: 0"].contains(&name)
}

fn names_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    let last_word = lower.trim_end_matches('.').rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    matches!(last_word, "id" | "key")
        || name.ends_with("Id")
        || name.ends_with("ID") && name != name.to_uppercase()
        || ["", "#", "no", "no.", "nr", "row", "index", "rowid", "unnamed: 0", "__index_level_0__"].contains(&&*lower)
}
