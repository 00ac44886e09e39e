//! The distribution of a target when its latent function is uncertain: p(y) = ∫ p(y | f) N(f; μ, σ²) df.
//!
//! Fixed nodes fail where σ is far wider than the noise, because p(y | f) is then a spike that falls between them. So
//! the program only tabulates the outcome's parameters along f, and the host places the nodes anew for each y.

mod curve;
mod integrated;
mod nodes;

use crate::engine::{Mode, Signature};
use crate::quadrature::even_nodes;
use crate::{Context, Latent, Likelihood, Outcome, Var};
use dkp_tensor::{Axes, Recording};
use integrated::Integrated;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Class probabilities are smooth in f, so they take even nodes: this many on each side of the mean, this far apart.
const CLASS_NODES: i32 = 26;
const CLASS_SPACING: f64 = 0.25;

/// How a prediction integrates over f. A saved model keeps the rule that it was fitted with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Quadrature {
    /// A few Gauss–Hermite nodes.
    #[default]
    GaussHermite,
    /// Nodes that gather where the integrand changes.
    Adaptive,
}

impl Quadrature {
    /// The rule for a new model: the adaptive one, unless the likelihood's predictions need no quadrature.
    pub fn for_likelihood(likelihood: &dyn Likelihood, signature: &Signature) -> Self {
        let components = |rule| {
            let _recording = Recording::new();
            let cx = Context::new(signature.clone().with_quadrature(rule), Mode::Marginal);
            let shape = (1, likelihood.latent_width(signature.targets()).max(1));
            let latent = Latent::new(Var::input(shape, Axes::NONE), Var::input(shape, Axes::NONE));
            likelihood.predictive(&latent, &cx).len()
        };
        if components(Self::Adaptive) == components(Self::GaussHermite) { Self::GaussHermite } else { Self::Adaptive }
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Latent {
    /// ∫ `outcome`(f) N(f; mean, variance) df, as [`Likelihood::predictive`] returns it. It stays accurate where f is far
    /// less certain than the noise.
    ///
    /// Each column of the outcome may depend on that column of f alone, and its parameters must be smooth in f.
    pub fn integrate(&self, cx: &Context, outcome: impl Fn(Var) -> Outcome) -> Vec<(f64, Outcome)> {
        if cx.signature().quadrature() == Quadrature::GaussHermite {
            return self.predictive_quadrature().into_iter().map(|(weight, f)| (weight, outcome(f))).collect();
        }
        let deviation = self.variance().sqrt();
        let at = |score: f64| outcome(self.mean() + deviation * score);
        let Some(family) = at(0.0).family else {
            let nodes = self.at_scores(even_nodes(CLASS_NODES, CLASS_SPACING));
            return nodes.into_iter().map(|(weight, f)| (weight, outcome(f))).collect();
        };

        let table: Vec<Outcome> = curve::scores().map(at).collect();
        let arity = table[0].parameters.len();
        let is_uniform = table.iter().all(|outcome| outcome.parameters.len() == arity);
        if !cx.require(is_uniform, "its outcomes must be of one family") {
            return vec![(1.0, at(0.0))];
        }
        let mut parameters = Vec::new();
        let mut varies = Vec::new();
        for position in 0..arity {
            let mut values: Vec<Var> = table.iter().map(|outcome| outcome.parameters[position]).collect();
            if values.iter().all(|&value| value == values[0]) {
                values.truncate(1);
            }
            varies.push(values.len() > 1);
            parameters.extend(values);
        }
        vec![(1.0, Outcome { family: Some(Arc::new(Integrated::new(family, varies))), parameters })]
    }
}
