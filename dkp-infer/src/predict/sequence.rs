//! The order in which many rows are drawn: coarse to fine, in groups of neighbours, each given the nearest rows that are drawn already.
//!
//! That is the approximation of Vecchia (1988), on the posterior's own covariances. The first group is spread over all the rows, so
//! it fixes what they share, and each later level fills in between the earlier ones.

use crate::nearby::map::sketch;
use crate::nearby::tree::{Tree, groups};
use crate::rows::batches::shuffled;
use crate::session::centred::Centred;
use dkp_core::Result;
use ndarray::{ArrayView2, Axis, s};
use std::collections::HashSet;

/// The rows in a group, and how many of those are drawn already in any group but the first.
pub(super) const GROUP_ROWS: usize = 512;
const GIVEN_ROWS: usize = 320;
/// The given rows that are taken from the first group, wherever they lie. They carry what a smooth function does over long distances.
const FAR_ROWS: usize = 32;
/// How many times as many rows are drawn after each level as before it.
const GROWTH: usize = 4;
/// The most earlier rows that are looked for around each new one.
const SOUGHT: usize = 12;

/// Rows that are drawn together.
pub(super) struct Group {
    pub rows: Vec<usize>,
    /// How many of the first ones an earlier group has drawn.
    pub given: usize,
}

impl Group {
    /// All of so many rows.
    pub fn whole(rows: usize) -> Self {
        Self { rows: Vec::from_iter(0..rows), given: 0 }
    }

    /// The rows that it draws.
    pub fn new_rows(&self) -> &[usize] {
        &self.rows[self.given..]
    }
}

/// The groups of the preprocessed rows `x`, of which there are more than fit in one.
pub(super) fn in_sequence(model: Centred<'_>, x: ArrayView2<'_, f64>) -> Result<Vec<Group>> {
    let mut order = vec![0; x.nrows()];
    shuffled(&mut order, 0, 0);
    // Until the end, a row is known by its place in that order.
    let places = sketch(model, x)?.select(Axis(0), &order).as_standard_layout().into_owned();
    let (mut all, mut start) = (vec![Group::whole(GROUP_ROWS)], GROUP_ROWS);
    let mut is_drawn = Vec::from_iter((0..x.nrows()).map(|row| row < GROUP_ROWS));
    while start < x.nrows() {
        let end = x.nrows().min(start * GROWTH);
        let places = places.slice(s![..end, ..]);
        let tree = Tree::new(places);
        for new in groups(places, &mut Vec::from_iter(start..end), GROUP_ROWS - GIVEN_ROWS) {
            let around = |&row: &usize| tree.nearest(places, places.row(row), SOUGHT, |other| is_drawn[other]);
            let nearest = Vec::from_iter(new.iter().map(around));
            // Of equal ranks, the closest come first, since those rows are the most alike.
            let mut ranked = Vec::from_iter(nearest.iter().flat_map(|own| own.iter().enumerate()));
            ranked.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.1.total_cmp(&b.1.1)));
            let mut taken = HashSet::new();
            let candidates = (0..FAR_ROWS).chain(ranked.into_iter().map(|(_, &(row, _))| row));
            let given = Vec::from_iter(candidates.filter(|&row| taken.insert(row)).take(GROUP_ROWS - new.len()));
            new.iter().for_each(|&row| is_drawn[row] = true);
            all.push(Group { given: given.len(), rows: [given, new].concat() });
        }
        start = end;
    }
    all.iter_mut().flat_map(|group| &mut group.rows).for_each(|row| *row = order[*row]);
    Ok(all)
}
