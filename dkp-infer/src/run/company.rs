//! Finished models with which a run's own is mixed.

use crate::fitted::mixture::Fitted;
use dkp_core::Result;

/// The [companions](Fitted::into_companion) of a run's model, and that model's own place among them.
#[derive(Clone, Debug)]
pub struct Company {
    /// The weight of the run's own model.
    pub weight: f64,
    /// Its [sharpness](Fitted::sharpened).
    pub sharpness: f64,
    /// Each companion with its weight. That of a model of one of several targets is its share of that target.
    pub companions: Vec<(f64, Fitted)>,
}

impl Company {
    /// The company that a mixture's leading members are in, and those members.
    pub fn of(mixture: &Fitted) -> (Self, Fitted) {
        let ((weight, own), companions) = mixture.apart();
        (Self { weight, sharpness: own.description().sharpness.unwrap_or(1.0), companions }, own)
    }

    /// The same, with its companions in an order that their weights don't change.
    pub(super) fn by_name(mut self) -> Self {
        self.companions.sort_by(|(_, a), (_, b)| a.description().companion().cmp(&b.description().companion()));
        self
    }

    /// The own model's weight, and then each companion's. A mixture rounds them, so a run that is to be resumed to the same bits keeps them.
    pub(super) fn weights(&self) -> Vec<f64> {
        [self.weight].into_iter().chain(self.companions.iter().map(|(weight, _)| *weight)).collect()
    }

    /// The company with those [`weights`](Self::weights), in the order of the names.
    pub(super) fn with_weights(self, weights: &[f64]) -> Self {
        let mut company = self.by_name();
        let own = [&mut company.weight].into_iter().chain(company.companions.iter_mut().map(|(weight, _)| weight));
        own.zip(weights).for_each(|(own, weight)| *own = *weight);
        company
    }

    /// The mixture with `own`, under its summary.
    pub(super) fn around(&self, own: Fitted) -> Result<Fitted> {
        let summary = own.summary().clone();
        let (own, targets) = (own.clone().sharpened(self.sharpness)?, own.schema().targets());
        let of = |targets: &[String]| {
            Vec::from_iter(self.companions.iter().filter(|(_, it)| it.schema().targets() == targets).cloned())
        };
        let mut mixture = Fitted::mixture([(self.weight, own)].into_iter().chain(of(targets)))?;
        for members in targets.chunks(1).filter(|_| targets.len() > 1).map(of).filter(|members| !members.is_empty()) {
            mixture =
                mixture.with_specialist(members.iter().map(|(weight, _)| weight).sum(), Fitted::mixture(members)?)?;
        }
        Ok(Fitted { summary, ..mixture })
    }
}
