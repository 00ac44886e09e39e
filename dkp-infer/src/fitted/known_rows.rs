//! What a fitted model knows of the rows that it was trained on.

use super::mixture::Fitted;
use dkp_core::{BatchSource, Experiment};
use ndarray::Array2;

impl Fitted {
    /// The experiments in its training table, if it has [noted](Self::noting_experiments) them.
    pub fn experiments(&self) -> &[Experiment] {
        &self.summary.experiments
    }

    /// The model with a note of the experiments in `data`, by which suggestions know what has been run, what is pending and what
    /// has failed. The note is saved with the training rows, and never in a model [without them](Self::without_rows).
    ///
    /// A model that keeps no training rows makes no note, since that would put rows into a model that is safe to pass on.
    #[must_use]
    pub fn noting_experiments(mut self, data: &dyn BatchSource) -> Self {
        let most = Experiment::most_noted(data);
        let is_wanted = most > 0 && self.description().kept_rows().is_some();
        self.summary.experiments = if is_wanted { Experiment::all(data, most) } else { Vec::new() };
        self
    }

    /// The training rows that it keeps, in the user's units and in no order.
    pub fn training_inputs(&self) -> Option<Array2<f64>> {
        let mut x = self.description().kept_rows().filter(|kept| !kept.are_made_up())?.inputs().to_owned();
        if let Some(transform) = self.schema().transform() {
            for (mut column, (offset, scale)) in x.columns_mut().into_iter().zip(transform.reversible()?.1) {
                column.mapv_inplace(|value| offset + scale * value);
            }
        }
        Some(x)
    }

    /// Some made-up rows of inputs that are spread evenly over the distribution of a table's training rows. None is a training row.
    pub fn typical_rows(&self) -> Array2<f64> {
        self.description().completer().typical_rows(self.signature().rows())
    }
}
