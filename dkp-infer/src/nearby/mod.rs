//! Predictions from a table that is too large to condition on at once: a summary of all its rows, corrected by the nearest.
//!
//! A finished run leaves an [`Outline`](crate::description::kept::Outline). For each new row a prediction then finds its
//! features at the summary's points, its place on the outline's map, its neighbours there, and their corrections.

pub(crate) mod corrector;
mod local_solve;
pub(crate) mod map;
mod namesakes;
pub(crate) mod outlining;
mod search;
pub(crate) mod settling;
pub(crate) mod tree;
