//! The flags that choose a model.

use super::set;
use crate::output::note;
use dkp_models::prelude::*;
use dkp_models::{Result, component};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Default, serde::Serialize)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// gp, nngp, dgp, dwp, diwp or dkm [default: dwp]
    #[arg(long, value_name = "PRESET")]
    pub model: Option<String>,
    /// A TOML or JSON spec, in place of a preset and its flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "depth", "inducing", "width", "strength", "kernel", "likelihood", "posterior", "plain"])]
    spec: Option<PathBuf>,
    /// Layers, counting the output [default: 2, or 3 above 3,000 rows]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// Inducing points [default: by the number of rows]
    #[arg(long, value_name = "N", conflicts_with = "full_rank")]
    inducing: Option<usize>,
    /// The width of each dwp or dgp layer [default: the number of inputs, up to 16]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// How strongly each dkm layer is held to its kernel [default: --width, or 1]
    #[arg(long, value_name = "NU")]
    strength: Option<f64>,
    /// A kernel's type, with any settings: squared-exponential, matern:smoothness=1.5, arc-cosine, …
    #[arg(long, value_name = "TYPE")]
    kernel: Option<String>,
    /// heavy-tailed, gaussian, heteroscedastic, student-t, poisson, bernoulli or categorical [default: by the target]
    #[arg(long, value_name = "TYPE")]
    likelihood: Option<String>,
    /// gw, a-gw, ab-gw, inverse-wishart or gaussian-dkm [default: by the preset]
    #[arg(long, value_name = "TYPE")]
    pub posterior: Option<String>,
    /// Make every row an inducing point, and use the exact marginal likelihood; by L-BFGS, if no layer is random
    #[arg(long)]
    pub full_rank: bool,
    /// Use the papers' architecture: no warps, skips or noise model, and squared exponential kernels
    #[arg(long)]
    pub plain: bool,
}

/// The flags, read and checked: a model that may still have to be suited to the data.
#[derive(Clone)]
pub struct Choice {
    flags: ModelFlags,
    spec: Option<Model>,
    family: Family,
    kernel: Option<Box<dyn Kernel>>,
    posterior: Option<Box<dyn ApproxPosterior>>,
    likelihood: Option<Box<dyn Likelihood>>,
}

impl ModelFlags {
    /// Reads the flags, and refuses an impossible model before any data are read.
    pub fn choose(&self) -> Result<Choice> {
        let family = self.model.as_deref().map_or(Ok(Family::Dwp), str::parse)?;
        let has_no_effect = [
            ("depth", family == Family::Gp && self.depth.is_some_and(|depth| depth != 1)),
            ("width", self.width.is_some() && !matches!(family, Family::Dwp | Family::Dgp | Family::Dkm)),
            ("strength", self.strength.is_some() && family != Family::Dkm),
            ("posterior", self.posterior.is_some() && matches!(family, Family::Gp | Family::Nngp | Family::Dgp)),
        ];
        for (flag, _) in has_no_effect.into_iter().filter(|&(_, unused)| unused) {
            note(format_args!("warning: --{flag} has no effect on the {family} preset"));
        }
        let choice = Choice {
            flags: self.clone(),
            spec: self.spec.as_ref().map(Model::load_spec).transpose()?,
            family,
            kernel: named("kernel", &self.kernel)?,
            posterior: named("posterior", &self.posterior)?,
            likelihood: named("likelihood", &self.likelihood)?,
        };
        choice.typical()?;
        Ok(choice)
    }
}

impl Choice {
    /// Whether the likelihood wants classes; `None` if it is to follow the target.
    pub fn wants_classes(&self) -> Option<bool> {
        let likelihood = self.spec.as_ref().map(Model::likelihood).or(self.likelihood.as_deref())?;
        Some(matches!(likelihood.targets(), TargetKind::Binary | TargetKind::Class))
    }

    pub fn is_full_rank(&self) -> bool {
        self.flags.full_rank
    }

    /// The model for a table of a thousand rows and a few columns.
    pub fn typical(&self) -> Result<Model> {
        self.suited(&Defaults::for_shape(1_000, 8))
    }

    /// The model, with the defaults for whatever the flags leave open.
    pub fn suited(&self, defaults: &Defaults) -> Result<Model> {
        let is_plain = self.flags.plain || self.flags.full_rank;
        self.build(|family| if is_plain { defaults.plain(family) } else { defaults.preset(family) })
    }

    /// The model, with what `base` gives for whatever the flags leave open.
    pub fn build(&self, base: impl FnOnce(Family) -> Preset) -> Result<Model> {
        if let Some(model) = &self.spec {
            return Ok(model.clone());
        }
        let ModelFlags { depth, inducing, width, strength, full_rank, .. } = self.flags;
        let mut preset = base(self.family);
        preset = set(preset, depth, Preset::depth);
        preset = set(preset, inducing, Preset::inducing);
        preset = set(preset, width, Preset::width);
        preset = set(preset, strength.or(width.map(|width| width as f64)), Preset::strength);
        preset = set(preset, self.kernel.clone(), Preset::kernel);
        preset = set(preset, self.posterior.clone(), Preset::posterior);
        preset = set(preset, self.likelihood.clone(), Preset::likelihood);
        if full_rank { preset.full_rank() } else { preset }.build()
    }

    /// The engine of the papers for `model`, or that of `defaults` if they are given.
    pub fn engine(&self, model: &Model, defaults: Option<&Defaults>) -> Result<Vi> {
        Ok(match (model.random_layer()?, defaults) {
            (None, _) if self.flags.full_rank => Dkm::new().full_rank().into(),
            (_, Some(defaults)) => defaults.engine(),
            (Some(_), None) => Vi::new(),
            (None, None) => Dkm::new().into(),
        })
    }
}

fn named<T: serde::de::DeserializeOwned>(flag: &str, text: &Option<String>) -> Result<Option<T>> {
    text.as_deref().map(component).transpose().map_err(|error| Error::Model(format!("--{flag}: {error}")))
}
