//! The training rows of a sampled model, all of which are inducing points.

use crate::description::described::Description;
use crate::rows::subset::inputs_of;
use crate::rows::terms::{censoring, totals};
use dkp_core::engine::{Sampled, Signature};
use dkp_core::{BatchSource, Error, Layout, Model, Result, limits};
use ndarray::{Array2, Axis};

/// `signature`, for sampling `model` on `data`, or the reason why that cannot be done.
pub(super) fn for_sampling(signature: Signature, model: &Model, data: &dyn BatchSource) -> Result<Signature> {
    let (rows, most_rows) = (signature.rows(), limits::SAMPLED_ROWS);
    if signature.layout() != Layout::Points {
        return Err(Error::Data("only a model of a table can be sampled; use another engine".into()));
    }
    if model.conditioning().is_some() {
        return Err(Error::Model("output.readout: it cannot be sampled; use `global-inducing`".into()));
    }
    if rows > most_rows {
        return Err(Error::Data(format!(
            "a model of at most {most_rows} rows can be sampled, not of {rows}; use fewer rows, or another engine"
        )));
    }
    // No read-out has a precision for its targets to share.
    let signature = signature.with_target_groups(Vec::new()).with_patchy_targets(Vec::new());
    let integrated = signature.clone().with_sampled(Sampled::AllButOutput);
    let can_integrate = are_rows_plain(data) && model.trace(&integrated).is_ok();
    let signature = if can_integrate { integrated } else { signature.with_sampled(Sampled::All) };

    let (unknowns, most_unknowns) = (model.trace(&signature)?.learned_count(), limits::UNKNOWNS);
    if unknowns > most_unknowns {
        return Err(Error::Model(format!(
            "a model of at most {most_unknowns} unknowns can be sampled, and this has {unknowns}; use fewer rows, narrower or \
             fewer layers, or another engine"
        )));
    }
    Ok(signature)
}

/// Whether each row that has a target has all of them, and nothing else that enters its likelihood.
fn are_rows_plain(data: &dyn BatchSource) -> bool {
    let is_whole = |row: usize| data.targets().row(row).iter().all(|y| !y.is_nan()) && censoring(data, row).is_none();
    let has_terms = totals(data).is_some() || data.row_offsets().is_some() || data.side().is_some();
    !has_terms && data.rows_with_targets().into_iter().all(is_whole)
}

/// The rows that have a target, with their preprocessed inputs. Each is the farthest from all those before it.
///
/// A Cholesky factor in that order has large early pivots, so it changes smoothly with its matrix, and the data bear on few
/// of the unknowns.
pub(super) fn farthest_first(description: &Description, data: &dyn BatchSource) -> Result<(Vec<usize>, Array2<f64>)> {
    let rows = data.rows_with_targets();
    let inputs = description.prepare(inputs_of(data, &rows).view())?;

    // The place of each row that is left, with its squared distance from the nearest that is not.
    let mut left: Vec<(usize, f64)> = (0..rows.len()).map(|place| (place, f64::INFINITY)).collect();
    let mut order = Vec::new();
    while let Some(farthest) = (0..left.len()).max_by(|&a, &b| left[a].1.total_cmp(&left[b].1)) {
        let (taken, _) = left.remove(farthest);
        for (place, distance) in &mut left {
            *distance = distance.min((&inputs.row(*place) - &inputs.row(taken)).pow2().sum());
        }
        order.push(taken);
    }
    Ok((order.iter().map(|&place| rows[place]).collect(), inputs.select(Axis(0), &order)))
}
