//! `dkp effects`

use crate::flags::{DataFlags, FittedFlags};
use crate::sheet::{Cell, Sheet};
use dkp_models::{GroupEffect, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dkp effects model.dkp train.csv -o effects.csv")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    data: DataFlags,
    /// Where to write: CSV, or Parquet or Arrow if the name ends so [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let header = ["node", "group", "term", "target", "mean", "sd"].map(String::from).to_vec();
        let mut sheet = Sheet::create(self.output.as_deref(), &self.data.files([&self.model.model]), header)?;
        let rows = self.data.source().table()?.inputs(fitted.schema())?.all()?;
        for effect in GroupEffect::all(&fitted, &rows.inputs)? {
            let texts = [&effect.node, &effect.group.join(" / "), &effect.term, &effect.target];
            sheet.row(
                texts.map(|text| Cell::Text(text)).into_iter().chain([effect.mean, effect.sd].map(Cell::Number)),
            )?;
        }
        sheet.finish()
    }
}
