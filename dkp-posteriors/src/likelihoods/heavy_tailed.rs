//! Heavy-tailed noise whose size depends on the input.

use super::per_target;
use dkp_core::engine::Family;
use dkp_core::statrs::function::erf::erfc;
use dkp_core::{Context, Latent, Likelihood, LogTails, Outcome, Var};
use std::f64::consts::TAU;

/// The five-point Gauss–Hermite rule: each zₖ with its weight wₖ.
pub(super) const NODES: [(f64, f64); 5] = [
    (-2.856_970_013_872_805_6, 0.011_257_411_327_720_69),
    (-1.355_626_179_974_266, 0.222_075_922_005_612_64),
    (0.0, 8.0 / 15.0),
    (1.355_626_179_974_266, 0.222_075_922_005_612_64),
    (2.856_970_013_872_805_6, 0.011_257_411_327_720_69),
];

/// The share of rows that are outliers, and how many times the usual variance they have. Neither is learned, since
/// training rows with no outlier don't show that there are none.
const OUTLIERS: f64 = 0.002;
const OUTLIER_VARIANCE: f64 = 64.0;
pub(super) const COMPONENTS: usize = NODES.len() + 1;

dkp_core::settings! {
    /// y ~ Σₖ wₖ N(f, σ² exp(g + τ zₖ)): Gaussian noise whose log variance is a latent function g, plus a scatter τ
    /// from row to row, which makes the tails heavy. The zₖ are five Gauss–Hermite nodes, and a sixth component makes one row
    /// in 500 an outlier, with eight times the deviation.
    ///
    /// Each target has two latent functions: first come all the f, then all the g. σ² and τ are learned for each target.
    /// The fit is the bound ln Σₖ wₖ exp E\[ln Nₖ\], which needs no quadrature over f or g.
    pub struct HeavyTailed {
        /// Sets where σ² starts, for a target of variance one.
        variance: f64 = 0.05,
        /// Sets where τ starts.
        scatter: f64 = 0.8,
        /// Sets how many numbers the model fits to each input column as point estimates, such as lengthscales. With k of
        /// them in all, N training rows are fitted better than new ones will be, so predictive variances are multiplied
        /// by Akaike's (N + k) / (N − k), up to two. Training is not changed.
        fitted_per_input: f64 = 0.0,
    }
}

impl HeavyTailed {
    /// The distributions of f and of g + ln σ², and τ.
    fn split(&self, latent: &Latent, cx: &Context) -> (Latent, Latent, Var) {
        let each = self.fitted_per_input;
        cx.require(
            (0.0..f64::INFINITY).contains(&each),
            format_args!("`fitted_per_input` must be at least 0, not {each}"),
        );
        let (signal, log_noise) = super::signal_and_log_noise(latent, self.variance, cx);
        (signal, log_noise, per_target("scatter", self.scatter, cx))
    }

    fn widening(&self, cx: &Context) -> f64 {
        let (each, signature) = (self.fitted_per_input, cx.signature());
        let share = (each * signature.inputs() as f64 / signature.total_weight()).min(1.0 / 3.0);
        (1.0 + share) / (1.0 - share)
    }

    fn mixture(&self, latent: &Latent, widening: f64, cx: &Context) -> Outcome {
        let (signal, log_noise, scatter) = self.split(latent, cx);
        let spread = (log_noise.variance() + scatter.square()).sqrt();
        let parameters = [
            signal.mean(),
            signal.variance() * widening,
            log_noise.mean().exp() * widening,
            (spread * NODES[3].0).exp(),
            (spread * NODES[4].0).exp(),
        ];
        Outcome::new(ScaleMixture, parameters)
    }
}

#[typetag::serde(name = "heavy-tailed")]
impl Likelihood for HeavyTailed {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        self.expected_log_density(&Latent::new(f, Var::scalar(0.0)), y, cx)
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        self.mixture(&Latent::new(f, Var::scalar(0.0)), 1.0, cx)
    }

    fn latent_width(&self, targets: usize) -> usize {
        2 * targets
    }

    fn expected_log_density(&self, latent: &Latent, y: Var, cx: &Context) -> Var {
        let (signal, log_noise, scatter) = self.split(latent, cx);
        let error =
            ((y - signal.mean()).square() + signal.variance()) * (log_noise.variance() * 0.5 - log_noise.mean()).exp();
        let mixed = ln_mixture(scatter, |log_factor| (error * (-log_factor).exp() + log_factor) * -0.5);
        mixed - 0.5 * (log_noise.mean() + TAU.ln())
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (signal, log_noise, scatter) = self.split(&Latent::new(f, Var::scalar(0.0)), cx);
        let score = (y - signal.mean()) * (log_noise.mean() * -0.5).exp();
        let below = |score: Var| ln_mixture(scatter, |log_factor| (score * (log_factor * -0.5).exp()).normal_ln_cdf());
        Some(LogTails::new(below(score), below(-score)))
    }

    fn gives_lower_bound(&self) -> bool {
        true
    }

    fn predictive(&self, latent: &Latent, cx: &Context) -> Vec<(f64, Outcome)> {
        vec![(1.0, self.mixture(latent, self.widening(cx), cx))]
    }
}

/// [`ln_average`], where `term` takes the log of the factor on a component's variance.
fn ln_mixture(scatter: Var, term: impl Fn(Var) -> Var) -> Var {
    ln_average(|component| {
        term(NODES.get(component).map_or(Var::scalar(OUTLIER_VARIANCE.ln()), |&(node, _)| scatter * node))
    })
}

/// ln Σₖ wₖ exp `term`(k)
pub(super) fn ln_average(term: impl Fn(usize) -> Var) -> Var {
    let terms: [Var; COMPONENTS] = std::array::from_fn(|component| term(component) + weight(component).ln());
    let largest = terms.into_iter().fold(terms[0], Var::max).detach();
    terms.into_iter().map(|term| (term - largest).exp()).sum::<Var>().ln() + largest
}

pub(super) fn weight(component: usize) -> f64 {
    NODES.get(component).map_or(OUTLIERS, |(_, weight)| weight * (1.0 - OUTLIERS))
}

/// Σₖ wₖ N(mean, varianceₖ), where each variance is `base` plus a multiple of `noise`. Its parameters are those three, and
/// then the multiples at the two nodes above zero.
#[derive(Debug)]
struct ScaleMixture;

fn mean_and_variances(parameters: &[f64]) -> (f64, [f64; COMPONENTS]) {
    match *parameters {
        [mean, base, noise, near, far] if base + noise / far > 0.0 => {
            (mean, [1.0 / far, 1.0 / near, 1.0, near, far, OUTLIER_VARIANCE].map(|factor| base + noise * factor))
        }
        _ => (f64::NAN, [f64::NAN; COMPONENTS]),
    }
}

/// Σₖ wₖ `term`(valueₖ)
pub(super) fn average(values: [f64; COMPONENTS], term: impl Fn(f64) -> f64) -> f64 {
    values.into_iter().enumerate().map(|(component, value)| weight(component) * term(value)).sum()
}

/// ln Σₖ wₖ N(`gap`; 0, varianceₖ)
pub(super) fn ln_density(gap: f64, variances: [f64; COMPONENTS]) -> f64 {
    let exponent = |variance: f64| -0.5 * gap * gap / variance;
    let widest = exponent(variances.into_iter().fold(0.0, f64::max));
    // A gap whose square overflows has no density.
    let relative = |variance: f64| (exponent(variance) - widest).min(0.0).exp() / (TAU * variance).sqrt();
    widest + average(variances, relative).ln()
}

/// Σₖ wₖ Φ(`gap` / √varianceₖ)
pub(super) fn chance_below(gap: f64, variances: [f64; COMPONENTS]) -> f64 {
    average(variances, |variance| 0.5 * erfc(-gap / (2.0 * variance).sqrt()))
}

impl Family for ScaleMixture {
    fn moments(&self, parameters: &[f64]) -> (f64, f64) {
        let (mean, variances) = mean_and_variances(parameters);
        (mean, average(variances, |variance| variance))
    }

    fn cdf(&self, parameters: &[f64], y: f64) -> f64 {
        let (mean, variances) = mean_and_variances(parameters);
        chance_below(y - mean, variances)
    }

    fn log_density(&self, parameters: &[f64], y: f64) -> f64 {
        let (mean, variances) = mean_and_variances(parameters);
        ln_density(y - mean, variances)
    }

    fn normals(&self, parameters: &[f64], visit: &mut dyn FnMut(f64, f64, f64)) {
        let (mean, variances) = mean_and_variances(parameters);
        (0..COMPONENTS).for_each(|component| visit(weight(component), mean, variances[component].sqrt()));
    }
}
