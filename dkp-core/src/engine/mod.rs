//! What an inference engine needs to record a model and feed it, and what a read-out needs to condition on training rows.
//!
//! An engine records a [`Model`](crate::Model) once, under a [`Context`], and runs the result as a program.
//!
//! | To | Use |
//! |---|---|
//! | Describe the data | [`Signature`] and its `with_` methods, [`Ranges`], [`RowCounts`] |
//! | Start the parameters | [`Model::start`](crate::Model::start) on some [`StartRows`] |
//! | Say what is recorded | [`Context::new`] with a [`Mode`], then [`repeated`](Context::repeated), [`learning_all_but`](Context::learning_all_but) and the like |
//! | Record the model | [`Model::latent`](crate::Model::latent), then [`row_fit`](crate::Model::row_fit) or [`censored_fit`](crate::Model::censored_fit) |
//! | Find its penalties, and feed its parameters | The context's [`Trace`] |
//! | Move the parameters on the host | [`Parameters::raw_mut`] and [`Parameters::learned`] |
//! | Train a read-out that has a [`Solver`] | [`Context::with_block`], [`Model::first_sites`](crate::Model::first_sites) and [`block_fit`](crate::Model::block_fit) |
//! | Summarise a prediction | The [`Family`] of each [`Outcome`] |
//! | Refuse work that cannot fit | [`memory`] |

pub mod memory;
mod moments;
mod remainder;
mod signature;
mod trace;

pub use crate::conditioning::{
    Block, BlockFit, Conditioning, Corrections, Counts, ErrorSample, Explanation, LeftOut, Neighbourhood, Observations,
    RowSummary, Solution, Solver, SummarySolution, SummaryTerms,
};
pub use crate::count_distribution::{CountDistribution, DiscreteMoments, Signed, Unsigned};
pub use crate::data::Reversible;
pub use crate::field::{hashed_label, is_hashed_label};
pub use crate::formula::Formula;
pub use crate::graph::describe_columns;
pub use crate::outcome::Family;
pub use crate::parameters::covers;
pub use crate::ranges::{Ranges, ValueRange};
pub use crate::row_counts::RowCounts;
pub use crate::sampling::Sampled;
pub use crate::sequel::Sequel;
pub use crate::top_k::top_k;
pub use moments::{mean_and_deviation, weighted_mean_and_deviation};
pub use remainder::Remainder;
pub use signature::Signature;
pub(crate) use trace::{Declared, Role};
pub use trace::{Learned, Trace, Unknown};

use crate::{Adjacency, Context, Error, Outcome, Parameters, Result, Var};
use dkp_tensor::{Axes, NoiseKey, Options, Recording, Runner};
use ndarray::Array2;
use std::sync::Arc;

/// How the data rows are treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Each row by itself, with its own noise.
    Train,
    /// Each row by itself, with the same noise as every other.
    Marginal,
    /// All rows together.
    Joint,
    /// All rows together, with the covariance of the latent functions in place of a draw.
    Covariance,
}

/// The training rows from which parameters take their starts, preprocessed, in the order in which to use them.
#[derive(Clone, Debug)]
pub struct StartRows {
    pub(crate) inputs: Array2<f64>,
    pub(crate) targets: Array2<f64>,
}

impl StartRows {
    /// Rows with these inputs and encoded targets.
    pub fn new(inputs: Array2<f64>, targets: Array2<f64>) -> Self {
        Self { inputs, targets }
    }
}

/// The step whose noise the starts use; training never gets this far.
const START_STEP: u64 = u64::MAX;

impl Context {
    /// A context for the open recording, of one draw and one chunk, in which parameters are inputs.
    pub fn new(signature: Signature, mode: Mode) -> Self {
        Self {
            signature,
            mode,
            from_prior: false,
            undrawn: None,
            start_rows: None,
            frozen: None,
            draw_axes: Axes::NONE,
            chunk_axes: Axes::NONE,
            side: Default::default(),
            is_held: None,
            block: Default::default(),
            corrections: Default::default(),
            sampled_rows: None,
            error_samples: Default::default(),
            sequel: None,
            deviations: Default::default(),
            own_inducing: Default::default(),
            last_task: Default::default(),
            is_at_centre: false,
            adjacency: None,
            path: Default::default(),
            layers: Default::default(),
            every_row_induces: Default::default(),
            trace: Default::default(),
            parameter_specs: Default::default(),
            mean: Default::default(),
            counting: Default::default(),
            is_trial: false,
            is_noise_unknown: Default::default(),
            token_rows: Default::default(),
            reads_tokens: Default::default(),
            refusal: Default::default(),
            weighs_draws: false,
            repeat: None,
            variance_unit: Default::default(),
            branch: Default::default(),
            given: None,
            left_out: Default::default(),
        }
    }

    /// Makes noise fresh for each draw and each chunk, where there are several.
    pub fn repeated(self, draws: usize, chunks: usize) -> Self {
        let several = |count, axes| if count > 1 { axes } else { Axes::NONE };
        Self { draw_axes: several(draws, Axes::DRAW), chunk_axes: several(chunks, Axes::CHUNK), ..self }
    }

    /// Marks the data as only an example.
    pub(crate) fn on_trial(self) -> Self {
        Self { is_trial: true, ..self }
    }

    /// Gives the rows side data.
    pub fn with_side(self, side: Option<Var>) -> Self {
        Self { side: side.into(), ..self }
    }

    /// Holds the rows in which this column is one within the training range, if the model's trends may stop.
    pub fn holding(self, is_held: Option<Var>) -> Self {
        Self { is_held, ..self }
    }

    /// Gives the training rows for the read-out to condition on.
    pub fn with_block(self, block: Option<Block>) -> Self {
        Self { block: block.into(), ..self }
    }

    /// Puts each variational parameter and hidden layer at the centre of its posterior, and not at a draw.
    pub fn at_centre(self, is_at_centre: bool) -> Self {
        Self { is_at_centre, ..self }
    }

    /// Joins the rows by edges.
    pub fn with_adjacency(self, adjacency: Option<&Adjacency>) -> Self {
        Self { adjacency: adjacency.cloned(), ..self }
    }

    /// Makes layers draw from their priors.
    pub fn drawing_from_prior(self, from_prior: bool) -> Self {
        Self { from_prior, ..self }
    }

    /// With `held`, draws each point estimate that has a prior from that prior, unless its path is among them.
    pub fn drawing_all_but(self, held: Option<&[String]>) -> Self {
        Self { undrawn: held.map(|paths| paths.iter().cloned().collect()), ..self }
    }

    /// Makes each parameter a state of the program, named by its path, unless it is fixed or among `frozen`.
    pub fn learning_all_but(self, frozen: &[String]) -> Self {
        Self { frozen: Some(frozen.iter().cloned().collect()), ..self }
    }

    /// All that the components have declared so far.
    pub fn trace(&self) -> Trace {
        self.trace.borrow().clone()
    }

    /// All that the components declared.
    pub fn into_trace(self) -> Trace {
        self.trace.into_inner()
    }
}

impl Parameters {
    /// The starts of all the parameters that `record` declares under `cx`, which is made inside a new recording.
    pub fn start(
        cx: impl FnOnce() -> Context,
        rows: StartRows,
        seed: u64,
        record: impl FnOnce(&Context),
    ) -> Result<Self> {
        let recording = Recording::new();
        let cx = Context { start_rows: Some(rows), ..cx() };
        record(&cx);
        let trace = cx.into_trace();
        let mut runner = Runner::new(recording.finish(&trace.raw_values())?, &Options::new().threads(1))?;
        runner.run(NoiseKey::new(seed, START_STEP))?;
        let mut parameters = trace.zeroed_parameters();
        for (declared, entry) in trace.parameters.iter().zip(&parameters.entries) {
            let raw = &mut parameters.raw[entry.range.clone()];
            trace::read(&runner, declared.raw, entry.shape, raw)?;
            if !raw.iter().all(|x| x.is_finite()) {
                return Err(Error::Model(format!("`{}` must start {}", entry.path, entry.constraint.description())));
            }
        }
        Ok(parameters)
    }
}

impl crate::Latent {
    /// The distribution of f + `offset`, for a likelihood to take.
    pub fn with_row_offset(&self, offset: Var) -> Self {
        let mut shifted = Self::new(self.mean() + offset, self.variance());
        shifted.mirrored = self.mirrored.map(|mean| mean + offset);
        shifted
    }
}

impl Outcome {
    /// The family; `None` for classes.
    pub fn family(&self) -> Option<&Arc<dyn Family>> {
        self.family.as_ref()
    }

    /// The family's parameters, or the class probabilities alone.
    pub fn parameters(&self) -> &[Var] {
        &self.parameters
    }
}
