//! One member's belief about a target at some rows, in a form from which joint draws can be made with any noise.

use super::joint_program::Joint;
use crate::session::recorder::Recorder;
use dkp_core::engine::Family;
use dkp_core::{Latent, Result, TargetKind, Var};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use std::sync::Arc;

/// The link is tabulated at this many values of each row's function, which are this many of its deviations apart.
const KNOTS: usize = 15;
const KNOT_SPACING: f64 = 0.7;
const MIDDLE_KNOT: f64 = (KNOTS / 2) as f64;
/// The least deviation that the knots are spaced by.
const LEAST_DEVIATION: f64 = 1e-3;

/// f ~ N(`mean`, `covariance`) at some rows, and the expected target [given f](Self::expected).
///
/// It changes smoothly with the rows, so draws that are made from it with fixed noise can be optimised.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outlook {
    /// The target's place.
    pub target: usize,
    /// This member's share of that target.
    pub weight: f64,
    /// The mean of the target's latent function, on the member's own scale.
    pub mean: Array1<f64>,
    /// Its covariance.
    pub covariance: Array2<f64>,
    /// Whether [`expected`](Self::expected) is in the target's units. Otherwise it only rises with the target.
    pub has_units: bool,
    /// For each row: the distance between its knots, and the expected target at each. `None` if that is f itself.
    link: Option<(Array1<f64>, Array2<f64>)>,
    /// The offset and the scale that follow the link.
    units: (f64, f64),
}

impl Outlook {
    /// E\[y | f\] at one of the rows.
    pub fn expected(&self, row: usize, f: f64) -> f64 {
        let linked = self.link.as_ref().map_or(f, |(spacings, knots)| {
            let place = (f - self.mean[row]) / spacings[row] + MIDDLE_KNOT;
            let below = (place as usize).min(KNOTS - 2);
            knots[[row, below]] + (place - below as f64) * (knots[[row, below + 1]] - knots[[row, below]])
        });
        self.units.0 + self.units.1 * linked
    }
}

type RecordedLink = (Vec<Var>, Option<Arc<dyn Family>>);

impl Joint<'_> {
    /// That of each target, with this weight.
    pub fn outlooks(&self, x: ArrayView2<'_, f64>, weight: f64) -> Result<Vec<Outlook>> {
        let (description, rows) = (&self.description, x.nrows());
        let targets = description.signature.targets().min(description.latent_width());
        let mut family = None;
        let (moments, link) = self.moments_with(x, |recorder| {
            let link;
            (link, family) = self.record_link(recorder, targets).unwrap_or_default();
            (recorder.latent.columns(0..targets), link)
        })?;
        let is_real = description.encoding.kind == TargetKind::Real;
        let has_offsets = description.schema.row_columns().offset_name().is_some();
        let of_target = |target: usize| Outlook {
            target,
            weight,
            mean: moments.mean.column(target).to_owned(),
            covariance: moments.covariance.index_axis(Axis(0), target).to_owned(),
            has_units: (is_real || !link.is_empty()) && !has_offsets,
            link: link.split_first().map(|(spacings, knots)| {
                let (offset, scale) = description.encoding.target_units(target);
                let knot = |(row, knot): (usize, usize)| {
                    let at = [knot * rows + row, target];
                    let mean_in =
                        |family: &Arc<dyn Family>| family.moments(&Vec::from_iter(knots.iter().map(|all| all[at]))).0;
                    family.as_ref().map_or_else(|| knots[0][at], |family| offset + scale * mean_in(family))
                };
                (spacings.column(target).to_owned(), Array2::from_shape_fn((rows, KNOTS), knot))
            }),
            units: description.encoding.units(target),
        };
        Ok((0..targets).map(of_target).collect())
    }

    /// The spacing of each row's knots, and the expected targets at the first knot of all rows, then at the second, and so on.
    /// A likelihood that has no formula for those gives its family instead, with the parameters of that.
    fn record_link(&self, recorder: &Recorder, targets: usize) -> Option<RecordedLink> {
        let (mean, width) = (recorder.latent.mean(), recorder.latent.mean().cols());
        let signal = recorder.latent.columns(0..targets);
        let spacings = (signal.variance().sqrt().max(LEAST_DEVIATION) * KNOT_SPACING).broadcast(signal.mean().shape());
        let at_knot = |knot: usize| {
            let moved = signal.mean() + spacings * (knot as f64 - MIDDLE_KNOT);
            if targets < width { moved.beside(mean.columns(targets..width)) } else { moved }.t()
        };
        let stacked = (1..KNOTS).map(at_knot).fold(at_knot(0), Var::beside).t();
        let description = &self.description;
        if let Some(expected) = recorder.expected_targets(description, &Latent::new(stacked, Var::scalar(0.0))) {
            return Some((vec![spacings, expected.mean()], None));
        }
        // A real target's function is in its units already, and the knots have no side data.
        if description.encoding.kind == TargetKind::Real || !description.schema.side().is_empty() {
            return None;
        }
        let outcome = recorder.cx.scope("likelihood", |cx| description.model.likelihood().outcome(stacked, cx));
        let family = outcome.family()?.clone();
        let parameters = outcome.parameters().iter().map(|parameter| parameter.broadcast((stacked.rows(), targets)));
        Some(([spacings].into_iter().chain(parameters).collect(), Some(family)))
    }
}
