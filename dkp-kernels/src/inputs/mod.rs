//! The layers that make the first Gram matrix.

mod ard;
mod directions;
mod patches;

pub use ard::Ard;
pub(crate) use ard::scaled_features;
pub use directions::Directions;
pub use patches::Patches;
