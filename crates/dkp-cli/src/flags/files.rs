//! The flags that name what a command reads.

use super::set;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use dkp_models::Result;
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
    pub labels: Option<PathBuf>,
    /// A table of two columns, which makes the rows of DATA the nodes of a graph
    #[arg(long, value_name = "FILE", requires = "id", help_heading = OTHERS)]
    pub edges: Option<PathBuf>,
    /// The column with the names that the edges use
    #[arg(long, value_name = "COLUMN", requires = "edges", help_heading = OTHERS)]
    pub id: Option<String>,
    /// A column that marks rows as `train`, `validation` or `test`; only the first are trained on
    #[arg(long, value_name = "COLUMN", help_heading = OTHERS)]
    pub split_column: Option<String>,
}

impl DataFlags {
    pub fn are_images(&self) -> bool {
        self.labels.is_some() || Images::are_at(&self.data)
    }

    pub fn images(&self) -> Result<Images> {
        Images::open(&self.data, self.labels.as_deref())
    }

    pub fn table(&self) -> Result<Table> {
        if self.are_images() {
            return Err(Error::Data(format!("{}: these are images, but this needs a table", self.data.display())));
        }
        let mut format = set(Format::new(), self.header, Format::header);
        format = set(format, self.delimiter, Format::delimiter);
        format = set(format, self.decimal, Format::decimal_comma);
        format = set(format, self.dates, Format::day_first);
        format = set(format, self.skip, Format::skip);
        format = set(format, self.sheet.clone(), Format::sheet);
        if self.data.as_os_str() == "-" {
            format.read(std::io::stdin(), "standard input")
        } else {
            format.open(&self.data)
        }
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
    pub target: Vec<String>,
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
}

impl ColumnFlags {
    pub fn columns(&self, table: &Table) -> Result<Columns> {
        if self.target.is_empty() {
            return Err(Error::Setting("say which column to predict, with --target COLUMN".into()));
        }
        let all = |lists| column_names(lists, table);
        let columns = Columns::targets(all(&self.target)).features(all(&self.features)).ignore(all(&self.ignore));
        Ok(columns.categorical(all(&self.categorical)).side(all(&self.error_bars)))
    }
}

/// Splits each list at its commas, unless it is the whole name of a column.
pub fn column_names<'a>(lists: &'a [String], table: &Table) -> Vec<&'a str> {
    let split = |list: &'a String| {
        if table.find(list).is_ok() { vec![list.as_str()] } else { list.split(',').map(str::trim).collect() }
    };
    lists.iter().flat_map(split).collect()
}

#[derive(clap::Args)]
pub struct FittedFlags {
    /// A model file from `dkp fit`
    pub model: PathBuf,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl FittedFlags {
    pub fn load(&self) -> Result<Fitted> {
        Ok(Fitted::load(&self.model)?.with_threads(self.threads.unwrap_or(0)))
    }
}
