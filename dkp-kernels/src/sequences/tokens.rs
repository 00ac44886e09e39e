//! The input layer for sequences.

use dkp_core::statrs::distribution::{ContinuousCDF, Normal};
use dkp_core::{Constraint, Context, Gram, Input, Layout, Signature, Var, Vocabulary, limits};

/// Each wave is this many times as long as the one before.
const WAVE_RATIO: f64 = 4.0;
const MOST_WAVES: usize = 16;

dkp_core::settings! {
    /// The Gram matrix of each token's learned embedding, beside sines and cosines of its position r: those of r / 4ᵏ.
    ///
    /// The inducing points are learned in the same space.
    pub struct Tokens {
        /// Sets the number of inducing points.
        inducing: usize = 32,
        /// Sets the length of an embedding.
        embedding: usize = 32,
        /// Sets the standard deviation of the embeddings' entries at the start.
        deviation: f64 = 1.0,
        /// Sets the number of wavelengths. With none, a token has no position.
        waves: usize = 4,
        /// Sets whether the distance from the end of the sequence has waves too.
        from_end: bool = false,
        /// Gives each token an embedding of its own at each of this many first positions, which is added to the usual one. It
        /// starts at zero, and suits sequences that are aligned.
        places: usize = 0,
        /// Sets the share of the tokens that training takes as unknown, which is not learned.
        dropout: f64 = 0.0,
    }
}

#[typetag::serde(name = "dkp.tokens")]
impl Input for Tokens {
    fn forward(&self, batch: Var, cx: &Context) -> Gram {
        let layout = cx.layout();
        let (Layout::Sequences { vocabulary, .. }, Some(rows)) = (layout, cx.token_rows()) else {
            cx.require(false, "tokens are those of sequences, which these data are not; name a column of them");
            return Gram::from_features(batch, batch, cx);
        };
        let Self { deviation, dropout, waves, places, .. } = *self;
        let are_valid =
            deviation > 0.0 && (0.0..1.0).contains(&dropout) && waves <= MOST_WAVES && places <= limits::TOKENS;
        let rule = "`deviation` must be positive, `dropout` below 1, `waves` at most 16 and `places` at most 4096";
        if !cx.require(are_valid, rule) {
            return Gram::from_features(batch, batch, cx);
        }

        let mut numbers = rows.numbers();
        if cx.is_training() && dropout > 0.0 {
            let is_dropped =
                cx.row_normal("dropout", numbers.shape()).less_than(Normal::standard().inverse_cdf(dropout));
            numbers = is_dropped.select(f64::from(Vocabulary::UNKNOWN), numbers);
        }
        let learned = |name: &str, start: Var| cx.parameter(name, Constraint::Real, start);
        let width = cx.size("embedding", self.embedding, limits::WIDTH);
        let mut features =
            learned("embeddings", cx.normal("embeddings", (vocabulary, width)) * deviation).gather(numbers);
        if places > 0 {
            let by_place = learned("placed_embeddings", Var::full((places.saturating_mul(vocabulary), width), 0.0));
            features += by_place.gather(rows.positions() * vocabulary as f64 + numbers);
        }
        if waves > 0 {
            // Looking the waves up is far cheaper than working them out for each token.
            let table = Var::from_fn((layout.token_columns().unwrap_or(1), 2 * waves), |position, column| {
                let angle = position as f64 / WAVE_RATIO.powi((column % waves) as i32);
                if column < waves { angle.sin() } else { angle.cos() }
            });
            features = features.beside(table.gather(rows.positions()));
            if self.from_end {
                features = features.beside(table.gather(rows.positions_from_end()));
            }
        }
        let shape = (cx.size("inducing", self.inducing, limits::INDUCING), features.cols());
        let inducing = learned("inducing", cx.normal("inducing", shape));
        let gram = Gram::new(inducing.dot(inducing.t()), features.dot(inducing.t()), features.square().row_sums());
        gram.map(|block| block / features.cols() as f64).with_layout(layout)
    }

    fn example(&self) -> Signature {
        Signature::new(7, 1, 10).with_layout(Layout::Sequences { length: 6, vocabulary: 5 })
    }
}
