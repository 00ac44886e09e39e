//! Cells that lie far from all the others in their column.

use crate::order::{quantile, sorted_finite};
use crate::tuning::wild::{FEWEST_VALUES, GAP, LOG_GAP};
use dkp_core::BatchSource;
use dkp_core::wording::abridged;
use dkp_infer::SelfCheck;

/// The wild cells that are recorded, and those that a sentence names.
const MOST_RECORDED: usize = 100;
const MOST_NAMED: usize = 3;

/// A cell that is more likely a slip or a code than a measurement.
#[derive(Clone, Debug)]
pub(crate) struct WildCell {
    pub row: usize,
    pub column: String,
    pub value: f64,
    /// Which target it is, if it is no input.
    pub target: Option<usize>,
}

/// The wild cells among the targets.
pub(crate) fn wild_targets(data: &dyn BatchSource) -> Vec<WildCell> {
    let schema = data.schema();
    // With any of these, a row can be far from the others for a reason that the table gives.
    if schema.classes().is_some() || data.side().is_some() || data.row_offsets().is_some() {
        return Vec::new();
    }
    let targets = data.targets();
    let columns = schema.targets().iter().zip(targets.columns()).enumerate();
    columns.flat_map(|(target, (name, cells))| wild_cells(name, &cells.to_vec(), Some(target))).collect()
}

/// The wild cells of one column.
pub(crate) fn wild_cells(column: &str, cells: &[f64], target: Option<usize>) -> Vec<WildCell> {
    let (least, greatest) = usual_range(&sorted_finite(cells.iter().copied()));
    let wild = cells.iter().enumerate().filter(|&(_, &value)| value < least || value > greatest);
    wild.map(|(row, &value)| WildCell { row, column: column.to_owned(), value, target }).collect()
}

/// A sentence that names some wild cells and says what became of them, if there are any.
pub(crate) fn sentence(wild: &[WildCell], data: &dyn BatchSource) -> Option<String> {
    let fate = if wild.first()?.target.is_some() { "left out of the fit" } else { "worth checking" };
    let place = |cell: &WildCell| format!("{} = {} in row {}", cell.column, cell.value, data.row_number(cell.row));
    Some(format!(
        "Outliers, far from all other values in their column, and {fate}: {}.",
        abridged(&Vec::from_iter(wild.iter().map(place)), MOST_NAMED)
    ))
}

/// Adds some wild cells to a check.
pub(crate) fn report(wild: &[WildCell], data: &dyn BatchSource, check: &mut SelfCheck) {
    let recorded = |cell: &WildCell| (data.row_number(cell.row), cell.column.clone(), cell.value);
    // Targets are reported last, and matter most, so they go in front.
    check.wild_cells.splice(..0, wild.iter().map(recorded));
    check.wild_cells.truncate(MOST_RECORDED);
    sentence(wild, data).into_iter().for_each(|doubt| check.doubt(doubt));
}

/// The range of the values that are not wild.
///
/// Of n values at most √n / 5 at each end can be, so that a minority which grows with the table is kept.
fn usual_range(sorted: &[f64]) -> (f64, f64) {
    let median = quantile(sorted, 0.5);
    let varied = sorted.iter().filter(|&&value| value != median).count();
    let mut range = (f64::NEG_INFINITY, f64::INFINITY);
    if varied < FEWEST_VALUES {
        return range;
    }
    let most = ((varied as f64).sqrt() / 5.0).ceil() as usize;
    let (last, inner_least, inner_greatest) = (sorted.len() - 1, sorted[most], sorted[sorted.len() - 1 - most]);
    let least_amount = sorted[most..].iter().copied().find(|&value| value > 0.0).filter(|_| inner_least >= 0.0);
    for count in 1..=most {
        let (low, high) = (sorted[count], sorted[last - count]);
        if inner_greatest > low && low - sorted[count - 1] > GAP * (inner_greatest - low) {
            range.0 = low;
        }
        let next = sorted[last - count + 1];
        let is_far_in_ratio = least_amount.is_none_or(|least| (next / high).ln() > LOG_GAP * (high / least).ln());
        if high > inner_least && next - high > GAP * (high - inner_least) && is_far_in_ratio {
            range.1 = high;
        }
    }
    range
}
