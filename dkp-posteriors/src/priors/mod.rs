//! Priors over a layer's Gram matrix.

mod inverse_wishart;
mod kl_penalty;
mod stochastic_penalty;
mod wishart;

pub use inverse_wishart::InverseWishart;
pub use kl_penalty::KlPenalty;
pub use stochastic_penalty::StochasticPenalty;
pub use wishart::Wishart;
