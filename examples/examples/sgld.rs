//! An inference from outside the library: stochastic-gradient Langevin dynamics, on 5,000 rows.
//!
//! It samples the parameters and the inducing values of a sparse GP from minibatches (Welling and Teh, 2011), with each step scaled
//! by the usual size of its gradient (Li et al., 2016).

use dkp_models::infer::{Ascent, BatchObjective, Description, Draws, Estimate, Problem, Run, Step};
use dkp_models::{Result, prelude::*};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

/// The step size at the start, from which it falls until sampling begins half way.
const FIRST_STEP_SIZE: f64 = 0.05;
const THINNING: usize = 20;

/// Whitened inducing values v with the prior N(0, I), and no approximate posterior: the sampler moves them itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct InducingValues {}

#[typetag::serde(name = "inducing-values")]
impl Readout for InducingValues {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let size = kernel.kernel().size();
        let values = cx.parameter("values", Constraint::Real, Var::full((size, task.width()), 0.0));
        cx.penalise(0.5 * values.square().sum());
        kernel.latent(values, Var::full((size, 1), 0.0), cx)
    }
}

/// z ← z + ½ h G ∇ log p(Y, z) + √(h G) ξ, for ξ ~ N(0, I) and a diagonal G.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sgld {
    batch: usize,
    step_size: f64,
}

#[typetag::serde(name = "sgld")]
impl Inference for Sgld {
    fn start(&self, problem: &Problem<'_>) -> Result<Box<dyn Run>> {
        let mut batches = Ascent::default();
        batches.batch = self.batch;
        let objective = BatchObjective::new(problem, batches, 3)?;
        let parameters = problem.parameters(objective.description())?;
        let (mean_squares, random) =
            (vec![1.0; parameters.raw().len()], Xoshiro256PlusPlus::seed_from_u64(problem.settings.seed));
        Ok(Box::new(Chain {
            step_size: self.step_size,
            objective,
            parameters,
            mean_squares,
            random,
            draws: Vec::new(),
        }))
    }

    fn default_steps(&self) -> usize {
        8_000
    }
}

struct Chain {
    step_size: f64,
    objective: BatchObjective,
    parameters: Parameters,
    /// Of each entry's gradient, which G is one over the root of.
    mean_squares: Vec<f64>,
    random: Xoshiro256PlusPlus,
    draws: Vec<Vec<f64>>,
}

impl Run for Chain {
    fn description(&self) -> &Description {
        self.objective.description()
    }

    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.parameters
    }

    fn step(&mut self, data: &dyn BatchSource, step: Step) -> Result<Estimate> {
        self.objective.load(data, step.index)?;
        let (estimate, of_a_row) = self.objective.with_gradient(&self.parameters)?;
        let (rows, is_sampling) = (self.description().signature().total_weight(), step.done >= 0.5);
        let step_size = self.step_size * (FIRST_STEP_SIZE / self.step_size).powf((1.0 - 2.0 * step.done).max(0.0));

        for place in Vec::from_iter(self.parameters.learned().flatten()) {
            let (gradient, mean_square) = (rows * of_a_row[place], &mut self.mean_squares[place]);
            // G must stand still while the chain samples.
            if !is_sampling {
                *mean_square += (gradient * gradient + 1.0 - *mean_square) * (1.0 / (step.index + 1) as f64).max(0.01);
            }
            let (own_size, noise) = (step_size / mean_square.sqrt(), self.random.sample::<f64, _>(StandardNormal));
            self.parameters.raw_mut()[place] += 0.5 * own_size * gradient + own_size.sqrt() * noise;
        }
        if is_sampling && step.index.is_multiple_of(THINNING) {
            self.draws.push(self.parameters.raw().to_vec());
        }
        Ok(estimate)
    }

    fn fitted(&self) -> Result<Fitted> {
        let here = [self.parameters.raw().to_vec()];
        let draws = if self.draws.is_empty() { &here[..] } else { &self.draws };
        Fitted::new(self.description().clone(), Draws::new(self.parameters.clone(), draws)?)
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut table = |rows: usize| {
        let x = Array2::from_shape_simple_fn((rows, 1), || random.random_range(-3.0..3.0));
        Dataset::new(x.clone(), x.mapv(|x: f64| (2.0 * x).sin() + 0.3 * random.sample::<f64, _>(StandardNormal)))
    };
    let (train, test) = (table(5_000)?, table(2_000)?);
    let model = Model::builder()
        .input(Ard::new().inducing(24))
        .output(SquaredExponential::new(), InducingValues {})
        .likelihood(Gaussian::new())
        .parameter("input.inducing", ParameterSpec::new().fixed())
        .build()?;

    // As a plan, the inference gets the check on held-out rows that any model does.
    let plan = Plan::new(model, &Engine::of(Sgld { batch: 250, step_size: 1e-3 }));
    let fitted = FitOptions::new().plan(plan).fit(&train)?;
    fitted.summary().check.iter().flat_map(|check| &check.sentences).for_each(|sentence| println!("{sentence}"));

    let folder = tempfile::tempdir()?;
    fitted.save(folder.path().join("sgld.dkp"))?;
    let loaded = Fitted::load(folder.path().join("sgld.dkp"))?;
    assert_eq!(loaded.predict(test.x())?.sd(), fitted.predict(test.x())?.sd());

    let (metrics, noise) = (loaded.evaluate(&test, 0.95)?, loaded.parameters().draws("likelihood.variance")?);
    println!(
        "From {} draws: RMSE {:.3?} for a noise of 0.3, and coverage {:.3?}",
        noise.len(),
        metrics.rmse,
        metrics.coverage
    );
    assert!(metrics.rmse < Some(0.32) && (Some(0.93)..Some(0.97)).contains(&metrics.coverage) && noise.std(0.0) > 0.0);
    Ok(())
}
