//! `dkp evaluate`

use crate::flags::{DataFlags, FittedFlags, level};
use crate::output::{print, printable, rounded};
use dkp_models::Metrics;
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
        let lines = lines(&metrics);
        let width = lines.iter().map(|(name, _)| name.len()).fold(9, usize::max);
        lines.into_iter().try_for_each(|(name, value)| print(format_args!("{name:<width$} {value}")))
    }
}

/// The name and the text of each score that means something for these rows.
fn lines(metrics: &Metrics) -> Vec<(&'static str, String)> {
    let mut lines = vec![("rows", metrics.rows.to_string())];
    lines.extend(metrics.censored.map(|count| ("censored", count.to_string())));
    lines.push(("test_ll", rounded(metrics.test_ll)));
    let mut add = |name, score: Option<f64>, note: &str| lines.extend(score.map(|it| (name, rounded(it) + note)));
    for target in &metrics.targets {
        let of = &format!("  {}", printable(&target.name));
        add("rmse", Some(target.rmse), of);
        add("crps", Some(target.crps), of);
        add("coverage", Some(target.coverage), of);
        add("r2", target.r2, of);
        add("spearman", target.spearman, of);
    }
    if metrics.censored.is_some() {
        add("concordance", metrics.concordance, "");
        add("coverage", metrics.coverage, "");
    } else if metrics.targets.is_empty() {
        let Metrics { rmse, crps, coverage, accuracy, base_rate, r2, spearman, auc, average_precision, .. } = *metrics;
        let names = ["rmse", "crps", "coverage", "accuracy", "base_rate", "r2", "spearman", "auc", "average_precision"];
        let scores = [rmse, crps, coverage, accuracy, base_rate, r2, spearman, auc, average_precision];
        names.into_iter().zip(scores).for_each(|(name, score)| add(name, score, ""));
    }
    if let Some(rare) = metrics.rarest_class() {
        let of = &format!("  `{}`, the rarest class", printable(&rare.name));
        add("recall", rare.recall, of);
        add("precision", rare.precision, of);
    }
    lines
}
