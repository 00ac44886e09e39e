//! A component's penalty counts once, wherever it is charged.

use dkp_models::prelude::*;
use dkp_test_support::*;
use serde::{Deserialize, Serialize};

const ROWS: usize = 120;

/// A component that charges a constant.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Charging {}

/// A table is a new matrix each time that it is recorded, so the framework cannot know it again.
fn charge(cx: &Context) {
    cx.penalise(Var::from_fn((1, 1), |_, _| 7.0));
}

#[typetag::serde(name = "charging")]
impl Kernel for Charging {
    fn eval(&self, pair: &Pair, cx: &Context) -> Var {
        charge(cx);
        SquaredExponential::new().eval(pair, cx)
    }
}

#[typetag::serde(name = "charging")]
impl Layer for Charging {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        // A layer that charges equal terms means them both.
        cx.penalise(Var::scalar(3.5));
        cx.penalise(Var::scalar(3.5));
        *gram
    }
}

#[typetag::serde(name = "charging")]
impl Likelihood for Charging {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        charge(cx);
        Gaussian::new().log_density(f, y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        charge(cx);
        Gaussian::new().outcome(f, cx)
    }

    fn noise_variance(&self, cx: &Context) -> Option<Var> {
        charge(cx);
        Gaussian::new().noise_variance(cx)
    }
}

/// A likelihood with a quadrature of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct OwnQuadrature {}

#[typetag::serde(name = "own-quadrature")]
impl Likelihood for OwnQuadrature {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        cx.penalise(cx.positive("charge", 7.0));
        Gaussian::new().log_density(f, y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        Gaussian::new().outcome(f, cx)
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        latent.quadrature(3).into_iter().map(|(weight, f)| weight * self.log_density(f, y, cx)).sum()
    }
}

fn random_model() -> ModelBuilder {
    Model::builder()
        .input(Ard::new().inducing(6))
        .layer(Hidden::new(SquaredExponential::new(), Wishart::new(2), Gw::new()))
        .output(SquaredExponential::new(), GlobalInducing::new())
        .likelihood(Gaussian::new())
}

#[test]
fn a_constant_penalty_counts_once() {
    let data = regression(ROWS, 0);
    let cases = [
        ("output.kernel", random_model().output(Charging {}, GlobalInducing::new())),
        ("output.kernel.terms.1", random_model().output(Linear::new().plus(Charging {}), GlobalInducing::new())),
        ("layers.1", random_model().layer(Charging {})),
        ("likelihood", random_model().likelihood(Charging {})),
        ("likelihood", random_model().likelihood(OwnQuadrature {})),
    ];
    for (path, builder) in cases {
        let trainer = Vi::new().batch(100).threads(1).trainer(&builder.build().unwrap(), &data).unwrap();
        for draws in [1, 25] {
            let terms = trainer.objective(draws).unwrap().divergences;
            let charged: f64 = terms.iter().filter(|(own, _)| own == path).map(|(_, term)| term * ROWS as f64).sum();
            assert!((charged - 7.0).abs() < 1e-9, "{path} was charged {charged}");
        }
    }
}

#[test]
fn the_objective_repeats_its_draws_unless_given_another_seed() {
    let data = regression(20, 0);
    let trainer = Vi::new().seed(3).threads(1).trainer(&random_model().build().unwrap(), &data).unwrap();
    let with_seed = |seed| trainer.objective_with_seed(1, seed).unwrap().total();
    assert_eq!(trainer.objective(1).unwrap().total(), with_seed(3));

    let single_draws = Array1::from_iter((100..300).map(with_seed));
    assert!(single_draws.std(1.0) > 0.0);
    assert_mean(single_draws.view(), trainer.objective(5_000).unwrap().total(), "the objective from one draw");
}
