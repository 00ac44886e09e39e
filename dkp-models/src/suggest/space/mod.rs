//! What may be tried in a campaign, and what is wanted of it.

pub(super) mod allowed;
pub(super) mod constraints;
pub(super) mod definition;
pub(super) mod domain;
mod read;
