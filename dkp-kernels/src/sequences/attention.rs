//! Multi-head attention over Gram matrices.

use super::token_rows;
use crate::layers::residual_variances;
use dkp_core::{Constraint, Context, Gram, Layer, Var, limits};

const MOST_HEADS: usize = 64;

dkp_core::settings! {
    /// A convolution whose taps are computed. Head h has the weights A_h = softmax(U Q_h K_hᵀ Uᵀ / √d + b_h(r′ − r))
    /// within each sequence, and
    ///
    /// ii′ = mean_h C_h ii C_hᵀ, ti′ = mean_h A_h ti C_hᵀ and tt′\[r\] = mean_h (|(A_h U)\[r\]|² + Σ A_h\[r, r′\]² S\[r′\]).
    ///
    /// The scores' prior charges (ν/2) Σ_h ‖Q_h K_hᵀ / √d‖². Head h starts leaning to the h-th of the shifts 0, −1, 1,
    /// −2, …. The parameter `taps.h` is √P C_hᵀ.
    pub struct Attention {
        /// Sets the number of heads.
        heads: usize = 4,
        /// Sets d, the length of a query.
        width: usize = 16,
        /// Sets the offset beyond which the bias is the same.
        reach: usize = 16,
        /// Sets where each head's bias starts at its own shift.
        locality: f64 = 4.0,
        /// Sets ν, which is not learned.
        strength: f64 = 0.01,
    }
}

#[typetag::serde(name = "dkp.attention")]
impl Layer for Attention {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let Some(rows) = token_rows(gram, cx) else { return *gram };
        let Self { locality, strength, .. } = *self;
        let message = "`locality` must be finite, and `strength` finite and at least 0";
        cx.require(locality.is_finite() && (0.0..f64::INFINITY).contains(&strength), message);
        let (size, heads) = (gram.size(), cx.size("heads", self.heads, MOST_HEADS));
        let (width, reach) =
            (cx.size("width", self.width, limits::WIDTH), cx.size("reach", self.reach, limits::TOKENS));
        let (factor, residual) = residual_variances(gram, cx);
        let whitened = factor.solve_lower_rows(gram.ti());
        let values = whitened.beside(residual);

        let of_head = |head: usize| {
            let learned = |name: &str, start: Var| cx.parameter(&format!("{name}.{head}"), Constraint::Real, start);
            let random =
                |name: &str, columns: usize| learned(name, cx.normal(&format!("{name}.{head}"), (size, columns)));
            let (query, key) = (random("query", width) / (width as f64).sqrt(), random("key", width));
            let own_place =
                if head.is_multiple_of(2) { Some(reach + head / 2) } else { reach.checked_sub(head.div_ceil(2)) };
            let lean = Var::from_fn((2 * reach + 1, 1), |place, _| f64::from(Some(place) == own_place) * locality);
            let mixed = whitened.dot(query).attend(whitened.dot(key), values, learned("bias", lean), rows.sequences());

            let (features, unexplained) = (mixed.columns(0..size), mixed.columns(size..size + 1));
            let inducing = factor.t().dot(random("taps", size)) / (size as f64).sqrt();
            let share = 1.0 / heads as f64;
            let tt = (features.square().row_sums() + unexplained) * share;
            let gram = Gram::new(inducing.t().dot(inducing) * share, features.dot(inducing * share), tt);
            (gram, query.dot(key.t()).square().sum())
        };
        let (sum, scores) = (1..heads)
            .map(of_head)
            .fold(of_head(0), |(sum, scores), (gram, own)| (sum.zip(&gram, |sum, term| sum + term), scores + own));
        cx.penalise(scores * (0.5 * strength));
        sum.with_layout(gram.layout())
    }
}
