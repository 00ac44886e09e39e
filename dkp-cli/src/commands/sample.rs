//! `dkp sample`

use crate::flags::{DataFlags, FittedFlags};
use crate::output::warn;
use crate::sheet::{Cell, Sheet, copied};
use dkp_models::front_end::{column_names, numbers_its_functions, row_data};
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_models::{Block, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp sample model.dkp grid.csv --draws 20 -o draws.csv
  dkp sample model.dkp plan.csv --with-noise --draws 1000 --keep site
  dkp sample model.dkp grid.csv --prior --with-noise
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
    /// Draw the target y, with its noise, and not the latent function
    #[arg(long, conflicts_with = "covariance")]
    with_noise: bool,
    /// Draw from the prior: each parameter that has one is drawn from it, and the training rows are ignored
    #[arg(long)]
    prior: bool,
    /// Columns of DATA to copy after the draws, with commas between them
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    /// The seed of the draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where to write: CSV, or Parquet or Arrow if the name ends so [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        if fitted.schema().layout() != Layout::Points && fitted.schema().sequence().is_none() {
            return Err(Error::Model("joint draws are for tables, not for images or graphs; use `predict`".into()));
        }
        let table = self.data.source().table()?;
        let kept = column_names(&self.keep, &table);
        let mut blocks = table.inputs(fitted.schema())?.keep(&kept)?;
        let (name, limit) = (self.data.data.display(), fitted.most_joint_rows());
        let block = blocks.read(limit)?.ok_or_else(|| Error::Data(format!("{name}: it has a header but no rows")))?;
        let mut total = block.inputs.nrows();
        while let Some(more) = blocks.read(limit)? {
            total += more.inputs.nrows();
        }
        if total > limit {
            return Err(Error::Data(format!(
                "{name}: a joint draw takes at most {limit} rows, not {total}; `predict` takes any number"
            )));
        }
        blocks.warnings().iter().for_each(warn);

        let (parts, values) = self.values(&fitted, &block)?;
        let schema = fitted.schema();
        let prefix = |column: usize| match schema.targets() {
            [_] if self.with_noise => String::new(),
            targets if self.with_noise => format!("{}_", targets[column]),
            _ if numbers_its_functions(&fitted) => format!("f{}_", column + 1),
            _ => String::new(),
        };
        let header =
            (0..values.dim().1).flat_map(|column| parts.iter().map(move |part| prefix(column) + part)).collect();
        let mut sheet = Sheet::create(self.output.as_deref(), &[&self.model.model, &self.data.data], header)?;
        blocks.kept_names().iter().for_each(|name| sheet.add_column(name));
        let classes = schema.classes().filter(|_| self.with_noise);
        let cell = |&value: &f64| classes.map_or(Cell::Number(value), |classes| Cell::Text(&classes[value as usize]));
        for (row, values) in values.outer_iter().enumerate() {
            sheet.row(values.iter().map(cell).chain(copied(&block.kept_cells, row)))?;
        }
        sheet.finish()
    }

    /// The names of one function's or target's columns, and the values, indexed by row, function or target, and name.
    fn values(&self, fitted: &Fitted, block: &Block) -> Result<(Vec<String>, Array3<f64>)> {
        let sampler = if self.prior { fitted.prior_sampler()? } else { fitted.sampler() };
        let (sampler, x) = (sampler.seed(self.seed), &block.inputs);
        if self.covariance {
            let moments = sampler.moments(x)?;
            let mut values = Array3::zeros((x.nrows(), moments.mean.ncols(), 1 + x.nrows()));
            values.slice_mut(s![.., .., 0]).assign(&moments.mean);
            values.slice_mut(s![.., .., 1..]).assign(&moments.covariance.permuted_axes([1, 0, 2]));
            let names = (1..=x.nrows()).map(|row| format!("covariance_{row}"));
            return Ok((["mean".to_owned()].into_iter().chain(names).collect(), values));
        }
        let sampler = sampler.draws(self.draws);
        let draws = if self.with_noise {
            sampler.targets(x, row_data(block.offsets(), block.side.as_ref(), None))
        } else {
            sampler.functions(x)
        }?;
        Ok(((1..=self.draws).map(|draw| format!("draw_{draw}")).collect(), draws.permuted_axes([1, 2, 0])))
    }
}
