//! Grows one tree, by Newton's method on a log density.

use super::questions::{Group, Question};
use crate::tuning::forest::{FEWEST_LEAF_ROWS, SHARE_OF_COLUMNS};
use dkp_core::ndarray::Array2;
use rand::Rng;
use rand::seq::IndexedRandom;

/// A tree that asks one question at each level.
pub(super) struct Tree {
    pub questions: Vec<Question>,
    /// A row for each leaf, with its value for each function.
    pub leaves: Array2<f64>,
}

/// What a tree is grown on.
pub(super) struct Soil<'a> {
    pub groups: &'a [Group],
    /// The rows that it learns from.
    pub rows: &'a [usize],
    /// For each of those in turn, and each function: the slope g of the log density, and then minus its curvature, h.
    pub slopes: &'a [f64],
    pub functions: usize,
    /// λ, the precision of a leaf's value under its prior.
    pub shrinkage: f64,
}

impl Soil<'_> {
    /// The tree with these levels whose leaves, of the value Σg / (Σh + λ), most raise the log density; and the leaf of every row, learned
    /// from or not.
    pub fn grow(&self, levels: usize, generator: &mut impl Rng) -> (Tree, Vec<usize>) {
        let (mut questions, mut leaf_of) = (Vec::new(), vec![0; self.groups[0].bins.len()]);
        let tried = (SHARE_OF_COLUMNS * self.groups.len() as f64).ceil() as usize;
        for level in 0..levels {
            let own_leaves = Vec::from_iter(self.rows.iter().map(|&row| leaf_of[row]));
            let mut best = (f64::NEG_INFINITY, &self.groups[0], 0);
            for group in self.groups.sample(generator, tried) {
                for (question, gain) in self.gains(group, &own_leaves, 1 << level).into_iter().enumerate() {
                    if gain > best.0 {
                        best = (gain, group, question);
                    }
                }
            }
            let (_, group, question) = best;
            for (leaf, &bin) in leaf_of.iter_mut().zip(&group.bins) {
                *leaf |= usize::from(group.says_yes(bin, question)) << level;
            }
            questions.push(group.questions[question]);
        }
        (Tree { questions, leaves: self.values(&leaf_of, 1 << levels) }, leaf_of)
    }

    /// For each of a group's questions, Σ (Σg)² / (Σh + λ) over the leaves that there would be after it.
    fn gains(&self, group: &Group, own_leaves: &[usize], leaves: usize) -> Vec<f64> {
        let (bins, length) = (group.questions.len() + 1, 2 * self.functions);
        let mut sums = vec![0.0; leaves * bins * length];
        let cells = self.rows.iter().zip(own_leaves).map(|(&row, leaf)| leaf * bins + usize::from(group.bins[row]));
        if self.functions == 1 {
            // With a length that is known here, this loop is twice as quick.
            let (sums, slopes) = (sums.as_chunks_mut::<2>().0, self.slopes.as_chunks::<2>().0);
            cells.zip(slopes).for_each(|(cell, own)| add(&mut sums[cell], own));
        } else {
            cells.zip(self.slopes.chunks_exact(length)).for_each(|(cell, own)| add(&mut sums[cell * length..], own));
        }

        let (mut gains, mut whole, mut yes) = (vec![0.0; bins - 1], vec![0.0; length], vec![0.0; length]);
        for of_leaf in sums.chunks_exact(bins * length) {
            whole.fill(0.0);
            yes.fill(0.0);
            of_leaf.chunks_exact(length).for_each(|cell| add(&mut whole, cell));
            let undivided = self.gain(&yes, &whole);
            let mut latest = undivided;
            for (gain, cell) in gains.iter_mut().zip(of_leaf[length..].chunks_exact(length)).rev() {
                let is_empty = cell[1] == 0.0;
                if !group.is_ordered {
                    latest = if is_empty { undivided } else { self.gain(cell, &whole) };
                } else if !is_empty {
                    add(&mut yes, cell);
                    latest = self.gain(&yes, &whole);
                }
                *gain += latest;
            }
        }
        gains
    }

    /// That of dividing a leaf whose rows have the sums `whole`, of which those that say yes have `yes`.
    fn gain(&self, yes: &[f64], whole: &[f64]) -> f64 {
        let of_function = |(&[g, h], &[all_g, all_h]): (&[f64; 2], &[f64; 2])| {
            g * g / (h + self.shrinkage) + (all_g - g).powi(2) / (all_h - h + self.shrinkage)
        };
        yes.as_chunks().0.iter().zip(whole.as_chunks().0).map(of_function).sum()
    }

    fn values(&self, leaf_of: &[usize], leaves: usize) -> Array2<f64> {
        let length = 2 * self.functions;
        let (mut sums, mut counts) = (vec![0.0; leaves * length], vec![0; leaves]);
        for (&row, own) in self.rows.iter().zip(self.slopes.chunks_exact(length)) {
            add(&mut sums[leaf_of[row] * length..], own);
            counts[leaf_of[row]] += 1;
        }
        Array2::from_shape_fn((leaves, self.functions), |(leaf, function)| {
            let [g, h] = [0, 1].map(|part| sums[leaf * length + 2 * function + part]);
            if counts[leaf] < FEWEST_LEAF_ROWS { 0.0 } else { g / (h + self.shrinkage) }
        })
    }
}

#[inline]
fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
