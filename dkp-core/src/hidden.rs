//! The layer that joins a kernel, a prior and a posterior.

use crate::wording::short_name;
use crate::{ApproxPosterior, Conditional, Context, Draw, Gram, Kernel, Layer, LayerPrior, Support, Var};
use serde::{Deserialize, Serialize};

/// G ~ prior(K(G_previous)), with G_ii from the posterior and the data rows from the prior's conditional.
///
/// Under a read-out that conditions on training rows, a row's features are the mean of that conditional.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hidden {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kernel: Option<Box<dyn Kernel>>,
    prior: Box<dyn LayerPrior>,
    posterior: Box<dyn ApproxPosterior>,
}

impl Hidden {
    /// A hidden layer. The prior and the posterior must have the same [`Support`](crate::Support).
    pub fn new(
        kernel: impl Into<Box<dyn Kernel>>,
        prior: impl Into<Box<dyn LayerPrior>>,
        posterior: impl Into<Box<dyn ApproxPosterior>>,
    ) -> Self {
        Self { kernel: Some(kernel.into()), ..Self::without_kernel(prior, posterior) }
    }

    /// A hidden layer that takes the matrix before it as K, for use after a convolution of a kernel matrix.
    pub fn without_kernel(
        prior: impl Into<Box<dyn LayerPrior>>,
        posterior: impl Into<Box<dyn ApproxPosterior>>,
    ) -> Self {
        Self { kernel: None, prior: prior.into(), posterior: posterior.into() }
    }
}

#[typetag::serde(name = "hidden")]
impl Layer for Hidden {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        if let Some(own) = cx.own_inducing.get() {
            return gram.interpolated(own, self.kernel.as_deref(), &*self.prior, &*self.posterior, cx);
        }
        let kernel = Conditional::new(&self.kernel.as_ref().map_or(*gram, |kernel| gram.apply(&**kernel, cx)), cx);
        let draw = draw(&*self.prior, &*self.posterior, kernel.kernel().ii(), kernel.factor(), cx);
        if cx.is_frozen() {
            // The mean over the rows' own noise.
            let gram = Gram::from_features(draw.factor(), kernel.interpolate(draw.factor()), cx);
            return gram.add_to_rows(kernel.residual(), kernel.joint_residual());
        }
        cx.scope("prior", |cx| self.prior.extend(&kernel, &draw, cx)).with_layout(gram.layout())
    }
}

/// A prior with its posterior, for a random positive semi-definite matrix that is not a layer, such as a metric.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RandomGram {
    prior: Box<dyn LayerPrior>,
    posterior: Box<dyn ApproxPosterior>,
}

impl RandomGram {
    /// The prior and the posterior must have the same [`Support`](crate::Support).
    pub fn new(prior: impl Into<Box<dyn LayerPrior>>, posterior: impl Into<Box<dyn ApproxPosterior>>) -> Self {
        Self { prior: prior.into(), posterior: posterior.into() }
    }

    /// Draws the matrix, whose prior mean is `mean` = `factor` `factor`ᵀ, and charges its KL to the objective.
    pub fn draw(&self, mean: Var, factor: Var, cx: &Context) -> Draw {
        draw(&*self.prior, &*self.posterior, mean, factor, cx)
    }
}

pub(crate) fn draw(
    prior: &dyn LayerPrior,
    posterior: &dyn ApproxPosterior,
    mean: Var,
    factor: Var,
    cx: &Context,
) -> Draw {
    let centre = cx.scope("prior", |cx| prior.centre(mean, factor, cx));
    if centre.support() == Support::Point {
        cx.trace.borrow_mut().point_estimate.get_or_insert_with(|| cx.path.borrow().clone());
    }
    if cx.is_prior() {
        cx.require(
            !cx.is_sampled() || centre.support() != Support::Point,
            format_args!(
                "the `{}` prior has no density, so it cannot be sampled; use `wishart`, whose limit it is",
                short_name(prior.typetag_name())
            ),
        );
        return cx.scope("prior", |cx| cx.unknown(|cx| prior.draw(&centre, cx)));
    }
    let draw = cx.scope("posterior", |cx| posterior.draw(&centre, cx));
    cx.require(
        draw.support() == centre.support(),
        format_args!(
            "the `{}` prior needs {}, but the `{}` posterior gives {}; {}",
            short_name(prior.typetag_name()),
            centre.support(),
            short_name(posterior.typetag_name()),
            draw.support(),
            prior.remedy()
        ),
    );
    let (found, size, rank) = (draw.factor().shape(), centre.size(), centre.rank());
    cx.require(found == (size, rank).into(), format_args!("the posterior's factor is {found}, not {size}×{rank}"));
    let score = cx.scope("prior", |cx| prior.score(&centre, &draw, cx));
    cx.penalise(draw.log_density().map_or(-score, |log_q| log_q - score));
    draw
}
