//! What a component can ask for while it is being recorded.

use crate::engine::{Block, Corrections, ErrorSample, Mode, Observations, Sequel, Signature, StartRows, Trace};
use crate::frozen::RawValues;
use crate::mean::Mean;
use crate::parameter_spec::ParameterSpecs;
use crate::penalty::Counting;
use crate::weighing::Repeat;
use crate::{
    Adjacency, Constraint, Error, Gram, Latent, Layout, Message, ParameterPrior, Shape, Task, TokenRows, Var, limits,
    message,
};
use dkp_tensor::Axes;
use ndarray::Array2;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;

/// A component's access to parameters, noise and the objective. Names are relative to the component's own path.
#[derive(Debug)]
pub struct Context {
    pub(crate) signature: Signature,
    pub(crate) mode: Mode,
    pub(crate) from_prior: bool,
    /// Set if point estimates are drawn from their priors too: the paths of those that are not.
    pub(crate) undrawn: Option<HashSet<String>>,
    /// Set while finding the starts: parameters then equal their start expressions.
    pub(crate) start_rows: Option<StartRows>,
    /// Set while recording a training step: parameters are then states, apart from fixed ones and those at these paths.
    pub(crate) frozen: Option<HashSet<String>>,
    pub(crate) draw_axes: Axes,
    pub(crate) chunk_axes: Axes,
    pub(crate) side: Cell<Option<Var>>,
    /// A column that is one for each row which is held within the training range, so that its trends stop.
    pub(crate) is_held: Option<Var>,
    pub(crate) block: Cell<Option<Block>>,
    pub(crate) corrections: Cell<Option<Corrections>>,
    /// Some of a large table's rows with their predictions, and the errors at those and at neighbours once they have been recorded.
    pub(crate) sampled_rows: Option<(Block, Latent)>,
    pub(crate) error_samples: RefCell<Option<(Observations, [ErrorSample; 2])>>,
    pub(crate) sequel: Option<Sequel>,
    /// How far each joint draw so far lies from its mean, under a sequel.
    pub(crate) deviations: Cell<Option<Var>>,
    /// Set if the read-out conditions on a block: the number of inducing rows that come before the block's.
    pub(crate) own_inducing: Cell<Option<usize>>,
    /// The output's kernel matrix, and what its read-out was asked.
    pub(crate) last_task: Cell<Option<(Gram, Task)>>,
    /// Whether noise that all rows share stands at its mean.
    pub(crate) is_at_centre: bool,
    pub(crate) adjacency: Option<Adjacency>,
    pub(crate) path: RefCell<String>,
    pub(crate) layers: Cell<usize>,
    pub(crate) every_row_induces: Cell<bool>,
    pub(crate) trace: RefCell<Trace>,
    /// Why a component first refused the model.
    pub(crate) refusal: OnceCell<Message>,
    pub(crate) parameter_specs: RefCell<ParameterSpecs>,
    pub(crate) mean: RefCell<Option<Mean>>,
    pub(crate) counting: Cell<Counting>,
    /// Set while a model is tried out on example data, whose sizes are not those of the real data.
    pub(crate) is_trial: bool,
    /// Set while a sampled model records a draw from a prior.
    pub(crate) is_noise_unknown: Cell<bool>,
    pub(crate) token_rows: Cell<Option<TokenRows>>,
    pub(crate) reads_tokens: Cell<bool>,
    pub(crate) weighs_draws: bool,
    pub(crate) repeat: Option<Repeat>,
    /// Set while recording a covariance of f.
    pub(crate) variance_unit: Cell<Option<f64>>,
    /// Set inside a branch on a column of sequences or images: their layout.
    pub(crate) branch: Cell<Option<Layout>>,
    /// Set if the model is frozen inside another: the values of its parameters.
    pub(crate) given: Option<RawValues>,
    /// What an exact read-out predicts at each training row from the others.
    pub(crate) left_out: Cell<Option<Latent>>,
}

impl Context {
    /// A learned scalar above zero.
    pub fn positive(&self, name: &str, start: f64) -> Var {
        self.scalar(name, Constraint::Positive, start)
    }

    /// A learned scalar.
    pub fn real(&self, name: &str, start: f64) -> Var {
        self.scalar(name, Constraint::Real, start)
    }

    /// A learned scalar between zero and one.
    pub fn share(&self, name: &str, start: f64) -> Var {
        self.scalar(name, Constraint::Share, start)
    }

    /// A learned matrix with the shape of `start`.
    ///
    /// `start` is computed once, before training, so it may depend on noise, on [`start_inputs`](Self::start_inputs)
    /// and on anything else in the model. Declaring a name again gives the same parameter.
    pub fn parameter(&self, name: &str, constraint: Constraint, start: Var) -> Var {
        self.declare_learned(name, constraint, start, None)
    }

    /// A [`parameter`](Self::parameter) in the support of `prior`, which it has unless the model gives it another.
    pub fn parameter_with_prior(&self, name: &str, start: Var, prior: &dyn ParameterPrior) -> Var {
        self.declare_learned(name, prior.support(), start, Some(prior))
    }

    /// A matrix that is computed before training and saved with the model, like a parameter, but never learned.
    pub fn fixed(&self, name: &str, value: Var) -> Var {
        self.declare_computed(name, value)
    }

    /// Multiplies the optimiser's steps in the parameter `name` by `scale`, a constant that stretches to its shape.
    ///
    /// A step moves a raw value by about the learning rate. This lets a parameter keep natural units in which that
    /// would be far too much or too little. L-BFGS finds its own scales, and ignores it.
    pub fn scale_steps(&self, name: &str, scale: Var) {
        self.trace.borrow_mut().step_scales.push((self.path_to(name), scale));
    }

    /// The preprocessed inputs of `count` random training rows, for a start. Rows with distinct inputs come first, and
    /// if there are too few rows the rest are standard normal. A graph's nodes are first averaged with their
    /// surroundings.
    pub fn start_inputs(&self, count: usize) -> Var {
        let noise = self.normal("spare-inputs", (count, self.signature.inputs()));
        self.trace.borrow_mut().start_rows = Some(noise.shape());
        self.start_block(|rows| &rows.inputs, noise)
    }

    /// The targets of the rows that [`start_inputs`](Self::start_inputs) gives, then zeros.
    pub fn start_targets(&self, count: usize) -> Var {
        self.start_block(|rows| &rows.targets, Var::full((count, self.signature.targets()), 0.0))
    }

    /// The inputs of all the training rows, saved with the model under `name`, to serve as its inducing points.
    pub fn training_inputs(&self, name: &str) -> Var {
        let (rows, limit) = (self.signature.rows(), limits::INDUCING);
        let message = format_args!("at most {limit} rows can all be inducing points, not {rows}; use a sparse model");
        self.every_row_induces.set(true);
        self.trace.borrow_mut().stored_inputs = Some(self.path_to(name));
        self.fixed(name, self.start_inputs(if self.require(rows <= limit, message) { rows } else { 1 }))
    }

    /// The targets of [`training_inputs`](Self::training_inputs), saved with the model under `name`.
    ///
    /// The model's mean function is taken from them, so that a read-out need not know of it.
    pub fn training_targets(&self, name: &str) -> Var {
        let message = "this needs every training row as an inducing point; give the input `every_row = true`";
        let rows = if self.require(self.every_row_induces.get(), message) { self.signature.rows() } else { 1 };
        self.trace.borrow_mut().stored_targets = Some(self.path_to(name));
        self.less_mean(self.fixed(name, self.start_targets(rows)))
    }

    /// Says that this component's settings or parameters give training rows away, so that the model is saved as one that holds them.
    pub fn reveal_rows(&self) {
        self.trace.borrow_mut().reveals_rows = true;
    }

    /// Standard normal noise, fresh for each draw and step.
    pub fn normal(&self, name: &str, shape: impl Into<Shape>) -> Var {
        if self.is_noise_unknown.get() {
            return self.unknown_normal(name, shape.into());
        }
        if self.is_at_centre {
            Var::full(shape, 0.0)
        } else {
            Var::normal(&self.noise_name(name), shape, self.draw_axes)
        }
    }

    /// Gamma(α, 1) noise with the entries of `shape` as α, and an implicit gradient with respect to them.
    pub fn gamma(&self, name: &str, shape: Var) -> Var {
        if self.is_noise_unknown.get() {
            return self.unknown_gamma(name, shape);
        }
        if self.is_at_centre { shape } else { shape.gamma(&self.noise_name(name), self.draw_axes) }
    }

    /// Standard normal noise with a row for each data row.
    ///
    /// Marginal prediction gives every row the same noise, so that a row's answer depends on neither its batch nor its
    /// position, and curves are smooth.
    pub fn row_normal(&self, name: &str, shape: impl Into<Shape>) -> Var {
        let shape = shape.into();
        if self.is_density() || self.is_frozen() {
            return Var::full(shape, 0.0);
        }
        let (rows, axes) = self.row_noise(shape.rows);
        Var::normal(&self.noise_name(name), (rows, shape.cols), axes).broadcast(shape)
    }

    /// In training, 0 with the chance `rate` and otherwise 1 / (1 − `rate`), with a row for each data row. In prediction it is one.
    pub fn dropout(&self, name: &str, shape: impl Into<Shape>, rate: f64) -> Var {
        let is_valid =
            self.require((0.0..1.0).contains(&rate), format_args!("`dropout` must be from 0 to below 1, not {rate}"));
        if !is_valid || rate == 0.0 || !self.is_training() {
            return Var::full(shape, 1.0);
        }
        let limit = std::f64::consts::SQRT_2 * statrs::function::erf::erfc_inv(2.0 * rate);
        self.row_normal(name, shape).less_than(limit) / (1.0 - rate)
    }

    /// A column of Gamma(α, 1) noise for `rows` data rows, with the scalar `shape` as α; see
    /// [`row_normal`](Self::row_normal).
    pub fn row_gamma(&self, name: &str, shape: Var, rows: usize) -> Var {
        if self.is_density() || self.is_frozen() {
            return shape.broadcast((rows, 1));
        }
        let (distinct, axes) = self.row_noise(rows);
        shape.broadcast((distinct, 1)).gamma(&self.noise_name(name), axes).broadcast((rows, 1))
    }

    /// Refuses the model, naming this component, unless `condition` holds. Returns `condition`.
    ///
    /// A loaded spec bypasses constructors, so this is where a component validates its fields.
    pub fn require(&self, condition: bool, message: impl Display) -> bool {
        if !condition {
            let message = Message::of(message);
            Var::invalid(message.to_string());
            self.refusal.get_or_init(|| message);
        }
        condition
    }

    /// The error for a recording's `fault`. A recording keeps only text, so a refusal gets its settings back here.
    pub(crate) fn error_for(&self, fault: dkp_tensor::Error) -> Error {
        match (&fault, self.refusal.get()) {
            (dkp_tensor::Error::Invalid { place, message, .. }, Some(refusal)) if *refusal == message.as_str() => {
                Error::model(message!("{place}{}{refusal}", if place.is_empty() { "" } else { ": " }))
            }
            _ => fault.into(),
        }
    }

    /// `value`, or one after refusing the model if it is not between one and `limit`.
    pub fn size(&self, name: &str, value: usize, limit: usize) -> usize {
        let message = format_args!("`{name}` must be between 1 and {limit}, not {value}");
        if self.require((1..=limit).contains(&value), message) { value } else { 1 }
    }

    /// `value`, or one after refusing the model if it is not positive and finite.
    pub fn positive_setting(&self, name: &str, value: f64) -> f64 {
        let message = format_args!("`{name}` must be positive and finite, not {value}");
        if self.require(value > 0.0 && value.is_finite(), message) { value } else { 1.0 }
    }

    /// Records a child component, whose names then go under `name`.
    pub fn scope<T>(&self, name: &str, record: impl FnOnce(&Self) -> T) -> T {
        self.at(&self.path_to(name), record)
    }

    /// The sizes of the data.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The layout of a Gram matrix with a row for each of the data's. An image is then just a long row, but the nodes of a graph stay nodes.
    pub fn layout_of_rows(&self) -> Layout {
        if self.signature.layout().has_edges() { Layout::Graph } else { Layout::Points }
    }

    /// The rows' side data, in the user's units, if there are any.
    pub fn side(&self) -> Option<Var> {
        self.side.get()
    }

    /// The edges between the rows, if they are the nodes of a graph. There are none while a model is only tried out.
    pub fn adjacency(&self) -> Option<&Adjacency> {
        self.adjacency.as_ref()
    }

    /// Whether the objective is being recorded, and not a prediction.
    pub fn is_training(&self) -> bool {
        self.mode == Mode::Train
    }

    /// What each real target was divided by (1×T), to bring side data into the model's units.
    pub fn target_scale(&self) -> Var {
        let scales = &self.signature.target_scales;
        Var::from_fn((1, self.signature.targets()), |_, target| scales.get(target).copied().unwrap_or(1.0))
    }

    /// What was taken from each real target (1×T) before it was divided by its [scale](Self::target_scale).
    pub fn target_offset(&self) -> Var {
        let offsets = &self.signature.target_offsets;
        Var::from_fn((1, self.signature.targets()), |_, target| offsets.get(target).copied().unwrap_or(0.0))
    }

    /// Whether rows are drawn jointly, so that Gram matrices must carry [`Gram::joint`].
    pub fn is_joint(&self) -> bool {
        (matches!(self.mode, Mode::Joint | Mode::Covariance) || self.weighs_draws) && self.branch.get().is_none()
    }

    /// Whether layers are to draw from their priors, and ignore their posteriors.
    pub fn is_prior(&self) -> bool {
        self.from_prior || self.is_sampled()
    }

    /// The model's first Gram matrix, for a skip connection.
    pub fn input_gram(&self) -> Option<Gram> {
        self.gram_at("input")
    }

    /// The Gram matrix that has been recorded under this whole path.
    pub(crate) fn gram_at(&self, wanted: &str) -> Option<Gram> {
        self.trace.borrow().grams.iter().rfind(|(path, _)| path == wanted).map(|&(_, gram)| gram)
    }

    /// How the data rows are treated.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Lets the matrix be read out of a fitted model, under the current path.
    pub(crate) fn expose(&self, gram: Gram) -> Gram {
        let mut trace = self.trace.borrow_mut();
        trace.grams.push((self.path.borrow().clone(), gram));
        trace.inducing = trace.inducing.max(gram.size());
        gram
    }

    /// Whether a layer has been begun.
    pub(crate) fn has_layers(&self) -> bool {
        self.layers.get() > 0
    }

    /// Whether there is room for one more layer.
    pub(crate) fn count_layer(&self) -> bool {
        self.layers.set(self.layers.get() + 1);
        self.require(self.layers.get() <= limits::LAYERS, format_args!("a model has at most {} layers", limits::LAYERS))
    }

    /// Records with names that go under `path`, wherever the current component is.
    pub(crate) fn at<T>(&self, path: &str, record: impl FnOnce(&Self) -> T) -> T {
        let outer = self.path.replace(path.to_owned());
        let result = dkp_tensor::labelled(path, || record(self));
        self.path.replace(outer);
        result
    }

    pub(crate) fn path_to(&self, name: &str) -> String {
        let path = self.path.borrow();
        if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
    }

    fn row_noise(&self, rows: usize) -> (usize, Axes) {
        if self.mode == Mode::Marginal { (1, self.draw_axes) } else { (rows, self.draw_axes | self.chunk_axes) }
    }

    fn start_block(&self, block: impl Fn(&StartRows) -> &Array2<f64>, spare: Var) -> Var {
        let Some(values) = self.start_rows.as_ref().map(block).filter(|values| values.ncols() == spare.cols()) else {
            return spare;
        };
        let is_given = Var::from_fn((spare.rows(), 1), |row, _| f64::from(row < values.nrows()));
        is_given.select(Var::from_fn(spare.shape(), |row, col| values.get((row, col)).copied().unwrap_or(0.0)), spare)
    }

    fn scalar(&self, name: &str, constraint: Constraint, start: f64) -> Var {
        let message = format_args!("`{name}` must be {}, not {start}", constraint.description());
        self.require(constraint.raw((0, 0), start).is_finite(), message);
        self.parameter(name, constraint, Var::scalar(start))
    }
}
