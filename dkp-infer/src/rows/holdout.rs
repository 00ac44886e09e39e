//! Which rows are held out together: random ones, whole groups, or the future.

use dkp_core::{BatchSource, SortByNumber};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use std::collections::{HashMap, HashSet};

/// Repeats are written out as about this many rows at most, or as many as the table has.
const MOST_WRITTEN_OUT: usize = 2_000;

/// Deals rows into [`Fold`]s. Trials, self-checks, ensembles and cross-validation all hold their rows out through this.
///
/// No group is split. Where the rows have an order, the folds share out the later half, the latest first, and each trains only
/// on what came before it. A group then stands where its first row does.
#[derive(Clone, Debug)]
pub struct Holdout {
    generator: Xoshiro256PlusPlus,
    /// For each row, the one that it is a copy of, or else itself.
    originals: Option<Vec<usize>>,
}

/// Some rows to score, and the rows that a model may see before it is scored on them. Both are in a random order.
#[derive(Clone, Debug)]
pub struct Fold {
    /// The rows to score.
    pub held_out: Vec<usize>,
    /// The rows to train on.
    pub training: Vec<usize>,
}

impl Holdout {
    /// The dealer with this seed.
    pub fn new(seed: u64) -> Self {
        Self { generator: Xoshiro256PlusPlus::seed_from_u64(seed), originals: None }
    }

    /// Never parts a row from its copies. `originals` has for each row the one that it is a copy of, or else itself.
    #[must_use]
    pub fn keeping_together(self, originals: Option<Vec<usize>>) -> Self {
        Self { originals, ..self }
    }

    /// One row in `count`, and at most `most_rows`, if there are any to spare.
    pub fn one_in(mut self, data: &dyn BatchSource, count: usize, most_rows: usize) -> Option<Fold> {
        let shuffled = self.shuffled(data);
        let mut fold = self.folds(data, &shuffled, count).into_iter().next().filter(|_| shuffled.len() >= count)?;
        self.shrink(&mut fold, data, most_rows);
        Some(fold)
    }

    /// Holds out only this many of a fold's rows, and their copies. The spare ones are trained on, unless that would split a group or
    /// show the future.
    pub fn shrink(&self, fold: &mut Fold, data: &dyn BatchSource, most_rows: usize) {
        let spare = fold.held_out.split_off(fold.held_out.len().min(most_rows));
        let held_out: HashSet<usize> = fold.held_out.iter().map(|&row| self.original(row)).collect();
        let (copies, spare): (Vec<_>, Vec<_>) =
            spare.into_iter().partition(|&row| held_out.contains(&self.original(row)));
        fold.held_out.extend(copies);
        if data.row_groups().is_none() && data.row_order().is_none() {
            fold.training.splice(..0, spare);
        }
    }

    fn original(&self, row: usize) -> usize {
        self.originals.as_ref().map_or(row, |originals| originals[row])
    }

    /// The rows that have a target and a weight, in a random order.
    pub fn shuffled(&mut self, data: &dyn BatchSource) -> Vec<usize> {
        // The others are dropped after the shuffle, so that one stray copy does not deal all the folds anew.
        let (mut rows, counted) = (Vec::from_iter(0..data.rows()), data.counted_rows());
        rows.shuffle(&mut self.generator);
        rows.retain(|row| counted.binary_search(row).is_ok());
        rows
    }

    /// At most `most_rows` random rows, each as often as its repeats say, so that some of those can be held out and some not.
    /// Very many repeats are thinned.
    pub fn sample(&mut self, data: &dyn BatchSource, most_rows: usize) -> Vec<usize> {
        let mut times = vec![1; data.rows()];
        if let Some(repeats) = data.row_repeats() {
            let counted = data.rows_with_targets();
            let observations: f64 = counted.iter().map(|&row| repeats[row]).sum();
            let share = counted.len().max(MOST_WRITTEN_OUT) as f64 / observations;
            for row in counted {
                let own =
                    if share < 1.0 { share * repeats[row] + self.generator.random::<f64>() } else { repeats[row] };
                times[row] = own as usize;
            }
        }
        let mut rows = Vec::from_iter((0..data.rows()).flat_map(|row| std::iter::repeat_n(row, times[row])));
        if rows.len() > most_rows {
            let targets = data.targets();
            rows.retain(|&row| targets.row(row).iter().any(|y| !y.is_nan()));
            rows.shuffle(&mut self.generator);
            rows.truncate(most_rows);
        }
        rows
    }

    /// At most `count` folds of the [`shuffled`](Self::shuffled) rows, which keep that order within each.
    pub fn folds(&self, data: &dyn BatchSource, shuffled: &[usize], count: usize) -> Vec<Fold> {
        let (groups, times) = (self.groups(data, shuffled), data.row_order());
        let time = |row: usize| times.map_or(0.0, |times| times[row]);
        let mut fold_of = vec![usize::MAX; data.rows()];
        let mut assign = |rows: &[usize], fold: usize| rows.iter().for_each(|&row| fold_of[row] = fold);
        if times.is_some() {
            let start = |group: &Vec<usize>| group.iter().map(|&row| time(row)).fold(f64::INFINITY, f64::min);
            let mut groups = Vec::from_iter(groups.iter().map(|group| (start(group), group)));
            groups.sort_by_number(|group| -group.0);
            let mut later = 0;
            for tied in groups.chunk_by(|a, b| a.0 == b.0) {
                let fold = 2 * count * later / shuffled.len();
                for (_, group) in tied {
                    assign(group, fold);
                    later += group.len();
                }
            }
        } else if data.row_groups().is_some() || groups.len() < shuffled.len() {
            let (mut groups, mut sizes) = (groups, vec![0; count]);
            groups.sort_by_number(|group| -(group.len() as f64));
            for group in groups {
                let smallest = (0..count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
                assign(&group, smallest);
                sizes[smallest] += group.len();
            }
        } else {
            (0..count).for_each(|fold| {
                assign(&shuffled[fold * shuffled.len() / count..(fold + 1) * shuffled.len() / count], fold)
            });
        }

        let fold = |fold: usize| {
            let (held_out, mut training): (Vec<usize>, Vec<usize>) =
                shuffled.iter().partition(|&&row| fold_of[row] == fold);
            if times.is_some() {
                let start = held_out.iter().map(|&row| time(row)).fold(f64::INFINITY, f64::min);
                training.retain(|&row| time(row) < start);
            }
            Fold { held_out, training }
        };
        (0..count).map(fold).filter(|fold| !fold.held_out.is_empty() && fold.training.len() > 1).collect()
    }

    /// Sets of rows whose errors are about independent of each other: the groups, or runs of time, or else single rows.
    pub fn clusters(&self, data: &dyn BatchSource) -> Vec<Vec<usize>> {
        let mut rows = Vec::from_iter(0..data.rows());
        let Some(times) = data.row_order().filter(|_| data.row_groups().is_none()) else {
            return self.groups(data, &rows);
        };
        rows.sort_by_number(|&row| times[row]);
        rows.chunks((rows.len() / 4).isqrt().max(1)).map(<[usize]>::to_vec).collect()
    }

    /// The rows of each group, in the order in which they first come. Without groups, each row is one with its copies.
    fn groups(&self, data: &dyn BatchSource, rows: &[usize]) -> Vec<Vec<usize>> {
        let (mut places, mut groups) = (HashMap::new(), Vec::new());
        for &row in rows {
            let original = self.original(row);
            let label = data.row_groups().map_or(original as u64, |labels| (labels[original] + 0.0).to_bits());
            let place = *places.entry(label).or_insert(groups.len());
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(row);
        }
        groups
    }
}
