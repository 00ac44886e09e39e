//! The read-out of the exact GP.

use dkp_core::{Conditional, Context, Latent, Readout, Task};
use serde::{Deserialize, Serialize};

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
        kernel.exact_latent(task, cx)
    }
}
