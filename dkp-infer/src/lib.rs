//! Training and prediction. Everything here sees the component traits only, never a concrete component.
//!
//! An [`Inference`] starts a [`Run`] on a [`Problem`], and leaves a [`Posterior`]. An [`Engine`] gives any inference its limits and
//! its hardware: [`Vi`], [`Dkm`], [`Lbfgs`] and [`Nuts`] are engines of the built-in ones, and an [`Ensemble`] wraps any of them.
//! The result is a [`Fitted`] model, which makes [`Prediction`]s and, through a [`Sampler`], joint draws and Gram matrices.

#![warn(unnameable_types)]

// Each module imports only from those above it.
mod ranks;

mod rows;

mod description;

mod session;

mod nearby;

mod posterior;

mod predict;

mod fitted;

mod objectives;
mod optimiser;

mod settings;

mod step;
mod threads;

mod run;

mod engines;

pub use description::described::Description;
pub use description::kept::KeptRows;
pub use dkp_tensor::{InstructionSet, OpProfile, Parallelism};
pub use engines::ensemble::Ensemble;
pub use engines::lbfgs::{Lbfgs, QuasiNewton};
pub use engines::nuts::chains::Chains;
pub use engines::nuts::log_joint::LogJoint;
pub use engines::nuts::run::{NoUTurn, Nuts};
pub use engines::restoring::FORMAT_VERSION;
pub use engines::variational::{Dkm, Machine, Variational, Vi};
pub use fitted::convergence::Convergence;
pub use fitted::mixture::Fitted;
pub use fitted::sampler::Sampler;
pub use fitted::saving::Decoder;
pub use fitted::self_check::{Forecast, SelfCheck};
pub use fitted::summary::{ExtraJitter, Summary};
pub use objectives::elbo::{DkmObjective, Elbo};
pub use objectives::importance_weighted::ImportanceWeighted;
pub use objectives::training_objective::TrainingObjective;
pub use optimiser::adam::Adam;
pub use optimiser::conformance::check_optimiser;
pub use optimiser::muon::Muon;
pub use optimiser::rule::{Optimiser, OptimiserStep};
pub use optimiser::schedule::Schedule;
pub use optimiser::sections::golden_section;
pub use posterior::built_in::{Conditioned, Draws, Learned};
pub use posterior::contract::{Posterior, Tensors};
pub use predict::gradients::InputGradients;
pub use predict::joint::{JointMoments, LayerGrams};
pub use predict::metrics::{ClassScores, Metrics, TargetScores, percent};
pub use predict::outlook::Outlook;
pub use predict::prediction::{Interval, Prediction};
pub use predict::row_data::RowData;
pub use predict::tally::{RowScores, Tally};
pub use predict::truth::Truth;
pub use ranks::meeting::Ranks;
pub use rows::holdout::{Fold, Holdout};
pub use rows::subset::{Subset, inputs_of};
pub use rows::terms::check as check_row_terms;
pub use run::batch_objective::BatchObjective;
pub use run::checkpoint::Checkpoint;
pub use run::company::Company;
pub use run::demands::Demand;
pub use run::engine::Engine;
pub use run::footprint::Footprint;
pub use run::inference::{Boxed, Inference, Run, Step};
pub use run::memory::{LiveMatrix, Memory};
pub use run::problem::{Problem, Start};
pub use run::run_loop::{Progress, RunLoop};
pub use run::trainer::{OwnedData, Trainer};
pub use settings::ascent::Ascent;
pub use settings::run::RunSettings;
pub use step::evaluation::Objective;
pub use step::evidence::Evidence;
pub use step::program::Estimate;
