//! When a run in [mixed precision](Precision::Mixed) leaves single precision for double.

use crate::description::described::Description;
use crate::description::jitter::suits_single_precision;
use crate::step::program::Estimate;
use crate::step::setup::Setup;
use dkp_core::engine::Signature;
use dkp_core::{Error, Precision, Result};

/// Rounding acts as noise, which counts only where the targets have little of their own. This is the mean log-likelihood of a
/// standardised target whose noise is 15% of its standard deviation.
const CLOSE_FIT: f64 = 0.5;
/// Whitened parameters mean something else under another jitter, and after this share of a run too few steps are left to adapt them.
const LAST_CHANGE_OF_JITTER: f64 = 0.5;

impl Setup {
    /// The same, in double precision from the start if it was to be mixed but `needs_double` already, or has too little jitter.
    pub(super) fn with_safe_precision(mut self, needs_double: bool) -> Self {
        let suits_single = !needs_double && suits_single_precision(&self.description.signature);
        if self.settings.precision == Precision::Mixed && !suits_single {
            self.settings.precision = Precision::F64;
        }
        self
    }

    /// Whether a step with this result shows that the next ones need double precision.
    pub(super) fn is_too_rough_for(&self, result: &Result<Estimate>) -> bool {
        let shows_rounding = match result {
            Ok(estimate) => estimate.fit > CLOSE_FIT,
            Err(error) => matches!(error, Error::Numerical(_)),
        };
        self.settings.precision == Precision::Mixed && shows_rounding
    }

    /// Whether [`double_precision`](Self::double_precision) would change nothing.
    pub(super) fn has_double_precision(&self, done: f64) -> bool {
        self.settings.precision.is_double() && !self.can_lower_jitter(done)
    }

    /// Changes to double precision, once `done` of the run is.
    pub(super) fn double_precision(&mut self, done: f64) {
        self.settings.precision = Precision::F64;
        if self.can_lower_jitter(done) {
            self.description.signature = self.description.signature.clone().with_jitter(Signature::DEFAULT_JITTER);
        }
    }

    fn can_lower_jitter(&self, done: f64) -> bool {
        let Description { model, signature, .. } = &self.description;
        done < LAST_CHANGE_OF_JITTER && model.jitter().is_none() && signature.jitter() > Signature::DEFAULT_JITTER
    }
}
