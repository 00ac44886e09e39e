//! Gaussian observations of the latent functions at a block's rows, and the posterior that they give.

use crate::{Context, Gram, Latent, Var};

/// A variance is a difference, which rounding can take below zero.
pub(super) const SMALLEST_VARIANCE: f64 = 1e-16;

/// w = r f + ε, with ε standard normal, for each of B training rows and C functions. A row with r = 0 says nothing.
#[derive(Clone, Copy, Debug)]
pub struct Observations {
    /// r, the root of the precision.
    pub roots: Var,
    /// w.
    pub whitened: Var,
    /// If the noise is truly Gaussian, its variance for a row of weight one.
    pub noise: Option<Var>,
    /// How much each row counts, unless each counts once.
    pub counts: Option<Counts>,
}

/// How much each row counts, for each function. The precisions of the [`Observations`] already hold it.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The relative weight times the repeats.
    pub totals: Var,
    /// The relative weight alone, unless that is one in every row.
    pub relative: Option<Var>,
}

/// What a prior makes of some [`Observations`], at their own rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// ln ∫ p(f) exp(−½ |w − r f|²) df; or under relative weights, the weighted sum of that integral's terms.
    pub log_evidence: Var,
    /// The posterior. It passes no gradient.
    pub marginals: Latent,
    /// The posterior at each row without that row's own observation. It passes no gradient.
    pub cavities: Latent,
    /// The same as the read-out would predict it, if it has parameters of its own that are to be fitted to that.
    pub left_out: Option<Latent>,
}

impl Explanation {
    /// From the objective of the rows, and each row's prediction from the others. That and its own observation give its marginal.
    pub fn new(log_evidence: Var, cavities: &Latent, observations: &Observations) -> Self {
        let Observations { roots, whitened, .. } = *observations;
        let (mean, variance) = (cavities.mean(), cavities.variance());
        let narrowing = 1.0 + roots.square() * variance;
        let marginals = constant((mean + variance * roots * whitened) / narrowing, variance / narrowing);
        Self { log_evidence, marginals, cavities: constant(mean, variance), left_out: None }
    }

    /// That of these functions, and then of those of `right`.
    #[must_use]
    pub fn beside(&self, right: &Self) -> Self {
        Self {
            log_evidence: self.log_evidence + right.log_evidence,
            marginals: self.marginals.beside(&right.marginals),
            cavities: self.cavities.beside(&right.cavities),
            left_out: None,
        }
    }
}

fn constant(mean: Var, variance: Var) -> Latent {
    Latent::new(mean.detach(), variance.detach())
}

/// One function with the prior N(0, K), given its observations.
///
/// Everything goes through M = I + r K r, whose eigenvalues are at least one however precise or absent an observation is.
#[derive(Clone, Copy, Debug)]
pub struct Solution {
    kernel: Gram,
    observations: Observations,
    scaled: Var,
    factor: Var,
}

impl Observations {
    /// Those of one function.
    #[must_use]
    pub fn of_function(&self, function: usize) -> Self {
        let own = |all: Var| all.columns(function..function + 1);
        let counts = self.counts.map(|all| Counts { totals: own(all.totals), relative: all.relative.map(own) });
        Self { roots: own(self.roots), whitened: own(self.whitened), noise: self.noise.map(own), counts }
    }

    /// The variance of the noise in a row of weight one, which is taken as one if the noise is not truly Gaussian.
    pub fn noise_variance(&self) -> Var {
        self.noise.unwrap_or(Var::full(self.roots.shape(), 1.0))
    }

    /// How much each row counts. It is zero for one with no observation.
    pub fn totals(&self) -> Var {
        self.counts.map_or(self.roots.detach().select(1.0, 0.0), |counts| counts.totals)
    }

    /// The exact posterior of one function, whose prior covariance is `kernel`.
    pub fn solve(&self, kernel: &Gram, function: usize, cx: &Context) -> Solution {
        let observations = self.of_function(function);
        let scaled = kernel.ii() * observations.roots * observations.roots.t() + Var::identity(kernel.size());
        // In training, the evidence has a gradient that is cheaper than the factorisation's.
        let is_learning = cx.is_training() && cx.conditions_on_rows();
        let factor = if is_learning { scaled.detach() } else { scaled }.cholesky();
        Solution { kernel: *kernel, observations, scaled, factor }
    }
}

impl Solution {
    /// The function's own observations.
    pub fn observations(&self) -> Observations {
        self.observations
    }

    /// M⁻¹.
    pub fn inverse(&self) -> Var {
        let root = self.factor.inverse_lower();
        root.t().dot(root)
    }

    /// The diagonal of M⁻¹: the share of each row's variance that its own observation leaves.
    pub fn leftover(&self) -> Var {
        self.factor.inverse_lower().square().column_sums().t()
    }

    /// M⁻¹ w.
    pub fn pull(&self) -> Var {
        self.factor.solve_lower_transposed(self.factor.solve_lower(self.observations.whitened))
    }

    /// The Gaussians at the data rows, or a draw from them if rows are drawn jointly.
    pub fn latent(&self, cx: &Context) -> Latent {
        let (mean, variance) = self.moments();
        let latent = Latent::new(mean, variance);
        self.covariance().map_or(latent, |covariance| latent.with_covariance(covariance, cx))
    }

    /// The covariance between the data rows, if they are taken together.
    pub(super) fn covariance(&self) -> Option<Var> {
        self.kernel.joint().map(|prior| prior - self.explained().dot(self.explained().t()))
    }

    /// The posterior at each observed row without its own observation, if the prior there has the mean `centre`.
    pub(super) fn left_out_around(&self, centre: Var) -> Latent {
        let Observations { roots, whitened, .. } = self.observations;
        let (leftover, units) = (self.leftover(), 1.0 / roots.select(roots, 1.0));
        let pull = self.factor.solve_lower_transposed(self.factor.solve_lower(whitened - roots * centre));
        Latent::new((whitened - pull / leftover) * units, (1.0 / leftover - 1.0).max(0.0) * units.square())
    }

    /// The mean and the variance at the data rows.
    pub fn moments(&self) -> (Var, Var) {
        let mean = self.kernel.ti().dot(self.pull() * self.observations.roots);
        (mean, (self.kernel.tt() - self.explained().square().row_sums()).max(SMALLEST_VARIANCE))
    }

    /// The evidence, and the posterior at the observed rows with and without each one's own observation.
    pub fn explanation(&self) -> Explanation {
        let Observations { roots, whitened, .. } = self.observations;
        let (pull, leftover) = (self.pull().detach(), self.leftover().detach());
        let value = -0.5 * (whitened * pull).sum() - self.factor.ln_det_triangular();
        // The gradient of the value is ½ (M⁻¹ w wᵀ M⁻¹ − M⁻¹) in M, and −M⁻¹ w in w.
        let slopes = ((pull * pull.t() - self.inverse()) * 0.5).detach();
        let with_those_slopes = (slopes * self.scaled).sum() - (pull * whitened).sum();
        let log_evidence = match self.observations.counts.and_then(|counts| counts.relative) {
            Some(relative) => self.weighted_log_evidence(relative),
            None => value.detach() + (with_those_slopes - with_those_slopes.detach()),
        };

        let weights = pull * roots;
        let mean = self.kernel.ii().dot(weights);
        let variance = ((1.0 - leftover) / roots.select(roots.square(), 1.0)).max(SMALLEST_VARIANCE);
        let cavity_variance = variance / leftover;
        Explanation {
            log_evidence,
            marginals: constant(mean, variance),
            cavities: constant(mean - cavity_variance * weights, cavity_variance),
            left_out: None,
        }
    }

    /// Σᵢ aᵢ ln p(yᵢ | the rows before it), for the relative weights a. With weights of one it is the evidence.
    ///
    /// The earlier rows are conditioned on under their weights, but row i is predicted as a single observation. In the
    /// evidence itself a weight above one would be copies with no noise between them, which a kernel that passes through
    /// every row explains best, and then no weight moves the mean.
    fn weighted_log_evidence(&self, relative: Var) -> Var {
        // Lᵢᵢ² = 1 + rᵢ² vᵢ, where vᵢ is the variance of fᵢ given the rows before it.
        let factor = self.scaled.cholesky();
        let errors = factor.solve_lower(self.observations.whitened) * factor.diagonal();
        let spread = 1.0 + (factor.diagonal().square() - 1.0).max(0.0) / relative.select(relative, 1.0);
        -0.5 * (errors.square() / spread + relative * spread.ln()).sum()
    }

    /// r M⁻¹ r K_it: a column for each data row, with the weight in its mean of each target w / r.
    pub(super) fn weights(&self) -> Var {
        self.factor.solve_lower_transposed(self.explained().t()) * self.observations.roots
    }

    /// K_ti r chol(M)⁻ᵀ, whose Gram matrix is what the observations take from the prior covariance.
    pub(super) fn explained(&self) -> Var {
        self.factor.solve_lower_rows(self.kernel.ti() * self.observations.roots.t())
    }
}
