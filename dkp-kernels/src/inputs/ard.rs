//! The input layer for tables.

use dkp_core::{ApproxPosterior, Constraint, Context, Gram, Input, LayerPrior, RandomGram, Var, limits};
use serde::{Deserialize, Serialize};

/// G₀ = X̃ Ω X̃ᵀ / N₀, where X̃ is the N₀ input columns, each divided by its own learned lengthscale.
///
/// The inducing points are learned, and start on random training rows. Ω is the identity unless a
/// [`metric`](Self::metric) is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ard {
    inducing: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    every_row: bool,
    lengthscale: f64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    warped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    metric: Option<RandomGram>,
}

impl Default for Ard {
    fn default() -> Self {
        Self { inducing: 100, every_row: false, lengthscale: 1.0, warped: false, metric: None }
    }
}

impl Ard {
    /// 100 inducing points, and lengthscales that start at one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of inducing points, P.
    #[must_use]
    pub fn inducing(self, inducing: usize) -> Self {
        Self { inducing, every_row: false, ..self }
    }

    /// Makes the training rows themselves the inducing points, and fixes them there: a full-rank model.
    #[must_use]
    pub fn every_row(self) -> Self {
        Self { every_row: true, ..self }
    }

    /// Sets where every lengthscale starts.
    #[must_use]
    pub fn lengthscale(self, lengthscale: f64) -> Self {
        Self { lengthscale, ..self }
    }

    /// First bends each column by a learned increasing function, so that one which acts on a log scale, such as an age
    /// or a concentration, need not be given as its logarithm.
    #[must_use]
    pub fn warped(self) -> Self {
        Self { warped: true, ..self }
    }

    /// Makes Ω random, with this prior about the identity. With the inverse Wishart, Ω ~ IW(δ I, δ + N₀ + 1).
    #[must_use]
    pub fn metric(self, prior: impl Into<Box<dyn LayerPrior>>, posterior: impl Into<Box<dyn ApproxPosterior>>) -> Self {
        Self { metric: Some(RandomGram::new(prior, posterior)), ..self }
    }
}

#[typetag::serde(name = "ard")]
impl Input for Ard {
    fn forward(&self, batch: Var, cx: &Context) -> Gram {
        let columns = batch.cols();
        let inducing = if self.every_row || cx.is_sampled() {
            cx.training_inputs("inducing")
        } else {
            let count = cx.size("inducing", self.inducing, limits::INDUCING);
            cx.parameter("inducing", Constraint::Real, cx.start_inputs(count))
        };
        cx.set_units("lengthscales", cx.signature().input_units());
        let scaled = scaled_features(columns, self.lengthscale, self.warped, cx);
        let root = self.metric.as_ref().map(|metric| {
            cx.scope("metric", |cx| metric.draw(Var::identity(columns), Var::identity(columns), cx).factor())
        });
        let features = |points: Var| root.map_or(scaled(points), |root| scaled(points).dot(root));
        Gram::from_features(features(inducing), features(batch), cx).with_layout(cx.layout_of_rows())
    }
}

/// X ↦ X̃ / √N₀, with lengthscales that begin at `start`, and after a warp if `warped`.
pub(crate) fn scaled_features(columns: usize, start: f64, warped: bool, cx: &Context) -> impl Fn(Var) -> Var {
    let start = cx.positive_setting("lengthscale", start);
    let lengthscales = cx.parameter("lengthscales", Constraint::Positive, Var::full((1, columns), start));
    let scale = lengthscales * (columns as f64).sqrt();
    move |points| if warped { warp(points, cx) / scale } else { points / scale }
}

/// x ↦ (1 − a) x + a √(1 + s²) (asinh((x − c) / s) + asinh(c / s)), with a, c and s learned for each column.
fn warp(points: Var, cx: &Context) -> Var {
    let learned = |name, constraint, start| {
        let value = cx.parameter(name, constraint, Var::full((1, points.cols()), start));
        // The other targets could squeeze the range over which a patchy one is missing, and so make it seem known there.
        if cx.signature().has_patchy_targets() { value.detach() } else { value }
    };
    let share = learned("warp_share", Constraint::Share, 0.5);
    let (centre, width) =
        (learned("warp_centre", Constraint::Real, 0.0), learned("warp_width", Constraint::Positive, 2.0));
    let bent = (asinh((points - centre) / width) + asinh(centre / width)) * (width.square() + 1.0).sqrt();
    points * (1.0 - share) + bent * share
}

fn asinh(x: Var) -> Var {
    let root = (x.square() + 1.0).sqrt();
    let size = (x.abs() + root).ln();
    x.with_slope(x.select(size, -size), 1.0 / root)
}
