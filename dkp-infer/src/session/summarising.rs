//! One pass over the kept rows, which leaves their [summary](dkp_core::engine::RowSummary) at made-up points.

use super::block_input::BlockInput;
use super::chunks::Rows;
use super::made_up::made_up_points;
use super::recorder::{Recorder, Request, Session};
use crate::description::described::Description;
use crate::description::kept::{KeptRows, Summarised};
use dkp_core::engine::{Mode, RowSummary, SummaryTerms};
use dkp_core::{Error, Parameters, Result, Var};
use dkp_tensor::{Axes, Axis, NoiseKey, Options};
use ndarray::{Array2, s};

/// The sums are taken in chunks of one size, so that they do not depend on the threads that share them.
const CHUNK_ROWS: usize = 256;
const MOST_CHUNKS: usize = 16;

/// The points and the summary that stand for the `kept` rows; `None` if those are too few, or the read-out takes no summary.
pub(crate) fn summarised(
    description: &Description,
    kept: &KeptRows,
    parameters: &Parameters,
    options: &Options,
) -> Result<Option<KeptRows>> {
    let points = made_up_points(description, kept, parameters, options)?;
    if points.is_empty() {
        return Ok(None);
    }
    let description = &description.at_points(points.view())?;
    let at_points = AtPoints { description, count: points.nrows(), parameters, options };
    let [precisions, shifts, shares] = at_points.sums(kept)?;
    let [roots, whitened] = at_points.summary(&precisions, &shifts)?;
    let gain = (1.0 - shares[[0, 0]] / shares[[0, 1]].max(1.0)).clamp(0.0, 1.0);
    description.made_up_rows(points.view(), Some(Summarised { roots, whitened, gain })).map(Some)
}

/// A model whose block is the made-up points, at the centre of its posterior.
struct AtPoints<'a> {
    description: &'a Description,
    count: usize,
    parameters: &'a Parameters,
    options: &'a Options,
}

impl AtPoints<'_> {
    /// The sums of the [`SummaryTerms`] of all the `kept` rows.
    fn sums(&self, kept: &KeptRows) -> Result<[Array2<f64>; 3]> {
        let chunking = Rows::in_chunks(kept.count().div_ceil(CHUNK_ROWS).min(MOST_CHUNKS), CHUNK_ROWS);
        let recorder = self.recorder(chunking);
        let (input, rows) = BlockInput::record(self.description, kept, CHUNK_ROWS, chunking.axes);
        let SummaryTerms { precisions, shifts, shares } =
            self.description.model.summary_terms(rows, &recorder.cx).ok_or_else(no_solver)?;
        let outputs = [precisions, shifts, shares].map(|term| term.total(Axis::Chunk));
        let mut sums = outputs.map(|output| Array2::zeros((output.rows(), output.cols())));
        let mut session = self.open(recorder, &outputs)?;

        for run in chunking.runs(kept.count()) {
            let mut parts = chunking.chunks_of(run.len()).map(|part| run.start + part.start..run.start + part.end);
            for chunk in 0..chunking.chunks {
                let part = parts.next().unwrap_or_default();
                session.set_chunk(chunk, kept.inputs().slice(s![part.clone(), ..]), None)?;
                input.set(kept, &Vec::from_iter(part), chunk, &mut session.runner)?;
            }
            session.runner.run(NoiseKey::new(0, 0))?;
            for (sum, &output) in sums.iter_mut().zip(&outputs) {
                *sum += &session.runner.array(output, 0, 0)?;
            }
        }
        Ok(sums)
    }

    /// The two parts of the [`RowSummary`] that those sums give.
    fn summary(&self, precisions: &Array2<f64>, shifts: &Array2<f64>) -> Result<[Array2<f64>; 2]> {
        let recorder = self.recorder(Rows::together(1));
        let inputs = [precisions, shifts].map(|sum| Var::input(sum.dim(), Axes::NONE));
        let RowSummary { roots, whitened } =
            self.description.model.summary_of(inputs[0], inputs[1], &recorder.cx).ok_or_else(no_solver)?;
        let mut runner = self.open(recorder, &[roots, whitened])?.runner;
        runner.set(inputs[0], 0, precisions.view())?;
        runner.set(inputs[1], 0, shifts.view())?;
        runner.run(NoiseKey::new(0, 0))?;
        Ok([runner.array(roots, 0, 0)?, runner.array(whitened, 0, 0)?])
    }

    fn recorder(&self, rows: Rows) -> Recorder {
        Recorder::new(
            self.description,
            Request { block_rows: self.count, is_at_centre: true, ..Request::new(Mode::Marginal, rows) },
        )
    }

    fn open(&self, recorder: Recorder, outputs: &[Var]) -> Result<Session> {
        let mut session = recorder.finish(outputs)?.open(self.options, self.parameters)?;
        session.set_block(self.description, &Vec::from_iter(0..self.count))?;
        Ok(session)
    }
}

fn no_solver() -> Error {
    Error::Model("output.readout: only one with a solver has rows to summarise".into())
}
