//! Works out a large table's [`Outline`], in one pass over its rows.

use super::corrector::{Corrector, Query};
use super::map;
use super::settling::with_settled_sites;
use crate::description::kept::{KeptRows, Outline};
use crate::ranks::meeting::Ranks;
use crate::session::block_input::BlockInput;
use crate::session::centred::{Centred, no_solver};
use crate::session::chunks::Rows;
use crate::session::made_up::made_up_points;
use crate::session::recorder::Request;
use crate::session::summarising::Sums;
use dkp_core::{BatchSource, Error, Result};
use dkp_tensor::NoiseKey;
use ndarray::{Array2, s};
use std::sync::Arc;

/// The map has about this many values, within these limits on its axes.
const MAP_VALUES: usize = 1 << 22;
const MAP_AXES: (usize, usize) = (12, 128);
/// The rows at which neighbours are tried, to see what share they remove of the variance that the summary leaves out. It is taken
/// as at least this, so that a row of which much is left out always has them.
const TRIED_ROWS: usize = 128;
const LEAST_SHARE: f64 = 0.1;
/// The leave-one-out errors are kept of one row in this many, within these limits on their number. In a table of very many rows, any
/// sample shows only the broad changes. So there the number falls again, as this over the rows.
const ROWS_A_SAMPLED: usize = 4;
const SAMPLED_ROWS: (usize, usize) = (1_000, 3_000);
const SAMPLED_TIMES_ALL: usize = 1 << 26;
const CHUNK_ROWS: usize = 128;
const CHUNKS: usize = 8;

/// The axes of the map of this many rows. The more rows there are, the nearer their neighbours, and the fewer axes tell them.
pub(crate) fn map_axes(rows: usize) -> usize {
    (MAP_VALUES / rows.max(1)).clamp(MAP_AXES.0, MAP_AXES.1)
}

/// The outline of the rows that the model keeps. With the `data` that it was fitted to, the summary takes in all other rows too.
pub(crate) fn outline(model: Centred<'_>, data: Option<&dyn BatchSource>, ranks: Option<&Ranks>) -> Result<Outline> {
    let description = model.description;
    let kept = description.kept.as_ref().ok_or_else(no_solver)?;
    // Sums add up only at the very same points, which other CPUs might round otherwise.
    let agreed = |own: Array2<f64>| match ranks {
        Some(ranks) => ranks.first_matrix(own),
        None => Ok(own),
    };
    let points = agreed(made_up_points(model, kept)?)?;
    if points.is_empty() {
        return Err(Error::Model("output.readout: the rows are too few for a summary; raise `most_rows`".into()));
    }
    let at_points = description.at_points(points.view())?;
    let axes = agreed(map::axes(model.with(&at_points), kept.inputs(), map_axes(kept.count()))?)?;

    let mut sums = Sums::new(model.with(&at_points), ranks);
    let places = sums.add(kept, Some(axes.view()))?;
    for lot in data.into_iter().flat_map(|data| description.further_rows(data)) {
        sums.add(&with_settled_sites(model, lot?)?, None)?;
    }
    let (parameters, points) = (model.parameters.raw().to_vec(), sums.summary()?);
    let mut outline =
        Outline { parameters, points, axes, places, left_out: Array2::zeros((0, 0)), usefulness: f64::MAX };
    outline.left_out = Array2::zeros((0, 2 * outline.functions()));

    let first_rows = Query {
        first_kept: Some(0),
        ..Query::new(kept.inputs().slice_move(s![..kept.count().min(TRIED_ROWS), ..]), None)
    };
    let (share, mut outline) = correcting(model, outline, |corrector| corrector.share_removed(first_rows))?;
    let care = description.model.conditioning().map_or(1.0, |conditioning| conditioning.care(kept.count()));
    outline.usefulness = sums.sureness() * share.clamp(LEAST_SHARE, 1.0) * care;
    if !description.model.reads_errors() {
        return Ok(outline);
    }
    let (left_out, outline) = correcting(model, outline, |corrector| left_out(model, kept, corrector))?;
    Ok(Outline { left_out, ..outline })
}

/// Does `work` with the corrector of an unfinished outline, and gives that outline back.
fn correcting<T>(
    model: Centred<'_>,
    outline: Outline,
    work: impl FnOnce(&Corrector) -> Result<T>,
) -> Result<(T, Outline)> {
    let outline = Arc::new(outline);
    let result = work(&Corrector::new(model, outline.clone()))?;
    Ok((result, Arc::unwrap_or_clone(outline)))
}

/// The moments of the functions at the first kept rows, each from all other rows.
fn left_out(model: Centred<'_>, kept: &KeptRows, corrector: &Corrector) -> Result<Array2<f64>> {
    let (description, outline) = (model.description, corrector.outline());
    let count = (kept.count() / ROWS_A_SAMPLED)
        .min(SAMPLED_TIMES_ALL / kept.count())
        .clamp(SAMPLED_ROWS.0, SAMPLED_ROWS.1)
        .min(kept.count());
    let chunking = Rows::streamed(CHUNKS, CHUNK_ROWS);
    let recorder = model.record(Request { outline: Some(outline), ..model.request(chunking) });
    let (input, block) = BlockInput::record(description, kept, CHUNK_ROWS, chunking.axes);
    let latent = description.model.left_out_of_summary(block, &recorder.cx).ok_or_else(no_solver)?;
    let moments = latent.mean().beside(latent.variance());
    let mut session = model.open(recorder, &[moments])?;
    session.condition(description, Some(outline))?;

    let mut all = Array2::zeros((count, 2 * outline.functions()));
    for run in Vec::from_iter(chunking.chunks_of(count)).chunks(CHUNKS) {
        for (chunk, rows) in run.iter().enumerate() {
            let x = kept.inputs().slice_move(s![rows.clone(), ..]);
            let corrections = corrector.corrections(Query { first_kept: Some(rows.start), ..Query::new(x, None) })?;
            session.set_chunk(chunk, x, None)?;
            session.set_corrections(chunk, Some(corrections.view()))?;
            input.set(kept, &Vec::from_iter(rows.clone()), chunk, &mut session.runner)?;
        }
        session.runner.run_chunks(NoiseKey::new(0, 0), run.len())?;
        for (chunk, rows) in run.iter().enumerate() {
            let found = session.runner.array(moments, 0, chunk)?;
            all.slice_mut(s![rows.clone(), ..]).assign(&found.slice(s![..rows.len(), ..]));
        }
    }
    Ok(all)
}
