//! Proportions.

use super::{column_means, start_targets, tails};
use dkp_core::statrs::distribution;
use dkp_core::{Constraint, Context, Likelihood, LogTails, Outcome, TargetKind, Var};

/// Beyond this log odds the mean stops moving, so that both shapes stay above zero in single precision too.
const LARGEST_LOGIT: f64 = 60.0;
/// What 1 − y is taken to be where single precision has rounded y up to one.
const ROUNDED_AWAY: f64 = 3e-8;

dkp_core::settings! {
    /// y ~ Beta(μ φ, (1 − μ) φ), with the mean μ = 1 / (1 + exp(−f − b)) and the variance μ (1 − μ) / (1 + φ). b and the
    /// precision φ are learned for each target.
    pub struct Beta {
        /// Sets where φ starts if the targets average one half. Nearer to an end, it starts higher by 1 / 4μ(1 − μ).
        precision: f64 = 10.0,
    }
}

impl Beta {
    /// f + b, and φ.
    fn logit_and_precision(&self, f: Var, cx: &Context) -> (Var, Var) {
        let mean = column_means(inside(start_targets(cx)));
        let offset = cx.parameter("offset", Constraint::Real, logit(mean));
        let precision = self.precision;
        cx.require(precision > 0.0, format_args!("`precision` must be positive and finite, not {precision}"));
        let start = precision / (4.0 * mean * complement(mean));
        (f + offset, cx.parameter("precision", Constraint::Positive, start))
    }
}

/// μ φ and (1 − μ) φ.
fn shapes(logit: Var, precision: Var) -> (Var, Var) {
    let logit = logit.clamp(-LARGEST_LOGIT, LARGEST_LOGIT);
    (logit.sigmoid() * precision, (-logit).sigmoid() * precision)
}

/// y, or one half in the places that stand for no row.
fn inside(y: Var) -> Var {
    y.select(y, 0.5)
}

fn complement(y: Var) -> Var {
    (1.0 - y).select(1.0 - y, ROUNDED_AWAY)
}

fn logit(y: Var) -> Var {
    y.ln() - complement(y).ln()
}

#[typetag::serde(name = "dkp.beta")]
impl Likelihood for Beta {
    fn log_density(&self, f: Var, y: Var, cx: &Context) -> Var {
        let (logit, precision) = self.logit_and_precision(f, cx);
        let (a, b) = shapes(logit, precision);
        let y = inside(y);
        (a - 1.0) * y.ln() + (b - 1.0) * complement(y).ln() + precision.ln_gamma() - a.ln_gamma() - b.ln_gamma()
    }

    fn outcome(&self, f: Var, cx: &Context) -> Outcome {
        let (logit, precision) = self.logit_and_precision(f, cx);
        Outcome::continuous([logit, precision], |[logit, precision]| {
            let odds = logit.clamp(-LARGEST_LOGIT, LARGEST_LOGIT).exp();
            distribution::Beta::new(precision * odds / (1.0 + odds), precision / (1.0 + odds)).ok()
        })
    }

    fn targets(&self) -> TargetKind {
        TargetKind::Proportion
    }

    fn start(&self, y: Var) -> Var {
        let y = inside(y);
        (logit(y) - logit(column_means(y))).clamp(-3.0, 3.0)
    }

    fn log_tails(&self, f: Var, y: Var, cx: &Context) -> Option<LogTails> {
        let (log_odds, precision) = self.logit_and_precision(f, cx);
        let (a, b) = shapes(log_odds, precision);
        Some(tails::beta(a, b, logit(inside(y))))
    }

    fn has_steady_curvature(&self) -> bool {
        true
    }
}
