//! Priors and approximate posteriors over the inducing block of a Gram matrix.
//!
//! All densities on P×P matrices of rank m are taken against one base measure: Lebesgue measure on the lower triangle
//! of the first m columns, times |G_m|^((m − P − 1)/2), with G_m the leading m×m block. That factor is in every such
//! density and cancels in log p − log q, so the ill-conditioned determinant is never needed.

use crate::{Conditional, Context, Gram, Var};
use dyn_clone::DynClone;
use std::fmt::{self, Debug};

/// A prior over a layer's Gram matrix G, centred on the kernel matrix K.
#[typetag::serde(tag = "type")]
pub trait LayerPrior: Debug + DynClone + Send + Sync {
    /// Describes the prior over G_ii, given K_ii and its Cholesky factor.
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre;

    /// log p(G_ii), against the base measure of the support; for a point estimate, minus its penalty.
    fn score(&self, centre: &Centre, draw: &Draw, cx: &Context) -> Var;

    /// A draw of G_ii from the prior. Its log density need not be given.
    fn draw(&self, centre: &Centre, cx: &Context) -> Draw;

    /// The whole Gram matrix, with the data rows drawn from the prior given G_ii.
    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram;

    /// Says which posteriors would work, for the error about one that doesn't.
    fn remedy(&self) -> &str {
        "use a posterior with the prior's support"
    }
}

/// An approximate posterior over G_ii. It pairs with any prior of the same [`Support`].
#[typetag::serde(tag = "type")]
pub trait ApproxPosterior: Debug + DynClone + Send + Sync {
    /// A reparameterised draw of G_ii with its log density, or a point estimate.
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw;
}

crate::boxed_component!(LayerPrior);
crate::boxed_component!(ApproxPosterior);

/// The set of matrices on which a prior or posterior lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Support {
    /// A density on positive semi-definite matrices of this rank.
    Rank(usize),
    /// A single positive definite matrix, with no density.
    Point,
}

impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rank(rank) => write!(f, "a density on Gram matrices of rank {rank}"),
            Self::Point => f.write_str("a point estimate"),
        }
    }
}

/// What a posterior may know of its prior.
#[derive(Clone, Copy, Debug)]
pub struct Centre {
    mean: Var,
    factor: Var,
    support: Support,
    dof: Var,
    concentration: Var,
}

impl Centre {
    /// A prior with E\[G\] = `mean` = `factor` `factor`ᵀ, and `dof` degrees of freedom, which are also its concentration.
    pub fn new(mean: Var, factor: Var, support: Support, dof: impl Into<Var>) -> Self {
        let dof = dof.into();
        Self { mean, factor, support, dof, concentration: dof }
    }

    /// Sets a concentration that differs from the degrees of freedom.
    pub fn with_concentration(self, concentration: Var) -> Self {
        Self { concentration, ..self }
    }

    /// E\[G_ii\] = K_ii.
    pub fn mean(&self) -> Var {
        self.mean
    }

    /// The Cholesky factor of the mean.
    pub fn factor(&self) -> Var {
        self.factor
    }

    /// Where the prior lives.
    pub fn support(&self) -> Support {
        self.support
    }

    /// The number of inducing points, P.
    pub fn size(&self) -> usize {
        self.mean.rows()
    }

    /// The number of columns that a draw's factor must have.
    pub fn rank(&self) -> usize {
        match self.support {
            Support::Rank(rank) => rank,
            Support::Point => self.size(),
        }
    }

    /// The degrees of freedom: ν for a Wishart prior, whose scale is K / ν, and δ + P + 1 for an inverse Wishart.
    pub fn dof(&self) -> Var {
        self.dof
    }

    /// How tightly G gathers round K: ν for a Wishart prior, and δ for an inverse Wishart, whose scale is δ K.
    pub fn concentration(&self) -> Var {
        self.concentration
    }
}

/// G_ii = F Fᵀ, kept as its P×m factor F.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    factor: Var,
    log_density: Option<Var>,
    log_det: Option<Var>,
    inverse: Option<Var>,
}

impl Draw {
    /// A point estimate, or a draw from a prior.
    pub fn new(factor: Var) -> Self {
        Self { factor, log_density: None, log_det: None, inverse: None }
    }

    /// Gives log q(G), against the base measure of its rank m: Lebesgue measure on the free entries of G, times
    /// |G_m|^((m − P − 1)/2). For m = P, that is the usual log density plus ½ log|G|.
    pub fn with_log_density(self, log_density: Var) -> Self {
        Self { log_density: Some(log_density), ..self }
    }

    /// Gives log|G| for a square factor, which saves a factorisation where the prior needs it.
    pub fn with_log_det(self, log_det: Var) -> Self {
        Self { log_det: Some(log_det), ..self }
    }

    /// Gives F⁻¹ for a square factor, which saves a factorisation where the prior needs it.
    pub fn with_inverse(self, inverse: Var) -> Self {
        Self { inverse: Some(inverse), ..self }
    }

    /// F.
    pub fn factor(&self) -> Var {
        self.factor
    }

    /// log q(G), unless this is a point estimate.
    pub fn log_density(&self) -> Option<Var> {
        self.log_density
    }

    /// Where a posterior that made this draw lives.
    pub fn support(&self) -> Support {
        self.log_density.map_or(Support::Point, |_| Support::Rank(self.factor.cols()))
    }

    /// log|G|, for a square factor.
    pub fn log_det(&self) -> Var {
        self.log_det.unwrap_or_else(|| 2.0 * self.cholesky().ln_det_triangular())
    }

    /// A matrix W with Wᵀ W = G⁻¹, for a square factor.
    pub fn inverse_root(&self) -> Var {
        self.inverse.unwrap_or_else(|| self.cholesky().inverse_lower())
    }

    fn cholesky(&self) -> Var {
        self.factor.dot(self.factor.t()).cholesky()
    }
}
