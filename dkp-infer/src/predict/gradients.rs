//! How a prediction changes with its inputs.

use crate::kept::Group;
use crate::session::{Recorder, Request, Rows};
use crate::{Description, Fitted};
use dkp_core::engine::Mode;
use dkp_core::{Error, Result, Var};
use dkp_tensor::{Axis, NoiseKey};
use ndarray::{Array3, ArrayView2, AsArray, Ix2, s};

const BLOCK_ROWS: usize = 256;

/// The gradients of the mean and the variance of [`Fitted::predict_latent`], in the user's units. Each is indexed by row,
/// target and input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputGradients {
    /// ∂ E\[f\] / ∂x
    pub mean: Array3<f64>,
    /// ∂ Var\[f\] / ∂x
    pub variance: Array3<f64>,
}

impl Fitted {
    /// The gradients, at each row of `x`, of the mean and the variance of each target's latent function. They are exact
    /// for the model's own draws. Each call repeats the work at the inducing points, so give it many rows at once.
    pub fn input_gradients<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<InputGradients> {
        let x = x.into();
        let description = &self.description;
        let layout = description.signature.layout();
        if layout != dkp_core::Layout::Points {
            return Err(Error::Model(
                "input gradients are for tables, not for images or graphs, nor for sequences".into(),
            ));
        }
        let prepared = description.prepare(x)?;

        let block = Rows::together(x.nrows().clamp(1, BLOCK_ROWS));
        let recorder = Recorder::new(description, Request::predicting(description, Mode::Marginal, block));
        let targets = description.signature.targets().min(recorder.latent.mean().cols());
        let outputs: Vec<[Var; 2]> = (0..targets).map(|target| record_slopes(description, &recorder, target)).collect();
        let plan = recorder.finish(outputs.as_flattened())?;
        let options = self.options.clone();
        let mut session = plan.open(&options, &self.parameters)?;

        let mut mean = Array3::zeros((x.nrows(), targets, x.ncols()));
        let mut variance = mean.clone();
        let regions = self.predictors.regions(self)?;
        for Group { region, rows } in regions.groups(description, &self.parameters, prepared.view(), &options)? {
            session.set_block(description, &regions.members[region])?;
            for rows in rows.chunks(block.per_chunk) {
                session.set_rows(prepared.select(ndarray::Axis(0), rows).view(), None)?;
                session.runner.run(NoiseKey::new(description.seed, 0))?;
                for (target, &[mean_slope, variance_slope]) in outputs.iter().enumerate() {
                    for (result, output) in [(&mut mean, mean_slope), (&mut variance, variance_slope)] {
                        for (&row, slopes) in rows.iter().zip(session.runner.array(output, 0, 0)?.rows()) {
                            result.slice_mut(s![row, target, ..]).assign(&slopes);
                        }
                    }
                }
            }
        }
        Ok(InputGradients {
            mean: in_users_units(mean, description, x)?,
            variance: in_users_units(variance, description, x)?,
        })
    }
}

/// The gradients of E\[f\] and of Var\[f\] = E\[σ² + μ²\] − E\[μ\]² for one target, with respect to the preprocessed inputs.
fn record_slopes(description: &Description, recorder: &Recorder, target: usize) -> [Var; 2] {
    let average = |values: Var| values.total(Axis::Draw) / description.draws as f64;
    // Rows don't affect each other, so the gradient of a sum over them is each row's own.
    let slope = |values: Var| average(values.sum()).gradients(&[recorder.batch.inputs])[0];

    let function = recorder.signal(description).columns(target..target + 1);
    let mean_slope = slope(function.mean());
    let square_slope = slope(function.variance() + function.mean().square());
    let variance_slope = square_slope - mean_slope * average(function.mean()) * 2.0;
    let (_, scale) = description.encoding.units(target);
    [mean_slope * scale, variance_slope * scale.powi(2)]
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
