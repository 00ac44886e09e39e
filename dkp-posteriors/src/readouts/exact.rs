//! The read-out of the exact GP.

use dkp_core::{Conditional, Context, Latent, Readout, Task};

dkp_core::settings! {
    /// The exact posterior, with the marginal likelihood log N(y; 0, K + σ² I) as the fit.
    ///
    /// It needs every training row as an inducing point, and Gaussian noise that is the same in every row.
    pub struct Exact {}
}

#[typetag::serde(name = "exact")]
impl Readout for Exact {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        kernel.exact_latent(task, cx)
    }
}
