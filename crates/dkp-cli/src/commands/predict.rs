//! `dkp predict`

use crate::flags::{FittedFlags, TableFlags, level};
use crate::output::Csv;
use dkp_models::Result;
use dkp_models::prelude::*;
use std::path::PathBuf;

/// The rows in memory at a time.
const BLOCK_ROWS: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    table: TableFlags,
    /// Where to write the CSV [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The share of the probability between `lower` and `upper`
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// Predict the latent function f, without the noise in y
    #[arg(long)]
    latent: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let schema = fitted.schema();
        let mut blocks = self.table.open()?.inputs(schema)?;
        let mut csv = Csv::create(self.output.as_deref(), &[&self.model.model, &self.table.data])?;
        let mut done = 0;
        while let Some(block) = blocks.read(BLOCK_ROWS)? {
            let prediction = match &block.side {
                _ if self.latent => fitted.predict_latent(&block.inputs),
                Some(side) => fitted.predict_with_side(&block.inputs, side),
                None => fitted.predict(&block.inputs),
            };
            let prediction = prediction.map_err(|error| match error {
                Error::Numerical(fault) if done > 0 => {
                    Error::Numerical(format!("counting on from row {done}, {fault}"))
                }
                other => other,
            })?;
            if done == 0 {
                csv.row(self.header(&fitted), [])?;
            }
            self.write(&mut csv, &prediction, schema)?;
            done += prediction.rows();
        }
        if done == 0 {
            csv.row(self.header(&fitted), [])?;
        }
        csv.finish()
    }

    fn header(&self, fitted: &Fitted) -> Vec<String> {
        let schema = fitted.schema();
        let width = fitted.model().likelihood().latent_width(fitted.signature().targets());
        let names: Vec<String> = match schema.classes() {
            _ if self.latent => (1..=width).map(|function| format!("f{function}")).collect(),
            Some(classes) => {
                return ["label".to_owned()]
                    .into_iter()
                    .chain(classes.iter().map(|class| format!("p_{class}")))
                    .collect();
            }
            None => schema.targets().to_vec(),
        };
        let columns = |name: &String| {
            ["mean", "sd", "lower", "upper"]
                .map(|part| if names.len() == 1 { part.to_owned() } else { format!("{part}_{name}") })
        };
        names.iter().flat_map(columns).collect()
    }

    fn write(&self, csv: &mut Csv, prediction: &Prediction, schema: &Schema) -> Result<()> {
        if let (Some(classes), Some(labels), Some(probabilities)) =
            (schema.classes(), prediction.labels(), prediction.probabilities())
        {
            return labels
                .into_iter()
                .zip(probabilities.rows())
                .try_for_each(|(label, row)| csv.row([&classes[label]], row.iter().copied()));
        }
        let interval = prediction.interval(self.level)?;
        let parts = [prediction.mean(), prediction.sd(), interval.lower, interval.upper];
        (0..prediction.rows()).try_for_each(|row| {
            csv.row([""; 0], (0..parts[0].ncols()).flat_map(|target| parts.each_ref().map(|part| part[[row, target]])))
        })
    }
}
