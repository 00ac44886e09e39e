//! What training maximises.

pub(crate) mod elbo;
pub(crate) mod importance_weighted;
pub(crate) mod training_objective;
