//! The user's own units, for parameters that the model holds in standardised ones.

use crate::{Context, Model, Shape, Var};
use serde::{Deserialize, Serialize};

/// What is done to a real target before the likelihood sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TargetScaling {
    /// Its mean is taken from it, and it is divided by its standard deviation.
    Standardised,
    /// It is only divided by its root mean square, so that zero stays zero.
    Uncentred,
    /// Nothing is done to it.
    AsGiven,
}

/// The name of each entry of a parameter that is a row, with the factor that takes the entry to the user's units, if there is one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Units(pub(crate) Vec<(String, Option<f64>)>);

impl Units {
    /// The units of these entries. A sole entry needs no name.
    pub fn new(entries: impl IntoIterator<Item = (impl ToString, Option<f64>)>) -> Self {
        Self(entries.into_iter().map(|(name, factor)| (name.to_string(), factor)).collect())
    }

    /// The factors as a row, if every entry of a parameter of this shape has one.
    pub(crate) fn factors(&self, shape: Shape) -> Option<Var> {
        let factors: Vec<f64> = self.0.iter().map(|(_, factor)| *factor).collect::<Option<_>>()?;
        (shape == (1, factors.len()).into()).then(|| Var::from_fn(shape, |_, entry| factors[entry]))
    }
}

impl Context {
    /// Gives units to the parameter `name`, which is then to be declared. Its summary is in those, and its prior can be.
    pub fn set_units(&self, name: &str, units: Units) {
        self.trace.borrow_mut().units.insert(self.path_to(name), units);
    }

    /// Gives the parameter `name`, which has an entry for each target, the targets' units to this `power`.
    pub fn set_target_units(&self, name: &str, power: i32) {
        let scale = |target: usize| self.signature.target_scales.get(target).map_or(1.0, |scale| scale.powi(power));
        self.set_units(name, Units::new((0..self.signature.targets()).map(|target| ("", Some(scale(target))))));
    }

    /// A learned variance that multiplies a whole Gram matrix. Where that matrix is a covariance of f, it has the square of f's units.
    pub fn variance(&self, start: f64) -> Var {
        self.set_units("variance", Units::new([("", self.variance_unit())]));
        self.positive("variance", start)
    }

    /// The square of f's unit, if the Gram matrix that is being recorded is a covariance of f.
    pub fn variance_unit(&self) -> Option<f64> {
        self.variance_unit.get()
    }

    /// Records a factor of a Gram matrix whose units another factor has.
    pub fn without_units<T>(&self, record: impl FnOnce(&Self) -> T) -> T {
        self.with_variance_unit(None, record)
    }

    pub(crate) fn with_variance_unit<T>(&self, unit: Option<f64>, record: impl FnOnce(&Self) -> T) -> T {
        let outer = self.variance_unit.replace(unit);
        let result = record(self);
        self.variance_unit.set(outer);
        result
    }
}

impl Model {
    /// What is done to a real target. Unless the model says, it is standardised, but not centred if the rows are sums or derivatives of f.
    pub fn target_scaling(&self) -> TargetScaling {
        let keeps_zero =
            self.nodes.0.iter().any(|entry| entry.keeps_zero()) || self.layers.iter().any(|it| it.adds_up());
        self.targets.unwrap_or(if keeps_zero { TargetScaling::Uncentred } else { TargetScaling::Standardised })
    }

    /// The square of the unit of a function with the output kernel, if that is f and all targets share it.
    pub(crate) fn variance_unit(&self, cx: &Context) -> Option<f64> {
        let scales = &cx.signature.target_scales;
        let scale = if self.likelihood.targets() == crate::TargetKind::Real {
            scales.first().copied().unwrap_or(1.0)
        } else {
            1.0
        };
        let is_known = self.likelihood.keeps_units() && !self.output.readout.rescales() && cx.signature.targets() == 1;
        is_known.then_some(scale * scale)
    }
}
