//! Two related targets, of which one was measured over only half the range. It borrows the rest from the other.
//!
//! The one argument is the number of simulated data sets, by default 2.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const ROWS: usize = 160;
const CORRELATION: f64 = 0.95;
const NOISE: f64 = 0.1;
const WAVES: usize = 50;

fn model(readout: impl Readout + 'static) -> ModelBuilder {
    let input = Ard::new().inducing(24).lengthscale(0.3);
    Model::builder().input(input).output(SquaredExponential::new(), readout).likelihood(Gaussian::new())
}

/// Two smooth random functions with the right correlation, plus noise. Each is a sum of many waves.
fn simulate(x: &Array2<f64>, seed: u64) -> Array2<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut normal = |shape| Array2::from_shape_simple_fn(shape, || rng.sample::<f64, _>(StandardNormal));
    let angles = x.dot(&normal((1, WAVES)));
    let independent = angles.cos().dot(&normal((WAVES, 2))) + angles.sin().dot(&normal((WAVES, 2)));
    let mixing = array![[CORRELATION, 1.0], [(1.0 - CORRELATION * CORRELATION).sqrt(), 0.0]];
    independent.dot(&mixing) / (WAVES as f64).sqrt() + normal((ROWS, 2)) * NOISE
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let count: u64 = std::env::args().nth(1).map_or(Ok(2), |text| text.parse())?;
    let models =
        [("correlated", model(Correlated::new()).build()?), ("independent", model(GlobalInducing::new()).build()?)];

    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64 / 8.0);
    let mut errors = Vec::new();
    println!("on the missing half:\n{:<14} {:>5} {:>9}", "outputs", "RMSE", "coverage");
    for (name, model) in models {
        let mut squared_error = 0.0;
        let mut coverage = 0.0;
        for seed in 0..count {
            let mut y = simulate(&x, seed);
            let mut hidden = y.slice(s![ROWS / 2.., ..]).to_owned();
            hidden.column_mut(1).fill(f64::NAN);
            y.slice_mut(s![ROWS / 2.., 0]).fill(f64::NAN);

            let fitted = Vi::new().steps(2_000).learning_rate(0.03).fit(&model, &Dataset::new(x.clone(), y)?)?;
            let scores = fitted.predict(x.slice(s![ROWS / 2.., ..]))?.score(&hidden, 0.95)?;
            squared_error += scores.rmse.unwrap_or(f64::NAN).powi(2) / count as f64;
            coverage += scores.coverage.unwrap_or(f64::NAN) / count as f64;
        }
        println!("{name:<14} {:>5.3} {:>8.1}%", squared_error.sqrt(), 100.0 * coverage);
        errors.push(squared_error);
    }
    if errors[0] < errors[1] {
        Ok(())
    } else {
        Err("the correlated outputs did no better than independent ones".into())
    }
}
