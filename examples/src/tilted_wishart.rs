use dkp_models::prelude::*;
use std::f64::consts::{LN_2, PI};

/// G ~ W(A Aᵀ, m), with A = L W for the kernel's factor L and a learned triangle W, and m the prior's rank.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct TiltedWishart {}

#[typetag::serde(name = "tilted-wishart")]
impl ApproxPosterior for TiltedWishart {
    fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
        let (size, rank) = (prior.size(), prior.rank());
        let (p, m) = (size as f64, rank as f64);
        let scale =
            prior.factor().dot(cx.parameter("tilt", Constraint::CholeskyFactor, Var::identity(size) / m.sqrt()));
        let noise = cx.normal("noise", (size, rank));

        // The Wishart density at m degrees of freedom. Its power of the leading block is the base measure's.
        let gammas = Var::from_fn((rank, 1), |j, _| 0.5 * (m - j as f64)).ln_gamma().sum();
        let normaliser = gammas + (0.25 * m * (m - 1.0) + 0.5 * m * (p - m)) * PI.ln() + 0.5 * m * p * LN_2;
        let log_q = -0.5 * noise.square().sum() - m * scale.ln_det_triangular() - normaliser;
        Draw::new(scale.dot(noise)).with_log_density(log_q)
    }
}
