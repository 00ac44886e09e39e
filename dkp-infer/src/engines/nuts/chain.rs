//! One chain, through `nuts-rs`.
//!
//! A chain begins with its layers drawn from the prior, where they fold the inputs over each other. The whole likelihood would
//! hold it in such a fold for good. So the first part of the warm-up has stages in which the likelihood is raised to a
//! power that grows towards one.

use super::log_joint::LogJoint;
use dkp_core::{Error, Result};
use nuts_rs::rand::rngs::ChaCha8Rng;
use nuts_rs::rand::{RngExt, SeedableRng};
use nuts_rs::{Chain as _, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

/// The furthest that a chain begins from each parameter's start, so that chains which agree have not just stayed there.
const SCATTER: f64 = 1.0;
const STARTS_TO_TRY: usize = 20;
/// A trajectory has under 2¹⁰ leapfrog steps.
const DEPTH: u64 = 10;
/// The power of the likelihood in each tempered stage. Together they take half of the warm-up.
const POWERS: [f64; 8] = [0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.55, 0.75];
/// A shorter stage could not tune its step size, so a short run has none.
const SHORTEST_STAGE: usize = 20;

/// One step of one chain.
pub(super) struct Transition {
    pub position: Box<[f64]>,
    pub has_diverged: bool,
    pub step_size: f64,
    pub leapfrogs: u64,
}

impl Transition {
    /// Whether the trajectory was cut short at its greatest length.
    pub fn was_cut(&self) -> bool {
        self.leapfrogs + 1 >= 1 << DEPTH
    }
}

/// How the chains tune themselves.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub warm_up: usize,
    pub acceptance: f64,
    pub seed: u64,
}

pub(super) struct Chain {
    density: Rc<RefCell<LogJoint>>,
    tuning: Tuning,
    generator: ChaCha8Rng,
    /// That of the present stage.
    sampler: Option<<DiagNutsSettings as Settings>::Chain<CpuMath<Target>>>,
    position: Vec<f64>,
    steps: usize,
}

impl Chain {
    /// The chain with this number, which with the seed fixes all its draws.
    pub fn new(number: u64, mut density: LogJoint, tuning: Tuning) -> Result<Self> {
        let mut generator = ChaCha8Rng::seed_from_u64(tuning.seed);
        generator.set_stream(number);
        for _ in 0..STARTS_TO_TRY {
            let mut position = density.start(generator.random())?;
            for (raw, _) in position.iter_mut().zip(&density.unknowns).filter(|(_, unknown)| !unknown.is_noise) {
                *raw += generator.random_range(-SCATTER..SCATTER);
            }
            if density.evaluate(&position, &mut position.clone()).is_ok() {
                return Ok(Self {
                    density: Rc::new(density.into()),
                    tuning,
                    generator,
                    sampler: None,
                    position,
                    steps: 0,
                });
            }
        }
        Err(failure("the density is not finite near the parameters' starts"))
    }

    pub fn advance(&mut self) -> Result<Transition> {
        let length = self.tuning.warm_up / (2 * POWERS.len());
        let tempered = if length < SHORTEST_STAGE { 0 } else { length * POWERS.len() };
        if self.steps == tempered {
            self.begin_stage(1.0, self.tuning.warm_up - tempered)?;
        } else if self.steps < tempered && self.steps.is_multiple_of(length) {
            self.begin_stage(POWERS[self.steps / length], length)?;
        }
        let sampler = self.sampler.as_mut().expect("the first step begins a stage");
        let (position, progress) = sampler.draw().map_err(failure)?;
        self.position.copy_from_slice(&position);
        self.steps += 1;
        Ok(Transition {
            position,
            has_diverged: progress.diverging,
            step_size: progress.step_size,
            leapfrogs: progress.num_steps,
        })
    }

    fn begin_stage(&mut self, power: f64, tuning_steps: usize) -> Result<()> {
        let mut settings = DiagNutsSettings { num_tune: tuning_steps as u64, maxdepth: DEPTH, ..Default::default() };
        if power == 1.0 {
            settings.adapt_options.step_size_settings.target_accept = self.tuning.acceptance;
        }
        let target = CpuMath::new(Target { density: self.density.clone(), power });
        let sampler = self.sampler.insert(settings.new_chain(0, target, &mut self.generator).map_err(failure)?);
        sampler.set_position(&self.position).map_err(failure)
    }
}

pub(super) fn failure(cause: impl fmt::Display) -> Error {
    Error::Model(format!("a chain cannot go on: {cause}; check the model's priors and starts"))
}

/// A density, as `nuts-rs` takes it.
#[derive(Debug)]
struct Target {
    density: Rc<RefCell<LogJoint>>,
    power: f64,
}

/// A density that is not finite only ends its trajectory, as a divergence.
#[derive(Debug)]
struct Fault(Error);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl LogpError for Fault {
    fn is_recoverable(&self) -> bool {
        matches!(self.0, Error::Numerical(_))
    }
}

impl HasDims for Target {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".to_owned(), self.dim() as u64)].into()
    }
}

impl CpuLogpFunc for Target {
    type LogpError = Fault;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.density.borrow().dimension()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> std::result::Result<f64, Fault> {
        self.density.borrow_mut().tempered(position, self.power, gradient).map_err(Fault)
    }

    fn expand_vector<R: nuts_rs::rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        at: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(at.to_vec())
    }
}
