//! The usual families of priors over parameters. Each treats a parameter's entries as independent.

mod positive;
mod real;
mod share;

pub use dkp_core::NormalPrior;
pub use positive::{GammaPrior, HalfNormalPrior, HalfStudentTPrior, InverseGammaPrior, LogNormalPrior};
pub use real::StudentTPrior;
pub use share::BetaPrior;
