//! Kernels, one a file.

mod arc_cosine;
mod combinators;
mod constant;
mod erf;
mod formula;
mod identity;
mod linear;
mod matern;
mod normalised_gaussian;
mod normalised_polynomial;
mod polynomial;
mod rational_quadratic;
mod squared_exponential;
mod white_noise;

pub use arc_cosine::ArcCosine;
pub use combinators::{Combine, Product, Scaled, Sum};
pub use constant::Constant;
pub use erf::Erf;
pub use identity::Identity;
pub use linear::Linear;
pub use matern::Matern;
pub use normalised_gaussian::NormalisedGaussian;
pub use normalised_polynomial::NormalisedPolynomial;
pub use polynomial::Polynomial;
pub use rational_quadratic::RationalQuadratic;
pub use squared_exponential::SquaredExponential;
pub use white_noise::WhiteNoise;
