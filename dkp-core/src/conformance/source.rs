//! The checks of a source of data.

use super::probe::ensure_same;
use super::{Checked, Property, Violation, ensure, ensure_finite};
use crate::{Adjacency, BatchSource};
use ndarray::{Array2, Axis, ShapeBuilder};

/// The most rows that are read.
const ROWS: usize = 32;

/// Checks a source against its schema, and its methods against each other, on rows from all over it.
///
/// A source that is not [constant](BatchSource::is_constant) may change between calls. One that does is checked only for
/// its shapes and for finite values.
pub fn check_source(source: &dyn BatchSource) -> Result<(), Violation> {
    check_shapes(source)?;
    let schema = source.schema();
    let chosen: Vec<usize> = (0..source.rows()).step_by(source.rows().div_ceil(ROWS)).collect();
    // A place that the source leaves unwritten stays NaN.
    let blank =
        |rows: &[usize], by_column| Array2::from_elem((rows.len(), schema.inputs().len()).set_f(by_column), f64::NAN);
    let inputs = |rows: &[usize]| {
        let mut values = blank(rows, false);
        source.inputs(rows, values.view_mut());
        values
    };
    let batch = |noise| {
        let mut values = blank(&chosen, true);
        source.batch(&chosen, schema, noise, values.view_mut());
        values
    };

    let (raw, plain, augmented) = (inputs(&chosen), batch(None), batch(Some(1)));
    ensure_finite([&raw, &plain, &augmented], "an input")?;
    if source.is_constant() {
        let is_constant = inputs(&chosen) == raw && augmented == plain && batch(Some(2)) == plain;
        ensure(is_constant, Property::Consistency, "`is_constant` is true, but the same rows give different batches")?;
    } else if inputs(&chosen) != raw {
        return Ok(());
    }

    let backwards: Vec<usize> = (0..chosen.len()).rev().step_by(2).collect();
    let shuffled = inputs(&Vec::from_iter(backwards.iter().map(|&place| chosen[place])));
    let detail = |a, b| format!("a row has {a} in one batch, but {b} in another");
    ensure_same(&raw.select(Axis(0), &backwards), &shuffled, Property::Independence, detail)?;
    let mut prepared = raw;
    if let Some(transform) = schema.transform() {
        transform.apply(prepared.view_mut());
    }
    let detail = |a, b| format!("with no noise `batch` gives {a}, but `inputs` and the schema's transform give {b}");
    ensure_same(&plain, &prepared, Property::Consistency, detail)?;
    ensure(batch(Some(1)) == augmented, Property::Consistency, "the same noise gives different batches")
}

fn check_shapes(source: &dyn BatchSource) -> Checked {
    let (schema, rows, targets) = (source.schema(), source.rows(), source.targets());
    let agrees = |holds: bool, what: &str| ensure(holds, Property::Consistency, what);
    agrees(rows > 0 && !schema.inputs().is_empty(), "it has no rows, or no inputs")?;
    agrees(
        targets.dim() == (rows, schema.targets().len()),
        "`targets` does not have a row for each row and a column for each target",
    )?;
    let side = source.side().map_or((rows, 0), |side| side.dim());
    agrees(
        side == (rows, schema.side().len()),
        "`side` does not have a row for each row and a column for each of its names",
    )?;
    let nodes = source.adjacency().map(Adjacency::nodes);
    agrees(
        nodes == schema.layout().has_edges().then_some(rows),
        "a graph needs a node for each row, and other data no edges",
    )?;
    let columns = schema.transform().map_or(schema.inputs().len(), |transform| transform.columns());
    agrees(columns == schema.inputs().len(), "the schema's transform is for another number of columns")?;

    let is_finite = !targets.iter().any(|y| y.is_infinite()) && source.side().iter().flatten().all(|x| x.is_finite());
    ensure(is_finite, Property::Finiteness, "a target is infinite, or side data are not finite")?;
    if let Some(classes) = schema.classes() {
        let is_index = |y: &f64| y.fract() == 0.0 && (0.0..classes.len() as f64).contains(y);
        agrees(targets.iter().all(|y| y.is_nan() || is_index(y)), "a target is not the index of a class")?;
    }
    let labelled = (0..rows).filter(|&row| targets.row(row).iter().any(|y| !y.is_nan()));
    agrees(labelled.eq(source.rows_with_targets()), "`rows_with_targets` disagrees with `targets`")
}
