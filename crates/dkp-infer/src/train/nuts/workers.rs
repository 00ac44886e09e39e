//! The threads on which the chains run. Each chain has its own seed, so its draws never depend on which thread has it.

use super::LogJoint;
use dkp_core::{Error, Result};
use nuts_rs::rand::rngs::ChaCha8Rng;
use nuts_rs::rand::{RngExt, SeedableRng};
use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use std::collections::HashMap;
use std::fmt;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

/// How many steps a chain may be ahead of the slowest.
const LEAD: usize = 256;
/// The furthest that a chain begins from each parameter's start, so that chains which agree have not just stayed there.
const SCATTER: f64 = 1.0;
const STARTS_TO_TRY: usize = 20;
/// A trajectory has under 2¹⁰ leapfrog steps.
const DEPTH: u64 = 10;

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

/// Chains that run until this is dropped.
pub(super) struct Workers {
    chains: Vec<Receiver<Result<Transition>>>,
    threads: Vec<JoinHandle<()>>,
}

/// A chain that has not begun.
struct Job {
    number: u64,
    density: LogJoint,
    sender: SyncSender<Result<Transition>>,
}

impl Workers {
    /// Starts a chain on each density.
    pub fn start(densities: Vec<LogJoint>, tuning: Tuning, threads: usize) -> Result<Self> {
        let mut workers = Self { chains: Vec::new(), threads: Vec::new() };
        let threads = threads.min(densities.len());
        let mut shares: Vec<Vec<Job>> = (0..threads).map(|_| Vec::new()).collect();
        for (number, density) in densities.into_iter().enumerate() {
            let (sender, receiver) = sync_channel(LEAD);
            shares[number % threads].push(Job { number: number as u64, density, sender });
            workers.chains.push(receiver);
        }
        for jobs in shares {
            let thread = std::thread::Builder::new().spawn(move || work(jobs, tuning));
            let no_thread =
                |cause| Error::Setting(format!("a chain's thread could not start ({cause}); use fewer threads"));
            workers.threads.push(thread.map_err(no_thread)?);
        }
        Ok(workers)
    }

    /// The next step of every chain.
    pub fn next(&self) -> Result<Vec<Transition>> {
        self.chains.iter().map(|chain| chain.recv().map_err(|_| failure("its thread has ended"))?).collect()
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A thread ends when it finds that no one listens.
        self.chains.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Moves each of one thread's chains in turn.
fn work(jobs: Vec<Job>, tuning: Tuning) {
    let mut chains = Vec::new();
    for Job { number, density, sender } in jobs {
        match begin(number, density, tuning) {
            Ok(chain) => chains.push((chain, sender)),
            Err(error) => return drop(sender.send(Err(error))),
        }
    }
    loop {
        for (chain, sender) in &mut chains {
            let transition = advance(chain);
            let has_failed = transition.is_err();
            if sender.send(transition).is_err() || has_failed {
                return;
            }
        }
    }
}

fn begin(number: u64, density: LogJoint, tuning: Tuning) -> Result<impl Chain<CpuMath<Target>>> {
    let mut generator = ChaCha8Rng::seed_from_u64(tuning.seed);
    generator.set_stream(number);
    let mut scattered = || -> Result<Vec<f64>> {
        let mut position = density.start(generator.random())?;
        for (raw, _) in position.iter_mut().zip(&density.unknowns).filter(|(_, unknown)| !unknown.is_noise) {
            *raw += generator.random_range(-SCATTER..SCATTER);
        }
        Ok(position)
    };
    let starts: Vec<Vec<f64>> = (0..STARTS_TO_TRY).map(|_| scattered()).collect::<Result<_>>()?;

    let mut settings = DiagNutsSettings { num_tune: tuning.warm_up as u64, maxdepth: DEPTH, ..Default::default() };
    settings.adapt_options.step_size_settings.target_accept = tuning.acceptance;
    let mut chain = settings.new_chain(number, CpuMath::new(Target(density)), &mut generator).map_err(failure)?;
    if starts.iter().any(|start| chain.set_position(start).is_ok()) {
        return Ok(chain);
    }
    Err(failure("the density is not finite near the parameters' starts"))
}

fn advance(chain: &mut impl Chain<CpuMath<Target>>) -> Result<Transition> {
    let (position, progress) = chain.draw().map_err(failure)?;
    Ok(Transition {
        position,
        has_diverged: progress.diverging,
        step_size: progress.step_size,
        leapfrogs: progress.num_steps,
    })
}

fn failure(cause: impl fmt::Display) -> Error {
    Error::Model(format!("a chain cannot go on: {cause}; check the model's priors and starts"))
}

/// A density, as `nuts-rs` takes it.
#[derive(Debug)]
struct Target(LogJoint);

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
        self.0.dimension()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> std::result::Result<f64, Fault> {
        self.0.evaluate(position, gradient).map_err(Fault)
    }

    fn expand_vector<R: nuts_rs::rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        at: &[f64],
    ) -> std::result::Result<Vec<f64>, CpuMathError> {
        Ok(at.to_vec())
    }
}
