//! `dkp evaluate`

use crate::flags::{DataFlags, FittedFlags, level};
use crate::output::{print, rounded};
use dkp_models::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp evaluate model.dkp test.csv --json
  dkp evaluate model.dkp nodes.csv --edges edges.csv --id id --split-column split --split validation")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    #[command(flatten)]
    data: DataFlags,
    /// With --split-column, the rows to score
    #[arg(long, value_name = "NAME", default_value = "test", requires = "split_column")]
    split: String,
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
        let data = self.data.like(&fitted, &self.split)?;
        let metrics = fitted.evaluate(&*data, self.level)?;
        if self.json {
            return print(serde_json::json!(metrics));
        }
        print(format_args!("{:<9} {}", "rows", metrics.rows))?;
        if let Some(censored) = metrics.censored {
            print(format_args!("{:<9} {censored}", "censored"))?;
        }
        let scores = [
            ("test_ll", Some(metrics.test_ll)),
            ("rmse", metrics.rmse),
            ("crps", metrics.crps),
            ("coverage", metrics.coverage),
            ("accuracy", metrics.accuracy),
            ("r2", metrics.r2),
            ("spearman", metrics.spearman),
            ("auc", metrics.auc),
        ];
        let mut scores = scores.into_iter().filter_map(|(name, score)| Some((name, score?)));
        scores.try_for_each(|(name, score)| print(format_args!("{name:<9} {}", rounded(score))))
    }
}
