//! Checks a plug-in posterior, and compares its ELBO with that of Q_AB-GW.

use dkp_examples::{TiltedWishart, step_data};
use dkp_models::prelude::*;
use std::ops::ControlFlow;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    conformance::check_pair(&Wishart::new(2), &TiltedWishart {})?;

    let (data, preset) = (step_data(200, 1)?, Preset::new(Family::Dwp).inducing(20).width(3));
    for (name, preset) in [("tilted-wishart", preset.clone().posterior(TiltedWishart {})), ("ab-gw", preset)] {
        let mut trainer = Vi::new().steps(2_000).trainer(&preset.build()?, &data)?;
        trainer.run(|_| ControlFlow::Continue(()))?;
        println!("{name:<15} ELBO {:.3} a row", trainer.objective(100)?.total());
    }
    Ok(())
}
