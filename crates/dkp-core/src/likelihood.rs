//! How targets depend on the latent function.

use crate::{Context, Latent, Outcome, Var};
use dkp_tensor::Axis;
use dyn_clone::DynClone;
use serde::{Deserialize, Serialize};
use std::fmt::Debug;

/// Quadrature nodes in training.
const TRAINING_NODES: usize = 12;
/// Quadrature nodes in prediction: few for each draw of a random model, and many for a deterministic one.
const NODES_A_DRAW: usize = 6;
const NODES_ALONE: usize = 48;
/// Antithetic pairs for each draw, in training and in prediction.
const TRAINING_PAIRS: usize = 1;
const PAIRS_A_DRAW: usize = 4;

/// What a likelihood's targets are, which decides how the engine presents them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TargetKind {
    /// Real numbers, standardised on the training rows.
    Real,
    /// Whole numbers from zero up, as they are.
    Count,
    /// One of two classes, as a column of zeros and ones.
    Binary,
    /// One of K classes, as K columns with a single one in each row.
    Class,
}

/// log p(y | f), row by row.
///
/// Only [`log_density`](Self::log_density) and [`outcome`](Self::outcome) are required. Expectations over f default to
/// quadrature where each target column has a latent function of its own, and to sampling otherwise.
#[typetag::serde(tag = "type")]
pub trait Likelihood: Debug + DynClone + Send + Sync {
    /// log p(y | f) for R rows: a column for each target, or a single one. Per-row side data are in [`Context::side`].
    ///
    /// Where f has as many columns as y, and they are not classes, column j may depend on column j of f alone.
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var;

    /// The distribution of y given f, from which predictions take their moments and quantiles.
    fn outcome(&self, f: Var, cx: &Context) -> Outcome;

    /// What the targets are.
    fn targets(&self) -> TargetKind {
        TargetKind::Real
    }

    /// The number of latent functions for `targets` columns of y.
    fn latent_width(&self, targets: usize) -> usize {
        targets
    }

    /// Values of f that suit y, where the read-out starts: by default y itself, then zeros.
    fn start(&self, y: Var) -> Var {
        let width = self.latent_width(y.cols());
        y.columns(0..width.min(y.cols())).pad((y.rows(), width), 0, 0)
    }

    /// E\[log p(y | f)\] under the latent Gaussians.
    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let points = if is_elementwise(self, cx) {
            latent.quadrature(TRAINING_NODES)
        } else {
            latent.samples(TRAINING_PAIRS, cx)
        };
        cx.map_repeats(points, |(weight, f)| self.log_density(f, y, cx) * weight).into_iter().sum()
    }

    /// Whether [`expected_log_density`](Self::expected_log_density) is only a lower bound, which keeps the ELBO one.
    fn gives_lower_bound(&self) -> bool {
        false
    }

    /// The distribution of y under the latent Gaussians, as a mixture of outcomes of one family with weights that
    /// sum to one.
    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        let points =
            if is_elementwise(self, cx) { latent.predictive_quadrature() } else { latent.samples(PAIRS_A_DRAW, cx) };
        points.into_iter().map(|(weight, f)| (weight, self.outcome(f, cx))).collect()
    }

    /// The variance (1×C) if y = f + Gaussian noise that is the same in every row, which an exact read-out needs.
    fn noise_variance(&self, _cx: &Context) -> Option<Var> {
        None
    }
}

crate::boxed_component!(Likelihood);

fn is_elementwise(likelihood: &(impl Likelihood + ?Sized), cx: &Context) -> bool {
    let targets = cx.signature().targets();
    likelihood.targets() != TargetKind::Class && likelihood.latent_width(targets) == targets
}

impl Latent {
    /// [`quadrature`](Self::quadrature) with as many nodes as a prediction needs: fewer where there are many draws.
    pub fn predictive_quadrature(&self) -> Vec<(f64, Var)> {
        self.quadrature(if self.mean().axes().contains(Axis::Draw) { NODES_A_DRAW } else { NODES_ALONE })
    }
}
