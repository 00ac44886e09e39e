//! The layers that make the first Gram matrix.

mod ard;
mod directions;
mod patches;

pub use ard::Ard;
pub use directions::Directions;
pub use patches::Patches;
