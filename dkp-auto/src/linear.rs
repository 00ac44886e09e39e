//! The linear model that every check of a table is set beside.

use crate::effort::functions;
use crate::tuning::linear::{LOGIT_AMPLITUDE, MOST_FUNCTIONS, MOST_ROWS, SOFTMAX_AMPLITUDE};
use dkp_core::{Likelihood, Model, ParameterSpec, Schema, TargetKind};
use dkp_kernels::{Combine, Constant, Linear, nodes};
use dkp_posteriors::{Gaussian, Sites};

/// Bayesian linear or logistic regression for the targets that `likelihood` has, and the most rows that it is fitted to.
pub(crate) fn linear_model(likelihood: Box<dyn Likelihood>, schema: &Schema) -> Option<(Model, usize)> {
    let likelihood = if likelihood.targets() == TargetKind::Real { Gaussian::new().into() } else { likelihood };
    let functions = Some(functions(&*likelihood, schema)).filter(|&count| count <= MOST_FUNCTIONS)?;
    let (most_rows, amplitude) = ((MOST_ROWS / (functions as f64).cbrt()) as usize, amplitude(&*likelihood, schema));
    let kernel = Linear::new().variance(amplitude).plus(Constant::new().variance(amplitude));
    let model = Model::builder()
        .node("columns", nodes::Ard::default())
        .parameter("columns.lengthscales", ParameterSpec::new().fixed())
        .output_from("columns", kernel, Sites::new().most_rows(most_rows).neighbours(most_rows).nearby(0.0))
        .likelihood(likelihood);
    Some((model.build().ok()?, most_rows))
}

/// Whether a likelihood's functions are the log odds of classes.
pub(crate) fn is_logit(likelihood: &dyn Likelihood) -> bool {
    let is_zero_or_one = likelihood.targets() == TargetKind::Count && likelihood.range() == (0.0, 1.0);
    matches!(likelihood.targets(), TargetKind::Binary | TargetKind::Class) || is_zero_or_one
}

/// The usual variance of its latent functions.
pub(crate) fn amplitude(likelihood: &dyn Likelihood, schema: &Schema) -> f64 {
    match (is_logit(likelihood), likelihood.targets()) {
        (true, TargetKind::Class) if functions(likelihood, schema) > 1 => SOFTMAX_AMPLITUDE,
        (true, _) => LOGIT_AMPLITUDE,
        (false, _) => 1.0,
    }
}
