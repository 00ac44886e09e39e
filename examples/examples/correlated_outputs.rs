//! Two related targets, of which one was measured over only half the range. It borrows the rest from the other.
//!
//! The arguments are the number of simulated data sets and the first seed.

use dkp_models::ndarray::s;
use dkp_models::prelude::*;

const ROWS: usize = 160;
const CORRELATION: f64 = 0.95;
const NOISE: f64 = 0.1;

fn model(readout: impl Readout + 'static) -> ModelBuilder {
    let input = Ard::new().inducing(24).lengthscale(0.3);
    Model::builder().input(input).output(SquaredExponential::new(), readout).likelihood(Gaussian::new())
}

/// Two smooth random functions with this correlation, plus noise.
fn simulate(x: &Array2<f64>, seed: u64) -> Result<Array2<f64>, Error> {
    let kernel = SquaredExponential::new().lengthscale(3.0).plus(WhiteNoise::new().variance(1e-6));
    let draws = |model: ModelBuilder, seed| Sampler::prior(&model.build()?, 1)?.draws(2).seed(seed).functions(x);
    let smooth = draws(model(GlobalInducing::new()).output(kernel, GlobalInducing::new()), 2 * seed)?;
    let noise = draws(
        model(GlobalInducing::new()).output(WhiteNoise::new().variance(1.0), GlobalInducing::new()),
        2 * seed + 1,
    )?;
    let mixing = array![[CORRELATION, 1.0], [(1.0 - CORRELATION * CORRELATION).sqrt(), 0.0]];
    Ok(smooth.slice(s![.., .., 0]).t().dot(&mixing) + &noise.slice(s![.., .., 0]).t() * NOISE)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |position, default| std::env::args().nth(position).map_or(Ok(default), |text| text.parse::<u64>());
    let (count, first_seed) = (argument(1, 2)?, argument(2, 0)?);
    let unmixed = ParameterSpec::new().fixed();
    let models = [
        ("correlated", model(Correlated::new()).build()?),
        ("independent", model(Correlated::new()).parameter("output.readout.mixing", unmixed).build()?),
        ("one shared Λ", model(GlobalInducing::new()).build()?),
    ];

    let x = Array2::from_shape_fn((ROWS, 1), |(row, _)| row as f64 / 10.0);
    println!("on the missing half:\n{:<14} {:>5} {:>9}", "outputs", "RMSE", "coverage");
    for (name, model) in models {
        let (mut squared_error, mut coverage) = (0.0, 0.0);
        for seed in first_seed..first_seed + count {
            let mut y = simulate(&x, seed)?;
            let mut hidden = y.slice(s![ROWS / 2.., ..]).to_owned();
            hidden.column_mut(1).fill(f64::NAN);
            y.slice_mut(s![ROWS / 2.., 0]).fill(f64::NAN);

            let fitted = Vi::new().steps(2_000).learning_rate(0.03).fit(&model, &Dataset::new(x.clone(), y)?)?;
            let scores = fitted.predict(x.slice(s![ROWS / 2.., ..]))?.score(&hidden, 0.95)?;
            squared_error += scores.rmse.unwrap_or(f64::NAN).powi(2) / count as f64;
            coverage += scores.coverage.unwrap_or(f64::NAN) / count as f64;
        }
        println!("{name:<14} {:>5.3} {:>8.1}%", squared_error.sqrt(), 100.0 * coverage);
    }
    Ok(())
}
