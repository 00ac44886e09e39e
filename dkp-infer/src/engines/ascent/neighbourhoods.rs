//! Batches of neighbours, which show a read-out that conditions on rows the detail that a random batch is too sparse for.

use super::run::NEIGHBOURHOODS;
use crate::description::kept::KeptRows;
use crate::run::memory::{Matrices, misfit};
use crate::session::centred::Centred;
use crate::session::distances::{Distances, Nearest};
use crate::step::setup::Setup;
use dkp_core::{Parameters, Result};
use dkp_tensor::Options;
use ndarray::{Array2, s};

/// The batches of neighbours that one pass over the rows finds. The kernel changes little while they are used.
const AT_A_TIME: usize = 16;
/// The rows among which they are found, so that a step's cost does not grow with the table.
const MOST_SEARCHED: usize = 100_000;

/// The batches of neighbours that are in use.
#[derive(Default)]
pub(super) struct Neighbourhoods(Vec<Vec<usize>>);

impl Neighbourhoods {
    /// Those in a checkpoint, or none.
    pub fn restore(setup: &Setup, saved: Option<&Matrices>) -> Result<Self> {
        let Some(matrix) = saved.and_then(|saved| saved.get(NEIGHBOURHOODS)) else { return Ok(Self::default()) };
        let is_row = |row: &f64| (0.0..setup.rows as f64).contains(row);
        if matrix.dim() != (AT_A_TIME, setup.batch_rows) || !matrix.iter().all(is_row) {
            return Err(misfit(NEIGHBOURHOODS));
        }
        Ok(Self(matrix.rows().into_iter().map(|rows| rows.iter().map(|&row| row as usize).collect()).collect()))
    }

    pub fn save(&self, saved: &mut Matrices) {
        if let Some(first) = self.0.first() {
            let matrix = Array2::from_shape_fn((self.0.len(), first.len()), |(batch, at)| self.0[batch][at] as f64);
            saved.insert(NEIGHBOURHOODS.to_owned(), matrix);
        }
    }

    /// The rows of `step`, if it is one whose rows are neighbours. `random` is the batch that it would have otherwise.
    pub fn rows(
        &mut self,
        setup: &Setup,
        step: usize,
        random: &[usize],
        parameters: impl FnOnce() -> Result<Parameters>,
    ) -> Result<Option<&[usize]>> {
        let description = &setup.description;
        let Some((conditioning, kept)) = description.model.conditioning().zip(description.kept.as_ref()) else {
            return Ok(None);
        };
        let before = |step: usize| (step as f64 * conditioning.nearby) as usize;
        if before(step + 1) == before(step) || setup.batch_rows == kept.count() {
            return Ok(None);
        }
        if before(step).is_multiple_of(AT_A_TIME) || self.0.is_empty() {
            let centres = centres(kept, random);
            let mut nearest = Vec::from_iter(centres.iter().map(|_| Nearest::new(setup.batch_rows)));
            let model = Centred { description, parameters: &parameters()?, options: &options(setup) };
            let searched = kept.inputs().slice_move(s![..kept.count().min(MOST_SEARCHED), ..]);
            Distances::to(model, &centres)?.for_each(searched, |row, to| {
                nearest.iter_mut().zip(to).for_each(|(nearest, &distance)| nearest.offer(distance, row));
            })?;
            self.0 = nearest.into_iter().map(Nearest::rows).collect();
        }
        Ok(Some(&self.0[before(step) % AT_A_TIME]))
    }
}

/// The rows of a random batch around which to take neighbours, each as often as its sites are precise. A part of the table
/// where the target is never in doubt has nothing to teach the kernel.
fn centres(kept: &KeptRows, random: &[usize]) -> Vec<usize> {
    let precisions = kept.sites.slice(s![.., ..kept.sites.ncols() / 2]);
    let mut total = 0.0;
    let running_total = |&row: &usize| {
        total += if precisions.is_empty() { 1.0 } else { precisions.row(row).sum() };
        total
    };
    let totals = Vec::from_iter(random.iter().map(running_total));
    let place = |centre: usize| totals.partition_point(|&sum| sum < total * (centre as f64 + 0.5) / AT_A_TIME as f64);
    (0..AT_A_TIME).map(|centre| random[place(centre).min(random.len() - 1)]).collect()
}

/// Work outside a step is in double precision, as prediction is.
pub(super) fn options(setup: &Setup) -> Options {
    setup.settings.hardware().instructions(setup.settings.instructions)
}
