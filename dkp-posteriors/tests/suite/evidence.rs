//! An exact log evidence is kept where it still holds, and never dropped in silence.

use dkp_models::prelude::*;
use dkp_test_support::*;
use serde::{Deserialize, Serialize};

/// The exact read-out, with something done to its functions.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Altered {
    change: String,
}

#[typetag::serde(name = "altered")]
impl Readout for Altered {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let exact = Exact::new().forward(kernel, task, cx);
        let first = exact.columns(0..1);
        match self.change.as_str() {
            "rescaled" => exact.rescaled(Var::scalar(2.0), Var::scalar(0.0)),
            "swapped" => {
                exact.columns(exact.mean().cols() - 1..exact.mean().cols()).beside(&first).columns(0..task.width())
            }
            "mixed" => first.beside(&Latent::new(first.mean(), first.variance())).columns(0..task.width()),
            "restored" => {
                exact.rescaled(Var::scalar(1.0), Var::scalar(0.0)).with_log_evidence(exact.log_evidence().unwrap())
            }
            _ => exact.columns(0..task.width()),
        }
    }
}

fn objective(readout: impl Readout + 'static) -> dkp_models::Result<f64> {
    let data = Dataset::new(normal(10, 2, 0), normal(10, 2, 1))?;
    let model = Model::builder()
        .input(Ard::new().every_row())
        .output(Matern::new(), readout)
        .likelihood(Gaussian::new())
        .build()?;
    Ok(Dkm::new().trainer(&model, &data)?.objective(1)?.total())
}

#[test]
fn changed_functions_cannot_be_trained_without_their_evidence() {
    let altered = |change: &str| objective(Altered { change: change.into() });
    for change in ["rescaled", "swapped", "mixed"] {
        assert_error(altered(change), &["output.readout", "log evidence", "mean function"]);
    }
    for change in ["restored", "all columns"] {
        assert_eq!(altered(change).unwrap(), objective(Exact::new()).unwrap());
    }
}

#[test]
fn some_of_the_functions_keep_their_covariances() {
    let found = conformance::evaluate(dkp_models::Mode::Covariance, 1, |cx| {
        let gram = Gram::from_features(cx.normal("inducing", (3, 6)), cx.normal("rows", (2, 6)), cx);
        let latent = Conditional::new(&gram, cx).latent(Var::full((3, 2), 0.0), Var::identity(3), cx);
        let latent = latent.rescaled(Var::constant(array![[1.0, 2.0]].view()), Var::scalar(0.0));
        vec![latent.columns(1..2).covariance(0).unwrap(), gram.joint().unwrap() * 4.0]
    })
    .unwrap();
    assert!((&found[0] - &found[1]).iter().all(|gap| gap.abs() < 1e-9));
}
