//! Likelihoods. Real targets are standardised, so their noise settings are in those units.

mod bernoulli;
mod beta;
mod categorical;
mod formula;
mod gamma;
mod gaussian;
mod heavy_tailed;
mod heteroscedastic;
mod hurdle;
mod indicator;
mod log_normal;
mod negative_binomial;
mod ordinal;
mod poisson;
mod student_t;
mod tails;
mod warped;

pub use bernoulli::Bernoulli;
pub use beta::Beta;
pub use categorical::Categorical;
pub use gamma::Gamma;
pub use gaussian::Gaussian;
pub use heavy_tailed::HeavyTailed;
pub use heteroscedastic::Heteroscedastic;
pub use hurdle::Hurdle;
pub use indicator::Indicator;
pub use log_normal::LogNormal;
pub use negative_binomial::NegativeBinomial;
pub use ordinal::Ordinal;
pub use poisson::Poisson;
pub use student_t::StudentT;
pub use warped::Warped;

use dkp_core::{Constraint, Context, Latent, Var};

/// The rows from which a likelihood's own parameters take their starts.
const START_ROWS: usize = 256;

/// The weights w and the rates s with which sigmoid(x) is Σ w Φ(s x) to within 5e-5 (Monahan and Stefanski, 1992).
const PROBITS: [(f64, f64); 3] = [
    (0.252_201_578_098, 0.907_930_837_450),
    (0.585_225_059_236, 0.577_787_276_140),
    (0.162_573_362_666, 0.364_037_729_480),
];

/// ln E\[sigmoid f\], for f with this mean and variance.
fn ln_mean_sigmoid(mean: Var, variance: Var) -> Var {
    let term = |(weight, rate): (f64, f64)| (mean / (variance + rate.powi(-2)).sqrt()).normal_ln_cdf() + weight.ln();
    let [steep, middle, gentle] = PROBITS.map(term);
    // The gentlest term has the longest tail, so no other is much larger.
    gentle + (1.0 + (steep - gentle).exp() + (middle - gentle).exp()).ln()
}

/// The moments of a function of each column of f, by quadrature on `nodes` nodes.
fn moments_of(latent: &Latent, nodes: usize, function: impl Fn(Var) -> Var) -> Latent {
    let values = Vec::from_iter(latent.quadrature(nodes).into_iter().map(|(weight, f)| (weight, function(f))));
    let mean: Var = values.iter().map(|&(weight, value)| value * weight).sum();
    latent.with_moments(mean, values.iter().map(|&(weight, value)| (value - mean).square() * weight).sum())
}

/// The moments of exp(f + `offset`).
fn exponential_moments(latent: &Latent, offset: Var) -> Latent {
    let mean = (latent.mean() + offset + 0.5 * latent.variance()).exp();
    latent.with_moments(mean, mean.square() * latent.variance().exp_m1())
}

/// The targets of those rows.
fn start_targets(cx: &Context) -> Var {
    cx.start_targets(cx.signature().rows().clamp(1, START_ROWS))
}

fn column_means(values: Var) -> Var {
    values.column_sums() / values.rows() as f64
}

/// ln y, or zero where y is: a hurdle's zeros, and the places that stand for no row.
fn ln_or_zero(y: Var) -> Var {
    y.select(y, 1.0).ln()
}

/// A learned row with a positive entry for each target.
fn per_target(name: &str, start: f64, cx: &Context) -> Var {
    let start = cx.positive_setting(name, start);
    cx.parameter(name, Constraint::Positive, Var::full((1, cx.signature().targets()), start))
}

/// The squares of the rows' known error bars, in the model's units.
fn error_variances(cx: &Context) -> Var {
    let Some(error_bars) = cx.side() else { return Var::scalar(0.0) };
    let (columns, targets) = (error_bars.cols(), cx.signature().targets());
    cx.require(columns == 1 || columns == targets, format_args!("{columns} error bars don't suit {targets} target(s)"));
    (error_bars / cx.target_scale()).square()
}

/// The distributions of f and of g + ln σ², where all the f come first and σ² is learned from the start `variance`.
fn signal_and_log_noise(latent: &Latent, variance: f64, cx: &Context) -> (Latent, Latent) {
    let targets = cx.signature().targets();
    let noise = latent.columns(targets..2 * targets);
    cx.set_target_units("variance", 2);
    let log_variance = noise.mean() + per_target("variance", variance, cx).ln();
    (latent.columns(0..targets), Latent::new(log_variance, noise.variance()))
}
