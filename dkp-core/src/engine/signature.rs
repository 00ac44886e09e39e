//! The facts about the data that shape a recorded model.

use super::Sampled;
use crate::{InputColumn, Layout, Schema, Transform, Units};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The sizes of the data that a model is fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    inputs: usize,
    targets: usize,
    rows: usize,
    layout: Layout,
    jitter: f64,
    /// That of the data rows, if it is less than the inducing points'.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row_jitter: Option<f64>,
    pub(crate) target_scales: Vec<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) target_offsets: Vec<f64>,
    /// Kept only for a model graph, whose nodes choose among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<InputColumn>,
    /// Stored files may name a rule of integration. There is now only one.
    #[serde(default, skip_serializing)]
    quadrature: IgnoredAny,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    total_weight: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sampled: Option<Sampled>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_calibrated: bool,
    /// It follows from the posterior, so no file holds it.
    #[serde(skip)]
    has_draws: bool,
    /// The name and the scale of each input. They follow from the schema, so no file holds them.
    #[serde(skip)]
    input_scales: Arc<[(String, f64)]>,
    /// The [group](Self::group_of) of each target, unless all are in one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    target_groups: Vec<usize>,
    /// The targets that are missing in many of the rows that have another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) patchy_targets: Vec<usize>,
}

impl Signature {
    /// The jitter that suits double precision. It acts as noise in every layer, so more of it lowers the ELBO on clean data.
    pub const DEFAULT_JITTER: f64 = 1e-8;

    /// Independent rows with `inputs` columns and `targets` encoded target columns, of which `rows` are for training.
    pub fn new(inputs: usize, targets: usize, rows: usize) -> Self {
        Self {
            inputs,
            targets,
            rows,
            layout: Layout::Points,
            jitter: Self::DEFAULT_JITTER,
            row_jitter: None,
            target_scales: Vec::new(),
            target_offsets: Vec::new(),
            columns: Vec::new(),
            quadrature: IgnoredAny,
            total_weight: None,
            sampled: None,
            is_calibrated: false,
            has_draws: false,
            input_scales: Arc::default(),
            target_groups: Vec::new(),
            patchy_targets: Vec::new(),
        }
    }

    /// Says what the rows stand for.
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Sets the number of training rows.
    pub fn with_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Sets the jitter.
    pub fn with_jitter(self, jitter: f64) -> Self {
        Self { jitter, row_jitter: None, ..self }
    }

    /// Gives the data rows a jitter of their own. Theirs is noise in the model, while that of the inducing points only
    /// loosens the bound a little, so it pays to keep theirs low.
    pub fn with_row_jitter(self, jitter: f64) -> Self {
        Self { row_jitter: Some(jitter), ..self }
    }

    /// Says what each real target was divided by.
    pub fn with_target_scales(self, target_scales: Vec<f64>) -> Self {
        Self { target_scales, ..self }
    }

    /// Says what was taken from each real target.
    pub fn with_target_offsets(self, target_offsets: Vec<f64>) -> Self {
        Self { target_offsets, ..self }
    }

    /// Takes the [units of the inputs](Self::input_units) from `schema`.
    pub fn with_input_scales(self, schema: &Schema) -> Self {
        let scaling = schema.transform().and_then(Transform::reversible).map(|(_, scaling)| scaling);
        let scales = schema.inputs().iter().cloned().zip(scaling.into_iter().flatten().map(|(_, scale)| scale));
        Self { input_scales: scales.collect(), ..self }
    }

    /// The units of a row with an entry for each standardised input.
    pub fn input_units(&self) -> Units {
        let unscaled = (self.layout == Layout::Points).then_some(1.0);
        let of_input = |input| {
            self.input_scales.get(input).map_or(("", unscaled), |(name, scale): &(String, f64)| (name, Some(*scale)))
        };
        Units::new((0..self.inputs).map(of_input))
    }

    /// Says what each input is.
    pub fn with_columns(self, columns: Vec<InputColumn>) -> Self {
        Self { columns, ..self }
    }

    /// Names the inputs, where there are no data to say more of them.
    pub fn with_column_names(self, names: &[String]) -> Self {
        self.with_columns(names.iter().cloned().map(InputColumn::unknown).collect())
    }

    /// Sets the [group](Self::group_of) of each target.
    pub fn with_target_groups(self, groups: Vec<usize>) -> Self {
        Self { target_groups: if groups.iter().all(|&group| group == 0) { Vec::new() } else { groups }, ..self }
    }

    /// Says which targets are missing in many of the rows that have another.
    pub fn with_patchy_targets(self, patchy_targets: Vec<usize>) -> Self {
        Self { patchy_targets, ..self }
    }

    /// Whether any target is [patchy](crate::Task::is_patchy).
    pub fn has_patchy_targets(&self) -> bool {
        !self.patchy_targets.is_empty()
    }

    /// The first target that is known in the same training rows as `target`.
    pub fn group_of(&self, target: usize) -> usize {
        self.target_groups.get(target).copied().unwrap_or(0)
    }

    /// Says that the training rows now span the ranges of `schema`, which a refit's may pass those that the inputs were
    /// described on.
    pub fn spanning(mut self, schema: &Schema) -> Self {
        for (column, (_, places)) in schema.columns().into_iter().enumerate() {
            if let Some((input, range)) = self.columns.get_mut(places.start).zip(schema.ranges().input(column)) {
                input.span(range.low, range.high);
            }
        }
        self
    }

    /// Sets the sum of the training rows' weights, if they have any.
    pub fn with_total_weight(self, total_weight: Option<f64>) -> Self {
        Self { total_weight, ..self }
    }

    /// Says that the model's unknowns come from a sampler.
    pub fn with_sampled(self, sampled: Sampled) -> Self {
        Self { sampled: Some(sampled), ..self }
    }

    /// Gives the model a [calibration](crate::Model::CALIBRATION).
    pub fn calibrated(self) -> Self {
        Self { is_calibrated: true, ..self }
    }

    /// Whether the model has a [calibration](crate::Model::CALIBRATION).
    pub fn is_calibrated(&self) -> bool {
        self.is_calibrated
    }

    /// Says whether the parameters have a value in each draw.
    pub fn with_draws(self, has_draws: bool) -> Self {
        Self { has_draws, ..self }
    }

    /// Whether the parameters have a value in each draw.
    pub fn has_draws(&self) -> bool {
        self.has_draws
    }

    /// Which of the model's unknowns come from a sampler, if any do.
    pub fn sampled(&self) -> Option<Sampled> {
        self.sampled
    }

    /// The sum of the weights of the training rows that have a target. Without weights, it is their number.
    pub fn total_weight(&self) -> f64 {
        self.total_weight.unwrap_or(self.rows as f64)
    }

    /// What each input is, if the model is a graph of nodes.
    pub fn columns(&self) -> &[InputColumn] {
        &self.columns
    }

    /// The number of input columns.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of target columns as the likelihood sees them: one for each class, if they are classes.
    pub fn targets(&self) -> usize {
        self.targets
    }

    /// The number of training rows that have a target.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// What the rows stand for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The share of a kernel matrix's mean diagonal that is added to its diagonal.
    pub fn jitter(&self) -> f64 {
        self.jitter
    }

    /// The jitter of the data rows.
    pub fn row_jitter(&self) -> f64 {
        self.row_jitter.unwrap_or(self.jitter)
    }

    /// Gives the [columns](Self::columns), if it has any, these names in place of their own.
    pub fn renaming_columns(mut self, names: &[String]) -> Self {
        self.columns.iter_mut().zip(names).for_each(|(column, name)| column.rename(name));
        self
    }
}
