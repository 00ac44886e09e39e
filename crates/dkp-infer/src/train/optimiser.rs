//! Adam and L-BFGS. Both ascend, and change only the parameters that are not frozen.

use super::values::Values;
use dkp_core::{Error, Parameters, Precision, Result};
use std::collections::VecDeque;
use std::ops::Range;

pub(super) struct Adam {
    betas: (f64, f64),
    /// The running means of the gradient and of its square.
    moments: [Values; 2],
    steps: i32,
}

impl Adam {
    const EPSILON: f64 = 1e-8;

    pub fn new(count: usize, betas: (f64, f64), precision: Precision) -> Self {
        Self { betas, moments: [(); 2].map(|()| Values::zeros(count, precision)), steps: 0 }
    }

    pub fn state(&self) -> (usize, Vec<Vec<f64>>) {
        (self.steps as usize, self.moments.iter().map(Values::to_vec).collect())
    }

    pub fn restore(&mut self, steps: usize, vectors: &[Vec<f64>]) {
        self.steps = steps.try_into().unwrap_or(i32::MAX);
        self.moments.iter_mut().zip(vectors).for_each(|(to, from)| to.set(from));
    }

    /// Begins a step, and returns what takes it for one parameter, given its place, its values and its gradient.
    pub fn step(&mut self, rate: f64) -> impl FnMut(Range<usize>, &mut [f64], &[f64]) {
        self.steps = self.steps.saturating_add(1);
        let (first, second) = self.betas;
        let root_correction = (1.0 - second.powi(self.steps)).sqrt();
        let (rate, epsilon) =
            (rate * root_correction / (1.0 - first.powi(self.steps)), Self::EPSILON * root_correction);
        move |range, values, gradient| {
            macro_rules! update {
                ($mean:ident, $mean_square:ident, $real:ty) => {{
                    let [first, second, rate, epsilon] = [first, second, rate, epsilon].map(|x| x as $real);
                    let state = $mean[range.clone()].iter_mut().zip(&mut $mean_square[range]);
                    pulp::Arch::new().dispatch(
                        #[inline(always)]
                        || {
                            for ((value, &slope), (mean, mean_square)) in values.iter_mut().zip(gradient).zip(state) {
                                let slope = slope as $real;
                                *mean = first * *mean + (1.0 - first) * slope;
                                // An infinite mean square would never decay.
                                *mean_square =
                                    (second * *mean_square + (1.0 - second) * slope * slope).min(<$real>::MAX);
                                *value += f64::from(rate * *mean / (mean_square.sqrt() + epsilon));
                            }
                        },
                    )
                }};
            }
            match &mut self.moments {
                [Values::Double(mean), Values::Double(mean_square)] => update!(mean, mean_square, f64),
                [Values::Single(mean), Values::Single(mean_square)] => update!(mean, mean_square, f32),
                _ => unreachable!("both moments are made in one precision"),
            }
        }
    }
}

/// L-BFGS directions, with a backtracking line search.
pub(super) struct QuasiNewton {
    memory: lbfgs::Lbfgs,
    /// The gradients and points from which the memory was built, since it cannot be saved itself.
    history: VecDeque<[Vec<f64>; 2]>,
    /// The steps in a row that have gained next to nothing.
    stalls: usize,
}

impl QuasiNewton {
    const HISTORY: usize = 20;
    /// The share of the gain that the slope promises which a step must deliver.
    const SUFFICIENT: f64 = 1e-4;
    const HALVINGS: i32 = 30;
    const NEGLIGIBLE_GAIN: f64 = 1e-11;

    pub fn new(count: usize) -> Self {
        Self {
            memory: lbfgs::Lbfgs::new(count.max(1), Self::HISTORY).with_sy_epsilon(1e-20),
            history: VecDeque::new(),
            stalls: 0,
        }
    }

    pub fn state(&self) -> (usize, Vec<Vec<f64>>) {
        (self.stalls, self.history.iter().flatten().cloned().collect())
    }

    pub fn restore(&mut self, stalls: usize, vectors: &[Vec<f64>]) {
        self.stalls = stalls;
        vectors.chunks_exact(2).for_each(|pair| self.remember(&pair[0], &pair[1]));
    }

    pub fn has_converged(&self) -> bool {
        self.stalls >= 3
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
        let mut downhill = vec![0.0; gradient.len()];
        parameters.learned().flatten().for_each(|index| downhill[index] = -gradient[index]);
        // With no curvature in the memory, a direction has no natural length.
        self.remember(&downhill, &origin);
        let informed = self.history.len() > 1;
        let mut product = downhill.clone();
        self.memory.apply_hessian(&mut product);
        let slope: f64 = product.iter().zip(&downhill).map(|(a, b)| a * b).sum();
        let first = if informed { 1.0 } else { 0.1 / slope.sqrt().max(1e-8) };

        for length in (0..Self::HALVINGS).map(|halvings| first * 0.5_f64.powi(halvings)).take_while(|_| slope > 0.0) {
            parameters.for_each_learned(|range, values| {
                range.zip(values).for_each(|(index, value)| *value = origin[index] - length * product[index]);
            });
            match evaluate(parameters) {
                Ok(reached) if reached >= value + Self::SUFFICIENT * length * slope => {
                    let negligible = reached - value <= Self::NEGLIGIBLE_GAIN * value.abs().max(1.0);
                    self.stalls = if negligible { self.stalls + 1 } else { 0 };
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

    fn remember(&mut self, downhill: &[f64], point: &[f64]) {
        if !point.is_empty() && self.memory.update_hessian(downhill, point) == lbfgs::UpdateStatus::Rejection {
            self.forget();
            self.memory.update_hessian(downhill, point);
        }
        self.history.push_back([downhill.to_vec(), point.to_vec()]);
        if self.history.len() > Self::HISTORY + 1 {
            self.history.pop_front();
        }
    }

    fn forget(&mut self) {
        self.memory.reset();
        self.history.clear();
    }
}
