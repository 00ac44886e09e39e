//! From the last kernel matrix to the latent function.

use crate::{Conditional, Context, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;

/// The posterior over the output functions' inducing values.
#[typetag::serde(tag = "type")]
pub trait Readout: Debug + DynClone + Send + Sync {
    /// The latent functions at the rows, usually from [`Conditional::latent`]. The KL goes to [`Context::penalise`].
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent;
}

crate::boxed_component!(Readout);

/// What the likelihood asks of a [`Readout`].
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub(crate) start: Var,
    pub(crate) noise_variance: Option<Var>,
}

impl Task {
    /// The number of latent functions, C.
    pub fn width(&self) -> usize {
        self.start.cols()
    }

    /// P×C values that suit the targets of the rows on which the inducing points start. For starts only.
    pub fn start(&self) -> Var {
        self.start
    }

    /// The noise variance of each function (1×C), if the likelihood is Gaussian with the same noise in every row.
    pub fn noise_variance(&self) -> Option<Var> {
        self.noise_variance
    }
}

/// Independent Gaussians over C functions at R rows, given one draw of the layers below.
#[derive(Clone, Copy, Debug)]
pub struct Latent {
    mean: Var,
    variance: Var,
    log_evidence: Option<Var>,
}

impl Latent {
    /// `mean` is R×C, and `variance` anything that stretches to that.
    pub fn new(mean: Var, variance: Var) -> Self {
        Self { mean, variance: variance.broadcast(mean.shape()), log_evidence: None }
    }

    /// Gives the exact log p(Y) of all training rows, which then replaces the expected log-likelihood of the batch.
    pub fn with_log_evidence(self, log_evidence: Var) -> Self {
        Self { log_evidence: Some(log_evidence), ..self }
    }

    /// The means, R×C.
    pub fn mean(&self) -> Var {
        self.mean
    }

    /// The variances, R×C.
    pub fn variance(&self) -> Var {
        self.variance
    }

    /// The exact log p(Y), if the read-out has it.
    pub fn log_evidence(&self) -> Option<Var> {
        self.log_evidence
    }

    /// The distribution of some of the functions.
    pub fn columns(&self, columns: std::ops::Range<usize>) -> Self {
        Self::new(self.mean.columns(columns.clone()), self.variance.columns(columns))
    }
}
