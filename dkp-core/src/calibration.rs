//! The one number by which a model of several members is calibrated on held-out rows.

use crate::engine::Mode;
use crate::{Context, Latent, Model, TargetKind, Var};
use std::ops::RangeInclusive;

impl Model {
    /// The path of the calibration c, which is zero until it has been fitted.
    pub const CALIBRATION: &str = "output.calibration";

    /// The values that c can usefully have.
    pub fn calibrations(&self) -> RangeInclusive<f64> {
        if self.has_logits() { -3.0..=1.5 } else { 0.0..=2.0 }
    }

    /// exp(c) f if f holds the logits of classes, and otherwise f plus independent noise of deviation c.
    pub(crate) fn calibrated(&self, latent: Latent, cx: &Context) -> Latent {
        if !cx.signature().is_calibrated() {
            return latent;
        }
        let amount = cx.at("", |cx| cx.fixed(Self::CALIBRATION, Var::scalar(0.0)));
        if cx.is_training() {
            return latent;
        }
        if self.has_logits() {
            return latent.rescaled(amount.exp(), Var::scalar(0.0));
        }
        let shape = latent.mean().shape();
        if cx.mode() == Mode::Joint {
            return Latent::new(latent.mean() + amount * cx.row_normal("calibration", shape), latent.variance());
        }
        let mut widened = Latent::new(latent.mean(), latent.variance() + amount.square());
        let diagonals = || Var::from_fn((shape.rows, shape.size()), |row, col| f64::from(row == col % shape.rows));
        widened.covariances = latent.covariances.map(|all| all + diagonals() * amount.square());
        widened
    }

    fn has_logits(&self) -> bool {
        let is_class = matches!(self.likelihood.targets(), TargetKind::Binary | TargetKind::Class);
        is_class && self.likelihood.ordered_levels().is_none()
    }
}
