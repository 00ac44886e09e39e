//! Training and prediction. Everything here sees the component traits only, never a concrete component.
//!
//! [`Vi`] and [`Dkm`] hold the settings of a fit, and share one loop, the [`Trainer`]. It gives a [`Fitted`] model,
//! which makes [`Prediction`]s and, through a [`Sampler`], joint draws and Gram matrices. [`Nuts`] samples the exact
//! posterior instead, through the [`LogJoint`] density that any other engine can use too.

#![warn(unnameable_types)]

mod encoding;
mod fitted;
mod kept;
mod objectives;
mod packing;
mod predict;
mod ranks;
mod row_terms;
mod self_check;
mod session;
mod subset;
mod summary;
mod train;
mod unseen;

pub use dkp_tensor::{InstructionSet, OpProfile, Parallelism};
pub use fitted::{Description, Fitted};
pub use objectives::{DkmObjective, Elbo, ImportanceWeighted, TrainingObjective};
pub use predict::{
    ClassScores, InputGradients, Interval, JointMoments, LayerGrams, Metrics, Prediction, RowData, RowScores, Sampler,
    Tally, TargetScores, Truth, percent,
};
pub use ranks::Ranks;
pub use row_terms::check as check_row_terms;
pub use self_check::SelfCheck;
pub use subset::Subset;
pub use summary::{ExtraJitter, Summary};
pub use train::Footprint;
pub use train::{
    Adam, Chains, Checkpoint, Convergence, Dkm, Engine, Evidence, LiveCheckpoint, LiveMatrix, LogJoint, Machine, Nuts,
    Objective, Optimiser, OptimiserStep, OwnedData, Progress, Schedule, Trainer, TrainingState, Variational, Vi,
    check_optimiser,
};
