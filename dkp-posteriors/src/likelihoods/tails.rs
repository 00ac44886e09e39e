//! The log tails of the gamma and beta distributions, with gradients in all their arguments.
//!
//! On the scale of ln x or of logit x, each density is log-concave. So the tail that lies beyond x, seen from the mode,
//! is the integral of a function that only falls. A double exponential rule finds its logarithm however small it is, and
//! the other tail is one minus that.

use dkp_core::{LogTails, Var};

/// The rule's nodes are exp(t − exp(−t)), at this many values of t, which start here and are this far apart.
const NODES: usize = 40;
const FIRST: f64 = -2.6;
const STEP: f64 = 0.2;
/// Beyond this ln x a gamma density is nothing, and exp(ln x) is still finite in single precision.
const LARGEST_LOG: f64 = 60.0;
/// The log of the tail beyond x is kept this far below zero, so that the other tail has a logarithm.
const LEAST_GAP: f64 = 1e-6;

/// Those of Gamma(`shape`, 1), at the x with this logarithm. Each argument is a column or a scalar.
pub(super) fn gamma(shape: Var, log_x: Var) -> LogTails {
    let log_x = log_x.min(LARGEST_LOG);
    let x = log_x.exp();
    let log_density = |place: Var| shape * place - place.min(LARGEST_LOG + 1.0).exp();
    tails(log_x, log_density, shape.ln_gamma(), shape - x, x)
}

/// Those of Beta(`a`, `b`), at the x with this logit. Each argument is a column or a scalar.
pub(super) fn beta(a: Var, b: Var, logit: Var) -> LogTails {
    let x = logit.sigmoid();
    let complement = (-logit).sigmoid();
    let log_density = |place: Var| a * place - (a + b) * place.softplus();
    let log_normaliser = a.ln_gamma() + b.ln_gamma() - (a + b).ln_gamma();
    tails(logit, log_density, log_normaliser, a * complement - b * x, (a + b) * x * complement)
}

/// The tails at `place` of the density exp(`log_density` − `log_normaliser`), whose logarithm has this `slope` there, and
/// minus this `curvature`.
fn tails(place: Var, log_density: impl Fn(Var) -> Var, log_normaliser: Var, slope: Var, curvature: Var) -> LogTails {
    // The integral does not depend on the length over which the nodes are spread, so neither does its gradient.
    let length = (1.0 / (slope.abs() + curvature.sqrt())).detach();
    let is_below_mode = slope.detach();
    let outwards = is_below_mode.select(-length, length);

    let t = |node: usize| FIRST + STEP * node as f64;
    let log_distance = |node: usize| t(node) - (-t(node)).exp();
    let distances = Var::from_fn((1, NODES), |_, node| log_distance(node).exp());
    let log_weights = Var::from_fn((1, NODES), |_, node| log_distance(node) + (STEP * (1.0 + (-t(node)).exp())).ln());

    let log_integral = (log_density(place + outwards * distances) + log_weights).row_ln_sum_exp() + length.ln();
    let outer = (log_integral - log_normaliser).min(-LEAST_GAP);
    let inner = (-outer.exp_m1()).ln();
    LogTails::new(is_below_mode.select(outer, inner), is_below_mode.select(inner, outer))
}
