//! `dkp evaluate`

use crate::flags::{FittedFlags, TableFlags, level};
use crate::output::{print, rounded};
use dkp_models::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    table: TableFlags,
    /// The share of the rows that the intervals should cover
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let fitted = self.model.load()?;
        let metrics = fitted.evaluate(&self.table.open()?.dataset_like(fitted.schema())?, self.level)?;
        if self.json {
            return print(serde_json::json!(metrics));
        }
        print(format_args!("{:<9} {}", "rows", metrics.rows))?;
        let scores = [
            ("test_ll", Some(metrics.test_ll)),
            ("rmse", metrics.rmse),
            ("crps", metrics.crps),
            ("coverage", metrics.coverage),
            ("accuracy", metrics.accuracy),
        ];
        let mut scores = scores.into_iter().filter_map(|(name, score)| Some((name, score?)));
        scores.try_for_each(|(name, score)| print(format_args!("{name:<9} {}", rounded(score))))
    }
}
