//! Whether a row could have come up twice by chance.
//!
//! It could if each of its cells has a common value, and if some other row has the same inputs in all columns but one. Where
//! rows agree by chance, rows that nearly agree are commoner still, however the columns depend on each other.

use super::digest::{digest, rows_at_a_time};
use crate::order::sorted_finite;
use dkp_core::BatchSource;
use dkp_core::ndarray::s;
use dkp_infer::inputs_of;
use std::collections::HashMap;

/// The most cells that are held at a time.
const CELLS_AT_A_TIME: usize = 1 << 22;
/// Every value of an input with no more than this many is common, as the doses of an experiment are.
const FEW_LEVELS: usize = 10;
/// Numbers fill a grid if this share of the gaps between them, and at least this many, are its smallest step.
const GRID_SHARE: f64 = 0.25;
const GRID_STEPS: usize = 3;

/// For each of the `distinct` rows: whether it is among the `candidates`, and could have come up again by chance.
pub(super) fn could_repeat(data: &dyn BatchSource, distinct: &[usize], mut candidates: Vec<bool>) -> Vec<bool> {
    if data.schema().classes().is_none() {
        for target in data.targets().columns() {
            keep_common(&Vec::from_iter(distinct.iter().map(|&row| target[row])), 0, &mut candidates);
        }
    }
    // A row's digest is the sum of its cells', so that one cell can be taken out again.
    let of_cell = |column: usize, cell: f64| digest([column as f64 + 1.0, cell].into_iter());
    let mut digests = vec![0_u64; distinct.len()];
    for_each_column(data, distinct, |column, cells| {
        keep_common(cells, FEW_LEVELS, &mut candidates);
        digests.iter_mut().zip(cells).for_each(|(sum, &cell)| *sum = sum.wrapping_add(of_cell(column, cell)));
        candidates.contains(&true)
    });
    if !candidates.contains(&true) {
        return candidates;
    }

    let mut have_neighbours = vec![false; distinct.len()];
    for_each_column(data, distinct, |column, cells| {
        let others = digests.iter().zip(cells).map(|(sum, &cell)| sum.wrapping_sub(of_cell(column, cell)));
        for (has_neighbour, is_shared) in have_neighbours.iter_mut().zip(are_shared(&Vec::from_iter(others)).0) {
            *has_neighbour |= is_shared;
        }
        true
    });
    candidates.into_iter().zip(have_neighbours).map(|(is_candidate, is_near)| is_candidate && is_near).collect()
}

/// Takes the rows whose cell is not common out of the `candidates`. A value is common if another row has it too, and all
/// values are if most are, if there are no more than `few`, or if they fill a grid.
fn keep_common(cells: &[f64], few: usize, candidates: &mut [bool]) {
    let (shared, levels) = are_shared(&Vec::from_iter(cells.iter().map(|&cell| digest([cell].into_iter()))));
    // One value that most rows have, such as zero, does not make the others common.
    let rare_levels = shared.iter().filter(|&&is_shared| !is_shared).count();
    if levels > few && 2 * rare_levels > levels && !fills_a_grid(cells) {
        candidates.iter_mut().zip(shared).for_each(|(is_candidate, is_shared)| *is_candidate &= is_shared);
    }
}

/// Whether each key occurs more than once, and how many different ones there are.
fn are_shared(keys: &[u64]) -> (Vec<bool>, usize) {
    let mut is_repeated = HashMap::with_capacity(keys.len());
    for &key in keys {
        is_repeated.entry(key).and_modify(|is_repeated| *is_repeated = true).or_insert(false);
    }
    (keys.iter().map(|key| is_repeated[key]).collect(), is_repeated.len())
}

fn fills_a_grid(cells: &[f64]) -> bool {
    let mut values = sorted_finite(cells.iter().copied());
    values.dedup();
    let gaps = || values.windows(2).map(|pair| pair[1] - pair[0]);
    let step = gaps().fold(f64::INFINITY, f64::min);
    let steps = gaps().filter(|&gap| gap < 1.01 * step).count();
    steps >= GRID_STEPS && steps as f64 >= GRID_SHARE * gaps().count() as f64
}

/// Gives `visit` the cells of `rows` in each column that is no target, for as long as it returns `true`. A cell that is not a
/// number is given as one that stands for it.
fn for_each_column(data: &dyn BatchSource, rows: &[usize], mut visit: impl FnMut(usize, &[f64]) -> bool) {
    let columns = Vec::from_iter(data.schema().columns().into_iter().enumerate());
    for group in columns.chunks((CELLS_AT_A_TIME / rows.len().max(1)).max(1)) {
        let mut cells = vec![Vec::with_capacity(rows.len()); group.len()];
        for block in rows.chunks(rows_at_a_time(data)) {
            for row in inputs_of(data, block).rows() {
                for ((_, (field, places)), cells) in group.iter().zip(&mut cells) {
                    let own = row.slice(s![places.clone()]);
                    let stand_in = || digest(own.iter().copied()) as f64;
                    cells.push(if field.is_numeric() { field.decode(own) } else { stand_in() });
                }
            }
        }
        if !group.iter().zip(&cells).all(|((column, _), cells)| visit(*column, cells)) {
            return;
        }
    }
    let side = data.side().into_iter().flat_map(|side| (0..side.ncols()).map(move |at| side.slice_move(s![.., at])));
    for (column, values) in (columns.len()..).zip(side.chain(data.row_offsets())) {
        visit(column, &Vec::from_iter(rows.iter().map(|&row| values[row])));
    }
}
