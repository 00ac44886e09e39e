//! What a recorded prediction gives for each row.

use crate::description::described::Description;
use crate::session::recorder::Recorder;
use dkp_core::engine::Family;
use dkp_core::{Error, Outcome, Result, Var};
use dkp_tensor::Axis;
use std::sync::Arc;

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
    pub fn component(self) -> Option<usize> {
        match self {
            Self::Component(place) => Some(place),
            Self::Target | Self::Latent => None,
        }
    }
}

/// The mixture that a program gives for each row, in each draw.
#[derive(Debug)]
pub(super) struct Outcomes {
    /// `None` for classes.
    pub family: Option<Arc<dyn Family>>,
    /// Each outcome's weight and parameters.
    components: Vec<(f64, Vec<Var>)>,
    pub columns: usize,
    /// One if the outcomes turn out not to be random.
    draws: usize,
}

impl Outcomes {
    pub fn record(description: &Description, recorder: &Recorder, quantity: Quantity) -> Result<Self> {
        let Recorder { cx, latent, .. } = recorder;
        let (mut outcomes, mut columns) = match quantity {
            Quantity::Target => {
                let latent = recorder.offset_latent(description);
                let outcomes = cx.scope("likelihood", |cx| description.model.likelihood().predictive(&latent, cx));
                (outcomes, description.signature.targets())
            }
            Quantity::Latent | Quantity::Component(_) => {
                let latent =
                    if quantity == Quantity::Latent { recorder.signal(description, &recorder.latent) } else { *latent };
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
        let recorded = Self { family, components, columns, draws: description.draws };
        let is_random = recorded.outputs().any(|output| output.axes().contains(Axis::Draw));
        Ok(if is_random { recorded } else { Self { draws: 1, ..recorded } })
    }

    /// One outcome, whose parameters are the mean and the variance of the latent functions over all draws.
    pub fn of_moments(description: &Description, recorder: &Recorder) -> Self {
        let average = |values: Var| values.total(Axis::Draw) / description.draws as f64;
        let (means, variances) = (recorder.latent.mean(), recorder.latent.variance());
        let (mean, columns) = (average(means), means.cols());
        let variance = average(variances + means.square()) - mean.square();
        Self { family: None, components: vec![(1.0, vec![mean, variance])], columns, draws: 1 }
    }

    /// All that a program must give.
    pub fn outputs(&self) -> impl Iterator<Item = Var> {
        self.components.iter().flat_map(|(_, parameters)| parameters.iter().copied())
    }

    /// The parameters of one outcome.
    pub fn arity(&self) -> usize {
        self.components[0].1.len()
    }

    /// The draw, the weight and the parameters of each component of a row's mixture.
    pub fn components(&self) -> impl Iterator<Item = (usize, f64, &[Var])> {
        (0..self.draws).flat_map(move |draw| {
            self.components.iter().map(move |(weight, parameters)| (draw, weight / self.draws as f64, &parameters[..]))
        })
    }
}
