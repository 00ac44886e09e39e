//! L-BFGS directions with a backtracking line search, over the flat vector of raw parameters.

use crate::run::memory::{Matrices, misfit};
use dkp_core::{Error, Parameters, Result};
use ndarray::{Array1, Axis};
use std::collections::VecDeque;

const HISTORY: usize = 20;
/// The share of the gain that the slope promises which a step must deliver.
const SUFFICIENT_GAIN: f64 = 1e-4;
const HALVINGS: i32 = 30;
const NEGLIGIBLE_GAIN: f64 = 1e-11;
/// The steps in a row with a negligible gain after which the search has converged.
const MOST_STALLS: usize = 3;

/// It ascends, and changes only the parameters that are not frozen.
pub(super) struct Search {
    curvature: lbfgs::Lbfgs,
    /// The gradients and points from which `curvature` was built, since it cannot be saved itself.
    history: VecDeque<[Vec<f64>; 2]>,
    /// The steps in a row that have gained next to nothing.
    pub stalls: usize,
}

impl Search {
    /// A search over `count` raw values, with the history that `saved` holds, if any.
    pub fn new(count: usize, saved: &Matrices, stalls: usize) -> Result<Self> {
        let curvature = lbfgs::Lbfgs::new(count.max(1), HISTORY).with_sy_epsilon(1e-20);
        let mut search = Self { curvature, history: VecDeque::new(), stalls };
        let vector = |name: &String| match saved.get(name) {
            Some(column) if column.dim() == (count, 1) => Ok(column.column(0).to_vec()),
            _ => Err(misfit(name)),
        };
        for [gradient, point] in (0..).map(history_names).take_while(|[gradient, _]| saved.contains_key(gradient)) {
            search.remember(&vector(&gradient)?, &vector(&point)?);
        }
        Ok(search)
    }

    /// Copies the history into `saved`.
    pub fn save(&self, saved: &mut Matrices) {
        for (index, pair) in self.history.iter().enumerate() {
            for (name, vector) in history_names(index).into_iter().zip(pair) {
                saved.insert(name, Array1::from(vector.clone()).insert_axis(Axis(1)));
            }
        }
    }

    pub fn has_converged(&self) -> bool {
        self.stalls >= MOST_STALLS
    }

    /// Moves uphill from a point with this `value` and `gradient`, or stays there if no step gains.
    pub fn step(
        &mut self,
        parameters: &mut Parameters,
        value: f64,
        gradient: &[f64],
        mut evaluate: impl FnMut(&Parameters) -> Result<f64>,
    ) -> Result<()> {
        let origin = parameters.raw().to_vec();
        // The crate minimises, so it is given the gradient of the negated objective.
        let mut loss_gradient = vec![0.0; gradient.len()];
        for index in parameters.learned().flatten() {
            loss_gradient[index] = -gradient[index];
        }
        self.remember(&loss_gradient, &origin);

        let mut downhill = loss_gradient.clone();
        self.curvature.apply_hessian(&mut downhill);
        let slope: f64 = downhill.iter().zip(&loss_gradient).map(|(a, b)| a * b).sum();
        // With no curvature yet, a direction has no natural length.
        let first_length = if self.history.len() > 1 { 1.0 } else { 0.1 / slope.sqrt().max(1e-8) };
        let trials = if slope > 0.0 { HALVINGS } else { 0 };

        for halvings in 0..trials {
            let length = first_length * 0.5_f64.powi(halvings);
            parameters.for_each_learned(|range, values| {
                for (index, value) in range.zip(values) {
                    *value = origin[index] - length * downhill[index];
                }
            });
            match evaluate(parameters) {
                Ok(reached) if reached >= value + SUFFICIENT_GAIN * length * slope => {
                    let is_negligible = reached - value <= NEGLIGIBLE_GAIN * value.abs().max(1.0);
                    self.stalls = if is_negligible { self.stalls + 1 } else { 0 };
                    return Ok(());
                }
                Ok(_) | Err(Error::Numerical(_)) => {}
                Err(other) => return Err(other),
            }
        }
        parameters.raw_mut().copy_from_slice(&origin);
        self.forget();
        self.stalls += 1;
        Ok(())
    }

    /// Begins again, as on a new objective.
    pub fn restart(&mut self) {
        self.forget();
        self.stalls = 0;
    }

    fn remember(&mut self, loss_gradient: &[f64], point: &[f64]) {
        if !point.is_empty() && self.curvature.update_hessian(loss_gradient, point) == lbfgs::UpdateStatus::Rejection {
            self.forget();
            self.curvature.update_hessian(loss_gradient, point);
        }
        self.history.push_back([loss_gradient.to_vec(), point.to_vec()]);
        if self.history.len() > HISTORY + 1 {
            self.history.pop_front();
        }
    }

    fn forget(&mut self) {
        self.curvature.reset();
        self.history.clear();
    }
}

/// The names of a gradient and of its point in the history of L-BFGS, which begins with the oldest.
pub(crate) fn history_names(index: usize) -> [String; 2] {
    ["gradient", "point"].map(|part| format!("history/{index}/{part}"))
}
