//! The program that turns some neighbours into corrections, and the features of the kept rows that it takes.

use super::search::Neighbour;
use crate::description::kept::Outline;
use crate::session::centred::{Centred, no_solver};
use crate::session::recorder::{Request, Session};
use dkp_core::engine::Neighbourhood;
use dkp_core::{Result, Var};
use ndarray::{Array1, Array2, ArrayView2};
use std::collections::HashMap;

/// The features of the kept rows that have been needed lately. Near rows share most of their neighbours.
pub(super) type KnownFeatures = HashMap<usize, Known>;

#[derive(Debug)]
pub(super) struct Known {
    pub features: Array1<f64>,
    /// Those of the functions, under the summary alone.
    pub means: Array1<f64>,
}

/// Each chunk has some data rows, and a block of their neighbours.
#[derive(Debug)]
pub(crate) struct LocalSolve {
    pub(super) session: Session,
    inputs: Neighbourhood,
    /// The table of corrections; or for rows that are taken together, their correlations.
    pub(super) output: Var,
    /// The features of a block, with a row for each neighbour.
    of_block: Array2<f64>,
    functions: usize,
}

impl LocalSolve {
    pub(super) fn new(model: Centred<'_>, outline: &Outline, request: Request<'_>) -> Result<Self> {
        let (Request { rows, block_rows, .. }, points) = (request, outline.points.count());
        let recorder = model.record(Request { with_adjustment: true, block_by_chunk: true, ..request });
        let inputs = Neighbourhood {
            of_rows: rows.input(points),
            of_block: Var::input((points, block_rows), rows.axes),
            means: Var::input((block_rows, outline.functions()), rows.axes),
            tapers: Var::input((block_rows, 1), rows.axes),
        };
        let corrections = model.description.model.corrections(inputs, &recorder.cx).ok_or_else(no_solver)?;
        let output = corrections.correlations.unwrap_or(corrections.table);
        let of_block = Array2::zeros((block_rows, points));
        Ok(Self { session: model.open(recorder, &[output])?, inputs, output, of_block, functions: outline.functions() })
    }

    /// The most neighbours in a chunk.
    pub(super) fn room(&self) -> usize {
        self.of_block.nrows()
    }

    /// Sets the features of a chunk's data rows, and their neighbours, whose own features must be `known`.
    pub(super) fn set(
        &mut self,
        model: Centred<'_>,
        chunk: usize,
        of_rows: ArrayView2<'_, f64>,
        neighbours: &[Neighbour],
        known: &KnownFeatures,
    ) -> Result<()> {
        let (mut tapers, mut means) = (Array2::zeros((self.room(), 1)), Array2::zeros((self.room(), self.functions)));
        // Any further places keep what they had, with a taper of zero.
        for (place, (row, taper)) in neighbours.iter().enumerate() {
            self.of_block.row_mut(place).assign(&known[row].features);
            means.row_mut(place).assign(&known[row].means);
            tapers[[place, 0]] = *taper;
        }
        let rows = Vec::from_iter(neighbours.iter().map(|&(row, _)| row));
        self.session.set_block_of_chunk(model.description, &rows, chunk)?;
        self.session.set_padded(self.inputs.of_rows, chunk, of_rows)?;
        self.session.runner.set(self.inputs.of_block, chunk, self.of_block.t())?;
        self.session.runner.set(self.inputs.means, chunk, means.view())?;
        Ok(self.session.runner.set(self.inputs.tapers, chunk, tapers.view())?)
    }
}
