//! The recorded training objective.

use crate::{Description, memory};
use dkp_core::engine::{Mode, Trace};
use dkp_core::{Adjacency, BatchSource, Context, Error, Latent, Layout, Model, Parameters, Precision, Result, Var};
use dkp_tensor::{Axes, Axis, Executor, NoiseKey, Options, Program, Recording};
use ndarray::{Array2, ShapeBuilder, s};
use std::ops::Range;

/// The most rows in a chunk, which keeps a layer's matrices near the cache. With many inducing points it is 2P instead,
/// to spread the cost of adding up each chunk's P×P gradients.
const CHUNK_ROWS: usize = 320;
/// With one draw, chunks are the only parallel work, so a batch of this size is split even if it would fit in one.
const SPLIT_ROWS: usize = 96;
/// A chunk of images fills one cache line at each position, as a convolution needs.
const IMAGE_BYTES: usize = 64;

/// The objective per training row, in standardised units, and its parts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Objective {
    /// The mean expected log-likelihood of a row.
    pub fit: f64,
    /// Each KL term divided by the number of training rows, with the path of its layer.
    pub divergences: Vec<(String, f64)>,
}

impl Objective {
    /// The fit minus all KL terms: the ELBO, or the DKM objective.
    pub fn total(&self) -> f64 {
        self.fit - self.divergences.iter().map(|(_, divergence)| divergence).sum::<f64>()
    }
}

/// A placeholder, with the array in which one chunk of its values is put together.
struct Feed {
    input: Var,
    values: Array2<f64>,
}

impl Feed {
    fn new(rows: usize, cols: usize, axes: Axes) -> Self {
        Self { input: Var::input((rows, cols), axes), values: Array2::zeros((rows, cols).f()) }
    }
}

/// The objective for batches of one size, ready to replay.
pub(super) struct Recorded {
    pub executor: Executor,
    parts: Parts,
    /// One parameter's gradient at a time.
    buffer: Vec<f64>,
}

/// The inputs and outputs of the program.
struct Parts {
    trace: Trace,
    chunks: usize,
    inputs: Feed,
    targets: Feed,
    side: Option<Feed>,
    /// The share of each row, or of each of its targets, in the fit; zero for a missing one, and for the places that only
    /// fill a chunk up.
    weights: Feed,
    /// The share of each row in the mean entropy, if that is minimised; zero for a row with a label.
    unlabelled: Option<Feed>,
    kl_weight: Var,
    fit: Var,
    divergences: Vec<Var>,
    gradients: Vec<Var>,
    /// Σ|gradient| of each parameter, which is finite if the gradient is.
    gradient_sizes: Vec<Var>,
}

/// What to record.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub adjacency: Option<&'a Adjacency>,
    pub precision: Precision,
    pub batch: usize,
    pub draws: usize,
    pub gradients: bool,
    pub entropy_weight: f64,
}

/// The objective, planned but with no memory taken yet.
pub(super) struct Planned(Program, Parts);

impl Planned {
    pub fn new(description: &Description, request: Request<'_>) -> Result<Self> {
        let inducing = description.model.trace(&description.signature)?.inducing();
        let (mut program, mut parts) = Parts::record(description, request, inducing)?;
        if request.draws > 1 && !program.is_random() {
            (program, parts) = Parts::record(description, Request { draws: 1, ..request }, inducing)?;
        }
        Ok(Self(program, parts))
    }

    pub fn bytes(&self, options: &Options) -> usize {
        Executor::bytes_needed(&self.0, options)
    }

    pub fn parameter_count(&self) -> usize {
        self.1.trace.parameter_count()
    }

    pub fn allocate(self, options: &Options) -> Result<Recorded> {
        Ok(Recorded { executor: memory::executor(self.0, options)?, parts: self.1, buffer: Vec::new() })
    }
}

impl Recorded {
    pub fn is_random(&self) -> bool {
        self.executor.program().is_random()
    }

    /// Sets the rows, of which there must be at least one, augmented if a seed and a step are given. The fit is then an
    /// estimate of the mean over the training rows that have a target.
    pub fn load(
        &mut self,
        description: &Description,
        data: &dyn BatchSource,
        rows: &[usize],
        step: Option<(u64, usize)>,
    ) -> Result<()> {
        let Parts { chunks, inputs, targets, side, weights, unlabelled, .. } = &mut self.parts;
        let (mut pieces, all_targets) = (rows.chunks(inputs.values.nrows()), data.targets());
        let share = data.rows() as f64 / description.signature.rows() as f64 / rows.len() as f64;
        let spare = data.rows().saturating_sub(description.signature.rows()).max(1);
        let share_of_spare = data.rows() as f64 / spare as f64 / rows.len() as f64;
        let noise = step.map(|(seed, step)| seed.rotate_left(32) ^ step as u64);
        for chunk in 0..*chunks {
            // Places with no row of their own keep whatever finite values they held.
            let piece = pieces.next().unwrap_or_default();
            data.batch(piece, &description.schema, noise, inputs.values.slice_mut(s![..piece.len(), ..]));
            [&mut *weights].into_iter().chain(&mut *unlabelled).for_each(|feed| feed.values.fill(0.0));
            for (position, &row) in piece.iter().enumerate() {
                let (target, mut weight) = (all_targets.row(row), weights.values.row_mut(position));
                description.encoding.encode(target, targets.values.row_mut(position));
                if weight.len() == target.len() {
                    weight.zip_mut_with(&target, |weight, y| *weight = if y.is_nan() { 0.0 } else { share });
                } else if target.iter().all(|y| !y.is_nan()) {
                    weight.fill(share);
                }
                if let Some(feed) = unlabelled.as_mut().filter(|_| target[0].is_nan()) {
                    feed.values[[position, 0]] = share_of_spare;
                }
                if let Some((feed, side)) = side.as_mut().zip(data.side()) {
                    feed.values.row_mut(position).assign(&side.row(row));
                }
            }
            for feed in [&*inputs, &*targets, &*weights].into_iter().chain(&*side).chain(&*unlabelled) {
                self.executor.set(feed.input, chunk, feed.values.view())?;
            }
        }
        Ok(())
    }

    /// Runs the program, and returns the fit and the sum of the KL terms.
    pub fn run(&mut self, parameters: &Parameters, kl_weight: f64, key: NoiseKey) -> Result<(f64, f64)> {
        self.parts.trace.feed(parameters, &mut self.executor)?;
        self.executor.set(self.parts.kl_weight, 0, ndarray::aview2(&[[kl_weight]]))?;
        self.executor.run(key)?;
        let finite = |path: &str, output: Var| match self.executor.scalar(output)? {
            value if value.is_finite() => Ok(value),
            value => {
                Err(Error::Numerical(format!("{path}: its term of the objective is {value}; lower the learning rate")))
            }
        };
        let terms = self.parts.trace.penalties().iter().zip(&self.parts.divergences);
        let divergence = terms.map(|((path, _), &output)| finite(path, output)).sum::<Result<f64>>()?;
        Ok((finite("likelihood", self.parts.fit)?, divergence))
    }

    /// The parts of the objective in the last run.
    pub fn parts(&self) -> Result<Objective> {
        let terms = self.parts.trace.penalties().iter().zip(&self.parts.divergences);
        let divergences = terms.map(|((path, _), &output)| Ok((path.clone(), self.executor.scalar(output)?)));
        Ok(Objective { fit: self.executor.scalar(self.parts.fit)?, divergences: divergences.collect::<Result<_>>()? })
    }

    /// Refuses a last run whose gradient is not finite.
    pub fn check_gradient(&self) -> Result<()> {
        for (path, &size) in self.parts.trace.paths().zip(&self.parts.gradient_sizes).rev() {
            if !self.executor.scalar(size)?.is_finite() {
                return Err(Error::Numerical(format!("{path}: its gradient is not finite; lower the learning rate")));
            }
        }
        Ok(())
    }

    /// The last run's gradient, laid out like [`Parameters::raw`].
    pub fn gradient(&self, parameters: &Parameters) -> Result<Vec<f64>> {
        let mut gradient = vec![0.0; parameters.raw().len()];
        self.parts.trace.collect(&self.parts.gradients, parameters, &self.executor, &mut gradient)?;
        Ok(gradient)
    }

    /// Calls `update` with the place, the values and the last run's gradient of each learned parameter.
    pub fn follow_gradient(
        &mut self,
        parameters: &mut Parameters,
        update: impl FnMut(Range<usize>, &mut [f64], &[f64]),
    ) -> Result<()> {
        self.parts.trace.for_each_learned((&self.parts.gradients, &self.executor), parameters, &mut self.buffer, update)
    }
}

impl Parts {
    fn record(description: &Description, request: Request<'_>, inducing: usize) -> Result<(Program, Self)> {
        let (Description { model, signature, schema, .. }, Request { batch, draws, .. }) = (description, request);
        let fewest = batch.div_ceil(CHUNK_ROWS.max(2 * inducing));
        let in_parts = |chunks: usize| (chunks, batch.div_ceil(chunks));
        let (chunks, length) = match signature.layout() {
            Layout::Graph => in_parts(1),
            Layout::Image { .. } => {
                let images = IMAGE_BYTES / if request.precision == Precision::F32 { 4 } else { 8 };
                (batch.div_ceil(images), images)
            }
            _ if batch < SPLIT_ROWS => in_parts(1),
            _ if draws == 1 => in_parts(fewest.next_multiple_of(2)),
            _ => in_parts(fewest),
        };
        let recording = Recording::new().repeated(draws, chunks);
        let feed = |cols| Feed::new(length, cols, Axes::CHUNK);
        let (inputs, targets) = (feed(signature.inputs()), feed(signature.targets()));
        let side = (!schema.side().is_empty()).then(|| feed(schema.side().len()));
        let kl_weight = Var::input((1, 1), Axes::NONE);

        let cx = Context::new(signature.clone(), Mode::Train)
            .repeated(draws, chunks)
            .with_side(side.as_ref().map(|side| side.input))
            .with_adjacency(request.adjacency);
        let latent = model.latent(inputs.input, &cx);
        let terms = model.row_fit(&latent, targets.input, &cx);
        let terms = if terms.cols() == schema.targets().len() { terms } else { terms.row_sums() };
        let weights = feed(terms.cols());
        let expected = (terms * weights.input).sum().total(Axis::Chunk);
        let mean = |term: Var, rows: usize| term.total(Axis::Draw) / (draws * rows) as f64;
        let fit = latent.log_evidence().map_or(mean(expected, 1), |evidence| mean(evidence, signature.rows()));
        let unlabelled = (request.entropy_weight > 0.0).then(|| feed(1));
        let doubt = unlabelled.as_ref().map(|feed| {
            mean((entropy(model, &latent, &cx) * feed.input).sum().total(Axis::Chunk), 1) * request.entropy_weight
        });
        let trace = cx.into_trace();
        if let Some((path, _)) = trace.penalties().iter().find(|(_, term)| term.axes().contains(Axis::Chunk)) {
            return Err(Error::Model(format!("{path}: a penalty cannot depend on the data rows")));
        }
        let divergences: Vec<Var> = trace.penalties().iter().map(|&(_, term)| mean(term, signature.rows())).collect();
        let weighted = fit - kl_weight * divergences.iter().copied().sum::<Var>();
        let weighted = doubt.map_or(weighted, |doubt| weighted - doubt);
        let gradients = if request.gradients { weighted.gradients(&trace.raw_values()) } else { Vec::new() };

        let gradient_sizes: Vec<Var> = gradients.iter().map(|gradient| gradient.abs().sum()).collect();
        let program = recording.finish(&[&[fit], &divergences[..], &gradients, &gradient_sizes].concat())?;
        if side.as_ref().is_some_and(|side| !program.reads(side.input)) {
            let name = model.likelihood().typetag_name();
            return Err(Error::Data(format!(
                "the `{name}` likelihood makes no use of side data such as error bars; leave them out"
            )));
        }
        Ok((
            program,
            Self {
                trace,
                chunks,
                inputs,
                targets,
                side,
                weights,
                unlabelled,
                kl_weight,
                fit,
                divergences,
                gradients,
                gradient_sizes,
            },
        ))
    }
}

/// −Σ p ln p of each row's classes, at the mean of the latent functions.
fn entropy(model: &Model, latent: &Latent, cx: &Context) -> Var {
    let outcome = cx.scope("likelihood", |cx| model.likelihood().outcome(latent.mean(), cx));
    let terms = outcome.parameters().iter().map(|&p| p * (p + 1e-30).ln());
    -terms.sum::<Var>().row_sums()
}
