//! The memory that a run takes outside its steps. It is found by planning those programs, which takes none of it.

use super::engine::Engine;
use super::problem::{Problem, Start};
use super::run_loop::RunLoop;
use crate::description::described::Description;
use crate::nearby::corrector::MOST_KNOWN;
use crate::nearby::outlining::map_axes;
use crate::rows::packing::CHUNK_TOKENS;
use crate::session::chunks::Rows;
use crate::session::recorder::{Recorder, Request};
use dkp_core::engine::Mode;
use dkp_core::{BatchSource, Model, Result, Var};
use dkp_tensor::{Options, Runner};

/// About the rows of a table, and the images, that a thread predicts at a time.
const CHUNK_ROWS: usize = 128;
const CHUNK_IMAGES: usize = 8;
/// A large table's prediction takes about as much as this many programs on its summary's points.
const PROGRAMS_AT_POINTS: usize = 4;

/// The bytes that a model takes on the host, in each part of its life but the steps.

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// The training rows that it keeps, with their map if they are many.
    pub kept: usize,
    /// Fitting their sites and outlining them, when its run ends.
    pub settling: usize,
    /// Predicting, however few the rows.
    pub predicting: usize,
}

impl Footprint {
    /// That of the described model, were it to keep `rows` rows.
    fn new(description: &Description, rows: usize, options: &Options) -> Result<Self> {
        let kept = description.kept.as_ref();
        let row_bytes = kept.map_or(0, |kept| kept.table.ncols() + kept.sites.ncols()) * size_of::<f64>();
        let conditioning = description.model.conditioning();
        let is_large = conditioning.is_some_and(|conditioning| rows > conditioning.most_rows);
        let of_map = if is_large { rows * map_axes(rows) * size_of::<f64>() } else { 0 };
        let mut footprint = Self { kept: rows * row_bytes + of_map, ..Self::default() };
        let layout = description.signature.layout();
        if options.chosen_device().is_card() || !layout.can_split_rows() {
            return Ok(footprint);
        }
        let block_rows = conditioning.map_or(0, |conditioning| conditioning.rows_at_once(rows));
        // A block is put together on the host, and then copied in.
        let bytes = |recorder: Recorder, outputs: &[Var]| -> Result<usize> {
            Ok(Runner::bytes_needed(&recorder.finish(outputs)?.program, options).saturating_add(block_rows * row_bytes))
        };

        if kept.is_some_and(|kept| !kept.sites.is_empty()) {
            let request = Request { block_rows, is_at_centre: true, ..Request::new(Mode::Train, Rows::together(1)) };
            let recorder = Recorder::new(description, request);
            let sites = description.model.block_fit(1, &recorder.cx).sites;
            footprint.settling = bytes(recorder, sites.as_slice())?;
        }

        let chunk_rows = if layout.positions().is_some() { CHUNK_IMAGES } else { CHUNK_ROWS };
        let chunks = Rows::streamed(options.thread_count(), chunk_rows);
        let chunks = chunks.with_tokens(layout.token_columns().map(|_| CHUNK_TOKENS));
        let mut request = Request { block_rows, ..Request::predicting(description, Mode::Marginal, chunks) };
        if is_large {
            (request.block_rows, request.is_at_centre) = (description.model.summary_points(), true);
        }
        let recorder = Recorder::new(description, request);
        let moments = [recorder.latent.mean(), recorder.latent.variance()];
        footprint.predicting = bytes(recorder, &moments)?;
        if is_large {
            let known = (rows * request.block_rows).min(MOST_KNOWN);
            footprint.predicting = PROGRAMS_AT_POINTS * footprint.predicting + known * size_of::<f64>();
            // Its run ends by predicting some of its own rows.
            footprint.settling = footprint.settling.max(footprint.predicting);
        }
        Ok(footprint)
    }
}

impl Engine {
    /// The footprint of `model` on `rows` rows that are like those of `sample`.
    pub fn footprint(&self, model: &Model, sample: &dyn BatchSource, rows: usize) -> Result<Footprint> {
        let problem = Problem { start: Start::Fresh(model, None), data: sample, settings: &self.settings };
        Footprint::new(&problem.description()?, rows, &self.settings.hardware())
    }
}

impl RunLoop {
    /// The footprint of its model.
    pub fn footprint(&self) -> Result<Footprint> {
        Footprint::new(self.inference_run().description(), self.kept_rows(), &self.engine().settings.hardware())
    }
}
