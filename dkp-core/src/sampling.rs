//! A model as a sampler sees it: every layer is drawn from its prior, and the noise of those draws is unknown.
//!
//! That noise becomes parameters with priors of their own, so the model's penalties add up to minus its log prior density.
//! Every training row is an inducing point, and the approximate posteriors play no part.

use crate::engine::{Mode, Role};
use crate::{Conditional, Constraint, Context, Latent, Readout, Shape, Task, Var};
use dkp_tensor::Axes;
use serde::{Deserialize, Serialize};
use std::f64::consts::TAU;

/// Which of a model's unknowns are sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampled {
    /// The parameters, the hidden layers and the output functions.
    All,
    /// All but the output functions, which Gaussian noise allows to be integrated out.
    AllButOutput,
}

impl Context {
    /// Whether the model's unknowns come from a sampler. An input must then make
    /// [every training row](Self::training_inputs) an inducing point.
    pub fn is_sampled(&self) -> bool {
        self.signature.sampled().is_some()
    }

    /// Records a draw from a prior. In a [sampled](Self::is_sampled) model, the noise that `record` takes from
    /// [`normal`](Self::normal) and [`gamma`](Self::gamma) is among the unknowns.
    ///
    /// A [`Hidden`](crate::Hidden) layer does this for its prior. Any other random layer must do it to be sampled.
    pub fn unknown<T>(&self, record: impl FnOnce(&Self) -> T) -> T {
        let outer = self.is_noise_unknown.replace(self.takes_draws());
        let result = record(self);
        self.is_noise_unknown.set(outer);
        result
    }

    /// Whether the layers are those of a sampler's draws, and not fresh ones from the prior.
    pub(crate) fn takes_draws(&self) -> bool {
        self.is_sampled() && !self.from_prior
    }

    /// Whether the density is being recorded, whose rows are the inducing points themselves.
    pub(crate) fn is_density(&self) -> bool {
        self.is_sampled() && self.mode == Mode::Train
    }

    /// Unknowns z with the prior N(0, 1).
    pub(crate) fn unknown_normal(&self, name: &str, shape: Shape) -> Var {
        let start = Var::normal(&self.path_to(name), shape, Axes::NONE);
        self.declare_noise(name, Constraint::Real, start, |raw| -0.5 * (raw.square() + TAU.ln()))
    }

    /// Unknowns x with the prior Gamma(α, 1), which are sampled as ln x.
    pub(crate) fn unknown_gamma(&self, name: &str, shape: Var) -> Var {
        let start = shape.gamma(&self.path_to(name), Axes::NONE);
        self.declare_noise(name, Constraint::Positive, start, |raw| shape * raw - raw.exp() - shape.ln_gamma())
    }

    /// The output functions, for which `readout` gives only the prior.
    pub(crate) fn sampled_output(&self, readout: &dyn Readout, kernel: &Conditional, task: &Task) -> Latent {
        if self.signature.sampled() == Some(Sampled::All) {
            return readout.prior(kernel, task, self);
        }
        // Equal expressions are one node, so this tells whether the read-out has a prior of its own.
        let (own, plain) = (readout.prior(kernel, task, self), kernel.prior_latent(task, self));
        let is_plain = own.mean() == plain.mean() && own.variance() == plain.variance();
        self.require(is_plain, "only functions with the output kernel can be integrated out");
        kernel.exact_latent(task, self)
    }

    fn declare_noise(&self, name: &str, constraint: Constraint, start: Var, log_prior: impl Fn(Var) -> Var) -> Var {
        let path = self.path_to(name);
        if let Some(known) = self.trace.borrow().parameters.iter().rfind(|known| known.path == path) {
            let message = format_args!("`{name}` names two different things; give each its own name");
            self.require(known.is_noise && known.shape == start.shape(), message);
            return known.value;
        }
        let Some(position) = self.store(&path, constraint, start, Role::Learned) else { return start };
        let (raw, value) = {
            let declared = &mut self.trace.borrow_mut().parameters[position];
            (declared.has_prior, declared.is_noise) = (true, true);
            (declared.raw, declared.value)
        };
        self.charge(-log_prior(raw).sum());
        value
    }
}
