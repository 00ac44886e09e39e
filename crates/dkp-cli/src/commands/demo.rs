//! `dkp demo`

use crate::output::{note, print};
use crate::training::train;
use dkp_models::Result;
use dkp_models::prelude::*;

const CONCRETE: &str = include_str!("../../data/concrete.csv");
const TARGET: &str = "compressive_strength";

#[derive(clap::Args)]
pub struct Args {
    /// Training steps for each model
    #[arg(long, value_name = "N", default_value_t = 1500)]
    steps: usize,
    /// Print the demo's table as CSV, to try the other commands on
    #[arg(long)]
    print_data: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.print_data {
            return print(CONCRETE.trim_end());
        }
        let table = Format::new().read(CONCRETE.as_bytes(), "the demo's table")?;
        let all = table.dataset(&Columns::targets([TARGET]))?;
        let (test_rows, train_rows): (Vec<usize>, Vec<usize>) = (0..all.rows()).partition(|&row| is_held_out(row));
        let test = all.select(&test_rows)?;
        let data = all.select(&train_rows)?;
        note(format_args!(
            "Concrete strength in MPa from {} inputs (Yeh, 1998): {} rows to train on, {} held out.",
            data.schema().inputs().len(),
            data.rows(),
            test.rows()
        ));

        print(format_args!(
            "{:<32} {:>6} {:>15} {:>13} {:>8}",
            "model", "RMSE", "log-likelihood", "95% coverage", "seconds"
        ))?;
        for (title, options) in [
            ("standard sparse GP", FitOptions::new().model(Family::Gp).plain(true)),
            ("dkp's default, shallow", FitOptions::new().model(Family::Gp)),
            ("dkp's default, deep Wishart", FitOptions::new().model(Family::Dwp)),
        ] {
            let mut fit = options.steps(self.steps).start(&data)?;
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

/// Neighbouring rows are one mixture at several ages, so a hash spreads the held-out fifth over the ages too.
fn is_held_out(row: usize) -> bool {
    let hash = (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    hash.is_multiple_of(5)
}
