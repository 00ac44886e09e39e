//! Where a fit begins: the description of the model on its data, and the first values of the parameters.

use super::Checkpoint;
use super::batches::shuffled;
use super::blocks::first_sites;
use super::nuts::for_sampling;
use super::same_rows::digest;
use super::settings::Settings;
use super::target_groups::grouped;
use crate::encoding::Encoding;
use crate::kept::KeptRows;
use crate::unseen::Relations;
use crate::{Description, Fitted, Subset, Summary, row_terms};
use dkp_core::engine::{Ranges, Signature, StartRows, describe_columns};
use dkp_core::wording::option;
use dkp_core::{Adjacency, BatchSource, Error, Model, Parameters, Result, limits, message};
use ndarray::{Array2, Axis};
use std::collections::HashSet;

const SINGLE_PRECISION_JITTER: f64 = 1e-4;
/// The most input values that are copied for the starts, unless there are more inducing points than that has rows.
const START_ENTRIES: usize = 1 << 22;
const START_HOPS: usize = 4;

/// What a run starts from.
#[derive(Clone, Copy)]
pub(super) enum Start<'a> {
    /// The model's own starting values.
    Fresh(&'a Model),
    /// The parameters of an earlier fit, with a new optimiser.
    Warm(&'a Fitted),
    /// The middle of a run.
    Resume(&'a Checkpoint),
}

impl<'a> Start<'a> {
    /// The model on its data, once they are known to suit each other.
    pub fn description(self, settings: &Settings, data: &dyn BatchSource) -> Result<Description> {
        match self {
            Self::Warm(fitted) if settings.sampling.is_some() || fitted.signature().sampled().is_some() => {
                Err(Error::Setting("sampling has no warm start, and gives none; fit the model afresh".into()))
            }
            Self::Resume(_) if settings.sampling.is_some() => {
                Err(Error::Setting("sampling cannot be resumed; start afresh".into()))
            }
            Self::Fresh(model) => keeping_rows(settings, fresh(settings, model, data)?, data),
            Self::Warm(fitted) => keeping_rows(settings, warm(settings, fitted, data)?, data),
            Self::Resume(checkpoint) => {
                row_terms::check(data)?;
                checkpoint.check_data(data)?;
                Ok(checkpoint.fitted.description.clone())
            }
        }
    }

    /// The first values of the parameters. They can take much memory, so ask only once the run is known to fit.
    pub fn parameters(self, description: &Description, data: &dyn BatchSource) -> Result<Parameters> {
        match self {
            Self::Fresh(_) => starts(description, data),
            Self::Warm(fitted) => warm_starts(fitted, description, data),
            Self::Resume(checkpoint) => Ok(checkpoint.fitted.parameters.clone()),
        }
    }

    /// The checkpoint, if the run is a resumed one.
    pub fn checkpoint(self) -> Option<&'a Checkpoint> {
        match self {
            Self::Resume(checkpoint) => Some(checkpoint),
            Self::Fresh(_) | Self::Warm(_) => None,
        }
    }
}

fn fresh(settings: &Settings, model: &Model, data: &dyn BatchSource) -> Result<Description> {
    settings.objective().check(model)?;
    model.validate()?;
    check(data)?;
    row_terms::check_offset(model.likelihood(), data)?;
    let encoding = Encoding::fit(model.likelihood(), data)?;
    let (columns, schema) = if model.is_graph() { describe_columns(data) } else { (Vec::new(), data.schema().clone()) };
    let schema = schema.with_ranges(Ranges::of(data));
    let jitter = if settings.precision.is_double() { Signature::DEFAULT_JITTER } else { SINGLE_PRECISION_JITTER };
    let signature = Signature::new(schema.inputs().len(), encoding.scales.len(), data.rows_with_targets().len())
        .with_layout(schema.layout())
        .with_columns(columns)
        .with_jitter(model.jitter().unwrap_or(jitter))
        .with_target_scales(encoding.scales.clone())
        .with_target_offsets(encoding.offsets.clone());
    let mut signature = completed(signature, model, data);
    signature = signature.with_members(settings.members.as_ref().map(|members| members.count));
    if settings.sampling.is_some() {
        signature = for_sampling(signature, model, data)?;
    } else {
        signature = grouped(signature, model, data);
    }
    let (draws, seed, summary) = (settings.prediction_draws, settings.seed, Summary::default());
    let description = Description {
        model: model.clone(),
        schema,
        signature,
        encoding,
        draws,
        seed,
        summary,
        rows_digest: None,
        relations: None,
        kept: None,
    };
    Ok(with_relations(description, data))
}

/// Adds how the columns go together. A refit keeps the earlier ones if its rows come as other columns, such as an array's.
fn with_relations(description: Description, data: &dyn BatchSource) -> Description {
    let (columns, inputs) = (description.schema.columns().len(), description.schema.inputs().len());
    let own = description.can_adjust().then(|| Relations::of(data)).filter(|own| own.suit(columns, inputs));
    Description { relations: own.or(description.relations), ..description }
}

/// Adds the training rows if the read-out conditions on them, in place of an earlier fit's, and otherwise their digest.
fn keeping_rows(settings: &Settings, mut description: Description, data: &dyn BatchSource) -> Result<Description> {
    if description.model.conditioning().is_none() {
        return Ok(Description { rows_digest: digest(&as_given(settings, data)), ..description });
    }
    if !description.signature.layout().can_split_rows() {
        return Err(Error::Model(
            "output.readout: it takes rows one by one, which a graph's are not; use another".into(),
        ));
    }
    description.model.trace(&description.signature)?;
    let (order, observed) = shuffled_rows(data, description.seed);
    let mut kept = KeptRows::gather(&description, data, &order[..observed]);
    let earlier = description.kept.replace(kept.clone());
    kept.sites = first_sites(&description, &kept)?;
    if let Some(earlier) = earlier {
        kept.inherit_sites(&earlier);
    }
    Ok(Description { kept: Some(kept), ..description })
}

/// All rows in a random order, with those that have a target and a weight first; and how many those are.
fn shuffled_rows(data: &dyn BatchSource, seed: u64) -> (Vec<usize>, usize) {
    let mut order = vec![0; data.rows()];
    shuffled(&mut order, seed, u64::MAX);
    let mut lacks_target = vec![true; data.rows()];
    for row in data.counted_rows() {
        lacks_target[row] = false;
    }
    order.sort_by_key(|&row| lacks_target[row]);
    (order, lacks_target.iter().filter(|&&lacks| !lacks).count())
}

fn warm(settings: &Settings, fitted: &Fitted, data: &dyn BatchSource) -> Result<Description> {
    check(data)?;
    let (old, new) = (fitted.schema(), data.schema());
    if (old.inputs(), old.targets(), old.classes(), old.side(), old.row_columns().offset_name())
        != (new.inputs(), new.targets(), new.classes(), new.side(), new.row_columns().offset_name())
    {
        return Err(Error::Data("a warm start needs the model's own columns and classes, in its order".into()));
    }
    if old.sequence() != new.sequence() {
        return Err(Error::Data(
            "a warm start needs the model's own vocabulary; read the rows with `Table::dataset_like`".into(),
        ));
    }
    fitted.description.encoding.check(data, old)?;
    if settings.step_limit(1) == 0 || settings.time.is_some_and(|time| time.is_zero()) {
        check_needs_no_steps(fitted, &as_given(settings, data))?;
    }
    let signature = fitted.signature().clone().with_rows(data.rows_with_targets().len());
    let signature = completed(signature, fitted.model(), data);
    let summary = Summary { is_default: fitted.summary().is_default, ..Summary::default() };
    let schema = old.clone().with_ranges(Ranges::of(data));
    let signature = signature.spanning(&schema);
    // The model's seed stays, since it orders the rows that its parameters belong to, and keys its predictions' draws.
    Ok(with_relations(Description { schema, signature, summary, ..fitted.description.clone() }, data))
}

/// `data` without the counts that the settings put in place of their own, by which their user would not know them.
fn as_given<'a>(settings: &Settings, data: &'a dyn BatchSource) -> Subset<'a> {
    let rows = Subset::all(data);
    if settings.counts.is_some() { rows.without_weights().without_repeats() } else { rows }
}

/// Refuses new rows that only training could take in.
fn check_needs_no_steps(fitted: &Fitted, data: &dyn BatchSource) -> Result<()> {
    let model = fitted.model();
    if model.conditioning().is_some()
        || model.trace(fitted.signature())?.stores_targets()
        || fitted.was_trained_on(data)?
    {
        return Ok(());
    }
    Err(Error::setting(message!(
        "these are not the rows that the model was trained on, and its read-out learns from rows only in steps, so a refit \
         of no steps would ignore them; raise {}",
        option("steps")
    )))
}

/// Adds the rows' total weight.
fn completed(mut signature: Signature, model: &Model, data: &dyn BatchSource) -> Signature {
    // Its batches are drawn from the rows that it keeps, so a batch stands for those alone.
    if model.conditioning().is_some() {
        signature = signature.with_rows(data.counted_rows().len());
    }
    signature.with_total_weight(row_terms::total_weight(data))
}

/// Keeps every value whose shape doesn't depend on the number of rows, and keeps frozen what was.
pub(super) fn warm_starts(fitted: &Fitted, description: &Description, data: &dyn BatchSource) -> Result<Parameters> {
    let mut parameters = starts(description, data)?;
    parameters.carry_over(&fitted.parameters.in_draw(0))?;
    Ok(parameters)
}

fn check(data: &dyn BatchSource) -> Result<()> {
    let (schema, side) = (data.schema(), data.side().map_or((data.rows(), 0), |side| side.dim()));
    if data.rows_with_targets().is_empty() || schema.inputs().is_empty() || side != (data.rows(), schema.side().len()) {
        return Err(Error::Data(
            "training needs at least one row, one input and one target, and side data that match".into(),
        ));
    }
    let nodes = schema.layout().has_edges().then_some(data.rows());
    if data.adjacency().map(Adjacency::nodes) != nodes {
        return Err(Error::Data(
            "a graph needs edges between as many nodes as it has rows, and other data none".into(),
        ));
    }
    row_terms::check(data)
}

/// Starts the parameters from random rows: first those with a target, and last those that repeat another's inputs.
pub(super) fn starts(description: &Description, data: &dyn BatchSource) -> Result<Parameters> {
    let Description { model, signature, seed, .. } = description;
    let all_targets = data.targets();
    let trace = model.trace(signature)?;
    if trace.stores_targets() && all_targets.iter().any(|y| y.is_nan()) {
        return Err(Error::Data(
            "the exact read-out needs every target; remove the rows with none, or use a sparse model".into(),
        ));
    }
    let (mut order, _) = shuffled_rows(data, *seed);
    order.truncate((START_ENTRIES / signature.inputs()).max(trace.inducing()).min(limits::INDUCING));
    let prepared = |rows: &[usize]| {
        let mut inputs = Array2::zeros((rows.len(), signature.inputs()));
        data.inputs(rows, inputs.view_mut());
        description.prepare(inputs.view())
    };
    let inputs = match data.adjacency() {
        Some(adjacency) => {
            neighbourhood_means(prepared(&Vec::from_iter(0..data.rows()))?, adjacency).select(Axis(0), &order)
        }
        None => prepared(&order)?,
    };

    let mut seen = HashSet::new();
    let is_new = |&position: &usize| seen.insert(inputs.row(position).map(|x| (x + 0.0).to_bits()));
    let (mut positions, repeats): (Vec<_>, Vec<_>) = (0..order.len()).partition(is_new);
    positions.extend(repeats);
    let rows: Vec<usize> = positions.iter().map(|&position| order[position]).collect();
    model.start(
        signature,
        StartRows::new(inputs.select(Axis(0), &positions), start_targets(description, data, &rows)),
        *seed,
    )
}

/// The encoded targets of some rows, less their offsets.
pub(super) fn start_targets(description: &Description, data: &dyn BatchSource, rows: &[usize]) -> Array2<f64> {
    let encoding = &description.encoding;
    let mut targets = Array2::zeros((rows.len(), description.signature.targets()));
    encoding.encode(data.targets(), rows, targets.view_mut());
    if let Some(offsets) = data.row_offsets() {
        for ((place, target), value) in targets.indexed_iter_mut() {
            *value = encoding.without_offset(*value, target, offsets[rows[place]]);
        }
    }
    targets
}

/// An inducing point is a node with no edges, so to stand for a real one it must start with that node's surroundings.
fn neighbourhood_means(mut inputs: Array2<f64>, adjacency: &Adjacency) -> Array2<f64> {
    for _ in 0..START_HOPS {
        let mut spread = Array2::zeros(inputs.dim());
        for (mut sum, neighbours) in spread.rows_mut().into_iter().zip(adjacency.matrix().rows()) {
            neighbours.iter().for_each(|&(node, weight)| sum.scaled_add(weight, &inputs.row(node)));
        }
        inputs = spread;
    }
    inputs
}
