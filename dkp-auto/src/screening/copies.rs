//! Rows that are exact copies of others.
//!
//! A copy is no second measurement. Counted as one, it says that there is no noise, and held out, it is predicted from its
//! original. But rows can also agree by chance, as they must in a table of a few discrete columns, and those do count.

use super::chance;
use super::digest::{digest, rows_at_a_time};
use dkp_core::BatchSource;
use dkp_core::engine::RowCounts;
use dkp_core::ndarray::{Array1, Axis};
use dkp_infer::inputs_of;
use std::collections::HashMap;

/// If at least this many different rows all come a multiple of some number of times, the whole table was copied.
const FEWEST_FOR_A_FACTOR: usize = 20;

/// The copies in a table.
#[derive(Debug)]
pub(crate) struct Copies {
    /// For each row, the one that it is a copy of, or else itself.
    pub originals: Vec<usize>,
    /// How much each row counts, once the copies have been taken out.
    pub counts: RowCounts,
    /// How many of the observations are copies.
    pub total: usize,
}

/// Rows that agree in every cell.
struct Equals {
    rows: Vec<usize>,
    /// The sum of their repeats.
    observations: usize,
}

impl Copies {
    /// `None` if there are none. Images and the nodes of a graph never count as copies.
    pub fn find(data: &dyn BatchSource) -> Option<Self> {
        let layout = data.schema().layout();
        if !layout.can_split_rows() || layout.positions().is_some() {
            return None;
        }
        let sets = equal_rows(data);
        let are_repeated = Vec::from_iter(sets.iter().map(|set| set.observations > 1));
        if !are_repeated.contains(&true) {
            return None;
        }
        let distinct = Vec::from_iter(sets.iter().map(|set| set.rows[0]));
        let could_be_chance = chance::could_repeat(data, &distinct, are_repeated);
        let factor = match sets.len() {
            FEWEST_FOR_A_FACTOR.. => sets.iter().map(|set| set.observations).fold(0, greatest_common_divisor),
            _ => 1,
        };

        let or_ones = |column: Option<_>| column.unwrap_or_else(|| Array1::ones(data.rows()));
        let mut weights = or_ones(data.row_weights().map(|all| all.to_owned()));
        let mut repeats = or_ones(data.row_repeats().map(|all| all.to_owned()));
        let (mut originals, mut total) = (Vec::from_iter(0..data.rows()), 0);
        for (set, is_chance) in sets.iter().zip(could_be_chance) {
            if !is_chance {
                // Repeats that the user gave are still a wish for those rows to count for more than others.
                weights[set.rows[0]] *= (repeats[set.rows[0]] / factor as f64).max(1.0);
            }
            let mut left = if is_chance { set.observations / factor } else { 1 };
            total += set.observations - left;
            let mut kept = 0;
            for (place, &row) in set.rows.iter().enumerate() {
                let own = left.min(repeats[row] as usize);
                (repeats[row], left) = (own as f64, left - own);
                kept += usize::from(own > 0);
                originals[row] = set.rows[place % kept];
            }
        }
        let counts = RowCounts::new(Some(weights.view()), Some(repeats.view()), &data.rows_with_targets())?;
        (total > 0).then_some(Self { originals, counts, total })
    }

    /// What a person should know of them.
    pub fn sentence(&self) -> String {
        format!(
            "{} row(s) agree exactly with others, which chance cannot explain, so they add no evidence.",
            self.total
        )
    }
}

/// For each row, the one that it is a copy of, or else itself. Equal images are always copies.
pub(crate) fn originals(data: &dyn BatchSource) -> Option<Vec<usize>> {
    if data.schema().layout().positions().is_none() {
        return Copies::find(data).map(|copies| copies.originals);
    }
    let mut originals = Vec::from_iter(0..data.rows());
    for Equals { rows, .. } in equal_rows(data) {
        rows.iter().for_each(|&row| originals[row] = rows[0]);
    }
    Some(originals)
}

/// The rows that count in a fit, with equal ones together.
fn equal_rows(data: &dyn BatchSource) -> Vec<Equals> {
    let (targets, side, offsets, bounds) = (data.targets(), data.side(), data.row_offsets(), data.target_bounds());
    let (mut places, mut sets) = (HashMap::new(), Vec::new());
    for rows in data.counted_rows().chunks(rows_at_a_time(data)) {
        for (&row, values) in rows.iter().zip(inputs_of(data, rows).rows()) {
            let columns = [Some(values), Some(targets.row(row))].into_iter().flatten();
            let terms = [side, bounds].into_iter().flatten().flat_map(|all| all.index_axis_move(Axis(0), row));
            let key = digest(columns.flatten().chain(terms).copied().chain(offsets.map(|all| all[row])));
            let place = *places.entry(key).or_insert(sets.len());
            sets.resize_with(sets.len().max(place + 1), || Equals { rows: Vec::new(), observations: 0 });
            sets[place].rows.push(row);
            let observations = data.row_repeats().map_or(1, |repeats| repeats[row] as usize);
            sets[place].observations = sets[place].observations.saturating_add(observations);
        }
    }
    sets
}

fn greatest_common_divisor(first: usize, second: usize) -> usize {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}
