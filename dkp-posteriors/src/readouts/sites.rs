//! The read-out that conditions on the training rows themselves.

use super::local_scale::LocalScale;
use crate::LogNormalPrior;
use dkp_core::engine::{Conditioning, Explanation, Observations, Solution, Solver};
use dkp_core::{Conditional, Context, Gram, Latent, Readout, Task, Var, limits};
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// The prior of each function's own multiple of the kernel, where there are several.
const AMPLITUDE_SPREAD: f64 = 1.5;
/// Each predicted row factorises a matrix of this size.
const MOST_NEAREST: usize = 1_000;

/// The posterior given the training rows, with nothing of its own to learn: in closed form for Gaussian noise, and through
/// a Gaussian site for each row under any other likelihood.
///
/// A training step maximises the marginal likelihood of its batch, so a step's cost does not grow with the table. The
/// fitted model keeps the training rows. A prediction conditions on all of them, or in a large table on a summary of all and on
/// those nearest to its row. Each function has precisions of its own, so a target that is often missing stays unsure.
///
/// It needs a model of nodes. That model's `inducing` rows serve only its hidden layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sites {
    most_rows: usize,
    nearest: usize,
    neighbours: usize,
    nearby: f64,
    summary_points: usize,
    most_values: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    local_scale: Vec<String>,
}

impl Default for Sites {
    fn default() -> Self {
        let Conditioning { most_rows, nearest, neighbours, nearby, most_values } = Conditioning::default();
        Self { most_rows, nearest, neighbours, nearby, summary_points: 512, most_values, local_scale: Vec::new() }
    }
}

impl Sites {
    /// The read-out with its default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the most rows of which a prediction conditions on all. The default is 3,000.
    #[must_use]
    pub fn most_rows(self, most_rows: usize) -> Self {
        Self { most_rows, ..self }
    }

    /// Sets how many of the nearest rows correct the summary of a larger table, in each prediction. A table of under 16 times
    /// `most_rows` takes up to twice as many. The default is 64.
    #[must_use]
    pub fn nearest(self, nearest: usize) -> Self {
        Self { nearest, ..self }
    }

    /// Sets the most input values that the model keeps, beyond which rows only stream through its summary. The default is 2²⁴.
    #[must_use]
    pub fn most_values(self, most_values: usize) -> Self {
        Self { most_values, ..self }
    }

    /// Sets the fewest neighbouring rows whose sites are fitted together in a larger table. The default is 1,200.
    #[must_use]
    pub fn neighbours(self, neighbours: usize) -> Self {
        Self { neighbours, ..self }
    }

    /// Sets the share of training steps whose batch is one row's neighbours, which show detail that a random batch is too
    /// sparse for. The default is one half.
    #[must_use]
    pub fn nearby(self, nearby: f64) -> Self {
        Self { nearby, ..self }
    }

    /// Sets the most made-up points in the summary, which serves a larger table, and a model that is without its rows. The default is 512.
    #[must_use]
    pub fn summary_points(self, summary_points: usize) -> Self {
        Self { summary_points, ..self }
    }

    /// Scales each prediction's spread by the leave-one-out errors of the rows that are like it in these nodes.
    ///
    /// It needs a likelihood such as [`Warped`](crate::Warped), whose second function takes the logarithm of the factor
    /// on the variance. The first node's parameters are fitted to that purpose, so it should serve no other.
    #[must_use]
    pub fn local_scale(self, nodes: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { local_scale: nodes.into_iter().map(|name| name.to_string()).collect(), ..self }
    }

    fn check(&self, cx: &Context) {
        cx.size("most_rows", self.most_rows, limits::INDUCING);
        cx.size("nearest", self.nearest, MOST_NEAREST);
        cx.size("neighbours", self.neighbours, self.most_rows.max(1));
        cx.require((0.0..=1.0).contains(&self.nearby), format_args!("`nearby` is a share, not {}", self.nearby));
    }

    /// The local scale of each target, if there is to be one.
    fn scales(&self, observations: &Observations, task: &Task, cx: &Context) -> Option<Vec<LocalScale>> {
        if self.local_scale.is_empty() {
            return None;
        }
        let targets = observations.roots.cols();
        let suits = observations.noise.is_some() && task.width() == 2 * targets;
        let message = "`local_scale` needs the `warped` likelihood, and no censored target; remove it";
        if !cx.require(suits, message) {
            return None;
        }
        let nodes = self.local_scale.len();
        Some((0..targets).map(|target| cx.scope(&format!("scale.{target}"), |cx| LocalScale::new(nodes, cx))).collect())
    }

    fn grams(&self, cx: &Context) -> Vec<Gram> {
        self.local_scale.iter().filter_map(|name| cx.node_gram(name)).collect()
    }
}

#[typetag::serde(name = "dkp.sites")]
impl Readout for Sites {
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        self.check(cx);
        let Some(observations) = task.observations() else { return on_every_row(kernel.kernel(), task, cx) };
        let Some(summary) = cx.row_summary() else {
            let posteriors = posteriors(kernel.kernel(), &observations, task, cx);
            let scales = self.scales(&observations, task, cx).into_iter().flatten().zip(&posteriors);
            let factors =
                scales.map(|(scale, posterior)| (posterior.moments().0, scale.at_rows(posterior, &self.grams(cx))));
            return widened(latents(&posteriors, cx), factors, task);
        };
        let multiples = self.multiples(summary.functions(), task, cx);
        let solve = |function: usize| summary.solve(kernel, function, multiples.columns(function..function + 1), cx);
        let posteriors = Vec::from_iter((0..summary.functions()).map(solve));
        let latent = |function: usize| cx.scope(&function.to_string(), |cx| posteriors[function].latent(cx));
        let functions = Vec::from_iter((0..posteriors.len()).map(latent));
        let Some((sampled, samples)) = cx.error_samples() else { return followed_by_zeros(functions, task) };
        let factor = |(target, scale): (usize, LocalScale)| {
            let (mean, variance) = posteriors[target].moments();
            let noise = sampled.of_function(target).noise_variance().mean();
            (mean, scale.by_samples(&samples, target, mean, variance + noise))
        };
        let scales = self.scales(&sampled, task, cx).into_iter().flatten();
        widened(functions, scales.enumerate().map(factor), task)
    }

    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        let size = kernel.kernel().size();
        let observed = task.observations().map_or(task.width(), |observations| observations.roots.cols());
        let nothing = Var::full((size, observed), 0.0);
        let observations = Observations { roots: nothing, whitened: nothing, noise: None, counts: None };
        followed_by_zeros(latents(&posteriors(kernel.kernel(), &observations, task, cx), cx), task)
    }

    fn solver(&self) -> Option<&dyn Solver> {
        Some(self)
    }
}

impl Solver for Sites {
    fn conditioning(&self) -> Conditioning {
        let Self { most_rows, nearest, neighbours, nearby, most_values, .. } = *self;
        Conditioning { most_rows, nearest, neighbours, nearby, most_values }
    }

    fn explain(&self, kernel: &Gram, observations: &Observations, task: &Task, cx: &Context) -> Explanation {
        let posteriors = posteriors(kernel, observations, task, cx);
        let others = posteriors[1..].iter().map(Solution::explanation);
        let mut explanation = others.fold(posteriors[0].explanation(), |earlier, next| earlier.beside(&next));
        let scales = self.scales(observations, task, cx).into_iter().flatten();
        let scale = scales
            .zip(&posteriors)
            .map(|(scale, posterior)| scale.left_out(posterior, &self.grams(cx)))
            .reduce(Var::beside);
        explanation.left_out = scale.map(|scale| {
            let signal = Latent::new(explanation.cavities.mean(), explanation.cavities.variance() * scale.square());
            signal.beside(&Latent::new(2.0 * scale.ln(), Var::scalar(0.0)))
        });
        explanation
    }

    fn nodes(&self) -> &[String] {
        &self.local_scale
    }

    fn summary_points(&self) -> usize {
        self.summary_points
    }

    fn multiples(&self, functions: usize, task: &Task, cx: &Context) -> Var {
        amplitudes(functions, task, cx).unwrap_or(Var::full((1, functions), 1.0))
    }
}

/// Each function's own multiple of the kernel, unless there is only one, or they are the functions of classes.
fn amplitudes(functions: usize, task: &Task, cx: &Context) -> Option<Var> {
    let prior = LogNormalPrior::new(1.0, AMPLITUDE_SPREAD);
    (functions > 1 && !task.is_symmetric(cx))
        .then(|| cx.parameter_with_prior("amplitudes", Var::full((1, functions), 1.0), &prior))
}

/// Each function's posterior.
fn posteriors(kernel: &Gram, observations: &Observations, task: &Task, cx: &Context) -> Vec<Solution> {
    let count = observations.roots.cols();
    let amplitudes = amplitudes(count, task, cx);
    let own = |function: usize| {
        amplitudes.map_or(*kernel, |all| kernel.map(|block| block * all.columns(function..function + 1)))
    };
    (0..count).map(|function| observations.solve(&own(function), function, cx)).collect()
}

/// Each function at the data rows, with noise of its own if they are drawn.
fn latents(posteriors: &[Solution], cx: &Context) -> Vec<Latent> {
    let of_function =
        |(function, posterior): (usize, &Solution)| cx.scope(&function.to_string(), |cx| posterior.latent(cx));
    posteriors.iter().enumerate().map(of_function).collect()
}

/// The `functions`, each spread about its mean by any factor that it has; and then the logarithms of those factors on the variance.
fn widened(mut functions: Vec<Latent>, factors: impl Iterator<Item = (Var, Var)>, task: &Task) -> Latent {
    let mut log_factors = vec![Var::scalar(0.0); task.width().saturating_sub(functions.len())];
    for (target, (mean, scale)) in factors.enumerate() {
        functions[target] = functions[target].rescaled(scale, mean * (1.0 - scale));
        log_factors[target] = 2.0 * scale.ln();
    }
    let certain = |value: Var| functions[0].rescaled(Var::scalar(0.0), value);
    let log_factors = Vec::from_iter(log_factors.into_iter().map(certain));
    side_by_side(functions.into_iter().chain(log_factors))
}

/// The observed functions, and then any others that the task has, which are certainly zero.
fn followed_by_zeros(functions: Vec<Latent>, task: &Task) -> Latent {
    let zero = functions[0].rescaled(Var::scalar(0.0), Var::scalar(0.0));
    side_by_side(functions.into_iter().chain(std::iter::repeat(zero)).take(task.width()))
}

fn side_by_side(functions: impl Iterator<Item = Latent>) -> Latent {
    let none = || Latent::new(Var::invalid("there is no function"), Var::scalar(0.0));
    functions.reduce(|earlier, next| earlier.beside(&next)).unwrap_or_else(none)
}

/// Inside another read-out it is given no block, and is the exact read-out of a model whose rows all induce.
fn on_every_row(kernel: &Gram, task: &Task, cx: &Context) -> Latent {
    let Some(noise) = task.noise_variance() else {
        let message = "inside another read-out, `sites` needs Gaussian noise; make it the output's own";
        return Latent::new(Var::invalid(message), Var::scalar(0.0));
    };
    let targets = cx.training_targets("targets");
    let roots = (1.0 / noise.sqrt()).broadcast(targets.shape());
    let observations = Observations { roots, whitened: roots * targets, noise: None, counts: None };
    let posteriors = posteriors(kernel, &observations, task, cx);
    let evidence: Var = posteriors.iter().map(|posterior| posterior.explanation().log_evidence).sum();
    let normaliser = 0.5 * targets.rows() as f64 * (noise * TAU).ln().sum();
    side_by_side(latents(&posteriors, cx).into_iter()).with_log_evidence(evidence - normaliser)
}
