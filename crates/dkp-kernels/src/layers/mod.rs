//! Layers with no prior of their own.

mod fixed;
mod skip;

pub use fixed::Fixed;
pub use skip::{InputSkip, Residual};
