//! `dkp demo`

mod arm;

use crate::output::{note, print};
use crate::training::train;
use dkp_models::Result;
use dkp_models::prelude::*;

const CONCRETE: &str = include_str!("../../../data/concrete.csv");
const TARGET: &str = "compressive_strength";
const TRAINING_ROWS: usize = 2_000;
const TEST_ROWS: usize = 1_000;

#[derive(clap::Args)]
pub struct Args {
    /// Training steps for each model [default: as in `dkp fit`]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Print a real table of concrete samples as CSV, to try the other commands on
    #[arg(long)]
    print_data: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.print_data {
            return print(CONCRETE.trim_end());
        }
        let (data, test) = (arm::simulate(TRAINING_ROWS, 1)?, arm::simulate(TEST_ROWS, 2)?);
        note(format_args!(
            "A simulated robot arm's distance from a point in cm, from {} joint angles and with noise of {} cm: \
             {TRAINING_ROWS} rows to train on, {TEST_ROWS} held out.",
            arm::JOINTS,
            arm::NOISE
        ));

        print(format_args!(
            "{:<32} {:>6} {:>15} {:>13} {:>8}",
            "model", "RMSE", "log-likelihood", "95% coverage", "seconds"
        ))?;
        for (title, mut options) in [
            ("standard sparse GP", FitOptions::new().model(Family::Gp).plain(true).inducing(100)),
            ("dkp's default, shallow", FitOptions::new().depth(1)),
            ("dkp's default, deep Wishart", FitOptions::new().depth(2)),
        ] {
            options.steps = self.steps;
            let mut fit = options.start(&data)?;
            train(&mut fit, title)?;
            let seconds = fit.trainer().elapsed().as_secs_f64();
            let metrics = fit.trainer().fitted().evaluate(&test, 0.95)?;
            let rmse = metrics.rmse.unwrap_or(f64::NAN);
            let coverage = 100.0 * metrics.coverage.unwrap_or(f64::NAN);
            print(format_args!("{title:<32} {rmse:>6.2} {:>15.2} {coverage:>12.1}% {seconds:>8.1}", metrics.test_ll))?;
        }
        note(format_args!(
            "Next: dkp demo --print-data > concrete.csv; dkp fit concrete.csv --target {TARGET} -o model.dkp"
        ));
        Ok(())
    }
}
