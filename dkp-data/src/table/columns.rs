//! Which columns of a table are what, for training.

use super::Table;
use super::cells::Quantity;
use super::collect::{Collector, Role};
use super::hold_out::HoldOutReader;
use super::image::ImageReader;
use super::input_columns::InputColumns;
use super::row_terms::{TermReader, slots};
use super::rows::Record;
use super::sequence::SequenceReader;
use super::values::Values;
use crate::Dataset;
use crate::sequences::with_sequence_last;
use crate::storage::Storage;
use dkp_core::engine::memory;
use dkp_core::wording::Phrase;
use dkp_core::{Result, RowColumns, Schema, TokenKind, message};
use ndarray::Array2;

/// The most cells in a table that is held whole.
const MAX_VALUES: usize = 1 << 29;
/// About what a cell takes while a table is read and fitted: it is gathered, put in rows, and made into inputs.
const BYTES_A_VALUE: usize = 32;
/// Memory is looked at each time that a table has grown by this many cells.
const VALUES_A_CHECK: usize = 1 << 20;

/// Gives a table's columns their roles; by default, every one that has none is an input. Each is a name or a number from
/// one.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Columns {
    targets: Vec<String>,
    features: Vec<String>,
    ignored: Vec<String>,
    categorical: Vec<String>,
    side: Vec<String>,
    kept: Vec<String>,
    classes: Option<bool>,
    levels: Vec<String>,
    sequence: Option<String>,
    image: Option<String>,
    tokens: Option<TokenKind>,
    row_columns: RowColumns,
    is_on_disk: bool,
    is_group_an_input: bool,
}

impl Columns {
    /// The columns to predict.
    pub fn targets(targets: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { targets: strings(targets), ..Self::default() }
    }

    /// Makes these the only inputs, even if they look like identifiers. With none, it changes nothing.
    pub fn features(self, features: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { features: strings(features), ..self }
    }

    /// Leaves these columns out.
    pub fn ignore(self, ignored: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { ignored: strings(ignored), ..self }
    }

    /// Takes these inputs as categories, even if they hold numbers.
    pub fn categorical(self, categorical: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { categorical: strings(categorical), ..self }
    }

    /// Gives these columns to the likelihood as side data, such as known error bars.
    pub fn side(self, side: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { side: strings(side), ..self }
    }

    /// Leaves these columns out of the model, but keeps their text; see [`Dataset::kept`].
    pub fn keep(self, kept: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { kept: strings(kept), ..self }
    }

    /// Says whether the target is a class. By default it is one if it is text.
    pub fn classes(self, classes: bool) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// Makes the target a class that must be one of these, and keeps them in this order, even those that no row has.
    pub fn levels(self, levels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { levels: strings(levels), ..self.classes(true) }
    }

    /// Reads this column as sequences of tokens, such as text, DNA or SMILES. A FASTA file needs no such name.
    pub fn sequence(self, column: impl ToString) -> Self {
        Self { sequence: Some(column.to_string()), ..self }
    }

    /// Reads this column as the paths of PNG or JPEG files, from the table's own folder; see [`Dataset::with_images`].
    pub fn image(self, column: impl ToString) -> Self {
        Self { image: Some(column.to_string()), ..self }
    }

    /// Says what the sequences are cut into. By default that is words if most have spaces, and otherwise characters.
    pub fn tokens(self, kind: TokenKind) -> Self {
        Self { tokens: Some(kind), ..self }
    }

    /// Says how much each row counts beside the others; see [`Dataset::with_weights`].
    pub fn weights(mut self, column: impl ToString) -> Self {
        self.row_columns.weights = Some(column.to_string());
        self
    }

    /// Says how many equal rows each one stands for; see [`Dataset::with_repeats`].
    pub fn repeats(mut self, column: impl ToString) -> Self {
        self.row_columns.repeats = Some(column.to_string());
        self
    }

    /// Adds this column to the latent function. A prediction then needs it too.
    pub fn offset(mut self, column: impl ToString) -> Self {
        self.row_columns.offset = Some(column.to_string());
        self
    }

    /// Makes the mean of a count or an amount proportional to this column. A prediction then needs it too.
    pub fn exposure(mut self, column: impl ToString) -> Self {
        self.row_columns.exposure = Some(column.to_string());
        self
    }

    /// Where this column says yes or 1, the true target is at most the one recorded.
    pub fn left_censored(mut self, column: impl ToString) -> Self {
        self.row_columns.left_censored = Some(column.to_string());
        self
    }

    /// Where this column says yes or 1, the true target is at least the one recorded.
    pub fn right_censored(mut self, column: impl ToString) -> Self {
        self.row_columns.right_censored = Some(column.to_string());
        self
    }

    /// Where this column has a value, the true target lies between the one recorded and that.
    pub fn censored_up_to(mut self, column: impl ToString) -> Self {
        self.row_columns.censored_up_to = Some(column.to_string());
        self
    }

    /// Makes held-out rows whole groups of those that agree in this column; see [`Dataset::with_groups`]. It is no input
    /// unless it is among the [`features`](Self::features).
    pub fn group(mut self, column: impl ToString) -> Self {
        self.row_columns.group = Some(column.to_string());
        self
    }

    /// Says whether the column of [groups](Self::group) stays an input, as it does if the features name it.
    pub fn group_as_input(self, is_group_an_input: bool) -> Self {
        Self { is_group_an_input, ..self }
    }

    /// Makes held-out rows the latest by this column of numbers or dates; see [`Dataset::with_order`]. It stays an input.
    pub fn order_by(mut self, column: impl ToString) -> Self {
        self.row_columns.order_by = Some(column.to_string());
        self
    }

    /// Keeps a large table's inputs and sequences in a temporary file, from which each batch is read.
    pub fn on_disk(self) -> Self {
        Self { is_on_disk: true, ..self }
    }

    /// Names all the columns that weigh, offset or censor the rows at once.
    pub fn row_columns(self, row_columns: RowColumns) -> Self {
        Self { row_columns, ..self }
    }
}

fn strings(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

impl Table {
    /// Reads all rows, to train on. [`Dataset::warnings`] says what was filled in or left out.
    pub fn dataset(mut self, columns: &Columns) -> Result<Dataset> {
        let sequence_column =
            columns.sequence.as_ref().map(|name| self.find(name)).transpose()?.or(self.own_sequence());
        let storage = if columns.is_on_disk { Storage::on_disk() } else { Storage::default() };
        let sequence =
            sequence_column.map(|column| SequenceReader::learning(&self, column, columns.tokens, storage.clone()));
        if sequence.is_none() && columns.tokens.is_some() {
            return Err(self
                .error(message!("no column is read as sequences, so there are no tokens; {}", Phrase::NameSequence)));
        }
        let image_column = columns.image.as_ref().map(|name| self.find(name)).transpose()?;
        if image_column.is_some() && sequence.is_some() {
            return Err(self.error("a model takes a column of sequences or one of images, not both; leave out one"));
        }
        let (inputs, mut targets) = self.collectors(columns, sequence_column.or(image_column))?;
        let units = inputs.iter().chain(&targets).filter_map(|column| column.unit(&self)).collect();
        let mut inputs = InputColumns::new(
            inputs,
            sequence,
            image_column.map(|column| ImageReader::new(column, None)),
            storage.clone(),
        );
        let mut side: Vec<_> = self
            .find_all(&columns.side)?
            .into_iter()
            .map(|column| Values::new(&self, column, Quantity::Number))
            .collect();
        let mut row_columns = columns.row_columns.clone();
        for name in slots(&mut row_columns).into_iter().flatten() {
            *name = self.names[self.find(name)?].clone();
        }
        for name in row_columns.group.iter_mut().chain(&mut row_columns.order_by) {
            *name = self.names[self.find(name)?].clone();
        }
        let (mut terms, mut hold_out) =
            (TermReader::new(&self, &row_columns)?, HoldOutReader::new(&self, &row_columns)?);
        let kept_columns = self.find_all(&columns.kept)?;
        let (mut record, mut side_values, mut kept) =
            (Record::default(), Vec::new(), vec![Vec::new(); kept_columns.len()]);
        let mut rows = 0;
        let mut of_row = Vec::new();
        while self.read(&mut record)? {
            rows += 1;
            self.check_size(rows, inputs.held_cells() + targets.len() + kept.len())?;
            inputs.read(&self, &record)?;
            of_row.clear();
            for target in &mut targets {
                of_row.push(target.read_target(&self, &record)?);
            }
            terms.read(&self, &record, &mut of_row)?;
            for (target, own) in targets.iter_mut().zip(&of_row) {
                target.values.push(own.value);
            }
            let is_scored = of_row.iter().any(|target| !target.value.is_nan());
            hold_out.read(&self, &record, is_scored)?;
            for values in &mut side {
                side_values.push(if is_scored { values.require(&self, &record)? } else { 0.0 });
            }
            kept.iter_mut()
                .zip(&kept_columns)
                .for_each(|(cells, &column)| cells.push(record.text(column).into_owned()));
        }
        if rows == 0 {
            return Err(self.error("it has a header but no rows"));
        }
        if let Some(empty) = targets.iter().find(|target| target.missing() == rows) {
            return Err(self.error(format!(
                "column `{}` has no value in any row, so it cannot be a target",
                self.names[empty.column]
            )));
        }
        let (fields, x) = inputs.encode(&mut self)?;
        self.notes.extend(Collector::notes(&targets, &self));
        let names =
            |columns: &mut dyn Iterator<Item = usize>| columns.map(|column| self.names[column].clone()).collect();
        let schema = Schema::new(Vec::new(), names(&mut targets.iter().map(|target| target.column)));
        let schema = with_sequence_last(schema, fields)
            .with_units(units)
            .with_row_columns(row_columns)
            .with_side(names(&mut side.iter().map(|values| values.column)));
        let schema = match (targets.iter_mut().find_map(Collector::sort_words), targets.len()) {
            (None, _) => schema,
            (Some(classes), 1) => schema.with_classes(classes),
            _ => return Err(self.error("a class can only be the sole target; fit one model for each")),
        };
        let terms = hold_out.add_to(terms.take());
        if terms.bounds.is_some() && schema.classes().is_some() {
            return Err(self.error("a class cannot be censored; leave out the column that censors it"));
        }
        let y = Array2::from_shape_fn((rows, targets.len()), |(row, target)| targets[target].values[row]);
        let side = Array2::from_shape_vec((rows, side.len()), side_values).ok().filter(|side| !side.is_empty());
        let mut data = Dataset::assemble(x, y, side, schema)?.with_terms(terms).with_origin(kept, self.notes);
        data.storage = storage;
        let data = data.trimming_vocabulary().noting_unfinished();
        data.storage.check().map(|()| data)
    }

    pub(super) fn find_all(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.find(name.as_ref())).collect()
    }

    /// Refuses a table that has outgrown the limit or the memory, with this row.
    pub(super) fn check_size(&self, rows: usize, width: usize) -> Result<()> {
        let values = rows.saturating_mul(width);
        if values > MAX_VALUES {
            return Err(
                self.error(format!("a table in memory has at most {MAX_VALUES} values; use fewer rows or columns"))
            );
        }
        let room = (values % VALUES_A_CHECK < width).then(memory::limit).flatten();
        match room.filter(|&room| values * BYTES_A_VALUE > room) {
            Some(room) => Err(self.error(format!(
                "its first {rows} rows already need all the {:.1} GB of memory that this process may use; use fewer rows or columns",
                room as f64 / 1e9
            ))),
            None => Ok(()),
        }
    }

    /// Those of the inputs, and those of the targets. `items` is any column of sequences or of images.
    fn collectors(&self, columns: &Columns, items: Option<usize>) -> Result<(Vec<Collector>, Vec<Collector>)> {
        let mut taken = vec![false; self.names.len()];
        let Columns { targets, features, ignored, side, kept, .. } = columns;
        let terms: Vec<String> = slots(&mut columns.row_columns.clone()).into_iter().filter_map(Option::take).collect();
        let chosen = Vec::from_iter(self.find_all(features)?.into_iter().filter(|&column| Some(column) != items));
        let named = self.find_all(&[&targets[..], ignored, side, kept, &terms].concat())?;
        for column in named.into_iter().chain(chosen.iter().copied()).chain(items) {
            if std::mem::replace(&mut taken[column], true) {
                return Err(
                    self.error(format!("column `{}` is named twice; give each column one role", self.names[column]))
                );
            }
        }
        if let Some(group) = columns.row_columns.group.as_ref().filter(|_| !columns.is_group_an_input) {
            taken[self.find(group)?] = true;
        }
        // The titles of FASTA tell of a sequence and of its measurement alike, so none is an input unless it is named.
        let (inputs, role) = if features.is_empty() && self.own_sequence().is_none() {
            ((0..taken.len()).filter(|&column| !taken[column]).collect(), Role::Candidate)
        } else {
            (chosen, Role::Input)
        };
        if (inputs.is_empty() && items.is_none()) || targets.is_empty() {
            return Err(self.error(message!(
                "training needs at least one input column and one target column (read as {})",
                self.form()
            )));
        }
        let categorical = self.find_all(&columns.categorical)?;
        if let Some(&column) = categorical.iter().find(|column| !inputs.contains(column)) {
            let name = &self.names[column];
            return Err(self.error(message!(
                "column `{name}` is not an input; to make a target a class, {}",
                Phrase::MakeTargetAClass
            )));
        }
        let input =
            |column| Collector::new(self, column, if categorical.contains(&column) { Role::Categories } else { role });
        let role =
            columns.classes.map_or(Role::Target, |classes| if classes { Role::Classes } else { Role::NumericTarget });
        let targets = self.find_all(targets)?.into_iter().map(|column| Collector::new(self, column, role));
        let targets = targets.map(|target| target.with_levels(&columns.levels, self)).collect::<Result<_>>()?;
        Ok((inputs.into_iter().map(input).collect(), targets))
    }
}
