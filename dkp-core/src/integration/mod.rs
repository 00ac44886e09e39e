//! The distribution of a target when its latent function is uncertain: p(y) = ∫ p(y | f) N(f; μ, σ²) df.
//!
//! Fixed nodes fail where σ is far wider than the noise, because p(y | f) is then a spike that falls between them. So
//! the program only tabulates the outcome's parameters along f, and the host places the nodes anew for each y.

mod curve;
mod integrated;
mod nodes;

use crate::quadrature::even_nodes;
use crate::{Context, Latent, Outcome, Var};
use integrated::Integrated;

/// Class probabilities are smooth in f, so they take even nodes: this many on each side of the mean, this far apart.
const CLASS_NODES: i32 = 26;
const CLASS_SPACING: f64 = 0.25;

impl Latent {
    /// ∫ `outcome`(f) N(f; mean, variance) df, as [`Likelihood::predictive`](crate::Likelihood::predictive) returns it. It stays accurate where f is far
    /// less certain than the noise.
    ///
    /// Each column of the outcome may depend on that column of f alone, and its parameters must be smooth in f.
    pub fn integrate(&self, cx: &Context, outcome: impl Fn(Var) -> Outcome) -> Vec<(f64, Outcome)> {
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
        vec![(1.0, Outcome::new(Integrated::new(family, varies), parameters))]
    }
}
