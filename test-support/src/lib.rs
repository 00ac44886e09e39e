//! The data, models and assertions that the tests of several crates share. It is never published.

// Most of these say all in their names.
#![allow(missing_docs)]

mod algebra;
mod assertions;
mod damage;
mod data;
mod files;
mod models;

pub use algebra::*;
pub use assertions::*;
pub use damage::*;
pub use data::*;
pub use files::*;
pub use models::*;
