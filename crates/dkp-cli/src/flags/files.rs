//! The flags that name what a command reads.

use crate::output::warn;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use dkp_models::Result;
use dkp_models::front_end::{DataSource, Preparation};
use dkp_models::prelude::*;
use std::path::{Path, PathBuf};

const DELIMITERS: [(&str, Delimiter); 5] = [
    ("comma", Delimiter::Comma),
    ("semicolon", Delimiter::Semicolon),
    ("tab", Delimiter::Tab),
    ("bar", Delimiter::Bar),
    ("space", Delimiter::Space),
];

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    let value = move |text: String| {
        choices.into_iter().find(|(name, _)| *name == text).map_or(choices[0].1, |(_, value)| value)
    };
    PossibleValuesParser::new(choices.map(|(name, _)| name)).map(value)
}

const TABLES: &str = "Tables (each is worked out from the file, unless it is given)";
const OTHERS: &str = "Images and graphs";

#[derive(clap::Args)]
pub struct DataFlags {
    /// A table (text, xlsx or npy, gzipped or not; - is standard input), an IDX or CIFAR file, or a folder of images
    pub data: PathBuf,
    /// Whether the first row holds column names
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = TABLES)]
    header: Option<bool>,
    /// What separates the cells
    #[arg(long, value_name = "MARK", value_parser = one_of(DELIMITERS), help_heading = TABLES)]
    delimiter: Option<Delimiter>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = one_of([("point", false), ("comma", true)]), help_heading = TABLES)]
    decimal: Option<bool>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER", value_parser = one_of([("day-first", true), ("month-first", false)]), help_heading = TABLES)]
    dates: Option<bool>,
    /// How many lines stand above the table
    #[arg(long, value_name = "LINES", help_heading = TABLES)]
    skip: Option<usize>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME", help_heading = TABLES)]
    sheet: Option<String>,
    /// The IDX file with the labels of an IDX file of images
    #[arg(long, value_name = "FILE", conflicts_with = "edges", help_heading = OTHERS)]
    labels: Option<PathBuf>,
    /// A table of two columns, which makes the rows of DATA the nodes of a graph
    #[arg(long, value_name = "FILE", requires = "id", help_heading = OTHERS)]
    pub edges: Option<PathBuf>,
    /// The column with the names that the edges use
    #[arg(long, value_name = "COLUMN", requires = "edges", help_heading = OTHERS)]
    pub id: Option<String>,
    /// A column that marks rows as `train`, `validation` or `test`; only the first are trained on
    #[arg(long, value_name = "COLUMN", help_heading = OTHERS)]
    split_column: Option<String>,
}

impl DataFlags {
    pub fn source(&self) -> DataSource {
        DataSource {
            path: self.data.clone(),
            format: self.format(),
            labels: self.labels.clone(),
            edges: self.edges.clone().zip(self.id.clone()),
            split_column: self.split_column.clone(),
        }
    }

    /// The data, with the columns and classes of a fitted model, to score it on the rows in `split`.
    pub fn like(&self, fitted: &Fitted, split: &str) -> Result<Box<dyn BatchSource>> {
        self.source().like(fitted.schema(), split, &mut |warning| warn(warning))
    }

    fn format(&self) -> Format {
        let mut format = Format::new();
        if let Some(header) = self.header {
            format = format.header(header);
        }
        if let Some(delimiter) = self.delimiter {
            format = format.delimiter(delimiter);
        }
        if let Some(is_comma) = self.decimal {
            format = format.decimal_comma(is_comma);
        }
        if let Some(is_day_first) = self.dates {
            format = format.day_first(is_day_first);
        }
        if let Some(lines) = self.skip {
            format = format.skip(lines);
        }
        if let Some(name) = &self.sheet {
            format = format.sheet(name);
        }
        format
    }

    /// Every file that the flags name, and `others`.
    pub fn files<'a>(&'a self, others: impl IntoIterator<Item = &'a PathBuf>) -> Vec<&'a Path> {
        [&self.data].into_iter().chain(&self.labels).chain(&self.edges).chain(others).map(PathBuf::as_path).collect()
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
    /// A column of known standard deviations of the target; one for all targets, or one for each
    #[arg(long, value_name = "COLUMN")]
    error_bars: Vec<String>,
    /// A column that says how many rows each one counts as
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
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
}

impl ColumnFlags {
    pub fn preparation(&self) -> Preparation {
        let mut row_columns = RowColumns::default();
        row_columns.weights = self.weights.clone();
        row_columns.offset = self.offset.clone();
        row_columns.exposure = self.exposure.clone();
        row_columns.left_censored = self.left_censored.clone();
        row_columns.right_censored = self.right_censored.clone();
        row_columns.censored_up_to = self.censored_up_to.clone();
        Preparation {
            targets: self.target.clone(),
            features: self.features.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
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
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The hardware to predict on; cuda is the first NVIDIA card
    #[arg(long, value_name = "cpu|cuda", default_value_t)]
    device: Device,
}

impl FittedFlags {
    pub fn load(&self) -> Result<Fitted> {
        Fitted::load(&self.model)?.with_threads(self.threads.unwrap_or(0)).with_device(self.device)
    }
}
