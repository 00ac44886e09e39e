//! From the last kernel matrix to the latent function.

use crate::engine::{Mode, Observations, Solver};
use crate::{Conditional, Context, Gram, Var};
use dyn_clone::DynClone;
use std::fmt::Debug;
use std::ops::Range;

/// The posterior over the output functions' inducing values.
#[typetag::serde(tag = "type")]
pub trait Readout: Debug + DynClone + Send + Sync {
    /// The latent functions at the rows, usually from [`Conditional::latent`]. The KL goes to [`Context::penalise`].
    fn forward(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent;

    /// The latent functions under their prior, which by default gives each the output kernel.
    fn prior(&self, kernel: &Conditional, task: &Task, cx: &Context) -> Latent {
        kernel.prior_latent(task, cx)
    }

    /// Whether it multiplies the functions by something, so that the output kernel's variance is not theirs.
    fn rescales(&self) -> bool {
        false
    }

    /// Its solver, if it conditions on the training rows themselves in place of a learned posterior.
    fn solver(&self) -> Option<&dyn Solver> {
        None
    }
}

crate::boxed_component!(Readout);

/// What the likelihood asks of a [`Readout`].
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub(crate) gram: Gram,
    pub(crate) start: Var,
    pub(crate) noise_variance: Option<Var>,
    /// The number of leading functions that each belong to a target of their own.
    pub(crate) separate_functions: usize,
    /// The place of its first function among all the likelihood's.
    pub(crate) first_function: usize,
    pub(crate) observations: Option<Observations>,
}

impl Task {
    /// The number of latent functions, C.
    pub fn width(&self) -> usize {
        self.start.cols()
    }

    /// P×C values that suit the targets of the rows on which the inducing points start. For starts only.
    pub fn start(&self) -> Var {
        self.start
    }

    /// The Gram matrix to which the output kernel was applied, for a read-out that has a kernel of its own.
    pub fn gram(&self) -> &Gram {
        &self.gram
    }

    /// The task of some of the functions, on the first `inducing` points.
    pub fn part(&self, functions: Range<usize>, inducing: usize) -> Self {
        let (gram, start) = (self.gram.leading(inducing), self.start.block(0..inducing, functions.clone()));
        let separate_functions = self.separate_functions.saturating_sub(functions.start);
        let first_function = self.first_function + functions.start;
        let noise_variance = self.noise_variance.map(|noise| noise.columns(functions));
        Self { gram, start, noise_variance, separate_functions, first_function, observations: None }
    }

    /// The functions in runs that may share a covariance, since their targets are known in the same training rows. Each
    /// run comes with the number of its group, which other runs may be in too. With no gaps there is one, in group 0.
    pub fn groups(&self, cx: &Context) -> Vec<(Range<usize>, usize)> {
        let group = |function: usize| cx.signature().group_of(self.target_of(function, cx));
        let functions = Vec::from_iter(0..self.width());
        let runs = functions.chunk_by(|&left, &right| group(left) == group(right));
        runs.map(|run| (run[0]..run[0] + run.len(), group(run[0]))).collect()
    }

    /// The scope for the parameters of one of those [groups](Self::groups), where a refit looks for them. Those of group 0
    /// have none of their own.
    pub fn group_scope(group: usize) -> Option<String> {
        (group > 0).then(|| format!("group.{group}"))
    }

    /// Whether a function's target is missing in many of the rows that have another. A point estimate of its own, which the
    /// rest of the rows fix, would be extrapolated to those with no doubt.
    pub fn is_patchy(&self, function: usize, cx: &Context) -> bool {
        cx.signature().patchy_targets.contains(&self.target_of(function, cx))
    }

    /// The functions go through the targets in turn.
    fn target_of(&self, function: usize, cx: &Context) -> usize {
        (self.first_function + function) % cx.signature().targets().max(1)
    }

    /// Whether each function belongs to a different target. Their marginals are then all that the likelihood needs, even if
    /// they are correlated.
    pub fn is_separable(&self) -> bool {
        self.width() <= self.separate_functions
    }

    /// The noise variance of each function (1×C), if the likelihood is Gaussian with the same noise in every row.
    pub fn noise_variance(&self) -> Option<Var> {
        self.noise_variance
    }

    /// What is known of the functions at the inducing points, if those are a block of training rows. They are when the
    /// output's own read-out has a [`Solver`].
    pub fn observations(&self) -> Option<Observations> {
        self.observations
    }

    /// Whether the functions are those of classes, which no scale of their own should tell apart.
    pub fn is_symmetric(&self, cx: &Context) -> bool {
        self.separate_functions < cx.signature().targets()
    }
}

/// Independent Gaussians over C functions at R rows, given one draw of the layers below.
#[derive(Clone, Copy, Debug)]
pub struct Latent {
    mean: Var,
    variance: Var,
    /// Where the mean is a draw, its antithetic partner, which is as valid a draw.
    pub(crate) mirrored: Option<Var>,
    /// The R×R covariance of each function, side by side, if that was asked for.
    pub(crate) covariances: Option<Var>,
    evidence: Evidence,
}

/// Whether a [`Latent`] comes with the exact log p(Y).
#[derive(Clone, Copy, Debug)]
enum Evidence {
    /// It does not, and its read-out has charged a KL.
    Absent,
    Exact(Var),
    /// It did, but the functions have been changed since. There is then neither an evidence nor a KL to train on.
    Lost,
}

impl Evidence {
    fn after_change(self) -> Self {
        if matches!(self, Self::Absent) { Self::Absent } else { Self::Lost }
    }

    /// That of two sets of independent functions together.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Absent, Self::Absent) => Self::Absent,
            (Self::Exact(own), Self::Exact(other)) => Self::Exact(own + other),
            _ => Self::Lost,
        }
    }
}

impl Latent {
    /// `mean` is R×C, and `variance` anything that stretches to that.
    ///
    /// This says nothing of how the rows covary, which joint draws need; see [`with_covariance`](Self::with_covariance).
    /// [`Conditional::latent`] sees to that by itself.
    pub fn new(mean: Var, variance: Var) -> Self {
        let variance = variance.broadcast(mean.shape());
        Self { mean, variance, mirrored: None, covariances: None, evidence: Evidence::Absent }
    }

    /// Gives each function this R×R covariance, where the kernel has a [joint block](Gram::joint). In [`Mode::Joint`] the
    /// result is a draw, with no variance.
    pub fn with_covariance(self, covariance: Var, cx: &Context) -> Self {
        if cx.mode() == Mode::Joint {
            let scatter = cx.scatter(covariance, self.mean.shape());
            return Self { evidence: self.evidence, ..Self::new(self.mean + scatter, Var::scalar(0.0)) };
        }
        Self { covariances: std::iter::repeat_n(covariance, self.mean.cols()).reduce(Var::beside), ..self }
    }

    /// Gives the exact log p(Y) of all training rows, which then replaces the expected log-likelihood of the batch.
    pub fn with_log_evidence(self, log_evidence: Var) -> Self {
        Self { evidence: Evidence::Exact(log_evidence), ..self }
    }

    /// The means, R×C.
    pub fn mean(&self) -> Var {
        self.mean
    }

    /// The variances, R×C.
    pub fn variance(&self) -> Var {
        self.variance
    }

    /// The covariance of one function between the rows, if that was asked for and the read-out has kept it.
    pub fn covariance(&self, function: usize) -> Option<Var> {
        let rows = self.mean.rows();
        self.covariances.map(|all| all.columns(function * rows..(function + 1) * rows))
    }

    /// The exact log p(Y), if the read-out has it.
    pub fn log_evidence(&self) -> Option<Var> {
        match self.evidence {
            Evidence::Exact(log_evidence) => Some(log_evidence),
            Evidence::Absent | Evidence::Lost => None,
        }
    }

    /// Whether these functions were exact and have been changed since, so that they cannot be trained.
    pub fn has_lost_evidence(&self) -> bool {
        matches!(self.evidence, Evidence::Lost)
    }

    /// The distribution of `offset` + `scale` f.
    ///
    /// An exact log evidence does not hold for it. Training refuses the result unless it is given
    /// [a new one](Self::with_log_evidence).
    pub fn rescaled(&self, scale: Var, offset: Var) -> Self {
        let mirrored = self.mirrored.map(|mean| mean * scale + offset);
        let scaled = |function: usize| {
            let own = scale.broadcast(self.mean.shape()).columns(function..function + 1);
            Some(self.covariance(function)? * own * own.t())
        };
        let covariances = (0..self.mean.cols()).map_while(scaled).reduce(Var::beside);
        let marginals = Self::new(self.mean * scale + offset, self.variance * scale.square());
        Self { mirrored, covariances, evidence: self.evidence.after_change(), ..marginals }
    }

    /// The Gaussians with these moments and the same correlations between rows, to stand for a function of f.
    pub fn with_moments(&self, mean: Var, variance: Var) -> Self {
        let scale = ((variance + f64::MIN_POSITIVE) / (self.variance + f64::MIN_POSITIVE)).sqrt();
        Self { covariances: self.rescaled(scale, Var::scalar(0.0)).covariances, ..Self::new(mean, variance) }
    }

    /// The distribution of `shift` + f + a + u `shared`, where a is independent in each row with the variance `own`, and u is
    /// one standard normal for all rows.
    pub fn plus(&self, shift: Var, own: Var, shared: Var) -> Self {
        let [own, shared] = [own, shared].map(|term| term.broadcast(self.mean.shape()));
        let widened = |function: usize| {
            let [own, shared] = [own, shared].map(|term| term.columns(function..function + 1));
            let covariance = self.covariance(function)?;
            Some(covariance + own.on_diagonal(covariance.shape()) + shared * shared.t())
        };
        let covariances = (0..self.mean.cols()).map_while(widened).reduce(Var::beside);
        Self { variance: self.variance + own + shared.square(), covariances, ..self.with_mean_added(shift) }
    }

    /// The distribution of m + f, for a read-out that has had m taken from its targets, so that its evidence still holds.
    pub(crate) fn with_mean_added(&self, mean: Var) -> Self {
        Self { mean: self.mean + mean, mirrored: self.mirrored.map(|mirrored| mirrored + mean), ..*self }
    }

    /// These functions, then those of `right`. Exact log evidences add up; training refuses one beside a bound.
    pub fn beside(&self, right: &Self) -> Self {
        let mirrored = self
            .mirrored
            .or(right.mirrored)
            .map(|_| self.mirrored.unwrap_or(self.mean).beside(right.mirrored.unwrap_or(right.mean)));
        let covariances = self.covariances.zip(right.covariances).map(|(own, other)| own.beside(other));
        let marginals = Self::new(self.mean.beside(right.mean), self.variance.beside(right.variance));
        Self { mirrored, covariances, evidence: self.evidence.and(right.evidence), ..marginals }
    }

    /// The distribution of some of the functions. An exact log evidence holds only for all of them.
    pub fn columns(&self, columns: Range<usize>) -> Self {
        if columns == (0..self.mean.cols()) {
            return *self;
        }
        let rows = self.mean.rows();
        let mirrored = self.mirrored.map(|mean| mean.columns(columns.clone()));
        let covariances = self.covariances.map(|all| all.columns(columns.start * rows..columns.end * rows));
        let marginals = Self::new(self.mean.columns(columns.clone()), self.variance.columns(columns));
        Self { mirrored, covariances, evidence: self.evidence.after_change(), ..marginals }
    }
}
