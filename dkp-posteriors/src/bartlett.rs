//! What the Wishart and inverse Wishart families share.

use dkp_core::{Context, Draw, Var};
use std::f64::consts::{LN_2, PI};

/// The column 0, 1, …, `count` − 1.
pub(crate) fn ramp(count: usize) -> Var {
    Var::from_fn((count, 1), |index, _| index as f64)
}

/// ln Γₘ(a) = m(m − 1)/4 ln π + Σⱼ ln Γ(a − j/2), for j from 0 to m − 1.
pub(crate) fn ln_multivariate_gamma(order: usize, a: Var) -> Var {
    (a - ramp(order) * 0.5).ln_gamma().sum() + (order * (order - 1)) as f64 / 4.0 * PI.ln()
}

/// The lower-trapezoidal T with T Tᵀ ~ W(I, dof): Tⱼⱼ² ~ χ²(dof − j), and standard normal entries below.
pub(crate) fn standard_factor(size: usize, rank: usize, dof: Var, cx: &Context) -> Var {
    let diagonal = (cx.gamma("diagonal", (dof - ramp(rank)) * 0.5) * 2.0).sqrt();
    cx.normal("below", (size, rank)).strictly_lower() + diagonal.on_diagonal((size, rank))
}

/// A draw from IW(C Cᵀ, dof), as the factor C T⁻ᵀ, with its log density.
pub(crate) fn inverse_wishart(scale_factor: Var, dof: Var, cx: &Context) -> Draw {
    let size = scale_factor.rows();
    let bartlett = standard_factor(size, size, dof, cx);
    let log_det_scale = 2.0 * scale_factor.ln_det_triangular();
    let log_det = log_det_scale - 2.0 * bartlett.ln_det_triangular();
    Draw::new(bartlett.solve_lower_rows(scale_factor))
        .with_log_det(log_det)
        .with_inverse(bartlett.t().dot(scale_factor.inverse_lower()))
        .with_log_density(inverse_wishart_log_density(size, dof, log_det_scale, log_det, bartlett.square().sum()))
}

/// log IW(G; Ψ, dof) against the full-rank base measure, from log|Ψ|, log|G| and tr(Ψ G⁻¹).
pub(crate) fn inverse_wishart_log_density(size: usize, dof: Var, log_det_scale: Var, log_det: Var, trace: Var) -> Var {
    let normaliser = dof * (0.5 * size as f64 * LN_2) + ln_multivariate_gamma(size, dof * 0.5);
    0.5 * (dof * log_det_scale - (dof + size as f64) * log_det - trace) - normaliser
}
