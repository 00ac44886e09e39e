//! Made-up rows, and the check that each is treated on its own.

use super::probe::{Bench, ensure_same, scatter};
use super::{Checked, Property};
use crate::{Context, Layout, Mode, Var};
use ndarray::{Array2, s};

/// The items of a batch, by number.
pub(super) const BATCH: [usize; 3] = [0, 1, 2];
/// A batch that begins with the last item of [`BATCH`], and shares no other.
const OTHER_BATCH: [usize; 3] = [2, 3, 4];

/// A row of ordinary values for each of `items`.
pub(super) fn inputs(items: &[usize], columns: usize) -> Var {
    Var::from_fn((items.len(), columns), |row, col| scatter(100 + items[row], col))
}

/// The [`inputs`] that suit the signature. Sequences differ in length, and are laid out in `cx`.
pub(super) fn batch(items: &[usize], cx: &Context) -> Var {
    let columns = cx.signature().inputs();
    let Layout::Sequences { length, vocabulary } = cx.signature().layout() else { return inputs(items, columns) };
    let batch = Var::from_fn((items.len(), columns), |row, col| match (col + length).checked_sub(columns) {
        Some(position) if position >= tokens_in(items[row], length) => 0.0,
        Some(position) => (1 + (items[row] + position * position) % (vocabulary.max(2) - 1)) as f64,
        None => scatter(100 + items[row], col),
    });
    cx.lay_out_tokens(batch);
    batch
}

/// The length of an item's sequence, which is at most `longest`.
pub(super) fn tokens_in(item: usize, longest: usize) -> usize {
    [longest, 1, longest.div_ceil(2)][item % 3]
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
        let detail = |a, b| format!("a row gets {a} in one batch, but {b} in another");
        ensure_same(&of_item(first, 2), &of_item(second, 0), Property::Independence, detail)?;
    }
    Ok(())
}
