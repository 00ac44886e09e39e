//! What an experiment is worth. This is the arithmetic of Bayesian optimisation, and it knows nothing of spaces or of files.
//!
//! The [`Belief`]s of a model give joint [`Draws`] of each [`Goal`]'s outcome, and an [`Acquisition`] turns those into a worth.

#![warn(unnameable_types)]

// Each module imports only from those above it.
mod belief;
mod front;
mod goal;

mod acquisition;
mod draws;

pub use acquisition::{Acquisition, Exploration, Improvement, Prospect, Situation, Worth};
pub use belief::Belief;
pub use draws::{Draws, Noise};
pub use front::{front, hypervolume};
pub use goal::{Aim, Goal, merits};
