//! Which of the kept rows correct the summary at a row, and how far each counts.

use super::namesakes::Namesakes;
use super::tree::Tree;

use crate::description::kept::Outline;
use crate::session::centred::Centred;
use dkp_core::Result;
use ndarray::ArrayView1;

/// This share of the neighbours count in full, and the rest fade out towards the first row that is left out.
const UNTAPERED: f64 = 0.75;

/// A kept row, and its taper.
pub(super) type Neighbour = (usize, f64);

#[derive(Debug)]
pub(super) struct Search {
    tree: Tree,
    namesakes: Namesakes,
    /// How many neighbours come from the map, and how many at most from shared codes.
    nearest: usize,
    sharing: usize,
}

impl Search {
    pub fn new(model: Centred<'_>, outline: &Outline) -> Result<Self> {
        let [nearest, sharing] = model.description.neighbour_counts();
        Ok(Self { tree: Tree::new(outline.places.view()), namesakes: Namesakes::new(model)?, nearest, sharing })
    }

    /// The neighbours of the preprocessed row `x`, which lies at `place`. A kept row gives its `own` number, and is left out.
    pub fn neighbours(
        &self,
        outline: &Outline,
        x: ArrayView1<'_, f64>,
        place: ArrayView1<'_, f64>,
        own: Option<usize>,
    ) -> Vec<Neighbour> {
        let (namesakes, mut near) = (self.namesakes.of(x, self.sharing, own), self.on_the_map(outline, place, own));
        near.retain(|(row, _)| !namesakes.contains(row));
        namesakes.into_iter().map(|row| (row, 1.0)).chain(near).collect()
    }

    /// From the nearest. Each taper is a continuous function of the place, and is zero where its row joins or leaves.
    fn on_the_map(&self, outline: &Outline, place: ArrayView1<'_, f64>, own: Option<usize>) -> Vec<Neighbour> {
        let mut found = self.tree.nearest(outline.places.view(), place, self.nearest + 1, |row| Some(row) != own);
        if found.len() <= self.nearest {
            return found.into_iter().map(|(row, _)| (row, 1.0)).collect();
        }
        let (inner, edge) = (found[(UNTAPERED * self.nearest as f64) as usize].1, found[self.nearest].1);
        found.pop();
        found.into_iter().map(|(row, distance)| (row, smooth_step(distance, edge, inner))).collect()
    }
}

/// Zero where `value` is at `start`, one from `end` on, and level at both.
pub(super) fn smooth_step(value: f64, start: f64, end: f64) -> f64 {
    let share = (value - start) / (end - start);
    if share > 0.0 { share.min(1.0).powi(2) * (3.0 - 2.0 * share.min(1.0)) } else { 0.0 }
}
