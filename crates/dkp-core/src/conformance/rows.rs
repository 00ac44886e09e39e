//! Made-up rows, and the check that each is treated on its own.

use super::probe::{Bench, disagreement, scatter};
use super::{Checked, Property, ensure};
use crate::{Context, Mode, Var};
use ndarray::{Array2, s};

/// The items of a batch, by number.
pub(super) const BATCH: [usize; 3] = [0, 1, 2];
/// A batch that begins with the last item of [`BATCH`], and shares no other.
const OTHER_BATCH: [usize; 3] = [2, 3, 4];

/// A row of ordinary values for each of `items`.
pub(super) fn inputs(items: &[usize], columns: usize) -> Var {
    Var::from_fn((items.len(), columns), |row, col| scatter(100 + items[row], col))
}

/// Checks that an item's results depend on neither its place in the batch nor the other items.
///
/// `results` gives matrices with a row for each position of each item, with the item changing fastest.
pub(super) fn check_independence(bench: Bench<'_>, results: &dyn Fn(&[usize], &Context) -> Vec<Var>) -> Checked {
    let bench = Bench { mode: Mode::Marginal, ..bench };
    let of_item = |all: &Array2<f64>, item: usize| all.slice(s![item.min(all.nrows())..;BATCH.len(), ..]).to_owned();
    let first = bench.values(&|cx| results(&BATCH, cx))?;
    let second = bench.values(&|cx| results(&OTHER_BATCH, cx))?;
    for (first, second) in first.iter().zip(&second) {
        if let Some((a, b)) = disagreement(&of_item(first, 2), &of_item(second, 0)) {
            return ensure(
                false,
                Property::Independence,
                format_args!("a row gets {a} in one batch, but {b} in another"),
            );
        }
    }
    Ok(())
}
