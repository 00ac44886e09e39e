//! Using a fitted model.

mod bounded;
mod concordance;
mod crps;
mod gradients;
mod metrics;
mod mixture;
mod normals;
mod outcomes;
mod parts;
mod prediction;
mod predictor;
mod quantile;
mod ranking;
mod row_data;
mod sampler;
mod tally;
mod truth;

pub use gradients::InputGradients;
pub use metrics::{ClassScores, Metrics, TargetScores, percent};
pub(crate) use outcomes::Quantity;
pub use prediction::{Interval, Prediction};
pub(crate) use predictor::Predictors;
pub use row_data::RowData;
pub use sampler::{JointMoments, LayerGrams, Sampler};
pub use tally::{RowScores, Tally};
pub use truth::Truth;
