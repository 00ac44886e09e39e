//! What is left of a run whose GPU has failed.

use super::checkpoint::LoopState;
use super::memory::Memory;
use dkp_core::Parameters;
use std::cell::{OnceCell, RefCell};

/// The last checkpoint of a run on a GPU, kept on the host. A run on the CPU keeps none, since its state cannot be lost.
#[derive(Default)]
pub(super) struct Refuge {
    last: RefCell<Option<(Memory, LoopState)>>,
    /// Its parameters, once they have been asked for.
    parameters: OnceCell<Parameters>,
}

pub(crate) const READABLE: &str = "a program's own states can be read unless its GPU has failed";

impl Refuge {
    pub fn keep(&self, memory: &Memory, state: &LoopState) {
        if state.engine.settings.device.is_card() {
            self.last.replace(Some((memory.clone(), state.clone())));
        }
    }

    pub fn checkpoint(&self) -> (Memory, LoopState) {
        self.last.borrow().clone().expect(READABLE)
    }

    pub fn parameters(&self) -> &Parameters {
        self.parameters.get_or_init(|| self.checkpoint().0.fitted.parameters().clone())
    }

    pub fn parameters_mut(&mut self) -> &mut Parameters {
        self.parameters();
        self.parameters.get_mut().expect("they have just been set")
    }
}
