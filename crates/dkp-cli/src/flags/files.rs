//! The flags that name what a command reads.

use dkp_models::Result;
use dkp_models::prelude::*;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct TableFlags {
    /// A table with commas, semicolons, tabs or white space between its cells; - is standard input
    pub data: PathBuf,
    /// Whether the first row holds column names [default: worked out from the cells]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
}

impl TableFlags {
    pub fn open(&self) -> Result<Table> {
        if self.data.as_os_str() == "-" {
            return Table::from_reader(std::io::stdin(), "standard input", self.header);
        }
        Table::open(&self.data, self.header)
    }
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
