//! Records a model, plans its program, and feeds that its parameters and rows.

use super::adjustment::AdjustmentInput;
use super::block_input::BlockInput;
use super::chunks::Rows;
use super::correction_input::CorrectionInput;
use super::sequel_input::SequelInput;
use crate::description::described::Description;
use crate::description::kept::{KeptRows, Outline};
use crate::rows::packing;
use dkp_core::engine::memory::Need;
use dkp_core::engine::{Mode, Trace};
use dkp_core::{Adjacency, Context, Latent, Parameters, Result, TargetKind, TokenRows, Var};
use dkp_tensor::{Axes, Options, Program, Recording, Runner};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, ShapeBuilder, s};

/// How to record a model.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub mode: Mode,
    pub rows: Rows,
    pub draws: usize,
    /// The draws that come before these, and that other ranks take.
    pub first_draw: usize,
    /// The draws and chunks of all ranks together, if these are only a part.
    pub whole: Option<(usize, usize)>,
    pub with_side: bool,
    /// Whether the rows bring their offsets, if the model has any.
    pub with_offsets: bool,
    /// Whether they bring an adjustment to their latent functions.
    pub with_adjustment: bool,
    pub adjacency: Option<&'a Adjacency>,
    pub from_prior: bool,
    /// If given, all point estimates but these are drawn from their priors too.
    pub drawing_all_but: Option<&'a [String]>,
    /// If given, the latent function is only the model's component with this place.
    pub component: Option<usize>,
    /// If given, all parameters but these are states of the program, for a training step to replace.
    pub learning_all_but: Option<&'a [String]>,
    /// How many of the kept rows the read-out conditions on, if the model keeps any.
    pub block_rows: usize,
    /// Whether each chunk has a block of its own.
    pub block_by_chunk: bool,
    /// If given, the block is this outline's points, and the rows bring their neighbours' corrections.
    pub outline: Option<&'a Outline>,
    /// Whether joint draws go on from earlier ones.
    pub with_sequel: bool,
    /// Whether variational parameters and hidden layers stand at the centre of their posteriors.
    pub is_at_centre: bool,
    /// Whether the noise is that of training on a GPU. Saved models predict with the other kind, on every device.
    pub noise_by_entry: bool,
    /// Whether each draw's penalties are its own log q − log p, with all rows drawn together.
    pub weighs_draws: bool,
}

impl Request<'_> {
    /// One draw from the posterior, with no side data and no edges, and with the parameters as inputs.
    pub fn new(mode: Mode, rows: Rows) -> Self {
        Self {
            mode,
            rows,
            draws: 1,
            first_draw: 0,
            whole: None,
            with_side: false,
            with_offsets: false,
            with_adjustment: false,
            adjacency: None,
            from_prior: false,
            drawing_all_but: None,
            component: None,
            learning_all_but: None,
            block_rows: 0,
            block_by_chunk: false,
            outline: None,
            with_sequel: false,
            is_at_centre: false,
            noise_by_entry: false,
            weighs_draws: false,
        }
    }

    /// As a fitted model predicts: with its own draws, and on all its kept rows unless it is given their outline.
    pub fn predicting(description: &Description, mode: Mode, rows: Rows) -> Self {
        let (block_rows, is_at_centre) = (description.kept_count(), description.is_at_centre());
        Self { draws: description.draws, block_rows, is_at_centre, ..Self::new(mode, rows) }
    }

    /// The kind of work that this is, and how it could need less memory.
    fn work(&self, description: &Description) -> Work {
        let (name, remedy) = match (self.mode, description.kept.is_some()) {
            (Mode::Train, false) => ("training", "use fewer inducing points, layers or draws, or a smaller batch"),
            (Mode::Train, true) if self.is_at_centre => ("fitting the kept rows' sites", Work::FIT_A_PRESET),
            (Mode::Train, true) => ("training", "use a smaller batch"),
            (Mode::Marginal, true) => ("predicting any number of rows", Work::FIT_A_PRESET),
            (Mode::Marginal, false) => ("predicting", "fit a model with fewer inducing points or layers"),
            _ => ("drawing these rows together", "ask for fewer rows or draws at once"),
        };
        Work { name, remedy }
    }

    fn context(&self, description: &Description, side: Option<Var>) -> Context {
        let (draws, chunks) = self.whole.unwrap_or((self.draws, self.rows.chunks));
        let cx = Context::new(description.signature.clone(), self.mode)
            .repeated(draws, chunks)
            .with_side(side)
            .at_centre(self.is_at_centre)
            .with_adjacency(self.adjacency)
            .drawing_from_prior(self.from_prior)
            .drawing_all_but(self.drawing_all_but)
            .weighing_draws(self.weighs_draws);
        match self.learning_all_but {
            Some(frozen) => cx.learning_all_but(frozen),
            None => cx,
        }
    }
}

/// What a program is for, in the words of a refusal for want of memory.
#[derive(Clone, Copy)]
struct Work {
    name: &'static str,
    remedy: &'static str,
}

impl Work {
    const FIT_A_PRESET: &str = "fit a preset such as `dwp`, which does not hold the training rows";

    /// A program takes all its memory before it starts its threads.
    fn need(self, bytes: usize) -> Need<'static> {
        Need { work: self.name, bytes, threads: 0, remedy: self.remedy.into() }
    }
}

/// The inputs through which a program gets its rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Batch {
    pub rows: Rows,
    /// Preprocessed.
    pub inputs: Var,
    pub side: Option<Var>,
    /// Centred on the training rows' mean.
    pub offsets: Option<Var>,
    adjustment: Option<AdjustmentInput>,
    block: Option<BlockInput>,
    pub corrected: Option<CorrectionInput>,
    pub sequel: Option<SequelInput>,
    /// The packed tokens of sequences, and how many of the inputs' last columns they come from.
    tokens: Option<(Var, usize)>,
}

impl Batch {
    /// `latent`, with each row's offset added.
    pub fn with_offsets(&self, description: &Description, latent: Latent) -> Latent {
        let Some(offsets) = self.offsets else { return latent };
        latent.with_row_offset(description.encoding.latent_offsets(offsets, latent.mean().cols()))
    }
}

/// An open recording, which holds a model as far as its latent function.
pub(crate) struct Recorder {
    recording: Recording,
    work: Work,
    pub cx: Context,
    pub batch: Batch,
    pub latent: Latent,
}

impl Recorder {
    pub fn new(description: &Description, request: Request<'_>) -> Self {
        let Request { rows, draws, .. } = request;
        let recording = Recording::new()
            .repeated(draws, rows.chunks)
            .starting_at(request.first_draw, rows.first_chunk)
            .noise_by_entry(request.noise_by_entry)
            .ignoring_detach(request.weighs_draws);
        let inputs = rows.input(description.signature.inputs());
        let side = request.with_side.then(|| rows.input(description.schema.side().len()));
        let offsets = (request.with_offsets && description.encoding.mean_row_offset.is_some()).then(|| rows.input(1));

        let points = request.outline.map(|outline| &outline.points);
        let block_rows = points.map_or(request.block_rows, |points| points.count());
        let block_axes = if request.block_by_chunk { rows.axes } else { Axes::NONE };
        let kept = points.or(description.kept.as_ref());
        let (block_input, block) =
            kept.map(|kept| BlockInput::record(description, kept, block_rows, block_axes)).unzip();
        let is_joint = request.mode != Mode::Marginal;
        let corrected = request.outline.map(|outline| CorrectionInput::record(description, outline, rows, is_joint));
        let sequel = request.with_sequel.then(|| SequelInput::record(description, rows, draws));

        let room = rows.tokens.zip(description.signature.layout().token_columns());
        let tokens = room.map(|(room, columns)| (Var::input((room, 3), rows.axes), columns));

        let token_rows = tokens.map(|(packed, _)| TokenRows::packed(packed, inputs));
        let adjustment = request.with_adjustment.then(|| AdjustmentInput::record(description, rows));
        let cx = request.context(description, side).with_block(block).with_token_rows(token_rows);
        let mut cx = cx.holding(adjustment.map(AdjustmentInput::is_held)).with_sequel(sequel.map(|input| input.sequel));
        if let Some(corrected) = corrected {
            cx = corrected.given_to(cx);
        }
        let latent = match request.component {
            Some(place) => description.model.component_latent(place, inputs, &cx),
            None => description.model.latent(inputs, &cx),
        };
        let own_noise = sequel.map(|input| input.own_noise);
        let latent = adjustment.map_or(latent, |adjustment| adjustment.apply(description, &latent, own_noise, &cx));
        let batch = Batch { rows, inputs, side, offsets, adjustment, block: block_input, corrected, sequel, tokens };
        Self { recording, work: request.work(description), cx, batch, latent }
    }

    /// Records the model again, on the same rows and parameters, with the noise numbered `index`.
    pub fn repeat(&self, description: &Description, request: Request<'_>, index: usize) -> (Context, Latent) {
        let cx = request.context(description, self.batch.side).repeating(&self.cx.trace(), index);
        let latent = description.model.latent(self.batch.inputs, &cx);
        (cx, latent)
    }

    /// The latent functions as a user sees them. Under a read-out that conditions on rows, each target's first one is its
    /// expected value, whatever the link.
    pub fn signal(&self, description: &Description, latent: &Latent) -> Latent {
        let signal = description.reports_signal().then(|| self.expected_targets(description, latent)).flatten();
        let Some(signal) = signal else { return *latent };
        let (targets, width) = (signal.mean().cols(), latent.mean().cols());
        if targets < width { signal.beside(&latent.columns(targets..width)) } else { signal }
    }

    /// The moments of E\[y | f\], if the likelihood gives them and they are not those of f.
    pub fn expected_targets(&self, description: &Description, latent: &Latent) -> Option<Latent> {
        let signal = self.cx.scope("likelihood", |cx: &Context| description.model.likelihood().signal(latent, cx))?;
        // Only a real target's functions are given units later.
        let is_real = description.encoding.kind == TargetKind::Real;
        Some(if is_real { signal } else { signal.rescaled(self.cx.target_scale(), Var::scalar(0.0)) })
    }

    /// The latent function as the likelihood takes it, with each row's offset added.
    pub fn offset_latent(&self, description: &Description) -> Latent {
        self.batch.with_offsets(description, self.latent)
    }

    /// Closes the recording, and plans the computation of `outputs` and of any states.
    pub fn finish(self, outputs: &[Var]) -> Result<Plan> {
        let program = if self.batch.rows.is_streamed {
            self.recording.finish_streaming(outputs)?
        } else {
            self.recording.finish(outputs)?
        };
        Ok(Plan { program, trace: self.cx.into_trace(), batch: self.batch, work: self.work })
    }
}

/// A model's program, with no memory taken for it yet.
pub(crate) struct Plan {
    pub program: Program,
    pub trace: Trace,
    pub batch: Batch,
    work: Work,
}

impl Plan {
    /// The bytes that the program needs, with `more` on the host beside them, or an error if there are not that many.
    pub fn check_memory(&self, options: &Options, more: usize) -> Result<usize> {
        let (own, device) = (Runner::bytes_needed(&self.program, options), options.chosen_device());
        let all = own.saturating_add(more);
        device.check_memory(own)?;
        self.work.need(if device.is_card() { more } else { all }).check()?;
        Ok(all)
    }

    /// Takes the program's memory, which the caller has [checked](Self::check_memory). All parameters are zero.
    pub fn allocate(self, options: &Options) -> Result<Session> {
        let runner = Runner::new(self.program, options).map_err(|error| match error {
            dkp_tensor::Error::OutOfMemory { bytes, .. } => self.work.need(bytes).denied(),
            other => other.into(),
        })?;
        Ok(Session { runner, trace: self.trace, batch: self.batch })
    }

    /// Takes the program's memory, if the machine has enough, and sets the parameters.
    pub fn open(self, options: &Options, parameters: &Parameters) -> Result<Session> {
        self.check_memory(options, 0)?;
        let mut session = self.allocate(options)?;
        session.set_parameters(parameters)?;
        Ok(session)
    }
}

/// A model's program, ready to run. Parameters and rows keep their values until they are set again.
#[derive(Debug)]
pub(crate) struct Session {
    pub runner: Runner,
    pub trace: Trace,
    pub batch: Batch,
}

impl Session {
    pub fn set_parameters(&mut self, parameters: &Parameters) -> Result<()> {
        self.trace.feed(parameters, &mut self.runner)
    }

    /// Sets the kept rows that the read-out conditions on, if the model keeps any.
    pub fn set_block(&mut self, description: &Description, rows: &[usize]) -> Result<()> {
        self.set_block_of_chunk(description, rows, 0)
    }

    /// The same, from rows that are laid out as the model's are.
    pub fn set_block_from(&mut self, kept: &KeptRows, rows: &[usize]) -> Result<()> {
        self.batch.block.map_or(Ok(()), |input| input.set(kept, rows, 0, &mut self.runner))
    }

    /// [`set_block`](Self::set_block), where each chunk has its own.
    pub fn set_block_of_chunk(&mut self, description: &Description, rows: &[usize], chunk: usize) -> Result<()> {
        match self.batch.block.zip(description.kept.as_ref()) {
            Some((input, kept)) => input.set(kept, rows, chunk, &mut self.runner),
            None => Ok(()),
        }
    }

    /// Conditions the read-out on all the kept rows, or else on the `outline` with which it was recorded.
    pub fn condition(&mut self, description: &Description, outline: Option<&Outline>) -> Result<()> {
        let Some(((outline, block), corrected)) = outline.zip(self.batch.block).zip(self.batch.corrected) else {
            return self.set_block(description, &Vec::from_iter(0..description.kept_count()));
        };
        block.set(&outline.points, &Vec::from_iter(0..outline.points.count()), 0, &mut self.runner)?;
        corrected.set_sample(description, outline, &mut self.runner)
    }

    /// Sets the table of one chunk's corrections, or else none, if the program takes any.
    pub fn set_corrections(&mut self, chunk: usize, table: Option<ArrayView2<'_, f64>>) -> Result<()> {
        let Some(input) = self.batch.corrected else { return Ok(()) };
        match table {
            Some(table) => self.set_padded(input.corrections.table, chunk, table),
            None => {
                let zeros = Array2::zeros((self.batch.rows.per_chunk, input.columns).f());
                self.set_padded(input.corrections.table, chunk, zeros.view())
            }
        }
    }

    /// Replaces the sites of the block that has been set.
    pub fn set_sites(&mut self, sites: ArrayView2<'_, f64>) -> Result<()> {
        self.batch.block.map_or(Ok(()), |input| input.set_sites(sites, &mut self.runner))
    }

    /// Sets a 1×1 input.
    pub fn set_scalar(&mut self, input: Var, value: f64) -> Result<()> {
        Ok(self.runner.set(input, 0, ndarray::aview2(&[[value]]))?)
    }

    /// Sets the preprocessed inputs and the side data of one chunk.
    pub fn set_chunk(
        &mut self,
        chunk: usize,
        inputs: ArrayView2<'_, f64>,
        side: Option<ArrayView2<'_, f64>>,
    ) -> Result<()> {
        self.set_padded(self.batch.inputs, chunk, inputs)?;
        if let Some(((input, columns), room)) = self.batch.tokens.zip(self.batch.rows.tokens) {
            self.runner.set(input, chunk, packing::packed(inputs, columns, room).view())?;
        }
        if let Some((input, side)) = self.batch.side.zip(side) {
            self.set_padded(input, chunk, side)?;
        }
        Ok(())
    }

    /// Sets the centred offsets of one chunk, if the program takes any.
    pub fn set_offsets(&mut self, chunk: usize, offsets: ArrayView1<'_, f64>) -> Result<()> {
        let Some(input) = self.batch.offsets else { return Ok(()) };
        self.set_padded(input, chunk, offsets.insert_axis(Axis(1)))
    }

    /// Sets the table of one chunk's adjustment, or else none, if the program takes one.
    pub fn set_adjustment(&mut self, chunk: usize, table: Option<ArrayView2<'_, f64>>) -> Result<()> {
        let Some(input) = self.batch.adjustment else { return Ok(()) };
        match table {
            Some(table) => self.set_padded(input.table, chunk, table),
            None => self.set_padded(input.table, chunk, Array2::zeros((0, input.columns)).view()),
        }
    }

    /// Spreads the rows of one run over the chunks, and returns how many chunks they take.
    pub fn set_rows(&mut self, inputs: ArrayView2<'_, f64>, side: Option<ArrayView2<'_, f64>>) -> Result<usize> {
        let mut chunks = 0;
        for rows in self.batch.rows.chunks_of(inputs.nrows()) {
            let part = s![rows, ..];
            self.set_chunk(chunks, inputs.slice(part), side.map(|side| side.slice_move(part)))?;
            chunks += 1;
        }
        Ok(chunks)
    }

    /// Rows of zeros fill up a chunk that is too short.
    pub fn set_padded(&mut self, input: Var, chunk: usize, values: ArrayView2<'_, f64>) -> Result<()> {
        if values.nrows() == self.batch.rows.per_chunk {
            return Ok(self.runner.set(input, chunk, values)?);
        }
        let mut padded = Array2::zeros((self.batch.rows.per_chunk, values.ncols()));
        padded.slice_mut(s![..values.nrows(), ..]).assign(&values);
        Ok(self.runner.set(input, chunk, padded.view())?)
    }
}
