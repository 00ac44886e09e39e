//! Reads a table as a fitted model takes it, some rows at a time.

use super::cells::{Quantity, shortened};
use super::hold_out::HoldOutReader;
use super::image::ImageReader;
use super::known::Known;
use super::row_terms::{TermReader, slots};
use super::rows::Record;
use super::sequence::SequenceReader;
use super::values::Values;
use super::{Table, listed};
use crate::inputs::{Inputs, encoded};
use crate::row_terms::RowTerms;
use crate::{Dataset, KeptCell};
use dkp_core::{Field, Message, Result, RowColumns, Schema, message};
use ndarray::{Array2, ArrayView1};
use std::collections::HashMap;

/// Some rows of a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The inputs, in the model's order.
    pub inputs: Array2<f64>,
    /// The side data, if the table has them.
    pub side: Option<Array2<f64>>,
    /// The cells of each column that is [kept](Blocks::keep).
    pub kept: Vec<Vec<String>>,
    /// The same cells, with the types that their file gave them.
    pub kept_cells: Vec<Vec<KeptCell>>,
    targets: Array2<f64>,
    terms: RowTerms,
}

impl Block {
    /// Each row's offset, with the logarithm of any exposure, if the model has one and the table has its column.
    pub fn offsets(&self) -> Option<ArrayView1<'_, f64>> {
        self.terms.offsets.as_ref().map(|offsets| offsets.view())
    }
}

/// A table that is read in blocks, so that memory doesn't grow with its length.
#[derive(Debug)]
pub struct Blocks {
    table: Table,
    inputs: Vec<Known>,
    targets: Vec<Known>,
    side: Vec<Values>,
    terms: TermReader,
    kept: Vec<usize>,
    /// Those of `inputs`. There are none if the model was fitted to an array.
    fields: Vec<Field>,
    /// With the number of its columns.
    sequence: Option<(SequenceReader, usize)>,
    image: Option<ImageReader>,
    hold_out: HoldOutReader,
    /// The next row of data, once it has been read, with the empty rows that are still to come before it.
    ahead: Record,
    waiting: usize,
    is_graph: bool,
}

impl Blocks {
    /// Also gives the text of these columns, each a name or a number from one.
    pub fn keep(self, columns: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self { kept: self.table.find_all(columns)?, ..self })
    }

    /// Also gives the text of the model's own columns, before those that are kept.
    #[must_use]
    pub fn keeping_inputs_first(mut self) -> Self {
        let sequence = self.sequence.as_ref().map(|(reader, _)| reader.column);
        let items = sequence.or(self.image.as_ref().map(|reader| reader.column));
        let own = self.inputs.iter().filter(|input| !input.is_group());
        let mut columns = Vec::from_iter(own.map(|input| input.values.column).chain(items));
        columns.dedup();
        self.kept.splice(..0, columns);
        self
    }

    /// The names of the columns that are kept.
    pub fn kept_names(&self) -> Vec<&str> {
        self.kept.iter().map(|&column| self.table.names[column].as_str()).collect()
    }

    /// The next `limit` rows, or as many as are left; `None` at the end.
    ///
    /// A row of empty cells above the last row of data counts as a row, so that results line up with the file.
    pub fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        let Some(mut block) = self.read_cells(limit)? else { return Ok(None) };
        if !self.fields.is_empty() {
            self.table.check_size(block.inputs.nrows(), self.fields.iter().map(Field::width).sum())?;
            block.inputs = encoded(block.inputs.view(), &self.fields);
        }
        if let Some((reader, length)) = &mut self.sequence {
            self.table.check_size(block.inputs.nrows(), block.inputs.ncols() + *length)?;
            block.inputs = Inputs::Whole(block.inputs)
                .with_sequences(std::mem::take(&mut reader.sequences), *length)
                .written_out();
        }
        if let Some((field, images)) = self.image.as_mut().map(|reader| reader.take(&self.table)) {
            self.table.check_size(block.inputs.nrows(), block.inputs.ncols() + field.width())?;
            block.inputs = Inputs::Whole(block.inputs).followed_by(images).written_out();
        }
        Ok(Some(block))
    }

    /// Moves on to the next row, and says whether there is one. Rows to be scored need not line up with anything.
    fn advance(&mut self) -> Result<bool> {
        if self.waiting > 0 {
            self.waiting -= 1;
        } else if !self.table.read(&mut self.ahead)? {
            return Ok(false);
        } else if self.targets.is_empty()
            && (!self.fields.is_empty() || self.sequence.is_some() || self.image.is_some())
        {
            self.waiting = self.table.empty_rows_above(&self.ahead);
        }
        Ok(true)
    }

    /// [`read`](Self::read), with one input for each column of the table, as [`Field::encode`] takes it.
    fn read_cells(&mut self, limit: usize) -> Result<Option<Block>> {
        let (mut inputs, mut side, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut rows, mut kept) = (0, vec![Vec::new(); self.kept.len()]);
        while rows < limit && self.advance()? {
            let table = &self.table;
            let empty = (self.waiting > 0)
                .then(|| Record::of_texts(vec![""; table.names.len()], self.ahead.line.saturating_sub(self.waiting)));
            let record = empty.as_ref().unwrap_or(&self.ahead);
            let mut words = None;
            self.inputs.iter_mut().try_for_each(|input| input.read_input(table, record, &mut words, &mut inputs))?;
            self.sequence.iter_mut().try_for_each(|(reader, _)| reader.read(table, record))?;
            self.image.iter_mut().try_for_each(|reader| reader.read(table, record))?;
            let of_row = self.targets.iter_mut().map(|target| target.read_target(table, record));
            let mut of_row = of_row.collect::<Result<Vec<_>>>()?;
            self.terms.read(table, record, &mut of_row)?;
            self.hold_out.read(table, record, of_row.iter().any(|target| !target.value.is_nan()))?;
            targets.extend(of_row.iter().map(|target| target.value));
            for values in &mut self.side {
                side.push(if empty.is_some() { 0.0 } else { values.require(table, record)? });
            }
            kept.iter_mut().zip(&self.kept).for_each(|(cells, &column)| cells.push(record.kept(column)));
            rows += 1;
            table.check_size(rows, self.inputs.len() + self.targets.len())?;
        }
        let array = |mut values: Vec<f64>| {
            values.shrink_to_fit();
            Array2::from_shape_vec((rows, values.len() / rows), values).expect("every row adds as many values")
        };
        Ok((rows > 0).then(|| Block {
            inputs: array(inputs),
            side: (!side.is_empty()).then(|| array(side)),
            kept: kept.iter().map(|cells| cells.iter().map(|cell| cell.text.clone()).collect()).collect(),
            kept_cells: kept,
            targets: array(targets),
            terms: self.terms.take(),
        }))
    }

    /// All the rows that are left, of which there must be some.
    pub fn all(&mut self) -> Result<Block> {
        self.read(usize::MAX)?.ok_or_else(|| self.no_rows())
    }

    fn no_rows(&self) -> dkp_core::Error {
        self.table.error("it has a header but no rows")
    }

    /// What a person should know of the rows read so far: titles left out, cells filled in, unseen categories, and values outside the training range.
    pub fn warnings(&self) -> Vec<Message> {
        let mut warnings = self.table.notes.clone();
        warnings.extend(Values::notes(self.inputs.iter().chain(&self.targets).map(|it| &it.values), &self.table));
        warnings.extend(self.sequence.iter().flat_map(|(reader, _)| reader.warnings(&self.table)));
        let name = |input: &Known| shortened(&self.table.names[input.values.column]);
        let (taken_as, fate_of_gaps) = match self.is_graph {
            true => {
                ("an average one", "are filled in with the training mean, so those nodes' intervals are too narrow")
            }
            false => {
                ("any of those that it did", "are inferred from the other columns, which widens those rows' intervals")
            }
        };
        for input in self.inputs.iter().filter(|input| !input.unseen.is_empty() && !input.is_group()) {
            let unseen = input.unseen.listed();
            warnings.push(message!(
                "column `{}` has categories that the model never saw, and takes as {taken_as}: {unseen}",
                name(input)
            ));
        }
        let outside = Vec::from_iter(self.inputs.iter().filter(|input| input.outside.0 > 0));
        if let Some(first) = outside.first() {
            warnings.push(message!(
                "{} value(s) in {} lie well outside the range of the training rows, such as `{}`; check their units, and take \
                 those predictions as extrapolations",
                outside.iter().map(|input| input.outside.0).sum::<usize>(),
                listed(&Vec::from_iter(outside.iter().map(|input| name(input))), 5),
                first.outside.1
            ));
        }
        let gaps: Vec<String> = self.inputs.iter().filter(|input| input.has_late_gaps()).map(name).collect();
        if !gaps.is_empty() {
            warnings.push(message!("missing cells in {} {fate_of_gaps}", listed(&gaps, 8)));
        }
        warnings
    }
}

impl Table {
    /// Streams the inputs of a fitted model, and its side data and offsets if the table has them.
    ///
    /// Columns are matched by name, in any order. Where the table or the model has no names, a table with exactly the
    /// model's number of columns is taken in order.
    pub fn inputs(mut self, schema: &Schema) -> Result<Blocks> {
        let (fields, mut names) = (schema.fields(), schema.column_names());
        if let (Some(column), Some(_), Some(name)) = (self.own_sequence(), schema.sequence(), names.last_mut()) {
            name.clone_from(&self.names[column]);
        }
        if !are_positions(&names, schema.targets()) {
            self.find_header_with(&names)?;
        }
        let unnamed = !self.has_header() || (are_positions(&names, schema.targets()) && !self.has_numbers_for_names());
        let (mut inputs, side, group) = match self.positions(&names) {
            Err(_) if unnamed && self.names.len() == names.len() => ((0..names.len()).collect(), Vec::new(), None),
            by_name => (
                by_name?,
                self.positions(schema.side()).unwrap_or_default(),
                schema.group().and_then(|field| self.named(field.name())),
            ),
        };
        let reader = |(_, vocabulary): (_, &dkp_core::Vocabulary)| {
            Some((SequenceReader::of(inputs.pop()?, vocabulary), vocabulary.longest()))
        };
        let sequence = schema.sequence().and_then(reader);
        let image = schema.image().and_then(|field| Some(ImageReader::new(inputs.pop()?, Some(field))));
        let fields = fields[..fields.len() - usize::from(sequence.is_some() || image.is_some())].to_vec();
        let column_of: HashMap<&str, usize> = names.iter().map(String::as_str).zip(inputs.iter().copied()).collect();
        let known = |index: usize| {
            let (field, name) = (fields.get(index), fields.get(index).map_or_else(|| &*names[index], Field::column));
            if let Some(field) = field.filter(|field| field.is_group()) {
                return Known::group(&self, group, field);
            }
            let column = if field.is_some() { column_of[name] } else { inputs[index] };
            let mut input = Known::input(&self, column, field, schema.ranges().input(index));
            input.values.expect_unit(schema.unit(name));
            input
        };
        let inputs = (0..fields.len().max(inputs.len())).map(known).collect();
        let side = side.into_iter().map(|column| Values::new(&self, column, Quantity::Number)).collect();
        let mut offsets = RowColumns::default();
        offsets.offset = schema.row_columns().offset.clone();
        offsets.exposure = schema.row_columns().exposure.clone();
        let terms = TermReader::new(&self, &offsets).unwrap_or_default();
        let (targets, kept, ahead) = (Vec::new(), Vec::new(), Record::default());
        let is_graph = schema.layout().has_edges();
        let hold_out = HoldOutReader::default();
        Ok(Blocks {
            table: self,
            inputs,
            targets,
            side,
            terms,
            kept,
            fields,
            sequence,
            image,
            hold_out,
            ahead,
            waiting: 0,
            is_graph,
        })
    }

    /// Reads all rows, with the columns and classes of a fitted model, to score it on. The columns
    /// in `kept` become [`Dataset::kept`].
    ///
    /// The model's columns of weights and of censoring may be absent, which gives a warning.
    pub fn dataset_like(self, schema: &Schema, kept: &[&str]) -> Result<Dataset> {
        self.read_like(schema, kept, false, HoldOutReader::default())
    }

    /// [`dataset_like`](Self::dataset_like), for rows to go on training with. A new category gets an input of its own, and
    /// so do the gaps of a column that had none.
    pub fn dataset_extending(self, schema: &Schema, kept: &[&str]) -> Result<Dataset> {
        self.read_like(schema, kept, true, HoldOutReader::default())
    }

    /// [`dataset_extending`](Self::dataset_extending), for the training rows again, with the columns by which they were held out.
    pub fn dataset_as_fitted(self, schema: &Schema, kept: &[&str]) -> Result<Dataset> {
        let hold_out = HoldOutReader::new(&self, schema.row_columns())?;
        self.read_like(schema, kept, true, hold_out)
    }

    fn read_like(mut self, schema: &Schema, kept: &[&str], learns: bool, hold_out: HoldOutReader) -> Result<Dataset> {
        let mut row_columns = schema.row_columns().clone();
        let [_offset, _exposure, optional @ ..] = slots(&mut row_columns);
        for slot in optional {
            if let Some(name) = slot.take_if(|name| self.named(name).is_none()) {
                self.notes.push(message!("there is no column `{name}`, so it weighs or censors no row here"));
            }
        }
        let terms = TermReader::new(&self, &row_columns)?;
        self.positions(schema.side())?;
        let mut targets: Vec<Known> = self
            .positions(schema.targets())?
            .into_iter()
            .enumerate()
            .map(|(index, column)| Known::target(&self, column, schema.classes(), schema.ranges().target(index)))
            .collect();
        targets
            .iter_mut()
            .zip(schema.targets())
            .for_each(|(target, name)| target.values.expect_unit(schema.unit(name)));
        if let Some(group) = schema.group().filter(|_| learns) {
            self.positions(&[group.name().to_owned()])?;
        }
        let mut blocks = Blocks { targets, terms, hold_out, ..self.inputs(schema)?.keep(kept)? };
        for input in blocks.inputs.iter_mut().filter(|_| learns) {
            (input.learns, input.range) = (true, None);
        }
        let all = blocks.read_cells(usize::MAX)?.ok_or_else(|| blocks.no_rows())?;
        let mut schema = schema.clone();
        if learns && !blocks.fields.is_empty() {
            blocks.inputs.iter_mut().zip(all.inputs.columns()).for_each(|(input, cells)| input.extend_field(cells));
            blocks.fields = blocks.inputs.iter().filter_map(|input| input.field.clone()).collect();
            let items = schema.fields().get(blocks.fields.len()).cloned();
            schema = schema.with_fields(blocks.fields.iter().cloned().chain(items).collect());
        }
        let mut inputs = match &blocks.fields[..] {
            [] => Inputs::Whole(all.inputs),
            fields => Inputs::of_cells(all.inputs, fields),
        };
        if let Some((reader, length)) = &mut blocks.sequence {
            inputs = inputs.with_sequences(std::mem::take(&mut reader.sequences), *length);
        }
        if let Some(reader) = &mut blocks.image {
            inputs = inputs.followed_by(reader.take(&blocks.table).1);
        }
        let terms = std::mem::take(&mut blocks.hold_out).add_to(all.terms);
        Ok(Dataset::assemble(inputs, all.targets, all.side, schema)?
            .with_terms(terms)
            .with_origin(all.kept, blocks.warnings())
            .noting_unfinished())
    }

    /// Whether the header names a column by a number, such as a wavelength. pandas' count from zero names nothing.
    fn has_numbers_for_names(&self) -> bool {
        let names = || self.header.iter().flat_map(|header| &header.cells);
        names().any(|name| name.parse::<usize>().is_ok())
            && !names().zip(0_usize..).all(|(name, place)| name.parse() == Ok(place))
    }

    fn positions(&self, names: &[String]) -> Result<Vec<usize>> {
        let exact: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        let position =
            |name: &String| exact.get(name).copied().or_else(|| self.named(name)).ok_or_else(|| self.no_column(name));
        names.iter().map(position).collect()
    }
}

/// Whether a model's inputs are named only by their places: in a table with no header, or in an array.
fn are_positions(inputs: &[String], targets: &[String]) -> bool {
    let are_up_to =
        |names: &[String], last: usize| names.iter().all(|name| name.parse().is_ok_and(|it: usize| it <= last));
    are_up_to(inputs, inputs.len()) || (are_up_to(inputs, usize::MAX) && are_up_to(targets, usize::MAX))
}
