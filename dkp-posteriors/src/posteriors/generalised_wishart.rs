//! The generalised Wishart posteriors of Ober and Aitchison (2021) and Ober, Anson, Milsom and Aitchison (2023).

use super::pseudo_gram;
use crate::bartlett::ramp;
use crate::gp_layer::input_features;
use dkp_core::{ApproxPosterior, Centre, Constraint, Context, Draw, Var};
use std::f64::consts::TAU;

macro_rules! family {
    ($(#[$doc:meta])* $name:ident, $tag:literal, $mixing:expr) => {
        dkp_core::settings! {
            $(#[$doc])*
            pub struct $name {
                /// Sets where q starts: the share of the scale matrix that is learned, and not taken from the prior. Zero
                /// fixes it there, and saves V and a factorisation.
                share: f64 = 0.018,
                /// Sets where σ starts: the deviation of the entries of T below its diagonal.
                deviation: f64 = 0.05,
                /// Sets whether the features start as the model's inputs, where the rank is below P, and not at random.
                near_identity: bool = true,
            }
        }

        #[typetag::serde(name = $tag)]
        impl ApproxPosterior for $name {
            fn draw(&self, prior: &Centre, cx: &Context) -> Draw {
                draw(prior, self.share, self.deviation, self.near_identity, $mixing, cx)
            }
        }
    };
}

family!(
    /// Q_GW: F = A T, with A = chol((1 − q) K / ν + q V Vᵀ).
    ///
    /// T is P×m and lower-trapezoidal, with Tⱼⱼ² ~ Gamma(αⱼ, βⱼ) and Tᵢⱼ ~ N(μᵢⱼ, σᵢⱼ²) below its diagonal. All of q, V, α,
    /// β, μ and σ are learned. It equals the Wishart prior at q = 0, αⱼ = (ν − j + 1)/2, β = ½, μ = 0 and σ = 1.
    Gw, "gw", Mixing::None
);
family!(
    /// Q_A-GW: F = A A′ T, which is [`Gw`] with a learned invertible P×P matrix A′ that mixes the rows of T.
    AGw, "a-gw", Mixing::Rows
);
family!(
    /// Q_AB-GW: F = A A′ T B, which is [`AGw`] with a learned lower-triangular m×m matrix B that mixes the columns of T.
    AbGw, "ab-gw", Mixing::RowsAndColumns
);

#[derive(Clone, Copy, PartialEq)]
enum Mixing {
    None,
    Rows,
    RowsAndColumns,
}

fn draw(prior: &Centre, share: f64, deviation: f64, near_identity: bool, mixing: Mixing, cx: &Context) -> Draw {
    let (size, rank, dof) = (prior.size(), prior.rank(), prior.dof());
    // This is √ν A: the 1/√ν costs less on the thin factor.
    let scale = if share == 0.0 {
        prior.factor()
    } else {
        let share = cx.share("share", share);
        (prior.mean() * (1.0 - share) + pseudo_gram(size, 1.0, cx) * (share * dof)).cholesky()
    };
    let mut log_det_a = scale.ln_det_triangular() - dof.ln() * (0.5 * size as f64);

    let start = (near_identity && rank < size).then(|| identity_start(scale, rank, cx));
    let bartlett = Bartlett::declare(prior, deviation, start, cx);
    let squares = cx.gamma("diagonal", bartlett.alpha) / bartlett.beta;
    let entries = bartlett.mu + bartlett.sigma * cx.normal("below", (size, rank));
    let mut factor = entries.strictly_lower() + squares.sqrt().on_diagonal((size, rank));
    let mut log_b = Var::scalar(0.0);
    if mixing == Mixing::RowsAndColumns {
        let columns = cx.parameter("column_mixing", Constraint::CholeskyFactor, Var::identity(rank));
        (factor, log_b) = (factor.dot(columns), columns.diagonal().ln());
    }
    if mixing != Mixing::None {
        // A′ is in LU form, so that its log-determinant is a trace; 1/√P keeps Adam's steps on it in proportion.
        let packed = cx.parameter("row_mixing", Constraint::Real, Var::full((size, size), 0.0));
        let step = 1.0 / (size as f64).sqrt();
        let log_pivots = packed.diagonal() * step;
        let mixed = factor + packed.strictly_upper().dot(factor) * step;
        factor = log_pivots.exp() * mixed + packed.strictly_lower().dot(mixed) * step;
        log_det_a += log_pivots.sum();
    }

    let log_density = bartlett.log_density(squares, entries, log_det_a, log_b);
    let draw = Draw::new(scale.dot(factor) / dof.sqrt()).with_log_density(log_density);
    if rank == size { draw.with_log_det(2.0 * log_det_a + (squares.ln() + log_b * 2.0).sum()) } else { draw }
}

/// The lower-trapezoidal T for which `scale` T is the inducing inputs, smoothed, up to a rotation. A deep stack of random
/// maps folds its inputs over each other, and training seldom unfolds them.
fn identity_start(scale: Var, rank: usize, cx: &Context) -> Var {
    const RIDGE: f64 = 0.01;
    let size = scale.rows();
    let ridged = (scale.dot(scale.t()) + Var::identity(size) * RIDGE).cholesky();
    let weights = ridged.solve_lower_transposed(ridged.solve_lower(input_features(size, rank, cx)));
    // The noise keeps the leading block invertible where input columns are constant or collinear.
    let whitened = scale.t().dot(weights) + cx.normal("mean", (size, rank)) * 0.05;
    let top = whitened.block(0..rank, 0..rank);
    top.dot(top.t()).cholesky().solve_lower_rows(whitened.dot(top.t()))
}

/// The distribution of T.
pub(crate) struct Bartlett {
    pub alpha: Var,
    pub beta: Var,
    pub mu: Var,
    pub sigma: Var,
}

impl Bartlett {
    fn declare(prior: &Centre, deviation: f64, start: Option<Var>, cx: &Context) -> Self {
        let (size, rank) = (prior.size(), prior.rank());
        let positive = |name, start| cx.parameter(name, Constraint::Positive, start);
        cx.require(deviation > 0.0, format_args!("`deviation` must be positive, not {deviation}"));
        let (prior_shape, root) = ((prior.dof() - ramp(rank)) * 0.5, (rank as f64).sqrt());
        let (shape, rate, mean) = match start {
            Some(start) => {
                // √Gamma(α, β) has a mean square of α / β, and a variance of about 1 / 4β.
                let rate = 0.25 / deviation.powi(2);
                ((start.diagonal().square() * rate).max(prior_shape), rate, start * root)
            }
            None => (prior_shape, 0.5, cx.normal("mean", (size, rank))),
        };
        Self {
            alpha: positive("shape", shape),
            beta: positive("rate", Var::full((rank, 1), rate)),
            mu: cx.parameter("mean", Constraint::Real, mean) / root,
            sigma: positive("deviation", Var::full((size, rank), deviation)),
        }
    }

    /// log q(A T B Bᵀ Tᵀ Aᵀ) against the base measure, from T's squared diagonal and the entries below it, log|det A|
    /// and the logarithms of B's diagonal.
    pub fn log_density(&self, squares: Var, entries: Var, log_det_a: Var, log_b: Var) -> Var {
        // "Sticking the landing": the score of these four has mean zero, so leaving it out only removes noise.
        let [alpha, beta, mu, sigma] = [self.alpha, self.beta, self.mu, self.sigma].map(Var::detach);
        let of_squares = alpha * beta.ln() - alpha.ln_gamma() + (alpha - 1.0) * squares.ln() - beta * squares;
        let of_entries = ((entries - mu) / sigma).square() * -0.5 - (sigma.ln() + 0.5 * TAU.ln());

        let (size, rank, log_t) = (entries.rows(), entries.cols(), squares.ln() * 0.5);
        let below = (size - 1) as f64 - ramp(rank);
        let log_jacobian = (below * log_t + (below + 1.0) * log_b * 2.0).sum() + log_det_a * rank as f64;
        let to_base_measure = (log_t + log_b).sum() * (size + 1 - rank) as f64;
        of_squares.sum() + of_entries.strictly_lower().sum() - log_jacobian + to_base_measure
    }
}
