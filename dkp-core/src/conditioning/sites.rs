//! Turns any likelihood into Gaussian observations, and gives the objective of a block.
//!
//! Gaussian noise needs no approximation. Otherwise each row is stood in for by a site exp(η f − ½ λ f²), which natural
//! gradients fit (Khan and Lin, 2017), or expectation propagation (Minka, 2001) if the likelihood has a predictive
//! density. At their fixed point, the gradient of the sites' Gaussian evidence is that of the whole objective.

use super::block::Block;
use super::careful::Estimate;
use super::observations::{Explanation, Observations};
use crate::{Context, Latent, Model, TargetKind, Task, Var};
use dkp_tensor::Axis;
use std::f64::consts::TAU;

/// The share of the way to its new value that a site moves in one round.
const DAMPING: f64 = 0.85;
/// The same where the likelihood's curvature is not steady: for natural gradients, which then have safeguards too, and for
/// expectation propagation.
const CAREFUL_DAMPING: f64 = 0.7;
const CAREFUL_PROPAGATION: f64 = 0.5;
/// Added to λ, so that a site can pull on f where the likelihood has no curvature.
const LEAST_PRECISION: f64 = 1e-3;
/// The same in expectation propagation, where thousands of rows that are never in doubt must add up to next to nothing.
const LEAST_PROPAGATED: f64 = 1e-5;
/// The most of a cavity's variance that expectation propagation lets one row remove.
const MOST_REMOVED: f64 = 0.95;
/// Keeps one round's overshoot under an exponential link from becoming the next one's infinity.
const LARGEST_STEP: f64 = 20.0;

/// What training takes from a block.
#[derive(Clone, Copy, Debug)]
pub struct BlockFit {
    /// ln p(Y) of the block's rows, or what the sites make of it.
    pub log_evidence: Var,
    /// The sum of the rows' leave-one-out log densities, as a function of only those parameters that are fitted to it.
    pub left_out: Option<Var>,
    /// The next sites, laid out as [`Block::sites`], if the likelihood needs any.
    pub sites: Option<Var>,
    /// The mean square of how far the last round moved the rows' marginals, in their standard deviations.
    pub change: Var,
}

/// A block under a model's likelihood.
struct Problem<'a> {
    model: &'a Model,
    block: Block,
    /// The rows' offsets and the mean function, B×C.
    offsets: Var,
    cx: &'a Context,
}

/// What the likelihood makes of some sites.
struct Round {
    /// What is added to the sites' evidence to give the objective.
    correction: Var,
    /// The sites that it would have in their place.
    sites: Var,
}

/// Where the fitting of the sites stands after a round.
struct Stage {
    sites: Var,
    estimate: Estimate,
    objective: Var,
    /// The sites for the next round, which have not been tried.
    next: Var,
}

impl Model {
    /// The block that the engine gave, or an example.
    pub(crate) fn block(&self, cx: &Context) -> Block {
        cx.block.get().unwrap_or_else(|| Block::example(self.width(cx), cx))
    }

    /// What the read-out conditions on, if it conditions on rows.
    pub(crate) fn observations(&self, cx: &Context) -> Option<Observations> {
        self.conditioning().map(|_| self.observations_of(self.block(cx), cx))
    }

    pub(super) fn observations_of(&self, block: Block, cx: &Context) -> Observations {
        let problem = Problem::new(self, block, cx);
        problem.exact().unwrap_or_else(|| problem.of_sites(block.sites))
    }

    /// Records the objective of the context's block, after `rounds` of fitting its sites. The model must have been
    /// recorded under `cx` as far as its latent function.
    pub fn block_fit(&self, rounds: usize, cx: &Context) -> BlockFit {
        let problem = Problem::new(self, self.block(cx), cx);
        if let Some(observations) = problem.exact() {
            return problem.exact_fit(observations);
        }
        let is_steady = self.likelihood.has_steady_curvature();
        let mut stage = problem.round(problem.block.sites, None);
        let mut earlier = stage.estimate;
        // Untried sites can be far off unless the curvature is steady, so one more round then tries the last ones.
        for _ in 0..rounds + usize::from(!is_steady) {
            earlier = stage.estimate;
            stage = problem.round(stage.next, Some(&earlier));
        }
        BlockFit {
            log_evidence: stage.objective,
            left_out: None,
            sites: Some(if is_steady { stage.next } else { stage.sites }),
            change: problem.mean_over_rows(stage.estimate.change_from(&earlier)),
        }
    }

    /// Records the latent functions at each training row given all the others, if the read-out can say. The model must have been recorded
    /// under `cx` as far as its latent function, on a `batch` of those very rows.
    pub fn left_out(&self, batch: Var, cx: &Context) -> Option<Latent> {
        let of_solver = self.observations(cx).map(|observations| {
            let explanation = Problem::new(self, self.block(cx), cx).explain(observations);
            explanation.left_out.unwrap_or(explanation.cavities)
        });
        let (observed, shape) = (of_solver.or(cx.left_out.get())?, (batch.rows(), self.width(cx)));
        let latent = Latent::new(observed.mean().pad(shape, 0, 0), observed.variance().pad(shape, 0, 0));
        let mean = self.output.mean.as_ref().map_or(Var::scalar(0.0), |mean| cx.mean_at(&**mean, batch, shape.1));
        Some(cx.scope("output", |cx| self.calibrated(latent.with_mean_added(mean), cx)))
    }

    /// Records sites from which to begin, for rows with these encoded targets and weights.
    pub fn first_sites(&self, cx: &Context) -> Option<Var> {
        let problem = Problem::new(self, self.block(cx), cx);
        if problem.exact().is_some() {
            return None;
        }
        let precisions = problem.block.weights_of(self.width(cx)) * 0.5;
        Some(precisions.beside(precisions * self.likelihood.start(problem.block.targets)))
    }

    fn width(&self, cx: &Context) -> usize {
        self.likelihood.latent_width(cx.signature().targets()).clamp(1, crate::limits::WIDTH)
    }
}

impl<'a> Problem<'a> {
    fn new(model: &'a Model, block: Block, cx: &'a Context) -> Self {
        let width = model.width(cx);
        let mut offsets = block.offsets.unwrap_or(Var::full((block.inputs.rows(), width), 0.0));
        if let Some(function) = &model.output.mean {
            offsets += cx.mean_at(&**function, block.inputs, width);
        }
        Self { model, block, offsets, cx }
    }

    /// Records one of the likelihood's methods at the block's rows.
    fn likelihood<T>(&self, record: impl FnOnce(&Context) -> T) -> T {
        self.cx.at_block(&self.block, |cx| cx.scope("likelihood", |cx| cx.with_distinct_penalties(record)))
    }

    /// The observations, if the noise is Gaussian and no row is censored.
    fn exact(&self) -> Option<Observations> {
        if self.block.bounds.is_some() {
            return None;
        }
        let (values, noise) = self.likelihood(|cx| self.model.likelihood.as_gaussian(self.block.targets, cx))?;
        let noise = noise.broadcast(values.shape());
        let roots = self.block.weights_of(values.cols()).sqrt().detach() / noise.sqrt();
        let whitened = roots * (values - self.offsets.columns(0..values.cols()));
        Some(Observations { roots, whitened, noise: Some(noise), counts: self.block.counts(values.cols()) })
    }

    fn of_sites(&self, sites: Var) -> Observations {
        let width = self.offsets.cols();
        let roots = sites.columns(0..width).sqrt().detach();
        let whitened = sites.columns(width..2 * width) / roots.select(roots, 1.0) - roots * self.offsets;
        Observations { roots, whitened, noise: None, counts: self.block.counts(width) }
    }

    fn explain(&self, observations: Observations) -> Explanation {
        let Some((solver, (kernel, task))) = self.model.output.readout.solver().zip(self.cx.last_task.get()) else {
            let placeholder = Var::invalid("a block is fitted only after a read-out with a solver has been recorded");
            return Explanation::new(placeholder, &Latent::new(placeholder, placeholder), &observations);
        };
        let task = Task { observations: Some(observations), ..task };
        self.cx.at("output.readout", |cx| solver.explain(&kernel, &observations, &task, cx))
    }

    fn exact_fit(&self, observations: Observations) -> BlockFit {
        let explanation = self.explain(observations);
        let weights = self.block.weights_of(observations.roots.cols());
        let normaliser = observations.noise.map_or(Var::scalar(0.0), |noise| (weights * (noise * TAU).ln()).sum());
        let left_out = explanation.left_out.and_then(|latent| {
            let latent = latent.with_mean_added(self.offsets.detach());
            let densities = self.likelihood(|cx| self.model.likelihood.log_predictive(&latent, self.block.targets, cx));
            Some(self.weighed(densities?))
        });
        let log_evidence = explanation.log_evidence - 0.5 * normaliser;
        BlockFit { log_evidence, left_out, sites: None, change: Var::scalar(0.0) }
    }

    /// Tries `sites`, which the round that ended at `earlier` proposed.
    fn round(&self, sites: Var, earlier: Option<&Estimate>) -> Stage {
        let observations = self.of_sites(sites);
        let explanation = self.explain(observations);
        let is_steady = self.model.likelihood.has_steady_curvature();
        let (round, damping) = match self.propagate(&observations, &explanation.cavities) {
            Some(round) => (round, if is_steady { DAMPING } else { CAREFUL_PROPAGATION }),
            None if is_steady => (self.ascend(&observations, &explanation.marginals), DAMPING),
            None => return self.careful_round(sites, observations, explanation, earlier),
        };
        let estimate = Estimate::new(&observations, explanation.marginals);
        let next = (sites + (round.sites - sites) * damping).detach();
        Stage { sites, estimate, objective: explanation.log_evidence + round.correction, next }
    }

    /// A round of natural gradients that first corrects the length of the step before.
    fn careful_round(
        &self,
        mut sites: Var,
        mut observations: Observations,
        mut explanation: Explanation,
        earlier: Option<&Estimate>,
    ) -> Stage {
        let width = self.offsets.cols();
        if let Some(earlier) = earlier {
            let expected = |marginals: &Latent| self.weighed(self.expected_log_density(&self.offset(marginals)));
            let shift =
                Estimate::new(&observations, explanation.marginals).line_search(earlier, &observations, expected);
            sites += (shift * observations.roots).pad(sites.shape(), 0, width);
            observations.whitened += shift;
            explanation = self.explain(observations);
        }
        let estimate = Estimate::new(&observations, explanation.marginals);
        let mut round = self.ascend(&observations, &explanation.marginals);
        // Any other kind of target may have a link that `start` knows nothing of.
        if self.model.likelihood.targets() == TargetKind::Real {
            let suits = self.model.likelihood.start(self.block.targets);
            round.sites = self.is_known(2 * width) * estimate.rescued(round.sites, suits);
        }
        let damping = estimate.safe_damping(CAREFUL_DAMPING, (round.sites - sites).columns(0..width));
        let next = (sites + (round.sites - sites) * damping.beside(damping)).detach();
        Stage { sites, estimate, objective: explanation.log_evidence + round.correction, next }
    }

    /// Natural gradients: λ = −2 ∂E/∂v and η = ∂E/∂m + λ m, for the expected log density E under the marginal N(m, v).
    fn ascend(&self, observations: &Observations, marginals: &Latent) -> Round {
        let latent = self.offset(marginals);
        let expected = self.weighed(self.expected_log_density(&latent));
        let [in_mean, in_variance] = slopes(expected, &latent);
        // Where the density is not log-concave the curvature has the wrong sign, but still the right size.
        let precisions = (in_variance * 2.0).abs().max(in_mean.abs() / LARGEST_STEP) + self.least_precisions();

        let Observations { roots, whitened, .. } = *observations;
        let misfit = (whitened - roots * marginals.mean()).square() + roots.square() * marginals.variance();
        Round {
            correction: expected + (0.5 * misfit.sum()).detach(),
            sites: precisions.beside(in_mean + precisions * latent.mean()),
        }
    }

    /// Expectation propagation: the site that gives the cavity N(m, v) the moments that the likelihood would.
    fn propagate(&self, observations: &Observations, cavities: &Latent) -> Option<Round> {
        if self.block.bounds.is_some() {
            return None;
        }
        // A row of weight w stands for w copies, and the cavity of one still holds the sites of the others.
        let Observations { roots, whitened, .. } = *observations;
        let weights = self.block.weights_of(roots.cols());
        let copies = weights.max(1.0);
        let kept = (1.0 - 1.0 / copies) * roots * cavities.variance();
        let narrowing = 1.0 + kept * roots;
        let cavities = &Latent::new((cavities.mean() + kept * whitened) / narrowing, cavities.variance() / narrowing);

        let latent = self.offset(cavities);
        let densities = self.likelihood(|cx| self.model.likelihood.log_predictive(&latent, self.block.targets, cx))?;
        let [in_mean, in_variance] = slopes(densities.sum(), &latent);
        let (mean, variance) = (latent.mean(), latent.variance());
        let curvature = (in_mean.square() - in_variance * 2.0).max(0.0).min(MOST_REMOVED / variance);
        let precisions = curvature / (1.0 - variance * curvature) + LEAST_PROPAGATED;
        let shifts = in_mean * (1.0 + precisions * variance) + precisions * mean;

        let spread = 1.0 + roots.square() * variance / copies;
        let misfit = (whitened - roots * cavities.mean()).square() / spread + copies * spread.ln();
        Some(Round {
            correction: self.weighed(densities) + (0.5 * misfit.sum()).detach(),
            sites: (precisions * weights).beside(shifts * weights),
        })
    }

    fn expected_log_density(&self, latent: &Latent) -> Var {
        let Block { targets, bounds, has_intervals, .. } = self.block;
        self.cx.at_block(&self.block, |cx| {
            let fit = self.model.row_fit(latent, targets, cx);
            let Some(bounds) = bounds else { return fit };
            let censored = self.model.censored_fit(latent, bounds, has_intervals, cx).unwrap_or_else(|| {
                Var::invalid("the likelihood cannot take censored targets; give it `log_tails`, or use another")
            });
            bounds.columns(bounds.cols() - 1..bounds.cols()).select(censored, fit.row_sums())
        })
    }

    /// f with its offsets, as values that can be differentiated by, and pass no gradient on.
    fn offset(&self, latent: &Latent) -> Latent {
        Latent::new((latent.mean() + self.offsets).detach(), latent.variance().detach())
    }

    /// The sum of the rows' terms, under their weights.
    fn weighed(&self, terms: Var) -> Var {
        let weights = self.block.weights;
        if terms.cols() == weights.cols() {
            return (terms * weights).sum();
        }
        let least = (1..weights.cols()).fold(weights.columns(0..1), |least, at| least.min(weights.columns(at..at + 1)));
        (terms.row_sums() * least).sum()
    }

    /// The mean of `values`, a column for each function, over the rows that have its target.
    fn mean_over_rows(&self, values: Var) -> Var {
        let is_known = self.is_known(values.cols());
        is_known.select(values, 0.0).sum() / is_known.sum().max(1.0)
    }

    /// One where a row has the target of each of `width` functions, and zero elsewhere.
    fn is_known(&self, width: usize) -> Var {
        self.block.weights_of(width).select(1.0, 0.0)
    }

    fn least_precisions(&self) -> Var {
        self.block.weights_of(self.offsets.cols()) * LEAST_PRECISION
    }
}

/// The gradients of `total` in the means and in the variances.
fn slopes(total: Var, latent: &Latent) -> [Var; 2] {
    let total = if total.axes().contains(Axis::Draw) { total.total(Axis::Draw) } else { total };
    let gradients = total.gradients(&[latent.mean(), latent.variance()]);
    [gradients[0], gradients[1]]
}
