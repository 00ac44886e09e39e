//! The recorded marginal prediction: the inducing points' work is kept for every draw, and rows stream past it.

use super::bounded::Support;
use super::prediction::{Distributions, Mixtures};
use super::{Prediction, RowData};
use crate::kept::{Group, Regions};
use crate::packing::CHUNK_TOKENS;
use crate::session::{Recorder, Request, Rows, Session};
use crate::{Description, Fitted};
use dkp_core::engine::{Family, Mode, Quadrature};
use dkp_core::{Adjacency, Error, Outcome, Result, TargetKind, Var};
use dkp_tensor::{Axis, NoiseKey};
use ndarray::{Array2, Array4, ArrayView2, ArrayViewMut4, ShapeBuilder, s};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// The rows in a chunk, for a few rows and for many.
const FEW_ROWS: usize = 8;
const MANY_ROWS: usize = 128;
/// A card takes one chunk at a time. It has one size, so that no row's rounding depends on how many come with it.
const CARD_ROWS: usize = 512;
const CARD_IMAGES: usize = 32;
/// The chunks that each thread gets in one run.
const CHUNKS_A_THREAD: usize = 4;
/// The least variance of a latent function, whose Gaussian must have a density.
const SMALLEST_VARIANCE: f64 = 1e-20;

/// What to predict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    Target,
    Latent,
    /// The term of the latent function with this place among the model's components.
    Component(usize),
}

impl Quantity {
    fn component(self) -> Option<usize> {
        match self {
            Self::Component(place) => Some(place),
            Self::Target | Self::Latent => None,
        }
    }
}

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
    fn new(quantity: Quantity, fitted: &Fitted, x: ArrayView2<'_, f64>, with_side: bool) -> Self {
        let (layout, rows) = (fitted.signature().layout(), x.nrows());
        let longest = fitted.description.lengths(x).into_iter().max();
        let tokens = layout.token_columns().map(|_| longest.unwrap_or(0).next_power_of_two().max(CHUNK_TOKENS));
        let (chunk_rows, is_shared) = if !layout.can_split_rows() {
            (rows.max(1), false)
        } else if fitted.options.chosen_device().is_card() {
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
    regions: OnceLock<Regions>,
}

impl Predictors {
    pub fn predict(
        &self,
        fitted: &Fitted,
        quantity: Quantity,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Prediction> {
        let x = fitted.description.prepare(x)?;
        given.check(&fitted.description, x.nrows(), quantity == Quantity::Target)?;

        let adjacency = given.adjacency;
        let purpose = Purpose::new(quantity, fitted, x.view(), given.side.is_some());
        let found = self.idle().extract_if(.., |predictor| predictor.purpose == purpose).next();
        let mut predictor = match found {
            Some(predictor) => predictor,
            None => Predictor::new(fitted, purpose, adjacency)?,
        };
        let prediction = predictor.predict(fitted, self.regions(fitted)?, x.view(), given);
        // A graph's edges are part of its program, which is therefore of no use for another.
        if adjacency.is_none() {
            self.idle().push(predictor);
        }
        prediction
    }

    /// The model's regions, which are worked out on first use.
    pub fn regions(&self, fitted: &Fitted) -> Result<&Regions> {
        if let Some(regions) = self.regions.get() {
            return Ok(regions);
        }
        let regions = Regions::new(&fitted.description, &fitted.parameters, &fitted.options)?;
        Ok(self.regions.get_or_init(|| regions))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Predictor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The mixture that a program gives for each row, in each draw.
#[derive(Debug)]
struct Outcomes {
    /// `None` for classes.
    family: Option<Arc<dyn Family>>,
    /// Each outcome's weight and parameters.
    components: Vec<(f64, Vec<Var>)>,
    columns: usize,
}

impl Outcomes {
    fn record(description: &Description, recorder: &Recorder, quantity: Quantity) -> Result<Self> {
        let Recorder { cx, latent, .. } = recorder;
        let (mut outcomes, mut columns) = match quantity {
            Quantity::Target => {
                let latent = recorder.offset_latent(description);
                let outcomes = cx.scope("likelihood", |cx| description.model.likelihood().predictive(&latent, cx));
                (outcomes, description.signature.targets())
            }
            Quantity::Latent | Quantity::Component(_) => {
                let latent = if quantity == Quantity::Latent { recorder.signal(description) } else { *latent };
                let outcome = Outcome::normal(latent.mean(), latent.variance().max(SMALLEST_VARIANCE));
                (vec![(1.0, outcome)], latent.mean().cols())
            }
        };

        let family = outcomes.first().and_then(|(_, outcome)| outcome.family().cloned());
        let classes = description.schema.classes().filter(|_| quantity == Quantity::Target);
        let arity = outcomes.first().map_or(0, |(_, outcome)| outcome.parameters().len());
        let suits =
            |outcome: &Outcome| outcome.parameters().len() == arity && outcome.family().is_some() == classes.is_none();
        if arity == 0 || !outcomes.iter().all(|(_, outcome)| suits(outcome)) {
            return Err(Error::Model(
                "likelihood: its outcomes must be of one family, and classes only if its targets are".into(),
            ));
        }
        // A mixture of class probabilities is just their mean.
        if let Some(classes) = classes {
            let in_one_draw: Var = outcomes.iter().map(|(weight, outcome)| outcome.parameters()[0] * *weight).sum();
            let mean = in_one_draw.total(Axis::Draw) / description.draws as f64;
            outcomes = vec![(1.0, Outcome::classes(mean))];
            columns = classes.len();
        }

        let full = |parameter: &Var| parameter.broadcast((recorder.batch.rows.per_chunk, columns));
        let component = |(weight, outcome): &(f64, Outcome)| (*weight, outcome.parameters().iter().map(full).collect());
        let components = cx.scope("likelihood", |_| outcomes.iter().map(component).collect());
        Ok(Self { family, components, columns })
    }

    /// The parameters of one outcome.
    fn arity(&self) -> usize {
        self.components[0].1.len()
    }
}

#[derive(Debug)]
struct Predictor {
    purpose: Purpose,
    session: Session,
    outcomes: Outcomes,
    /// One if the outcomes turn out not to be random.
    draws: usize,
    threads: usize,
    /// The region whose kept rows the program holds.
    region: Option<usize>,
}

impl Predictor {
    fn new(fitted: &Fitted, purpose: Purpose, adjacency: Option<&Adjacency>) -> Result<Self> {
        let description = &fitted.description;
        let threads = fitted.options.thread_count();
        let chunks = if purpose.is_shared { threads * CHUNKS_A_THREAD } else { 1 };
        let request = Request {
            with_side: purpose.with_side,
            component: purpose.quantity.component(),
            with_offsets: purpose.quantity == Quantity::Target,
            adjacency,
            ..Request::predicting(
                description,
                Mode::Marginal,
                Rows::streamed(chunks, purpose.chunk_rows).with_tokens(purpose.tokens),
            )
        };

        let recorder = Recorder::new(description, request);
        let outcomes = Outcomes::record(description, &recorder, purpose.quantity)?;
        let outputs: Vec<Var> = outcomes.components.iter().flat_map(|(_, parameters)| parameters.clone()).collect();
        let is_random = outputs.iter().any(|output| output.axes().contains(Axis::Draw));
        let draws = if is_random { description.draws } else { 1 };
        let session = recorder.finish(&outputs)?.open(&fitted.options, &fitted.parameters)?;
        Ok(Self { purpose, session, outcomes, draws, threads, region: None })
    }

    /// The parameters of each row's mixture, indexed by row, column, component and parameter.
    fn run(&mut self, fitted: &Fitted, x: ArrayView2<'_, f64>, given: RowData<'_>) -> Result<Array4<f64>> {
        let row_offsets = given.offsets.map(|offsets| offsets.mapv(|it| fitted.description.encoding.centred(it)));
        let mut parameters = self.zeros(x.nrows());
        let (chunking, lengths) = (self.session.batch.rows, fitted.description.lengths(x));
        for run in Vec::from_iter(chunking.split(x.nrows(), |row| lengths[row])).chunks(chunking.chunks) {
            for (chunk, rows) in run.iter().enumerate() {
                let part = s![rows.clone(), ..];
                self.session.set_chunk(chunk, x.slice(part), given.side.map(|side| side.slice_move(part)))?;
                if let Some(row_offsets) = &row_offsets {
                    self.session.set_offsets(chunk, row_offsets.slice(s![rows.clone()]))?;
                }
            }
            self.session.runner.run_chunks(NoiseKey::new(fitted.description.seed, 0), run.len())?;
            for (chunk, rows) in run.iter().enumerate() {
                self.collect(chunk, parameters.slice_mut(s![rows.clone(), .., .., ..]))?;
            }
        }
        Ok(parameters)
    }

    /// [`run`](Self::run), with each row conditioned on the kept rows of its own region.
    fn run_by_region(
        &mut self,
        fitted: &Fitted,
        regions: &Regions,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Array4<f64>> {
        let mut parameters = self.zeros(x.nrows());
        for Group { region, rows } in regions.groups(&fitted.description, &fitted.parameters, x, &fitted.options)? {
            if self.region != Some(region) {
                self.session.set_block(&fitted.description, &regions.members[region])?;
                self.region = Some(region);
            }
            let offsets = given.offsets.map(|all| all.select(ndarray::Axis(0), &rows));
            let side = given.side.map(|all| all.select(ndarray::Axis(0), &rows));
            let own = RowData {
                offsets: offsets.as_ref().map(|offsets| offsets.view()),
                side: side.as_ref().map(|side| side.view()),
                adjacency: None,
            };
            let of_group = self.run(fitted, x.select(ndarray::Axis(0), &rows).view(), own)?;
            for (&row, values) in rows.iter().zip(of_group.outer_iter()) {
                parameters.index_axis_mut(ndarray::Axis(0), row).assign(&values);
            }
        }
        Ok(parameters)
    }

    fn zeros(&self, rows: usize) -> Array4<f64> {
        let components = self.draws * self.outcomes.components.len();
        Array4::zeros((rows, self.outcomes.columns, components, self.outcomes.arity()))
    }

    fn predict(
        &mut self,
        fitted: &Fitted,
        regions: &Regions,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Prediction> {
        let parameters = match fitted.description.kept {
            Some(_) => self.run_by_region(fitted, regions, x, given)?,
            None => self.run(fitted, x, given)?,
        };
        if let Some(row) = parameters.outer_iter().position(|row| row.iter().any(|x| !x.is_finite())) {
            return Err(Error::Numerical(format!(
                "row {}: its prediction is not finite; check its inputs for extreme values",
                row + 1
            )));
        }

        let weights = self.components().map(|(_, weight, _)| weight / self.draws as f64).collect();
        let family = self.outcomes.family.clone();
        Ok(distributions(&fitted.description, self.purpose.quantity, family, weights, parameters, self.threads))
    }

    /// The draw, the weight within that draw and the parameters of each component of a row's mixture.
    fn components(&self) -> impl Iterator<Item = (usize, f64, &[Var])> {
        (0..self.draws).flat_map(move |draw| {
            self.outcomes.components.iter().map(move |(weight, parameters)| (draw, *weight, &parameters[..]))
        })
    }

    /// Copies a chunk's outputs into `rows`, which is indexed by row, column, component and parameter.
    fn collect(&self, chunk: usize, mut rows: ArrayViewMut4<'_, f64>) -> Result<()> {
        let count = rows.dim().0;
        let mut values = Array2::zeros((self.purpose.chunk_rows, self.outcomes.columns).f());
        for (component, (draw, _, outputs)) in self.components().enumerate() {
            for (position, &output) in outputs.iter().enumerate() {
                self.session.runner.get(output, draw, chunk, values.view_mut())?;
                rows.slice_mut(s![.., .., component, position]).assign(&values.slice(s![..count, ..]));
            }
        }
        Ok(())
    }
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
    let Description { encoding, signature, model, .. } = description;
    let Some(family) = family else {
        let mut probabilities = parameters.slice_move(s![.., .., 0, 0]);
        if !encoding.ranks.is_empty() {
            probabilities = probabilities.select(ndarray::Axis(1), &encoding.ranks);
        }
        return Prediction(Distributions::Classes(probabilities));
    };
    let is_target = quantity == Quantity::Target;
    let units = |column| match quantity {
        Quantity::Target => encoding.target_units(column),
        Quantity::Latent => encoding.units(column),
        // The targets' mean belongs to no one term.
        Quantity::Component(_) => (0.0, encoding.units(column).1),
    };
    let (offsets, scales) = (0..parameters.dim().1).map(units).unzip();
    // A model of counts keeps the search that goes with its quadrature.
    let is_plain = encoding.kind == TargetKind::Count && signature.quadrature() != Quadrature::Adaptive;
    let support = Support::of(encoding.kind).filter(|_| is_target && !is_plain);
    let range = if is_target { model.likelihood().range() } else { (f64::NEG_INFINITY, f64::INFINITY) };
    Prediction(Distributions::Mixtures(Mixtures {
        family,
        weights,
        parameters,
        offsets,
        scales,
        support,
        range,
        threads,
    }))
}
