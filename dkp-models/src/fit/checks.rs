//! Options that contradict each other, and those that would have no effect.

use super::engine_name::EngineName;
use super::options::FitOptions;
use crate::defaults::Defaults;
use crate::preset::Family;
use dkp_core::wording::{Phrase, option};
use dkp_core::{BatchSource, Error, Message, Model, Result, limits, message};

impl FitOptions {
    pub(crate) fn refuse_contradictions(&self) -> Result<()> {
        if self.spec.is_some()
            && let Some(name) = self.first_preset_option()
        {
            return Err(contradiction("spec", name));
        }
        let other_model =
            self.first_preset_option().or(first_given([("spec", self.spec.is_some()), ("full_rank", self.full_rank)]));
        if let Some(name) = other_model.filter(|_| self.recipe.is_some()) {
            return Err(contradiction("recipe", name));
        }
        if self.procedure.is_some() && self.spec.is_none() {
            return Err(Error::setting(message!("{} needs its model; set {}", option("procedure"), option("spec"))));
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
        if self.chains.is_some() && !self.samples_exactly() {
            return Err(Error::setting(message!(
                "only the nuts engine has a use for {}; name it with {}, or leave that out",
                option("chains"),
                option("engine")
            )));
        }
        if self.objective.is_some() && self.engine == Some(EngineName::Dkm) {
            return Err(Error::setting(message!(
                "the dkm engine has no use for {}; leave it out",
                option("objective")
            )));
        }
        if self.resume && self.samples_exactly() {
            return Err(Error::setting(message!("the nuts engine has no use for {}; leave it out", option("resume"))));
        }
        if self.checkpoint.is_none() && self.resume {
            return Err(needs_checkpoint("resume"));
        }
        if self.checkpoint.is_none() && self.checkpoint_every.is_some() {
            return Err(needs_checkpoint("checkpoint_every"));
        }
        Ok(())
    }

    /// A refit has its model already.
    pub(super) fn refuse_model_options(&self) -> Result<()> {
        let others = [
            ("spec", self.spec.is_some()),
            ("full_rank", self.full_rank),
            ("recipe", self.recipe.is_some()),
            ("engine", self.engine.is_some()),
            ("members", self.members.is_some()),
        ];
        match self.first_preset_option().or(first_given(others)) {
            Some(name) => Err(Error::setting(message!("a refit keeps the earlier model; leave out {}", option(name)))),
            None => Ok(()),
        }
    }

    pub(super) fn samples_exactly(&self) -> bool {
        self.engine == Some(EngineName::Nuts)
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
    pub(super) fn unused(&self, schema: &dkp_core::Schema, defaults: &Defaults) -> Vec<Message> {
        let mut warnings = Vec::new();
        if self.spec.is_some() || self.recipe.is_some() {
            return warnings;
        }
        match self.table_recipe().filter(|_| schema.is_plain_table()).map(|recipe| recipe.objection()) {
            Some(Some(objection)) => warnings.push(message!("{objection}, so this fits the dwp preset")),
            Some(None) => {
                let of_hidden = [
                    ("inducing", self.inducing.is_some()),
                    ("width", self.width.is_some()),
                    ("posterior", self.posterior.is_some()),
                ];
                let of_machines = [("strength", self.strength.is_some()), ("skr", self.skr)];
                let unused = of_hidden
                    .into_iter()
                    .filter(|_| self.depth == Some(1))
                    .chain(of_machines)
                    .filter(|&(_, is_given)| is_given);
                return unused
                    .map(|(name, _)| message!("{} has no effect on this default model", option(name)))
                    .collect();
            }
            None => {}
        }
        if self.samples_exactly()
            && let Some(name) =
                first_given([("inducing", self.inducing.is_some()), ("posterior", self.posterior.is_some())])
        {
            warnings.push(message!("{} has no effect on NUTS, which samples the exact posterior", option(name)));
        }
        let family = self.family(defaults);
        if self.samples_exactly() && !self.plain {
            let plain = option("plain");
            warnings.push(message!("NUTS samples the {family} preset in its plain form; give {plain} to say so"));
        }
        let has_edges = schema.layout().has_edges();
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

/// A bound of the model's likelihood that a target of `data` lies beyond.
pub(super) fn passed_bound(model: &Model, data: &dyn BatchSource) -> Option<f64> {
    let ((lower, upper), targets) = (model.likelihood().range(), data.targets());
    let mut values = targets.iter().filter(|_| data.schema().classes().is_none());
    values.find_map(|&value| (value < lower).then_some(lower).or((value > upper).then_some(upper)))
}

pub(super) fn bound_warning(model: &Model, data: &dyn BatchSource) -> Option<Message> {
    let bound = passed_bound(model, data)?;
    Some(message!(
        "these rows pass the model's bound of {bound}, which no prediction will; change that in its likelihood"
    ))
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
