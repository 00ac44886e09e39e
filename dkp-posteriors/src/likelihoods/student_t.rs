//! Heavy-tailed noise.

use super::{per_target, tails};
use dkp_core::statrs::distribution::StudentsT;
use dkp_core::{Context, Likelihood, LogTails, Outcome, Var};
use std::f64::consts::PI;

dkp_core::settings! {
    /// y = f + σ t, with t Student's t on ν degrees of freedom. Both σ and ν are learned for each target, and ν stays above
    /// two, so that predictions have a variance.
    pub struct StudentT {
        /// Sets where σ starts, for a target of variance one.
        scale: f64 = 0.2,
        /// Sets where ν starts.
        dof: f64 = 5.0,
    }
}

impl StudentT {
    fn scale_and_dof(&self, cx: &Context) -> (Var, Var) {
        cx.require(self.dof > 2.0, format_args!("`dof` must be above 2, not {}", self.dof));
        cx.set_target_units("scale", 1);
        (per_target("scale", self.scale, cx), per_target("dof_above_two", self.dof - 2.0, cx) + 2.0)
    }
}

#[typetag::serde(name = "student-t")]
impl Likelihood for StudentT {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (scale, dof) = self.scale_and_dof(cx);
        let (power, spread) = ((dof + 1.0) * 0.5, dof * scale.square());
        let at_peak = power.ln_gamma() - (dof * 0.5).ln_gamma() - 0.5 * (spread * PI).ln();
        at_peak - power * ((y - f).square() / spread).ln_1p()
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (scale, dof) = self.scale_and_dof(cx);
        Outcome::continuous([f, scale, dof], |[location, scale, dof]| StudentsT::new(location, scale, dof).ok())
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        // ½ + t / 2√(t² + ν) is Beta(ν/2, ν/2), and its logit is 2 asinh(t / √ν).
        let (scale, dof) = self.scale_and_dof(cx);
        let ratio = (y - f) / (scale * dof.sqrt());
        let sign = ratio.select(1.0, -1.0);
        let asinh = sign * (sign * ratio + (ratio.square() + 1.0).sqrt()).ln();
        Some(tails::beta(dof * 0.5, dof * 0.5, asinh * 2.0))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
