//! Feeds the recorded objective its batches, and runs it.

use super::draft::{PlannedObjective, Terms};
use super::loader::{Chunk, Selection};
use super::setup::Setup;
use crate::description::described::Description;
use crate::rows::packing::Packing;
use crate::session::recorder::Session;
use dkp_core::{Error, Parameters, Result};
use dkp_tensor::{NoiseKey, Options};
use std::ops::Range;
use std::sync::Arc;

/// One step's estimate of the objective per row.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The mean expected log-likelihood.
    pub fit: f64,
    /// The fit minus the KL terms, at their full weight.
    pub objective: f64,
}

impl PlannedObjective {
    /// Takes the program's memory, which the caller has checked.
    pub fn allocate(self, setup: &Setup, options: &Options) -> Result<ObjectiveProgram> {
        let Self { plan, terms } = self;
        let rows = plan.batch.rows.per_chunk;
        let chunk = Chunk::new(setup, rows, &terms);
        Ok(ObjectiveProgram {
            session: plan.allocate(options)?,
            terms,
            chunk,
            packing: setup.packing.clone(),
            has_batch: false,
            read_ahead: None,
        })
    }
}

/// The objective for batches of one size, ready to run.
pub(crate) struct ObjectiveProgram {
    pub session: Session,
    pub terms: Terms,
    chunk: Chunk,
    packing: Option<Arc<Packing>>,
    has_batch: bool,
    /// The rows and the noise of the batch that `chunk` holds, if that was read during the last run.
    read_ahead: Option<(Vec<usize>, Option<u64>)>,
}

impl ObjectiveProgram {
    /// Whether any batch has been loaded.
    pub fn has_batch(&self) -> bool {
        self.has_batch
    }

    /// Reads a batch from its source, and shows each chunk to `observer` too, with its index. If the model keeps its
    /// training rows, the batch is of those.
    pub fn load(
        &mut self,
        description: &Description,
        selection: Selection<'_>,
        mut observer: impl FnMut(usize, &Chunk) -> Result<()>,
    ) -> Result<()> {
        if description.kept.is_some() {
            selection.data.check_reads()?;
            return self.session.set_block(description, selection.rows);
        }
        let (rows, mut parts) =
            (self.session.batch.rows, parts(&self.session, self.packing.as_deref(), selection.rows));
        let is_read =
            self.read_ahead.take().is_some_and(|(rows, noise)| rows == selection.rows && noise == selection.noise);
        for index in 0..rows.chunks {
            if !is_read {
                self.chunk.read(description, selection, parts.next().unwrap_or_default());
            }
            selection.data.check_reads()?;
            feed(&mut self.session, &self.terms, index, &self.chunk)?;
            observer(index, &self.chunk)?;
        }
        self.has_batch = true;
        Ok(())
    }

    /// Takes a chunk that a program with the same chunking has read.
    pub fn set_chunk(&mut self, index: usize, chunk: &Chunk) -> Result<()> {
        feed(&mut self.session, &self.terms, index, chunk)
    }

    /// Runs the program, which replaces its states if it has any. A term or a gradient that is not finite is an error.
    pub fn run(&mut self, kl_weight: f64, key: NoiseKey) -> Result<Estimate> {
        self.run_reading(kl_weight, key, None)
    }

    /// [`run`](Self::run), which meanwhile reads the `next` batch to be loaded, if that is one chunk.
    pub fn run_reading(
        &mut self,
        kl_weight: f64,
        key: NoiseKey,
        next: Option<(&Description, Selection<'_>)>,
    ) -> Result<Estimate> {
        self.session.set_scalar(self.terms.kl_weight, kl_weight)?;
        let next = next.filter(|_| self.session.batch.rows.chunks == 1).map(|(description, selection)| {
            (description, selection, parts(&self.session, self.packing.as_deref(), selection.rows).next())
        });
        let read_next = || {
            let Some((description, selection, part)) = next else { return };
            self.chunk.read(description, selection, part.unwrap_or_default());
            self.read_ahead = Some((selection.rows.to_vec(), selection.noise));
        };
        match self.session.runner.run_beside(key, read_next) {
            Ok(()) => {}
            Err(dkp_tensor::Error::NotFinite { what, .. }) => return Err(self.not_finite(&what)),
            Err(other) => return Err(other.into()),
        }
        let runner = &self.session.runner;
        Ok(Estimate { fit: runner.scalar(self.terms.fit)?, objective: runner.scalar(self.terms.value)? })
    }

    /// The last run's gradient, laid out like [`Parameters::raw`].
    pub fn gradient(&self, parameters: &Parameters) -> Result<Vec<f64>> {
        let mut gradient = vec![0.0; parameters.raw().len()];
        self.session.trace.collect(&self.terms.gradients, parameters, &self.session.runner, &mut gradient)?;
        Ok(gradient)
    }

    /// The error for a run in which `what` was not finite. A term of the objective is given with its value.
    fn not_finite(&self, what: &str) -> Error {
        let bad_term = self.terms.named().find_map(|(path, term)| {
            let value = self.session.runner.scalar(term).ok().filter(|value| !value.is_finite())?;
            Some(format!("{path}: its term of the objective is {value}"))
        });
        let cause = bad_term.unwrap_or_else(|| format!("{what} is not finite"));
        Error::Numerical(format!("{cause}; lower the learning rate"))
    }
}

/// The places among a batch's `rows` that each of the session's chunks takes.
fn parts<'a>(
    session: &Session,
    packing: Option<&'a Packing>,
    rows: &'a [usize],
) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let (chunking, length) =
        (session.batch.rows, move |place: usize| packing.map_or(0, |packing| packing.lengths[rows[place]]));
    chunking.split(rows.len(), length).skip(chunking.first_chunk)
}

fn feed(session: &mut Session, terms: &Terms, index: usize, chunk: &Chunk) -> Result<()> {
    session.set_chunk(index, chunk.inputs.view(), chunk.side.as_ref().map(|side| side.view()))?;
    session.runner.set(terms.targets, index, chunk.targets.view())?;
    session.runner.set(terms.weights, index, chunk.weights.view())?;
    if let Some(offsets) = &chunk.offsets {
        session.set_offsets(index, offsets.column(0))?;
    }
    if let Some((input, bounds)) = terms.bounds.zip(chunk.bounds.as_ref()) {
        session.runner.set(input, index, bounds.view())?;
    }
    if let Some((input, shares)) = terms.unlabelled.zip(chunk.unlabelled.as_ref()) {
        session.runner.set(input, index, shares.view())?;
    }
    Ok(())
}
