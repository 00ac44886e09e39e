//! A model's log joint density, as a function of one flat vector.

use super::rows::{farthest_first, for_sampling};
use crate::description::described::Description;
use crate::fitted::mixture::Fitted;
use crate::posterior::built_in::Draws;
use crate::rows::subset::Subset;
use crate::run::problem::{Problem, Start};
use crate::settings::ascent::Ascent;
use crate::settings::run::RunSettings;
use crate::step::draft::{Draft, Purpose};
use crate::step::loader::Selection;
use crate::step::program::ObjectiveProgram;
use crate::step::setup::Setup;
use dkp_core::engine::{StartRows, Unknown};
use dkp_core::{BatchSource, Error, Model, Parameters, Result};
use dkp_tensor::{NoiseKey, Options};
use ndarray::Array2;
use std::f64::consts::TAU;
use std::fmt;

/// The standard deviation, about its start, of the raw value of a parameter that has no prior. A scale is then within a
/// factor of 20 of its start.
const PRIOR_DEVIATION: f64 = 1.5;

/// log p(Y, z), for one flat vector z of all a model's unknowns, each of which may be any real number.
///
/// z holds the parameters, through their logarithms or logits, and the standard noise from which each layer's prior makes
/// its draw, as in F = chol(K / ν) Z. Every training row is an inducing point, so no approximation is made. Under
/// Gaussian noise, the output functions are integrated out.
///
/// The density is normalised, holds the Jacobians, and is that of the standardised targets. A parameter with no
/// [prior](dkp_core::ParameterSpec::prior) has a normal one on its raw value, about its start and with a deviation of 1.5.
///
/// ```
/// use dkp_models::prelude::*;
///
/// let data = Dataset::from_slices(&[0.0, 1.0, 2.0, 3.0], &[0.0, 1.0, 0.5, 0.0])?;
/// let mut joint = LogJoint::new(&Preset::new(Family::Gp).build()?, &data)?;
/// assert_eq!(joint.names()[0], "ln input.lengthscales");
///
/// let (mut position, mut gradient) = (joint.start(0)?, vec![0.0; joint.dimension()]);
/// for _ in 0..200 {
///     joint.evaluate(&position, &mut gradient)?;
///     position.iter_mut().zip(&gradient).for_each(|(z, slope)| *z += 0.05 * slope);
/// }
/// let at_the_mode = joint.fitted(&[position])?;
/// # Ok::<(), Error>(())
/// ```
pub struct LogJoint {
    pub(super) description: Description,
    pub(super) unknowns: Vec<Unknown>,
    /// The training rows, in the order of the inducing points.
    pub(super) rows: Vec<usize>,
    pub(super) inputs: Array2<f64>,
    start_rows: StartRows,
    /// The starts, which are the centres of the default priors.
    starts: Parameters,
    /// The values at the last position.
    parameters: Parameters,
    program: ObjectiveProgram,
}

impl LogJoint {
    /// The density of `model` on a table of at most 500 rows. It may have 5,000 unknowns, and is evaluated on one thread.
    pub fn new(model: &Model, data: &dyn BatchSource) -> Result<Self> {
        Self::of(&Problem { start: Start::Fresh(model, None), data, settings: &RunSettings::default() })
    }

    /// The density of an inference's problem.
    pub fn of(problem: &Problem<'_>) -> Result<Self> {
        let (mut description, data) = (problem.description()?, problem.data);
        description.signature = for_sampling(description.signature, &description.model, data)?;
        let setup = &Setup::new(problem.settings.clone(), Ascent::on_all_rows(None), description.clone(), data)?;
        let planned = Draft::new(setup, None, 1, Purpose::Gradient)?.finish(setup)?;
        if planned.plan.program.is_random() {
            return Err(Error::Model(
                "a component draws noise that a sampler cannot move; record its draw within `Context::unknown`".into(),
            ));
        }
        let options = Options::new().threads(1);
        planned.plan.check_memory(&options, 0)?;
        let mut program = planned.allocate(setup, &options)?;

        let (rows, inputs) = farthest_first(&description, data)?;
        let ordered = Subset::new(data, rows.clone());
        let selection = Selection { data: &ordered, rows: &Vec::from_iter(0..rows.len()), noise: None };
        program.load(&description, selection, |_, _| Ok(()))?;

        let start_rows = StartRows::new(inputs.clone(), description.start_targets(data, &rows));
        let starts = description.model.start(&description.signature, start_rows.clone(), description.seed)?;
        let unknowns = description.model.trace(&description.signature)?.unknowns();
        Ok(Self { description, unknowns, rows, inputs, start_rows, parameters: starts.clone(), starts, program })
    }

    /// The length of z.
    pub fn dimension(&self) -> usize {
        self.unknowns.len()
    }

    /// The name of each entry of z, such as `ln likelihood.variance` or `layers.0.prior.features[3,1]`.
    pub fn names(&self) -> Vec<String> {
        self.unknowns.iter().map(Unknown::raw_name).collect()
    }

    /// A place to begin: the parameters' starts, with the layers drawn from their priors by `seed`.
    pub fn start(&self, seed: u64) -> Result<Vec<f64>> {
        let starts = self.description.model.start(&self.description.signature, self.start_rows.clone(), seed)?;
        Ok(self.unknowns.iter().map(|unknown| starts.raw()[unknown.place]).collect())
    }

    /// log p(Y, z) at z = `position`. Its gradient is written to `gradient`, which is as long.
    ///
    /// Where either is not finite, the error is [`Error::Numerical`], and the density can be evaluated elsewhere again.
    pub fn evaluate(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.tempered(position, 1.0, gradient)
    }

    /// [`evaluate`](Self::evaluate), with the likelihood raised to `power`.
    pub fn tempered(&mut self, position: &[f64], power: f64, gradient: &mut [f64]) -> Result<f64> {
        self.check_length(gradient)?;
        self.move_to(position)?;
        self.program.session.set_parameters(&self.parameters)?;
        let estimate = self.program.run(1.0 / power, NoiseKey::new(0, 0)).map_err(|error| match error {
            Error::Numerical(_) => {
                Error::Numerical("the log density or its gradient is not finite at this position".into())
            }
            other => other,
        })?;

        // The program has the fit of one row, less its share of the prior's penalties divided by `power`.
        let rows = self.description.signature.total_weight();
        let mut log_density = (estimate.objective - (1.0 - power) * estimate.fit) * rows;
        let slopes = self.program.gradient(&self.parameters)?;
        for ((unknown, raw), slope) in self.unknowns.iter().zip(position).zip(gradient) {
            *slope = slopes[unknown.place] * rows * power;
            if !unknown.has_prior {
                let score = (raw - self.starts.raw()[unknown.place]) / PRIOR_DEVIATION;
                log_density -= 0.5 * (score * score + TAU.ln()) + PRIOR_DEVIATION.ln();
                *slope -= score / PRIOR_DEVIATION;
            }
        }
        Ok(log_density)
    }

    /// The model that predicts by an equal mixture of these positions. It is saved and used like any other.
    pub fn fitted(&self, draws: &[impl AsRef<[f64]>]) -> Result<Fitted> {
        let raw = |position: &[f64]| {
            let mut raw = self.starts.raw().to_vec();
            self.unknowns.iter().zip(position).for_each(|(unknown, &value)| raw[unknown.place] = value);
            self.check_length(position).map(|()| raw)
        };
        let draws: Vec<_> = draws.iter().map(|position| raw(position.as_ref())).collect::<Result<_>>()?;
        Fitted::new(self.description.clone(), Draws::new(self.starts.clone(), &draws)?)
    }

    /// The parameters at `position`.
    pub(super) fn move_to(&mut self, position: &[f64]) -> Result<&Parameters> {
        self.check_length(position)?;
        let raw = self.parameters.raw_mut();
        self.unknowns.iter().zip(position).for_each(|(unknown, &value)| raw[unknown.place] = value);
        Ok(&self.parameters)
    }

    pub(super) fn bytes(&self) -> usize {
        self.program.session.runner.bytes()
    }

    fn check_length(&self, values: &[f64]) -> Result<()> {
        if values.len() == self.dimension() {
            return Ok(());
        }
        Err(Error::Setting(format!("the model has {} unknowns, not {}", self.dimension(), values.len())))
    }
}

impl fmt::Debug for LogJoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogJoint").field("dimension", &self.dimension()).finish_non_exhaustive()
    }
}
