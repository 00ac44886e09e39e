//! The values of a model's parameters, by path.

use crate::engine::Role;
use crate::{Error, Result, Shape, Var};
use ndarray::{Array2, ArrayView2, ShapeBuilder};
use std::ops::Range;
use std::sync::Arc;

/// The set in which a parameter lies. It is optimised through an unconstrained, raw value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Constraint {
    /// Any real entries.
    Real,
    /// Entries above zero: exp(raw).
    Positive,
    /// Entries between zero and one: sigmoid(raw).
    Share,
    /// A lower triangle with a positive diagonal: the raw triangle, with exp applied to its diagonal.
    CholeskyFactor,
}

impl Constraint {
    pub(crate) fn constrain(self, raw: Var) -> Var {
        match self {
            Self::Real => raw,
            Self::Positive => raw.exp(),
            Self::Share => raw.sigmoid(),
            Self::CholeskyFactor => raw.strictly_lower() + raw.diagonal().exp().on_diagonal(raw.shape()),
        }
    }

    pub(crate) fn unconstrain(self, value: Var) -> Var {
        match self {
            Self::Real => value,
            Self::Positive => value.ln(),
            Self::Share => (value / (1.0 - value)).ln(),
            Self::CholeskyFactor => value.strictly_lower() + value.diagonal().ln().on_diagonal(value.shape()),
        }
    }

    /// log|∂θ/∂z| for θ = constrain(z), summed over the entries.
    pub(crate) fn log_jacobian(self, raw: Var) -> Var {
        match self {
            Self::Real => Var::scalar(0.0),
            Self::Positive => raw.sum(),
            Self::Share => -(raw.softplus() + (-raw).softplus()).sum(),
            Self::CholeskyFactor => raw.diagonal().sum(),
        }
    }

    /// Zeroes the entries whose raw values play no part.
    pub(crate) fn free_entries(self, matrix: Var) -> Var {
        if self == Self::CholeskyFactor { matrix.lower() } else { matrix }
    }

    pub(crate) fn value(self, (i, j): (usize, usize), raw: f64) -> f64 {
        match self {
            Self::Share => 1.0 / (1.0 + (-raw).exp()),
            Self::CholeskyFactor if i < j => 0.0,
            Self::Positive => raw.exp(),
            Self::CholeskyFactor if i == j => raw.exp(),
            Self::Real | Self::CholeskyFactor => raw,
        }
    }

    /// Not finite if the value breaks the constraint.
    pub(crate) fn raw(self, (i, j): (usize, usize), value: f64) -> f64 {
        match self {
            Self::Share => (value / (1.0 - value)).ln(),
            Self::CholeskyFactor if i < j && value != 0.0 => f64::NAN,
            Self::Positive => value.ln(),
            Self::CholeskyFactor if i == j => value.ln(),
            Self::Real | Self::CholeskyFactor => value,
        }
    }

    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Real => "finite",
            Self::Positive => "positive and finite",
            Self::Share => "strictly between 0 and 1",
            Self::CholeskyFactor => "lower-triangular with a positive diagonal",
        }
    }
}

/// Every parameter of a model, keyed by a path such as `layers.0.kernel.lengthscale`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    pub(crate) entries: Vec<Entry>,
    /// The raw values of all entries, each column-major.
    pub(crate) raw: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub path: String,
    /// The paths of the parameters that are tied to it.
    pub aliases: Vec<String>,
    pub shape: Shape,
    pub constraint: Constraint,
    pub range: Range<usize>,
    pub frozen: bool,
    pub role: Role,
    /// The raw values in each of a sampler's draws, a row for each.
    pub draws: Option<Arc<Array2<f64>>>,
}

impl Entry {
    pub fn is_learned(&self) -> bool {
        !self.frozen && self.role == Role::Learned
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.path).chain(&self.aliases).map(String::as_str)
    }
}

impl Parameters {
    /// The paths, in the order in which the model declares them.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.path.as_str())
    }

    /// A parameter's value, as the model sees it; a scalar is 1×1. For a variational or sampled one it is the posterior's median.
    pub fn get(&self, path: &str) -> Result<Array2<f64>> {
        let entry = self.entry(path)?;
        let raw = self.view(entry);
        Ok(Array2::from_shape_fn(raw.dim(), |index| entry.constraint.value(index, raw[index])))
    }

    /// Sets a parameter to a value of its own shape that meets its constraint.
    pub fn set(&mut self, path: &str, value: ArrayView2<'_, f64>) -> Result<()> {
        let entry = self.entry(path)?;
        if entry.shape != value.dim().into() {
            return Err(Error::Setting(format!("`{path}` is {}, not {}", entry.shape, Shape::from(value.dim()))));
        }
        let raw: Vec<f64> = value.t().indexed_iter().map(|((j, i), &x)| entry.constraint.raw((i, j), x)).collect();
        if !raw.iter().all(|x| x.is_finite()) {
            return Err(Error::Setting(format!("`{path}` must be {}", entry.constraint.description())));
        }
        let range = entry.range.clone();
        self.raw[range].copy_from_slice(&raw);
        self.entry_mut(path)?.draws = None;
        Ok(())
    }

    /// Sets every entry of a parameter to `value`.
    pub fn fill(&mut self, path: &str, value: f64) -> Result<()> {
        let Shape { rows, cols } = self.entry(path)?.shape;
        self.set(path, Array2::from_elem((rows, cols), value).view())
    }

    /// Stops training from changing the parameter at `path`, or all those below it: `layers.0` covers a whole layer,
    /// and `*` stands for any one part, as in `layers.*.kernel`.
    pub fn freeze(&mut self, path: &str) -> Result<()> {
        self.set_frozen(path, true)
    }

    /// Freezes the parameter at `path`, and none below it. One that is never learned is left as it is.
    pub fn freeze_exactly(&mut self, path: &str) -> Result<()> {
        self.entry(path)?;
        for entry in self.entries.iter_mut().filter(|entry| entry.path == path && entry.is_learned()) {
            entry.frozen = true;
        }
        Ok(())
    }

    /// Gives each parameter that is [frozen](Self::freeze) in `other` its value there, and freezes it too.
    pub fn freeze_as(&mut self, other: &Self) {
        for (entry, same) in self.entries.iter_mut().zip(&other.entries) {
            if same.frozen && (&same.path, same.shape) == (&entry.path, entry.shape) {
                self.raw[entry.range.clone()].copy_from_slice(&other.raw[same.range.clone()]);
                entry.frozen = true;
            }
        }
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn unfreeze(&mut self, path: &str) -> Result<()> {
        self.set_frozen(path, false)
    }

    /// Whether training leaves the parameter alone.
    pub fn is_frozen(&self, path: &str) -> Result<bool> {
        self.entry(path).map(|entry| !entry.is_learned())
    }

    /// The unconstrained values of all parameters, in the order of [`paths`](Self::paths), each column-major.
    pub fn raw(&self) -> &[f64] {
        &self.raw
    }

    /// The unconstrained values, for an optimiser to change.
    pub fn raw_mut(&mut self) -> &mut [f64] {
        &mut self.raw
    }

    /// Each part of [`learned`](Self::learned) with its raw values, for an optimiser to change.
    pub fn for_each_learned(&mut self, mut change: impl FnMut(Range<usize>, &mut [f64])) {
        let learned = self.entries.iter().filter(|entry| entry.is_learned());
        learned.for_each(|entry| change(entry.range.clone(), &mut self.raw[entry.range.clone()]));
    }

    /// Where a parameter lies in [`raw`](Self::raw), with its shape.
    pub fn locate(&self, path: &str) -> Result<(Range<usize>, Shape)> {
        self.entry(path).map(|entry| (entry.range.clone(), entry.shape))
    }

    /// The parts of [`raw`](Self::raw) that are not frozen.
    pub fn learned(&self) -> impl Iterator<Item = Range<usize>> {
        self.entries.iter().filter(|entry| entry.is_learned()).map(|entry| entry.range.clone())
    }

    /// The paths of the parameters that training leaves alone.
    pub fn frozen_paths(&self) -> Vec<String> {
        self.entries.iter().filter(|entry| !entry.is_learned()).map(|entry| entry.path.clone()).collect()
    }

    /// The path and the raw value of each parameter that is not frozen.
    pub fn learned_matrices(&self) -> impl Iterator<Item = (&str, ArrayView2<'_, f64>)> {
        self.entries.iter().filter(|entry| entry.is_learned()).map(|entry| (entry.path.as_str(), self.view(entry)))
    }

    /// Takes over the values of an `earlier` fit of the same model, and which of them are frozen. Those that are computed
    /// from the rows, or whose shape has changed with them, stay as they are.
    pub fn carry_over(&mut self, earlier: &Self) -> Result<()> {
        for entry in self.entries.iter_mut().filter(|entry| entry.role != Role::Computed) {
            let old = earlier.entry(&entry.path)?;
            if old.shape == entry.shape {
                self.raw[entry.range.clone()].copy_from_slice(&earlier.raw[old.range.clone()]);
            }
            entry.frozen = old.frozen;
        }
        Ok(())
    }

    /// Makes each parameter a copy of any that `earlier` has in the same shape, at the path that `source` gives for its own.
    pub fn copy_from(&mut self, earlier: &Self, source: impl Fn(&str) -> String) {
        for entry in &mut self.entries {
            let Some(old) = earlier.entry(&source(&entry.path)).ok().filter(|old| old.shape == entry.shape) else {
                continue;
            };
            self.raw[entry.range.clone()].copy_from_slice(&earlier.raw[old.range.clone()]);
            (entry.frozen, entry.draws) = (old.frozen, old.draws.clone());
        }
    }

    /// Takes each value that `other` has under the same path and in the same shape, unless it is computed from the rows.
    pub fn borrow_from(&mut self, other: &Self) {
        for entry in self.entries.iter().filter(|entry| entry.role != Role::Computed) {
            if let Some(same) = other.entries.iter().find(|same| same.path == entry.path && same.shape == entry.shape) {
                self.raw[entry.range.clone()].copy_from_slice(&other.raw[same.range.clone()]);
            }
        }
    }

    pub(crate) fn view(&self, entry: &Entry) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((entry.shape.rows, entry.shape.cols).f(), &self.raw[entry.range.clone()])
            .expect("an entry's range is as long as its shape")
    }

    pub(crate) fn entry(&self, path: &str) -> Result<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.names().any(|name| name == path))
            .ok_or_else(|| unknown_path(path, self.paths()))
    }

    pub(crate) fn entry_mut(&mut self, path: &str) -> Result<&mut Entry> {
        match self.entries.iter().position(|entry| entry.names().any(|name| name == path)) {
            Some(position) => Ok(&mut self.entries[position]),
            None => Err(unknown_path(path, self.paths())),
        }
    }

    fn set_frozen(&mut self, pattern: &str, frozen: bool) -> Result<()> {
        let is_covered = |entry: &Entry| entry.names().any(|name| covers(pattern, name));
        if !self.entries.iter().any(is_covered) {
            return Err(unknown_path(pattern, self.paths()));
        }
        for entry in self.entries.iter_mut().filter(|entry| is_covered(entry)) {
            entry.frozen = frozen;
        }
        Ok(())
    }
}

/// Whether `pattern` is `path`, or the start of it up to a dot. A `*` in the pattern stands for any one part.
pub fn covers(pattern: &str, path: &str) -> bool {
    let mut parts = path.split('.');
    pattern.split('.').all(|wanted| parts.next().is_some_and(|part| wanted == part || wanted == "*"))
}

/// The error for a path that is not among the `known` ones, with the nearest that is.
pub(crate) fn unknown_path<'a>(path: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let likeness = |other: &&str| strsim::sorensen_dice(path, other) + strsim::jaro_winkler(path, other);
    let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let nearest = nearest.map(|other| format!("; the nearest is `{other}`"));
    Error::Setting(format!("there is no parameter `{path}`{}", nearest.unwrap_or_default()))
}
