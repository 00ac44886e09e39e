//! Checks a plug-in likelihood, and predicts with it.

use dkp_examples::{Laplace, step_data};
use dkp_models::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    conformance::check_likelihood(&Laplace {})?;

    let model = Preset::new(Family::Dkm).inducing(20).likelihood(Laplace {}).build()?;
    let fitted = Dkm::new().steps(2_000).fit(&model, &step_data(200, 1)?)?;
    let x = array![[-1.0], [-0.2], [0.2], [1.0]];
    let interval = fitted.predict(&x)?.interval(0.9)?;
    for ((x, lower), upper) in x.iter().zip(&interval.lower).zip(&interval.upper) {
        println!("at {x:>4}, 90% of y lies from {lower:.2} to {upper:.2}");
    }
    Ok(())
}
