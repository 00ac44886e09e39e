//! Reads data to train on, and says how they were read.

use super::{DataSource, abridged, column_names};
use crate::FitOptions;
use dkp_core::engine::memory;
use dkp_core::wording::Phrase;
use dkp_core::{
    BatchSource, Error, Field, FieldKind, Layout, Message, Model, Result, RowColumns, Schema, TokenKind, message,
};
use dkp_data::{Columns, Dataset, Images, Table};
use dkp_infer::Fitted;
use std::collections::{BTreeMap, BTreeSet};

const TRAINING_SPLIT: &str = "train";
const MOST_NAMES_SHOWN: usize = 8;
/// A target with no more whole values than this may be classes.
const FEW_VALUES: usize = 10;
/// The memory that each byte of a table's file may come to take, if it is compressed or its cells are short.
const MEMORY_A_BYTE: usize = 16;

/// How files become data to train on. Each list of columns is as [`column_names`] takes it.
#[derive(Clone, Debug, Default)]
pub struct Preparation {
    /// The columns to predict.
    pub targets: Vec<String>,
    /// Whether the target is a class, if that is not left to its cells and the likelihood.
    pub classes: Option<bool>,
    /// The only inputs, if there are any here.
    pub features: Vec<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Inputs that are categories, although they hold numbers.
    pub categorical: Vec<String>,
    /// The column of sequences.
    pub sequence: Option<String>,
    /// The column of images.
    pub image: Option<String>,
    /// See [`Columns::tokens`].
    pub tokens: Option<TokenKind>,
    /// Columns of the targets' known standard deviations.
    pub error_bars: Vec<String>,
    /// The columns that weigh, offset, censor, group or order the rows.
    pub row_columns: RowColumns,
    /// See [`Columns::group_as_input`].
    pub group_as_input: bool,
    /// The most pixels by which an image is moved. The default is a sixteenth of its shorter side.
    pub crop: Option<usize>,
    /// Whether images are flipped half of the time.
    pub flip: bool,
    /// Whether images are only centred and scaled.
    pub no_whitening: bool,
}

/// Data to train on.
pub struct TrainingData<Data> {
    /// The rows.
    pub data: Data,
    /// Some lines on how they were read.
    pub summary: Vec<Message>,
}

impl Preparation {
    /// Data of any kind. For a refit they take the columns, classes and preprocessing of the `earlier` model.
    pub fn read(
        &self,
        source: &DataSource,
        options: &FitOptions,
        earlier: Option<&Fitted>,
        warn: &mut dyn FnMut(Message),
    ) -> Result<TrainingData<Box<dyn BatchSource>>> {
        if source.are_images() {
            if !self.row_columns.is_empty() {
                return Err(Error::Setting("weights, offsets and censoring need a table, not images".into()));
            }
            let images = self.images(source, options, earlier)?;
            let summary = vec![describe_images(&images)];
            return Ok(TrainingData { data: Box::new(images), summary });
        }
        if self.crop.is_some_and(|reach| reach > 0) || self.flip || self.no_whitening {
            warn(message!("{} have no effect on a table", Phrase::ImageSettings));
        }
        if let Some(earlier) = earlier {
            let data = source.read_like(earlier.schema(), TRAINING_SPLIT, Table::dataset_extending, warn)?;
            let line = message!("Read {} row(s); the model was fitted to {}.", data.rows(), earlier.signature().rows());
            return Ok(TrainingData { data, summary: vec![line] });
        }
        let TrainingData { data, summary } = self.table(source, options, warn)?;
        Ok(TrainingData { data: Box::new(options.suited(data)), summary })
    }

    /// A table or a graph, whose target is a class if the likelihood in `options` wants one.
    pub fn table(
        &self,
        source: &DataSource,
        options: &FitOptions,
        warn: &mut dyn FnMut(Message),
    ) -> Result<TrainingData<Dataset>> {
        self.of_table(source.table()?, source, options, warn)
    }

    /// [`table`](Self::table), for one that `source` has opened or that is in memory.
    pub fn of_table(
        &self,
        table: Table,
        source: &DataSource,
        options: &FitOptions,
        warn: &mut dyn FnMut(Message),
    ) -> Result<TrainingData<Dataset>> {
        let form = table.form();
        let columns = self.classes.into_iter().fold(self.columns(&table, options)?, Columns::classes);
        let columns = columns.row_columns(source.naming_graphs(self.row_columns.clone()));
        let columns = options.with_target_kind(columns.keep(source.kept_columns()));
        let columns = if options.ranks.is_some() || could_outgrow_memory(source) { columns.on_disk() } else { columns };
        let data = source.split_and_join(table.dataset(&columns)?, TRAINING_SPLIT, warn)?.trimming_vocabulary();
        let mut summary = describe_table(&data, &form);
        if options.spec.is_none() && options.preset_likelihood().is_none() {
            summary.extend(hint_of_classes(&data));
        }
        Ok(TrainingData { data, summary })
    }

    fn columns(&self, table: &Table, options: &FitOptions) -> Result<Columns> {
        if self.targets.is_empty() {
            return Err(Error::setting(message!("say which column to predict, {}", Phrase::NameTarget)));
        }
        let mut features = column_names(&self.features, table);
        if features.is_empty() {
            let others = [column_names(&self.targets, table), column_names(&self.ignore, table)].concat();
            features =
                options.spec.as_ref().and_then(|model| columns_of_graph(model, table, &others)).unwrap_or_default();
            // A column of groups may hold any number of labels, and comes as codes.
            let has_codes = |name: &str| self.row_columns.group.as_deref() == Some(name) && options.takes_group(name);
            if features.len() > 1 {
                features.retain(|name| !has_codes(name));
            }
        }
        let columns =
            self.sequence.iter().fold(Columns::targets(column_names(&self.targets, table)), Columns::sequence);
        Ok(self
            .tokens
            .into_iter()
            .fold(self.image.iter().fold(columns, Columns::image), Columns::tokens)
            .features(features)
            .group_as_input(self.group_as_input)
            .ignore(column_names(&self.ignore, table))
            .categorical(column_names(&self.categorical, table))
            .side(column_names(&self.error_bars, table)))
    }

    fn images(&self, source: &DataSource, options: &FitOptions, earlier: Option<&Fitted>) -> Result<Images> {
        let images = match options.ranks {
            Some(_) => Images::open_on_disk(&source.path, source.labels.as_deref())?,
            None => source.images()?,
        };
        let mut images = source.require_labels(images)?;
        if self.flip {
            images = images.flipped();
        }
        // A run that began with no crops goes on with none.
        let had_none = || options.begun().is_some_and(|checkpoint| checkpoint.check_data(&images).is_ok());
        let reach = self.crop.unwrap_or_else(|| if had_none() { 0 } else { usual_crop(images.schema()) });
        let images = images.cropped(reach);
        match earlier {
            Some(earlier) => images.like(earlier.schema()),
            None if self.no_whitening => Ok(images),
            None => Ok(images.whitened()),
        }
    }
}

/// Whether the table is better read to disk, which changes no result.
fn could_outgrow_memory(source: &DataSource) -> bool {
    let bytes = source.path.metadata().map_or(0, |file| file.len() as usize);
    memory::limit().is_some_and(|room| bytes.saturating_mul(MEMORY_A_BYTE) > room)
}

/// The columns that a model graph reads, in the table's order. The rest then need not be readable, nor be there at
/// prediction. If the table lacks one, or it is among the `others`, this is `None`, and the node will say so.
fn columns_of_graph<'a>(model: &'a Model, table: &Table, others: &[&str]) -> Option<Vec<&'a str>> {
    let mut in_order = BTreeMap::new();
    for name in model.columns_read()? {
        in_order.insert(table.find(name).ok()?, name.as_str());
    }
    let is_taken = others.iter().any(|other| table.find(other).is_ok_and(|place| in_order.contains_key(&place)));
    (!is_taken).then(|| in_order.into_values().collect())
}

fn describe_images(images: &Images) -> Message {
    let schema = images.schema();
    let (width, height) = match schema.layout() {
        Layout::Image { height, width } => (width, height),
        _ => (1, 1),
    };
    let channels = schema.inputs().len() / width / height;
    let classes = schema.classes().unwrap_or_default().len();
    message!("Read {} image(s) of {width}×{height}, with {channels} channel(s), in {classes} classes.", images.rows())
}

fn describe_table(data: &Dataset, form: &Message) -> Vec<Message> {
    let schema = data.schema();
    let mut lines = vec![message!("Read {} row(s), {form}.", data.rows())];
    for heading in ["numbers", "categories", "yes or no", "dates", "words of free text", "sequence", "images"] {
        let fields = schema.fields().iter().filter(|field| heading_of(field) == heading && !field.is_group());
        let titles: Vec<String> = fields.map(title_of).collect();
        if !titles.is_empty() {
            lines.push(message!("  {heading}: {}", abridged(&titles, MOST_NAMES_SHOWN)));
        }
    }
    let targets = schema.targets().join(", ");
    lines.push(match schema.classes() {
        Some(classes) => message!("  target: {targets}, with {} classes", classes.len()),
        None => message!("  target: {targets}"),
    });
    let named = schema.row_columns();
    for (role, name) in [
        ("weights", &named.weights),
        ("repeats", &named.repeats),
        ("offset", &named.offset),
        ("exposure", &named.exposure),
        ("groups", &named.group),
        ("order", &named.order_by),
    ] {
        if let Some(name) = name {
            lines.push(message!("  {role}: {name}"));
        }
    }
    if let Some(bounds) = data.target_bounds() {
        let censored = bounds.rows().into_iter().filter(|bounds| bounds[0] < bounds[1]).count();
        lines.push(message!("  censored: {censored} row(s)"));
    }
    if let Some(graph) = data.adjacency() {
        let labelled = data.rows_with_targets().len();
        lines.push(match graph.graphs().map(|all| all.len()) {
            Some(count) => {
                message!("  graphs: {count}, with {} edges in all, and {labelled} to train on", graph.edges())
            }
            None => message!("  graph: {} edges, and {labelled} nodes to train on", graph.edges()),
        });
    }
    for warning in data.warnings() {
        lines.push(message!("warning: {warning}"));
    }
    lines
}

fn hint_of_classes(data: &Dataset) -> Option<Message> {
    let [name] = data.schema().targets() else { return None };
    let mut values = BTreeSet::new();
    for &value in data.targets().iter().filter(|value| !value.is_nan()) {
        values.insert(value as i64);
        if value.fract() != 0.0 || values.len() > FEW_VALUES {
            return None;
        }
    }
    let (count, remedy) = (values.len(), Phrase::TargetMayBeClasses);
    (data.schema().classes().is_none() && count > 1 && 2 * count <= data.rows())
        .then(|| message!("hint: {name} takes only {count} whole values. If they stand for classes, {remedy}."))
}

fn heading_of(field: &Field) -> &'static str {
    match field.kind() {
        FieldKind::Categories(_) => "categories",
        FieldKind::Boolean => "yes or no",
        FieldKind::Date => "dates",
        FieldKind::Word { .. } => "words of free text",
        FieldKind::Sequence(_) => "sequence",
        FieldKind::Image { .. } => "images",
        _ => "numbers",
    }
}

fn title_of(field: &Field) -> String {
    match field.kind() {
        FieldKind::Categories(words) => format!("{} ({})", field.name(), words.len()),
        FieldKind::Word { column, word } => format!("{word} (in {column})"),
        FieldKind::Sequence(vocabulary) => format!("{} ({})", field.name(), super::describe_vocabulary(vocabulary)),
        FieldKind::Image { height, width, .. } => format!("{} (as {width}×{height})", field.name()),
        _ => field.name().to_owned(),
    }
}

/// A shift of a sixteenth of an image's side keeps the model from learning its images by heart, and hardly ever changes a class.
fn usual_crop(schema: &Schema) -> usize {
    if let Layout::Image { height, width } = schema.layout() { height.min(width) / 16 } else { 0 }
}
