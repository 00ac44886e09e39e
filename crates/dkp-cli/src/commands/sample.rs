//! `dkp sample`

use crate::flags::{DataFlags, FittedFlags};
use crate::output::{Csv, warn};
use dkp_models::front_end::numbers_its_functions;
use dkp_models::prelude::{Error, Layout};
use dkp_models::{Result, limits};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp sample model.dkp grid.csv --draws 20 -o draws.csv
  dkp sample model.dkp candidates.csv --covariance")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    data: DataFlags,
    /// Print the mean and the covariance matrix of the functions, and no draws
    #[arg(long, conflicts_with = "draws")]
    covariance: bool,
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
        if fitted.schema().layout() != Layout::Points {
            return Err(Error::Model("joint draws are for tables, not for images or graphs; use `predict`".into()));
        }
        let mut blocks = self.data.source().table()?.inputs(fitted.schema())?;
        let mut csv = Csv::create(self.output.as_deref(), &[&self.model.model, &self.data.data])?;
        let (name, limit) = (self.data.data.display(), limits::JOINT_ROWS);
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

        blocks.warnings().iter().for_each(warn);
        let is_numbered = numbers_its_functions(&fitted);
        let prefix = |function: usize| if is_numbered { format!("f{}_", function + 1) } else { String::new() };
        if self.covariance {
            let moments = fitted.sampler().seed(self.seed).moments(&rows)?;
            let titles = |function| {
                ["mean".to_owned()]
                    .into_iter()
                    .chain((1..=total).map(|row| format!("covariance_{row}")))
                    .map(move |title| prefix(function) + &title)
            };
            csv.row((0..moments.mean.ncols()).flat_map(titles), [])?;
            for (means, covariances) in
                moments.mean.outer_iter().zip(moments.covariance.axis_iter(dkp_models::ndarray::Axis(1)))
            {
                let functions = means.into_iter().zip(covariances.outer_iter());
                csv.row(
                    [""; 0],
                    functions.flat_map(|(mean, covariances)| [mean].into_iter().chain(covariances)).copied(),
                )?;
            }
            return csv.finish();
        }
        let functions = fitted.sampler().draws(self.draws).seed(self.seed).functions(&rows)?;
        let (draws, _, width) = functions.dim();
        let columns = || (0..width).flat_map(|function| (0..draws).map(move |draw| (function, draw)));
        let title = |(function, draw)| format!("{}draw_{}", prefix(function), draw + 1);
        csv.row(columns().map(title), [])?;
        (0..total)
            .try_for_each(|row| csv.row([""; 0], columns().map(|(function, draw)| functions[[draw, row, function]])))?;
        csv.finish()
    }
}
