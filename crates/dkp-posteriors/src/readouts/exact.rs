//! The read-out of the exact GP.

use dkp_core::{Conditional, Context, Gram, Latent, Readout, Task, Var};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// The exact posterior, with the marginal likelihood log N(y; 0, K + σ² I) as the fit.
///
/// It needs every training row as an inducing point, and Gaussian noise that is the same in every row.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Exact {}

dkp_core::settings!(Exact {});

#[typetag::serde(name = "exact")]
impl Readout for Exact {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let (kernel, targets) = (kernel.kernel(), cx.training_targets("targets"));
        let noise = task.noise_variance().unwrap_or_else(|| {
            Var::invalid("the exact read-out needs Gaussian noise that is the same in every row; use `global-inducing`")
        });
        let size = kernel.size();
        let of_target = |target: usize| {
            let ii = kernel.ii() + noise.columns(target..target + 1).on_diagonal((size, size));
            let noisy = Conditional::new(&Gram::new(ii, kernel.ti(), kernel.tt()).with_joint(kernel.joint()), cx);
            let whitened = noisy.factor().solve_lower(targets.columns(target..target + 1));
            let evidence =
                -0.5 * (whitened.square().sum() + size as f64 * TAU.ln()) - noisy.factor().ln_det_triangular();
            let latent = cx.scope(&target.to_string(), |cx| noisy.latent(whitened, Var::full((size, 1), 0.0), cx));
            latent.with_log_evidence(evidence)
        };
        (1..task.width()).fold(of_target(0), |earlier, target| earlier.beside(&of_target(target)))
    }
}
