//! A whole model, as a value that can be cloned, compared and saved.

use crate::engine::{Conditioning, Mode, Signature, StartRows, Trace};
use crate::graph::Nodes;
use crate::parameter_spec::ParameterSpecs;
use crate::{
    Conditional, Context, Error, Gram, Input, Kernel, Latent, Layer, Layout, Likelihood, MeanFunction, ModelBuilder,
    ParameterSpec, Parameters, Readout, Result, TargetKind, TargetScaling, Task, Var, limits,
};
use dkp_tensor::{Axes, Axis, Recording};
use serde::{Deserialize, Serialize};

/// A way to make a Gram matrix, an output kernel with its read-out, and a likelihood. It holds no parameter values.
///
/// The Gram matrix comes from a graph of named nodes, or from its short form: a chain of an input and some layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) jitter: Option<f64>,
    /// The number of inducing rows that a graph's branches share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inducing: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) every_row: bool,
    /// The chance that a graph's trends stop where the training rows end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stopping: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) targets: Option<TargetScaling>,
    #[serde(default, skip_serializing_if = "Nodes::is_empty")]
    pub(crate) nodes: Nodes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<Box<dyn Input>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) layers: Vec<Box<dyn Layer>>,
    pub(crate) output: Output,
    pub(crate) likelihood: Box<dyn Likelihood>,
    #[serde(default, skip_serializing_if = "ParameterSpecs::is_empty")]
    pub(crate) parameters: ParameterSpecs,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Output {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<String>,
    pub kernel: Box<dyn Kernel>,
    pub readout: Box<dyn Readout>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean: Option<Box<dyn MeanFunction>>,
}

impl Output {
    /// The nodes that the read-out reads beside those of `from`.
    pub fn other_nodes(&self) -> &[String] {
        self.readout.solver().map_or(&[], |solver| solver.nodes())
    }
}

impl Model {
    /// Starts composing a model.
    pub fn builder() -> ModelBuilder {
        ModelBuilder::default()
    }

    /// A chain's hidden layers. A graph has nodes instead.
    pub fn layers(&self) -> &[Box<dyn Layer>] {
        &self.layers
    }

    /// The likelihood.
    pub fn likelihood(&self) -> &dyn Likelihood {
        &*self.likelihood
    }

    /// A copy of the likelihood, for another model.
    pub fn boxed_likelihood(&self) -> Box<dyn Likelihood> {
        self.likelihood.clone()
    }

    /// How many training rows the read-out conditions on at a time, if it takes them in place of a learned posterior.
    pub fn conditioning(&self) -> Option<Conditioning> {
        self.output.readout.solver().map(|solver| solver.conditioning())
    }

    /// The most made-up points in a summary of the training rows; zero if the read-out cannot predict from one.
    pub fn summary_points(&self) -> usize {
        self.output.readout.solver().map_or(0, |solver| solver.summary_points().min(solver.conditioning().most_rows))
    }

    /// The jitter that the model asks for, if it doesn't leave that to the precision.
    pub fn jitter(&self) -> Option<f64> {
        self.jitter
    }

    /// The chance that its trends stop where the training rows end, if it allows for that; see [`ModelBuilder::stopping`].
    pub fn stopping(&self) -> Option<f64> {
        self.stopping
    }

    /// The same model, with `spec` for the parameter at `path`; see [`ModelBuilder::parameter`].
    pub fn with_parameter(mut self, path: &str, spec: ParameterSpec) -> Result<Self> {
        self.parameters.insert(path, spec);
        self.validate()?;
        Ok(self)
    }

    /// The same model, with this mean function.
    pub fn with_mean(mut self, mean: impl Into<Box<dyn MeanFunction>>) -> Result<Self> {
        self.output.mean = Some(mean.into());
        self.validate()?;
        Ok(self)
    }

    /// Records the model on example data, so that one which cannot work is refused before any arithmetic.
    pub fn validate(&self) -> Result<()> {
        if let Some(jitter) = self.jitter.filter(|jitter| !(0.0..=1.0).contains(jitter)) {
            return Err(Error::Model(format!("`jitter` must be between 0 and 1, not {jitter}")));
        }
        if let Some(chance) = self.stopping.filter(|&chance| !(chance > 0.0 && chance < 1.0)) {
            return Err(Error::Model(format!("`stopping` is a chance above 0 and below 1, not {chance}")));
        }
        self.trace_under(Context::new(self.example(), Mode::Train).on_trial()).map(drop)
    }

    /// The path of the first Gram matrix that is random in prediction, or else of the first variational parameter.
    /// It is `None` if all are fixed or point estimates.
    pub fn random_layer(&self) -> Result<Option<String>> {
        let recording = Recording::new();
        let cx = Context::new(self.example(), Mode::Marginal).repeated(2, 1).on_trial();
        self.declare_at(Var::input((2, cx.signature().inputs()), Axes::NONE), &cx);
        recording.check()?;
        let trace = cx.into_trace();
        let random_gram = trace.grams().iter().find(|(_, gram)| gram.ti().axes().contains(Axis::Draw));
        Ok(random_gram.map(|(path, _)| path.as_str()).or(trace.variational_parameter()).map(str::to_owned))
    }

    /// The number of layers that learn a Gram matrix, and one for the output.
    pub fn depth(&self) -> usize {
        let _recording = Recording::new();
        let cx = Context::new(self.example(), Mode::Train).on_trial();
        self.declare(&cx);
        let trace = cx.into_trace();
        let is_learned = |path: &String| trace.penalties().iter().any(|(charged, _)| charged == path);
        1 + trace.grams().iter().filter(|(path, _)| is_learned(path)).count()
    }

    /// Whether every training row is an inducing point.
    pub fn is_full_rank(&self) -> bool {
        let _recording = Recording::new();
        let cx = Context::new(self.example(), Mode::Train).on_trial();
        self.declare(&cx);
        cx.every_row_induces.get()
    }

    /// Records the latent function at the rows of `batch`.
    pub fn latent(&self, batch: Var, cx: &Context) -> Latent {
        let gram = self.last_gram(batch, cx);
        self.read_out(gram, &gram, batch, cx)
    }

    /// The latent function under the output kernel of `covariance`, which is the last `gram` or one term of it.
    pub(crate) fn read_out(&self, gram: Gram, covariance: &Gram, batch: Var, cx: &Context) -> Latent {
        let (gram, covariance) = (cx.without_own_inducing(gram), cx.without_own_inducing(*covariance));
        let observations = self.observations(cx);
        self.record_error_samples(batch, cx);
        let task = cx.scope("likelihood", |cx| {
            let width = cx.size("latent width", self.likelihood.latent_width(cx.signature().targets()), limits::WIDTH);
            let start = self.likelihood.start(cx.start_targets(gram.size())).broadcast((gram.size(), width));
            let is_class = self.likelihood.targets() == TargetKind::Class;
            let separate_functions = if is_class { 1 } else { cx.signature().targets() };
            Task {
                gram,
                start,
                separate_functions,
                first_function: 0,
                observations,
                noise_variance: cx.without_penalties(|cx| self.likelihood.noise_variance(cx)),
            }
        });
        cx.scope("output", |cx| {
            cx.require(
                !matches!(gram.layout(), Layout::Image { .. }),
                "images must be pooled or flattened before the output",
            );
            cx.require(gram.layout().token_columns().is_none(), "sequences must be pooled before the output");
            cx.require(
                cx.reads_tokens.get() || cx.signature().layout().token_columns().is_none(),
                "the data are sequences, which this model would take as numbers; use the `transformer-dkm` preset",
            );
            let kernel = cx.with_variance_unit(self.variance_unit(cx), |cx| covariance.apply(&*self.output.kernel, cx));
            let kernel = Conditional::new(&kernel, cx);
            cx.last_task.set(Some((*kernel.kernel(), task)));
            let readout = &self.output.readout;
            let read_out = |task: &Task| {
                cx.scope("readout", |cx| {
                    if cx.takes_draws() {
                        cx.sampled_output(&**readout, &kernel, task)
                    } else if cx.is_prior() {
                        readout.prior(&kernel, task, cx)
                    } else {
                        readout.forward(&kernel, task, cx)
                    }
                })
            };
            let latent = match &self.output.mean {
                Some(mean) => cx.around_mean(&**mean, batch, &task, read_out),
                None => read_out(&task),
            };
            let (found, rows, width) = (latent.mean().shape(), batch.rows(), task.width());
            cx.require(
                found == (rows, width).into(),
                format_args!("the read-out's mean is {found}, not {rows}×{width}"),
            );
            self.calibrated(latent, cx)
        })
    }

    /// Records the expected log-likelihood of each row: a column for each target, or a single one.
    pub fn row_fit(&self, latent: &Latent, targets: Var, cx: &Context) -> Var {
        cx.scope("likelihood", |cx| {
            let expected = |latent: &Latent| match cx.is_density() {
                true => self.likelihood.log_density(latent.mean(), targets, cx),
                false => self.likelihood.expected_log_density(latent, targets, cx),
            };
            let mut fit = cx.with_distinct_penalties(|_| expected(latent));
            if let Some(mean) = latent.mirrored {
                fit = (fit + cx.without_penalties(|_| expected(&Latent::new(mean, latent.variance())))) * 0.5;
            }
            fit.broadcast((targets.rows(), fit.cols()))
        })
    }

    /// Whether the likelihood makes any use of this many columns of side data.
    pub fn reads_side(&self, signature: &Signature, columns: usize) -> bool {
        let recording = Recording::new();
        let input = |columns: usize| Var::input((2, columns), Axes::NONE);
        let side = input(columns);
        let cx = Context::new(signature.clone(), Mode::Train).with_side(Some(side));
        let f = input(self.likelihood.latent_width(signature.targets()));
        let density = self.likelihood.log_density(f, input(signature.targets()), &cx);
        recording.finish(&[density]).map_or(true, |program| program.reads(side))
    }

    /// The parameters at their starts.
    pub fn start(&self, signature: &Signature, rows: StartRows, seed: u64) -> Result<Parameters> {
        Parameters::start(|| Context::new(signature.clone(), Mode::Train), rows, seed, |cx| self.declare(cx))
    }

    /// What the model declares for data of this signature.
    pub fn trace(&self, signature: &Signature) -> Result<Trace> {
        self.trace_under(Context::new(signature.clone(), Mode::Train))
    }

    fn trace_under(&self, cx: Context) -> Result<Trace> {
        let recording = Recording::new();
        self.declare(&cx);
        recording.check().map_err(|fault| cx.error_for(fault))?;
        if cx.is_sampled() {
            // The specs of its posteriors' parameters have nothing to apply to.
            if !cx.every_row_induces.get() {
                let remedy = "make it take `training_inputs` where the context `is_sampled`";
                return Err(Error::Model(format!(
                    "input: a sampled model needs every row as an inducing point; {remedy}"
                )));
            }
        } else {
            self.parameters.check(&cx)?;
        }
        Ok(cx.into_trace())
    }

    fn example(&self) -> Signature {
        let of_graph = || Signature::new(self.named_columns().len().max(1), 1, 10);
        let example = self.input.as_ref().map_or_else(of_graph, |input| input.example());
        let targets = if self.likelihood.targets() == TargetKind::Class { 3 } else { example.targets() };
        Signature::new(example.inputs(), targets, example.rows()).with_layout(example.layout())
    }

    fn declare(&self, cx: &Context) {
        self.declare_at(cx.start_inputs(2), cx);
    }

    /// Records every part of the model, on a batch of two rows.
    fn declare_at(&self, batch: Var, cx: &Context) {
        let latent = self.latent(batch, cx);
        self.row_fit(&latent, cx.start_targets(2), cx);
        cx.scope("likelihood", |cx| cx.without_penalties(|cx| self.likelihood.outcome(latent.mean(), cx)));
    }
}

/// Models are equal when their specs are.
impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        matches!((serde_json::to_value(self), serde_json::to_value(other)), (Ok(a), Ok(b)) if a == b)
    }
}
