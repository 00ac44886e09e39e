//! Deep kernel processes and deep kernel machines. Import the [`prelude`], and you have the names that the manual uses.
//!
//! ```
//! use dkp_models::prelude::*;
//!
//! let x = Array2::from_shape_fn((40, 1), |(row, _)| row as f64 / 10.0);
//! let train = Dataset::new(x.clone(), x.mapv(f64::sin))?;
//!
//! let model = Model::builder()
//!     .input(Ard::new().inducing(10))
//!     .repeat(2, Hidden::new(SquaredExponential::new(), Wishart::new(4), AbGw::new()))
//!     .output(SquaredExponential::new(), GlobalInducing::new())
//!     .likelihood(Gaussian::new())
//!     .build()?;
//! let fitted = Vi::new().steps(500).seed(0).fit(&model, &train)?;
//!
//! let interval = fitted.predict(&array![[1.5]])?.interval(0.9)?;
//! assert!(interval.lower[[0, 0]] < 1.5_f64.sin() && 1.5_f64.sin() < interval.upper[[0, 0]]);
//! # Ok::<(), Error>(())
//! ```

#![warn(unnameable_types)]

mod ahead;
mod decide;
mod defaults;
mod digits;
mod effects;
mod embed;
mod estimate;
mod explain;
mod fit;
mod freeze;
#[doc(hidden)]
pub mod front_end;
mod held_out;
mod model_file;
mod novelty;
mod preset;
mod spec;
mod spec_file;
mod suggest;
mod text_file;

pub use ahead::Ahead;
pub use decide::{Threshold, likely_sets};
pub use defaults::Defaults;
pub use dkp_auto as auto;
pub use dkp_core::{ErrorKind, Message, Mode, engine, limits, message, ndarray, statrs, tensor, wording};
pub use dkp_core::{Experiment, Status};
pub use dkp_core::{Field, FieldKind, RandomGram, RowColumns, Signature, TokenKind, TokenRows, Window};
pub use dkp_core::{FrozenGram, ParameterSummary};
pub use dkp_data::NumericColumns;
pub use dkp_data::{AtomicFile, Block, Blocks, Delimiter, Standardise, Whiten};
pub use dkp_infer as infer;
pub use dkp_infer::{
    Chains, ClassScores, ExtraJitter, InputGradients, InstructionSet, Interval, JointMoments, LayerGrams, Metrics,
    Muon, Objective, OpProfile, Parallelism, Progress, SelfCheck, Summary, TargetScores,
};
pub use effects::GroupEffect;
pub use embed::{Embed, Embedding};
pub use estimate::Estimate;
pub use explain::{Explainer, Explanation};
pub use fit::engine_name::EngineName;
pub use fit::options::FitOptions;
pub use fit::run::{Fit, FitEvent};
pub use freeze::Freeze;
pub use held_out::{HeldOut, Rank};
pub use model_file::{ModelFile, rows_path};
pub use novelty::Novelty;
pub use preset::{Family, Preset};
pub use spec::{LoadedSpec, Spec, component, plan_of};
pub use suggest::{
    Acquisition, Aim, Campaign, CampaignProgress, Exploration, FinishedRun, Goal, Improvement, Prospect, Round,
    Situation, Space, Suggest, Suggestions, Worth,
};

/// Checks that a component is what its trait says it is: those of [`dkp_core::conformance`], and that of an optimiser.
pub mod conformance {
    pub use dkp_core::conformance::*;
    pub use dkp_infer::check_optimiser;
}

/// The names that the manual uses, to compose, fit, use, save and extend a model.
pub mod prelude {
    pub use crate::{
        Acquisition, Campaign, Defaults, Embed, Explainer, Family, FitOptions, Freeze, GroupEffect, HeldOut, ModelFile,
        Novelty, Preset, Space, Spec, Suggest, conformance,
    };
    pub use dkp_auto::{Plan, Recipe, TableRecipe};
    pub use dkp_core::ndarray::{Array1, Array2, Array3, Array4, array};
    pub use dkp_core::{
        Adjacency, ApproxPosterior, BatchSource, Centre, ChosenColumns, Conditional, Constraint, Context, Device, Draw,
        Error, Gram, Hidden, Input, InputColumn, Kernel, Latent, Layer, LayerPrior, Layout, Likelihood, LogTails,
        MeanFunction, Model, ModelBuilder, ModelNode, Outcome, Pair, ParameterPrior, ParameterSpec, Parameters,
        Precision, Readout, Schema, Shape, Sparse, Support, TargetKind, TargetScaling, Task, Transform, Units, Var,
        Vocabulary,
    };
    pub use dkp_data::{Columns, Dataset, Format, Images, Table};
    pub use dkp_infer::{
        Adam, Checkpoint, Convergence, Dkm, DkmObjective, Elbo, Engine, Evidence, Fitted, ImportanceWeighted,
        Inference, Lbfgs, LogJoint, Nuts, Optimiser, OptimiserStep, OwnedData, Prediction, Ranks, RowData, Sampler,
        Schedule, Trainer, TrainingObjective, Vi,
    };
    pub use dkp_kernels::*;
    pub use dkp_posteriors::*;
}

/// The result of anything in the library that can fail.
pub use dkp_core::Result;
