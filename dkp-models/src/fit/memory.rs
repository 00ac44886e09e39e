//! The memory that a whole fit takes: its trials, its steps, and the work that ends it.

use super::Fit;
use super::run::Trials;
use crate::prelude::*;
use dkp_core::engine::memory::Need;
use dkp_core::wording::option;
use dkp_core::{Message, Result, message};
use std::ops::Deref;

/// The programs that may be open at once beside the trainer's, each with threads of its own.
const OPEN_PROGRAMS: usize = 2;

impl<'a, Data: Deref<Target = dyn BatchSource + 'a>> Fit<'a, Data> {
    /// About the most memory that the process will hold during the run, with the data and all else that it holds now.
    ///
    /// Where trials choose the model, it allows for the largest that they could choose.
    pub fn peak_bytes(&self) -> usize {
        self.need(Message::default()).peak()
    }

    /// Refuses a run that would stop part of the way for want of memory.
    pub(super) fn check_memory(&self) -> Result<()> {
        // Any other model needs only its step to be trained, and the trainer has that already.
        if self.trainer().kept_rows() == 0 {
            return Ok(());
        }
        self.need(message!("choose a preset such as `dwp` with {}, which needs less", option("model"))).check()
    }

    fn need(&self, remedy: Message) -> Need<'static> {
        let bytes = *self.planned_bytes.get_or_init(|| self.plan_bytes());
        // One more thread may be watching the run.
        let threads = OPEN_PROGRAMS * (self.trainer().threads() - 1) + 1;
        Need { work: "the fit", bytes, threads, remedy }
    }

    fn plan_bytes(&self) -> usize {
        let trainer = self.trainer();
        let (data, step, kept_rows) = (&**trainer.data(), trainer.bytes(), trainer.kept_rows());
        if let Some(Trials::Table(search)) = &self.trials {
            return search.bytes(data, step, kept_rows);
        }
        let footprint = trainer.footprint().unwrap_or_default();
        // A run ends by fitting the sites of the rows that it keeps, or else by predicting a few rows of a table.
        let predicts = kept_rows == 0 && data.schema().layout() == Layout::Points;
        step.saturating_add(if predicts { footprint.predicting } else { footprint.settling })
    }
}
