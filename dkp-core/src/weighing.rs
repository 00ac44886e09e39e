//! Draws that are weighed against each other, as in an importance-weighted bound.
//!
//! The ELBO needs only the mean of each term, so it may charge a KL in closed form and draw each row by itself. A weight
//! needs log q − log p at the very draw that was made, and all rows drawn together.

use crate::engine::Trace;
use crate::{Context, Var};

impl Context {
    /// v = `mean` + `root` ε, with ε standard normal, for a component that has charged KL(N(`mean`, `root` `root`ᵀ) ‖ N(0, I))
    /// for each column of v.
    ///
    /// Where draws are weighed, this charges the rest of log q(v) − log p(v). So draw with it, and not with
    /// [`normal`](Self::normal), whenever a KL is in closed form.
    pub fn gaussian_draw(&self, name: &str, mean: Var, root: Var) -> Var {
        let noise = self.normal(name, (root.cols(), mean.cols()));
        let draw = mean + root.dot(noise);
        if self.weighs_draws {
            // The log determinant is in both, and cancels.
            let spread = (root.square().sum() - root.cols() as f64) * mean.cols() as f64;
            self.penalise(0.5 * (draw.square().sum() - noise.square().sum() - mean.square().sum() - spread));
        }
        draw
    }

    /// Makes the penalties those of the draw itself, and draws all rows together.
    pub fn weighing_draws(self, weighs_draws: bool) -> Self {
        Self { weighs_draws, ..self }
    }

    /// Records the model once more in the same recording, with the parameters of `first` and the noise numbered `index`.
    pub fn repeating(self, first: &Trace, index: usize) -> Self {
        Self { repeat: Some(Repeat { raw_values: first.raw_values(), index }), ..self }
    }

    /// The name of the stream of the noise `name`.
    pub(crate) fn noise_name(&self, name: &str) -> String {
        let path = self.path_to(name);
        match &self.repeat {
            Some(repeat) => format!("{path}#{}", repeat.index),
            None => path,
        }
    }
}

/// What a further recording of a model takes from its first.
#[derive(Debug)]
pub(crate) struct Repeat {
    pub raw_values: Vec<Var>,
    index: usize,
}
