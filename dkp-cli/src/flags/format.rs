//! The flags that say how a table is written.

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use dkp_models::Delimiter;
use dkp_models::prelude::*;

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

#[derive(Clone, clap::Args)]
pub struct FormatFlags {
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
    /// The sheet of a workbook, or the member of an archive
    #[arg(long, value_name = "NAME", help_heading = TABLES)]
    sheet: Option<String>,
    /// The encoding of the text, such as utf-8 or windows-1251
    #[arg(long, value_name = "NAME", help_heading = TABLES)]
    encoding: Option<String>,
}

impl FormatFlags {
    pub fn format(&self) -> Format {
        let format = self.header.into_iter().fold(Format::new(), Format::header);
        let format = self.delimiter.into_iter().fold(format, Format::delimiter);
        let format = self.decimal.into_iter().fold(format, Format::decimal_comma);
        let format = self.dates.into_iter().fold(format, Format::day_first);
        let format = self.skip.into_iter().fold(format, Format::skip);
        let format = self.sheet.iter().fold(format, Format::sheet);
        self.encoding.iter().fold(format, Format::encoding)
    }
}
