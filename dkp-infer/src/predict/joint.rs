//! Joint draws from one member: of the functions, and of every layer's Gram matrix.

use super::member::Member;
use super::predictor::Predictors;
use crate::description::described::{Description, checked_draws};
use crate::session::adjustment::Adjustment;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request, Session};
use crate::session::regions::Group;
use dkp_core::engine::{Mode, Trace};
use dkp_core::{Error, Latent, Result, Shape, Var, limits};
use dkp_tensor::NoiseKey;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

/// The most numbers that one call returns.
const MAX_ENTRIES: usize = 1 << 28;

/// One member's share of a sampler's draws.
pub(crate) struct Joint<'a> {
    pub member: &'a Member,
    /// The member's, with the number of draws and the seed that are wanted here.
    pub description: Description,
    pub from_prior: bool,
    /// If point estimates are drawn from their priors, the paths of those that are not.
    pub held: Option<Vec<String>>,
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

impl Joint<'_> {
    /// The latent functions, indexed by draw, row and function. For real targets, the first are in the targets' units.
    pub fn functions(&self, x: ArrayView2<'_, f64>) -> Result<Array3<f64>> {
        let description = &self.description;
        let prepared = self.prepare(x)?;
        let width = description.latent_width();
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

    pub fn grams(&self, x: ArrayView2<'_, f64>) -> Result<Vec<LayerGrams>> {
        // No Gram matrix between the rows depends on the kept rows, so any region serves.
        let whole = Part::whole(self.prepare(x)?);
        let program = self.record(&whole, Wanted::Grams, self.description.draws, |_, trace| {
            trace.grams().iter().filter_map(|(path, gram)| Some((path.clone(), gram.joint()?))).collect()
        })?;
        self.collect(program)
    }

    pub fn moments(&self, x: ArrayView2<'_, f64>) -> Result<JointMoments> {
        let description = &self.description;
        let prepared = self.prepare(x)?;
        let width = description.latent_width();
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

    /// Whether the model predicts at the centre of its posterior, which no number of draws changes.
    fn is_at_centre(&self) -> bool {
        self.member.description.is_at_centre() && !self.from_prior
    }

    fn has_draws(&self) -> bool {
        self.description.signature.has_draws()
    }

    /// Checks the rows and the number of draws, and preprocesses the rows.
    pub(super) fn prepare(&self, x: ArrayView2<'_, f64>) -> Result<Array2<f64>> {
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
    pub(super) fn parts(&self, x: ArrayView2<'_, f64>, prepared: &Array2<f64>) -> Result<Vec<(Part, Vec<usize>)>> {
        if self.from_prior {
            return Ok(vec![(Part::whole(prepared.clone()), Vec::from_iter(0..x.nrows()))]);
        }
        let predictors = Predictors::default();
        let adjustment = predictors.adjustment(self.member, x, prepared.view())?;
        let regions = predictors.regions(self.member)?;
        let part = |Group { region, rows }| {
            let (x, block) = (prepared.select(Axis(0), &rows), regions.members[region].clone());
            (Part { x, block, region, adjustment: adjustment.as_ref().map(|all| all.select(&rows)) }, rows)
        };
        let groups =
            regions.groups(&self.description, self.member.parameters(), prepared.view(), &self.member.options)?;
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
            choose(&recorder.signal(&self.description, &recorder.latent), &recorder.cx.trace())
        })
    }

    pub(super) fn request(&self, part: &Part, wanted: Wanted, copies: usize) -> Request<'static> {
        let mode = if wanted == Wanted::Moments { Mode::Covariance } else { Mode::Joint };
        // One run for all draws lets them share the factorisation at the kept rows.
        let draws = if self.description.kept.is_some() && self.is_at_centre() { copies } else { 1 };
        let tokens = Some(self.description.lengths(part.x.view()).iter().sum()).filter(|&tokens| tokens > 0);
        Request {
            draws,
            from_prior: self.from_prior,
            block_rows: part.block.len(),
            with_adjustment: part.adjustment.is_some(),
            is_at_centre: self.is_at_centre(),
            ..Request::new(mode, Rows::together(part.x.nrows()).with_tokens(tokens))
        }
    }

    pub(super) fn record_with(
        &self,
        part: &Part,
        wanted: Wanted,
        request: Request<'_>,
        copies: usize,
        choose: impl FnOnce(&Recorder) -> Vec<(String, Var)>,
    ) -> Result<JointProgram> {
        let (description, draws) = (&self.description, request.draws);

        let recorder = Recorder::new(description, Request { drawing_all_but: self.held.as_deref(), ..request });
        let undrawn = (wanted == Wanted::Functions).then(|| recorder.latent.variance().sum());
        let chosen = choose(&recorder);
        let outputs: Vec<_> = chosen.into_iter().map(|(path, var)| Output { path, var, shape: var.shape() }).collect();
        let plan = recorder.finish(&Vec::from_iter(outputs.iter().map(|output| output.var).chain(undrawn)))?;

        check_entries(outputs.iter().map(|output| output.shape.size() * copies).sum())?;
        let mut session = plan.open(&self.member.options, self.member.parameters())?;
        session.set_block(description, &part.block)?;
        session.set_rows(part.x.view(), None)?;
        let adjustment = part.adjustment.as_ref().map(Adjustment::table);
        session.set_adjustment(0, adjustment.as_ref().map(|table| table.view()))?;
        Ok(JointProgram { session, outputs, undrawn, draws, first_key: (part.region as u64) << 32 })
    }
}

pub(crate) fn check_entries(entries: usize) -> Result<()> {
    if entries <= MAX_ENTRIES {
        return Ok(());
    }
    Err(Error::Setting(format!(
        "the result would hold {entries} numbers, above the limit of {MAX_ENTRIES}; ask for fewer"
    )))
}

/// What a program is to give.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// Draws of the functions, or of something that follows from them.
    Functions,
    Grams,
    Moments,
}

/// Rows that are drawn together.
pub(super) struct Part {
    /// Preprocessed.
    pub(super) x: Array2<f64>,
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
pub(super) struct JointProgram {
    pub(super) session: Session,
    outputs: Vec<Output>,
    /// The variance that the read-out has left in functions that should be draws.
    undrawn: Option<Var>,
    draws: usize,
    /// Each region has noise of its own.
    first_key: u64,
}

impl JointProgram {
    /// The value of each output in the draw numbered `draw`. They must be asked for in order.
    pub(super) fn draw(&mut self, sampler: &Joint<'_>, draw: usize) -> Result<Vec<Array2<f64>>> {
        let Session { runner, trace, .. } = &mut self.session;
        if draw.is_multiple_of(self.draws) {
            if sampler.has_draws() {
                trace.feed_draws(sampler.member.parameters(), runner, draw, sampler.description.draws)?;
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
