//! Predictions from one model with its posterior, and their scores.

mod bounded;
mod concordance;
mod crps;
pub(crate) mod gradients;
pub(crate) mod joint;
pub(crate) mod joint_program;
mod joint_targets;
mod left_out;
pub(crate) mod member;
pub(crate) mod metrics;
mod mixture;
mod normals;
pub(crate) mod other_rows;
pub(crate) mod outcomes;
pub(crate) mod outlook;
mod parts;
pub(crate) mod prediction;
pub(crate) mod predictor;
mod quantile;
mod ranking;
pub(crate) mod row_data;
mod sequence;
pub(crate) mod tally;
pub(crate) mod truth;
mod unseen;
