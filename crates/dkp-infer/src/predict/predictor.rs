//! The recorded marginal prediction: the inducing points' work is kept for every draw, and rows stream past it.

use super::Prediction;
use super::prediction::{Distributions, Mixtures};
use crate::{Fitted, memory};
use dkp_core::engine::{Family, Mode};
use dkp_core::{Adjacency, Context, Error, Layout, Outcome, Result, Var};
use dkp_tensor::{Axes, Axis, Executor, NoiseKey, Options, Recording};
use ndarray::{Array2, Array4, ArrayView2, ShapeBuilder, s};
use std::sync::{Arc, Mutex, PoisonError};

/// The rows in a chunk, for a few rows and for many.
const FEW_ROWS: usize = 8;
const MANY_ROWS: usize = 128;
/// The chunks that each thread gets in one run.
const CHUNKS_A_THREAD: usize = 4;
/// The least variance of a latent function, whose Gaussian must have a density.
const SMALLEST_VARIANCE: f64 = 1e-20;

/// What to predict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    Target,
    Latent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Purpose {
    quantity: Quantity,
    rows: usize,
    /// Whether there are enough rows for all threads.
    is_shared: bool,
    with_side: bool,
}

/// The predictors that are not in use. A caller takes one out, so callers on several threads don't wait for each other.
#[derive(Debug, Default)]
pub(crate) struct Predictors(Mutex<Vec<Predictor>>);

impl Predictors {
    pub fn predict(
        &self,
        fitted: &Fitted,
        quantity: Quantity,
        x: ArrayView2<'_, f64>,
        side: Option<ArrayView2<'_, f64>>,
        adjacency: Option<&Adjacency>,
    ) -> Result<Prediction> {
        let (x, columns) = (fitted.description.prepare(x)?, fitted.schema().side().len());
        if side.is_some_and(|side| {
            columns == 0 || side.dim() != (x.nrows(), columns) || side.iter().any(|x| !x.is_finite())
        }) {
            return Err(Error::Data(format!("the model takes {columns} column(s) of finite side data for each row")));
        }
        let layout = fitted.signature().layout();
        if adjacency.map(Adjacency::nodes) != (layout == Layout::Graph).then_some(x.nrows()) {
            return Err(Error::Data("a model of a graph needs the edges between its rows (`predict_nodes`, or --edges), and no other takes any".into()));
        }
        let (rows, is_shared) = match layout {
            Layout::Graph => (x.nrows().max(1), false),
            // Eight images fill a cache line at each position, as a convolution needs.
            Layout::Image { .. } => (FEW_ROWS, x.nrows() > FEW_ROWS),
            _ if x.nrows() <= 2 * FEW_ROWS => (FEW_ROWS, false),
            _ => (MANY_ROWS, true),
        };
        let purpose = Purpose { quantity, rows, is_shared, with_side: side.is_some() };
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().extract_if(.., |predictor| predictor.purpose == purpose).next();
        let mut predictor = found.map_or_else(|| Predictor::new(fitted, purpose, adjacency), Ok)?;
        let prediction = predictor.predict(fitted, x.view(), side);
        // A graph's edges are part of its program, which is therefore of no use for another.
        idle().extend(adjacency.is_none().then_some(predictor));
        prediction
    }
}

#[derive(Debug)]
struct Predictor {
    purpose: Purpose,
    executor: Executor,
    inputs: Var,
    side: Option<Var>,
    /// `None` for classes.
    family: Option<Arc<dyn Family>>,
    /// Each outcome's weight and parameters.
    outcomes: Vec<(f64, Vec<Var>)>,
    columns: usize,
    /// One if the outcomes turn out not to be random.
    draws: usize,
    chunks: usize,
    threads: usize,
}

impl Predictor {
    fn new(fitted: &Fitted, purpose: Purpose, adjacency: Option<&Adjacency>) -> Result<Self> {
        let (description, options) = (&fitted.description, Options::new().threads(fitted.threads));
        let threads = options.thread_count();
        let chunks = if purpose.is_shared { threads * CHUNKS_A_THREAD } else { 1 };
        let recording = Recording::new().repeated(description.draws, chunks);
        let input = |columns| Var::input((purpose.rows, columns), Axes::CHUNK);
        let (inputs, side) =
            (input(description.signature.inputs()), purpose.with_side.then(|| input(description.schema.side().len())));
        let cx = Context::new(description.signature.clone(), Mode::Marginal)
            .repeated(description.draws, chunks)
            .with_side(side)
            .with_adjacency(adjacency);
        let latent = description.model.latent(inputs, &cx);
        let (mut outcomes, mut columns) = match purpose.quantity {
            Quantity::Target => (
                cx.scope("likelihood", |cx| description.model.likelihood().predictive(&latent, cx)),
                description.signature.targets(),
            ),
            Quantity::Latent => (
                vec![(1.0, Outcome::normal(latent.mean(), latent.variance().max(SMALLEST_VARIANCE)))],
                latent.mean().cols(),
            ),
        };

        let family = outcomes.first().and_then(|(_, outcome)| outcome.family().cloned());
        let classes = description.schema.classes().filter(|_| purpose.quantity == Quantity::Target);
        let arity = outcomes.first().map_or(0, |(_, outcome)| outcome.parameters().len());
        let alike = outcomes
            .iter()
            .all(|(_, outcome)| outcome.parameters().len() == arity && outcome.family().is_some() == classes.is_none());
        if arity == 0 || !alike {
            return Err(Error::Model(
                "likelihood: its outcomes must be of one family, and classes only if its targets are".into(),
            ));
        }
        if let Some(classes) = classes {
            let mean: Var = outcomes.iter().map(|(weight, outcome)| outcome.parameters()[0] * *weight).sum();
            let mean = mean.total(Axis::Draw) / description.draws as f64;
            (outcomes, columns) = (vec![(1.0, Outcome::classes(mean))], classes.len());
        }
        let full = |parameter: &Var| parameter.broadcast((purpose.rows, columns));
        let outcomes: Vec<(f64, Vec<Var>)> = cx.scope("likelihood", |_| {
            outcomes
                .iter()
                .map(|(weight, outcome)| (*weight, outcome.parameters().iter().map(full).collect()))
                .collect()
        });
        let outputs: Vec<Var> = outcomes.iter().flat_map(|(_, parameters)| parameters.clone()).collect();
        let draws = if outputs.iter().any(|output| output.axes().contains(Axis::Draw)) { description.draws } else { 1 };

        let mut executor = memory::executor(recording.finish_streaming(&outputs)?, &options)?;
        cx.into_trace().feed(&fitted.parameters, &mut executor)?;
        Ok(Self { purpose, executor, inputs, side, family, outcomes, columns, draws, chunks, threads })
    }

    fn predict(
        &mut self,
        fitted: &Fitted,
        x: ArrayView2<'_, f64>,
        side: Option<ArrayView2<'_, f64>>,
    ) -> Result<Prediction> {
        let components = self.draws * self.outcomes.len();
        let mut parameters = Array4::zeros((x.nrows(), self.columns, components, self.outcomes[0].1.len()));
        let length = self.purpose.rows;
        for first in (0..x.nrows()).step_by(length * self.chunks) {
            let starts = (first..x.nrows()).step_by(length).take(self.chunks);
            let pieces: Vec<_> = starts.map(|start| start..x.nrows().min(start + length)).collect();
            for (input, values) in
                [(self.inputs, x.view())].into_iter().chain(self.side.zip(side.as_ref().map(|side| side.view())))
            {
                let mut padded = Array2::zeros((length, values.ncols()));
                for (chunk, piece) in pieces.iter().enumerate() {
                    padded.slice_mut(s![..piece.len(), ..]).assign(&values.slice(s![piece.clone(), ..]));
                    self.executor.set(input, chunk, padded.view())?;
                }
            }
            self.executor.run_chunks(NoiseKey::new(fitted.description.seed, 0), pieces.len())?;
            for (chunk, piece) in pieces.into_iter().enumerate() {
                self.collect(chunk, parameters.slice_mut(s![piece, .., .., ..]))?;
            }
        }
        if let Some(row) = parameters.outer_iter().position(|row| row.iter().any(|x| !x.is_finite())) {
            return Err(Error::Numerical(format!(
                "row {}: its prediction is not finite; check its inputs for extreme values",
                row + 1
            )));
        }

        let Some(family) = self.family.clone() else {
            return Ok(Prediction(Distributions::Classes(parameters.slice_move(s![.., .., 0, 0]))));
        };
        let weights =
            (0..self.draws).flat_map(|_| &self.outcomes).map(|(weight, _)| weight / self.draws as f64).collect();
        let (offsets, scales) = (0..self.columns).map(|function| fitted.description.encoding.units(function)).unzip();
        Ok(Prediction(Distributions::Mixtures(Mixtures {
            family,
            weights,
            parameters,
            offsets,
            scales,
            threads: self.threads,
        })))
    }

    /// Copies a chunk's outputs into `rows`, which is indexed by row, column, component and parameter.
    fn collect(&self, chunk: usize, mut rows: ndarray::ArrayViewMut4<'_, f64>) -> Result<()> {
        let (count, mut values) = (rows.dim().0, Array2::zeros((self.purpose.rows, self.columns).f()));
        let components = (0..self.draws).flat_map(|draw| self.outcomes.iter().map(move |(_, outputs)| (draw, outputs)));
        for (component, (draw, outputs)) in components.enumerate() {
            for (position, &output) in outputs.iter().enumerate() {
                self.executor.get(output, draw, chunk, values.view_mut())?;
                rows.slice_mut(s![.., .., component, position]).assign(&values.slice(s![..count, ..]));
            }
        }
        Ok(())
    }
}
