//! Steps that are not finite, and those that only come near it.

use dkp_models::prelude::*;
use dkp_test_support::{assert_error, regression};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

const HEIGHT: &str = "layers.0.height";

/// Rewards a larger `height` with this slope. Above one the reward stays finite, but its gradient is NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ramp {
    slope: f64,
}

#[typetag::serde(name = "ramp")]
impl Layer for Ramp {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let height = cx.real("height", 0.0);
        let slope = height.less_than(1.0).select(-self.slope, f64::NAN);
        cx.penalise(height.with_slope(-height, slope));
        *gram
    }
}

fn ramp(slope: f64) -> Model {
    let builder = Model::builder().input(Ard::new().inducing(2)).layer(Ramp { slope });
    builder.output(SquaredExponential::new(), GlobalInducing::new()).likelihood(Gaussian::new()).build().unwrap()
}

fn height(trainer: &Trainer<'_>) -> f64 {
    trainer.parameters().get(HEIGHT).unwrap()[[0, 0]]
}

#[test]
fn a_bad_gradient_is_named_and_every_parameter_goes_back() {
    let data = regression(20, 1);
    for precision in [Precision::F64, Precision::F32] {
        let mut trainer = Dkm::new().learning_rate(0.3).precision(precision).trainer(&ramp(1.0), &data).unwrap();
        for _ in 0..3 {
            trainer.step().unwrap();
        }
        let last_good = trainer.parameters().clone();
        trainer.step().unwrap();
        assert!(height(&trainer) > 1.0);

        assert_error(trainer.step(), &[HEIGHT, "its gradient is not finite", "lower the learning rate"]);
        assert!(*trainer.parameters() == last_good);
        // The slope is constant, so Adam moves by the rate, which has been halved.
        trainer.step().unwrap();
        assert!((height(&trainer) - 1.05).abs() < 1e-4, "{}", height(&trainer));
    }
}

#[test]
fn a_failed_step_does_not_undo_what_the_caller_set() {
    let data = regression(20, 2);
    for engine in [Dkm::new().erased(), Lbfgs::new().erased()] {
        let mut trainer = engine.trainer(&ramp(1.0), &data).unwrap();
        trainer.step().unwrap();
        trainer.parameters_mut().fill(HEIGHT, 2.0).unwrap();
        assert_error(trainer.step(), &[HEIGHT]);
        assert_eq!(height(&trainer), 2.0);
    }
}

#[test]
fn a_run_with_failed_steps_resumes_exactly_from_any_step() {
    let data = regression(20, 3);
    let finish = |mut trainer: Trainer<'_>| {
        trainer.run(|_| ControlFlow::Continue(())).unwrap();
        assert!(trainer.fitted().summary().rolled_back > 1);
        trainer.fitted().to_bytes().unwrap()
    };
    let engine = Dkm::new().learning_rate(0.3).schedule(Schedule::Constant).steps(12);
    let unbroken = finish(engine.trainer(&ramp(1.0), &data).unwrap());

    let mut trainer = engine.trainer(&ramp(1.0), &data).unwrap();
    for step in 1..=8 {
        drop(trainer.step());
        let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
        assert!(finish(engine.resume(&checkpoint, &data).unwrap()) == unbroken, "after {step} steps");
    }
}

#[test]
fn a_gradient_whose_square_overflows_does_not_fail_a_step() {
    let data = regression(20, 4);
    for (precision, slope) in [(Precision::F64, 1e200_f64), (Precision::F32, 1e30)] {
        let engine = Dkm::new().precision(precision).learning_rate_for(HEIGHT, slope.powf(-0.5));
        let mut trainer = engine.trainer(&ramp(slope), &data).unwrap();
        for _ in 0..3 {
            trainer.step().unwrap();
        }
        assert!(height(&trainer) > 0.0);
    }
}

/// Takes the logarithm of each raw value, and so of zero for a height that has not moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reckless {}

#[typetag::serde(name = "reckless")]
impl Optimiser for Reckless {
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
        if step.path() == HEIGHT { value.ln() } else { value + gradient * step.learning_rate() }
    }
}

#[test]
fn an_update_that_is_not_finite_changes_nothing() {
    let data = regression(20, 5);
    let mut trainer = Dkm::new().optimiser(Reckless {}).trainer(&ramp(1.0), &data).unwrap();
    let start = trainer.parameters().clone();
    assert_error(trainer.step(), &["the new value of `layers.0.height` is not finite"]);
    assert!(*trainer.parameters() == start);
}
