//! Turns a component's request for a parameter into its value, as the model's [`ParameterSpec`]s say.

use crate::engine::{Declared, Role};
use crate::parameter_spec::Inferred;
use crate::penalty::Counting;
use crate::wording::short_name;
use crate::{Constraint, Context, ParameterPrior, ParameterSpec, Shape, Var, limits};
use dkp_tensor::Axes;
use std::f64::consts::TAU;

/// Where the standard deviation of a variational parameter's unconstrained value starts.
const START_DEVIATION: f64 = 0.1;

/// A prior, with the factors that take the parameter to the units that it is written in, if those are the user's.
#[derive(Clone, Copy)]
struct Prior<'a> {
    law: &'a dyn ParameterPrior,
    units: Option<Var>,
}

impl Context {
    /// The value of a parameter that a component would learn.
    pub(crate) fn declare_learned(
        &self,
        name: &str,
        constraint: Constraint,
        start: Var,
        default_prior: Option<&dyn ParameterPrior>,
    ) -> Var {
        let own_path = self.path_to(name);
        let (path, spec) = self.follow_tie(&own_path);
        if let Some(value) = self.declared_before(&path, &own_path, constraint, start) {
            return value;
        }

        let units = self.units_of(&own_path, &spec, start.shape());
        let start = self.at(&path, |cx| cx.given_start(&spec, constraint, start, units));
        let role = if spec.inferred == Inferred::Fixed { Role::Fixed } else { Role::Learned };
        let Some(position) = self.store(&path, constraint, start, role) else { return start };
        let raw = self.trace.borrow().parameters[position].raw;

        let given = spec.prior.as_deref().map(|law| Prior { law, units });
        let prior = given.or(default_prior.map(|law| Prior { law, units: None }));
        let value = self.at(&path, |cx| match (spec.inferred, prior) {
            (Inferred::Fixed, _) | (Inferred::Point, None) => constraint.constrain(raw),
            (_, Some(prior)) if cx.takes_draws() => cx.sampled_value(raw, constraint, prior),
            (Inferred::Point, Some(prior)) if cx.undrawn.as_ref().is_some_and(|held| !held.contains(&path)) => {
                cx.prior_draw(raw.shape(), prior)
            }
            (Inferred::Point, Some(prior)) => cx.point_estimate(raw, constraint, prior),
            (Inferred::Variational, Some(prior)) if cx.is_sampled() => cx.prior_draw(raw.shape(), prior),
            (Inferred::Variational, Some(prior)) => cx.variational_draw(raw, constraint, prior),
            (Inferred::Variational, None) => {
                cx.require(false, "a variational parameter needs a prior; give it a `prior`");
                start
            }
        });
        let declared = &mut self.trace.borrow_mut().parameters[position];
        declared.value = value;
        declared.is_variational = spec.inferred == Inferred::Variational;
        declared.has_prior = prior.is_some();
        declared.names.push(own_path);
        value
    }

    /// The value of a matrix that is computed before training, and saved with the model.
    pub(crate) fn declare_computed(&self, name: &str, value: Var) -> Var {
        let path = self.path_to(name);
        if let Some(known) = self.trace.borrow().parameters.iter().rfind(|known| known.path == path) {
            self.require(known.shape == value.shape() && known.role == Role::Computed, declared_twice(name));
            return known.value;
        }
        self.stored_value(&path, Constraint::Real, value, Role::Computed)
    }

    /// The path under which the parameter at `own_path` is stored, and the spec that applies there.
    fn follow_tie(&self, own_path: &str) -> (String, ParameterSpec) {
        let specs = self.parameter_specs.borrow();
        let own = specs.of(own_path);
        let Some(target) = own.tied_to.clone() else { return (own_path.to_owned(), own) };
        let spec = specs.of(&target);
        if let Some(further) = spec.tied_to.as_ref().filter(|&further| *further != target) {
            Var::invalid(format!(
                "`{own_path}` is tied to `{target}`, which is itself tied to `{further}`; tie both to one that is not tied"
            ));
        }
        (target, spec)
    }

    /// The value of the parameter at `path`, if it has been declared already.
    fn declared_before(&self, path: &str, own_path: &str, constraint: Constraint, start: Var) -> Option<Var> {
        let mut trace = self.trace.borrow_mut();
        let known = trace.parameters.iter_mut().rfind(|known| known.path == path)?;
        let same_kind = known.constraint == constraint && known.role != Role::Computed;
        let same_shape = known.shape == start.shape();
        match known.names.iter().find(|&name| name != own_path) {
            Some(other) => {
                let message = format_args!(
                    "`{own_path}` is {} and {}, so it cannot be tied to `{other}`, which is {} and {}",
                    start.shape(),
                    constraint.description(),
                    known.shape,
                    known.constraint.description()
                );
                // The shapes may agree on the real data, although they don't on the example.
                self.require(same_kind && (same_shape || self.is_trial), message)
            }
            None => self.require(same_kind && same_shape, declared_twice(own_path.rsplit('.').next().unwrap_or(path))),
        };
        if !known.names.iter().any(|name| name == own_path) {
            known.names.push(own_path.to_owned());
        }
        Some(if same_shape { known.value } else { start })
    }

    /// The factors to the user's units, if `spec` is written in those.
    fn units_of(&self, path: &str, spec: &ParameterSpec, shape: Shape) -> Option<Var> {
        if !spec.own_units {
            return None;
        }
        let factors = self.trace.borrow().units.get(path).and_then(|units| units.factors(shape));
        let message = format_args!("`{path}` has no units of the data's; leave out its `own_units`");
        self.require(factors.is_some() || self.is_trial || self.is_frozen(), message);
        factors
    }

    /// The value that `spec` gives, or else the component's own `start`.
    fn given_start(&self, spec: &ParameterSpec, constraint: Constraint, start: Var, units: Option<Var>) -> Var {
        let Some(values) = &spec.value else { return start };
        self.require(values.meet(constraint), format_args!("its `value` must be {}", constraint.description()));
        let matrix = values.matrix(start.shape());
        let message = format_args!("it is {}; give one number as its `value`, or one for each entry", start.shape());
        self.require(matrix.is_some() || self.is_trial, message);
        matrix.map_or(start, |matrix| units.map_or(matrix, |units| matrix / units))
    }

    /// Adds a parameter to the trace, and gives its position there, unless there are too many.
    pub(crate) fn store(&self, path: &str, constraint: Constraint, start: Var, role: Role) -> Option<usize> {
        let mut trace = self.trace.borrow_mut();
        let position = trace.parameters.len();
        let message = format_args!("a model has at most {} parameter matrices", limits::PARAMETERS);
        if !self.require(position < limits::PARAMETERS, message) {
            return None;
        }
        let is_state = role == Role::Learned && self.frozen.as_ref().is_some_and(|frozen| !frozen.contains(path));
        let has_draws = self.signature.has_draws() && !self.is_training();
        let axes = if has_draws && role == Role::Learned { self.draw_axes } else { Axes::NONE };
        let raw = if self.start_rows.is_some() {
            constraint.unconstrain(start)
        } else if let Some(raw) = self.given_value(path, start.shape()) {
            raw
        } else if let Some(&raw) = self.repeat.as_ref().and_then(|repeat| repeat.raw_values.get(position)) {
            raw
        } else if is_state {
            Var::state(path, start.shape())
        } else {
            Var::input(start.shape(), axes)
        };
        if trace.start_rows == Some(start.shape()) {
            trace.started_on_rows.get_or_insert_with(|| path.to_owned());
        }
        trace.parameters.push(Declared {
            path: path.to_owned(),
            names: Vec::new(),
            raw,
            value: constraint.constrain(raw),
            shape: start.shape(),
            constraint,
            role,
            is_state,
            varies_by_draw: axes != Axes::NONE,
            is_variational: false,
            has_prior: false,
            is_noise: false,
        });
        Some(position)
    }

    /// The value of a new parameter to which no spec applies.
    fn stored_value(&self, path: &str, constraint: Constraint, start: Var, role: Role) -> Var {
        self.store(path, constraint, start, role)
            .map_or(start, |position| self.trace.borrow().parameters[position].value)
    }

    /// θ, with −log p(θ) as a penalty. There is no Jacobian, so the estimate is the mode in θ's own units.
    fn point_estimate(&self, raw: Var, constraint: Constraint, prior: Prior<'_>) -> Var {
        let value = constraint.constrain(raw);
        self.charge(-self.log_prior(value, constraint, prior));
        value
    }

    /// θ = constrain(z), with −log p(θ) − log|∂θ/∂z| as a penalty, since a sampler moves z.
    fn sampled_value(&self, raw: Var, constraint: Constraint, prior: Prior<'_>) -> Var {
        let value = constraint.constrain(raw);
        self.charge(-self.log_prior(value, constraint, prior) - constraint.log_jacobian(raw));
        value
    }

    /// θ = constrain(z) for z ~ N(`mean`, σ²), with log q(z) − log p(θ) − log|∂θ/∂z| as the estimate of its KL.
    fn variational_draw(&self, mean: Var, constraint: Constraint, prior: Prior<'_>) -> Var {
        let shape = mean.shape();
        let start = Var::full(shape, START_DEVIATION);
        let deviation = self.stored_value(&self.path_to("deviation"), Constraint::Positive, start, Role::Learned);
        // Other parameters may take their starts from this one, and should not start at a random distance from it.
        let raw = if self.start_rows.is_some() { mean } else { mean + deviation * self.normal("draw", shape) };
        let value = constraint.constrain(raw);

        // Holding q's own parameters constant lowers the gradient's variance, to zero where q is the true posterior.
        let (mean, deviation) = (mean.detach(), deviation.detach());
        let log_q = -0.5 * (((raw - mean) / deviation).square() + TAU.ln()) - deviation.ln();
        let log_p = self.log_prior(value, constraint, prior) + constraint.log_jacobian(raw);
        self.charge(constraint.free_entries(log_q).sum() - log_p);

        if self.is_prior() { self.prior_draw(shape, prior) } else { value }
    }

    fn prior_draw(&self, shape: Shape, prior: Prior<'_>) -> Var {
        let drawn = self.scope("prior", |cx| prior.law.draw(shape, cx));
        prior.units.map_or(drawn, |units| drawn / units)
    }

    fn log_prior(&self, value: Var, constraint: Constraint, prior: Prior<'_>) -> Var {
        let message = format_args!(
            "it is {}, but the `{}` prior is for values that are {}; use a prior with the parameter's support",
            constraint.description(),
            short_name(prior.law.typetag_name()),
            prior.law.support().description()
        );
        self.require(prior.law.support() == constraint, message);
        let log_density =
            |value| self.counting(Counting::Every, |cx| cx.scope("prior", |cx| prior.law.log_density(value, cx).sum()));
        prior.units.map_or_else(|| log_density(value), |units| log_density(value * units) + units.ln().sum())
    }
}

fn declared_twice(name: &str) -> String {
    format!("`{name}` is declared twice, in different ways; give each its own name")
}
