//! What is added to a diagonal when a Cholesky factorisation fails, and the count of how often that happened.

/// The shares of the mean diagonal that are added to the diagonal, in turn, until a factorisation succeeds.
pub(crate) const SHARES: [f64; 10] = [0.0, 1e-10, 1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2];

/// What `share` adds to each entry of a diagonal with this mean.
pub(crate) fn amount(share: f64, mean_diagonal: f64) -> f64 {
    // An all-zero matrix is positive semi-definite too, and has no scale of its own.
    let scale = if mean_diagonal == 0.0 { 1e-10 } else { mean_diagonal };
    share * scale
}

/// How often Cholesky factorisations needed more on their diagonals than the program gave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Jitter {
    /// The factorisations that succeeded, with extra jitter or without.
    pub factorisations: u64,
    /// Those of them that needed extra jitter.
    pub jittered: u64,
    /// The most that one needed, as a share of its mean diagonal.
    pub largest: f64,
}

impl Jitter {
    /// One factorisation, which succeeded with this share.
    pub(crate) fn of_one(share: f64) -> Self {
        Self { factorisations: 1, jittered: u64::from(share > 0.0), largest: share }
    }
}

impl std::ops::AddAssign for Jitter {
    fn add_assign(&mut self, other: Self) {
        self.factorisations = self.factorisations.saturating_add(other.factorisations);
        self.jittered = self.jittered.saturating_add(other.jittered);
        self.largest = self.largest.max(other.largest);
    }
}
