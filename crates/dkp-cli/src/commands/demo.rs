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
        let all = Format::new().read(CONCRETE.as_bytes(), "the demo's table")?.dataset(&Columns::targets([TARGET]))?;
        // Neighbouring rows are one mixture at several ages, so a hash spreads the held-out fifth over the ages too.
        let (test, train_rows): (Vec<usize>, Vec<usize>) = (0..all.rows())
            .partition(|&row| ((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32).is_multiple_of(5));
        let (test, data) = (all.select(&test)?, all.select(&train_rows)?);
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
        let defaults = Defaults::new(&data);
        for (title, preset) in [
            ("standard sparse GP", defaults.plain(Family::Gp)),
            ("dkp's default, shallow", defaults.preset(Family::Gp)),
            ("dkp's default, deep Wishart", defaults.preset(Family::Dwp)),
        ] {
            let mut trainer = defaults.engine().steps(self.steps).trainer(&preset.build()?, &data)?;
            train(&mut trainer, title, false, None)?;
            let seconds = trainer.elapsed().as_secs_f64();
            let metrics = trainer.fitted().evaluate(&test, 0.95)?;
            let (rmse, coverage) = (metrics.rmse.unwrap_or(f64::NAN), 100.0 * metrics.coverage.unwrap_or(f64::NAN));
            print(format_args!("{title:<32} {rmse:>6.2} {:>15.2} {coverage:>12.1}% {seconds:>8.1}", metrics.test_ll))?;
        }
        note(format_args!(
            "Next: dkp demo --print-data > concrete.csv; dkp fit concrete.csv --target {TARGET} -o model.dkp"
        ));
        Ok(())
    }
}
