//! Checks that a component is what its trait says it is. Each is one call, deterministic, and takes under a second.
//!
//! | Call | Checks |
//! |---|---|
//! | [`check_kernel`] | symmetry, positive semi-definiteness, the diagonal against the full block, duplicate points, gradients, serde |
//! | [`check_pair`] | the pairing, the normalisation of both densities, the prior's moments, a draw's shortcuts, gradients, serde |
//! | [`check_likelihood`] | normalisation, the outcome against the density, expectations against sampling, gradients, serde |
//!
//! Monte Carlo checks allow five standard errors, plus the stated bias of their method.

mod kernel;
mod likelihood;
mod normalisation;
mod pair;
mod probe;

pub use kernel::check_kernel;
pub use likelihood::check_likelihood;
pub use pair::check_pair;
pub use probe::evaluate;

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

fn ensure(holds: bool, property: Property, detail: impl fmt::Display) -> Checked {
    if holds { Ok(()) } else { Err(Violation { property, detail: detail.to_string() }) }
}

/// The component after a trip through JSON.
fn reloaded<T: serde::Serialize + ?Sized>(component: &T) -> Checked<Box<T>>
where
    Box<T>: serde::de::DeserializeOwned,
{
    serde_json::to_string(component)
        .and_then(|text| serde_json::from_str(&text))
        .map_err(|cause| Violation { property: Property::Serde, detail: cause.to_string() })
}
