//! What a source can say of each row beyond its inputs and targets: a weight, an offset, and bounds on the target.

use dkp_core::engine::RowCounts;
use dkp_core::wording::short_name;
use dkp_core::{BatchSource, Error, Likelihood, Result, TargetKind};
use ndarray::Array1;

/// The columns of the bounds that [`Model::censored_fit`](dkp_core::Model::censored_fit) takes.
pub(crate) const BOUND_COLUMNS: usize = 4;

/// Checks a source's weights, repeats, offsets and bounds, as far as it has them.
pub fn check(data: &dyn BatchSource) -> Result<()> {
    let rows = data.rows();
    let refuse = |row: usize, fault: String| Err(Error::Data(format!("row {}: {fault}", row + 1)));
    let (weights, offsets, bounds) = (data.row_weights(), data.row_offsets(), data.target_bounds());
    let repeats = data.row_repeats();
    if [weights, repeats, offsets].iter().flatten().any(|column| column.len() != rows) {
        return Err(Error::Data(format!("weights, repeats and offsets need a value for each of the {rows} rows")));
    }
    if offsets.is_some() != data.schema().row_columns().offset_name().is_some() {
        return Err(Error::Data("a source has offsets only if its schema names them; set `RowColumns::offset`".into()));
    }
    let has_sole_number = data.targets().ncols() == 1 && data.schema().classes().is_none();
    if bounds.is_some_and(|bounds| bounds.dim() != (rows, 2) || !has_sole_number) {
        return Err(Error::Data("only a sole numeric target can be censored, by two bounds in each row".into()));
    }

    for row in 0..rows {
        if let Some(weight) = weights.map(|all| all[row]).filter(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            return refuse(row, format!("a weight is a finite number from 0 up, not {weight}"));
        }
        if let Some(count) = repeats.map(|all| all[row]).filter(|count| *count < 0.0 || count.fract() != 0.0) {
            return refuse(row, format!("repeats are a whole number from 0 up, not {count}"));
        }
        if let Some(offset) = offsets.map(|all| all[row]).filter(|offset| !offset.is_finite()) {
            return refuse(row, format!("an offset is a finite number, not {offset}"));
        }
        if censoring(data, row).is_some_and(|(lower, upper)| lower.is_infinite() && upper.is_infinite()) {
            return refuse(row, "both its bounds are infinite; give a finite one, or leave the target missing".into());
        }
    }
    if total_weight(data).is_some_and(|total| total <= 0.0 || !total.is_finite()) {
        return Err(Error::Data("the weights of the rows with a target must have a finite sum above zero".into()));
    }
    Ok(())
}

/// Checks that an offset or an exposure, if the source has one, means something to the likelihood.
pub(crate) fn check_offset(likelihood: &dyn Likelihood, data: &dyn BatchSource) -> Result<()> {
    let name = short_name(likelihood.typetag_name());
    let kind = likelihood.targets();
    let has_log_link = matches!(kind, TargetKind::Count | TargetKind::Positive | TargetKind::NonNegative);
    if data.schema().row_columns().exposure.is_some() && !has_log_link {
        return Err(Error::Data(format!(
            "an exposure multiplies a count or a positive amount, which the `{name}` likelihood does not model; use one \
             such as `poisson`, `negative-binomial` or `gamma`"
        )));
    }
    if data.row_offsets().is_some() && kind == TargetKind::Class && likelihood.ordered_levels().is_none() {
        return Err(Error::Data(format!(
            "an offset would move all the classes of the `{name}` likelihood alike; make it an input instead"
        )));
    }
    Ok(())
}

/// How much each row counts in a fit, if there are weights or repeats.
pub(crate) fn totals(data: &dyn BatchSource) -> Option<Array1<f64>> {
    RowCounts::of(data).map(|counts| counts.totals())
}

/// The sum of the [`totals`] of the rows that have a target.
pub(crate) fn total_weight(data: &dyn BatchSource) -> Option<f64> {
    let weights = totals(data)?;
    Some(data.rows_with_targets().into_iter().map(|row| weights[row]).sum())
}

/// The least and the greatest possible value of a row's target, if it is censored.
pub(crate) fn censoring(data: &dyn BatchSource, row: usize) -> Option<(f64, f64)> {
    let bounds = data.target_bounds()?;
    let (lower, upper) = (bounds[[row, 0]], bounds[[row, 1]]);
    (lower < upper && !data.targets()[[row, 0]].is_nan()).then_some((lower, upper))
}
