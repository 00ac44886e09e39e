//! Checks a plug-in kernel, and times it against the built-in with the same formula.

use dkp_examples::{Bell, step_data};
use dkp_models::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    conformance::check_kernel(&Bell {})?;

    let (data, preset) = (step_data(277, 6)?, Preset::new(Family::Dwp).depth(5));
    let mut plug_in = Vi::new().trainer(&preset.clone().kernel(Bell {}).build()?, &data)?;
    let mut built_in = Vi::new().trainer(&preset.kernel(SquaredExponential::new()).build()?, &data)?;
    // Alternating the two makes the machine's drift fall on both.
    for _ in 0..199 {
        plug_in.step()?;
        built_in.step()?;
    }
    let (plug_in, built_in) = (plug_in.step()?, built_in.step()?);
    for (name, progress) in [("plug-in", plug_in), ("built-in", built_in)] {
        println!(
            "{name:<9} {:.2} ms a step, objective {:.6}",
            1e3 * progress.elapsed.as_secs_f64() / 200.0,
            progress.objective
        );
    }
    println!("The plug-in takes {:.2} times as long.", plug_in.elapsed.div_duration_f64(built_in.elapsed));
    Ok(())
}
