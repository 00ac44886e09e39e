//! `dkp sample`

use crate::flags::{FittedFlags, TableFlags};
use crate::output::Csv;
use dkp_models::prelude::Error;
use dkp_models::{Result, limits};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    table: TableFlags,
    /// How many functions to draw; each is a column
    #[arg(long, value_name = "N", default_value_t = 10)]
    draws: usize,
    /// The seed of the draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let mut blocks = self.table.open()?.inputs(fitted.schema())?;
        let mut csv = Csv::create(self.output.as_deref(), &[&self.model.model, &self.table.data])?;
        let (name, limit) = (self.table.data.display(), limits::JOINT_ROWS);
        let rows =
            blocks.read(limit)?.ok_or_else(|| Error::Data(format!("{name}: it has a header but no rows")))?.inputs;
        let mut total = rows.nrows();
        while let Some(more) = blocks.read(limit)? {
            total += more.inputs.nrows();
        }
        if total > limit {
            return Err(Error::Data(format!(
                "{name}: a joint draw takes at most {limit} rows, not {total}; `predict` takes any number"
            )));
        }

        let functions = fitted.sampler().draws(self.draws).seed(self.seed).functions(&rows)?;
        let (draws, _, width) = functions.dim();
        let columns = || (0..width).flat_map(|function| (0..draws).map(move |draw| (function, draw)));
        let title = |(function, draw)| {
            if width == 1 { format!("draw_{}", draw + 1) } else { format!("f{}_draw_{}", function + 1, draw + 1) }
        };
        csv.row(columns().map(title), [])?;
        (0..total)
            .try_for_each(|row| csv.row([""; 0], columns().map(|(function, draw)| functions[[draw, row, function]])))?;
        csv.finish()
    }
}
