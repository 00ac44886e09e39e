//! The recorded training objective.

use super::loader::{Chunk, Selection};
use super::method::Estimate;
use super::setup::Setup;
use crate::Description;
use crate::session::{Plan, Recorder, Request, Rows, Session};
use dkp_core::engine::{Mode, Trace};
use dkp_core::{Adjacency, BatchSource, Context, Error, Latent, Model, Parameters, Precision, Result, Shape, Var};
use dkp_tensor::{Axes, Axis, NoiseKey, Options};

/// The most rows in a chunk, which keeps a layer's matrices near the cache. With many inducing points it is 2P instead,
/// to spread the cost of adding up each chunk's P×P gradients.
const CHUNK_ROWS: usize = 320;
/// With one draw, chunks are the only parallel work, so a batch of this size is split even if it would fit in one.
const SPLIT_ROWS: usize = 96;
/// A chunk of images fills one cache line at each position, as a convolution needs.
const CACHE_LINE_BYTES: usize = 64;
/// The most draws in one run of [`evaluate`].
const EVALUATION_DRAWS: usize = 10;
/// The noise of [`evaluate`] is counted down from here, far from that of any training step.
const EVALUATION_STEP: u64 = u64::MAX - 1;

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

/// The objective over all training rows, from at least `draws` draws.
pub(super) fn evaluate(
    setup: &Setup,
    data: &dyn BatchSource,
    parameters: &Parameters,
    draws: usize,
) -> Result<Objective> {
    let draws_per_run = draws.min(EVALUATION_DRAWS);
    let planned = Draft::new(setup, data.adjacency(), draws_per_run, Purpose::Value)?.finish(setup)?;
    let runs_per_batch = if planned.plan.program.is_random() { draws.div_ceil(draws_per_run) } else { 1 };
    let options = setup.settings.options();
    planned.plan.check_memory(&options, 0)?;
    let mut program = planned.allocate(setup, &options)?;
    program.session.set_parameters(parameters)?;

    let zeros = program.terms.divergences.iter().map(|(path, _)| (path.clone(), 0.0));
    let mut total = Objective { fit: 0.0, divergences: zeros.collect() };
    let all_rows: Vec<usize> = (0..data.rows()).collect();
    let mut step = EVALUATION_STEP;
    for rows in all_rows.chunks(setup.batch_rows) {
        program.load(&setup.description, Selection { data, rows, noise: None }, |_, _| Ok(()))?;
        let share = rows.len() as f64 / (all_rows.len() * runs_per_batch) as f64;
        for _ in 0..runs_per_batch {
            total.fit += share * program.run(1.0, NoiseKey::new(setup.settings.seed, step))?.fit;
            for ((_, sum), (_, term)) in total.divergences.iter_mut().zip(&program.terms.divergences) {
                *sum += share * program.session.runner.scalar(*term)?;
            }
            step -= 1;
        }
    }
    Ok(total)
}

/// What the objective is recorded for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Value,
    /// Its gradient too, with the parameters as inputs.
    Gradient,
    /// Its gradient too, with all parameters but the frozen ones as states, for the caller to replace.
    Update {
        frozen: &'a [String],
    },
}

/// The inputs and outputs that the objective adds to a model's program.
pub(super) struct Terms {
    /// The inputs for those of a [`Chunk`].
    targets: Var,
    weights: Var,
    unlabelled: Option<Var>,
    weight_columns: usize,

    kl_weight: Var,
    fit: Var,
    /// Each KL term per row, with the path of its layer.
    divergences: Vec<(String, Var)>,
    /// One for each of [`Trace::raw_values`], or none if only the value is wanted.
    pub gradients: Vec<Var>,
}

/// The objective in a recording that is still open.
pub(super) struct Draft {
    recorder: Recorder,
    pub trace: Trace,
    pub terms: Terms,
}

impl Draft {
    /// Records the objective with `draws` draws, or with one if it turns out to have no noise.
    pub fn new(setup: &Setup, adjacency: Option<&Adjacency>, draws: usize, purpose: Purpose<'_>) -> Result<Self> {
        let Description { model, signature, schema, .. } = &setup.description;
        let rows = chunking(setup, draws);
        let learning_all_but = match purpose {
            Purpose::Update { frozen } => Some(frozen),
            Purpose::Value | Purpose::Gradient => None,
        };
        let with_side = !schema.side().is_empty();
        let request = Request { draws, with_side, adjacency, learning_all_but, ..Request::new(Mode::Train, rows) };
        let recorder = Recorder::new(&setup.description, request);
        let Recorder { cx, latent, .. } = &recorder;

        let targets = rows.input(signature.targets());
        let mut row_fit = model.row_fit(latent, targets, cx);
        if row_fit.cols() != schema.targets().len() {
            row_fit = row_fit.row_sums();
        }
        let weights = rows.input(row_fit.cols());
        let expected_fit = (row_fit * weights).sum().total(Axis::Chunk);

        let needs_gradient = !matches!(purpose, Purpose::Value);
        let entropy_weight = setup.settings.entropy_weight;
        let unlabelled = (needs_gradient && entropy_weight > 0.0).then(|| rows.input(1));
        let mean_entropy = unlabelled.map(|shares| (entropy(model, latent, cx) * shares).sum().total(Axis::Chunk));

        let trace = cx.trace();
        if let Some((path, _)) = trace.penalties().iter().find(|(_, term)| term.axes().contains(Axis::Chunk)) {
            return Err(Error::Model(format!("{path}: a penalty cannot depend on the data rows")));
        }
        let penalties = trace.penalties().iter().map(|&(_, term)| term);
        let mut all_terms = penalties.chain([latent.log_evidence().unwrap_or(expected_fit)]).chain(mean_entropy);
        if draws > 1 && !all_terms.any(|term| term.axes().contains(Axis::Draw)) {
            drop(recorder);
            return Self::new(setup, adjacency, 1, purpose);
        }

        let over_draws = |term: Var| term.total(Axis::Draw) / draws as f64;
        let per_row = |term: Var| term.total(Axis::Draw) / (draws * signature.rows()) as f64;
        let fit = latent.log_evidence().map_or_else(|| over_draws(expected_fit), per_row);
        let divergences: Vec<_> = trace.penalties().iter().map(|(path, term)| (path.clone(), per_row(*term))).collect();
        let kl_weight = Var::input(Shape::SCALAR, Axes::NONE);
        let mut maximised = fit - kl_weight * divergences.iter().map(|&(_, term)| term).sum::<Var>();
        if let Some(mean_entropy) = mean_entropy {
            maximised -= over_draws(mean_entropy) * entropy_weight;
        }
        let gradients = if needs_gradient { maximised.gradients(&trace.raw_values()) } else { Vec::new() };

        let weight_columns = weights.cols();
        let terms = Terms { targets, weights, unlabelled, weight_columns, kl_weight, fit, divergences, gradients };
        terms.require_finite(&trace);
        Ok(Self { recorder, trace, terms })
    }

    /// Closes the recording, and plans it.
    pub fn finish(self, setup: &Setup) -> Result<PlannedObjective> {
        let Self { recorder, terms, .. } = self;
        let mut outputs: Vec<Var> = terms.named().map(|(_, term)| term).collect();
        outputs.extend(&terms.gradients);
        let plan = recorder.finish(&outputs)?;
        if plan.batch.side.is_some_and(|side| !plan.program.reads(side)) {
            let name = setup.description.model.likelihood().typetag_name();
            return Err(Error::Data(format!(
                "the `{name}` likelihood makes no use of side data such as error bars; leave them out"
            )));
        }
        Ok(PlannedObjective { plan, terms })
    }
}

impl Terms {
    /// Each term of the objective, with the path of the component that it comes from.
    fn named(&self) -> impl Iterator<Item = (&str, Var)> {
        let divergences = self.divergences.iter().map(|(path, term)| (path.as_str(), *term));
        divergences.chain([("likelihood", self.fit)])
    }

    /// Makes a run fail, and so change no state, unless every term and every gradient is finite.
    fn require_finite(&self, trace: &Trace) {
        for (path, term) in self.named() {
            term.require_finite(&format!("{path}: its term of the objective"));
        }
        // A bad gradient spreads towards the input, so the last parameter that has one is the nearest to its cause.
        for (path, gradient) in trace.paths().zip(&self.gradients).rev() {
            gradient.require_finite(&format!("{path}: its gradient"));
        }
    }
}

/// The objective, planned but with no memory taken yet.
pub(super) struct PlannedObjective {
    pub plan: Plan,
    terms: Terms,
}

impl PlannedObjective {
    /// Takes the program's memory, which the caller has checked.
    pub fn allocate(self, setup: &Setup, options: &Options) -> Result<ObjectiveProgram> {
        let Self { plan, terms } = self;
        let rows = plan.batch.rows.per_chunk;
        let chunk = Chunk::new(&setup.description, rows, terms.weight_columns, terms.unlabelled.is_some());
        Ok(ObjectiveProgram { session: plan.allocate(options)?, terms, chunk, has_batch: false })
    }
}

/// The objective for batches of one size, ready to run.
pub(super) struct ObjectiveProgram {
    pub session: Session,
    terms: Terms,
    chunk: Chunk,
    has_batch: bool,
}

impl ObjectiveProgram {
    /// Whether any batch has been loaded.
    pub fn has_batch(&self) -> bool {
        self.has_batch
    }

    /// Reads a batch from its source, and shows each chunk to `observer` too, with its index.
    pub fn load(
        &mut self,
        description: &Description,
        selection: Selection<'_>,
        mut observer: impl FnMut(usize, &Chunk) -> Result<()>,
    ) -> Result<()> {
        for index in 0..self.session.batch.rows.chunks {
            self.chunk.read(description, selection, index);
            feed(&mut self.session, &self.terms, index, &self.chunk)?;
            observer(index, &self.chunk)?;
        }
        self.has_batch = true;
        Ok(())
    }

    /// Takes a chunk that a program with the same chunking has read.
    pub fn set_chunk(&mut self, index: usize, chunk: &Chunk) -> Result<()> {
        feed(&mut self.session, &self.terms, index, chunk)
    }

    /// Runs the program, which replaces its states if it has any. A term or a gradient that is not finite is an error.
    pub fn run(&mut self, kl_weight: f64, key: NoiseKey) -> Result<Estimate> {
        self.session.set_scalar(self.terms.kl_weight, kl_weight)?;
        match self.session.runner.run(key) {
            Ok(()) => {}
            Err(dkp_tensor::Error::NotFinite { what, .. }) => return Err(self.not_finite(&what)),
            Err(other) => return Err(other.into()),
        }
        let runner = &self.session.runner;
        let fit = runner.scalar(self.terms.fit)?;
        let mut divergence = 0.0;
        for &(_, term) in &self.terms.divergences {
            divergence += runner.scalar(term)?;
        }
        Ok(Estimate { fit, objective: fit - divergence })
    }

    /// The last run's gradient, laid out like [`Parameters::raw`].
    pub fn gradient(&self, parameters: &Parameters) -> Result<Vec<f64>> {
        let mut gradient = vec![0.0; parameters.raw().len()];
        self.session.trace.collect(&self.terms.gradients, parameters, &self.session.runner, &mut gradient)?;
        Ok(gradient)
    }

    /// The error for a run in which `what` was not finite. A term of the objective is given with its value.
    fn not_finite(&self, what: &str) -> Error {
        let bad_term = self.terms.named().find_map(|(path, term)| {
            let value = self.session.runner.scalar(term).ok().filter(|value| !value.is_finite())?;
            Some(format!("{path}: its term of the objective is {value}"))
        });
        let cause = bad_term.unwrap_or_else(|| format!("{what} is not finite"));
        Error::Numerical(format!("{cause}; lower the learning rate"))
    }
}

fn feed(session: &mut Session, terms: &Terms, index: usize, chunk: &Chunk) -> Result<()> {
    session.set_chunk(index, chunk.inputs.view(), chunk.side.as_ref().map(|side| side.view()))?;
    session.runner.set(terms.targets, index, chunk.targets.view())?;
    session.runner.set(terms.weights, index, chunk.weights.view())?;
    if let Some((input, shares)) = terms.unlabelled.zip(chunk.unlabelled.as_ref()) {
        session.runner.set(input, index, shares.view())?;
    }
    Ok(())
}

/// How a batch is cut into chunks. That never depends on the threads, so no result does.
fn chunking(setup: &Setup, draws: usize) -> Rows {
    let batch = setup.batch_rows;
    let layout = setup.description.signature.layout();
    if layout.positions().is_some() {
        let entry_bytes = if setup.settings.precision == Precision::F32 { 4 } else { 8 };
        let items = CACHE_LINE_BYTES / entry_bytes;
        return Rows::in_chunks(batch.div_ceil(items), items);
    }
    let fewest = batch.div_ceil(CHUNK_ROWS.max(2 * setup.inducing));
    let chunks = if !layout.can_split_rows() || batch < SPLIT_ROWS {
        1
    } else if draws == 1 {
        fewest.next_multiple_of(2)
    } else {
        fewest
    };
    Rows::in_chunks(chunks, batch.div_ceil(chunks))
}

/// −Σ p ln p of each row's classes, at the mean of the latent functions.
fn entropy(model: &Model, latent: &Latent, cx: &Context) -> Var {
    let outcome = cx.scope("likelihood", |cx| model.likelihood().outcome(latent.mean(), cx));
    let terms = outcome.parameters().iter().map(|&p| p * (p + 1e-30).ln());
    -terms.sum::<Var>().row_sums()
}
