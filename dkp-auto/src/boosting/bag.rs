//! One sequence of trees, which never sees some of the rows.

use super::questions::Group;
use super::tree::{Soil, Tree};
use dkp_core::ndarray::{Array2, ArrayView1};
use dkp_infer::Fold;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// Added to each curvature, so that a leaf with any row in it is told from an empty one.
const LEAST_CURVATURE: f64 = 1e-12;

/// The rows that all bags share.
pub(super) struct Labelled {
    pub groups: Vec<Group>,
    pub classes: Vec<usize>,
    pub weights: Vec<f64>,
    /// One for each class, or a single one for the log odds of the second of two.
    pub functions: usize,
}

impl Labelled {
    /// The probability of each function's class, from the `scores` of one row.
    fn chances(&self, scores: ArrayView1<'_, f64>, into: &mut [f64]) {
        let of_first = if self.functions == 1 { 0.0 } else { f64::NEG_INFINITY };
        let greatest = scores.fold(of_first, |greatest, &score| score.max(greatest));
        into.iter_mut().zip(scores).for_each(|(chance, score)| *chance = (score - greatest).exp());
        let total = (of_first - greatest).exp() + into.iter().sum::<f64>();
        into.iter_mut().for_each(|chance| *chance /= total);
    }

    /// Whether a row is of a function's class.
    fn is_of(&self, row: usize, function: usize) -> bool {
        self.classes[row] == function + usize::from(self.functions == 1)
    }

    /// The functions that give each class its share of these rows, with half a row added to each.
    fn base_scores(&self, rows: &[usize]) -> Vec<f64> {
        let mut totals = vec![0.5; self.functions.max(2)];
        rows.iter().for_each(|&row| totals[self.classes[row]] += self.weights[row]);
        let reference =
            if self.functions == 1 { totals.remove(0) } else { totals.iter().sum::<f64>() / self.functions as f64 };
        totals.into_iter().map(|total| (total / reference).ln()).collect()
    }
}

pub(super) struct Bag {
    fold: Fold,
    /// The functions at every row so far.
    scores: Array2<f64>,
    /// Those before any tree, until the first has taken them into its leaves.
    base: Option<Vec<f64>>,
    generator: Xoshiro256PlusPlus,
    pub trees: Vec<Tree>,
}

impl Bag {
    pub fn new(mut fold: Fold, rows: &Labelled, seed: u64) -> Self {
        fold.training.sort_unstable();
        let base = rows.base_scores(&fold.training);
        let scores = Array2::from_shape_fn((rows.classes.len(), rows.functions), |(_, function)| base[function]);
        Self { fold, scores, base: Some(base), generator: Xoshiro256PlusPlus::seed_from_u64(seed), trees: Vec::new() }
    }

    /// Adds a tree, whose leaves go this `share` of the way to their best values.
    pub fn grow(&mut self, rows: &Labelled, levels: usize, share: f64, shrinkage: f64) {
        let (functions, mut chances) = (rows.functions, vec![0.0; rows.functions]);
        let mut slopes = Vec::with_capacity(2 * functions * self.fold.training.len());
        for &row in &self.fold.training {
            rows.chances(self.scores.row(row), &mut chances);
            for (function, chance) in chances.iter().enumerate() {
                let terms = [f64::from(rows.is_of(row, function)) - chance, chance * (1.0 - chance) + LEAST_CURVATURE];
                slopes.extend(terms.map(|term| term * rows.weights[row]));
            }
        }
        let soil = Soil { groups: &rows.groups, rows: &self.fold.training, slopes: &slopes, functions, shrinkage };
        let (mut tree, leaf_of) = soil.grow(levels, &mut self.generator);
        tree.leaves *= share;
        for ((row, function), score) in self.scores.indexed_iter_mut() {
            *score += tree.leaves[[leaf_of[row], function]];
        }
        self.base.take().into_iter().for_each(|base| tree.leaves += &ArrayView1::from(&base));
        self.trees.push(tree);
    }

    /// The weighted sum of the log densities of the rows that it never sees, and the sum of their weights.
    pub fn held_out_fit(&self, rows: &Labelled) -> [f64; 2] {
        let (mut chances, mut sums) = (vec![0.0; rows.functions], [0.0; 2]);
        for &row in &self.fold.held_out {
            rows.chances(self.scores.row(row), &mut chances);
            let own = (0..rows.functions).find(|&function| rows.is_of(row, function));
            let chance = own.map_or(1.0 - chances[0], |function| chances[function]).max(f64::MIN_POSITIVE);
            sums = [sums[0] + rows.weights[row] * chance.ln(), sums[1] + rows.weights[row]];
        }
        sums
    }
}
