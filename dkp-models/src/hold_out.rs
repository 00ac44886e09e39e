//! Which rows are held out together: random ones, whole groups, or the future.

use crate::copies::Copies;
use crate::prelude::*;
use rand::RngExt;
use std::collections::HashMap;

/// Repeats are written out as about this many rows at most, or as many as the table has.
const MOST_WRITTEN_OUT: usize = 2_000;

/// Some rows to score, and the rows that a model may see before it is scored on them.
#[derive(Debug)]
pub(crate) struct Fold {
    pub held_out: Vec<usize>,
    pub training: Vec<usize>,
}

/// Whether the data say how rows must be held out.
pub(crate) fn has_rule(data: &dyn BatchSource) -> bool {
    data.row_groups().is_some() || data.row_order().is_some()
}

/// All rows, each as often as its repeats say, so that some of those can be held out and some not. Very many are thinned.
pub(crate) fn written_out(data: &dyn BatchSource, generator: &mut impl RngExt) -> Vec<usize> {
    let mut times = vec![1; data.rows()];
    if let Some(repeats) = data.row_repeats() {
        let counted = data.rows_with_targets();
        let observations: f64 = counted.iter().map(|&row| repeats[row]).sum();
        let share = counted.len().max(MOST_WRITTEN_OUT) as f64 / observations;
        for row in counted {
            let own = if share < 1.0 { share * repeats[row] + generator.random::<f64>() } else { repeats[row] };
            times[row] = own as usize;
        }
    }
    (0..data.rows()).flat_map(|row| std::iter::repeat_n(row, times[row])).collect()
}

/// At most `count` folds of the `shuffled` rows, which keep that order within each.
///
/// No group is split, and no row is parted from its copies. Where the rows have an order, the folds share out the later half, the latest first, and each
/// trains only on what came before it. A group then stands where its first row does.
pub(crate) fn folds(data: &dyn BatchSource, shuffled: &[usize], count: usize, copies: Option<&Copies>) -> Vec<Fold> {
    let (groups, times) = (groups(data, shuffled, copies), data.row_order());
    let time = |row: usize| times.map_or(0.0, |times| times[row]);
    let mut fold_of = vec![usize::MAX; data.rows()];
    let mut assign = |rows: &[usize], fold: usize| rows.iter().for_each(|&row| fold_of[row] = fold);
    if times.is_some() {
        let start = |group: &Vec<usize>| group.iter().map(|&row| time(row)).fold(f64::INFINITY, f64::min);
        let mut groups = Vec::from_iter(groups.iter().map(|group| (start(group), group)));
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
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
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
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
pub(crate) fn clusters(data: &dyn BatchSource, copies: Option<&Copies>) -> Vec<Vec<usize>> {
    let mut rows = Vec::from_iter(0..data.rows());
    let Some(times) = data.row_order().filter(|_| data.row_groups().is_none()) else {
        return groups(data, &rows, copies);
    };
    rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    rows.chunks((rows.len() / 4).isqrt().max(1)).map(<[usize]>::to_vec).collect()
}

/// The rows of each group, in the order in which they first come. Without groups, each row is one with its copies.
fn groups(data: &dyn BatchSource, rows: &[usize], copies: Option<&Copies>) -> Vec<Vec<usize>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::new());
    for &row in rows {
        let original = copies.map_or(row, |copies| copies.originals[row]);
        let label = data.row_groups().map_or(original as u64, |labels| (labels[original] + 0.0).to_bits());
        let place = *places.entry(label).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(row);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table() -> (Dataset, Vec<usize>) {
        let x = Array2::from_shape_fn((60, 1), |(row, _)| row as f64);
        (Dataset::new(x.clone(), x).unwrap(), (0..60).map(|row| row * 7 % 60).collect())
    }

    fn column(value: impl Fn(usize) -> usize) -> Array1<f64> {
        (0..60).map(|row| value(row) as f64).collect()
    }

    #[test]
    fn no_group_is_split_and_each_is_held_out_once() {
        let (data, rows) = table();
        let folds = folds(&data.with_groups(column(|row| row % 7)).unwrap(), &rows, 5, None);
        assert_eq!(folds.len(), 5);
        assert_eq!(folds.iter().map(|fold| fold.held_out.len()).sum::<usize>(), 60);
        for Fold { held_out, training } in folds {
            assert_eq!(held_out.len() + training.len(), 60);
            assert!(held_out.iter().all(|a| training.iter().all(|b| a % 7 != b % 7)));
        }
    }

    #[test]
    fn copies_are_held_out_with_their_originals() {
        let x = Array2::from_shape_fn((60, 2), |(row, col)| ((row % 25 + 25 * col) as f64).sin());
        let (data, rows) = (Dataset::new(x.clone(), x).unwrap(), table().1);
        for Fold { held_out, training } in folds(&data, &rows, 5, Copies::find(&data).as_ref()) {
            assert!(held_out.iter().all(|a| training.iter().all(|b| a % 25 != b % 25)));
        }
    }

    #[test]
    fn only_the_past_is_trained_on() {
        let (data, rows) = table();
        let ordered = data.with_order(column(|row| row / 4)).unwrap();
        let both = ordered.clone().with_groups(column(|row| row / 6)).unwrap();
        for (data, group) in [(ordered, 1), (both, 6)] {
            let folds = folds(&data, &rows, 3, None);
            assert!(folds.len() == 3 && folds[0].held_out.contains(&59));
            for Fold { held_out, training } in folds {
                assert!(held_out.iter().all(|a| training.iter().all(|b| b / 4 < a / 4 && a / group != b / group)));
            }
        }
    }

    #[test]
    fn one_group_or_one_time_gives_no_fold() {
        let (data, rows) = table();
        assert!(folds(&data.clone().with_groups(column(|_| 1)).unwrap(), &rows, 5, None).is_empty());
        assert!(folds(&data.with_order(column(|_| 1)).unwrap(), &rows, 5, None).is_empty());
    }
}
