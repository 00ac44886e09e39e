//! Which rows are held out together.

use dkp_infer::{Fold, Holdout};
use dkp_models::prelude::*;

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
    let folds = Holdout::new(0).folds(&data.with_groups(column(|row| row % 7)).unwrap(), &rows, 5);
    assert_eq!(folds.len(), 5);
    assert_eq!(folds.iter().map(|fold| fold.held_out.len()).sum::<usize>(), 60);
    for Fold { held_out, training } in folds {
        assert_eq!(held_out.len() + training.len(), 60);
        assert!(held_out.iter().all(|a| training.iter().all(|b| a % 7 != b % 7)));
    }
}

#[test]
fn copies_are_held_out_with_their_originals() {
    let (data, rows) = table();
    let holdout = Holdout::new(0).keeping_together(Some((0..60).map(|row| row % 25).collect()));
    for Fold { held_out, training } in holdout.folds(&data, &rows, 5) {
        assert!(held_out.iter().all(|a| training.iter().all(|b| a % 25 != b % 25)));
    }
}

#[test]
fn only_the_past_is_trained_on() {
    let (data, rows) = table();
    let ordered = data.with_order(column(|row| row / 4)).unwrap();
    let both = ordered.clone().with_groups(column(|row| row / 6)).unwrap();
    for (data, group) in [(ordered, 1), (both, 6)] {
        let folds = Holdout::new(0).folds(&data, &rows, 3);
        assert!(folds.len() == 3 && folds[0].held_out.contains(&59));
        for Fold { held_out, training } in folds {
            assert!(held_out.iter().all(|a| training.iter().all(|b| b / 4 < a / 4 && a / group != b / group)));
        }
    }
}

#[test]
fn one_group_or_one_time_gives_no_fold() {
    let (data, rows) = table();
    assert!(Holdout::new(0).folds(&data.clone().with_groups(column(|_| 1)).unwrap(), &rows, 5).is_empty());
    assert!(Holdout::new(0).folds(&data.with_order(column(|_| 1)).unwrap(), &rows, 5).is_empty());
}
