//! How targets depend on the latent function.

use crate::quadrature::even_nodes;
use crate::{Context, Latent, LogTails, Outcome, Var};
use dyn_clone::DynClone;
use serde::{Deserialize, Serialize};
use std::fmt::Debug;

/// Quadrature nodes in training.
const TRAINING_NODES: usize = 12;
/// Sites follow the curvature of the expectation, which so few nodes get wrong beside a kink or a narrow peak. Unless that
/// curvature is steady, they take this many even nodes on each side of the mean, this far apart.
const SITE_NODES: i32 = 20;
const SITE_SPACING: f64 = 0.25;
/// Antithetic pairs for each draw, in training and in prediction.
const TRAINING_PAIRS: usize = 1;
const PAIRS_A_DRAW: usize = 4;
/// The pairs where the read-out conditions on rows, since its model may have only one draw.
const PAIRS_ALONE: usize = 32;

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
    /// Numbers above zero, divided by their geometric mean on the training rows.
    Positive,
    /// Zero, which has a probability of its own, or else a number as for `Positive`.
    NonNegative,
    /// Numbers strictly between zero and one, as they are.
    Proportion,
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
        let points = training_points(self, latent, cx);
        cx.map_repeats(points, |(weight, f)| self.log_density(f, y, cx) * weight).into_iter().sum()
    }

    /// Whether [`expected_log_density`](Self::expected_log_density) is only a lower bound, which keeps the ELBO one.
    fn gives_lower_bound(&self) -> bool {
        false
    }

    /// The distribution of y under the latent Gaussians, as a mixture of outcomes of one family with weights that
    /// sum to one.
    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        if is_elementwise(self, cx) {
            return latent.integrate(cx, |f| self.outcome(f, cx));
        }
        let pairs = if cx.conditions_on_rows() { PAIRS_ALONE } else { PAIRS_A_DRAW };
        latent.samples(pairs, cx).into_iter().map(|(weight, f)| (weight, self.outcome(f, cx))).collect()
    }

    /// ln P(Y ≤ y | f) and ln P(Y > y | f), which censored targets need. By default there are none, and such targets
    /// are refused.
    fn log_tails(&self, _f: Var, _y: Var, _cx: &Context) -> Option<LogTails> {
        None
    }

    /// If the classes have an order, their names from the lowest, which is then the order of the columns of y. An empty
    /// list asks for classes that are numbers, in their own order.
    fn ordered_levels(&self) -> Option<&[String]> {
        None
    }

    /// The same likelihood for classes with these names, from the lowest, if its classes have an order but no names yet.
    fn with_levels(&self, _levels: &[String]) -> Option<Box<dyn Likelihood>> {
        None
    }

    /// The variance (1×C) if y = f + Gaussian noise that is the same in every row, which an exact read-out needs.
    fn noise_variance(&self, _cx: &Context) -> Option<Var> {
        None
    }

    /// z and σ², if some function z of y is the first function of each target plus Gaussian noise of variance σ². The
    /// `sites` read-out then has a closed form.
    fn as_gaussian(&self, y: Var, cx: &Context) -> Option<(Var, Var)> {
        self.noise_variance(cx).map(|noise| (y, noise))
    }

    /// ln E\[p(y | f)\] under the latent Gaussians, if there is a good formula for it. The `sites` read-out then uses
    /// expectation propagation, which needs no quadrature.
    fn log_predictive(&self, _latent: &Latent, _y: Var, _cx: &Context) -> Option<Var> {
        None
    }

    /// Whether the curvature of log p(y | f) in f changes gradually enough for plain Newton steps, as a Poisson's does and a
    /// Laplace's does not. The `sites` read-out then leaves out its safeguards, which makes it about twice as fast.
    fn has_steady_curvature(&self) -> bool {
        false
    }

    /// The moments of E\[y | f\], a column for each target, if that is not f itself. A model with the `sites` read-out
    /// reports it as its latent function, so that the signal is in the target's units whatever the link.
    fn signal(&self, _latent: &Latent, _cx: &Context) -> Option<Latent> {
        None
    }

    /// Whether f is on the scale of the target, or of its link, and on none that the likelihood has standardised by itself.
    fn keeps_units(&self) -> bool {
        true
    }

    /// The least and the greatest value of a real target, in its own units. No mean or quantile lies beyond them.
    fn range(&self) -> (f64, f64) {
        (f64::NEG_INFINITY, f64::INFINITY)
    }
}

crate::boxed_component!(Likelihood);

fn is_elementwise(likelihood: &(impl Likelihood + ?Sized), cx: &Context) -> bool {
    let targets = cx.signature().targets();
    let width = likelihood.latent_width(targets);
    if likelihood.targets() == TargetKind::Class {
        return width == 1 && likelihood.ordered_levels().is_some();
    }
    width == targets
}

/// The weighted values of f over which training takes an expectation.
pub(crate) fn training_points(
    likelihood: &(impl Likelihood + ?Sized),
    latent: &Latent,
    cx: &Context,
) -> Vec<(f64, Var)> {
    let needs_detail = cx.conditions_on_rows() && !likelihood.has_steady_curvature();
    match (is_elementwise(likelihood, cx), needs_detail) {
        (true, false) => latent.quadrature(TRAINING_NODES),
        (true, true) => latent.at_scores(even_nodes(SITE_NODES, SITE_SPACING)),
        (false, false) => latent.samples(TRAINING_PAIRS, cx),
        (false, true) => latent.samples(SITE_NODES as usize, cx),
    }
}
