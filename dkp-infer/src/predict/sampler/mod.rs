//! Joint draws over some rows: of the functions, and of every layer's Gram matrix.

mod prior;
mod targets;

use crate::kept::Group;
use crate::session::{Recorder, Request, Rows, Session};
use crate::train::checked_draws;
use crate::unseen::Adjustment;
use crate::{Description, Fitted};
use dkp_core::engine::{Mode, Trace};
use dkp_core::{Error, Latent, Parameters, Result, Shape, Var, limits};
use dkp_tensor::{NoiseKey, Options};
use ndarray::{Array2, Array3, ArrayView2, AsArray, Axis, Ix2, s};

/// The most numbers that one call returns.
const MAX_ENTRIES: usize = 1 << 28;

/// Draws all rows together, layer by layer, from a [fitted model](crate::Fitted::sampler) or from a
/// [prior](Self::prior). With equal seeds, draw k of the functions and of the Gram matrices is the same draw.
///
/// Where a model of a large table has regions, the functions of one are independent of those of another.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sampler {
    description: Description,
    parameters: Parameters,
    options: Options,
    from_prior: bool,
    /// The parameters as they began, if the model is unfitted.
    starts: Option<Parameters>,
    /// Whether the model predicts at the centre of its posterior, which no number of draws changes.
    is_at_centre: bool,
    /// The draws with which the model itself predicts.
    own_draws: usize,
}

/// Draws of one Gram or kernel matrix between the rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerGrams {
    /// Where it stands: `input`, `layers.0.kernel`, `layers.0`, …, `output.kernel`; or in a graph, a node's name.
    pub path: String,
    /// Indexed by draw, row and row.
    pub draws: Array3<f64>,
}

/// The joint distribution of the latent functions at some rows, to its second moments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JointMoments {
    /// Indexed by row and function.
    pub mean: Array2<f64>,
    /// Indexed by function, row and row.
    pub covariance: Array3<f64>,
}

impl LayerGrams {
    /// The mean over the draws.
    pub fn mean(&self) -> Array2<f64> {
        self.draws.sum_axis(Axis(0)) / self.draws.dim().0 as f64
    }
}

impl Sampler {
    pub(crate) fn new(description: Description, parameters: Parameters, options: Options) -> Self {
        let (is_at_centre, own_draws) = (description.is_at_centre(), description.draws);
        Self { is_at_centre, own_draws, description, parameters, options, from_prior: false, starts: None }
    }

    /// Draws from the prior, with the kernels and other point estimates as they stand.
    pub fn ignoring_posterior(self) -> Self {
        Self { from_prior: true, is_at_centre: false, ..self }
    }

    /// Sets the number of draws. The default is 100.
    pub fn draws(mut self, draws: usize) -> Self {
        self.description.draws = draws;
        self
    }

    /// Sets the seed.
    pub fn seed(mut self, seed: u64) -> Self {
        self.description.seed = seed;
        self
    }

    /// The parameters, to change. A point estimate that is changed or frozen here is no longer drawn from its prior.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.parameters
    }

    /// The latent functions, indexed by draw, row and function. For real targets, the first are in the targets' units.
    pub fn functions<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let (x, description) = (x.into(), &self.description);
        let prepared = self.prepare(x)?;
        let width = description.model.likelihood().latent_width(description.signature.targets());
        check_entries(description.draws * x.nrows() * width)?;
        let mut draws = Array3::zeros((description.draws, x.nrows(), width));
        for (part, rows) in self.parts(x, &prepared)? {
            let program = self.record(&part, Wanted::Functions, description.draws, |latent, _| {
                vec![(String::new(), latent.mean())]
            })?;
            let of_part = self.collect(program)?.remove(0).draws;
            for (&row, values) in rows.iter().zip(of_part.axis_iter(Axis(1))) {
                draws.index_axis_mut(Axis(1), row).assign(&values);
            }
        }
        for (index, mut function) in draws.axis_iter_mut(Axis(2)).enumerate() {
            let (offset, scale) = self.description.encoding.units(index);
            function.mapv_inplace(|f| offset + scale * f);
        }
        Ok(draws)
    }

    /// Every Gram and kernel matrix between the rows, from the input's to the output's.
    pub fn grams<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Vec<LayerGrams>> {
        // No Gram matrix between the rows depends on the kept rows, so any region serves.
        let whole = Part::whole(self.prepare(x.into())?);
        let program = self.record(&whole, Wanted::Grams, self.description.draws, |_, trace| {
            trace.grams().iter().filter_map(|(path, gram)| Some((path.clone(), gram.joint()?))).collect()
        })?;
        self.collect(program)
    }

    /// The mean and the covariance of the functions that [`functions`](Self::functions) draws. The output layer is
    /// integrated out, so they are exact if no hidden layer is random, and otherwise averages over the draws of those.
    pub fn moments<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<JointMoments> {
        let (x, description) = (x.into(), &self.description);
        let prepared = self.prepare(x)?;
        let width = description.model.likelihood().latent_width(description.signature.targets());
        check_entries(width * x.nrows() * (x.nrows() + 1))?;
        let mut mean = Array2::zeros((x.nrows(), width));
        let mut covariance = Array3::zeros((width, x.nrows(), x.nrows()));
        for (part, rows) in self.parts(x, &prepared)? {
            let of_part = self.moments_of(&part)?;
            for ((row, function), &value) in of_part.mean.indexed_iter() {
                mean[[rows[row], function]] = value;
            }
            for ((function, row, other), &value) in of_part.covariance.indexed_iter() {
                covariance[[function, rows[row], rows[other]]] = value;
            }
        }
        Ok(JointMoments { mean, covariance })
    }

    fn has_draws(&self) -> bool {
        self.description.signature.has_draws()
    }

    /// Checks the rows and the number of draws, and preprocesses the rows.
    fn prepare(&self, x: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
        checked_draws(self.description.draws)?;
        if !(1..=limits::JOINT_ROWS).contains(&x.nrows()) {
            let (rows, limit) = (x.nrows(), limits::JOINT_ROWS);
            return Err(Error::Data(format!(
                "a joint draw takes 1 to {limit} rows, not {rows}, since it needs a {rows}×{rows} matrix"
            )));
        }
        self.description.prepare(x)
    }

    /// The rows `x` by region, each part with its rows' places. A prior has no regions, and no training rows to be far from.
    fn parts(&self, x: ArrayView2<'_, f64>, prepared: &Array2<f64>) -> Result<Vec<(Part, Vec<usize>)>> {
        if self.from_prior {
            return Ok(vec![(Part::whole(prepared.clone()), Vec::from_iter(0..x.nrows()))]);
        }
        let fitted = Fitted::new(
            Description { draws: self.own_draws, ..self.description.clone() },
            self.parameters.clone(),
            self.options.clone(),
        );
        let adjustment = fitted.predictors.adjustment(&fitted, x, prepared.view())?;
        let regions = fitted.predictors.regions(&fitted)?;
        let part = |Group { region, rows }| {
            let (x, block) = (prepared.select(Axis(0), &rows), regions.members[region].clone());
            (Part { x, block, region, adjustment: adjustment.as_ref().map(|all| all.select(&rows)) }, rows)
        };
        let groups = regions.groups(&self.description, &self.parameters, prepared.view(), &self.options)?;
        Ok(groups.into_iter().map(part).collect())
    }

    fn moments_of(&self, part: &Part) -> Result<JointMoments> {
        let mut program = self.record(part, Wanted::Moments, 1, |latent, _| {
            let dropped =
                || Var::invalid("the read-out keeps no covariance; combine latents with `rescaled` and `beside`");
            let covariances =
                (0..latent.mean().cols()).map(|function| latent.covariance(function).unwrap_or_else(dropped));
            [latent.mean()].into_iter().chain(covariances).map(|output| (String::new(), output)).collect()
        })?;
        let is_random = program.session.runner.program().is_random() || self.has_draws();
        let draws = if is_random { self.description.draws } else { 1 };
        let Shape { rows, cols: width } = program.outputs[0].shape;
        let (mut means, mut covariance) = (Array3::zeros((width, draws, rows)), Array3::zeros((width, rows, rows)));
        for draw in 0..draws {
            let values = program.draw(self, draw)?;
            means.slice_mut(s![.., draw, ..]).assign(&values[0].t());
            covariance.outer_iter_mut().zip(&values[1..]).for_each(|(mut sum, term)| sum += term);
        }
        let (encoding, mut mean) = (&self.description.encoding, means.sum_axis(Axis(1)).reversed_axes() / draws as f64);
        for (function, mut sum) in covariance.outer_iter_mut().enumerate() {
            let centred = &means.index_axis(Axis(0), function) - &mean.column(function);
            let (offset, scale) = encoding.units(function);
            sum += &centred.t().dot(&centred);
            sum *= scale * scale / draws as f64;
            mean.column_mut(function).mapv_inplace(|f| offset + scale * f);
        }
        Ok(JointMoments { mean, covariance })
    }

    fn collect(&self, mut program: JointProgram) -> Result<Vec<LayerGrams>> {
        let draws = self.description.draws;
        let empty = |Output { path, shape, .. }: &Output| LayerGrams {
            path: path.clone(),
            draws: Array3::zeros((draws, shape.rows, shape.cols)),
        };
        let mut results: Vec<LayerGrams> = program.outputs.iter().map(empty).collect();
        for draw in 0..draws {
            for (result, values) in results.iter_mut().zip(program.draw(self, draw)?) {
                result.draws.index_axis_mut(Axis(0), draw).assign(&values);
            }
        }
        Ok(results)
    }

    /// The program for the outputs that `choose` picks, of which the caller will hold `copies`.
    fn record(
        &self,
        part: &Part,
        wanted: Wanted,
        copies: usize,
        choose: impl Fn(&Latent, &Trace) -> Vec<(String, Var)>,
    ) -> Result<JointProgram> {
        self.record_with(part, wanted, self.request(part, wanted, copies), copies, |recorder| {
            choose(&recorder.signal(&self.description), &recorder.cx.trace())
        })
    }

    fn request(&self, part: &Part, wanted: Wanted, copies: usize) -> Request<'static> {
        let mode = if wanted == Wanted::Moments { Mode::Covariance } else { Mode::Joint };
        // One run for all draws lets them share the factorisation at the kept rows.
        let draws = if self.description.kept.is_some() && self.is_at_centre { copies } else { 1 };
        let tokens = Some(self.description.lengths(part.x.view()).iter().sum()).filter(|&tokens| tokens > 0);
        Request {
            draws,
            from_prior: self.from_prior,
            block_rows: part.block.len(),
            with_adjustment: part.adjustment.is_some(),
            is_at_centre: self.is_at_centre,
            ..Request::new(mode, Rows::together(part.x.nrows()).with_tokens(tokens))
        }
    }

    fn record_with(
        &self,
        part: &Part,
        wanted: Wanted,
        request: Request<'_>,
        copies: usize,
        choose: impl FnOnce(&Recorder) -> Vec<(String, Var)>,
    ) -> Result<JointProgram> {
        let (description, draws) = (&self.description, request.draws);
        let held = self.held_parameters();
        let recorder = Recorder::new(description, Request { drawing_all_but: held.as_deref(), ..request });
        let undrawn = (wanted == Wanted::Functions).then(|| recorder.latent.variance().sum());
        let chosen = choose(&recorder);
        let outputs: Vec<_> = chosen.into_iter().map(|(path, var)| Output { path, var, shape: var.shape() }).collect();
        let plan = recorder.finish(&Vec::from_iter(outputs.iter().map(|output| output.var).chain(undrawn)))?;

        check_entries(outputs.iter().map(|output| output.shape.size() * copies).sum())?;
        let mut session = plan.open(&self.options, &self.parameters)?;
        session.set_block(description, &part.block)?;
        session.set_rows(part.x.view(), None)?;
        let adjustment = part.adjustment.as_ref().map(Adjustment::table);
        session.set_adjustment(0, adjustment.as_ref().map(|table| table.view()))?;
        Ok(JointProgram { session, outputs, undrawn, draws, first_key: (part.region as u64) << 32 })
    }
}

fn check_entries(entries: usize) -> Result<()> {
    if entries <= MAX_ENTRIES {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "the result would hold {entries} numbers, above the limit of {MAX_ENTRIES}; ask for fewer"
    )))
}

/// What a program is to give.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// Draws of the functions, or of something that follows from them.
    Functions,
    Grams,
    Moments,
}

/// Rows that are drawn together.
struct Part {
    /// Preprocessed.
    x: Array2<f64>,
    /// The kept rows that they are conditioned on, if the model has any.
    block: Vec<usize>,
    region: usize,
    adjustment: Option<Adjustment>,
}

impl Part {
    /// Rows whose draws depend on no kept row.
    fn whole(x: Array2<f64>) -> Self {
        Self { x, block: vec![0], region: 0, adjustment: None }
    }
}

struct Output {
    path: String,
    var: Var,
    shape: Shape,
}

/// A program that makes some joint draws in each run.
struct JointProgram {
    session: Session,
    outputs: Vec<Output>,
    /// The variance that the read-out has left in functions that should be draws.
    undrawn: Option<Var>,
    draws: usize,
    /// Each region has noise of its own.
    first_key: u64,
}

impl JointProgram {
    /// The value of each output in the draw numbered `draw`. They must be asked for in order.
    fn draw(&mut self, sampler: &Sampler, draw: usize) -> Result<Vec<Array2<f64>>> {
        let Session { runner, trace, .. } = &mut self.session;
        if draw.is_multiple_of(self.draws) {
            if sampler.has_draws() {
                trace.feed_draws(&sampler.parameters, runner, draw, sampler.description.draws)?;
            }
            runner.run(NoiseKey::new(sampler.description.seed, self.first_key + draw as u64))?;
        }
        if let Some(variance) = self.undrawn
            && runner.array(variance, draw % self.draws, 0)?[[0, 0]] > 0.0
        {
            return Err(Error::Model(
                "output.readout: it gives each row's variance and no joint draw; build its result with \
                 `Conditional::latent`, `rescaled` and `beside`, or in `Mode::Joint` give a draw with no variance"
                    .into(),
            ));
        }
        let read = |output: &Output| {
            let values = self.session.runner.array(output.var, draw % self.draws, 0)?;
            if values.iter().any(|x| !x.is_finite()) {
                return Err(Error::Numerical("a draw is not finite; check the inputs for extreme values".into()));
            }
            Ok(values)
        };
        self.outputs.iter().map(read).collect()
    }
}
