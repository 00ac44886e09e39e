//! What a model says of its parameters: their priors, their values, and how they are inferred.

use crate::parameters::unknown_path;
use crate::{Constraint, Context, Error, ParameterPrior, Result, Shape, Var};
use ndarray::{AsArray, Ix2};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// How one parameter is treated. By default it is a point estimate, with whatever start and prior its component gives it.
///
/// Give it to [`ModelBuilder::parameter`](crate::ModelBuilder::parameter) or
/// [`Model::with_parameter`](crate::Model::with_parameter). In a spec it is the table `[parameters."PATH"]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct ParameterSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prior: Option<Box<dyn ParameterPrior>>,
    #[serde(skip_serializing_if = "Inferred::is_point")]
    pub(crate) inferred: Inferred,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<Values>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tied_to: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) own_units: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Inferred {
    Fixed,
    #[default]
    Point,
    Variational,
}

impl Inferred {
    fn is_point(&self) -> bool {
        *self == Self::Point
    }
}

impl ParameterSpec {
    /// A point estimate, as its component declares it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the prior. A point estimate then maximises the objective plus log p(θ).
    pub fn prior(self, prior: impl Into<Box<dyn ParameterPrior>>) -> Self {
        Self { prior: Some(prior.into()), ..self }
    }

    /// Gives each entry's unconstrained value a Gaussian posterior, from which training and prediction draw. It needs a
    /// prior.
    ///
    /// The parameter's own path then holds the posterior's median, and `PATH.deviation` its standard deviation.
    pub fn variational(self) -> Self {
        Self { inferred: Inferred::Variational, ..self }
    }

    /// Keeps the parameter at its start, or at the [`value`](Self::value) that is given. Any prior then plays no part.
    pub fn fixed(self) -> Self {
        Self { inferred: Inferred::Fixed, ..self }
    }

    /// Starts every entry at `value`.
    pub fn value(self, value: f64) -> Self {
        Self { value: Some(Values::Number(value)), ..self }
    }

    /// Starts the parameter at a matrix of its own shape.
    pub fn values<'a>(self, values: impl AsArray<'a, f64, Ix2>) -> Self {
        let rows = values.into().rows().into_iter().map(|row| row.to_vec()).collect();
        Self { value: Some(Values::Rows(rows)), ..self }
    }

    /// Says that its prior and its value are in the units of the data, and not in standardised ones. The parameter must
    /// [have such units](Context::set_units).
    pub fn in_own_units(self) -> Self {
        Self { own_units: true, ..self }
    }

    /// Makes this parameter the very one at `path`, which must have the same shape and constraint.
    pub fn tied_to(self, path: &str) -> Self {
        Self { tied_to: Some(path.to_owned()), ..self }
    }

    fn contradiction(&self) -> Option<&'static str> {
        let says_more = self.prior.is_some() || self.value.is_some() || !self.inferred.is_point() || self.own_units;
        let fault = "a tied parameter has no settings of its own; give them to the one that it is tied to";
        (self.tied_to.is_some() && says_more).then_some(fault)
    }
}

/// A parameter's value, as a spec writes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, a list of numbers, or a list of rows")]
pub(crate) enum Values {
    Number(f64),
    List(Vec<f64>),
    Rows(Vec<Vec<f64>>),
}

impl Values {
    /// The matrix of this shape, if the values make one.
    pub fn matrix(&self, shape: Shape) -> Option<Var> {
        match self {
            Self::Number(value) => Some(Var::full(shape, *value)),
            Self::List(list) => {
                let fits = list.len() == shape.size() && shape.rows.min(shape.cols) == 1;
                fits.then(|| Var::from_fn(shape, |row, col| list[row + col]))
            }
            Self::Rows(rows) => {
                let fits = rows.len() == shape.rows && rows.iter().all(|row| row.len() == shape.cols);
                fits.then(|| Var::from_fn(shape, |row, col| rows[row][col]))
            }
        }
    }

    /// Whether every entry meets `constraint`.
    pub fn meet(&self, constraint: Constraint) -> bool {
        let holds = |index, value: &f64| constraint.raw(index, *value).is_finite();
        match self {
            Self::Number(value) => holds((0, 0), value),
            Self::List(list) => list.iter().all(|value| holds((0, 0), value)),
            Self::Rows(rows) => {
                rows.iter().enumerate().all(|(i, row)| row.iter().enumerate().all(|(j, value)| holds((i, j), value)))
            }
        }
    }
}

/// A model's [`ParameterSpec`]s, each under a path in which `*` stands for any one part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct ParameterSpecs(BTreeMap<String, ParameterSpec>);

// A prior holds only settings, so a panic cannot leave it half changed, and a context can cross `catch_unwind`.
impl UnwindSafe for ParameterSpecs {}
impl RefUnwindSafe for ParameterSpecs {}

impl ParameterSpecs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, pattern: &str, spec: ParameterSpec) {
        self.0.insert(pattern.to_owned(), spec);
    }

    /// The spec for the parameter at `path`. Of several, the one with the fewest `*` counts.
    pub fn of(&self, path: &str) -> ParameterSpec {
        let mut matching: Vec<_> = self.0.iter().filter(|(pattern, _)| matches(pattern, path)).collect();
        matching.sort_by_key(|(pattern, _)| wildcards(pattern));
        if let [(first, _), (second, _), ..] = matching[..]
            && wildcards(first) == wildcards(second)
        {
            Var::invalid(format!("both `{first}` and `{second}` apply to `{path}`; give it a table of its own"));
        }
        matching.first().map(|&(_, spec)| spec.clone()).unwrap_or_default()
    }

    /// Refuses a spec that contradicts itself, or that names no parameter that has been declared under `cx`.
    pub fn check(&self, cx: &Context) -> Result<()> {
        for (pattern, spec) in &self.0 {
            let refuse = |cause: String| Error::Model(format!("parameters.\"{pattern}\": {cause}"));
            if let Some(contradiction) = spec.contradiction() {
                return Err(refuse(contradiction.into()));
            }
            check_path(pattern, cx).map_err(refuse)?;
            if let Some(target) = &spec.tied_to {
                if wildcards(target) > 0 {
                    return Err(refuse(format!("`tied_to` names one parameter, so `{target}` cannot have a `*`")));
                }
                check_path(target, cx).map_err(refuse)?;
            }
        }
        Ok(())
    }
}

fn check_path(pattern: &str, cx: &Context) -> std::result::Result<(), String> {
    let trace = cx.trace.borrow();
    let loose = if cx.is_trial { with_any_column(pattern) } else { pattern.to_owned() };
    let names = || trace.parameters.iter().flat_map(|declared| &declared.names).map(String::as_str);
    if names().any(|name| matches(&loose, name)) {
        return Ok(());
    }
    if trace.parameters.iter().any(|declared| declared.names.is_empty() && declared.path == pattern) {
        return Err(format!("`{pattern}` is worked out by the model, so it takes no settings"));
    }
    Err(unknown_path(pattern, names()).to_string())
}

/// A number in a path may count the data's columns, of which example data have too few. That of a layer never does.
fn with_any_column(pattern: &str) -> String {
    let mut parts: Vec<&str> = pattern.split('.').collect();
    for index in 1..parts.len() {
        if parts[index].parse::<usize>().is_ok() && parts[index - 1] != "layers" {
            parts[index] = "*";
        }
    }
    parts.join(".")
}

fn matches(pattern: &str, path: &str) -> bool {
    crate::parameters::covers(pattern, path) && pattern.split('.').count() == path.split('.').count()
}

fn wildcards(pattern: &str) -> usize {
    pattern.split('.').filter(|&part| part == "*").count()
}
