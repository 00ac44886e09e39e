//! `dkp compare`

use crate::flags::{ColumnFlags, DataFlags, ModelFlags, RunFlags};
use crate::output::{note, print, warn};
use crate::training::train;
use dkp_models::front_end::{Comparison, Contest, Standing, TrainingData};
use dkp_models::{Family, Result};
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dkp compare data.csv --target strength
  dkp compare data.csv --target strength --group batch
  dkp compare data.csv --target strength --models dwp,dkm,diwp --folds 10 --json")]
pub struct Args {
    #[command(flatten)]
    columns: ColumnFlags,
    /// The presets to try beside a linear model and a shallow GP
    #[arg(long, value_name = "PRESETS", value_delimiter = ',', default_value = "dwp", conflicts_with = "model")]
    models: Vec<String>,
    /// How many parts the rows are split into; each is held out once
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..=100))]
    folds: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = self.model.apply(self.run.options()?)?;
        let families = self.models.iter().map(|name| name.parse()).collect::<Result<Vec<Family>>>()?;
        let contest = Contest::new(&options, &families)?;

        let TrainingData { data, summary } =
            self.columns.preparation().table(&self.data.source(), &options, &mut warn)?;
        let folds = contest.folds(&data, self.folds.into())?;
        summary.iter().for_each(note);

        let comparison = contest.run(&folds, &mut train)?;
        if self.json { print_json(&comparison) } else { print_table(&comparison) }
    }
}

fn print_json(comparison: &Comparison) -> Result<()> {
    let mut models = Vec::new();
    for standing in comparison.standings() {
        models.push(json!({
            "model": standing.name,
            "test_ll": standing.test_ll,
            "behind_best": standing.behind_best,
            "beyond_noise": standing.is_beyond_noise,
            comparison.point_score_name(): standing.point_score,
            "seconds": standing.seconds,
        }));
    }
    print(json!({ "models": models, "best": comparison.best(), "verdict": comparison.verdict() }))
}

fn print_table(comparison: &Comparison) -> Result<()> {
    let title = comparison.point_score_name();
    print(format_args!("{:<8} {:>22} {:>22} {title:>22} {:>8}", "model", "test_ll", "behind the best", "seconds"))?;
    for Standing { name, test_ll, behind_best, point_score, seconds, .. } in comparison.standings() {
        print(format_args!("{name:<8} {test_ll:>22} {behind_best:>22} {point_score:>22} {seconds:>8.1}"))?;
    }
    print(format_args!("\n{}", comparison.verdict()))
}
