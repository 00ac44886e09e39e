//! Convolution along sequences.

use super::token_rows;
use dkp_core::{Constraint, Context, Gram, Layer, Var, limits};

dkp_core::settings! {
    /// ii′ = (1/D) Σ_d C_d ii C_dᵀ, ti′\[r\] = (1/D) Σ_d ti\[r + d\] C_dᵀ and tt′\[r\] = (1/D) Σ_d tt\[r + d\], over the
    /// first D of the shifts 0, −1, 1, −2, …. Beyond the ends of a sequence there are zeros.
    ///
    /// The parameter `taps.d` is √P C_dᵀ, for P old points.
    pub struct SequenceConvolution {
        /// Sets the number of inducing points in the result.
        inducing: usize = 32,
        /// Sets D.
        taps: usize = 3,
    }
}

#[typetag::serde(name = "dkp.sequence-convolution")]
impl Layer for SequenceConvolution {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let Some(rows) = token_rows(gram, cx) else { return *gram };
        let shape = (gram.size(), cx.size("inducing", self.inducing, limits::INDUCING));
        let count = cx.size("taps", self.taps, limits::TAPS);
        let (mut ii, mut ti, mut tt) = (Var::scalar(0.0), Var::scalar(0.0), Var::scalar(0.0));
        for index in 0..count {
            let name = format!("taps.{index}");
            let tap = cx.parameter(&name, Constraint::Real, cx.normal(&name, shape)) / (gram.size() as f64).sqrt();
            let offset = index.div_ceil(2) as isize * if index.is_multiple_of(2) { 1 } else { -1 };
            ii += tap.t().dot(gram.ii().dot(tap));
            ti += rows.shifted(gram.ti(), offset).dot(tap / count as f64);
            tt += rows.shifted(gram.tt(), offset);
        }
        Gram::new(ii / count as f64, ti, tt / count as f64).with_layout(gram.layout())
    }
}
