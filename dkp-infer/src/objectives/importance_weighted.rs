//! The importance-weighted bound (Burda, Grosse and Salakhutdinov, 2016).

use super::training_objective::TrainingObjective;
use dkp_core::Var;

dkp_core::settings! {
    /// log (1/k) Σⱼ wⱼ, with wⱼ = p(Y, Gⱼ, uⱼ) / q(Gⱼ, uⱼ) for k draws. It is the ELBO at k = 1, and rises with k.
    ///
    /// Every step takes all rows, and each draw of a hidden layer factorises a matrix over them. The posterior that it
    /// learns is a proposal, which is broader than the ELBO's, and predictions do not weigh their draws.
    pub struct ImportanceWeighted {
        /// Sets k, which is at most 256.
        draws: usize = 8,
    }
}

#[typetag::serde(name = "dkp.importance-weighted")]
impl TrainingObjective for ImportanceWeighted {
    fn value(&self, fit: Var, divergence: Var) -> Var {
        (fit - divergence).row_ln_sum_exp() - (self.draws as f64).ln()
    }

    fn joint_draws(&self) -> Option<usize> {
        Some(self.draws)
    }
}
