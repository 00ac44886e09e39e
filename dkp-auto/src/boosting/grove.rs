//! Several sequences of trees for one loss, each of which never sees some of the rows.

use super::loss::{Loss, weighted_mean};
use super::questions::Group;
use super::tree::{Soil, Tree};
use crate::tuning::forest::PATIENCE;
use dkp_core::ndarray::aview1;
use dkp_infer::Fold;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// The rows that all trees are grown on.
pub(super) struct Ground {
    pub groups: Vec<Group>,
    pub weights: Vec<f64>,
    /// One for each bag.
    pub folds: Vec<Fold>,
    pub seed: u64,
    pub threads: usize,
}

/// How a grove's trees are grown.
#[derive(Clone, Copy)]
pub(super) struct Habit {
    pub levels: usize,
    /// The share of the way to their best values that the leaves go.
    pub rate: f64,
    pub shrinkage: f64,
    pub most_rounds: usize,
}

pub(super) struct Grove {
    loss: Box<dyn Loss>,
    habit: Habit,
    bags: Vec<Bag>,
    /// The rounds after which the held-out rows did best, and their mean log density.
    best: (usize, f64),
    /// The first function then, at each row that a bag holds out.
    pub held_out: Vec<(usize, f64)>,
}

struct Bag {
    /// The functions before any tree.
    base: Vec<f64>,
    /// Those of each row in turn, so far.
    scores: Vec<f64>,
    generator: Xoshiro256PlusPlus,
    trees: Vec<Tree>,
}

impl Grove {
    pub fn new(loss: impl Loss + 'static, habit: Habit, ground: &Ground) -> Self {
        let bag = |(fold, place): (&Fold, u64)| {
            let base = loss.base(&mut fold.training.iter().map(|&row| (row, ground.weights[row])));
            let generator = Xoshiro256PlusPlus::seed_from_u64(ground.seed ^ (place << 32));
            Bag { scores: base.repeat(ground.weights.len()), base, generator, trees: Vec::new() }
        };
        let bags = ground.folds.iter().zip(0..).map(bag).collect();
        Self { loss: Box::new(loss), habit, bags, best: (0, f64::MIN), held_out: Vec::new() }
    }

    /// Whether it has no room for more trees, or has long gained nothing by them.
    pub fn is_grown(&self) -> bool {
        self.bags[0].trees.len() >= self.habit.most_rounds.min(self.best.0 + PATIENCE)
    }

    /// Adds a tree to each bag unless it is grown, and gives the mean log density of the held-out rows.
    pub fn grow(&mut self, ground: &Ground) -> f64 {
        if !self.is_grown() {
            let (loss, habit) = (&*self.loss, self.habit);
            let grow = |(bags, folds): (&mut [Bag], &[Fold])| {
                bags.iter_mut().zip(folds).for_each(|(bag, fold)| bag.grow(loss, habit, ground, &fold.training))
            };
            let share = self.bags.len().div_ceil(ground.threads);
            std::thread::scope(|scope| {
                let mut parts = self.bags.chunks_mut(share).zip(ground.folds.chunks(share));
                let own = parts.next();
                parts.for_each(|part| drop(scope.spawn(move || grow(part))));
                own.map(grow)
            });
        }
        let held_out = || {
            self.bags
                .iter()
                .zip(&ground.folds)
                .flat_map(|(bag, fold)| fold.held_out.iter().map(|&row| (row, bag.at(row))))
        };
        let fit =
            weighted_mean(held_out().map(|(row, scores)| (self.loss.log_density(row, scores), ground.weights[row])));
        if fit > self.best.1 {
            (self.best, self.held_out) =
                ((self.bags[0].trees.len(), fit), held_out().map(|(row, scores)| (row, scores[0])).collect());
        }
        fit
    }

    /// The trees up to the best round, round by round.
    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        (0..self.best.0).flat_map(|round| self.bags.iter().map(move |bag| &bag.trees[round]))
    }
}

impl Bag {
    fn at(&self, row: usize) -> &[f64] {
        &self.scores[row * self.base.len()..][..self.base.len()]
    }

    /// Adds a tree that is grown on these rows. The first takes the base into its leaves.
    fn grow(&mut self, loss: &dyn Loss, habit: Habit, ground: &Ground, rows: &[usize]) {
        let functions = self.base.len();
        let mut slopes = vec![[0.0; 2]; rows.len() * functions];
        for (&row, own) in rows.iter().zip(slopes.chunks_exact_mut(functions)) {
            loss.slopes(row, self.at(row), own);
            own.as_flattened_mut().iter_mut().for_each(|term| *term *= ground.weights[row]);
        }
        let soil =
            Soil { groups: &ground.groups, rows, slopes: slopes.as_flattened(), functions, shrinkage: habit.shrinkage };
        let (mut tree, leaf_of) = soil.grow(habit.levels, &mut self.generator);
        tree.leaves *= habit.rate;
        for (scores, &leaf) in self.scores.chunks_exact_mut(functions).zip(&leaf_of) {
            scores.iter_mut().zip(tree.leaves.row(leaf)).for_each(|(score, value)| *score += value);
        }
        if self.trees.is_empty() {
            tree.leaves += &aview1(&self.base);
        }
        self.trees.push(tree);
    }
}
