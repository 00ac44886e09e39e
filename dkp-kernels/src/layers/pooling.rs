//! Global average pooling.

use super::convolution::image_size;
use super::residual_variances;
use dkp_core::{Context, Gram, Layer, Sparse, Var};

dkp_core::settings! {
    /// ti′ = mean ti and tt′ = |mean U|² + Σ S / Q², over the Q positions of each image: the Gram matrix of its mean
    /// features, if what the inducing points leave undetermined is independent from one position to the next.
    pub struct AveragePool {}
}

#[typetag::serde(name = "average-pool")]
impl Layer for AveragePool {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let Some((height, width)) = image_size(gram, cx) else { return *gram };
        let (positions, share) = (height * width, 1.0 / (height * width) as f64);
        let images = gram.rows() / positions;
        let rows = (0..images).map(|image| (0..positions).map(move |position| (position * images + image, share)));
        let average = Sparse::from_rows(gram.rows(), rows);
        let mean = |values| {
            average.as_ref().map_or_else(|| Var::invalid("the rows are not images"), |matrix| matrix.dot(values))
        };
        let (factor, residual) = residual_variances(gram, cx);
        let ti = mean(gram.ti());
        Gram::new(gram.ii(), ti, factor.solve_lower_rows(ti).square().row_sums() + mean(residual) * share)
    }
}
