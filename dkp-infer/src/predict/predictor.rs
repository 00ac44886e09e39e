//! The recorded marginal prediction: the inducing points' work is kept for every draw, and rows stream past it.

use super::bounded::Support;
use super::member::Member;
use super::outcomes::{Outcomes, Quantity};
use super::parts::Part;
use super::prediction::{Distributions, Prediction};
use super::row_data::RowData;
use super::unseen;
use crate::description::described::Description;
use crate::nearby::corrector::{Corrector, Query};
use crate::nearby::outlining::outline;
use crate::rows::packing::CHUNK_TOKENS;
use crate::session::adjustment::Adjustment;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request, Session};

use dkp_core::engine::{Family, Mode};
use dkp_core::{Adjacency, Error, Result, Var};
use dkp_tensor::NoiseKey;
use ndarray::{Array1, Array2, Array4, ArrayView2, ArrayViewMut4, Axis, CowArray, Ix2, ShapeBuilder, s};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// The rows in a chunk, for a few rows and for many.
const FEW_ROWS: usize = 8;
const MANY_ROWS: usize = 128;
/// A GPU takes one chunk at a time. It has one size, so that no row's rounding depends on how many come with it.
const CARD_ROWS: usize = 512;
const CARD_IMAGES: usize = 32;
/// The chunks that each thread gets in one run.
const CHUNKS_A_THREAD: usize = 4;

/// All that tells one of a model's predictors from another.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Purpose {
    quantity: Quantity,
    chunk_rows: usize,
    /// Whether there are enough rows for all threads.
    is_shared: bool,
    with_side: bool,
    /// The tokens in a chunk, if the rows are sequences.
    tokens: Option<usize>,
}

impl Purpose {
    fn new(quantity: Quantity, member: &Member, x: ArrayView2<'_, f64>, with_side: bool) -> Self {
        let (layout, rows) = (member.description.signature.layout(), x.nrows());
        let longest = member.description.lengths(x).into_iter().max();
        let tokens = layout.token_columns().map(|_| longest.unwrap_or(0).next_power_of_two().max(CHUNK_TOKENS));
        let (chunk_rows, is_shared) = if !layout.can_split_rows() {
            (rows.max(1), false)
        } else if member.options.chosen_device().is_card() {
            (if layout.positions().is_some() { CARD_IMAGES } else { CARD_ROWS }, false)
        } else if layout.positions().is_some() {
            // Eight images fill a cache line at each position, as a convolution needs.
            (FEW_ROWS, rows > FEW_ROWS)
        } else if tokens.is_some() {
            (MANY_ROWS, rows > FEW_ROWS)
        } else if rows <= 2 * FEW_ROWS {
            (FEW_ROWS, false)
        } else {
            (MANY_ROWS, true)
        };
        Self { quantity, chunk_rows, is_shared, with_side, tokens }
    }
}

/// The predictors that are not in use. A caller takes one out, so callers on several threads don't wait for each other.
#[derive(Debug, Default)]
pub(crate) struct Predictors {
    idle: Mutex<Vec<Predictor>>,
    corrector: OnceLock<Arc<Corrector>>,
}

impl Predictors {
    pub fn predict(
        &self,
        member: &Member,
        quantity: Quantity,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Prediction> {
        let prepared = member.description.prepare(x)?;
        given.check(&member.description, x.nrows(), quantity == Quantity::Target)?;
        let purpose = Purpose::new(quantity, member, prepared.view(), given.side.is_some());

        self.using(member, purpose, given.adjacency, |predictor| {
            let adjustment = predictor.adjustment(member, x, prepared.view())?;
            predictor.predict(member, Job::new(prepared.view(), given, adjustment))
        })
    }

    /// The adjustment of the latent functions at some rows, if any needs one; see [`unseen::adjustment`].
    pub fn adjustment(
        &self,
        member: &Member,
        x: ArrayView2<'_, f64>,
        prepared: ArrayView2<'_, f64>,
    ) -> Result<Option<Adjustment>> {
        let purpose = Purpose::new(Quantity::Latent, member, prepared, false);
        unseen::adjustment(&member.description, x, prepared, &mut |tried, stopped| {
            self.using(member, purpose, None, |predictor| predictor.moments(member, tried, stopped))
        })
    }

    /// Does `work` with an idle predictor for that purpose, or with a new one.
    fn using<T>(
        &self,
        member: &Member,
        purpose: Purpose,
        adjacency: Option<&Adjacency>,
        work: impl FnOnce(&mut Predictor) -> Result<T>,
    ) -> Result<T> {
        let found = self.idle().extract_if(.., |predictor| predictor.purpose == purpose).next();
        let mut predictor = match found {
            Some(predictor) => predictor,
            None => Predictor::new(member, purpose, adjacency, self.corrector(member)?.cloned())?,
        };
        let result = work(&mut predictor);
        // A graph's edges are part of its program, which is therefore of no use for another.
        if adjacency.is_none() {
            self.idle().push(predictor);
        }
        result
    }

    /// What corrects the summary, if the model has a large table. One that has no outline gets it on first use.
    pub fn corrector(&self, member: &Member) -> Result<Option<&Arc<Corrector>>> {
        let Some(kept) = member.description.kept.as_ref().filter(|_| member.description.has_large_table()) else {
            return Ok(None);
        };
        if self.corrector.get().is_none() {
            let outline = match kept.outline_under(member.parameters()) {
                Some(outline) => outline.clone(),
                None => Arc::new(outline(member.centred(), None, None)?),
            };
            self.corrector.get_or_init(|| Arc::new(Corrector::new(member.centred(), outline)));
        }
        Ok(self.corrector.get())
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Predictor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A clone starts with none, since they hold the parameters as they were.
impl Clone for Predictors {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Preprocessed rows, with all that a program takes of them.
struct Job<'a> {
    x: CowArray<'a, f64, Ix2>,
    offsets: Option<Array1<f64>>,
    side: Option<Array2<f64>>,
    adjustment: Option<Adjustment>,
}

impl<'a> Job<'a> {
    fn new(x: ArrayView2<'a, f64>, given: RowData<'_>, adjustment: Option<Adjustment>) -> Self {
        let (offsets, side) = (given.offsets.map(|all| all.to_owned()), given.side.map(|all| all.to_owned()));
        Self { x: x.into(), offsets, side, adjustment }
    }

    fn select(&self, rows: &[usize]) -> Self {
        Self {
            x: self.x.select(Axis(0), rows).into(),
            offsets: self.offsets.as_ref().map(|all| all.select(Axis(0), rows)),
            side: self.side.as_ref().map(|all| all.select(Axis(0), rows)),
            adjustment: self.adjustment.as_ref().map(|all| all.select(rows)),
        }
    }
}

#[derive(Debug)]
struct Predictor {
    purpose: Purpose,
    session: Session,
    outcomes: Arc<Outcomes>,
    /// Those of the latent functions, if the model's rows can be adjusted.
    moments: Option<Arc<Outcomes>>,
    threads: usize,
    /// For a large table: what corrects its summary, and the variance that the summary leaves out at each row.
    corrector: Option<(Arc<Corrector>, Var)>,
}

impl Predictor {
    fn new(
        member: &Member,
        purpose: Purpose,
        adjacency: Option<&Adjacency>,
        corrector: Option<Arc<Corrector>>,
    ) -> Result<Self> {
        let (description, outline) = (&member.description, corrector.as_ref().map(|corrector| &**corrector.outline()));
        let threads = member.options.thread_count();
        let chunks = if purpose.is_shared { threads * CHUNKS_A_THREAD } else { 1 };
        let request = Request {
            with_side: purpose.with_side,
            component: purpose.quantity.component(),
            with_offsets: purpose.quantity == Quantity::Target,
            with_adjustment: description.can_adjust(),
            adjacency,
            outline,
            ..Request::predicting(
                description,
                Mode::Marginal,
                Rows::streamed(chunks, purpose.chunk_rows).with_tokens(purpose.tokens),
            )
        };

        let recorder = Recorder::new(description, request);
        let outcomes = Arc::new(Outcomes::record(description, &recorder, purpose.quantity)?);
        let moments = request.with_adjustment.then(|| Arc::new(Outcomes::of_moments(description, &recorder)));
        let residuals = outline.and_then(|_| Some(recorder.cx.summary_features()?.1));
        let of_moments = moments.iter().flat_map(|moments| moments.outputs());
        let outputs = Vec::from_iter(outcomes.outputs().chain(of_moments).chain(residuals));
        let mut session = recorder.finish(&outputs)?.open(&member.options, member.parameters())?;
        session.condition(description, outline)?;
        Ok(Self { purpose, session, outcomes, moments, threads, corrector: corrector.zip(residuals) })
    }

    fn adjustment(
        &mut self,
        member: &Member,
        x: ArrayView2<'_, f64>,
        prepared: ArrayView2<'_, f64>,
    ) -> Result<Option<Adjustment>> {
        unseen::adjustment(&member.description, x, prepared, &mut |tried, stopped| self.moments(member, tried, stopped))
    }

    /// The mean and the variance of the latent functions at some preprocessed rows.
    fn moments(
        &mut self,
        member: &Member,
        x: ArrayView2<'_, f64>,
        adjustment: &Adjustment,
    ) -> Result<[Array2<f64>; 2]> {
        let wanted = self.moments.clone().expect("only rows that can be adjusted are tried");
        let job = Job::new(x, RowData::new(), Some(adjustment.clone()));
        let both = self.run(member, &job, &wanted)?;
        Ok([0, 1].map(|moment| both.slice(s![.., .., 0, moment]).to_owned()))
    }

    fn predict(&mut self, member: &Member, mut job: Job<'_>) -> Result<Prediction> {
        let (rows, mut futures) = (job.x.nrows(), Vec::new());
        if let Some(adjustment) = job.adjustment.take() {
            let with_futures;
            (with_futures, futures) = adjustment.with_futures(&member.description);
            job = job.select(&Vec::from_iter((0..rows).chain(futures.iter().map(|&(row, _)| row))));
            job.adjustment = Some(with_futures);
        }
        let outcomes = self.outcomes.clone();
        let parameters = self.run(member, &job, &outcomes)?;
        if let Some(place) = parameters.outer_iter().position(|row| row.iter().any(|x| !x.is_finite())) {
            return Err(Error::Numerical(format!(
                "row {}: its prediction is not finite; check its inputs for extreme values",
                place.checked_sub(rows).map_or(place, |future| futures[future].0) + 1
            )));
        }

        let weights = outcomes.components().map(|(_, weight, _)| weight).collect();
        let (quantity, family) = (self.purpose.quantity, outcomes.family.clone());
        Ok(distributions(&member.description, quantity, family, weights, parameters, self.threads).mixing(futures))
    }

    /// The parameters of each row's mixture, indexed by row, column, component and parameter.
    fn run(&mut self, member: &Member, job: &Job<'_>, wanted: &Outcomes) -> Result<Array4<f64>> {
        let corrector = self.corrector.as_ref().map(|(corrector, _)| corrector.clone());
        // Only the whole function's residual says which rows need their neighbours.
        let Some(corrector) = corrector.as_deref().filter(|_| self.purpose.quantity.component().is_none()) else {
            return Ok(self.pass(member, job, wanted, corrector.as_deref())?.0);
        };
        let (mut all, residuals) = self.pass(member, job, wanted, None)?;
        let rows = Vec::from_iter((0..residuals.len()).filter(|&row| corrector.worth(residuals[row]) > 0.0));
        let (corrected, _) = self.pass(member, &job.select(&rows), wanted, Some(corrector))?;
        for (&row, values) in rows.iter().zip(corrected.outer_iter()) {
            all.index_axis_mut(Axis(0), row).assign(&values);
        }
        Ok(all)
    }

    /// The same, with the corrections of any `corrector`; and for a large table, each row's residual variance.
    fn pass(
        &mut self,
        member: &Member,
        job: &Job<'_>,
        wanted: &Outcomes,
        corrector: Option<&Corrector>,
    ) -> Result<(Array4<f64>, Vec<f64>)> {
        let row_offsets =
            job.offsets.as_ref().map(|offsets| offsets.mapv(|it| member.description.encoding.centred(it)));
        let adjustment = job.adjustment.as_ref().map(Adjustment::table);
        let (mut parameters, mut residuals) = (zeros(job, wanted), Vec::new());
        let (chunking, lengths) = (self.session.batch.rows, member.description.lengths(job.x.view()));
        for run in Vec::from_iter(chunking.split(job.x.nrows(), |row| lengths[row])).chunks(chunking.chunks) {
            let span = run[0].start..run[run.len() - 1].end;
            let query = Query {
                component: self.purpose.quantity.component(),
                ..Query::new(
                    job.x.slice(s![span.clone(), ..]),
                    adjustment.as_ref().map(|table| table.slice(s![span.clone(), ..])),
                )
            };
            let corrections = corrector.map(|corrector| corrector.corrections(query)).transpose()?;
            for (chunk, rows) in run.iter().enumerate() {
                let part = s![rows.clone(), ..];
                let own = s![rows.start - span.start..rows.end - span.start, ..];
                self.session.set_corrections(chunk, corrections.as_ref().map(|table| table.slice(own)))?;
                self.session.set_chunk(chunk, job.x.slice(part), job.side.as_ref().map(|side| side.slice(part)))?;
                self.session.set_adjustment(chunk, adjustment.as_ref().map(|table| table.slice(part)))?;
                if let Some(row_offsets) = &row_offsets {
                    self.session.set_offsets(chunk, row_offsets.slice(s![rows.clone()]))?;
                }
            }
            self.session.runner.run_chunks(NoiseKey::new(member.description.seed, 0), run.len())?;
            for (chunk, rows) in run.iter().enumerate() {
                self.collect(chunk, wanted, parameters.slice_mut(s![rows.clone(), .., .., ..]))?;
                if let Some(&(_, output)) = self.corrector.as_ref() {
                    residuals.extend(self.session.runner.array(output, 0, chunk)?.iter().take(rows.len()));
                }
            }
        }
        Ok((parameters, residuals))
    }

    /// Copies a chunk's outputs into `rows`, which is indexed by row, column, component and parameter.
    fn collect(&self, chunk: usize, wanted: &Outcomes, mut rows: ArrayViewMut4<'_, f64>) -> Result<()> {
        let count = rows.dim().0;
        let mut values = Array2::zeros((self.purpose.chunk_rows, wanted.columns).f());
        for (component, (draw, _, outputs)) in wanted.components().enumerate() {
            for (position, &output) in outputs.iter().enumerate() {
                self.session.runner.get(output, draw, chunk, values.view_mut())?;
                rows.slice_mut(s![.., .., component, position]).assign(&values.slice(s![..count, ..]));
            }
        }
        Ok(())
    }
}

fn zeros(job: &Job<'_>, wanted: &Outcomes) -> Array4<f64> {
    Array4::zeros((job.x.nrows(), wanted.columns, wanted.components().count(), wanted.arity()))
}

/// The mixtures with these `weights`, whose `parameters` are indexed by row, column, component and parameter.
pub(super) fn distributions(
    description: &Description,
    quantity: Quantity,
    family: Option<Arc<dyn Family>>,
    weights: Vec<f64>,
    parameters: Array4<f64>,
    threads: usize,
) -> Prediction {
    let Description { encoding, model, .. } = description;
    let Some(family) = family else {
        let mut probabilities = parameters.slice_move(s![.., .., 0, 0]);
        if !encoding.ranks.is_empty() {
            probabilities = probabilities.select(ndarray::Axis(1), &encoding.ranks);
        }
        return description
            .sharpness
            .into_iter()
            .fold(Prediction(Distributions::Classes(probabilities)), Prediction::sharpened);
    };
    let is_target = quantity == Quantity::Target;
    let units = |column| match quantity {
        Quantity::Target => encoding.target_units(column),
        Quantity::Latent => encoding.units(column),
        // The targets' mean belongs to no one term.
        Quantity::Component(_) => (0.0, encoding.units(column).1),
    };
    let (offsets, scales) = (0..parameters.dim().1).map(units).unzip();
    let support = Support::of(encoding.kind).filter(|_| is_target);
    let range = if is_target { model.likelihood().range() } else { (f64::NEG_INFINITY, f64::INFINITY) };
    let prediction = Prediction::from(Part {
        columns: (0..parameters.dim().1).map(|column| (column, 1.0)).collect(),
        family,
        weights,
        parameters,
        alternatives: Vec::new(),
        offsets,
        scales,
        support,
        range,
        threads,
    });
    description.sharpness.filter(|_| is_target).into_iter().fold(prediction, Prediction::sharpened)
}
