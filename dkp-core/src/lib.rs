//! The vocabulary of deep kernel models: [`Gram`] matrices, the component traits, [`Parameters`] and [`Model`].
//!
//! A component is an immutable serde struct that describes forward maths on [`Var`]s. It declares its parameters
//! through a [`Context`] where it uses them, and never writes a backward pass.
//!
//! | Trait | Maps |
//! |---|---|
//! | [`Input`] | a batch to a Gram matrix |
//! | [`Kernel`] | a [`Pair`] of points to their covariance |
//! | [`Layer`] | a Gram matrix to the next; [`Hidden`] makes one from a kernel, a [`LayerPrior`] and an [`ApproxPosterior`] |
//! | [`ModelNode`] | some columns, or several Gram matrices, to a Gram matrix, in a model that is a graph |
//! | [`Readout`] | the last kernel matrix to the [`Latent`] function |
//! | [`MeanFunction`] | a batch to the mean of the latent function |
//! | [`Likelihood`] | the latent function to the targets |
//! | [`ParameterPrior`] | any parameter to its log density; a [`ParameterSpec`] gives it to one |

#![warn(unnameable_types)]

mod adjacency;
mod builder;
mod calibration;
mod censoring;
mod conditional;
mod conditioning;
pub mod conformance;
mod context;
mod count_distribution;
mod data;
mod declare;
mod density;
pub mod engine;
mod error;
mod experiment;
mod field;
mod formula;
mod frozen;
mod gram;
mod graph;
mod hidden;
mod integration;
mod kernel;
mod layer;
mod likelihood;
mod mean;
mod model;
mod normal_prior;
mod outcome;
mod parameter_draws;
mod parameter_prior;
mod parameter_spec;
mod parameter_summary;
mod parameters;
mod penalty;
mod quadrature;
mod ranges;
mod readout;
pub mod registry;
mod row_columns;
mod row_counts;
mod sampling;
mod sequel;
mod sorting;
mod token_rows;
mod top_k;
mod units;
mod vocabulary;
mod weighing;
pub mod wording;

pub use adjacency::Adjacency;
pub use builder::ModelBuilder;
pub use censoring::LogTails;
pub use conditional::Conditional;
pub use context::Context;
pub use data::{BatchSource, Schema, Transform};
pub use density::{ApproxPosterior, Centre, Draw, LayerPrior, Support};
pub use dkp_tensor as tensor;
pub use dkp_tensor::{Device, Precision, Shape, Sparse, Var, Window};
pub use engine::{Mode, Signature};
pub use error::{Error, ErrorKind, Result};
pub use experiment::{Experiment, Status};
pub use field::{Field, FieldKind};
pub use frozen::FrozenGram;
pub use gram::{Gram, Layout};
pub use graph::{ChosenColumns, InputColumn, ModelNode};
pub use hidden::{Hidden, RandomGram};
pub use kernel::{Kernel, Pair};
pub use layer::{Input, Layer};
pub use likelihood::{Likelihood, TargetKind};
pub use mean::MeanFunction;
pub use model::Model;
pub use ndarray;
pub use normal_prior::NormalPrior;
pub use outcome::Outcome;
pub use parameter_prior::ParameterPrior;
pub use parameter_spec::ParameterSpec;
pub use parameter_summary::ParameterSummary;
pub use parameters::{Constraint, Parameters};
pub use readout::{Latent, Readout, Task};
pub use row_columns::RowColumns;
#[doc(hidden)]
pub use sorting::SortByNumber;
pub use statrs;
pub use token_rows::TokenRows;
pub use units::{TargetScaling, Units};
pub use vocabulary::{TokenKind, Vocabulary};
pub use wording::Message;

/// Stated limits. Input beyond one is refused before any work is done.
pub mod limits {
    /// The most inducing points in a layer.
    pub const INDUCING: usize = 10_000;
    /// The widest layer, and the most classes or latent functions.
    pub const WIDTH: usize = 10_000;
    /// The most positions in a convolution's filter, and so in an image that is flattened.
    pub const TAPS: usize = 1_024;
    /// The most layers in a model. One that wraps others counts as many as it holds.
    pub const LAYERS: usize = 1_000;
    /// The most nodes in a model graph.
    pub const NODES: usize = 2_500;
    /// The most parameter matrices in a model.
    pub const PARAMETERS: usize = 20_000;
    /// The most Monte Carlo draws in a step or a prediction.
    pub const DRAWS: usize = 10_000;
    /// The most rows in a joint sample or a Gram matrix that is read out.
    pub const JOINT_ROWS: usize = 5_000;
    /// The most rows in a joint sample from a read-out that conditions on rows, which draws them a group at a time.
    pub const GROUPED_ROWS: usize = 1_000_000;
    /// The most tokens in a sequence.
    pub const TOKENS: usize = 4_096;
    /// The most members of a model.
    pub const MEMBERS: usize = 100;
    /// The most training rows of a model that is sampled.
    pub const SAMPLED_ROWS: usize = 500;
    /// The most unknowns in a model that is sampled.
    pub const UNKNOWNS: usize = 5_000;
}

/// Lets a builder take either a component or an already boxed one.
macro_rules! boxed_component {
    ($name:ident) => {
        dyn_clone::clone_trait_object!($name);

        impl<T: $name + 'static> From<T> for Box<dyn $name> {
            fn from(component: T) -> Self {
                Box::new(component)
            }
        }
    };
}
use boxed_component;

/// Declares a component whose settings all have defaults. It gets serde's traits, `Default`, `new`, and for each field a
/// setter with that field's documentation. A spec may leave out any setting, and is refused if it has an unknown one.
///
/// ```
/// dkp_core::settings! {
///     /// k = 1 / (1 + d² / ℓ²)
///     pub struct Cauchy {
///         /// Sets where ℓ starts.
///         lengthscale: f64 = 1.0,
///     }
/// }
///
/// assert_eq!(Cauchy::new().lengthscale(2.0).lengthscale, 2.0);
/// ```
///
/// If no field has a default, `new` takes them all in order, and there are no setters.
#[macro_export]
macro_rules! settings {
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$doc:meta])* $field:ident: $kind:ty = $default:expr),* $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Debug, ::serde::Serialize, ::serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($field: $kind),*
        }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default),* }
            }
        }

        impl $name {
            /// The component with its default settings.
            pub fn new() -> Self {
                Self::default()
            }

            $($(#[$doc])*
            #[doc = concat!("\n\nThe default is `", stringify!($default), "`.")]
            #[must_use]
            pub fn $field(mut self, $field: $kind) -> Self {
                self.$field = $field;
                self
            })*
        }
    };
    ($(#[$about:meta])* pub struct $name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Debug, ::serde::Serialize, ::serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* $field: $kind),+
        }

        impl $name {
            /// The component with these settings.
            pub fn new($($field: $kind),+) -> Self {
                Self { $($field),+ }
            }
        }
    };
}
