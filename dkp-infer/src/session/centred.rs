//! A model that conditions on rows, at the centre of its posterior, as the work on those rows takes it.

use super::chunks::Rows;
use super::recorder::{Recorder, Request, Session};
use crate::description::described::Description;
use dkp_core::engine::Mode;
use dkp_core::{Error, Parameters, Result, Var};
use dkp_tensor::Options;

#[derive(Clone, Copy)]
pub(crate) struct Centred<'a> {
    pub description: &'a Description,
    pub parameters: &'a Parameters,
    pub options: &'a Options,
}

impl<'a> Centred<'a> {
    /// The same model and parameters, with the kept rows of another description.
    pub fn with(self, description: &'a Description) -> Self {
        Self { description, ..self }
    }

    /// How to record it for marginal predictions, with all that it keeps as the block.
    pub fn request(self, rows: Rows) -> Request<'a> {
        Request { block_rows: self.description.kept_count(), is_at_centre: true, ..Request::new(Mode::Marginal, rows) }
    }

    pub fn record(self, request: Request<'_>) -> Recorder {
        Recorder::new(self.description, request)
    }

    /// The program for `outputs`, with the parameters set.
    pub fn open(self, recorder: Recorder, outputs: &[Var]) -> Result<Session> {
        recorder.finish(outputs)?.open(self.options, self.parameters)
    }

    /// The same, with all that the model keeps as the block.
    pub fn open_on_all(self, recorder: Recorder, outputs: &[Var]) -> Result<Session> {
        let mut session = self.open(recorder, outputs)?;
        session.condition(self.description, None)?;
        Ok(session)
    }
}

pub(crate) fn no_solver() -> Error {
    Error::Model("output.readout: only one with a solver has rows to summarise".into())
}
