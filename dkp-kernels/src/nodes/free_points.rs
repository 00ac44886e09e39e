//! Inducing points that are learned among the features, and need be no possible rows.

use super::smooth_and_rough::{Features, SmoothAndRough, repeat_columns};
use dkp_core::{ChosenColumns, Constraint, Context, Gram, ModelNode, NormalPrior, Var, limits};

/// A category's embedding starts this close to zero, where one that was never seen stays.
const EMBEDDING_START: f64 = 0.05;
/// The steps of an embedding and of a point, as multiples of the learning rate. A rare category would otherwise follow its few rows at
/// once, and a point's entries are divided by the root of their number.
const EMBEDDING_STEP: f64 = 0.1;
const POINT_STEP: f64 = 3.0;

dkp_core::settings! {
    /// G = F Fᵀ, for the [smooth and rough](SmoothAndRough) features F of the data's rows, and free vectors for the inducing points.
    ///
    /// The parameter `points` starts as noise of about unit length, so the model holds no training row. Each column of codes has an
    /// embedding of its categories among the features, with a normal prior. In training, a row's columns are dropped at random.
    pub struct FreePoints {
        /// Sets the features.
        features: SmoothAndRough = SmoothAndRough::default(),
        /// Sets the number of inducing points.
        points: usize = 128,
        /// Sets the chance that a column of a row is dropped in a training step.
        dropout: f64 = 0.1,
        /// Sets the length of a category's embedding.
        embedding: usize = 8,
    }
}

#[typetag::serde(name = "dkp.free-points")]
impl ModelNode for FreePoints {
    fn columns(&self) -> Option<&[String]> {
        self.features.columns()
    }

    fn forward(&self, _from: &[Gram], columns: &ChosenColumns, cx: &Context) -> Gram {
        let Features { of_inputs, code_weights, mut column_of } = self.features.of_rows(columns, cx);
        let length = cx.size("embedding", self.embedding, limits::WIDTH);
        let embedded = columns.codes().zip(columns.code_indices()).zip(&code_weights).enumerate().map(
            |(place, ((input, indices), &weight))| {
                let (name, shape) = (format!("embedding.{place}"), (input.levels().unwrap_or(0) + 1, length));
                cx.scale_steps(&name, Var::scalar(EMBEDDING_STEP));
                let start = cx.normal(&name, shape) * EMBEDDING_START;
                cx.parameter_with_prior(&name, start, &NormalPrior::new(0.0, 1.0)).gather(indices) * weight
            },
        );
        let Some(rows) = of_inputs.into_iter().chain(embedded).reduce(Var::beside) else {
            let nothing = Var::invalid("it reads no column; name one in `columns`");
            return Gram::new(nothing, nothing, nothing);
        };
        let of_codes = column_of.split_off(column_of.len() - code_weights.len());
        column_of.extend(of_codes.into_iter().flat_map(|column| std::iter::repeat_n(column, length)));
        let column_count = column_of.iter().max().map_or(1, |last| last + 1);
        let kept = repeat_columns(cx.dropout("kept", (rows.rows(), column_count), self.dropout), &column_of);

        let shape = (cx.size("points", self.points, limits::INDUCING), rows.cols());
        cx.scale_steps("points", Var::scalar(POINT_STEP));
        let points = cx.parameter("points", Constraint::Real, cx.normal("points", shape));
        Gram::from_features(points / (rows.cols() as f64).sqrt(), rows * kept, cx).with_layout(cx.layout_of_rows())
    }

    fn has_own_points(&self) -> bool {
        true
    }

    fn takes_codes(&self) -> bool {
        true
    }
}
