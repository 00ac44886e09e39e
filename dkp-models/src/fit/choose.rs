//! The model and the engine that the options choose.

use crate::copies::Copies;
use crate::hold_out;
use crate::prelude::*;
use crate::search::{Search, Stage, suits_the_default};
use dkp_core::wording::{Phrase, option};
use dkp_core::{Message, Result, message};

/// Members are calibrated on the first of this many folds, where rows have groups or an order.
const CALIBRATION_FOLDS: usize = 5;

impl FitOptions {
    /// The model that a fit to `data` would train. For the default of a table, it is the one that stands in until trials
    /// have chosen the likelihood, the cycles and the depth.
    pub fn model_for(&self, data: &dyn BatchSource) -> Result<Model> {
        self.refuse_contradictions()?;
        match Search::new(self, data) {
            Some(search) => search.first_model(),
            None => self.model_with(&Defaults::new(data)),
        }
    }

    /// Whether no option names a spec, a preset, or a part that only presets have.
    pub(crate) fn leaves_the_model_open(&self) -> bool {
        let parts = [self.inducing.is_some(), self.stages.is_some(), self.kernel.is_some(), self.posterior.is_some()];
        let settings = [self.strength.is_some(), self.entropy_weight.is_some(), !self.learning_rates.is_empty()];
        let names = [self.spec.is_some(), self.model.is_some(), self.plain, self.full_rank, self.skr];
        let engines = [
            self.engine.is_some_and(|engine| engine != Inference::Vi),
            self.objective.is_some(),
            self.members.is_some(),
            self.ranks.is_some(),
        ];
        ![&parts[..], &settings, &names, &engines].concat().contains(&true)
            && self.likelihood.as_deref().is_none_or(suits_the_default)
    }

    /// What a person should know of a run that ranks share, in which `idle` of them have no part.
    pub(super) fn warnings_of_ranks(&self, data: &dyn BatchSource, idle: usize) -> Vec<Message> {
        let mut alone = self.clone();
        let mut warnings = Vec::new();
        if alone.ranks.take().is_some() && Search::new(&alone, data).is_some() {
            warnings.push("a table's default model cannot be shared among ranks, so this fits the dwp preset".into());
        }
        if idle > 0 {
            let (batch, samples) = (option("batch"), option("samples"));
            warnings.push(message!(
                "a step has too few draws and rows for {idle} of the ranks; raise {batch} or {samples}"
            ));
        }
        warnings
    }

    /// The model, with `defaults` for whatever the options leave open.
    pub(crate) fn model_with(&self, defaults: &Defaults) -> Result<Model> {
        let family = self.family(defaults);
        let is_plain = self.plain || self.full_rank || self.samples_exactly();
        let base = if is_plain { defaults.plain(family) } else { defaults.preset(family) };
        self.model_from(base)
    }

    pub(crate) fn family(&self, defaults: &Defaults) -> Family {
        match (self.model, defaults.family()) {
            (Some(family), _) => family,
            (None, Family::Dwp) if self.engine == Some(Inference::Dkm) => Family::Dkm,
            (None, usual) => usual,
        }
    }

    pub(crate) fn samples_exactly(&self) -> bool {
        self.engine == Some(Inference::Nuts)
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

    /// The run of `model`. A deep kernel machine is too sure of itself, so by default it is a calibrated mixture of fits.
    pub(crate) fn engine_with(&self, defaults: &Defaults, model: &Model, data: &dyn BatchSource) -> Result<Vi> {
        let mut engine = defaults.engine_for(model, Stage::Whole, data.schema());
        let is_papers = self.plain || self.full_rank || self.spec.is_some() && data.schema().sequence().is_none();
        let takes_members = !is_papers && !self.samples_exactly() && self.objective.is_none();
        if let Some((usual, steps)) = defaults.members(self.family(defaults)).filter(|_| takes_members) {
            // A short run is not shared so thinly that no member learns anything.
            let of_epochs = self.epochs.map(|epochs| {
                epochs.saturating_mul(data.rows() / self.batch.unwrap_or(defaults.batch()).clamp(1, data.rows().max(1)))
            });
            let affordable = self.steps.into_iter().chain(of_epochs).min().map_or(usual, |all| all / steps);
            engine = engine.default_steps(steps).members(affordable.clamp(1, usual));
        }
        engine = self.engine_from(engine, model)?;
        if hold_out::has_rule(data) {
            let fold = hold_out::folds(data, &data.rows_with_targets(), CALIBRATION_FOLDS, None).into_iter().next();
            engine = engine.holding_out(fold.map(|fold| fold.held_out).unwrap_or_default());
        }
        Ok(engine)
    }

    /// The copies among the rows, unless the fit is a paper's own or an exact one, which takes every row as it stands.
    pub(crate) fn copies(&self, model: &Model, data: &dyn BatchSource) -> Option<Copies> {
        let takes_every_row = self.plain || self.samples_exactly() || model.is_full_rank();
        if takes_every_row { None } else { Copies::find(data) }
    }

    /// L-BFGS for a full-rank model with no random layer, and otherwise `usual`; with the options that were given.
    pub(crate) fn engine_from(&self, usual: Vi, model: &Model) -> Result<Vi> {
        if self.samples_exactly() {
            let nuts = self.chains.map_or_else(Nuts::new, |chains| Nuts::new().chains(chains));
            return Ok(self.configure(nuts.into()));
        }
        if self.engine == Some(Inference::Dkm) {
            DkmObjective::new().check(model)?;
        }
        if self.full_rank && model.random_layer()?.is_none() {
            return Ok(self.configure(Dkm::new().full_rank().into()));
        }
        Ok(self.configure(usual))
    }

    /// `engine`, with the options that were given.
    pub(crate) fn configure(&self, mut engine: Vi) -> Vi {
        if let Some(steps) = self.steps {
            engine = engine.steps(steps);
        }
        if let Some(epochs) = self.epochs {
            engine = engine.epochs(epochs);
        }
        if let Some(time) = self.time {
            engine = engine.time(time);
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
        if let Some(count) = self.members {
            engine = engine.members(count);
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
        if let Some(options) = &self.understudy {
            engine = engine.understudy(options.clone());
        }
        if let Some(precision) = self.precision {
            engine = engine.precision(precision);
        }
        engine.profile(self.profile)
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
