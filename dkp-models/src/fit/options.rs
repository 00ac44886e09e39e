//! The options of a fit, and their setters.

use super::engine_name::EngineName;
use super::serde_forms;
use crate::preset::Family;
use dkp_auto::{Plan, Procedure, Recipe};
use dkp_core::wording::did_you_mean;
use dkp_core::{ApproxPosterior, Device, Kernel, Likelihood, Model, Precision};
use dkp_infer::{InstructionSet, Optimiser, Ranks, TrainingObjective};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Everything that can be said of a fit. Whatever is left unset follows the data.
///
/// For a table, trials on held-out rows choose the model. Images, graphs and sequences have presets. Every model is checked on
/// held-out rows, and its [summary](dkp_infer::Summary::check) says what that found. An option about inference changes how the model
/// is fitted, or is refused, and never changes the model.
///
/// Each option has a field and a setter. Those that are also flags of `dkp fit` give the same model as it, bit for bit.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0], &[0.0, 1.0, 0.5, 0.0])?;
/// let fitted = FitOptions::default().model(Family::Diwp).depth(3).steps(50).fit(&data)?;
/// assert!(fitted.parameters().get("hidden2.prior.concentration").is_ok());
/// # Ok::<(), Error>(())
/// ```
///
/// With serde, the options are one flat table in which every key may be left out, and an unknown key is an error. A
/// component is a table as in a spec, or text as for [`component`](crate::component). Spans of time are in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct FitOptions {
    /// The family of a preset. By default it follows the data's layout, and a table has none.
    #[serde(with = "serde_forms::family")]
    pub model: Option<Family>,
    /// A whole model, in place of a preset and its options.
    #[serde(with = "serde_forms::spec")]
    pub spec: Option<Model>,
    /// How the `spec` is fitted, in place of the usual run for its kind of model. [`plan`](Self::plan) sets both.
    #[serde(deserialize_with = "serde_forms::component")]
    pub procedure: Option<Procedure>,
    /// What plans the fit, in place of the default and of the options that describe a model.
    #[serde(skip)]
    pub recipe: Option<Arc<dyn Recipe>>,
    /// The number of layers, counting the output.
    pub depth: Option<usize>,
    /// The number of inducing points. In the default for tables, only the hidden layers have any.
    pub inducing: Option<usize>,
    /// The inducing points in each stage of a convolutional DKM.
    pub stages: Option<[usize; 3]>,
    /// The width of each layer of a deep Wishart process or a deep GP.
    pub width: Option<usize>,
    /// The ν of each layer of a DKM, which is otherwise the `width`. Infinity, `"inf"` in JSON, learns no Gram matrix.
    #[serde(with = "serde_forms::unbounded")]
    pub strength: Option<f64>,
    /// The kernel of a preset's layers, or of the default's curved term.
    #[serde(deserialize_with = "serde_forms::component")]
    pub kernel: Option<Box<dyn Kernel>>,
    /// The likelihood. By default it follows the target.
    #[serde(deserialize_with = "serde_forms::component")]
    pub likelihood: Option<Box<dyn Likelihood>>,
    /// The classes of an ordinal target, from the lowest. They make the likelihood `ordinal`.
    pub levels: Vec<String>,
    /// The posterior of the hidden layers.
    #[serde(deserialize_with = "serde_forms::component")]
    pub posterior: Option<Box<dyn ApproxPosterior>>,
    /// Whether a DKM's layers have stochastic kernel regularisation.
    pub skr: bool,
    /// Whether every row is an inducing point, under the exact read-out. With no random layer, L-BFGS then trains it.
    pub full_rank: bool,
    /// Whether the architecture is the papers', without the default's features and priors. NUTS takes every preset in that form.
    pub plain: bool,

    /// The engine. The default is variational inference.
    pub engine: Option<EngineName>,
    /// What variational inference maximises, in place of the ELBO.
    #[serde(deserialize_with = "serde_forms::component")]
    pub objective: Option<Box<dyn TrainingObjective>>,
    /// The number of fits that the model is a mixture of; see [`Engine::members`](dkp_infer::Engine::members).
    /// By default the `dkm` preset has four and sequences have eight, or fewer in a short run.
    pub members: Option<usize>,
    /// The number of chains that NUTS runs. The default is 4.
    pub chains: Option<usize>,
    /// The most steps, of the run and of any trial. Of several limits, the first to be reached ends the run.
    pub steps: Option<usize>,
    /// The most passes over the rows.
    pub epochs: Option<usize>,
    /// The longest time. The result then depends on the machine's speed.
    #[serde(with = "serde_forms::seconds")]
    pub time: Option<Duration>,
    /// The most rows in a step.
    pub batch: Option<usize>,
    /// The Monte Carlo draws in a step.
    pub samples: Option<usize>,
    /// The learning rate at the start.
    #[serde(with = "serde_forms::unbounded")]
    pub learning_rate: Option<f64>,
    /// Starting rates for the parameters at some paths. [`learning_rate_for`](Self::learning_rate_for) adds one.
    pub learning_rates: Vec<(String, f64)>,
    /// The optimiser, in place of Adam.
    #[serde(deserialize_with = "serde_forms::component")]
    pub optimiser: Option<Box<dyn Optimiser>>,
    /// How strongly the rows with no label are pushed to a confident class.
    #[serde(with = "serde_forms::unbounded")]
    pub entropy_weight: Option<f64>,
    /// The seed of everything random. The default is 0.
    pub seed: Option<u64>,
    /// The number of threads, which never changes a result. The default is one for each core.
    pub threads: Option<usize>,
    /// The processes that share each step. Only the first writes files.
    #[serde(skip)]
    pub ranks: Option<Ranks>,
    /// The hardware that trains, and on which the fitted model predicts. The default is the CPU.
    pub device: Option<Device>,
    /// The precision of training.
    pub precision: Option<Precision>,
    /// The widest vector instructions that the CPU may use in a step.
    #[serde(skip)]
    pub instructions: InstructionSet,
    /// Whether each op is timed, for the trainer's [profile](dkp_infer::RunLoop::profile).
    pub profile: bool,

    /// The file in which the run is saved now and then, and when it is stopped.
    pub checkpoint: Option<PathBuf>,
    /// How often the checkpoint is saved. The default is 30 seconds. With images, the end of an epoch saves it too, if
    /// that costs at most a twentieth of the time. One that takes over two seconds to write is always saved that seldom.
    #[serde(with = "serde_forms::seconds")]
    pub checkpoint_every: Option<Duration>,
    /// Whether to go on from the checkpoint, if there is one, to the result that an unbroken run would have had.
    pub resume: bool,

    /// Whether to leave out a check that would take a run of its own, or images that the run could have trained on.
    pub no_check: bool,
    /// Whether [`Fit::save`](crate::Fit::save) writes one file that holds the training rows too, and no `.rows` file beside it.
    pub with_rows: bool,
    /// See [`RunSettings::understudy`](dkp_infer::RunSettings::understudy).
    #[serde(skip)]
    pub(crate) understudy: Option<dkp_tensor::Options>,
    #[serde(flatten, skip_serializing)]
    _unknown: NoOtherOptions,
}

macro_rules! setters {
    ($($field:ident: $argument:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        pub fn $field(mut self, $field: $argument) -> Self {
            self.$field = $field.into();
            self
        }
    )*};
}

macro_rules! converting_setters {
    ($($field:ident: $value:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ").")]
        pub fn $field(mut self, $field: impl Into<$value>) -> Self {
            self.$field = Some($field.into());
            self
        }
    )*};
}

impl FitOptions {
    /// Leaves everything to the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        model: Family,
        spec: Model,
        depth: usize,
        inducing: usize,
        stages: [usize; 3],
        width: usize,
        strength: f64,
        skr: bool,
        full_rank: bool,
        plain: bool,
        engine: EngineName,
        chains: usize,
        members: usize,
        steps: usize,
        epochs: usize,
        time: Duration,
        batch: usize,
        samples: usize,
        learning_rate: f64,
        entropy_weight: f64,
        seed: u64,
        threads: usize,
        ranks: Ranks,
        device: Device,
        precision: Precision,
        instructions: InstructionSet,
        profile: bool,
        checkpoint_every: Duration,
        resume: bool,
        no_check: bool,
        with_rows: bool,
    }

    converting_setters! {
        kernel: Box<dyn Kernel>,
        likelihood: Box<dyn Likelihood>,
        posterior: Box<dyn ApproxPosterior>,
        optimiser: Box<dyn Optimiser>,
        objective: Box<dyn TrainingObjective>,
        checkpoint: PathBuf,
    }

    /// Sets the [`spec`](#structfield.spec) and its [`procedure`](#structfield.procedure).
    pub fn plan(self, Plan { model, procedure }: Plan) -> Self {
        Self { spec: Some(model), procedure: Some(procedure), ..self }
    }

    /// Sets [`recipe`](#structfield.recipe).
    pub fn recipe(self, recipe: impl Recipe + 'static) -> Self {
        Self { recipe: Some(Arc::new(recipe)), ..self }
    }

    /// Sets [`levels`](#structfield.levels).
    pub fn levels(mut self, levels: impl IntoIterator<Item = impl ToString>) -> Self {
        self.levels = levels.into_iter().map(|level| level.to_string()).collect();
        self
    }

    /// Gives the parameters at `path`, or below it, a starting rate of their own.
    pub fn learning_rate_for(mut self, path: &str, rate: f64) -> Self {
        self.learning_rates.push((path.to_owned(), rate));
        self
    }
}

/// Flattened into the options, it is given the keys that none of them took, and refuses those with a suggestion.
#[derive(Clone, Debug, Default)]
struct NoOtherOptions;

impl<'de> Deserialize<'de> for NoOtherOptions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let others = BTreeMap::<String, IgnoredAny>::deserialize(deserializer)?;
        let Some(unknown) = others.keys().next() else { return Ok(Self) };
        let defaults = serde_json::to_value(FitOptions::default()).unwrap_or_default();
        let names = defaults.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let (hint, names) = (did_you_mean(unknown, names.clone()), Vec::from_iter(names).join("`, `"));
        Err(Error::custom(format_args!("unknown option `{unknown}`{hint}, expected one of `{names}`")))
    }
}
