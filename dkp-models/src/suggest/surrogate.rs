//! What a campaign asks of its models.

use dkp_acquisition::Belief;
use dkp_core::Result;
use dkp_core::ndarray::{Array1, ArrayView2, Axis};
use dkp_infer::{Fitted, Prediction, Sampler};

/// The most draws of a model's parameters and hidden layers that its beliefs are averaged over.
const MODEL_DRAWS: usize = 8;

/// A model of some of the goals.
#[derive(Clone, Debug)]
pub(super) struct Source {
    fitted: Fitted,
    sampler: Sampler,
    /// Each goal that it predicts, with that goal's place among its targets.
    goals: Vec<(usize, usize)>,
    /// Whether its targets are the logarithms of the outcomes.
    is_logarithmic: bool,
}

/// The predictions of one goal's measured outcome at some rows.
pub(super) struct Forecast {
    prediction: Prediction,
    is_logarithmic: bool,
}

/// The models of all goals.
#[derive(Clone, Debug)]
pub(super) struct Surrogate(pub Vec<Source>);

impl Source {
    pub fn new(fitted: Fitted, goals: Vec<(usize, usize)>, is_logarithmic: bool) -> Self {
        Self { sampler: fitted.sampler().draws(MODEL_DRAWS), fitted, goals, is_logarithmic }
    }

    /// The same, with the centre of its posterior in the place of its draws.
    pub fn at_centre(self) -> Result<Self> {
        Ok(Self { sampler: self.fitted.clone().with_draws(1)?.sampler(), ..self })
    }
}

impl Forecast {
    /// The mean and the standard deviation of each row.
    pub fn moments(&self) -> [Array1<f64>; 2] {
        let [mean, variance] = [self.prediction.mean(), self.prediction.variance()].map(|all| all.remove_axis(Axis(1)));
        if !self.is_logarithmic {
            return [mean, variance.sqrt()];
        }
        let mean = (mean + 0.5 * &variance).exp();
        [mean.clone(), mean * variance.mapv(f64::exp_m1).sqrt()]
    }

    pub fn chance_above(&self, limit: f64) -> Result<Array1<f64>> {
        if self.is_logarithmic && limit <= 0.0 {
            return Ok(Array1::ones(self.prediction.rows()));
        }
        Ok(self.prediction.chance_above(if self.is_logarithmic { limit.ln() } else { limit })?.remove_axis(Axis(1)))
    }

    pub fn quantile(&self, share: f64) -> Result<Array1<f64>> {
        let values = self.prediction.quantile(share)?.remove_axis(Axis(1));
        Ok(if self.is_logarithmic { values.exp() } else { values })
    }
}

impl Surrogate {
    pub fn beliefs(&self, x: ArrayView2<'_, f64>) -> Result<Vec<Belief>> {
        let mut all = Vec::new();
        for &Source { ref sampler, ref goals, is_logarithmic, .. } in &self.0 {
            for outlook in sampler.outlooks(x)? {
                let goal = goals.iter().find(|(_, target)| *target == outlook.target);
                all.extend(goal.map(|&(goal, _)| Belief { goal, outlook, is_logarithmic }));
            }
        }
        Ok(all)
    }

    /// That of each goal. A model with offsets gives its latent function.
    pub fn forecasts(&self, x: ArrayView2<'_, f64>) -> Result<Vec<Forecast>> {
        let mut all = Vec::new();
        for &Source { ref fitted, ref goals, is_logarithmic, .. } in &self.0 {
            let has_offsets = fitted.schema().row_columns().offset_name().is_some();
            let prediction = if has_offsets { fitted.predict_latent(x) } else { fitted.predict(x) }?;
            for &(_, target) in goals {
                all.push(Forecast { prediction: prediction.clone().of_column(target)?, is_logarithmic });
            }
        }
        Ok(all)
    }
}
