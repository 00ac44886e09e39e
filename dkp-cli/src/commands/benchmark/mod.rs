//! `dkp benchmark`

mod ledger;
mod matmul;
mod published;
mod step;
mod table;
mod uci;

use dkp_models::front_end::{Split, read_splits};
use std::ops::RangeInclusive;
use std::path::Path;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the published protocol on one UCI regression set: 20,000 full-batch steps a split, unless flags say otherwise
    Uci(uci::Args),
    /// Run that protocol over sets, depths, posteriors and splits, resumably, and print our results beside the paper's
    Table(table::Args),
    /// Time training steps and predictions on synthetic data, and print one JSON object
    Step(step::Args),
    /// Measure the machine's best f64 matrix-multiply rate, and print one JSON object
    Matmul(matmul::Args),
}

impl Command {
    pub fn run(self) -> dkp_models::Result<()> {
        match self {
            Self::Uci(args) => args.run(),
            Self::Table(args) => args.run(),
            Self::Step(args) => args.run(),
            Self::Matmul(args) => args.run(),
        }
    }
}

/// Parses one range of `--splits`.
fn range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a split such as 0, or a range such as 0-4"),
    }
}

/// The splits in `ranges` of the set in `folder`.
fn splits(folder: &Path, ranges: &[RangeInclusive<usize>]) -> dkp_models::Result<Vec<Split>> {
    read_splits(folder, ranges.iter().cloned().flatten())
}
