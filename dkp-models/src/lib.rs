//! Deep kernel processes and deep kernel machines. Import the [`prelude`], and you have all of the library.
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

mod copies;
mod defaults;
mod fit;
#[doc(hidden)]
pub mod front_end;
mod hold_out;
mod model_file;
mod novelty;
mod order;
mod preset;
mod search;
mod spec;
mod suggest;

pub use defaults::Defaults;
pub use dkp_core::{ErrorKind, Message, Mode, engine, limits, message, ndarray, statrs, tensor, wording};
pub use dkp_data::{Block, Blocks};
pub use dkp_infer::{Description, Machine, TrainingState, Variational};
pub use fit::{Fit, FitEvent, FitOptions, Inference};
pub use model_file::ModelFile;
pub use novelty::Novelty;
pub use preset::{Family, Preset};
pub use spec::{LoadedSpec, Spec, component};
pub use suggest::{Suggest, Suggestions};

/// Checks that a component is what its trait says it is: those of [`dkp_core::conformance`], and that of an optimiser.
pub mod conformance {
    pub use dkp_core::conformance::*;
    pub use dkp_infer::check_optimiser;
}

/// Everything needed to compose, fit, use, save and extend a model.
pub mod prelude {
    pub use crate::{Defaults, Family, FitOptions, Inference, ModelFile, Novelty, Preset, Spec, Suggest, conformance};
    pub use dkp_core::ndarray::{Array1, Array2, Array3, Array4, array};
    pub use dkp_core::{
        Adjacency, ApproxPosterior, BatchSource, Centre, ChosenColumns, Conditional, Constraint, Context, Device, Draw,
        Error, Field, FieldKind, Gram, Hidden, Input, InputColumn, Kernel, Latent, Layer, LayerPrior, Layout,
        Likelihood, LogTails, MeanFunction, Model, ModelBuilder, ModelNode, Outcome, Pair, ParameterPrior,
        ParameterSpec, Parameters, Precision, RandomGram, Readout, RowColumns, Schema, Shape, Signature, Sparse,
        Support, TargetKind, Task, TokenKind, TokenRows, Transform, Var, Vocabulary, Window,
    };
    pub use dkp_data::{AtomicFile, Columns, Dataset, Delimiter, Format, Images, Standardise, Table, Whiten};
    pub use dkp_infer::{
        Adam, Chains, Checkpoint, ClassScores, Convergence, Dkm, DkmObjective, Elbo, Engine, Evidence, ExtraJitter,
        Fitted, ImportanceWeighted, InputGradients, InstructionSet, Interval, JointMoments, LayerGrams, LogJoint,
        Metrics, Nuts, Objective, OpProfile, Optimiser, OptimiserStep, OwnedData, Parallelism, Prediction, Progress,
        Ranks, RowData, Sampler, Schedule, SelfCheck, Summary, TargetScores, Trainer, TrainingObjective, Vi,
    };
    pub use dkp_kernels::*;
    pub use dkp_posteriors::*;
}

/// The result of anything in the library that can fail.
pub use dkp_core::Result;
