//! The training objective as a program: how it is recorded, fed its batches, and shared among ranks.

pub(crate) mod draft;
pub(crate) mod evaluation;
pub(crate) mod evidence;
pub(crate) mod loader;
pub(crate) mod program;
pub(crate) mod setup;
pub(crate) mod sharing;
