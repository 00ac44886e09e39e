//! Using a fitted model.

mod bounded;
mod gradients;
mod metrics;
mod mixture;
mod normals;
mod prediction;
mod predictor;
mod ranking;
mod row_data;
mod sampler;

pub use gradients::InputGradients;
pub(crate) use metrics::Tally;
pub use metrics::{Metrics, Truth};
pub use prediction::{Interval, Prediction};
pub(crate) use predictor::{Predictors, Quantity};
pub use row_data::RowData;
pub use sampler::{JointMoments, LayerGrams, Sampler};
