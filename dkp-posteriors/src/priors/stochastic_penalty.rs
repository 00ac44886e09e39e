//! Stochastic kernel regularisation (Milsom, Anson and Aitchison, 2024).

use crate::KlPenalty;
use dkp_core::{Centre, Conditional, Context, Draw, Gram, LayerPrior, Var};

dkp_core::settings! {
    /// A [`KlPenalty`] whose layer passes on G̃ = W(G_ii / γ, γ) + λ I in training and G_ii + λ I in prediction, with
    /// γ = ⌈`dof_share` P⌉. The noise keeps a large model from overfitting, and λ keeps G̃ well conditioned.
    ///
    /// The Taylor objective replaces the KL by its second-order expansion, ¼ ‖C⁻¹ K C⁻ᵀ − I‖² with C = chol(G_ii), which
    /// takes no logarithm and never inverts K.
    pub struct StochasticPenalty {
        /// Sets ν, which is not learned.
        strength: f64 = 0.01,
        /// Sets γ as a share of P, up to 16.
        dof_share: f64 = 0.25,
        /// Sets λ, as a share of the mean diagonal of G_ii.
        ridge: f64 = 0.1,
        /// Sets whether the penalty is the Taylor objective.
        taylor: bool = true,
    }
}

impl StochasticPenalty {
    fn exact(&self) -> KlPenalty {
        KlPenalty::new(self.strength)
    }
}

#[typetag::serde(name = "stochastic-penalty")]
impl LayerPrior for StochasticPenalty {
    fn centre(&self, kernel: Var, factor: Var, cx: &Context) -> Centre {
        self.exact().centre(kernel, factor, cx)
    }

    fn score(&self, centre: &Centre, draw: &Draw, cx: &Context) -> Var {
        if !self.taylor {
            return self.exact().score(centre, draw, cx);
        }
        let root = draw.inverse_root().dot(centre.factor());
        (root.dot(root.t()) - Var::identity(centre.size())).square().sum() * (-0.25 * self.strength)
    }

    fn draw(&self, centre: &Centre, cx: &Context) -> Draw {
        self.exact().draw(centre, cx)
    }

    fn extend(&self, kernel: &Conditional, draw: &Draw, cx: &Context) -> Gram {
        let (dof_share, ridge, mut factor) = (self.dof_share, self.ridge, draw.factor());
        let is_valid = dof_share > 0.0 && dof_share <= 16.0 && ridge > 0.0 && ridge.is_finite();
        let message = format_args!("`dof_share` must be in (0, 16] and `ridge` positive, not {dof_share} and {ridge}");
        let (size, share) = (factor.rows(), if cx.require(is_valid, message) { dof_share } else { 1.0 });
        let ridge = Var::identity(size) * (factor.square().sum() * (ridge / size as f64));
        if cx.is_training() {
            let dof = (share * size as f64).ceil();
            factor = factor.dot(cx.normal("features", (size, dof as usize))) / dof.sqrt();
        }
        self.exact().extend(kernel, &Draw::new((factor.dot(factor.t()).lower() + ridge).cholesky()), cx)
    }

    fn remedy(&self) -> &str {
        "use the `gaussian-dkm` posterior"
    }
}
