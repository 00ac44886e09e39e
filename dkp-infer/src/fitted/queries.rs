//! What can be asked of a fitted model.

use super::mixture::{Fitted, Part, Specialist};
use crate::predict::gradients::InputGradients;
use crate::predict::metrics::Metrics;
use crate::predict::outcomes::Quantity;
use crate::predict::prediction::Prediction;
use crate::predict::row_data::RowData;
use crate::predict::tally::Tally;
use crate::predict::truth::Truth;
use crate::rows::subset::inputs_of;
use crate::rows::terms;
use dkp_core::{Adjacency, BatchSource, Error, Model, ParameterSummary, Result};
use ndarray::{Array2, ArrayView2, AsArray, Axis, Ix2, s};
use std::collections::HashSet;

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
        self.mixed(&|_| Ok(Quantity::Target), x.into(), given)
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
        self.mixed(&|_| Ok(Quantity::Latent), x.into(), RowData::new())
    }

    /// Each parameter of its leading member that is a scalar or a short row, in the user's units where it has any. One that was sampled, or
    /// that is variational, has an interval that holds `level` of its posterior.
    pub fn parameter_summary(&self, level: f64) -> Result<Vec<ParameterSummary>> {
        self.model().trace(self.signature())?.summaries(self.parameters(), level)
    }

    /// Those of all members, and of the specialists'.
    fn models(&self) -> impl Iterator<Item = &Model> {
        let of_targets = self.specialists.iter().flat_map(|specialist| &specialist.fitted.parts);
        self.parts.iter().chain(of_targets).map(|part| &part.member.description.model)
    }

    /// The nodes that are [components](Model::components) of any member.
    pub fn components(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let all = self.models().flat_map(Model::components);
        all.filter(|&name| seen.insert(name)).collect()
    }

    /// The distribution of one of the [components](Self::components): the part of f that comes from the node `name`, with a column for
    /// each target. For real targets it is in their units, without their training mean.
    ///
    /// It is zero in the members that lack the node, so the means of a mixture's terms add up as those of one model do.
    pub fn predict_component<'a>(&self, name: &str, x: impl AsArray<'a, f64, Ix2>) -> Result<Prediction> {
        self.check_component(name)?;
        let is_whole = self.model().components().last() == Some(&name);
        let place = |model: &Model| match model.components() {
            all if is_whole && !all.contains(&name) => model.find_component(all.last().unwrap_or(&name)),
            all if all.contains(&name) || all.is_empty() => model.find_component(name),
            all => Ok(all.len()),
        };
        self.mixed(&|model| place(model).map(Quantity::Component), x.into(), RowData::new())
    }

    /// Refuses a name that is not one of the [components](Self::components), with the reason.
    pub fn check_component(&self, name: &str) -> Result<()> {
        let holder = self.models().find(|model| model.components().contains(&name));
        holder.unwrap_or(self.model()).find_component(name).map(drop)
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
        Ok(self.gradients_and_means(x.into())?.0)
    }

    fn gradients_and_means(&self, x: ArrayView2<'_, f64>) -> Result<(InputGradients, Array2<f64>)> {
        self.require_common_latent()?;
        let (mut all, mut means) =
            InputGradients::mixture(&self.of_each(|part| InputGradients::of(&part.member, &part.predictors, x))?);
        for &Specialist { target, share, ref fitted } in &self.specialists {
            let (of_row, of_input) = (s![.., target..=target], s![.., target..=target, ..]);
            let joint = InputGradients {
                mean: all.mean.slice(of_input).to_owned(),
                variance: all.variance.slice(of_input).to_owned(),
            };
            let parts =
                [(1.0 - share, (joint, means.slice(of_row).to_owned())), (share, fitted.gradients_and_means(x)?)];
            let (mixed, mixed_means) = InputGradients::mixture(&parts);
            all.mean.slice_mut(of_input).assign(&mixed.mean);
            all.variance.slice_mut(of_input).assign(&mixed.variance);
            means.slice_mut(of_row).assign(&mixed_means);
        }
        Ok((all, means))
    }

    /// The mixture of what each member predicts for the `quantity` of its own model.
    fn mixed(
        &self,
        quantity: &dyn Fn(&Model) -> Result<Quantity>,
        x: ArrayView2<'_, f64>,
        given: RowData<'_>,
    ) -> Result<Prediction> {
        let wanted = quantity(self.model())?;
        if wanted != Quantity::Target {
            self.require_common_latent()?;
        }
        let mut all = Prediction::mixture(self.of_each(|Part { member, predictors, .. }| {
            predictors.predict(member, quantity(&member.description.model)?, x, given)
        })?)?;
        for specialist in &self.specialists {
            let own = specialist.fitted.mixed(quantity, x, given.of_target(specialist.target, self.schema()))?;
            for (function, column) in
                self.functions_of(specialist).take(if wanted == Quantity::Latent { usize::MAX } else { 1 })
            {
                all = all.with_column(column, specialist.share, own.clone().of_column(function)?)?;
            }
        }
        Ok(all)
    }

    fn of_each<T>(&self, answer: impl Fn(&Part) -> Result<T>) -> Result<Vec<(f64, T)>> {
        self.parts.iter().map(|part| Ok((part.weight, answer(part)?))).collect()
    }
}
