//! Gathers a training column, and finds out what kind it is.

use super::Table;
use super::cells::{self, Bounds, Quantity};
use super::rows::Record;
use super::values::{Target, Values};
use crate::dataset::ordered_classes;
use crate::storage::{Storage, Stored};
use dkp_core::wording::Phrase;
use dkp_core::{Field, FieldKind, Result, limits};
use std::collections::{HashMap, HashSet};

/// The most categories in a column. Past the second number, those with under two rows each are a sign of an identifier.
const MAX_CATEGORIES: usize = 10_000;
const MANY_CATEGORIES: usize = 1_000;
/// A column with no name is taken as notes if at most one row in this many has a cell in it.
const ROWS_A_NOTE: usize = 10;
/// With fewer rows, values that all differ are no sign of an identifier.
const FEWEST_IDENTIFIED: usize = 10;
/// With fewer different numbers, a target that is mostly bounds is taken as classes.
const FEWEST_MEASURED: usize = 10;

/// What a caller has said of a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// An input, unless it turns out to be an identifier.
    Candidate,
    Input,
    Categories,
    /// Words, of which there may be any number.
    Groups,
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
            reader: Self::reader(table, column, role, table.sample(column)),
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
            let is_new = cells::word(level).is_some_and(|word| words.insert(word, index).is_none());
            if !is_new {
                return Err(table.error(format!("the level `{level}` is empty or repeated; name each level once")));
            }
        }
        Ok(Self { reader: Reader::Words(words), levels: levels.to_vec(), ..self })
    }

    /// The kind that at least half of the cells have, so that a stray word is an error and not a category.
    fn reader<'a>(table: &Table, column: usize, role: Role, cells: impl Iterator<Item = &'a str> + Clone) -> Reader {
        let count = cells.clone().count();
        let is_mostly = |quantity: Quantity| 2 * cells.clone().filter(|cell| quantity.fits(cell)).count() >= count;
        let values = |quantity| Reader::Values(Values::new(table, column, quantity));
        match role {
            Role::Categories | Role::Groups | Role::Classes => Reader::Words(HashMap::new()),
            Role::NumericTarget => values(Quantity::Number),
            _ if count == 0 => Reader::Undecided,
            _ if is_mostly(Quantity::Number) => values(Quantity::Number),
            Role::Target if is_heavily_censored(cells.clone()) => values(Quantity::Number),
            Role::Candidate | Role::Input if is_mostly(Quantity::Date) => values(Quantity::Date),
            _ => Reader::Words(HashMap::new()),
        }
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
        if matches!(self.reader, Reader::Undecided) && !cells::is_missing(&record.text(self.column)) {
            self.reader = Self::reader(table, self.column, self.role, [&*record.text(self.column)].into_iter());
        }
    }

    pub fn read(&mut self, table: &Table, record: &Record) -> Result<()> {
        self.decide(table, record);
        let value = match &mut self.reader {
            Reader::Values(values) => values.read(table, record)?,
            Reader::Words(words) => cells::word(&record.text(self.column)).map_or(f64::NAN, |word| {
                let count = words.len();
                *words.entry(word).or_insert(count) as f64
            }),
            Reader::Undecided => f64::NAN,
            Reader::Identifier => return Ok(()),
        };
        if !self.levels.is_empty() && value >= self.levels.len() as f64 {
            let cell = cells::shortened(&record.text(self.column));
            let fault = format!("`{cell}` is not among the levels; correct it, or {}", Phrase::GiveLevels);
            return Err(table.cell_error(record, self.column, fault));
        }
        self.values.push(value);
        let holds_classes = matches!(self.role, Role::Target | Role::Classes);
        let limit = if holds_classes { limits::WIDTH } else { MAX_CATEGORIES };
        if self.role != Role::Groups && matches!(&self.reader, Reader::Words(words) if words.len() > limit) {
            if !self.is_identifier(table) {
                let fault = if holds_classes {
                    format!("there are more than {limit} classes; is this the right column?")
                } else {
                    format!("there are more than {limit} categories; merge the rare ones, or {}", Phrase::IgnoreColumn)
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

    /// Text that hardly ever repeats; or whole numbers that never do, under a name such as `id` or under none.
    pub fn is_identifier(&self, table: &Table) -> bool {
        let present = self.present_in_pieces + self.values.len() - self.missing();
        let name = table.header.as_ref().and_then(|header| header.cells.get(self.column));
        match &self.reader {
            Reader::Identifier => true,
            _ if self.role != Role::Candidate => false,
            Reader::Words(words) if words.len() > MANY_CATEGORIES => 2 * words.len() > present,
            Reader::Words(words) => present >= FEWEST_IDENTIFIED && 10 * words.len() > 9 * present,
            Reader::Values(values) if values.quantity == Quantity::Number && name.is_some_and(names_identifier) => {
                let mut seen = HashSet::new();
                present > 2 && self.values.iter().all(|value| value.fract() == 0.0 && seen.insert(value.to_bits()))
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

    pub fn holds_words(&self) -> bool {
        matches!(self.reader, Reader::Words(_))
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
        Field::fit(name, kind, &self.values)
    }
}

/// Whether the cells are all numbers or bounds, with too many different numbers to be classes such as `0`, `1` and `>1`.
fn is_heavily_censored<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let others: HashSet<&str> = cells.filter(|cell| Bounds::of(cell).is_none()).collect();
    others.len() >= FEWEST_MEASURED && others.iter().all(|cell| cells::is_number(cell))
}

fn names_identifier(name: &str) -> bool {
    let lower = name.to_lowercase();
    let last_word = lower.trim_end_matches('.').rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    matches!(last_word, "id" | "key")
        || name.ends_with("Id")
        || name.ends_with("ID") && name != name.to_uppercase()
        || ["", "#", "no", "no.", "nr", "row", "index", "rowid", "unnamed: 0", "__index_level_0__"].contains(&&*lower)
}
