//! The flags that choose a model.

use super::set;
use crate::output::warn;
use dkp_models::prelude::*;
use dkp_models::{Result, component};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Default, serde::Serialize)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// gp, nngp, dgp, dwp, diwp, dkm, conv-dkm or graph-dkm [default: dwp for a table, and the last two for images and graphs]
    #[arg(long, value_name = "PRESET")]
    pub model: Option<String>,
    /// A TOML or JSON spec, in place of a preset and its flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "depth", "inducing", "width", "strength", "kernel", "likelihood", "posterior", "plain", "skr"])]
    pub spec: Option<PathBuf>,
    /// Layers, counting the output [default: 2, or 3 above 3,000 rows]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// Inducing points; for conv-dkm, those of each stage, as in 16/32/64 [default: by the data]
    #[arg(long, value_name = "N", conflicts_with = "full_rank")]
    inducing: Option<String>,
    /// The width of each dwp or dgp layer [default: the number of inputs, up to 16]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// How strongly each dkm layer is held to its kernel; inf learns no Gram matrix [default: --width, or by the preset]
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
    /// Train dkm layers with stochastic kernel regularisation and its Taylor objective
    #[arg(long)]
    skr: bool,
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
    family: Option<Family>,
    inducing: Vec<usize>,
    kernel: Option<Box<dyn Kernel>>,
    posterior: Option<Box<dyn ApproxPosterior>>,
    likelihood: Option<Box<dyn Likelihood>>,
}

impl ModelFlags {
    pub fn with_model(&self, name: &str) -> Self {
        Self { model: Some(name.to_owned()), ..self.clone() }
    }

    /// Only the flags that a shallow model shares with a deep one.
    pub fn for_baselines(&self) -> Self {
        let Self { inducing, likelihood, plain, .. } = self.clone();
        Self { inducing, likelihood, plain, ..Self::default() }
    }

    /// Reads the flags, and refuses an impossible model before any data are read.
    pub fn choose(&self) -> Result<Choice> {
        let sizes = |text: &String| {
            let sizes = text.split(['/', ',']).map(|size| size.parse().ok()).collect::<Option<Vec<usize>>>();
            sizes.filter(|sizes| matches!(sizes.len(), 1 | 3)).ok_or_else(|| {
                Error::Setting(format!("--inducing takes a number, or three such as 16/32/64, not `{text}`"))
            })
        };
        let choice = Choice {
            flags: self.clone(),
            spec: self.spec.as_ref().map(Model::load_spec).transpose()?,
            family: self.model.as_deref().map(str::parse).transpose()?,
            inducing: self.inducing.as_ref().map(sizes).transpose()?.unwrap_or_default(),
            kernel: named("kernel", &self.kernel)?,
            posterior: named("posterior", &self.posterior)?,
            likelihood: named("likelihood", &self.likelihood)?,
        };
        // With no preset named, the data will choose one, and stages are a sign of images.
        if choice.family.is_some() || choice.inducing.len() < 3 {
            choice.typical()?;
        }
        Ok(choice)
    }
}

impl Choice {
    /// Whether the likelihood wants classes; `None` if it is to follow the target.
    pub fn wants_classes(&self) -> Option<bool> {
        let likelihood = self.spec.as_ref().map(Model::likelihood).or(self.likelihood.as_deref())?;
        Some(matches!(likelihood.targets(), TargetKind::Binary | TargetKind::Class))
    }

    /// Warns of the flags that the preset for these data has no use for.
    pub fn warn_of_unused(&self, defaults: &Defaults) {
        let (flags, family) = (&self.flags, self.family.unwrap_or(defaults.family()));
        match (family == Family::GraphDkm, defaults.family() == Family::GraphDkm) {
            _ if self.spec.is_some() => {}
            (true, false) => warn("with no --edges, the graph-dkm preset takes every row as a node with no neighbours"),
            (false, true) => warn(format_args!("the {family} preset makes no use of --edges")),
            _ => {}
        }
        let is_machine = matches!(family, Family::Dkm | Family::ConvDkm | Family::GraphDkm);
        let has_no_effect = [
            ("depth", family == Family::Gp && flags.depth.is_some_and(|depth| depth != 1)),
            ("width", flags.width.is_some() && !is_machine && !matches!(family, Family::Dwp | Family::Dgp)),
            ("strength", flags.strength.is_some() && !is_machine),
            ("skr", flags.skr && !is_machine),
            ("posterior", flags.posterior.is_some() && matches!(family, Family::Gp | Family::Nngp | Family::Dgp)),
        ];
        for (flag, _) in has_no_effect.into_iter().filter(|&(_, unused)| unused) {
            warn(format_args!("--{flag} has no effect on the {family} preset"));
        }
    }

    pub fn is_full_rank(&self) -> bool {
        self.flags.full_rank
    }

    /// `preset`, with the likelihood that the flags name, if any.
    pub fn with_likelihood(&self, preset: Preset) -> Preset {
        set(preset, self.likelihood.clone(), Preset::likelihood)
    }

    /// The model for a table of a thousand rows and a few columns.
    pub fn typical(&self) -> Result<Model> {
        self.suited(&Defaults::for_shape(1_000, 8))
    }

    /// The model, with the defaults for whatever the flags leave open.
    pub fn suited(&self, defaults: &Defaults) -> Result<Model> {
        let is_plain = self.flags.plain || self.flags.full_rank;
        self.build(defaults.family(), |family| if is_plain { defaults.plain(family) } else { defaults.preset(family) })
    }

    /// The model, with what `base` gives for whatever the flags leave open.
    pub fn build(&self, usual: Family, base: impl FnOnce(Family) -> Preset) -> Result<Model> {
        if let Some(model) = &self.spec {
            return Ok(model.clone());
        }
        let ModelFlags { depth, width, strength, skr, full_rank, .. } = self.flags;
        let family = self.family.unwrap_or(usual);
        let mut preset = if skr { base(family).stochastic() } else { base(family) };
        preset = set(preset, depth, Preset::depth);
        preset = match self.inducing[..] {
            [first, second, third] if family == Family::ConvDkm => preset.stages([first, second, third]),
            [_, _, _] => {
                return Err(Error::Setting(format!("the {family} preset has no stages; give --inducing one number")));
            }
            _ => set(preset, self.inducing.first().copied(), Preset::inducing),
        };
        preset = set(preset, width, Preset::width);
        preset = set(preset, strength.or(width.map(|width| width as f64)), Preset::strength);
        preset = set(preset, self.kernel.clone(), Preset::kernel);
        preset = set(preset, self.posterior.clone(), Preset::posterior);
        preset = self.with_likelihood(preset);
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
