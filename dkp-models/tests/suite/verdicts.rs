//! What a fit says of censored targets, of classes and of several targets.

use dkp_models::SelfCheck;
use dkp_models::ndarray::{Axis, concatenate};
use dkp_models::prelude::*;
use dkp_test_support::{normal, signal};

fn checked(data: &Dataset) -> (Fitted, SelfCheck) {
    let fitted = FitOptions::new().depth(1).steps(40).threads(1).fit(data).unwrap();
    let check = fitted.summary().check.clone().unwrap();
    (fitted, check)
}

/// Lifetimes whose logarithm has this slope, of which over half are cut short.
fn lifetimes(slope: f64, seed: u64) -> Dataset {
    let (x, noise) = (normal(200, 2, seed), normal(200, 2, seed + 10));
    let lives = (&x.column(0) * slope + &noise.column(0) * 0.6).exp();
    let watched = (&noise.column(1) * 0.3 - 0.3).exp();
    let lower = Array1::from_shape_fn(200, |row| lives[row].min(watched[row]));
    let upper = Array1::from_shape_fn(200, |row| if lives[row] > watched[row] { f64::INFINITY } else { lives[row] });
    Dataset::new(x, lower.clone().insert_axis(Axis(1))).unwrap().with_target_bounds(lower, upper).unwrap()
}

#[test]
fn a_censored_target_is_judged_by_its_likelihood_and_its_concordance() {
    let (fitted, check) = checked(&lifetimes(0.8, 1));
    assert!(check.doubts.is_empty() && check.concordance.unwrap() > 0.7, "{check:?}");
    assert!(check.sentences[0].contains("censored, its concordance is") && !check.sentences[0].contains("RMSE"));
    let scores = fitted.evaluate(&lifetimes(0.8, 2), 0.8).unwrap();
    assert!(scores.concordance.unwrap() > 0.7 && (scores.coverage.unwrap() - 0.8).abs() < 0.07, "{scores:?}");

    assert!(checked(&lifetimes(0.0, 1)).1.doubts[0].starts_with("These inputs say almost nothing"));
}

#[test]
fn a_classifier_gives_the_base_rate_and_how_the_rare_class_fares() {
    let is_rare = Array2::from_shape_fn((120, 1), |(row, _)| f64::from(row % 10 == 0));
    let x = normal(120, 1, 1) + &is_rare * 3.0;
    let labels = is_rare.iter().map(|&is_rare| if is_rare > 0.0 { "ill" } else { "well" });
    let both = [Dataset::with_labels(x.clone(), labels), Dataset::new(x, is_rare.clone())];
    for (data, [rare, usual]) in both.into_iter().zip([["ill", "well"], ["1", "0"]]) {
        let check = checked(&data.unwrap()).1;
        let scores = check.rare_class.unwrap();
        assert_eq!((check.base_rate, &*scores.name, scores.rows), (Some(0.9), rare, 12));
        assert!(scores.recall.unwrap() > 0.5 && scores.probability.unwrap() > 0.5, "{scores:?}");
        assert_eq!(check.sentences[1], format!("Always guessing `{usual}` would get 90% right."));
        assert_eq!(check.sentences[2], scores.sentence());
    }
}

#[test]
fn each_of_several_targets_has_its_own_scores() {
    let x = normal(60, 2, 1);
    let y = concatenate![Axis(1), signal(&x) + normal(60, 1, 2) * 0.1, normal(60, 1, 3) * 1_000.0];
    let data = Dataset::new(x, y).unwrap();
    let (fitted, check) = checked(&data);
    assert_eq!(check.doubts, ["These inputs say almost nothing about y2."]);
    assert!(check.sentences[1].starts_with("For y1, its RMSE is 0.") && check.targets[1].rmse > 500.0, "{check:?}");

    let errors = fitted.predict(data.x()).unwrap().mean() - data.y();
    for (scores, errors) in fitted.evaluate(&data, 0.95).unwrap().targets.iter().zip(errors.columns()) {
        assert!((scores.rmse / errors.pow2().mean().unwrap().sqrt() - 1.0).abs() < 1e-9);
    }
}
