//! What can go wrong in recording and running a program.

/// The result of recording or running a program.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with the [label](crate::labelled) under which the op at fault was recorded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An op was given operands that don't fit. Found while recording, before any arithmetic.
    #[error("{}{message}", prefix(place))]
    #[non_exhaustive]
    Invalid {
        /// The label in force.
        place: String,
        /// What didn't fit.
        message: String,
    },
    /// A Cholesky factorisation failed at every level of jitter.
    #[error("{}a {size}×{size} matrix {}", prefix(place), if *finite { INDEFINITE } else { NOT_FINITE })]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The label in force.
        place: String,
        /// The matrix's side.
        size: usize,
        /// Whether all its entries were finite.
        finite: bool,
    },
    /// A [required](crate::Var::require_finite) value or a state's new value held NaN or infinity.
    #[error("{what} is not finite")]
    #[non_exhaustive]
    NotFinite {
        /// The requirement's own words, or "the new value of `name`".
        what: String,
    },
    /// The program's buffers could not be allocated.
    #[error("the computation needs {:.1} GB of memory, which is not available; use smaller sizes", *bytes as f64 / 1e9)]
    #[non_exhaustive]
    OutOfMemory {
        /// The size asked for.
        bytes: usize,
    },
    /// The device is missing or too small, or has failed.
    #[error("{0}")]
    Device(String),
    /// The executor was asked for something that its program or this machine doesn't have.
    #[error("{0}")]
    Unavailable(String),
}

const INDEFINITE: &str =
    "is not positive definite, even with added jitter; check that the kernel is positive semi-definite";
const NOT_FINITE: &str = "to be factorised holds NaN or infinity; lower the learning rate or rescale the inputs";

fn prefix(place: &str) -> String {
    if place.is_empty() { String::new() } else { format!("{place}: ") }
}
