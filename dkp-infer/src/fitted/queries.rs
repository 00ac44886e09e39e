//! What can be asked of a fitted model.

use super::mixture::{Fitted, Part};
use crate::predict::gradients::InputGradients;
use crate::predict::metrics::Metrics;
use crate::predict::outcomes::Quantity;
use crate::predict::prediction::Prediction;
use crate::predict::row_data::RowData;
use crate::predict::tally::Tally;
use crate::predict::truth::Truth;
use crate::rows::subset::inputs_of;
use crate::rows::terms;
use dkp_core::{Adjacency, BatchSource, Error, Model, Result};
use ndarray::{ArrayView2, AsArray, Axis, Ix2};

/// The rows that are scored at a time, which bounds the memory of their mixtures.
const BLOCK_ROWS: usize = 4096;

const BLOCK_VALUES: usize = 1 << 21;

impl Fitted {
    /// The distribution of y at each row of `x`. In a table, NaN marks a missing cell, which is inferred from the rest of its
    /// row and widens the distribution.
    ///
    /// The result holds every row's mixture, a few kilobytes each, so pass a very long table in blocks.
    pub fn predict<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.predict_with(x, RowData::new())
    }

    /// [`predict`](Self::predict), for rows that have any of offsets, side data and edges.
    pub fn predict_with<'a>(&self, x: impl AsArray<'a, f64, Ix2>, given: RowData<'_>) -> Result<Prediction> {
        self.mixed(|_| Ok(Quantity::Target), x.into(), given)
    }

    /// [`predict`](Self::predict), for rows with side data such as known error bars.
    pub fn predict_with_side<'a, 'b>(
        &self,
        x: impl AsArray<'a, f64, Ix2>,
        side: impl AsArray<'b, f64, Ix2>,
    ) -> Result<Prediction> {
        self.predict_with(x, RowData::new().side(side))
    }

    /// [`predict`](Self::predict), for all the nodes of a graph, which need not be the one that was trained on.
    pub fn predict_nodes<'a>(&self, x: impl AsArray<'a, f64, Ix2>, adjacency: &Adjacency) -> Result<Prediction> {
        self.predict_with(x, RowData::new().adjacency(adjacency))
    }

    /// The distribution of the latent functions, without the likelihood's noise or any row's offset. For real targets,
    /// the first of them are in the targets' units.
    pub fn predict_latent<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.mixed(|_| Ok(Quantity::Latent), x.into(), RowData::new())
    }

    /// The distribution of one of the model's [components](Model::components): the part of f that comes from the node
    /// `name`, with a column for each target. For real targets it is in their units, without their training mean.
    pub fn predict_component<'a>(&self, name: &str, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.mixed(|model| model.find_component(name).map(Quantity::Component), x.into(), RowData::new())
    }

    /// [`predict`](Self::predict), for some rows of a source, with their offsets and side data. Of a graph they must be all.
    pub fn predict_rows(&self, data: &dyn BatchSource, rows: &[usize]) -> Result<Prediction> {
        let offsets = data.row_offsets().map(|offsets| offsets.select(Axis(0), rows));
        let side = data.side().map(|side| side.select(Axis(0), rows));
        let (offsets, side) = (offsets.as_ref().map(|all| all.view()), side.as_ref().map(|all| all.view()));
        self.predict_with(&inputs_of(data, rows), RowData { offsets, side, adjacency: data.adjacency() })
    }

    /// Scores the predictions for held-out rows, with intervals that should cover `level` of them. Missing targets are left out.
    pub fn evaluate(&self, data: &dyn BatchSource, level: f64) -> Result<Metrics> {
        if data.schema().classes() != self.schema().classes() {
            return Err(Error::Data("the data's classes are not those of the model, in its order".into()));
        }
        if data.schema().sequence().map(|(_, words)| words) != self.schema().sequence().map(|(_, words)| words) {
            return Err(Error::Data(
                "the data's vocabulary is not the model's; read them with `Table::dataset_like`".into(),
            ));
        }
        terms::check(data)?;
        // A likelihood that was chosen for the user must not refuse a value that their training rows happened to lack.
        if !self.summary().is_default || data.targets().ncols() != self.schema().targets().len() {
            self.description().encoding.check(data, self.schema())?;
        }

        let fitting = (BLOCK_VALUES / data.schema().inputs().len().max(1)).clamp(1, BLOCK_ROWS).next_power_of_two();
        let length = data.adjacency().map_or(fitting, |_| data.rows().max(1));
        let mut tally = Tally::default();
        for start in (0..data.rows()).step_by(length) {
            let rows = Vec::from_iter(start..data.rows().min(start + length));
            let truth = Truth::new(data, &rows);
            if !(0..rows.len()).any(|row| truth.is_scored(row)) {
                continue;
            }
            tally.add(&self.predict_rows(data, &rows)?, &truth, level)?;
        }
        tally.metrics(Some(self.schema()))
    }

    /// The gradients, at each row of `x`, of the mean and the variance of each target's latent function. They are exact
    /// for the model's own draws, but that a large table's are central differences. Each call repeats the work at the inducing points, so give it many rows at once.
    pub fn input_gradients<'a>(&self, x: impl AsArray<'a, f64, Ix2>) -> Result<InputGradients> {
        let x = x.into();
        self.require_common_latent()?;
        Ok(InputGradients::mixture(&self.of_each(|part| InputGradients::of(&part.member, &part.predictors, x))?))
    }

    /// The mixture of what each member predicts for the `quantity` of its own model.
    fn mixed(
        &self,
        quantity: impl Fn(&Model) -> Result<Quantity>,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Prediction> {
        if quantity(self.model())? != Quantity::Target {
            self.require_common_latent()?;
        }
        Prediction::mixture(self.of_each(|Part { member, predictors, .. }| {
            predictors.predict(member, quantity(&member.description.model)?, x, given)
        })?)
    }

    fn of_each<T>(&self, answer: impl Fn(&Part) -> Result<T>) -> Result<Vec<(f64, T)>> {
        self.parts.iter().map(|part| Ok((part.weight, answer(part)?))).collect()
    }
}
