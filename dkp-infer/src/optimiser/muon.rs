//! Muon (Jordan et al., 2024), which steps along the orthogonal part of a matrix's momentum.

use super::adam::Adam;
use super::rule::{Optimiser, OptimiserStep};
use dkp_core::{Error, Result, Var};
use serde::{Deserialize, Serialize};

/// The odd polynomial a x + b x³ + c x⁵ takes every singular value from 0.003 to 1 near 1, in this many rounds.
const POLYNOMIAL: [f64; 3] = [3.4445, -4.775, 2.0315];
const ROUNDS: usize = 5;
/// The least size by which a matrix is divided. A gradient that is zero but for rounding must not become a whole step.
const LEAST_SIZE: f64 = 1e-5;

/// θ ← (1 − η λ) θ + η s √n U Vᵀ, where U Σ Vᵀ = g + μ m, m ← g + μ m is the momentum, and n is the matrix's longer side.
///
/// U Vᵀ = (M Mᵀ)^(−¼) M (Mᵀ M)^(−¼) is the gradient M preconditioned on both sides, so a matrix learns its weak directions as
/// quickly as its strong ones. Only the [named](Self::matrices) parameters take such steps, and the others take [`Adam`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Muon {
    matrices: Vec<String>,
    momentum: f64,
    scale: f64,
    decay: f64,
    others: Adam,
}

impl Default for Muon {
    fn default() -> Self {
        Self { matrices: vec!["taps".into()], momentum: 0.9, scale: 0.4, decay: 0.0, others: Adam::new() }
    }
}

impl Muon {
    /// Muon for the `taps` of convolutions, with μ = 0.9, s = 0.4 and λ = 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which parameters it moves: those whose path has one of these names as a part.
    #[must_use]
    pub fn matrices(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { matrices: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets μ.
    #[must_use]
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Sets s, the root mean square of a step's entries as a multiple of the learning rate.
    #[must_use]
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Sets λ, the weight decay. Before a normalisation it changes no function, and keeps growing matrices from slowing their own steps.
    #[must_use]
    pub fn decay(self, decay: f64) -> Self {
        Self { decay, ..self }
    }

    /// Sets the optimiser of all other parameters.
    #[must_use]
    pub fn others(self, others: Adam) -> Self {
        Self { others, ..self }
    }
}

#[typetag::serde(name = "dkp.muon")]
impl Optimiser for Muon {
    fn update(&self, value: Var, gradient: Var, step: &OptimiserStep<'_>) -> Var {
        if !step.path().split('.').any(|part| self.matrices.iter().any(|name| name == part)) {
            return self.others.update(value, gradient, step);
        }
        let velocity = step.state("velocity", value.shape());
        let new_velocity = gradient + velocity * self.momentum;
        velocity.replace_with(new_velocity);

        let direction = orthogonal_part(gradient + new_velocity * self.momentum);
        let length = self.scale * (value.rows().max(value.cols()) as f64).sqrt();
        value + (direction * length - value * self.decay) * step.learning_rate()
    }

    fn validate(&self) -> Result<()> {
        let is_finite = |value: f64| (0.0..f64::INFINITY).contains(&value);
        if !((0.0..1.0).contains(&self.momentum) && is_finite(self.scale) && self.scale > 0.0 && is_finite(self.decay))
        {
            let rule = "Muon needs a `momentum` from 0 to below 1, a positive `scale`, and a `decay` of at least 0";
            return Err(Error::Setting(rule.into()));
        }
        self.others.validate()
    }
}

/// About U Vᵀ, for the `matrix` U Σ Vᵀ, by the iteration of Newton and Schulz.
fn orthogonal_part(matrix: Var) -> Var {
    let [a, b, c] = POLYNOMIAL;
    let round = |x: Var| {
        // The square is taken on the shorter side.
        let is_tall = x.rows() > x.cols();
        let square = if is_tall { x.t().dot(x) } else { x.dot(x.t()) };
        let factor = square * b + square.dot(square) * c;
        x * a + if is_tall { x.dot(factor) } else { factor.dot(x) }
    };
    (0..ROUNDS).fold(matrix / (matrix.square().sum() + LEAST_SIZE.powi(2)).sqrt(), |x, _| round(x))
}

#[cfg(test)]
mod tests {
    use super::*;
    use dkp_core::Mode;
    use dkp_core::conformance::evaluate;

    #[test]
    fn a_small_gradient_gives_a_whole_step_and_a_rounding_error_gives_none() {
        let step =
            |size: f64| evaluate(Mode::Train, 1, |_| vec![orthogonal_part(Var::scalar(size))]).unwrap()[0][[0, 0, 0]];
        assert!((0.65..1.25).contains(&step(1e-6)) && step(1e-15) < 1e-7);
    }
}
