//! Using a fitted model.

mod gradients;
mod metrics;
mod mixture;
mod prediction;
mod predictor;
mod sampler;

pub use gradients::InputGradients;
pub use metrics::Metrics;
pub use prediction::{Interval, Prediction};
pub(crate) use predictor::{Predictors, Quantity};
pub use sampler::{JointMoments, LayerGrams, Sampler};
