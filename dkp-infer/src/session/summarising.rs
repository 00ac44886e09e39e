//! One pass over the training rows, which leaves their [summary](dkp_core::engine::RowSummary) at made-up points.

use super::block_input::BlockInput;
use super::centred::{Centred, no_solver};
use super::chunks::Rows;
use super::made_up::made_up_points;
use crate::description::kept::{KeptRows, Summarised};
use crate::ranks::meeting::Ranks;
use dkp_core::engine::{RowSummary, SummaryTerms};
use dkp_core::{Result, Var};
use dkp_tensor::{Axes, Axis, NoiseKey};
use ndarray::{Array2, ArrayView2, s};

/// The sums are taken in chunks of one size, so that they do not depend on the threads that share them.
const CHUNK_ROWS: usize = 256;
const MOST_CHUNKS: usize = 16;

/// The points and the summary that stand for the `kept` rows; `None` if those are too few, or the read-out takes no summary.
pub(crate) fn summarised(model: Centred<'_>, kept: &KeptRows) -> Result<Option<KeptRows>> {
    let points = made_up_points(model, kept)?;
    if points.is_empty() {
        return Ok(None);
    }
    let at_points = model.description.at_points(points.view())?;
    let mut sums = Sums::new(model.with(&at_points), None);
    sums.add(kept, None)?;
    sums.summary().map(Some)
}

/// The sums of the [`SummaryTerms`] of the rows so far.
pub(crate) struct Sums<'a> {
    /// A model that keeps the made-up points.
    at_points: Centred<'a>,
    /// Each rank takes a part of the rows.
    ranks: Option<&'a Ranks>,
    /// Empty until some rows have been added.
    totals: Vec<Array2<f64>>,
}

impl<'a> Sums<'a> {
    pub fn new(at_points: Centred<'a>, ranks: Option<&'a Ranks>) -> Self {
        Self { at_points, ranks, totals: Vec::new() }
    }

    /// Adds some `rows`. It gives their features along each of some `axes`, if there are any.
    pub fn add(&mut self, rows: &KeptRows, axes: Option<ArrayView2<'_, f64>>) -> Result<Array2<f64>> {
        let (model, width) = (self.at_points, axes.map_or(0, |axes| axes.nrows()));
        let chunking = Rows::in_chunks(rows.count().div_ceil(CHUNK_ROWS).min(MOST_CHUNKS), CHUNK_ROWS);
        let recorder = model.record(model.request(chunking));
        let (input, block) = BlockInput::record(model.description, rows, CHUNK_ROWS, chunking.axes);
        let terms = model.description.model.summary_terms(block, &recorder.cx).zip(recorder.cx.summary_features());
        let (SummaryTerms { precisions, shifts, shares }, (features, _)) = terms.ok_or_else(no_solver)?;
        let totals = [precisions, shifts, shares].map(|term| term.total(Axis::Chunk));
        let along_axes = axes.map(|axes| features.dot(Var::constant(axes.t())));
        let mut sums = totals.map(|total| Array2::zeros((total.rows(), total.cols())));
        let mut places = Array2::zeros((rows.count(), width));

        let (rank, ranks) = self.ranks.map_or((0, 1), |ranks| (ranks.rank(), ranks.count()));
        let outputs = Vec::from_iter(totals.into_iter().chain(along_axes));
        let own_part = model.open_on_all(recorder, &outputs).and_then(|mut session| {
            for run in chunking.runs(rows.count()).skip(rank).step_by(ranks) {
                let parts =
                    Vec::from_iter(chunking.chunks_of(run.len()).map(|it| run.start + it.start..run.start + it.end));
                for chunk in 0..chunking.chunks {
                    let part = parts.get(chunk).cloned().unwrap_or_default();
                    session.set_chunk(chunk, rows.inputs().slice(s![part.clone(), ..]), None)?;
                    input.set(rows, &Vec::from_iter(part), chunk, &mut session.runner)?;
                }
                session.runner.run(NoiseKey::new(0, 0))?;
                for (sum, &total) in sums.iter_mut().zip(&totals) {
                    *sum += &session.runner.array(total, 0, 0)?;
                }
                let Some(along_axes) = along_axes else { continue };
                for (chunk, part) in parts.into_iter().enumerate() {
                    let found = session.runner.array(along_axes, 0, chunk)?;
                    places.slice_mut(s![part.clone(), ..]).assign(&found.slice(s![..part.len(), ..]));
                }
            }
            Ok(())
        });
        self.gather(own_part, sums.iter_mut().chain([&mut places]))?;

        if self.totals.is_empty() {
            self.totals = sums.into();
        } else {
            self.totals.iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
        }
        Ok(places)
    }

    /// Adds up the `arrays` of all ranks, if each has done its `own_part`.
    fn gather<'b>(&self, own_part: Result<()>, mut arrays: impl Iterator<Item = &'b mut Array2<f64>>) -> Result<()> {
        let Some(ranks) = self.ranks else { return own_part };
        ranks.sum(own_part, &mut [0.0])?;
        arrays.try_for_each(|array| {
            array.as_slice_mut().filter(|it| !it.is_empty()).map_or(Ok(()), |it| ranks.sum(Ok(()), it))
        })
    }

    /// The usual precision of an observation, in units of the kernel: the mean under weights that are those precisions.
    pub fn sureness(&self) -> f64 {
        let shares = &self.totals[2];
        shares[[0, 2]] / shares[[0, 3]].max(f64::MIN_POSITIVE)
    }

    /// The points, with the summary that the sums give.
    pub fn summary(&self) -> Result<KeptRows> {
        let (model, shares) = (self.at_points, &self.totals[2]);
        let recorder = model.record(model.request(Rows::together(1)));
        let inputs = [0, 1].map(|term| Var::input(self.totals[term].dim(), Axes::NONE));
        let RowSummary { roots, whitened } =
            model.description.model.summary_of(inputs[0], inputs[1], &recorder.cx).ok_or_else(no_solver)?;
        let mut runner = model.open_on_all(recorder, &[roots, whitened])?.runner;
        inputs.iter().zip(&self.totals).try_for_each(|(&input, total)| runner.set(input, 0, total.view()))?;
        runner.run(NoiseKey::new(0, 0))?;

        let gain = (1.0 - shares[[0, 0]] / shares[[0, 1]].max(1.0)).clamp(0.0, 1.0);
        let summary = Summarised { roots: runner.array(roots, 0, 0)?, whitened: runner.array(whitened, 0, 0)?, gain };
        let points = model.description.kept.as_ref().ok_or_else(no_solver)?;
        model.description.made_up_rows(points.inputs(), Some(summary))
    }
}
