//! How a prediction changes with its inputs.

use crate::{Fitted, memory};
use dkp_core::engine::Mode;
use dkp_core::{Context, Error, Layout, Result, Var};
use dkp_tensor::{Axes, Axis, NoiseKey, Options, Recording};
use ndarray::{Array2, Array3, AsArray, Ix2, s};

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
        let (x, description) = (x.into(), &self.description);
        if description.signature.layout() != Layout::Points {
            return Err(Error::Model("input gradients are for tables, not for images or graphs".into()));
        }
        let (prepared, length, draws) = (description.prepare(x)?, x.nrows().clamp(1, BLOCK_ROWS), description.draws);
        let recording = Recording::new().repeated(draws, 1);
        let (inputs, cx) = (
            Var::input((length, x.ncols()), Axes::NONE),
            Context::new(description.signature.clone(), Mode::Marginal).repeated(draws, 1),
        );
        let latent = description.model.latent(inputs, &cx);
        let average = |values: Var| values.total(Axis::Draw) / draws as f64;
        // Rows don't affect each other, so the gradient of a sum over them is each row's own.
        let slope = |values: Var| average(values.sum()).gradients(&[inputs])[0];
        let of_target = |target: usize| {
            let own = latent.columns(target..target + 1);
            let (mean, scale) = (slope(own.mean()), description.encoding.units(target).1);
            let variance = slope(own.variance() + own.mean().square()) - mean * average(own.mean()) * 2.0;
            [mean * scale, variance * scale.powi(2)]
        };
        let outputs: Vec<[Var; 2]> =
            (0..description.signature.targets().min(latent.mean().cols())).map(of_target).collect();
        let mut executor =
            memory::executor(recording.finish(outputs.as_flattened())?, &Options::new().threads(self.threads))?;
        cx.into_trace().feed(&self.parameters, &mut executor)?;

        let mut results = [(); 2].map(|()| Array3::zeros((x.nrows(), outputs.len(), x.ncols())));
        let mut block = Array2::zeros((length, x.ncols()));
        for start in (0..x.nrows()).step_by(length) {
            let rows = start..x.nrows().min(start + length);
            block.slice_mut(s![..rows.len(), ..]).assign(&prepared.slice(s![rows.clone(), ..]));
            executor.set(inputs, 0, block.view())?;
            executor.run(NoiseKey::new(description.seed, 0))?;
            for (target, pair) in outputs.iter().enumerate() {
                for (result, &output) in results.iter_mut().zip(pair) {
                    let mut into = result.slice_mut(s![rows.clone(), target, ..]);
                    into.assign(&executor.array(output, 0, 0)?.slice(s![..rows.len(), ..]));
                    if !description
                        .schema
                        .transform()
                        .is_none_or(|transform| transform.pull_back(x.slice(s![rows.clone(), ..]), into))
                    {
                        return Err(Error::Model(
                            "the model's preprocessing has no gradient; give it a `pull_back`".into(),
                        ));
                    }
                }
            }
        }
        if let Some(((row, ..), _)) =
            results.iter().flat_map(|result| result.indexed_iter()).find(|(_, slope)| !slope.is_finite())
        {
            return Err(Error::Numerical(format!(
                "row {}: its gradient is not finite; check its inputs for extreme values",
                row + 1
            )));
        }
        let [mean, variance] = results;
        Ok(InputGradients { mean, variance })
    }
}
