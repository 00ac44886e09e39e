//! The space itself.

use super::constraints::{Bounds, Constraint, Region};
use super::domain::{Domain, Input};
use dkp_acquisition::Goal;
use dkp_core::ndarray::Array1;
use dkp_core::{Error, Field, message};
use std::fmt::Display;

/// A value for each input of a space: its number, or the index of its choice.
pub(crate) type Setting = Array1<f64>;

/// The inputs that a campaign may set, the constraints between them, and its goals.
///
/// ```
/// # use dkp_models::prelude::*;
/// let space = Space::from_toml(r#"
///     [inputs]
///     dose = { from = 0.1, to = 100, log = true }
///     solvent = ["water", "ethanol"]
///     [goals]
///     yield = "maximise"
/// "#)?;
/// assert_eq!(space.goals()[0].name, "yield");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Space {
    /// What errors call it.
    pub(crate) origin: String,
    pub(crate) inputs: Vec<Input>,
    /// How many of those, from the first, its file has.
    pub(crate) declared: usize,
    pub(crate) constraints: Vec<Constraint>,
    pub(crate) goals: Vec<Goal>,
    /// The line of its file that names each goal.
    pub(super) goal_lines: Vec<Option<usize>>,
    pub(super) bounds: Bounds,
    pub(super) region: Region,
}

impl Space {
    pub(crate) fn new(origin: String, inputs: Vec<Input>, mut constraints: Vec<Constraint>, goals: Vec<Goal>) -> Self {
        let ends = |input: &Input| match &input.domain {
            Domain::Numbers(numbers) => (numbers.low, numbers.high),
            Domain::Choices(choices) => (0.0, (choices.len() - 1) as f64),
        };
        let (low, high): (Vec<f64>, Vec<f64>) = inputs.iter().map(ends).unzip();
        let bounds = Bounds { low: low.into(), high: high.into() };
        for Constraint { factors, .. } in &mut constraints {
            *factors = Array1::from_shape_fn(inputs.len(), |input| factors.get(input).copied().unwrap_or(0.0));
        }
        let region = Region::new(&constraints, &bounds.high - &bounds.low);
        Self { origin, declared: inputs.len(), inputs, constraints, goals, goal_lines: Vec::new(), bounds, region }
    }

    /// The space with these further inputs, which its file does not have.
    pub(crate) fn extended(mut self, further: Vec<Input>) -> Self {
        self.inputs.extend(further);
        let extended = Self::new(self.origin, self.inputs, self.constraints, self.goals);
        Self { declared: self.declared, goal_lines: self.goal_lines, ..extended }
    }

    /// What is wanted of each outcome.
    pub fn goals(&self) -> &[Goal] {
        &self.goals
    }

    /// The column that holds each input in a table.
    pub fn fields(&self) -> Vec<Field> {
        self.inputs.iter().map(Input::field).collect()
    }

    /// The line of its file that names this goal, if one does.
    pub(crate) fn line_of(&self, goal: &Goal) -> Option<usize> {
        *self.goals.iter().zip(&self.goal_lines).find(|(own, _)| own.name == goal.name)?.1
    }

    /// The error for a fault in this line of its file.
    pub(crate) fn fault(&self, line: Option<usize>, fault: impl Display) -> Error {
        fault_in(&self.origin, line, fault)
    }
}

pub(super) fn fault_in(origin: &str, line: Option<usize>, fault: impl Display) -> Error {
    Error::setting(message!("{origin}{}: {fault}", line.map(|line| format!(", line {line}")).unwrap_or_default()))
}
