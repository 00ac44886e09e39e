//! How a prediction changes with its inputs.

use super::member::Member;
use super::predictor::Predictors;
use super::unseen::is_beyond;
use crate::description::described::Description;
use crate::nearby::corrector::{Corrector, Query};
use crate::session::adjustment::{Adjustment, in_each_future};
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request, Session};

use dkp_core::engine::Mode;
use dkp_core::{Error, Latent, Result, Var};
use dkp_tensor::{Axis, NoiseKey};
use ndarray::{Array1, Array2, Array3, ArrayView2, s};

const BLOCK_ROWS: usize = 256;
/// The step of the central differences of a large table, in standardised units.
const STEP: f64 = 1e-5;

/// The gradients of the mean and the variance of [`predict_latent`](crate::Fitted::predict_latent), in the user's units. Each is indexed by row,
/// target and input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputGradients {
    /// ∂ E\[f\] / ∂x
    pub mean: Array3<f64>,
    /// ∂ Var\[f\] / ∂x
    pub variance: Array3<f64>,
}

impl InputGradients {
    /// Those of a mixture and its means, from each part's weight, gradients and means.
    ///
    /// With m = Σ wᵢ mᵢ, the variance Σ wᵢ (vᵢ + (mᵢ − m)²) has the gradient Σ wᵢ (∂vᵢ + 2 (mᵢ − m) ∂mᵢ).
    pub(crate) fn mixture(parts: &[(f64, (Self, Array2<f64>))]) -> (Self, Array2<f64>) {
        let zeros = Array3::zeros(parts[0].1.0.mean.dim());
        let (mut mixed, mut centre) =
            (Self { mean: zeros.clone(), variance: zeros }, Array2::zeros(parts[0].1.1.dim()));
        parts.iter().for_each(|(weight, (_, means))| centre.scaled_add(*weight, means));
        for (weight, (own, means)) in parts {
            let from_centre = (means - &centre).insert_axis(ndarray::Axis(2));
            mixed.mean.scaled_add(*weight, &own.mean);
            mixed.variance.scaled_add(*weight, &(&own.variance + &own.mean * from_centre * 2.0));
        }
        (mixed, centre)
    }

    /// Those of one member at the rows `x`, with the means of its functions there.
    pub(crate) fn of(member: &Member, predictors: &Predictors, x: ArrayView2<'_, f64>) -> Result<(Self, Array2<f64>)> {
        let (Member { description, options, .. }, parameters) = (member, member.parameters());
        if !description.schema.is_plain_table() {
            return Err(Error::Model(
                "input gradients are for tables, not for images or graphs, nor for sequences".into(),
            ));
        }
        let prepared = description.prepare(x)?;

        let block = Rows::together(x.nrows().clamp(1, BLOCK_ROWS));
        let stopping = description.model.stopping().filter(|_| description.can_adjust());
        let corrector = predictors.corrector(member)?.map(|corrector| &**corrector);
        let outline = corrector.map(|corrector| &**corrector.outline());
        let request = Request { outline, ..Request::predicting(description, Mode::Marginal, block) };
        let recorder = Recorder::new(description, Request { with_adjustment: stopping.is_some(), ..request });
        let trends = stopping.map(|stopping| Trends::record(description, &recorder, stopping));
        let futures = trends.as_ref().map_or(vec![(1.0, recorder.latent)], |trends| trends.futures.clone());
        let targets = description.signature.targets().min(recorder.latent.mean().cols());
        let (moments, mut slopes): (Vec<_>, Vec<_>) =
            (0..targets).map(|target| record_moments(description, &recorder, &futures, target)).unzip();
        if corrector.is_some() {
            slopes.clear();
        }
        let all = moments.iter().chain(&slopes).flatten().copied();
        let all = Vec::from_iter(all.chain(trends.as_ref().map(|trends| trends.tangents)));
        let mut session = recorder.finish(&all)?.open(options, parameters)?;
        session.condition(description, outline)?;
        // Each pair of outputs at some preprocessed rows.
        let mut run = |inputs: ArrayView2<'_, f64>, outputs: &[[Var; 2]]| -> Result<Vec<[Array2<f64>; 2]>> {
            session.set_rows(inputs, None)?;
            trends.iter().try_for_each(|trends| trends.set(description, &mut session, corrector, inputs))?;
            set_adjusted(&mut session, corrector, Query::new(inputs, None))?;
            session.runner.run(NoiseKey::new(description.seed, 0))?;
            let read =
                |output: Var| session.runner.array(output, 0, 0).map(|all| all.slice_move(s![..inputs.nrows(), ..]));
            outputs.iter().map(|&[mean, variance]| Ok([read(mean)?, read(variance)?])).collect()
        };

        let (zeros, mut values) = (Array3::zeros((x.nrows(), targets, x.ncols())), Array2::zeros((x.nrows(), targets)));
        let mut results = [zeros.clone(), zeros];
        for rows in block.chunks_of(x.nrows()) {
            let inputs = prepared.slice(s![rows.clone(), ..]);
            let found = run(inputs, &[&moments[..], &slopes].concat())?;
            for (target, [mean, _]) in found[..targets].iter().enumerate() {
                values.slice_mut(s![rows.clone(), target..=target]).assign(mean);
            }
            for (target, slopes) in found[targets..].iter().enumerate() {
                results
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(all, own)| all.slice_mut(s![rows.clone(), target, ..]).assign(own));
            }
            // A search for neighbours has no gradient, so a large table takes central differences.
            for input in (0..x.ncols()).filter(|_| corrector.is_some()) {
                let step = Array1::from_shape_fn(x.ncols(), |other| if other == input { STEP } else { 0.0 });
                let (above, below) =
                    (run((&inputs + &step).view(), &moments)?, run((&inputs - &step).view(), &moments)?);
                for (target, moment) in (0..targets).flat_map(|target| [(target, 0), (target, 1)]) {
                    let change = (&above[target][moment] - &below[target][moment]) / (2.0 * STEP);
                    results[moment].slice_mut(s![rows.clone(), target, input..=input]).assign(&change);
                }
            }
        }
        let [mean, variance] = results;
        Ok((
            Self { mean: in_users_units(mean, description, x)?, variance: in_users_units(variance, description, x)? },
            values,
        ))
    }
}

/// Sets the rows' adjustment, and the corrections that go with it.
fn set_adjusted(session: &mut Session, corrector: Option<&Corrector>, query: Query<'_>) -> Result<()> {
    session.set_adjustment(0, query.adjustment)?;
    corrector.map_or(Ok(()), |corrector| session.set_corrections(0, Some(corrector.corrections(query)?.view())))
}

/// How far trends have moved the latent functions since the edge of the training range, as a function of the inputs.
///
/// That is a mean over all draws which each draw then takes in. So a first run finds it, and the program gets its tangent.
struct Trends {
    /// For each function: its mean, and then the gradient of that.
    tangents: Var,
    /// The input for those, less the same with the rows held at the edge.
    moved: Var,
    shape: (usize, usize),

    futures: Vec<(f64, Latent)>,
}

impl Trends {
    fn record(description: &Description, recorder: &Recorder, stopping: f64) -> Self {
        let (means, x) = (recorder.latent.mean(), recorder.batch.inputs);
        let side_by_side = |part: &dyn Fn(usize) -> Var| (1..means.cols()).map(part).fold(part(0), Var::beside);
        let tangents = side_by_side(&|function| {
            let mean = means.columns(function..function + 1);
            average(mean, description).beside(slope(mean, description, x))
        });
        let (moved, width) = (recorder.batch.rows.input(tangents.cols()), 1 + x.cols());
        let trends = side_by_side(&|function| {
            let own = moved.columns(function * width..(function + 1) * width);
            own.columns(0..1) + (own.columns(1..width) * (x - x.detach())).row_sums()
        });
        Self {
            tangents,
            moved,
            shape: (moved.rows(), moved.cols()),
            futures: in_each_future(stopping, &recorder.latent, trends),
        }
    }

    /// Finds and sets those of the preprocessed rows `x`, which the session holds.
    fn set(
        &self,
        description: &Description,
        session: &mut Session,
        corrector: Option<&Corrector>,
        x: ArrayView2<'_, f64>,
    ) -> Result<()> {
        let mut held = Adjustment::none(description, x.nrows());
        held.is_held = x.map_axis(ndarray::Axis(1), |row| is_beyond(row, description.signature.columns()));
        let mut tangents = |table: Option<ArrayView2<'_, f64>>| -> Result<Array2<f64>> {
            set_adjusted(session, corrector, Query::new(x.view(), table.as_ref().map(|table| table.view())))?;
            session.runner.run(NoiseKey::new(description.seed, 0))?;
            Ok(session.runner.array(self.tangents, 0, 0)?)
        };
        let moved = match held.is_held.iter().any(|&is_held| is_held) {
            true => -tangents(Some(held.table().view()))? + tangents(None)?,
            false => Array2::zeros(self.shape),
        };
        Ok(session.runner.set(self.moved, 0, moved.view())?)
    }
}

fn average(values: Var, description: &Description) -> Var {
    values.total(Axis::Draw) / description.draws as f64
}

/// The gradient of each row's mean value in its inputs `x`. Rows don't affect each other, so that of their sum serves.
fn slope(values: Var, description: &Description, x: Var) -> Var {
    average(values.sum(), description).gradients(&[x])[0]
}

/// E\[f\] and Var\[f\] = E\[σ² + μ²\] − E\[μ\]² for one target, in the user's units; and then their gradients in the
/// preprocessed inputs. The means are over the draws and the `futures`.
fn record_moments(
    description: &Description,
    recorder: &Recorder,
    futures: &[(f64, Latent)],
    target: usize,
) -> ([Var; 2], [Var; 2]) {
    let expected = |moment: fn(Latent) -> Var| {
        let function = |latent| recorder.signal(description, latent).columns(target..target + 1);
        futures.iter().map(|(chance, latent)| moment(function(latent)) * *chance).sum::<Var>()
    };
    let (mean, square) = (expected(|f| f.mean()), expected(|f| f.variance() + f.mean().square()));
    let [mean_slope, square_slope] = [mean, square].map(|values| slope(values, description, recorder.batch.inputs));
    let [mean, square] = [mean, square].map(|values| average(values, description));
    let (offset, scale) = description.encoding.units(target);
    let moments = [mean * scale + offset, (square - mean.square()) * scale.powi(2)];
    (moments, [mean_slope * scale, (square_slope - mean_slope * mean * 2.0) * scale.powi(2)])
}

/// Turns gradients with respect to the preprocessed inputs into those with respect to `x`.
fn in_users_units(mut slopes: Array3<f64>, description: &Description, x: ArrayView2<'_, f64>) -> Result<Array3<f64>> {
    if let Some(transform) = description.schema.transform().filter(|_| x.nrows() > 0) {
        for of_target in slopes.axis_iter_mut(ndarray::Axis(1)) {
            if !transform.pull_back(x, of_target) {
                return Err(Error::Model("the model's preprocessing has no gradient; give it a `pull_back`".into()));
            }
        }
    }
    if let Some(row) = slopes.outer_iter().position(|row| row.iter().any(|slope| !slope.is_finite())) {
        return Err(Error::Numerical(format!(
            "row {}: its gradient is not finite; check its inputs for extreme values",
            row + 1
        )));
    }
    Ok(slopes)
}
