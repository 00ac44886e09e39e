//! The model that the options describe, and what they change in an engine.

use super::engine_name::EngineName;
use super::options::FitOptions;
use crate::defaults::Defaults;
use crate::preset::{Family, Preset};
use dkp_auto::TableRecipe;
use dkp_auto::table::Slots;
use dkp_core::wording::Phrase;
use dkp_core::{Error, Likelihood, Model, Result, TargetKind, message};
use dkp_data::Columns;
use dkp_infer::{DkmObjective, Engine, Nuts};
use dkp_posteriors::Ordinal;

impl FitOptions {
    /// The default for tables with the slots that the options fill, unless they name another model.
    pub(crate) fn table_recipe(&self) -> Option<TableRecipe> {
        let names = [
            self.spec.is_some(),
            self.recipe.is_some(),
            self.model.is_some(),
            self.stages.is_some(),
            self.plain,
            self.full_rank,
        ];
        let (kernel, posterior) = (self.kernel.clone(), self.posterior.clone());
        let slots = Slots { kernel, inducing: self.inducing, width: self.width, posterior, hidden: None };
        (!names.contains(&true)).then(|| TableRecipe {
            depth: self.depth,
            likelihoods: Vec::from_iter(self.preset_likelihood()),
            slots,
        })
    }

    /// The spec or the preset, with `defaults` for whatever the options leave open.
    pub(crate) fn model_with(&self, defaults: &Defaults) -> Result<Model> {
        let family = self.family(defaults);
        self.model_from(if self.is_plain() { defaults.plain(family) } else { defaults.preset(family) })
    }

    /// Whether a preset takes the form of its paper. An exact method cannot afford the many parameters of the default's features.
    pub(crate) fn is_plain(&self) -> bool {
        self.plain || self.full_rank || self.samples_exactly()
    }

    pub(crate) fn family(&self, defaults: &Defaults) -> Family {
        self.model.unwrap_or(defaults.family())
    }

    /// The spec if there is one, and otherwise `preset` with the options that were given.
    pub(crate) fn model_from(&self, mut preset: Preset) -> Result<Model> {
        self.refuse_contradictions()?;
        if let Some(model) = &self.spec {
            return Ok(model.clone());
        }
        if let Some(depth) = self.depth {
            preset = preset.depth(depth);
        }
        if let Some(inducing) = self.inducing {
            preset = preset.inducing(inducing);
        }
        if let Some(stages) = self.stages {
            let family = preset.family();
            if family != Family::ConvDkm {
                let remedy = Phrase::GiveOneInducingCount;
                return Err(Error::setting(message!("the {family} preset has no stages; {remedy}")));
            }
            preset = preset.stages(stages);
        }
        if let Some(width) = self.width {
            preset = preset.width(width).strength(width as f64);
        }
        if let Some(strength) = self.strength {
            preset = preset.strength(strength);
        }
        if let Some(kernel) = &self.kernel {
            preset = preset.kernel(kernel.clone());
        }
        if let Some(posterior) = &self.posterior {
            preset = preset.posterior(posterior.clone());
        }
        if let Some(likelihood) = self.preset_likelihood() {
            preset = preset.likelihood(likelihood);
        }
        if self.skr {
            preset = preset.stochastic();
        }
        if self.full_rank {
            preset = preset.full_rank();
        }
        preset.build()
    }

    /// `engine`, with the options that were given. Only the final run, which comes with its `model`, takes members.
    pub(crate) fn adjust(&self, mut engine: Engine, model: Option<&Model>) -> Engine {
        if self.samples_exactly() {
            engine = self.chains.into_iter().fold(Nuts::new(), Nuts::chains).erased();
        }
        if self.engine == Some(EngineName::Dkm) && engine.inference.ascent_mut().is_some() {
            engine = engine.objective(DkmObjective::new());
        }
        if self.steps.is_some() || self.epochs.is_some() || self.time.is_some() {
            (engine.settings.steps, engine.settings.epochs, engine.settings.time) =
                (self.steps, self.epochs, self.time);
        }
        if let Some(rows) = self.batch {
            engine = engine.batch(rows);
        }
        if let Some(draws) = self.samples {
            engine = engine.samples(draws);
        }
        if let Some(rate) = self.learning_rate {
            engine = engine.learning_rate(rate);
        }
        for (path, rate) in &self.learning_rates {
            engine = engine.learning_rate_for(path, *rate);
        }
        if let Some(optimiser) = &self.optimiser {
            engine = engine.optimiser(optimiser.clone());
        }
        if let Some(objective) = &self.objective {
            engine = engine.objective(objective.clone());
        }
        if let Some(weight) = self.entropy_weight {
            engine = engine.entropy_weight(weight);
        }
        if let Some(seed) = self.seed {
            engine = engine.seed(seed);
        }
        if let Some(threads) = self.threads {
            engine = engine.threads(threads);
        }
        if let Some(ranks) = &self.ranks {
            engine = engine.ranks(ranks.clone());
        }
        if let Some(device) = self.device {
            engine = engine.device(device);
        }
        engine = self.precision.into_iter().fold(engine, Engine::precision).profile(self.profile);
        engine.settings.instructions = self.instructions;
        engine.settings.understudy = self.understudy.clone();
        let Some((count, model)) = self.members.zip(model) else { return engine };
        let mut ensemble = engine.members(count);
        // A model that conditions on its rows has no point estimate to make up for, and every member needs every row.
        ensemble.inference.calibrated &= model.conditioning().is_none();
        ensemble.erased()
    }

    /// The likelihood that the options give a preset, if any.
    pub(crate) fn preset_likelihood(&self) -> Option<Box<dyn Likelihood>> {
        if self.levels.is_empty() {
            return self.likelihood.clone();
        }
        self.likelihood.as_deref().unwrap_or(&Ordinal::new()).with_levels(&self.levels)
    }

    /// `columns`, with the target as a number or a class, whichever the likelihood wants.
    pub(crate) fn with_target_kind(&self, columns: Columns) -> Columns {
        let of_preset = self.preset_likelihood();
        let Some(likelihood) = self.spec.as_ref().map(Model::likelihood).or(of_preset.as_deref()) else {
            return columns;
        };
        match likelihood.ordered_levels() {
            Some(levels) => columns.levels(levels),
            None => columns.classes(matches!(likelihood.targets(), TargetKind::Binary | TargetKind::Class)),
        }
    }
}
