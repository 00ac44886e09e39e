//! Options that contradict each other, and those that would have no effect.

use crate::prelude::*;
use dkp_core::wording::{Phrase, option};
use dkp_core::{Message, Result, limits, message};

impl FitOptions {
    pub(crate) fn refuse_contradictions(&self) -> Result<()> {
        if self.spec.is_some()
            && let Some(name) = self.first_preset_option()
        {
            return Err(contradiction("spec", name));
        }
        if !self.levels.is_empty() && self.preset_likelihood().is_none() {
            return Err(Error::setting(message!(
                "{} goes only with an `ordinal` likelihood that has no levels of its own; leave out one",
                option("levels")
            )));
        }
        if self.depth.is_some_and(|depth| depth > limits::LAYERS) {
            return Err(Error::Model(format!("a model has at most {} layers", limits::LAYERS)));
        }
        if self.inducing.is_some() && self.stages.is_some() {
            return Err(contradiction("inducing", "stages"));
        }
        if self.full_rank && self.inducing.is_some() {
            return Err(contradiction("full_rank", "inducing"));
        }
        self.refuse_other_engines_options()?;
        if self.checkpoint.is_none() && self.resume {
            return Err(needs_checkpoint("resume"));
        }
        if self.checkpoint.is_none() && self.checkpoint_every.is_some() {
            return Err(needs_checkpoint("checkpoint_every"));
        }
        Ok(())
    }

    fn refuse_other_engines_options(&self) -> Result<()> {
        let (engine, name) = match self.engine {
            Some(Inference::Nuts) => {
                let of_optimisers = first_given([
                    ("objective", self.objective.is_some()),
                    ("optimiser", self.optimiser.is_some()),
                    ("learning_rate", self.learning_rate.is_some() || !self.learning_rates.is_empty()),
                    ("batch", self.batch.is_some()),
                    ("samples", self.samples.is_some()),
                    ("entropy_weight", self.entropy_weight.is_some()),
                    ("members", self.members.is_some()),
                    ("resume", self.resume),
                ]);
                ("nuts", of_optimisers)
            }
            Some(Inference::Dkm) => {
                ("dkm", first_given([("chains", self.chains.is_some()), ("objective", self.objective.is_some())]))
            }
            Some(Inference::Vi) | None => ("vi", first_given([("chains", self.chains.is_some())])),
        };
        match name {
            Some(name) => {
                Err(Error::setting(message!("the {engine} engine has no use for {}; leave it out", option(name))))
            }
            None => Ok(()),
        }
    }

    /// A refit has its model already.
    pub(super) fn refuse_model_options(&self) -> Result<()> {
        let others = [
            ("spec", self.spec.is_some()),
            ("full_rank", self.full_rank),
            ("engine", self.engine.is_some()),
            ("members", self.members.is_some()),
        ];
        match self.first_preset_option().or(first_given(others)) {
            Some(name) => Err(Error::setting(message!("a refit keeps the earlier model; leave out {}", option(name)))),
            None => Ok(()),
        }
    }

    fn first_preset_option(&self) -> Option<&'static str> {
        first_given([
            ("model", self.model.is_some()),
            ("depth", self.depth.is_some()),
            ("inducing", self.inducing.is_some()),
            ("stages", self.stages.is_some()),
            ("width", self.width.is_some()),
            ("strength", self.strength.is_some()),
            ("kernel", self.kernel.is_some()),
            ("likelihood", self.likelihood.is_some()),
            ("levels", !self.levels.is_empty()),
            ("posterior", self.posterior.is_some()),
            ("skr", self.skr),
            ("plain", self.plain),
        ])
    }

    /// A line for each option, or part of the data, that the preset has no use for.
    pub(super) fn unused(&self, defaults: &Defaults) -> Vec<Message> {
        let mut warnings = Vec::new();
        if self.spec.is_some() {
            return warnings;
        }
        if self.samples_exactly()
            && let Some(name) =
                first_given([("inducing", self.inducing.is_some()), ("posterior", self.posterior.is_some())])
        {
            warnings.push(message!("{} has no effect on NUTS, which samples the exact posterior", option(name)));
        }
        let family = self.family(defaults);
        let has_edges = defaults.family() == Family::GraphDkm;
        if family == Family::GraphDkm && !has_edges {
            let condition = Phrase::WithNoEdges;
            warnings.push(message!("{condition}, the graph-dkm preset takes every row as a node with no neighbours"));
        }
        if family != Family::GraphDkm && has_edges {
            warnings.push(message!("the {family} preset makes no use of {}", Phrase::TheEdges));
        }

        let is_machine = matches!(family, Family::Dkm | Family::ConvDkm | Family::GraphDkm | Family::TransformerDkm);
        let has_width = is_machine || matches!(family, Family::Dwp | Family::Dgp);
        let has_posterior = !matches!(family, Family::Gp | Family::Nngp | Family::Dgp);
        let options = [
            ("depth", family == Family::Gp && self.depth.is_some_and(|depth| depth != 1)),
            ("width", self.width.is_some() && !has_width),
            ("strength", self.strength.is_some() && !is_machine),
            ("skr", self.skr && !is_machine),
            ("posterior", self.posterior.is_some() && !has_posterior),
        ];
        for (name, is_unused) in options {
            if is_unused {
                warnings.push(message!("{} has no effect on the {family} preset", option(name)));
            }
        }
        warnings
    }
}

fn first_given<const N: usize>(options: [(&'static str, bool); N]) -> Option<&'static str> {
    options.into_iter().find(|&(_, is_given)| is_given).map(|(name, _)| name)
}

fn contradiction(first: &str, second: &str) -> Error {
    Error::setting(message!("{} cannot be used with {}; leave out one", option(first), option(second)))
}

fn needs_checkpoint(name: &str) -> Error {
    Error::setting(message!("{} needs a file; set {}", option(name), option("checkpoint")))
}
