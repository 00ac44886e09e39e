//! `dkp embed`

use crate::flags::{FormatFlags, level};
use crate::output::{note, warn};
use crate::sheet::{Cell, Sheet};
use dkp_models::front_end::{DataSource, column_names, percent};
use dkp_models::prelude::*;
use dkp_models::{Embedding, NumericColumns, Result};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp embed samples.csv --dimensions 2 --keep sample_id -o map.csv
  dkp embed survey.xlsx --fill -o filled.csv")]
pub struct Args {
    /// A table, whose columns of numbers are all explained together; - is standard input
    data: PathBuf,
    /// Write the table's own columns too, with each gap filled in and given an interval
    #[arg(long)]
    fill: bool,
    /// The most latent inputs of a row
    #[arg(long, value_name = "N", default_value_t = 5)]
    dimensions: usize,
    /// The layers, counting the output; 1 is the GP-LVM, and more add Wishart layers
    #[arg(long, value_name = "N", default_value_t = 1)]
    depth: usize,
    /// The steps of training
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The share of the gaps that their intervals should cover
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// Columns to leave out
    #[arg(long, value_name = "COLUMNS")]
    ignore: Vec<String>,
    /// Columns to copy after the results, and to leave out of the model
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    /// The seed of the fit
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    threads: usize,
    /// Where to write: CSV, or Parquet or Arrow if the name ends so [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut sheet = Sheet::create(self.output.as_deref(), &[&self.data], Vec::new())?;
        let table = DataSource { path: self.data.clone(), format: self.format.format(), ..DataSource::in_memory("") }
            .table()?;
        let [ignored, kept] = [&self.ignore, &self.keep].map(|lists| column_names(lists, &table));
        let table = table.numbers(&ignored, &kept)?;
        table.warnings.iter().for_each(warn);
        note(format_args!("Embedding {} row(s) of {} column(s).", table.values.nrows(), table.values.ncols()));
        let settings = Embed::new().dimensions(self.dimensions).depth(self.depth).seed(self.seed).threads(self.threads);
        let embedding = self.steps.into_iter().fold(settings, Embed::steps).fit(&table.values)?;
        note(match embedding.first_coverage {
            Some(share) => format!(
                "The 95% intervals held {} of some hidden cells, and are widened if that was too few.",
                percent(share)
            ),
            None => "The cells are too few to check the intervals on.".to_owned(),
        });

        let columns = self.columns(&table, &embedding)?;
        columns
            .iter()
            .map(|(name, _)| name)
            .chain(table.kept.iter().map(|(name, _)| name))
            .for_each(|name| sheet.add_column(name));
        for row in 0..table.values.nrows() {
            let numbers = columns.iter().map(|(_, values)| Cell::Number(values[row]));
            sheet.row(numbers.chain(table.kept.iter().map(|(_, cells)| Cell::Kept(&cells[row]))))?;
        }
        sheet.finish()
    }

    /// Each column of the results, by its name.
    fn columns(&self, table: &NumericColumns, embedding: &Embedding) -> Result<Vec<(String, Array1<f64>)>> {
        let mut columns = Vec::new();
        for (number, (mean, sd)) in (1..).zip(embedding.means.columns().into_iter().zip(embedding.deviations.columns()))
        {
            columns.extend([(format!("z{number}"), mean.to_owned()), (format!("z{number}_sd"), sd.to_owned())]);
        }
        if !self.fill {
            return Ok(columns);
        }
        let (mean, interval) = (embedding.filled.mean(), embedding.filled.interval(self.level)?);
        for (place, (name, known)) in table.names.iter().zip(table.values.columns()).enumerate() {
            let ends = [("_lower", &interval.lower), ("_upper", &interval.upper)];
            let has_gaps = known.iter().any(|cell| cell.is_nan());
            for (ending, values) in [("", &mean)].into_iter().chain(ends.into_iter().filter(|_| has_gaps)) {
                let cell = |row: usize| if known[row].is_nan() { values[[row, place]] } else { known[row] };
                columns.push((format!("{name}{ending}"), Array1::from_shape_fn(known.len(), cell)));
            }
        }
        Ok(columns)
    }
}
