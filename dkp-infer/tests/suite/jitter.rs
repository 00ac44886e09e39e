//! The summary's account of extra jitter.

use dkp_models::prelude::*;
use dkp_test_support::{regression, small};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

/// Factorises a matrix with a mean diagonal near one and an eigenvalue of −5×10⁻⁶, while `gate` is above zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Indefinite {}

#[typetag::serde(name = "indefinite")]
impl Layer for Indefinite {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let least_eigenvalue = cx.fixed("gate", Var::scalar(1.0)).select(-5e-6, 1.0);
        let matrix = Var::full((2, 2), 1.0) + Var::identity(2) * least_eigenvalue;
        cx.penalise(matrix.cholesky().sum());
        *gram
    }
}

fn model() -> Model {
    let builder = Model::builder().input(Ard::new().inducing(3)).repeat(2, Indefinite {});
    builder.output(SquaredExponential::new(), GlobalInducing::new()).likelihood(Gaussian::new()).build().unwrap()
}

#[test]
fn extra_jitter_is_counted_through_checkpoints_and_files() {
    let data = regression(20, 1);
    for engine in [Dkm::new().erased(), Lbfgs::new().erased()] {
        let mut trainer = engine.clone().steps(7).trainer(&model(), &data).unwrap();
        for _ in 0..3 {
            trainer.step().unwrap();
        }
        let checkpoint = Checkpoint::from_bytes(&trainer.checkpoint().to_bytes().unwrap()).unwrap();
        let mut trainer = engine.resume(&checkpoint, &data).unwrap();
        trainer.parameters_mut().fill("layers.0.gate", -1.0).unwrap();
        trainer.step().unwrap();
        trainer.parameters_mut().fill("layers.1.gate", -1.0).unwrap();
        trainer.run(|_| ControlFlow::Continue(())).unwrap();

        let loaded = Fitted::from_bytes(&trainer.fitted().to_bytes().unwrap()).unwrap();
        let extra = loaded.summary().extra_jitter.unwrap();
        assert_eq!(loaded.summary().steps, 7);
        assert_eq!((extra.steps, extra.factorisations, extra.largest), (4, 2 * 3 + 1, 1e-5));
    }
}

#[test]
fn a_well_conditioned_fit_reports_none() {
    let fitted = Vi::new().steps(5).fit(&small(Family::Gp).build().unwrap(), &regression(20, 1)).unwrap();
    assert_eq!(fitted.summary().extra_jitter, None);
}
