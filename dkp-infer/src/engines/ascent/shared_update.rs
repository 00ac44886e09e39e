//! The optimiser's half of a step that ranks share: it sums their gradients, and updates the parameters in a program of its own.

use crate::ranks::meeting::Ranks;
use crate::step::program::{Estimate, ObjectiveProgram};
use dkp_core::{Error, Result, Shape, Var};
use dkp_tensor::{NoiseKey, Runner};
use ndarray::{ArrayView2, ArrayViewMut2, ShapeBuilder};

/// A matrix that one program gives and the other takes.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub in_objective: Var,
    pub in_update: Var,
    pub shape: Shape,
}

pub(super) struct SharedUpdate {
    pub runner: Runner,
    ranks: Ranks,
    /// This rank's share in each sum.
    weight: f64,
    summed: Vec<Link>,
    parameters: Vec<Link>,
    /// All of `summed`, and then the fit and the objective.
    message: Vec<f64>,
}

impl SharedUpdate {
    pub fn new(runner: Runner, ranks: Ranks, weight: f64, summed: Vec<Link>, parameters: Vec<Link>) -> Self {
        let message = vec![0.0; summed.iter().map(|link| link.shape.size()).sum::<usize>() + 2];
        Self { runner, ranks, weight, summed, parameters, message }
    }

    /// Takes the step, once `objective` has given this rank's `own` estimate. After an error every state is as it was.
    pub fn run(&mut self, own: Result<Estimate>, objective: &mut ObjectiveProgram, key: NoiseKey) -> Result<Estimate> {
        let own = own.and_then(|own| self.write_message(own, &objective.session.runner));
        self.ranks.sum(own, &mut self.message)?;

        let mut rest = &self.message[..];
        for link in &self.summed {
            let (values, after) = rest.split_at(link.shape.size());
            self.runner.set(link.in_update, 0, matrix(link.shape, values))?;
            rest = after;
        }
        let estimate = Estimate { fit: rest[0], objective: rest[1] };
        let updated = self.runner.run(key).map_err(|error| match error {
            dkp_tensor::Error::NotFinite { what, .. } => {
                Error::Numerical(format!("{what} is not finite; lower the learning rate"))
            }
            other => other.into(),
        });
        // All ranks have made the same update, but one's GPU may have failed.
        self.ranks.sum(updated, &mut [])?;
        self.hand_over(objective)?;
        Ok(estimate)
    }

    /// Gives `objective` the parameters as they stand.
    pub fn hand_over(&mut self, objective: &mut ObjectiveProgram) -> Result<()> {
        for link in &self.parameters {
            // The message has room for each parameter's gradient, and is free between steps.
            let values = &mut self.message[..link.shape.size()];
            self.runner.get(link.in_update, 0, 0, matrix_mut(link.shape, values))?;
            objective.session.runner.set(link.in_objective, 0, matrix(link.shape, values))?;
        }
        Ok(())
    }

    /// Takes the parameters that `objective` has been given.
    pub fn take_over(&mut self, objective: &ObjectiveProgram) -> Result<()> {
        for link in &self.parameters {
            self.runner.set(link.in_update, 0, objective.session.runner.array(link.in_objective, 0, 0)?.view())?;
        }
        Ok(())
    }

    fn write_message(&mut self, own: Estimate, objective: &Runner) -> Result<()> {
        let mut rest = &mut self.message[..];
        for link in &self.summed {
            let (values, after) = rest.split_at_mut(link.shape.size());
            objective.get(link.in_objective, 0, 0, matrix_mut(link.shape, values))?;
            rest = after;
        }
        rest.copy_from_slice(&[own.fit, own.objective]);
        self.message.iter_mut().for_each(|value| *value *= self.weight);
        Ok(())
    }
}

fn matrix(shape: Shape, values: &[f64]) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((shape.rows, shape.cols).f(), values).expect("the values were cut to the shape's size")
}

fn matrix_mut(shape: Shape, values: &mut [f64]) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((shape.rows, shape.cols).f(), values).expect("the values were cut to the shape's size")
}
