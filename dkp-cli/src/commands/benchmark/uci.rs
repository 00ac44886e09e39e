//! `dkp benchmark uci`

use super::{range, splits};
use crate::flags::{self, ModelFlags, RunFlags};
use crate::output::{print, rounded};
use crate::training::{profile_if_asked, train};
use dkp_models::engine::mean_and_deviation;
use dkp_models::front_end::{Protocol, Scores};
use dkp_models::prelude::*;
use dkp_models::{Fit, Result};
use std::ops::RangeInclusive;
use std::path::PathBuf;

const COLUMNS: [&str; 6] = ["elbo", "test_ll", "rmse", "coverage", "ms_per_step", "seconds"];

#[derive(clap::Args)]
pub struct Args {
    /// A folder with data.txt and the zero-based index_features, index_target, index_train_K and index_test_K .txt files
    folder: PathBuf,
    /// The splits to run, such as 0, 0-4 or 0,2,5-9
    #[arg(long, default_value = "0", value_delimiter = ',', value_parser = range)]
    splits: Vec<RangeInclusive<usize>>,
    /// Print a JSON line for each split
    #[arg(long)]
    json: bool,
    /// Use the model and the run of `dkp fit`, not the published ones
    #[arg(long)]
    defaults: bool,
    /// Train the published model by a quicker run than the published one
    #[arg(long, conflicts_with = "defaults")]
    quick: bool,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = flags::options(&self.model, &self.run)?;
        let splits = splits(&self.folder, &self.splits)?;
        if !self.json {
            print_row("split", COLUMNS.map(String::from))?;
        }
        let mut train_and_profile = |fit: &mut Fit<'_>, title: &str| {
            let result = train(fit, title);
            profile_if_asked(fit, &options);
            result
        };
        let (protocol, mut results) =
            (if self.quick { Protocol::Quick } else { Protocol::new(self.defaults) }, Vec::new());
        for split in &splits {
            let scores = split.score(&options, protocol, &mut train_and_profile)?;
            let Some(scores) = scores else { break };
            let Scores { elbo, test_ll, rmse, coverage, ms_per_step, seconds, .. } = scores;
            let cells = [elbo, test_ll, rmse, coverage, ms_per_step, seconds];
            if self.json {
                print(serde_json::json!(scores))?;
            } else {
                print_row(&scores.split.to_string(), cells.map(rounded))?;
            }
            results.push(cells);
        }
        if !self.json && splits.len() > 1 {
            let results = Array2::from(results);
            let moments = std::array::from_fn(|column| mean_and_deviation(results.column(column)));
            print_row("mean", moments.map(|(mean, _)| rounded(mean)))?;
            print_row("s.e.", moments.map(|(_, deviation)| rounded(deviation / (splits.len() as f64).sqrt())))?;
        }
        Ok(())
    }
}

fn print_row(title: &str, cells: [String; COLUMNS.len()]) -> Result<()> {
    let cells = cells.map(|cell| format!("{cell:>13}"));
    print(format_args!("{title:<7}{}", cells.concat()))
}
