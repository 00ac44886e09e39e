//! `dkp condition`

use crate::flags::{DataFlags, FittedFlags};
use crate::output::{check_distinct, destination, note, warn};
use dkp_models::prelude::*;
use dkp_models::{AtomicFile, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp condition model.dkp today.csv -o updated.dkp
  dkp condition model.dkp today.csv --exact-members -o updated.dkp")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    data: DataFlags,
    /// Where to save the model that has these rows too
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Leave out the members of a mixture, such as trees, that could take rows only by training
    #[arg(long)]
    exact_members: bool,
    /// Save one file that holds the rows too, and no MODEL.rows beside it
    #[arg(long)]
    with_rows: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (mut fitted, output) = (self.model.load()?, destination(&self.output));
        check_distinct(output, &self.data.files(None))?;
        AtomicFile::check(output)?;
        if self.exact_members {
            fitted = fitted.only_exact_members().unwrap_or(fitted);
        }
        let data = self.data.source().read_like(fitted.schema(), "train", Table::dataset_extending, &mut warn)?;
        let updated = fitted.condition(&*data)?;
        if self.with_rows { updated.save_with_rows(output) } else { updated.save(output) }?;
        let [before, now] = [&fitted, &updated].map(|model| model.signature().rows());
        note(format_args!("Saved {}, which has {now} rows in place of {before}.", self.output.display()));
        Ok(())
    }
}
