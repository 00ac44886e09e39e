//! The future rows of a series, or of each series of a panel.

mod cadence;
mod rows;

pub use rows::Ahead;
