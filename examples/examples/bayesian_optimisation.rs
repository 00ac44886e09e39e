//! Minimises the Branin function with a model that is refitted, warm, after each evaluation, and compares that with
//! random search on the same budget. Fails unless it does better on at least eight seeds of ten.

use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use std::f64::consts::PI;
use std::ops::ControlFlow;

const SEEDS: u64 = 10;
const FIRST: usize = 8;
const BUDGET: usize = 30;
const MINIMUM: f64 = 0.397_887;
/// How many standard deviations below its mean a point is hoped to lie.
const HOPE: f64 = 2.0;

/// Branin's function, on the unit square.
fn branin(points: &Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn((points.nrows(), 1), |(row, _)| {
        let (x, y) = (15.0 * points[[row, 0]] - 5.0, 15.0 * points[[row, 1]]);
        (y - 5.1 / (4.0 * PI * PI) * x * x + 5.0 / PI * x - 6.0).powi(2)
            + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x.cos()
            + 10.0
    })
}

fn regret(points: &Array2<f64>) -> f64 {
    branin(points).fold(f64::INFINITY, |least, &value| least.min(value)) - MINIMUM
}

/// Moves the candidates down the lower confidence bound, and returns the best.
fn propose(fitted: &Fitted, mut candidates: Array2<f64>) -> Result<Array1<f64>, Error> {
    for step in 0..15 {
        let (sd, gradients) = (fitted.predict_latent(&candidates)?.sd(), fitted.input_gradients(&candidates)?);
        let slopes =
            &gradients.mean.index_axis(Axis(1), 0) - &gradients.variance.index_axis(Axis(1), 0) * (0.5 * HOPE) / sd;
        let lengths = (&slopes * &slopes).sum_axis(Axis(1)).mapv(|square| square.sqrt() + 1e-12).insert_axis(Axis(1));
        candidates = (candidates - slopes / lengths * 0.1 * 0.75_f64.powi(step)).mapv(|x| x.clamp(0.0, 1.0));
    }
    let prediction = fitted.predict_latent(&candidates)?;
    let bounds = prediction.mean() - prediction.sd() * HOPE;
    let best = (0..candidates.nrows()).min_by(|&a, &b| bounds[[a, 0]].total_cmp(&bounds[[b, 0]]));
    Ok(candidates.row(best.unwrap_or(0)).to_owned())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (model, engine) = (
        Preset::new(Family::Gp).full_rank().kernel(Matern::new()).build()?,
        Dkm::new().full_rank().steps(25).threads(1),
    );
    let mut wins = 0;
    println!("seed  regret after {BUDGET} evaluations: model, random search");
    for seed in 0..SEEDS {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut uniform = |count| Array2::from_shape_simple_fn((count, 2), || generator.random::<f64>());
        let random = uniform(BUDGET);
        let mut points = random.slice(s![..FIRST, ..]).to_owned();
        let mut fitted = engine.fit(&model, &Dataset::new(points.clone(), branin(&points))?)?;
        while points.nrows() < BUDGET {
            points.push_row(propose(&fitted, uniform(64))?.view())?;
            let data = Dataset::new(points.clone(), branin(&points))?;
            let mut trainer = engine.warm_trainer(&fitted, &data)?;
            trainer.run(|_| ControlFlow::Continue(()))?;
            fitted = trainer.fitted();
        }
        println!("{seed:>4}  {:>8.4} {:>8.4}", regret(&points), regret(&random));
        wins += u64::from(regret(&points) < regret(&random));
    }
    println!("The model wins on {wins} of {SEEDS} seeds.");
    if wins >= SEEDS - 2 { Ok(()) } else { Err("Bayesian optimisation did not beat random search".into()) }
}
