//! `dkp parameters`

use crate::flags::{FittedFlags, level};
use crate::output::{note, print, printable, rounded};
use dkp_models::front_end::percent;
use dkp_models::{ParameterSummary, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  dkp parameters model.dkp --level 0.9")]
pub struct Args {
    #[command(flatten)]
    model: FittedFlags,
    /// The share of each posterior that its interval holds
    #[arg(long, default_value_t = 0.95, value_parser = level)]
    level: f64,
    /// List the parameters that have no units in the data too
    #[arg(long)]
    all: bool,
    /// Print one JSON list, of all the parameters
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut summaries = self.model.load()?.parameter_summary(self.level)?;
        if self.json {
            return print(serde_json::json!(summaries));
        }
        let count = summaries.len();
        if !self.all && summaries.iter().any(|summary| summary.has_own_units) {
            summaries.retain(|summary| summary.has_own_units);
        }
        let hidden = count - summaries.len();
        let width = summaries.iter().map(|summary| summary.name.chars().count()).fold(9, usize::max);
        let interval = format!("{} interval", percent(self.level));
        print(format_args!("{:<width$} {:>10}  {interval:<24} units", "parameter", "estimate"))?;
        for ParameterSummary { name, estimate, interval, has_own_units, .. } in summaries {
            let interval = interval
                .map_or("a point estimate".into(), |(low, high)| format!("{} to {}", rounded(low), rounded(high)));
            let units = if has_own_units { "the data's" } else { "the model's" };
            print(format_args!("{:<width$} {:>10}  {interval:<24} {units}", printable(&name), rounded(estimate)))?;
        }
        if hidden > 0 {
            note(format_args!("{hidden} more have no units in the data; --all lists those too."));
        }
        Ok(())
    }
}
