//! Checks that a component is what its trait says it is. Each is one call, deterministic, and takes under a second.
//!
//! | Call | Checks |
//! |---|---|
//! | [`check_kernel`], [`check_kernel_up_to`] | symmetry, positive semi-definiteness, the diagonal against the full block, duplicate points, gradients, serde |
//! | [`check_pair`] | the pairing, the normalisation of both densities, the prior's moments and its conditional, a draw's shortcuts, gradients, serde |
//! | [`check_likelihood`], [`check_likelihood_with_side`] | normalisation, the outcome and the tails against the density, expectations against sampling, gradients, serde |
//! | [`check_input`], [`check_layer`], [`check_layer_on`], [`check_node`] | a valid Gram matrix in every mode, independent rows, joint against marginal draws, gradients, serde |
//! | [`check_readout`] | independent rows, joint against marginal draws, the KL or the log evidence, gradients, serde |
//! | [`check_mean`] | its shape, independent rows, gradients, serde |
//! | [`check_parameter_prior`] | the density against the draws, the support, gradients, serde |
//! | [`check_transform`] | independent rows, `pull_back` against finite differences, serde |
//! | [`check_source`] | shapes against the schema, independent rows, `batch` against `inputs`, repeatable noise |
//!
//! Monte Carlo checks allow five standard errors, plus the stated bias of their method.

mod conditional;
mod gram;
mod kernel;
mod likelihood;
mod mean;
mod normalisation;
mod pair;
mod parameter_prior;
mod probe;
mod readout;
mod rows;
mod source;
mod transform;

pub use gram::{check_input, check_layer, check_layer_on, check_node};
pub use kernel::{check_kernel, check_kernel_up_to};
pub use likelihood::{check_likelihood, check_likelihood_with_side};
pub use mean::check_mean;
pub use pair::check_pair;
pub use parameter_prior::check_parameter_prior;
pub use probe::evaluate;
pub use readout::check_readout;
pub use source::check_source;
pub use transform::check_transform;

use std::fmt;

/// What a component must satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property {
    /// It can be recorded and run, and a prior suits its posterior.
    Recording,
    /// Its values are finite at ordinary points.
    Finiteness,
    /// k(x, y) = k(y, x).
    Symmetry,
    /// Kernel matrices have no negative eigenvalue.
    PositiveSemiDefiniteness,
    /// The diagonal computed alone equals that of the full block.
    Diagonal,
    /// Values and gradients stay finite at duplicate, parallel and zero points.
    DuplicatePoints,
    /// A density integrates to one, and is that of the draws.
    Normalisation,
    /// E\[G\] = K, for the inducing block and for the data rows.
    Moments,
    /// Two ways of computing one thing agree: a shortcut and its definition, or an outcome and its density.
    Consistency,
    /// Gradients equal finite differences.
    Gradients,
    /// It computes the same after being saved and loaded.
    Serde,
    /// A row's result depends on neither the other rows nor its place among them.
    Independence,
    /// A prior extends its inducing block to the data rows by its own conditional.
    Conditional,
    /// An optimiser goes uphill, by steps that its learning rate controls.
    Ascent,
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Recording => "it cannot be run",
            Self::Finiteness => "it is not finite",
            Self::Symmetry => "it is not symmetric",
            Self::PositiveSemiDefiniteness => "it is not positive semi-definite",
            Self::Diagonal => "its diagonal disagrees with its full block",
            Self::DuplicatePoints => "it breaks down at duplicate, parallel or zero points",
            Self::Normalisation => "its density is not normalised",
            Self::Moments => "its draws have the wrong mean",
            Self::Consistency => "it is inconsistent",
            Self::Gradients => "its gradient is wrong",
            Self::Serde => "it does not survive saving and loading",
            Self::Independence => "a row depends on its batch",
            Self::Conditional => "its data rows don't follow its conditional",
            Self::Ascent => "it does not climb as it should",
        })
    }
}

/// The first property that a component failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{property}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// Which property.
    pub property: Property,
    /// What was found.
    pub detail: String,
}

impl From<crate::Error> for Violation {
    fn from(error: crate::Error) -> Self {
        Self { property: Property::Recording, detail: error.to_string() }
    }
}

impl From<dkp_tensor::Error> for Violation {
    fn from(error: dkp_tensor::Error) -> Self {
        crate::Error::from(error).into()
    }
}

type Checked<T = ()> = Result<T, Violation>;

/// A violation of `property`, unless it `holds`.
pub fn ensure(holds: bool, property: Property, detail: impl fmt::Display) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { property, detail: detail.to_string() }) }
}

fn ensure_finite<'a>(matrices: impl IntoIterator<Item = &'a ndarray::Array2<f64>>, what: &str) -> Checked {
    let holds = matrices.into_iter().flatten().all(|x| x.is_finite());
    ensure(holds, Property::Finiteness, format_args!("{what} is NaN or infinite"))
}

/// The component after a trip through JSON.
pub fn reloaded<T: serde::Serialize + ?Sized>(component: &T) -> Result<Box<T>, Violation>
where
    Box<T>: serde::de::DeserializeOwned,
{
    serde_json::to_string(component)
        .and_then(|text| serde_json::from_str(&text))
        .map_err(|cause| Violation { property: Property::Serde, detail: cause.to_string() })
}
