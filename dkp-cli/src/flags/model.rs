//! The flags that choose a model.

use crate::output::warn;
use dkp_models::front_end::component_with_warnings;
use dkp_models::prelude::*;
use dkp_models::{LoadedSpec, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::PathBuf;

#[derive(clap::Args, Clone, Default, Serialize)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// gp, nngp, dgp, dwp, diwp, dkm, conv-dkm, graph-dkm or transformer-dkm [default: none for a table, whose model is chosen on held-out rows; the last three for images, graphs and sequences]
    #[arg(long, value_name = "PRESET")]
    pub model: Option<String>,
    /// A TOML or JSON spec, in place of a preset and its flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "depth", "inducing", "width", "strength", "kernel", "likelihood", "levels", "posterior", "plain", "skr"])]
    pub spec: Option<PathBuf>,
    /// Layers, counting the output [default: for a table, 1 or 2, by held-out rows]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// Inducing points, which in a table's default serve the hidden layers; for conv-dkm, those of each stage, as in 32/64/128 [default: by the data]
    #[arg(long, value_name = "N", conflicts_with = "full_rank")]
    inducing: Option<String>,
    /// The width of each hidden layer [default: 6; with --plain, the number of inputs]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// How strongly each dkm layer is held to its kernel; inf learns no Gram matrix [default: --width, or by the preset]
    #[arg(long, value_name = "NU")]
    strength: Option<f64>,
    /// A kernel's type, with any settings: squared-exponential, matern:smoothness=1.5, arc-cosine, …
    #[arg(long, value_name = "TYPE")]
    kernel: Option<String>,
    /// warped, heavy-tailed, gaussian, heteroscedastic, student-t, log-normal, gamma, hurdle, beta, poisson, negative-binomial, indicator, bernoulli, categorical or ordinal [default: by the target]
    #[arg(long, value_name = "TYPE")]
    likelihood: Option<String>,
    /// The classes of an ordinal target, from the lowest, with commas between them
    #[arg(long, value_name = "LEVELS")]
    levels: Option<String>,
    /// gw, a-gw, ab-gw, wishart-dkm, inverse-wishart or gaussian-dkm [default: by the preset]
    #[arg(long, value_name = "TYPE")]
    pub posterior: Option<String>,
    /// Train dkm layers with stochastic kernel regularisation and its Taylor objective
    #[arg(long)]
    skr: bool,
    /// Make every row an inducing point, and use the exact marginal likelihood; by L-BFGS, if no layer is random
    #[arg(long)]
    full_rank: bool,
    /// Use the papers' architecture: no warps, skips or noise model, and squared exponential kernels
    #[arg(long)]
    plain: bool,
}

impl ModelFlags {
    /// `options`, with these flags and the spec that they name.
    pub fn apply(&self, mut options: FitOptions) -> Result<FitOptions> {
        if let Some(path) = &self.spec {
            let loaded = LoadedSpec::load(path)?;
            loaded.warnings.iter().for_each(warn);
            (options.spec, options.procedure) = (Some(loaded.model), loaded.procedure);
        }
        if let Some(name) = &self.model {
            options = options.model(name.parse()?);
        }
        if let Some(text) = &self.inducing {
            options = with_inducing(options, text)?;
        }
        options.kernel = named("kernel", &self.kernel)?;
        options.posterior = named("posterior", &self.posterior)?;
        options.likelihood = named("likelihood", &self.likelihood)?;
        if let Some(levels) = &self.levels {
            options = options.levels(levels.split(',').map(str::trim));
        }
        options.depth = self.depth;
        options.width = self.width;
        options.strength = self.strength;
        options.skr = self.skr;
        options.full_rank = self.full_rank;
        options.plain = self.plain;
        Ok(options)
    }
}

fn with_inducing(options: FitOptions, text: &str) -> Result<FitOptions> {
    let sizes: Option<Vec<usize>> = text.split(['/', ',']).map(|size| size.parse().ok()).collect();
    match sizes.as_deref() {
        Some(&[inducing]) => Ok(options.inducing(inducing)),
        Some(&[first, second, third]) => Ok(options.stages([first, second, third])),
        _ => Err(Error::Setting(format!("--inducing takes a number, or three such as 16/32/64, not `{text}`"))),
    }
}

/// The component that a flag names, if it was given.
pub(super) fn named<T: Serialize + DeserializeOwned>(flag: &str, text: &Option<String>) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    let (component, warnings) =
        component_with_warnings(text).map_err(|error| Error::Model(format!("--{flag}: {error}")))?;
    for warning in warnings {
        warn(format_args!("--{flag}: {warning}"));
    }
    Ok(Some(component))
}
