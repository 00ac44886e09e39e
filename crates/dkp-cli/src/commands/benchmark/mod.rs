//! `dkp benchmark`

mod ledger;
mod matmul;
mod protocol;
mod published;
mod step;
mod table;
mod uci;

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
