//! Using a fitted model.

mod bounded;
mod concordance;
mod gradients;
mod metrics;
mod mixture;
mod normals;
mod outcomes;
mod prediction;
mod predictor;
mod ranking;
mod row_data;
mod sampler;
mod tally;
mod truth;

pub use gradients::InputGradients;
pub use metrics::{ClassScores, Metrics, TargetScores, percent};
pub use prediction::{Interval, Prediction};
pub(crate) use predictor::{Predictors, Quantity};
pub use row_data::RowData;
pub use sampler::{JointMoments, LayerGrams, Sampler};
pub use tally::{RowScores, Tally};
pub use truth::Truth;
