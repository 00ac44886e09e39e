//! Joint draws over some rows: of the functions, and of every layer's Gram matrix.

use crate::encoding::Encoding;
use crate::train::checked_draws;
use crate::{Description, Summary};
use dkp_core::engine::{Mode, Signature, StartRows, Trace};
use dkp_core::{Context, Error, Latent, Model, Parameters, Result, Schema, TargetKind, Var, limits};
use dkp_tensor::{Executor, NoiseKey, Options, Recording};
use ndarray::{Array2, Array3, ArrayView2, AsArray, Axis, Ix2, s};

/// The most numbers that one call returns.
const MAX_ENTRIES: usize = 1 << 28;

/// Draws all rows together, layer by layer, from a [fitted model](crate::Fitted::sampler) or from a
/// [prior](Self::prior). With equal seeds, draw k of the functions and of the Gram matrices is the same draw.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sampler {
    description: Description,
    parameters: Parameters,
    from_prior: bool,
}

/// Draws of one Gram or kernel matrix between the rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerGrams {
    /// Where it stands: `input`, `layers.0.kernel`, `layers.0`, …, `output.kernel`.
    pub path: String,
    /// Indexed by draw, row and row.
    pub draws: Array3<f64>,
}

impl LayerGrams {
    /// The mean over the draws.
    pub fn mean(&self) -> Array2<f64> {
        self.draws.sum_axis(Axis(0)) / self.draws.dim().0 as f64
    }
}

impl Sampler {
    pub(crate) fn new(description: Description, parameters: Parameters) -> Self {
        Self { description, parameters, from_prior: false }
    }

    /// The prior of an unfitted model with `inputs` columns, at its parameters' starts. Nothing is standardised.
    pub fn prior(model: &Model, inputs: usize) -> Result<Self> {
        model.validate()?;
        if !(1..=limits::WIDTH).contains(&inputs) {
            return Err(Error::Setting(format!("a prior takes 1 to {} input columns, not {inputs}", limits::WIDTH)));
        }
        let kind = model.likelihood().targets();
        let targets = if kind == TargetKind::Class { 2 } else { 1 };
        let signature =
            Signature::new(inputs, targets, 1).with_jitter(model.jitter().unwrap_or(Signature::DEFAULT_JITTER));
        let parameters =
            model.start(&signature, StartRows::new(Array2::zeros((0, inputs)), Array2::zeros((0, targets))), 0)?;
        let schema = Schema::new((1..=inputs).map(|column| column.to_string()).collect(), Vec::new());
        let (encoding, draws) = (Encoding::identity(kind, targets), Description::DEFAULT_DRAWS);
        let description = Description {
            model: model.clone(),
            schema,
            signature,
            encoding,
            draws,
            seed: 0,
            summary: Summary::default(),
        };
        Ok(Self::new(description, parameters).ignoring_posterior())
    }

    /// Draws from the prior, with the kernels and other settings as they stand.
    pub fn ignoring_posterior(self) -> Self {
        Self { from_prior: true, ..self }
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

    /// The parameters, to change.
    pub fn parameters_mut(&mut self) -> &mut Parameters {
        &mut self.parameters
    }

    /// The latent functions, indexed by draw, row and function. For real targets, the first are in the targets' units.
    pub fn functions<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Array3<f64>> {
        let mut draws = self.run(x.into(), |latent, _| vec![(String::new(), latent.mean())])?.remove(0).draws;
        let encoding = &self.description.encoding;
        for (mut function, (offset, scale)) in
            draws.axis_iter_mut(Axis(2)).zip(encoding.offsets.iter().zip(&encoding.scales))
        {
            function.mapv_inplace(|f| offset + scale * f);
        }
        Ok(draws)
    }

    /// Every Gram and kernel matrix between the rows, from the input's to the output's.
    pub fn grams<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Vec<LayerGrams>> {
        self.run(x.into(), |_, trace| {
            trace.grams().iter().filter_map(|(path, gram)| Some((path.clone(), gram.joint()?))).collect()
        })
    }

    fn run(
        &self,
        x: ArrayView2<'_, f64>,
        choose: impl Fn(&Latent, &Trace) -> Vec<(String, Var)>,
    ) -> Result<Vec<LayerGrams>> {
        let (description, draws) = (&self.description, checked_draws(self.description.draws)?);
        if !(1..=limits::JOINT_ROWS).contains(&x.nrows()) {
            let (rows, limit) = (x.nrows(), limits::JOINT_ROWS);
            return Err(Error::Data(format!(
                "a joint draw takes 1 to {limit} rows, not {rows}, since it needs a {rows}×{rows} matrix"
            )));
        }
        let recording = Recording::new();
        let cx = Context::new(description.signature.clone(), Mode::Joint).drawing_from_prior(self.from_prior);
        let latent = description.model.latent(Var::constant(description.prepare(x)?.view()), &cx);
        let trace = cx.into_trace();
        let (paths, outputs): (Vec<String>, Vec<Var>) = choose(&latent, &trace).into_iter().unzip();
        let entries = outputs.iter().map(|output| output.shape().size() * draws).sum::<usize>();
        if entries > MAX_ENTRIES {
            return Err(Error::Setting(format!(
                "the draws would hold {entries} numbers, above the limit of {MAX_ENTRIES}; ask for fewer"
            )));
        }
        let empty = |(path, output): (String, &Var)| LayerGrams {
            path,
            draws: Array3::zeros((draws, output.rows(), output.cols())),
        };
        let mut results: Vec<LayerGrams> = paths.into_iter().zip(&outputs).map(empty).collect();

        let mut executor = Executor::new(recording.finish(&outputs)?, &Options::new())?;
        trace.feed(&self.parameters, &mut executor)?;
        for draw in 0..draws {
            executor.run(NoiseKey::new(description.seed, draw as u64))?;
            for (result, &output) in results.iter_mut().zip(&outputs) {
                executor.get(output, 0, 0, result.draws.slice_mut(s![draw, .., ..]))?;
            }
        }
        if results.iter().any(|result| result.draws.iter().any(|x| !x.is_finite())) {
            return Err(Error::Numerical("a draw is not finite; check the inputs for extreme values".into()));
        }
        Ok(results)
    }
}
