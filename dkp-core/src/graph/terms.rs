//! One term of a sum of Gram matrices, as a function of its own.
//!
//! Under a linear output kernel, G = Σₖ Gₖ makes f = Σₖ fₖ. The term fₖ has the covariance Kₖ with itself and with the
//! inducing values of f, whose own covariance is the whole K. So any read-out predicts fₖ if it is given K between the
//! inducing rows, and Kₖ in the other blocks.

use crate::wording::did_you_mean;
use crate::{Context, Error, Gram, Latent, Model, Result, Var};

impl Model {
    /// The nodes that reach the output through sums alone, so that each can be predicted as a component of f.
    pub fn components(&self) -> Vec<&str> {
        self.terms().into_iter().map(|(name, _)| name).collect()
    }

    /// The place of `name` among the [components](Self::components), or why it is not one.
    pub fn find_component(&self, name: &str) -> Result<usize> {
        let components = self.components();
        let fault = match components.iter().position(|component| *component == name) {
            _ if !self.is_graph() => "this model is a chain, which has no components; write it as nodes".to_owned(),
            Some(place) if self.output.kernel.is_linear() => return Ok(place),
            Some(_) => {
                "f is a sum of components only if the output kernel is `linear`; give each term its own kernel, \
                        in a `fixed` node"
                    .to_owned()
            }
            None => {
                let hint = did_you_mean(name, components.iter().copied());
                format!("`{name}` is not a term of the output's sum{hint}; choose from `{}`", components.join("`, `"))
            }
        };
        Err(Error::Setting(fault))
    }

    /// Records the component at `place` among the [components](Self::components), for each target's own function. Past the last of
    /// them it is zero.
    pub fn component_latent(&self, place: usize, batch: Var, cx: &Context) -> Latent {
        let whole = self.last_gram(batch, cx);
        let term = self.terms().get(place).and_then(|&(name, copies)| Some((cx.gram_at(name)?, copies)));
        let Some((term, copies)) = term else {
            let whole = self.read_out(whole, &whole, batch, cx);
            let functions = whole.mean().cols().min(cx.signature().targets());
            return whole.rescaled(Var::scalar(0.0), Var::scalar(0.0)).columns(0..functions);
        };
        let read_out = |weight: f64| {
            let term = term.map(|block| block * weight);
            let mixed = Gram::new(whole.ii(), term.ti(), term.tt()).with_joint(term.joint());
            self.read_out(whole, &mixed.with_layout(whole.layout()), batch, cx)
        };
        // What is left with no term at all, such as a read-out's level, belongs to none of them.
        let corrections = cx.corrections.take();
        let rest = read_out(0.0);
        cx.corrections.set(corrections);
        let latent = read_out(copies);
        let functions = latent.mean().cols().min(cx.signature().targets());
        Latent::new(latent.mean() - rest.mean(), latent.variance()).columns(0..functions)
    }

    /// Each component, with the number of times that it is added.
    pub(super) fn terms(&self) -> Vec<(&str, f64)> {
        let steps = self.steps().unwrap_or_default();
        let mut copies =
            Vec::from_iter(steps.iter().map(|step| f64::from(self.output.from.contains(&step.entry.name))));
        for (place, step) in steps.iter().enumerate().rev() {
            if step.entry.node().is_some_and(|node| node.is_sum()) {
                for &source in &step.sources {
                    copies[source] += copies[place];
                }
            }
        }
        let names = steps.iter().map(|step| step.entry.name.as_str());
        names.zip(copies).filter(|&(_, copies)| copies > 0.0).collect()
    }
}
