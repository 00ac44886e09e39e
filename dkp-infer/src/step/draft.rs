//! Records the training objective and its gradient.

use super::setup::Setup;
use super::sharing::Part;
use crate::description::described::Description;
use crate::rows::terms::BOUND_COLUMNS;
use crate::session::chunks::Rows;
use crate::session::recorder::{Plan, Recorder, Request};
use dkp_core::engine::{Mode, Trace};
use dkp_core::wording::short_name;
use dkp_core::{Adjacency, Context, Error, Latent, Model, Result, Shape, Var};
use dkp_tensor::{Axes, Axis};

/// The most rows in a chunk, which keeps a layer's matrices near the cache. With many inducing points it is 2P instead,
/// to spread the cost of adding up each chunk's P×P gradients.
const CHUNK_ROWS: usize = 320;
/// With one draw, chunks are the only parallel work, so a batch of this size is split even if it would fit in one.
const SPLIT_ROWS: usize = 96;
/// A chunk of images fills one cache line at each position, as a convolution needs.
const CACHE_LINE_BYTES: usize = 64;

/// What the objective is recorded for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Value,
    /// Its gradient too, with the parameters as inputs.
    Gradient,
    /// Its gradient too, with all parameters but the frozen ones as states, for the caller to replace.
    Update {
        frozen: &'a [String],
    },
}

/// The inputs and outputs that the objective adds to a model's program.
pub(crate) struct Terms {
    /// These inputs take the arrays of the same names in a loader's chunk.
    pub targets: Var,
    pub weights: Var,
    pub bounds: Option<Var>,
    pub unlabelled: Option<Var>,
    pub weight_columns: usize,
    /// The next sites of the batch's rows, if the read-out conditions on them and the likelihood needs any.
    pub sites: Option<Var>,

    pub kl_weight: Var,
    /// The objective per row, with its KL terms at full weight.
    pub value: Var,
    /// The same, in one draw, if the objective weighs its draws.
    pub value_in_draw: Option<Var>,
    pub fit: Var,
    /// Each KL term per row, with the path of its layer.
    pub divergences: Vec<(String, Var)>,
    /// One for each of [`Trace::raw_values`], or none if only the value is wanted.
    pub gradients: Vec<Var>,
}

/// The objective in a recording that is still open.
pub(crate) struct Draft {
    recorder: Recorder,
    pub trace: Trace,
    pub terms: Terms,
    /// Those that were recorded.
    pub draws: usize,
    /// What the program is to give beside its terms.
    pub more_outputs: Vec<Var>,
}

/// The objective, planned but with no memory taken yet.
pub(crate) struct PlannedObjective {
    pub plan: Plan,
    pub terms: Terms,
}

/// The inputs that say what the rows' targets are.
#[derive(Clone, Copy)]
struct Observed {
    targets: Var,
    bounds: Option<Var>,
}

impl Observed {
    /// The expected log-likelihood of each row: a column for each target, or a single one.
    fn row_fit(self, setup: &Setup, latent: &Latent, cx: &Context) -> Result<Var> {
        let Description { model, schema, .. } = &setup.description;
        let mut row_fit = model.row_fit(latent, self.targets, cx);
        if row_fit.cols() != schema.targets().len() {
            row_fit = row_fit.row_sums();
        }
        let Some(bounds) = self.bounds else { return Ok(row_fit) };
        let censored_fit = model.censored_fit(latent, bounds, setup.has_intervals, cx);
        let censored_fit = censored_fit.ok_or_else(|| cannot_censor(model))?;
        Ok(bounds.columns(BOUND_COLUMNS..BOUND_COLUMNS + 1).select(censored_fit, row_fit))
    }
}

impl Draft {
    /// Records the objective with `draws` draws, or with one if it turns out to have no noise.
    pub fn new(setup: &Setup, adjacency: Option<&Adjacency>, draws: usize, purpose: Purpose<'_>) -> Result<Self> {
        Self::record(setup, request(setup, adjacency, draws, purpose), purpose, 1.0)
    }

    /// Records the estimate of the objective that one rank makes, from its `part` of the draws and chunks.
    pub fn of_part(setup: &Setup, adjacency: Option<&Adjacency>, part: &Part, purpose: Purpose<'_>) -> Result<Self> {
        let whole = request(setup, adjacency, part.all_draws, purpose);
        let rows = whole.rows.part(part.chunks.clone());
        let (draws, first_draw) = (part.draws.len(), part.draws.start);
        let request = Request { rows, draws, first_draw, whole: Some((whole.draws, whole.rows.chunks)), ..whole };
        Self::record(setup, request, purpose, whole.rows.chunks as f64 / rows.chunks as f64)
    }

    pub fn chunks(&self) -> usize {
        self.recorder.batch.rows.chunks
    }

    /// Each row counts `row_scale` times, so that those of the request stand for a whole batch.
    fn record(setup: &Setup, request: Request<'_>, purpose: Purpose<'_>, row_scale: f64) -> Result<Self> {
        let description @ Description { model, signature, .. } = &setup.description;
        let Request { draws, adjacency, .. } = request;
        let over_rows = |terms: Var| {
            let total = terms.sum().total(Axis::Chunk);
            if row_scale == 1.0 { total } else { total * row_scale }
        };
        let (recorder, rows) = (Recorder::new(description, request), request.rows);
        let Recorder { cx, latent, .. } = &recorder;
        let offset_latent = recorder.offset_latent(description);

        if latent.has_lost_evidence() {
            return Err(Error::Model(
                "output.readout: an exact read-out's log evidence no longer holds once its functions are rescaled, split or \
                 put beside inexact ones; use a mean function or `global-inducing`, or give a new one with `with_log_evidence`"
                    .into(),
            ));
        }

        let targets = rows.input(signature.targets());
        let bounds = setup.is_censored.then(|| rows.input(BOUND_COLUMNS + 1));
        let observed = Observed { targets, bounds };
        let row_fit = observed.row_fit(setup, &offset_latent, cx)?;
        let weights = rows.input(row_fit.cols());
        let expected_fit = over_rows(row_fit * weights);

        let needs_gradient = !matches!(purpose, Purpose::Value);
        let entropy_weight = setup.ascent.entropy_weight;
        let unlabelled = (needs_gradient && entropy_weight > 0.0).then(|| rows.input(1));
        let mean_entropy = unlabelled.map(|shares| over_rows(entropy(model, &offset_latent, cx) * shares));

        let block_fit = description.kept.is_some().then(|| model.block_fit(extra_rounds(setup), cx));
        let of_block = signature.rows() as f64 / setup.batch_rows as f64;
        let log_evidence = block_fit.map(|fit| fit.log_evidence * of_block).or(latent.log_evidence());

        let trace = cx.trace();
        if let Some((path, _)) = trace.penalties().iter().find(|(_, term)| term.axes().contains(Axis::Chunk)) {
            return Err(Error::Model(format!("{path}: a penalty cannot depend on the data rows")));
        }
        let penalties = trace.penalties().iter().map(|&(_, term)| term);
        let mut all_terms = penalties.chain([log_evidence.unwrap_or(expected_fit)]).chain(mean_entropy);
        if draws > 1 && !all_terms.any(|term| term.axes().contains(Axis::Draw)) {
            drop(recorder);
            return Self::new(setup, adjacency, 1, purpose);
        }

        let over_draws = |term: Var| term.total(Axis::Draw) / draws as f64;
        let per_row = |term: Var| term.total(Axis::Draw) / (draws as f64 * signature.total_weight());
        let fit = log_evidence.map_or_else(|| over_draws(expected_fit), per_row);
        let divergences: Vec<_> = trace.penalties().iter().map(|(path, term)| (path.clone(), per_row(*term))).collect();
        let kl_weight = Var::input(Shape::SCALAR, Axes::NONE);

        let objective = setup.ascent.objective();
        let (value, value_in_draw, mut maximised) = if let Some(count) = objective.joint_draws() {
            let (fits, divergences) = joint_terms(setup, &recorder, request, observed, weights, count)?;
            let in_draw = objective.value(fits, divergences);
            (per_row(in_draw), Some(in_draw), per_row(objective.value(fits, kl_weight * divergences)))
        } else {
            let divergence: Var = divergences.iter().map(|&(_, term)| term).sum();
            (objective.value(fit, divergence), None, objective.value(fit, kl_weight * divergence))
        };
        cx.require(value.shape() == Shape::SCALAR, format_args!("an objective is 1×1, not {}", value.shape()));
        if let Some(mean_entropy) = mean_entropy {
            maximised -= over_draws(mean_entropy) * entropy_weight;
        }
        if let Some(left_out) = block_fit.and_then(|fit| fit.left_out) {
            maximised += per_row(left_out * of_block);
        }
        let gradients = if needs_gradient { maximised.gradients(&trace.raw_values()) } else { Vec::new() };

        let weight_columns = weights.cols();
        // Each draw proposes sites of its own.
        let over_draws =
            |sites: Var| if sites.axes().contains(Axis::Draw) { sites.total(Axis::Draw) / draws as f64 } else { sites };
        let sites = block_fit.and_then(|fit| fit.sites).map(over_draws);
        let terms = Terms {
            targets,
            weights,
            bounds,
            unlabelled,
            weight_columns,
            sites,
            kl_weight,
            value,
            value_in_draw: value_in_draw.filter(|_| !needs_gradient),
            fit,
            divergences,
            gradients,
        };
        terms.require_finite(&trace);
        Ok(Self { recorder, trace, terms, draws, more_outputs: Vec::new() })
    }

    /// Closes the recording, and plans it.
    pub fn finish(self, setup: &Setup) -> Result<PlannedObjective> {
        let Self { recorder, terms, more_outputs, .. } = self;
        let mut outputs: Vec<Var> = terms.named().map(|(_, term)| term).collect();
        outputs.extend(terms.gradients.iter().chain(&terms.sites).chain(&terms.value_in_draw).chain(&more_outputs));
        let plan = recorder.finish(&outputs)?;
        let reads_side = |side: Var| match setup.description.kept {
            Some(_) => {
                setup.description.model.reads_side(&setup.description.signature, setup.description.schema.side().len())
            }
            None => plan.program.reads(side),
        };
        if plan.batch.side.is_some_and(|side| !reads_side(side)) {
            let name = short_name(setup.description.model.likelihood().typetag_name());
            return Err(Error::Data(format!(
                "the `{name}` likelihood makes no use of side data such as error bars; leave them out"
            )));
        }
        Ok(PlannedObjective { plan, terms })
    }
}

impl Terms {
    /// Each term of the objective, with the path of the component that it comes from.
    pub fn named(&self) -> impl Iterator<Item = (&str, Var)> {
        let divergences = self.divergences.iter().map(|(path, term)| (path.as_str(), *term));
        divergences.chain([("likelihood", self.fit), ("objective", self.value)])
    }

    /// Makes a run fail, and so change no state, unless every term and every gradient is finite.
    fn require_finite(&self, trace: &Trace) {
        for (path, term) in self.named() {
            term.require_finite(&format!("{path}: its term of the objective"));
        }
        self.sites.inspect(|sites| sites.require_finite("likelihood: a row's site"));
        // A bad gradient spreads towards the input, so the last parameter that has one is the nearest to its cause.
        for (path, gradient) in trace.paths().zip(&self.gradients).rev() {
            gradient.require_finite(&format!("{path}: its gradient"));
        }
    }
}

/// How to record the model for its objective.
fn request<'a>(setup: &Setup, adjacency: Option<&'a Adjacency>, draws: usize, purpose: Purpose<'a>) -> Request<'a> {
    let weighs_draws = setup.ascent.objective().joint_draws().is_some();
    let rows = if setup.description.kept.is_some() {
        // A read-out that conditions on rows takes the batch as its block, and has no other rows.
        Rows::together(1)
    } else if weighs_draws || setup.description.signature.sampled().is_some() {
        Rows::together(setup.batch_rows)
    } else {
        chunking(setup, draws)
    };
    let learning_all_but = match purpose {
        Purpose::Update { frozen } => Some(frozen),
        Purpose::Value | Purpose::Gradient => None,
    };
    Request {
        draws,
        with_side: !setup.description.schema.side().is_empty(),
        with_offsets: true,
        adjacency,
        learning_all_but,
        block_rows: setup.batch_rows,
        noise_by_entry: setup.settings.device.is_card(),
        weighs_draws,
        ..Request::new(Mode::Train, rows)
    }
}

/// log p(Y | f) and log q − log p in each of `count` draws, side by side. Draws along a program's own axis meet only in sums,
/// so each of these is a recording of the model by itself.
fn joint_terms(
    setup: &Setup,
    recorder: &Recorder,
    request: Request<'_>,
    observed: Observed,
    weights: Var,
    count: usize,
) -> Result<(Var, Var)> {
    let description = &setup.description;
    let of_draw = |index: usize| -> Result<(Var, Var)> {
        let (cx, latent) = recorder.repeat(description, request, index);
        let row_fit = observed.row_fit(setup, &recorder.batch.with_offsets(description, latent), &cx)?;
        let fit = latent.log_evidence().unwrap_or((row_fit * weights).sum() * description.signature.total_weight());
        Ok((fit, cx.into_trace().penalties().iter().map(|&(_, term)| term).sum()))
    };
    (1..count).try_fold(of_draw(0)?, |(fits, divergences), index| {
        let (fit, divergence) = of_draw(index)?;
        Ok((fits.beside(fit), divergences.beside(divergence)))
    })
}

/// The rounds of fitting a block's sites before the step, whose gradient is right only once they have settled. The sites of
/// a row that is not in every batch were fitted long ago, and among other rows, so they need more.
fn extra_rounds(setup: &Setup) -> usize {
    const FEWEST: usize = 2;
    const OFTEN: usize = 4;
    FEWEST + usize::from(setup.batch_rows < setup.rows) + usize::from(OFTEN * setup.batch_rows < setup.rows)
}

fn cannot_censor(model: &Model) -> Error {
    let name = short_name(model.likelihood().typetag_name());
    Error::Data(format!(
        "the `{name}` likelihood cannot take censored targets; give it `log_tails`, or use a built-in one"
    ))
}

/// How a batch is cut into chunks. That never depends on the threads, so no result does. Only a GPU has a chunk for each rank.
fn chunking(setup: &Setup, draws: usize) -> Rows {
    let batch = setup.batch_rows;
    if let Some(packing) = &setup.packing {
        return Rows::in_chunks(packing.chunks, packing.most_rows).with_tokens(Some(packing.most_tokens));
    }
    let layout = setup.description.signature.layout();
    if setup.settings.device.is_card() {
        let chunks = if layout.can_split_rows() { setup.settings.rank_count().min(batch) } else { 1 };
        return Rows::in_chunks(chunks, batch.div_ceil(chunks));
    }
    if layout.positions().is_some() {
        let entry_bytes = if setup.settings.precision.is_double() { 8 } else { 4 };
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
    let outcome = cx.scope("likelihood", |cx| cx.without_penalties(|cx| model.likelihood().outcome(latent.mean(), cx)));
    let terms = outcome.parameters().iter().map(|&p| p * (p + 1e-30).ln());
    -terms.sum::<Var>().row_sums()
}
