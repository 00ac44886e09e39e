//! The effect of each group, in a model with random effects.

use dkp_core::ndarray::{Array2, ArrayView1, ArrayView2, AsArray, Axis, Ix2, s};
use dkp_core::{Error, Field, FieldKind, ModelNode, Result};
use dkp_infer::{Fitted, Prediction};
use serde::Serialize;
use std::collections::HashSet;
use std::ops::Range;

/// At this many times the reach of its column, a slope is all but the whole of a group's effect.
const FAR: f64 = 1e7;
const BLOCK_ROWS: usize = 4_096;

/// The intercept or one slope of one group, as it differs from the population's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GroupEffect {
    /// The node of the model graph.
    pub node: String,
    /// The group's label in each of the node's columns.
    pub group: Vec<String>,
    /// `intercept`, or the column that it is a slope in.
    pub term: String,
    /// The target that it acts on.
    pub target: String,
    /// The mean of its posterior, in the units of the latent function, which for a Gaussian are the target's.
    pub mean: f64,
    /// The standard deviation of its posterior.
    pub sd: f64,
}

type Column = (Field, Range<usize>);

impl GroupEffect {
    /// Those of each group that has a row among the inputs `x`. One that the model never saw has a mean of zero, and the population's deviation.
    pub fn all<'a>(fitted: &Fitted, x: impl AsArray<'a, f64, Ix2>) -> Result<Vec<Self>> {
        let (x, mut effects) = (x.into(), Vec::new());
        if x.is_empty() || x.ncols() != fitted.schema().inputs().len() {
            return Err(Error::Data(format!(
                "the model takes rows of {} input column(s)",
                fitted.schema().inputs().len()
            )));
        }
        for (name, node) in fitted.model().nodes().filter(|(_, node)| node.groups_rows()) {
            effects.extend(of_node(fitted, name, node, x)?);
        }
        if effects.is_empty() {
            return Err(Error::Model("the model has no `random-effects` node; fit it with one, or with groups".into()));
        }
        Ok(effects)
    }
}

fn of_node(fitted: &Fitted, name: &str, node: &dyn ModelNode, x: ArrayView2<'_, f64>) -> Result<Vec<GroupEffect>> {
    let (schema, columns) = (fitted.schema(), fitted.schema().columns());
    let named = |names: &[String]| {
        Vec::from_iter(names.iter().filter_map(|name| columns.iter().find(|(field, _)| field.name() == name)))
    };
    let labelling = named(node.columns().unwrap_or_default());
    let slopes = Vec::from_iter(
        named(node.further_columns()).into_iter().flat_map(|(field, places)| places.clone().take(field.fill().len())),
    );

    let (mut seen, mut groups, mut rows) = (HashSet::new(), Vec::new(), Vec::new());
    for (row, inputs) in x.rows().into_iter().enumerate() {
        let labels = Vec::from_iter(labelling.iter().map(|column| label(column, inputs)));
        if seen.insert(labels.clone()) {
            groups.push(labels);
            rows.push(row);
        }
    }
    let mut effects = Vec::new();
    for (groups, rows) in groups.chunks(BLOCK_ROWS).zip(rows.chunks(BLOCK_ROWS)) {
        let mut at_zero = x.select(Axis(0), rows);
        schema.fill_gaps(at_zero.view_mut());
        slopes.iter().for_each(|&place| at_zero.column_mut(place).fill(0.0));
        let mut add = |term: &str, [mean, sd]: [Array2<f64>; 2]| {
            let names = schema.classes().filter(|classes| classes.len() == mean.ncols()).unwrap_or(schema.targets());
            for ((row, function), &mean) in mean.indexed_iter().filter(|((_, function), _)| *function < names.len()) {
                let (node, group, target) = (name.to_owned(), groups[row].clone(), names[function].clone());
                effects.push(GroupEffect { node, group, term: term.to_owned(), target, mean, sd: sd[[row, function]] });
            }
        };
        let moments = |prediction: Prediction, divisor: f64| [prediction.mean() / divisor, prediction.sd() / divisor];
        let intercepts = moments(fitted.predict_component(name, &at_zero)?, 1.0);
        if slopes.is_empty() || intercepts[0].iter().any(|&mean| mean != 0.0) {
            add("intercept", intercepts);
        }
        for &place in &slopes {
            let reach = x.column(place).fold(0.0, |most: f64, value| most.max(value.abs()));
            let far = FAR * fitted.signature().columns()[place].scale().unwrap_or(1.0).max(reach);
            let mut at_far = at_zero.clone();
            at_far.column_mut(place).fill(far);
            add(&schema.inputs()[place], moments(fitted.predict_component(name, &at_far)?, far));
        }
    }
    Ok(effects)
}

fn label((field, places): &Column, inputs: ArrayView1<'_, f64>) -> String {
    match (field.kind(), field.decode(inputs.slice(s![places.clone()]))) {
        (_, cell) if cell.is_nan() => "(new)".into(),
        (FieldKind::Categories(words), cell) => words.get(cell as usize).cloned().unwrap_or_default(),
        (FieldKind::Boolean, cell) => (cell != 0.0).to_string(),
        (_, cell) => cell.to_string(),
    }
}
