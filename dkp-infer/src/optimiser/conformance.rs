//! The conformance check of an optimiser.

use super::rule::{Optimiser, OptimiserStep, StepScalars};
use dkp_core::conformance::{Property, Violation, ensure, reloaded};
use dkp_core::{Precision, Var};
use dkp_tensor::{NoiseKey, Options, Recording, Runner};
use ndarray::Array2;

const STEPS: usize = 300;
const LEARNING_RATE: f64 = 0.02;

/// Checks an optimiser on a quadratic: it must climb, stay finite where the gradient is zero, stand still at a learning
/// rate of zero, and do the same after being saved and loaded.
pub fn check_optimiser(optimiser: &(dyn Optimiser + 'static)) -> Result<(), Violation> {
    optimiser.validate()?;
    let loaded = reloaded(optimiser)?;
    for shape in [(1, 1), (2, 3)] {
        let peak = Array2::from_shape_fn(shape, |(i, j)| (1.0 + 0.3 * j as f64) * if i == 0 { 1.0 } else { -1.0 });
        let end = climb(optimiser, &peak, 1.0)?;
        let (before, after) = (peak.pow2().sum(), (&end - &peak).pow2().sum());
        let detail = format_args!(
            "its squared distance from a peak goes from {before:.3} to {after:.3}; a step goes along the gradient"
        );
        ensure(after < before, Property::Ascent, detail)?;

        // A parameter that the objective does not use has no gradient.
        climb(optimiser, &Array2::zeros(shape), 1.0)?;
        let stands_still = climb(optimiser, &peak, 0.0)?.iter().all(|&value| value == 0.0);
        let detail = "it moves at a learning rate of zero, so neither a schedule nor a failed step can slow it";
        ensure(stands_still, Property::Ascent, detail)?;
        ensure(climb(&*loaded, &peak, 1.0) == Ok(end), Property::Serde, "the loaded optimiser takes other steps")?;
    }
    Ok(())
}

/// Where the optimiser gets to from zero on −|θ − `peak`|² / 2, with its learning rate multiplied by `rate_factor`.
fn climb(optimiser: &dyn Optimiser, peak: &Array2<f64>, rate_factor: f64) -> Result<Array2<f64>, Violation> {
    let recording = Recording::new();
    let scalars = StepScalars::record();
    let value = Var::state("value", peak.dim());
    let step =
        OptimiserStep { path: "value", starting_rate: LEARNING_RATE, precision: Precision::F64, scalars: &scalars };
    value.replace_with(step.updated(optimiser, value, Var::constant(peak.view()) - value));

    let mut runner = Runner::new(recording.finish(&[])?, &Options::new().threads(1))?;
    for count in 1..=STEPS {
        scalars.set(&mut runner, rate_factor, count)?;
        if let Err(error) = runner.run(NoiseKey::new(0, count as u64)) {
            ensure(false, Property::Finiteness, format_args!("in step {count}, {error}"))?;
        }
    }
    Ok(runner.array(value, 0, 0)?)
}
