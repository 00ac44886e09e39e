//! `dkp benchmark uci`

use super::protocol::{Scores, Set, range};
use crate::flags::{ModelFlags, RunFlags};
use crate::output::{print, rounded};
use dkp_models::Result;
use dkp_models::engine::mean_and_deviation;
use dkp_models::prelude::*;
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
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let choice = self.model.choose()?;
        let splits = Set::open(&self.folder)?.splits(&self.splits)?;
        let line = |title: &str, cells: [String; COLUMNS.len()]| {
            print(format_args!("{title:<7}{}", cells.map(|cell| format!("{cell:>13}")).concat()))
        };
        if !self.json {
            line("split", COLUMNS.map(String::from))?;
        }
        let mut results = Vec::new();
        for split in &splits {
            let Some(scores) = split.score(&choice, &self.run, self.defaults, None)? else { break };
            let Scores { elbo, test_ll, rmse, coverage, ms_per_step, seconds, .. } = scores;
            let cells = [elbo, test_ll, rmse, coverage, ms_per_step, seconds];
            if self.json {
                print(serde_json::json!(scores))
            } else {
                line(&scores.split.to_string(), cells.map(rounded))
            }?;
            results.push(cells);
        }
        if !self.json && splits.len() > 1 {
            let results = Array2::from(results);
            let moments = std::array::from_fn(|column| mean_and_deviation(results.column(column)));
            line("mean", moments.map(|(mean, _)| rounded(mean)))?;
            line("s.e.", moments.map(|(_, deviation)| rounded(deviation / (splits.len() as f64).sqrt())))?;
        }
        Ok(())
    }
}
