//! Which of a step's draws and chunks each rank takes.
//!
//! A step is cut up as it would be for one process, and each piece keeps its noise. So the ranks' weighted sum is that
//! process's gradient, up to rounding.

use crate::ranks::meeting::Ranks;
use dkp_core::{Error, Result};
use std::ops::Range;

/// A rectangle of a step's draws and chunks.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub draws: Range<usize>,
    pub chunks: Range<usize>,
    /// Those of the whole step.
    pub all_draws: usize,
    /// Its share in the step. It is zero for a rank that is left over, which repeats the first part.
    pub weight: f64,
    /// How many ranks have a part.
    pub busy: usize,
}

impl Part {
    /// A step that cannot be cut up. Every rank takes it whole, and follows the first one's gradient.
    pub fn whole(ranks: &Ranks, draws: usize, chunks: usize) -> Self {
        Self {
            draws: 0..draws,
            chunks: 0..chunks,
            all_draws: draws,
            weight: ranks.is_first().into(),
            busy: ranks.count(),
        }
    }

    pub fn of(ranks: &Ranks, draws: usize, chunks: usize) -> Result<Self> {
        if draws * chunks == 1 && ranks.count() > 1 {
            return Err(Error::Setting("this fit cannot be shared among ranks, since its step has one draw of one chunk of rows; use a larger batch, or one process".into()));
        }
        // Each draw's work at the inducing points is repeated by every rank that has that draw, and counts as a chunk.
        let cost = |&(down, across): &(usize, usize)| draws.div_ceil(down) * (chunks.div_ceil(across) + 1);
        let grids = (1..=draws.min(ranks.count())).rev().map(|down| (down, chunks.min(ranks.count() / down)));
        let (down, across) = grids.min_by_key(cost).unwrap_or((1, 1));

        let busy = down * across;
        let place = if ranks.rank() < busy { ranks.rank() } else { 0 };
        let cut = |all: usize, parts: usize, index: usize| all * index / parts..all * (index + 1) / parts;
        let (own_draws, own_chunks) = (cut(draws, down, place / across), cut(chunks, across, place % across));
        let share = (own_draws.len() * own_chunks.len()) as f64 / (draws * chunks) as f64;
        let weight = if ranks.rank() < busy { share } else { 0.0 };
        Ok(Self { draws: own_draws, chunks: own_chunks, all_draws: draws, weight, busy })
    }
}
