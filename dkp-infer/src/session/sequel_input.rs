//! The inputs through which joint draws of a group of rows go on from earlier groups.

use super::chunks::Rows;
use crate::description::described::Description;
use dkp_core::engine::Sequel;
use dkp_core::{Result, Var};
use dkp_tensor::{Axes, Runner};
use ndarray::{Array2, ArrayView2};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SequelInput {
    pub sequel: Sequel,
    /// Standard normal, for the doubt about each row's unknown cells.
    pub own_noise: Var,
    /// No input varies by both draw and chunk. So this one holds the rows of all draws, and each draw is given the `places` of its own.
    of_all_draws: Var,
    places: Var,
    rows: usize,
    draws: usize,
}

impl SequelInput {
    /// Adds them to the open recording.
    pub fn record(description: &Description, rows: Rows, draws: usize) -> Self {
        let width = description.latent_width();
        let of_all_draws = Var::input((draws * rows.per_chunk, 2 * width), rows.axes);
        let places = Var::input((rows.per_chunk, 1), Axes::DRAW);
        let own = of_all_draws.gather(places);
        let sequel = Sequel { is_drawn: rows.input(1), given: own.columns(0..width) };
        Self { sequel, own_noise: own.columns(width..2 * width), of_all_draws, places, rows: rows.per_chunk, draws }
    }

    /// Tells each draw which rows are its own. That is done once.
    pub fn begin(&self, runner: &mut Runner) -> Result<()> {
        let places = |draw: usize| Array2::from_shape_fn((self.rows, 1), |(row, _)| (draw * self.rows + row) as f64);
        Ok((0..self.draws).try_for_each(|draw| runner.set_draw(self.places, draw, places(draw).view()))?)
    }

    /// Sets a group whose first `given` rows are drawn already. `noise` has its rows for each draw in turn, each with what the
    /// sequel is given and then its own noise.
    pub fn set(&self, given: usize, noise: ArrayView2<'_, f64>, runner: &mut Runner) -> Result<()> {
        runner.set(
            self.sequel.is_drawn,
            0,
            Array2::from_shape_fn((self.rows, 1), |(row, _)| f64::from(row < given)).view(),
        )?;
        Ok(runner.set(self.of_all_draws, 0, noise)?)
    }
}
