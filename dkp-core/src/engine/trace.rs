//! The link between a recorded model and its stored parameters.

use crate::parameters::{Entry, covers, unknown_path};
use crate::{Constraint, Error, Gram, Parameters, Result, Shape, Units, Var};
use dkp_tensor::Runner;
use ndarray::{ArrayViewMut2, ShapeBuilder};
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub path: String,
    /// The paths by which components asked for it, and to which specs apply: several if they are tied.
    pub names: Vec<String>,
    pub raw: Var,
    /// What its components see: `raw` constrained, or a draw.
    pub value: Var,
    pub shape: Shape,
    pub constraint: Constraint,
    pub role: Role,
    /// Whether `raw` is a state of the program, and not an input.
    pub is_state: bool,
    /// Whether `raw` is an input for each draw, as in the predictions of a sampled model.
    pub varies_by_draw: bool,
    pub is_variational: bool,
    pub has_prior: bool,
    /// Whether it is the noise of a prior's draw, in a sampled model.
    pub is_noise: bool,
}

/// Where a stored matrix gets its values from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// From training.
    Learned,
    /// From its start, since the model says that it is fixed.
    Fixed,
    /// From its component, anew for each set of training rows.
    Computed,
}

/// A parameter that is a state of the program, for a training step to replace.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Learned<'a> {
    /// Its place among [`Trace::raw_values`].
    pub position: usize,
    /// Its path, which is also the state's name.
    pub path: &'a str,
    /// Its raw value.
    pub raw: Var,
}

/// One number that a sampler moves.
#[derive(Clone, Debug)]
pub struct Unknown {
    /// The parameter's path, with the entry's index unless it is a scalar.
    pub name: String,
    /// Its place in [`Parameters::raw`].
    pub place: usize,
    /// Whether the model's penalties hold its prior.
    pub has_prior: bool,
    /// Whether it is the noise of a prior's draw, which means nothing by itself.
    pub is_noise: bool,
    constraint: Constraint,
    at: (usize, usize),
}

impl Unknown {
    /// The value that its component sees.
    pub fn value(&self, raw: f64) -> f64 {
        self.constraint.value(self.at, raw)
    }

    /// The name of its raw value, as in `ln likelihood.variance`.
    pub fn raw_name(&self) -> String {
        match self.constraint {
            Constraint::Positive => format!("ln {}", self.name),
            Constraint::CholeskyFactor if self.at.0 == self.at.1 => format!("ln {}", self.name),
            Constraint::Share => format!("logit {}", self.name),
            Constraint::Real | Constraint::CholeskyFactor => self.name.clone(),
        }
    }
}

/// What the components declared while they were recorded.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub(crate) parameters: Vec<Declared>,
    pub(crate) penalties: Vec<(String, Var)>,
    pub(crate) grams: Vec<(String, Gram)>,
    pub(crate) step_scales: Vec<(String, Var)>,
    pub(crate) inducing: usize,
    /// The shape of the training rows that a component last took for a start.
    pub(crate) start_rows: Option<Shape>,
    pub(crate) started_on_rows: Option<String>,
    /// Whether training leaves enough of each of those rows as it is to tell whose row it is.
    pub(crate) pins_start_rows: bool,
    /// Whether a component holds training rows in some other way.
    pub(crate) reveals_rows: bool,
    /// The paths at which the model keeps the inputs and the targets of all training rows.
    pub(crate) stored_inputs: Option<String>,
    pub(crate) stored_targets: Option<String>,
    /// By the paths of the parameters that have any.
    pub(crate) units: BTreeMap<String, Units>,
    pub(crate) point_estimate: Option<String>,
}

impl Trace {
    /// Each KL term, with the path of the component that charged it.
    pub fn penalties(&self) -> &[(String, Var)] {
        &self.penalties
    }

    /// Each Gram and kernel matrix, with its path.
    pub fn grams(&self) -> &[(String, Gram)] {
        &self.grams
    }

    /// What the optimiser's steps in the parameter at `path` are to be [multiplied by](crate::Context::scale_steps).
    pub fn step_scale(&self, path: &str) -> Option<Var> {
        self.step_scales.iter().find(|(scaled, _)| scaled == path).map(|&(_, scale)| scale)
    }

    /// The most inducing points in any layer.
    pub fn inducing(&self) -> usize {
        self.inducing
    }

    /// The path of the first matrix that starts on [training rows](crate::Context::start_inputs), as inducing points do.
    pub fn started_on_rows(&self) -> Option<&str> {
        self.started_on_rows.as_deref()
    }

    /// Whether its parameters hold training rows however long it is trained, with those at `frozen` left alone. Training is taken
    /// to move up to `most_moved` inducing points off the rows on which they start.
    pub fn stays_on_rows(&self, frozen: &[String], most_moved: usize) -> bool {
        let is_unmoved = |declared: &Declared| {
            let is_held = self.pins_start_rows || declared.role != Role::Learned || frozen.contains(&declared.path);
            is_held || declared.shape.rows > most_moved
        };
        let mut on_rows =
            self.parameters.iter().filter(|declared| Some(&declared.path) == self.started_on_rows.as_ref());
        self.stores_targets() || self.reveals_rows || on_rows.any(is_unmoved)
    }

    /// Whether the model keeps the targets of all training rows.
    pub fn stores_targets(&self) -> bool {
        self.stored_targets.is_some()
    }

    /// The paths of the preprocessed inputs and the encoded targets of all training rows, if the model keeps both.
    pub fn stored_rows(&self) -> Option<[&str; 2]> {
        Some([self.stored_inputs.as_deref()?, self.stored_targets.as_deref()?])
    }

    /// The path of the first Gram matrix that is a point estimate, with a penalty in place of a prior density.
    pub fn point_estimate(&self) -> Option<&str> {
        self.point_estimate.as_deref()
    }

    /// The path of the first parameter that is drawn from a posterior.
    pub(crate) fn variational_parameter(&self) -> Option<&str> {
        self.parameters.iter().find(|declared| declared.is_variational).map(|declared| declared.path.as_str())
    }

    /// The raw value of each parameter.
    pub fn raw_values(&self) -> Vec<Var> {
        self.parameters.iter().map(|declared| declared.raw).collect()
    }

    /// The number of raw values in all parameters.
    pub fn parameter_count(&self) -> usize {
        self.parameters.iter().map(|declared| declared.shape.size()).sum()
    }

    /// The number of raw values in the parameters that are learned.
    pub fn learned_count(&self) -> usize {
        let learned = self.parameters.iter().filter(|declared| declared.role == Role::Learned);
        learned.map(|declared| declared.shape.size()).sum()
    }

    /// A store for these parameters, with every raw value zero.
    pub fn zeroed_parameters(&self) -> Parameters {
        let mut parameters = Parameters::default();
        for &Declared { ref path, ref names, shape, constraint, role, .. } in &self.parameters {
            let range = parameters.raw.len()..parameters.raw.len() + shape.size();
            parameters.raw.resize(range.end, 0.0);
            let aliases = names.iter().filter(|&name| name != path).cloned().collect();
            parameters.entries.push(Entry {
                path: path.clone(),
                aliases,
                shape,
                constraint,
                range,
                frozen: false,
                role,
                draws: None,
            });
        }
        parameters
    }

    /// Sets each declared parameter in `runner` to its stored value.
    pub fn feed(&self, parameters: &Parameters, runner: &mut Runner) -> Result<()> {
        self.feed_draws(parameters, runner, 0, runner.program().draws())
    }

    /// [`feed`](Self::feed), for a run whose draws begin with number `first` of `total`. Only a sampled model tells them apart.
    pub fn feed_draws(&self, parameters: &Parameters, runner: &mut Runner, first: usize, total: usize) -> Result<()> {
        for (position, declared) in self.parameters.iter().enumerate() {
            let entry = find(parameters, position, declared)?;
            let draws = if declared.varies_by_draw { runner.program().draws() } else { 1 };
            for draw in 0..draws {
                runner.set_draw(declared.raw, draw, parameters.view_in_draw(entry, first + draw, total))?;
            }
        }
        Ok(())
    }

    /// Each entry of a parameter that is neither fixed nor without effect, in the order of [`Parameters::raw`].
    pub fn unknowns(&self) -> Vec<Unknown> {
        let (mut unknowns, mut first) = (Vec::new(), 0);
        for declared in &self.parameters {
            let &Declared { ref path, shape, constraint, role, has_prior, is_noise, .. } = declared;
            for place in (0..shape.size()).filter(|_| role == Role::Learned) {
                let at = (place % shape.rows, place / shape.rows);
                let name = match shape {
                    Shape::SCALAR => path.clone(),
                    Shape { rows: 1, .. } | Shape { cols: 1, .. } => format!("{path}[{place}]"),
                    _ => format!("{path}[{},{}]", at.0, at.1),
                };
                if constraint != Constraint::CholeskyFactor || at.0 >= at.1 {
                    unknowns.push(Unknown { name, place: first + place, has_prior, is_noise, constraint, at });
                }
            }
            first += shape.size();
        }
        unknowns
    }

    /// Copies `outputs`, one for each of [`raw_values`](Self::raw_values), to where their parameters lie in
    /// [`Parameters::raw`]; `into` is as long as that.
    pub fn collect(&self, outputs: &[Var], parameters: &Parameters, runner: &Runner, into: &mut [f64]) -> Result<()> {
        for (position, (declared, &output)) in self.parameters.iter().zip(outputs).enumerate() {
            let entry = find(parameters, position, declared)?;
            read(runner, output, entry.shape, into.get_mut(entry.range.clone()).unwrap_or_default())?;
        }
        Ok(())
    }

    /// The parameters that are states of the program.
    pub fn learned(&self) -> impl DoubleEndedIterator<Item = Learned<'_>> {
        let states = self.parameters.iter().enumerate().filter(|(_, declared)| declared.is_state);
        states.map(|(position, declared)| Learned { position, path: &declared.path, raw: declared.raw })
    }

    /// Whether the program's states are exactly those of its parameters that `parameters` leaves free to learn.
    pub fn learns_as(&self, parameters: &Parameters) -> Result<bool> {
        for (position, declared) in self.parameters.iter().enumerate() {
            if find(parameters, position, declared)?.is_learned() != declared.is_state {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Refuses a pattern that [covers](super::covers) no parameter.
    pub fn check_pattern(&self, pattern: &str) -> Result<()> {
        if self.paths().any(|path| covers(pattern, path)) { Ok(()) } else { Err(unknown_path(pattern, self.paths())) }
    }

    /// The path of each parameter.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        self.parameters.iter().map(|declared| declared.path.as_str())
    }
}

fn find<'a>(parameters: &'a Parameters, position: usize, declared: &Declared) -> Result<&'a Entry> {
    // Nearly always, the store is in the order of declaration.
    let in_order = parameters.entries.get(position).filter(|entry| entry.path == declared.path);
    let entry = in_order.map_or_else(|| parameters.entry(&declared.path), Ok)?;
    if entry.shape != declared.shape {
        return Err(Error::Model(format!(
            "`{}` is stored as {}, but the model needs {}",
            entry.path, entry.shape, declared.shape
        )));
    }
    Ok(entry)
}

pub(super) fn read(runner: &Runner, output: Var, shape: Shape, into: &mut [f64]) -> Result<()> {
    let view = ArrayViewMut2::from_shape((shape.rows, shape.cols).f(), into);
    Ok(runner.get(output, 0, 0, view.map_err(|_| Error::Setting(format!("there is no room for a {shape} matrix")))?)?)
}
