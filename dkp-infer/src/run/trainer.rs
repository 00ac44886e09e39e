//! A run together with its data.

use super::checkpoint::{Checkpoint, LoopState};
use super::memory::Memory;
use super::run_loop::{Progress, RunLoop};
use crate::fitted::mixture::Fitted;
use crate::rows::digest::{checksum, fingerprint};
use crate::step::evaluation::Objective;
use dkp_core::{BatchSource, Error, Result};
use std::marker::PhantomData;
use std::ops::{ControlFlow, Deref, DerefMut};
use std::sync::{Arc, OnceLock};

/// A fit in progress: step it in a loop of your own, or [`run`](Self::run) it to the end. It has all the methods of its [`RunLoop`].
///
/// After a failed step it still holds the last parameters that gave a finite objective and gradient.
///
/// It usually borrows its data. A `Trainer<'static, OwnedData>`, from [`trainer_owning`](crate::Engine::trainer_owning),
/// keeps them alive instead, and is `Send`.
pub struct Trainer<'a, Data = &'a dyn BatchSource> {
    data: Data,
    run_loop: RunLoop,
    /// Worked out for the first checkpoint.
    inputs_checksum: OnceLock<u32>,
    lifetime: PhantomData<&'a ()>,
}

/// The data of a [`Trainer`] that borrows nothing.
#[derive(Clone)]
pub struct OwnedData(pub Arc<dyn BatchSource + Send + Sync>);

impl Deref for OwnedData {
    type Target = dyn BatchSource;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl<'a, Data: Deref<Target = dyn BatchSource + 'a>> Trainer<'a, Data> {
    pub(crate) fn new(run_loop: RunLoop, data: Data) -> Self {
        Self { data, run_loop, inputs_checksum: OnceLock::new(), lifetime: PhantomData }
    }

    /// The data.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Takes one step. If its objective, gradient or update is not finite, it goes back to the last parameters at which
    /// they were, lowers the learning rate for a while, and returns [`Error::Numerical`].
    pub fn step(&mut self) -> Result<Progress> {
        self.run_loop.step_on(&*self.data)
    }

    /// Steps until the run [is finished](RunLoop::is_finished) or `observer` breaks, on any rank. Failed steps are rolled back, and
    /// only ten in a row end the run.
    pub fn run(&mut self, mut observer: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<()> {
        while !self.is_finished() {
            match self.step() {
                Ok(progress) if self.on_any_rank(observer(&progress).is_break())? => break,
                Ok(_) => {}
                Err(Error::Numerical(_)) if self.may_recover() => {}
                Err(error) => return Err(error),
            }
        }
        // A run of no steps has no last step to do this, and if that step failed at it, no rolling back makes up for that.
        if self.is_finished() && !self.is_complete() {
            self.conclude()?;
        }
        self.run_loop.prepare_predictions_on(&*self.data)
    }

    /// Does the work that follows the last step, on a run that was stopped before it.
    pub fn conclude(&mut self) -> Result<()> {
        self.run_loop.conclude_on(&*self.data)
    }

    /// The objective over all training rows, split into its parts, from at least `draws` draws.
    ///
    /// Every call uses the same noise, so that two values can be compared closely. For other draws, use
    /// [`objective_with_seed`](Self::objective_with_seed).
    pub fn objective(&self, draws: usize) -> Result<Objective> {
        self.objective_with_seed(draws, self.engine().settings.seed)
    }

    /// The [`objective`](Self::objective), from the draws of `seed`. Different seeds give independent estimates.
    pub fn objective_with_seed(&self, draws: usize, seed: u64) -> Result<Objective> {
        self.objective_on(&*self.data, draws, seed)
    }

    /// The model as it stands.
    ///
    /// If the GPU that holds the parameters has failed, it is the unfinished model of the last checkpoint, or else of the start.
    /// [`try_fitted`](RunLoop::try_fitted) gives the failure instead.
    pub fn fitted(&self) -> Fitted {
        self.try_fitted().unwrap_or_else(|_| self.refuge.checkpoint().0.fitted)
    }

    /// The run as it stands, to save and [resume](crate::Engine::resume).
    ///
    /// If its GPU has failed, it is the last checkpoint. That lacks the optimiser's state if it was a
    /// [partial](Self::partial_checkpoint) one.
    pub fn checkpoint(&self) -> Checkpoint {
        let (memory, state) = match self.whole_memory() {
            Ok(memory) => (memory, self.state.clone()),
            Err(_) => self.refuge.checkpoint(),
        };
        self.checkpoint_of(memory, state)
    }

    /// The [`checkpoint`](Self::checkpoint) less the run's [live matrices](crate::Run::live_matrices), for a writer that takes those
    /// one at a time.
    pub fn partial_checkpoint(&self) -> Result<Checkpoint> {
        Ok(self.checkpoint_of(self.memory()?, self.state.clone()))
    }

    fn whole_memory(&self) -> Result<Memory> {
        let mut memory = self.memory()?;
        for matrix in self.inference_run().live_matrices() {
            memory.matrices.insert(matrix.name.clone(), matrix.read()?);
        }
        Ok(memory)
    }

    fn checkpoint_of(&self, memory: Memory, state: LoopState) -> Checkpoint {
        self.refuge.keep(&memory, &state);
        let data = (fingerprint(&*self.data), Some(*self.inputs_checksum.get_or_init(|| checksum(&*self.data))));
        Checkpoint { memory, state, data }
    }
}

impl<Data> Deref for Trainer<'_, Data> {
    type Target = RunLoop;

    fn deref(&self) -> &RunLoop {
        &self.run_loop
    }
}

impl<Data> DerefMut for Trainer<'_, Data> {
    fn deref_mut(&mut self) -> &mut RunLoop {
        &mut self.run_loop
    }
}

impl<Data> std::fmt::Debug for Trainer<'_, Data> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.run_loop.fmt(f)
    }
}
