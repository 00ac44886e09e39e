//! The flags that name what a command reads.

use super::FormatFlags;
use crate::output::warn;
use dkp_models::front_end::{DataSource, Preparation};
use dkp_models::prelude::*;
use dkp_models::{Result, RowColumns, TokenKind};
use std::path::{Path, PathBuf};

const OTHERS: &str = "Images and graphs";

#[derive(clap::Args)]
pub struct DataFlags {
    /// A table (text, a workbook, Parquet, Arrow or npy; - is standard input), an IDX or CIFAR file, or a folder of images
    pub data: PathBuf,
    #[command(flatten)]
    pub reading: ReadingFlags,
}

/// How DATA is read.
#[derive(Clone, clap::Args)]
pub struct ReadingFlags {
    #[command(flatten)]
    format: FormatFlags,
    /// The IDX file with the labels of an IDX file of images
    #[arg(long, value_name = "FILE", conflicts_with = "edges", help_heading = OTHERS)]
    labels: Option<PathBuf>,
    /// A table of two columns, which makes the rows of DATA the nodes of a graph; with --graph-id, the graph may come before them
    #[arg(long, value_name = "FILE", requires = "id", help_heading = OTHERS)]
    pub edges: Option<PathBuf>,
    /// The column with the names that the edges use
    #[arg(long, value_name = "COLUMN", requires = "edges", help_heading = OTHERS)]
    pub id: Option<String>,
    /// A column that says which graph each row is a node of, where each graph, such as a molecule, has one target
    #[arg(long, value_name = "COLUMN", conflicts_with = "labels", help_heading = OTHERS)]
    pub graph_id: Option<String>,
    /// A column that marks rows as `train`, `validation` or `test`; only the first are trained on
    #[arg(long, value_name = "COLUMN", help_heading = OTHERS)]
    split_column: Option<String>,
}

impl DataFlags {
    pub fn source(&self) -> DataSource {
        let ReadingFlags { format, labels, edges, id, graph_id, split_column } = self.reading.clone();
        let (path, format, edges) = (self.data.clone(), format.format(), edges.zip(id));
        DataSource { path, format, labels, edges, graph_id, adjacency: None, split_column }
    }

    /// The data, with the columns and classes of a fitted model, to score it on the rows in `split`.
    pub fn like(&self, fitted: &Fitted, split: &str) -> Result<Box<dyn BatchSource>> {
        self.source().like(fitted.schema(), split, &mut warn)
    }

    /// Every file that the flags name, and `others`.
    pub fn files<'a>(&'a self, others: impl IntoIterator<Item = &'a PathBuf>) -> Vec<&'a Path> {
        let ReadingFlags { labels, edges, .. } = &self.reading;
        [&self.data].into_iter().chain(labels).chain(edges).chain(others).map(PathBuf::as_path).collect()
    }
}

#[derive(clap::Args)]
pub struct ColumnFlags {
    /// The column to predict: a name, or a number from 1. Repeat it for several
    #[arg(long, value_name = "COLUMN")]
    target: Vec<String>,
    /// The only columns to use as inputs, with commas between them [default: all the others]
    #[arg(long, value_name = "COLUMNS")]
    features: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS")]
    ignore: Vec<String>,
    /// Inputs that are categories, although they hold numbers
    #[arg(long, value_name = "COLUMNS")]
    categorical: Vec<String>,
    /// A column of text, DNA, proteins or SMILES, for the transformer-dkm preset; FASTA needs none
    #[arg(long, value_name = "COLUMN")]
    sequence: Option<String>,
    /// A column of the paths of PNG or JPEG files, from the folder of DATA
    #[arg(long, value_name = "COLUMN", conflicts_with = "sequence")]
    image: Option<String>,
    /// What the sequences are cut into [default: words if most have spaces]
    #[arg(long, value_name = "characters|words")]
    tokens: Option<TokenKind>,
    /// A column of known standard deviations of the target; one for all targets, or one for each
    #[arg(long, value_name = "COLUMN")]
    error_bars: Vec<String>,
    /// A column that says how much each row counts beside the others; scaling all of it changes nothing
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// A column of whole numbers that says how many equal rows each one stands for
    #[arg(long, value_name = "COLUMN")]
    repeats: Option<String>,
    /// A column that is added to the latent function; `predict` needs it too
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    /// A column, such as time at risk, to which a count or an amount is proportional; `predict` needs it too
    #[arg(long, value_name = "COLUMN")]
    exposure: Option<String>,
    /// A column that is yes or 1 where the true target is at most the one recorded
    #[arg(long, value_name = "COLUMN")]
    left_censored: Option<String>,
    /// A column that is yes or 1 where the true target is at least the one recorded
    #[arg(long, value_name = "COLUMN")]
    right_censored: Option<String>,
    /// A column that has a value where the true target lies between the one recorded and that
    #[arg(long, value_name = "COLUMN")]
    censored_up_to: Option<String>,
    /// A column, such as a batch or a patient, whose rows are held out together; the default gives each group an effect
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// A column of dates or numbers, by which the rows that are held out come after those that are trained on
    #[arg(long, value_name = "COLUMN")]
    order_by: Option<String>,
}

impl ColumnFlags {
    pub fn preparation(&self) -> Preparation {
        let mut row_columns = RowColumns::default();
        row_columns.weights = self.weights.clone();
        row_columns.repeats = self.repeats.clone();
        row_columns.offset = self.offset.clone();
        row_columns.exposure = self.exposure.clone();
        row_columns.left_censored = self.left_censored.clone();
        row_columns.right_censored = self.right_censored.clone();
        row_columns.censored_up_to = self.censored_up_to.clone();
        row_columns.group = self.group.clone();
        row_columns.order_by = self.order_by.clone();
        Preparation {
            targets: self.target.clone(),
            features: self.features.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            sequence: self.sequence.clone(),
            image: self.image.clone(),
            tokens: self.tokens,
            error_bars: self.error_bars.clone(),
            row_columns,
            ..Preparation::default()
        }
    }
}

#[derive(clap::Args)]
pub struct FittedFlags {
    /// A model file from `dkp fit`
    pub model: PathBuf,
    #[command(flatten)]
    hardware: HardwareFlags,
}

/// What a model predicts on.
#[derive(clap::Args)]
pub struct HardwareFlags {
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The hardware to predict on; cuda is the first NVIDIA GPU
    #[arg(long, value_name = "cpu|cuda", default_value_t)]
    device: Device,
}

impl FittedFlags {
    pub fn load(&self) -> Result<Fitted> {
        self.hardware.load(&self.model)
    }
}

impl HardwareFlags {
    pub fn load(&self, model: &Path) -> Result<Fitted> {
        load_model(model)?.with_threads(self.threads.unwrap_or(0)).with_device(self.device)
    }
}

/// Opens a model file, with a warning if its fit never ended, or if its rows are not beside it.
pub fn load_model(path: &Path) -> Result<Fitted> {
    let fitted = Fitted::load(path)?;
    for warning in fitted.summary().unfinished_warning().into_iter().chain(fitted.missing_rows_warning()) {
        warn(format_args!("{}: {warning}", path.display()));
    }
    Ok(fitted)
}
