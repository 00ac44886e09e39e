//! Normalisation.

use dkp_core::{Context, Gram, Layer};

const TINY: f64 = 1e-20;

dkp_core::settings! {
    /// G′ = s² G / mean(diag G_ii), with s² learned.
    ///
    /// With `each_item`, the features of each image, sequence or row are divided by their own root mean square instead, as in
    /// layer normalisation. Either way, an item never depends on its batch.
    pub struct Normalise {
        /// Sets where s² starts.
        variance: f64 = 1.0,
        /// Sets whether each item has a scale of its own. Without one, data fade against the inducing points layer by layer.
        each_item: bool = false,
    }
}

#[typetag::serde(name = "normalise")]
impl Layer for Normalise {
    fn forward(&self, gram: &Gram, cx: &Context) -> Gram {
        let variance = cx.positive("variance", self.variance);
        let of_inducing = variance / (gram.ii().diagonal().mean() + TINY);
        if !self.each_item {
            return gram.map(|block| block * of_inducing);
        }
        let roots = match gram.layout().token_columns().and_then(|_| cx.token_rows()) {
            Some(rows) => {
                let mean_squares = rows.spread(rows.sum(gram.tt()) / rows.lengths());
                (variance / (rows.mask().select(mean_squares, 1.0) + TINY)).sqrt()
            }
            None => {
                let positions = gram.layout().positions().unwrap_or(1);
                let by_item = gram.tt().reshape((gram.rows() / positions, positions));
                let of_items = variance / (by_item.row_sums() / positions as f64 + TINY);
                of_items.sqrt().broadcast(by_item.shape()).reshape((gram.rows(), 1))
            }
        };
        Gram::new(gram.ii() * of_inducing, gram.ti() * (roots * of_inducing.sqrt()), gram.tt() * roots.square())
            .with_joint(gram.joint().map(|block| block * roots * roots.t()))
            .with_layout(gram.layout())
    }
}
