//! What the training rows never showed: a missing cell, a new category, or a value beyond their range.
//!
//! A model takes only complete rows, so each such row is first tried in several ways. How much its latent functions differ
//! among those becomes an [`Adjustment`] to its prediction. That works alike for every model, and for a plug-in's too.

use crate::description::completion::COMPLETIONS;
use crate::description::described::Description;
use crate::session::adjustment::Adjustment;
use dkp_core::{InputColumn, Result};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};

/// The most input values that are tried at a time.
const BLOCK_VALUES: usize = 1 << 22;

/// Gives the mean and the variance of the latent functions at some preprocessed rows, over all of a model's draws.
pub(crate) type Moments<'a> = &'a mut dyn FnMut(ArrayView2<'_, f64>, &Adjustment) -> Result<[Array2<f64>; 2]>;

/// A row that is tried in several ways: as it stands, in each of its completions, and with its trends stopped.
struct Doubtful {
    row: usize,
    /// None if every cell is known.
    completions: usize,
    /// The number of known categories that stand in for a new one, if there is one.
    levels: Option<usize>,
    is_beyond: bool,
}

impl Doubtful {
    fn tries(&self) -> usize {
        1 + self.completions + usize::from(self.is_beyond)
    }
}

/// The adjustment of the rows `x`, which are in the user's units, or `None` if none needs any. `prepared` are the same rows as
/// the model takes them.
pub(crate) fn adjustment(
    description: &Description,
    x: ArrayView2<'_, f64>,
    prepared: ArrayView2<'_, f64>,
    moments: Moments<'_>,
) -> Result<Option<Adjustment>> {
    if !description.can_adjust() {
        return Ok(None);
    }
    let (completer, columns) = (description.completer(), description.signature.columns());
    let may_stop = description.model.stopping().is_some();
    let doubtful = |row: usize| {
        let unknowns = completer.unknowns(x.row(row));
        let completions = if unknowns.is_empty() { 0 } else { COMPLETIONS };
        let is_beyond = may_stop && is_beyond(prepared.row(row), columns);
        let doubtful = Doubtful { row, completions, levels: completer.fewest_levels(&unknowns), is_beyond };
        (doubtful.tries() > 1).then_some(doubtful)
    };
    let doubtful = Vec::from_iter((0..x.nrows()).filter_map(doubtful));
    if doubtful.is_empty() {
        return Ok(None);
    }

    let mut adjustment = Adjustment::none(description, x.nrows());
    let most_tries = doubtful.iter().map(Doubtful::tries).max().unwrap_or(1);
    for block in doubtful.chunks((BLOCK_VALUES / (most_tries * x.ncols())).max(1)) {
        let mut tried = Array2::zeros((block.iter().map(Doubtful::tries).sum(), x.ncols()));
        let (mut stopped, mut start) = (Adjustment::none(description, tried.nrows()), 0);
        for doubtful in block {
            let mut own = tried.slice_mut(s![start..start + doubtful.tries(), ..]);
            own.assign(&prepared.row(doubtful.row));
            if doubtful.completions > 0 {
                let mut completions = completer.completions(x.row(doubtful.row));
                description.schema.transform().inspect(|transform| transform.apply(completions.view_mut()));
                own.slice_mut(s![1..=COMPLETIONS, ..]).assign(&completions);
            }
            start += doubtful.tries();
            stopped.is_held[start - 1] = doubtful.is_beyond;
        }
        let ([means, variances], mut start) = (moments(tried.view(), &stopped)?, 0);
        for doubtful in block {
            let own = s![start..start + doubtful.tries(), ..];
            doubtful.adjust(means.slice(own), variances.slice(own), &mut adjustment);
            start += doubtful.tries();
        }
    }
    Ok(Some(adjustment))
}

pub(super) fn is_beyond(row: ArrayView1<'_, f64>, columns: &[InputColumn]) -> bool {
    let is_outside = |value: &f64, column: &InputColumn| !(column.range().0..=column.range().1).contains(value);
    row.iter().zip(columns).any(|(value, column)| column.is_continuous() && is_outside(value, column))
}

impl Doubtful {
    /// Fills in the row's adjustment from the moments of its tries.
    fn adjust(&self, means: ArrayView2<'_, f64>, variances: ArrayView2<'_, f64>, adjustment: &mut Adjustment) {
        let at = s![self.row, ..means.ncols()];
        if self.is_beyond {
            adjustment.trends.slice_mut(at).assign(&(&means.row(0) - &means.row(self.tries() - 1)));
        }
        let completions = s![1..=self.completions, ..];
        let [mean, variance] = [means, variances].map(|all| all.slice(completions).mean_axis(Axis(0)));
        let Some((mean, variance)) = mean.zip(variance) else { return };
        // K categories give only an estimate of how categories differ. One factor of (K + 1) / (K − 1) allows for the
        // estimates of their centre and spread, and the other is the variance of Student's t with K + 1 degrees of freedom.
        let widening = self.levels.map_or(1.0, |levels| ((levels + 1) as f64 / (levels - 1) as f64).powi(2));
        let scatter = means.slice(completions).var_axis(Axis(0), 1.0) * widening;
        adjustment.shifts.slice_mut(at).assign(&(mean - means.row(0)));
        let extra = (variance - variances.row(0) + scatter).mapv_into(|extra| extra.max(0.0));
        adjustment.variances.slice_mut(at).assign(&extra);
    }
}
