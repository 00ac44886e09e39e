//! Rules that move a parameter along its gradient, and how their learning rates change.

pub(crate) mod adam;
pub(crate) mod conformance;
pub(crate) mod muon;
pub(crate) mod rule;
pub(crate) mod schedule;
pub(crate) mod sections;
