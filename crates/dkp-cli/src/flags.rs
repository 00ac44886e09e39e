//! The flags that several commands share.

use crate::output::note;
use dkp_models::prelude::*;
use dkp_models::{Result, component};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct TableFlags {
    /// A table with commas, semicolons, tabs or white space between its cells; - is standard input
    pub data: PathBuf,
    /// Whether the first row holds column names [default: worked out from the cells]
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
}

impl TableFlags {
    pub fn open(&self) -> Result<Table> {
        if self.data.as_os_str() == "-" {
            return Table::from_reader(std::io::stdin(), "standard input", self.header);
        }
        Table::open(&self.data, self.header)
    }
}

#[derive(clap::Args)]
pub struct FittedFlags {
    /// A model file from `dkp fit`
    pub model: PathBuf,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
}

impl FittedFlags {
    pub fn load(&self) -> Result<Fitted> {
        Ok(Fitted::load(&self.model)?.with_threads(self.threads.unwrap_or(0)))
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// gp, nngp, dgp, dwp, diwp or dkm [default: dwp]
    #[arg(long, value_name = "PRESET")]
    pub model: Option<String>,
    /// A TOML or JSON spec, in place of a preset and its flags
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "depth", "inducing", "width", "strength", "kernel", "likelihood", "posterior"])]
    spec: Option<PathBuf>,
    /// Layers, counting the output [default: 2]
    #[arg(long, value_name = "N")]
    pub depth: Option<usize>,
    /// Inducing points [default: 100]
    #[arg(long, value_name = "N", conflicts_with = "full_rank")]
    inducing: Option<usize>,
    /// The width of each dwp or dgp layer [default: the number of inputs]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// How strongly each dkm layer is held to its kernel [default: --width, or 1]
    #[arg(long, value_name = "NU")]
    strength: Option<f64>,
    /// A kernel's type, with any settings: squared-exponential, matern:smoothness=1.5, arc-cosine, …
    #[arg(long, value_name = "TYPE")]
    kernel: Option<String>,
    /// gaussian, heteroscedastic, student-t, poisson, bernoulli or categorical [default: by the target]
    #[arg(long, value_name = "TYPE")]
    likelihood: Option<String>,
    /// gw, a-gw, ab-gw, inverse-wishart or gaussian-dkm [default: by the preset]
    #[arg(long, value_name = "TYPE")]
    posterior: Option<String>,
    /// Make every row an inducing point, and use the exact marginal likelihood; by L-BFGS, if no layer is random
    #[arg(long)]
    pub full_rank: bool,
}

/// A model that may still have to be suited to the data.
#[derive(Clone)]
pub enum Choice {
    Whole(Model),
    Preset { preset: Preset, likelihood: Option<Box<dyn Likelihood>> },
}

impl ModelFlags {
    /// Reads the flags, and refuses an impossible model before any data are read.
    pub fn choose(&self) -> Result<Choice> {
        if let Some(path) = &self.spec {
            return Model::load_spec(path).map(Choice::Whole);
        }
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
        let mut preset = Preset::new(family);
        preset = set(preset, self.depth, Preset::depth);
        preset = set(preset, self.inducing, Preset::inducing);
        preset = set(preset, self.width, Preset::width);
        preset = set(preset, self.strength.or(self.width.map(|width| width as f64)), Preset::strength);
        preset = set(preset, named::<Box<dyn Kernel>>("kernel", &self.kernel)?, Preset::kernel);
        preset = set(preset, named::<Box<dyn ApproxPosterior>>("posterior", &self.posterior)?, Preset::posterior);
        preset = if self.full_rank { preset.full_rank() } else { preset };
        let choice = Choice::Preset { preset, likelihood: named("likelihood", &self.likelihood)? };
        choice.clone().build(None)?;
        Ok(choice)
    }
}

impl Choice {
    /// Whether the likelihood wants classes; `None` if it is to follow the target.
    pub fn wants_classes(&self) -> Option<bool> {
        let likelihood = match self {
            Self::Whole(model) => model.likelihood(),
            Self::Preset { likelihood, .. } => likelihood.as_deref()?,
        };
        Some(matches!(likelihood.targets(), TargetKind::Binary | TargetKind::Class))
    }

    /// The model for a target with these classes, or for a numeric one.
    pub fn build(self, classes: Option<&[String]>) -> Result<Model> {
        match (self, classes) {
            (Self::Whole(model), _) => Ok(model),
            (Self::Preset { preset, likelihood: Some(likelihood) }, _) => preset.likelihood(likelihood).build(),
            (Self::Preset { preset, .. }, Some([_, _])) => preset.likelihood(Bernoulli::new()).build(),
            (Self::Preset { preset, .. }, Some(_)) => preset.likelihood(Categorical::new()).build(),
            (Self::Preset { preset, .. }, None) => preset.build(),
        }
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// Stop after this many steps [default: 5000]
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// Stop after this many passes over the rows
    #[arg(long, value_name = "N")]
    pub epochs: Option<usize>,
    /// Stop after this long: seconds, or a span such as 20m or 1h30m
    #[arg(long, value_name = "SPAN", value_parser = span)]
    pub time: Option<Duration>,
    /// The most rows in a step [default: 1024]
    #[arg(long, value_name = "ROWS")]
    pub batch: Option<usize>,
    /// Monte Carlo draws in a step [default: 10, or 1 if no layer is random]
    #[arg(long, value_name = "N")]
    pub samples: Option<usize>,
    /// Adam's learning rate, which falls to a tenth half way [default: 0.01]
    #[arg(long, value_name = "RATE")]
    pub learning_rate: Option<f64>,
    /// The seed of everything random [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Threads to use, which never changes a result [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The precision of training [default: f64]
    #[arg(long, value_name = "f64|f32")]
    pub precision: Option<Precision>,
    /// Show the time and memory of each op in a step
    #[arg(long)]
    pub profile: bool,
}

impl RunFlags {
    /// A trainer from the engine that suits the model: variational inference if any layer is random.
    pub fn trainer<'a>(&self, model: &Model, data: &'a Dataset, full_rank: bool) -> Result<Trainer<'a>> {
        match model.random_layer()? {
            Some(_) => self.configure(Vi::new()).trainer(model, data),
            None if full_rank => self.configure(Dkm::new().full_rank()).trainer(model, data),
            None => self.configure(Dkm::new()).trainer(model, data),
        }
    }

    fn configure<Kind>(&self, mut engine: Engine<Kind>) -> Engine<Kind> {
        engine = set(engine, self.steps, Engine::steps);
        engine = set(engine, self.epochs, Engine::epochs);
        engine = set(engine, self.time, Engine::time);
        engine = set(engine, self.batch, Engine::batch);
        engine = set(engine, self.samples, Engine::samples);
        engine = set(engine, self.learning_rate, Engine::learning_rate);
        engine = set(engine, self.seed, Engine::seed);
        engine = set(engine, self.threads, Engine::threads);
        set(engine, self.precision, Engine::precision).profile(self.profile)
    }
}

/// Calls a builder's setter if the flag was given.
fn set<Builder, T>(builder: Builder, value: Option<T>, setter: impl FnMut(Builder, T) -> Builder) -> Builder {
    value.into_iter().fold(builder, setter)
}

fn named<T: serde::de::DeserializeOwned>(flag: &str, text: &Option<String>) -> Result<Option<T>> {
    text.as_deref().map(component).transpose().map_err(|error| Error::Model(format!("--{flag}: {error}")))
}

/// Parses a share of the probability, so that a wrong one is refused before any work.
pub fn level(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|level| 0.0 < *level && *level < 1.0).ok_or("give a number between 0 and 1, such as 0.9")
}

fn span(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = |part: &str| {
        let unit = [('h', 3600.0), ('m', 60.0), ('s', 1.0)].into_iter().find(|&(unit, _)| part.ends_with(unit));
        let number: f64 =
            part[..part.len() - usize::from(unit.is_some())].parse().ok().filter(|number| *number >= 0.0)?;
        Some(number * unit.map_or(1.0, |(_, seconds)| seconds))
    };
    let total: Option<f64> = text.split_inclusive(['h', 'm', 's']).map(seconds).sum();
    let span = total.and_then(|total| Duration::try_from_secs_f64(total).ok()).filter(|span| !span.is_zero());
    span.ok_or("give seconds, or a span such as 90s, 20m or 1h30m")
}

#[cfg(test)]
mod tests {
    #[test]
    fn spans() {
        for (text, seconds) in [("90", 90.0), ("1.5s", 1.5), ("20m", 1200.0), ("1h30m", 5400.0)] {
            assert_eq!(super::span(text).unwrap().as_secs_f64(), seconds);
        }
        for text in ["", "0", "-5", "m", "20 minutes", "5ms", "inf", "1e30h", "é"] {
            assert!(super::span(text).is_err(), "{text}");
        }
    }
}
