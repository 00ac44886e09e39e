//! Describes a model on its training rows, once the two are known to suit each other.

use super::described::Description;
use super::encoding::Encoding;
use super::jitter::with_jitter_for;
use super::kept::KeptRows;
use super::relations::Relations;
use crate::rows::batches::shuffled;
use crate::rows::subset::inputs_of;
use crate::rows::terms;
use dkp_core::engine::memory::Need;
use dkp_core::engine::{Ranges, Signature, StartRows, describe_columns};
use dkp_core::{Adjacency, BatchSource, Error, Model, Parameters, Precision, Result, SortByNumber, limits};
use ndarray::{Array2, Axis};
use std::collections::{HashMap, HashSet};

/// The most input values that are copied for the starts, unless there are more inducing points than that has rows.
const START_ENTRIES: usize = 1 << 22;
const START_HOPS: usize = 4;
/// A kept row counts as at least this many values, which its place on the map takes.
const LEAST_ROW_VALUES: usize = 12;
/// Rows that only stream do so in lots, of which this many would fill the room for kept rows, and of at least this many rows.
const LOTS_IN_ROOM: usize = 8;
const LEAST_LOT: usize = 4_096;
/// A target is patchy if it is missing in more than this share of the rows that have any.
const PATCHY: f64 = 0.1;

impl Description {
    /// `model` on `data`, for training in this precision.
    pub(crate) fn new(model: &Model, data: &dyn BatchSource, precision: Precision, seed: u64) -> Result<Self> {
        model.validate()?;
        check(data)?;
        terms::check_offset(model.likelihood(), data)?;
        if let Some(field) = data.schema().fields().iter().find(|it| it.is_coded() && !model.takes_codes_in(it.name()))
        {
            return Err(Error::Data(format!(
                "column `{}` comes as codes, which this model does not take; leave out `Dataset::with_codes`",
                field.name()
            )));
        }
        let encoding = Encoding::fit(model, data)?;
        let (columns, schema) =
            if model.is_graph() { describe_columns(data) } else { (Vec::new(), data.schema().clone()) };
        let signature = Signature::new(schema.inputs().len(), encoding.scales.len(), 0)
            .with_layout(schema.layout())
            .with_columns(columns)
            .with_input_scales(&schema)
            .with_target_scales(encoding.scales.clone())
            .with_target_offsets(encoding.offsets.clone());
        let signature = with_jitter_for(signature, model, &schema, precision);
        Self { seed, ..Self::without_rows(model, schema, signature, encoding) }.on(data)
    }

    /// A model that has seen no rows.
    pub(crate) fn without_rows(
        model: &Model,
        schema: dkp_core::Schema,
        signature: Signature,
        encoding: Encoding,
    ) -> Self {
        let (model, draws) = (model.clone(), Self::DEFAULT_DRAWS);
        Self {
            model,
            schema,
            signature,
            encoding,
            draws,
            seed: 0,
            rows_digest: None,
            relations: None,
            companion: None,
            sharpness: None,
            kept: None,
        }
    }

    /// The same model on other rows, with its own preprocessing and scales. Its seed stays too, since that orders the rows that
    /// its parameters belong to, and keys its predictions' draws.
    pub(crate) fn moved_to(&self, data: &dyn BatchSource) -> Result<Self> {
        check(data)?;
        let (old, new) = (&self.schema, data.schema());
        if old.sequence() != new.sequence() {
            return Err(Error::Data(
                "a warm start needs the model's own vocabulary; read the rows with `Table::dataset_like`".into(),
            ));
        }
        if !old.reads_as(new) {
            return Err(Error::Data("a warm start needs the model's own columns and classes, in its order".into()));
        }
        self.encoding.check(data, old)?;
        let mut moved = self.clone().on(data)?;
        moved.signature = moved.signature.spanning(&moved.schema);
        Ok(moved)
    }

    /// Adds all that follows from the rows: their number, ranges and relations, and the rows themselves if the model keeps any.
    fn on(mut self, data: &dyn BatchSource) -> Result<Self> {
        self.schema = self.schema.with_ranges(Ranges::of(data));
        // Rows that come as other columns, such as an array's, leave the earlier relations standing.
        let (columns, inputs) = (self.schema.columns().len(), self.schema.inputs().len());
        let relations = self.can_adjust().then(|| Relations::of(data)).filter(|own| own.suit(columns, inputs));
        self.relations = relations.or(self.relations);

        let signature = self.signature.with_total_weight(terms::total_weight(data));
        let Some(conditioning) = self.model.conditioning() else {
            self.signature = grouped(signature.with_rows(data.rows_with_targets().len()), data);
            return Ok(self);
        };
        // Its batches are drawn from the rows that it keeps, so a batch stands for those alone.
        let (order, counted) = shuffled_rows(data, self.seed);
        self.signature = signature.with_rows(counted);
        self.model.trace(&self.signature)?;
        if counted > conditioning.most_rows && self.model.summary_points() == 0 {
            return Err(Error::Model(format!(
                "output.readout: with no summary it takes at most {} rows, not {counted}; give it `summary_points`",
                conditioning.most_rows
            )));
        }
        let rows = &order[..counted.min(self.room())];
        let bytes = rows.len().saturating_mul(self.signature.inputs() + self.signature.targets()) * size_of::<f64>();
        Need { work: "keeping the rows", bytes, threads: 0, remedy: "lower the read-out's `most_values`".into() }
            .check()?;
        self.kept = Some(KeptRows::gather(self.columns(), data, rows));
        Ok(self)
    }

    /// The most rows that it can keep.
    pub(crate) fn room(&self) -> usize {
        let width = self.signature.inputs().max(LEAST_ROW_VALUES);
        self.model.conditioning().map_or(0, |it| (it.most_values / width).max(it.most_rows + 1))
    }

    /// These rows of `data`, as the model would keep them.
    pub(crate) fn gathered(&self, data: &dyn BatchSource, rows: &[usize]) -> KeptRows {
        KeptRows::gather(self.columns(), data, rows)
    }

    /// The `earlier` rows and then the `later`, with no sites.
    pub(crate) fn joined(&self, earlier: &KeptRows, later: &KeptRows) -> KeptRows {
        KeptRows::join(self.columns(), [earlier, later])
    }

    /// The training rows for which the model has no room, in lots that each take a fraction of what it keeps.
    pub(crate) fn further_rows<'a>(&'a self, data: &'a dyn BatchSource) -> impl Iterator<Item = Result<KeptRows>> + 'a {
        let (order, counted) = shuffled_rows(data, self.seed);
        let lots = order[self.kept_count().min(counted)..counted]
            .chunks(self.kept_count().div_ceil(LOTS_IN_ROOM).max(LEAST_LOT));
        Vec::from_iter(lots.map(<[usize]>::to_vec)).into_iter().map(move |mut rows| {
            // A source on disk is read quickest in its own order.
            rows.sort_unstable();
            let lot = KeptRows::gather(self.columns(), data, &rows);
            data.check_reads().map(|()| lot)
        })
    }

    /// Starts the parameters from random rows: first those with a target, and last those that repeat another's inputs.
    pub(crate) fn starts(&self, data: &dyn BatchSource) -> Result<Parameters> {
        let Description { model, signature, seed, .. } = self;
        let all_targets = data.targets();
        let trace = model.trace(signature)?;
        if trace.stores_targets() && all_targets.iter().any(|y| y.is_nan()) {
            return Err(Error::Data(
                "the exact read-out needs every target; remove the rows with none, or use a sparse model".into(),
            ));
        }
        let (mut order, _) = shuffled_rows(data, *seed);
        order.truncate((START_ENTRIES / signature.inputs()).max(trace.inducing()).min(limits::INDUCING));
        let prepared = |rows: &[usize]| self.prepare(inputs_of(data, rows).view());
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
            StartRows::new(inputs.select(Axis(0), &positions), self.start_targets(data, &rows)),
            *seed,
        )
    }

    /// The encoded targets of some rows, less their offsets.
    pub(crate) fn start_targets(&self, data: &dyn BatchSource, rows: &[usize]) -> Array2<f64> {
        let encoding = &self.encoding;
        let mut targets = Array2::zeros((rows.len(), self.signature.targets()));
        encoding.encode(data.targets(), rows, targets.view_mut());
        if let Some(offsets) = data.row_offsets() {
            for ((place, target), value) in targets.indexed_iter_mut() {
                *value = encoding.without_offset(*value, target, offsets[rows[place]]);
            }
        }
        targets
    }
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
    terms::check(data)
}

/// All rows in a random order, with those that have a target and a weight first; and how many those are.
fn shuffled_rows(data: &dyn BatchSource, seed: u64) -> (Vec<usize>, usize) {
    let mut order = vec![0; data.rows()];
    shuffled(&mut order, seed, u64::MAX);
    let mut lacks_target = vec![true; data.rows()];
    for row in data.counted_rows() {
        lacks_target[row] = false;
    }
    order.sort_by_number(|&row| f64::from(lacks_target[row]));
    (order, lacks_target.iter().filter(|&&lacks| !lacks).count())
}

/// `signature`, with its patchy targets in `data`, and each of its groups split wherever two are not known in the same rows.
/// Only the targets of a group may share the precision of a read-out.
fn grouped(signature: Signature, data: &dyn BatchSource) -> Signature {
    let targets = data.targets();
    // Classes are one target.
    if targets.ncols() != signature.targets() {
        return signature;
    }
    let mut firsts = HashMap::new();
    let group = |target: usize| {
        let gaps = targets.column(target).mapv(f64::is_nan);
        *firsts.entry((signature.group_of(target), gaps)).or_insert(target)
    };
    let groups = (0..targets.ncols()).map(group).collect();
    let enough = (1.0 - PATCHY) * data.rows_with_targets().len() as f64;
    let is_patchy = |&target: &usize| (targets.column(target).iter().filter(|y| !y.is_nan()).count() as f64) < enough;
    signature.with_target_groups(groups).with_patchy_targets((0..targets.ncols()).filter(is_patchy).collect())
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
