//! Amounts, proportions, counts and grades, each on data of its own kind.

use crate::simulation::{Law, fit};
use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::*;

#[test]
fn intervals_cover_and_means_add_up_within_the_support() {
    for law in [Law::LogNormal, Law::Gamma, Law::Hurdle, Law::Beta, Law::NegativeBinomial] {
        let fitted = fit(law.likelihood(), &law.simulate(800, 1));
        let test = law.simulate(1_500, 2);
        let prediction = fitted.predict(test.x()).unwrap();
        let interval = prediction.interval(0.95).unwrap();
        let is_covered = |(at, y): ((usize, usize), &f64)| (interval.lower[at]..=interval.upper[at]).contains(y);
        let coverage = test.y().indexed_iter().filter(|&entry| is_covered(entry)).count() as f64 / 1_500.0;
        let total = prediction.mean().sum() / test.y().sum();
        println!("{law:?}: coverage {coverage:.3}, total {total:.3}");
        assert!((0.92..0.99).contains(&coverage) && (total - 1.0).abs() < 0.15, "{law:?}: {coverage}, {total}");

        let far = array![[0.0, 0.0], [30.0, -30.0]];
        let interval = fitted.predict(&far).unwrap().interval(0.999).unwrap();
        let end = if law == Law::Beta { 1.0 } else { f64::MAX };
        assert!(interval.lower.iter().chain(&interval.upper).all(|y| (0.0..=end).contains(y)), "{law:?}: {interval:?}");
        let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
        assert_eq!(loaded.predict(&far).unwrap().interval(0.999).unwrap(), interval);
    }
}

#[test]
fn amounts_are_predicted_in_their_own_units() {
    for law in [Law::LogNormal, Law::Gamma, Law::Hurdle] {
        let data = law.simulate(60, 3);
        let in_cents = Dataset::new(data.x().to_owned(), &data.y() * 100.0).unwrap();
        let model = small(Family::Gp).likelihood(law.likelihood()).build().unwrap();
        let [own, cents] = [&data, &in_cents]
            .map(|data| Vi::new().steps(10).threads(1).fit(&model, data).unwrap().evaluate(data, 0.9).unwrap());
        // A density has units, and the probability of a zero has none.
        let positive = data.y().iter().filter(|&&y| y > 0.0).count() as f64 / 60.0;
        assert!((own.test_ll - cents.test_ll - positive * 100f64.ln()).abs() < 1e-5, "{law:?}");
        assert!((cents.crps.unwrap() / own.crps.unwrap() - 100.0).abs() < 1e-2, "{law:?}");
    }
}

#[test]
fn a_target_outside_the_support_is_refused_with_its_row() {
    for (law, y, remedy) in [
        (Law::LogNormal, 0.0, "`hurdle`"),
        (Law::Gamma, -1.0, "above zero"),
        (Law::Hurdle, -1.0, "zero or above"),
        (Law::Beta, 1.0, "strictly between 0 and 1"),
        (Law::Beta, 40.0, "percentages"),
        (Law::NegativeBinomial, 0.5, "whole number"),
    ] {
        let usual = if law == Law::Beta { 0.5 } else { 2.0 };
        let data = Dataset::from_slices(&[0.0, 1.0, 2.0], &[usual, y, usual]).unwrap();
        let model = small(Family::Gp).likelihood(law.likelihood()).build().unwrap();
        assert_error(Vi::new().fit(&model, &data), &["row 2", remedy]);
    }
}

const LEVELS: [&str; 4] = ["poor", "fair", "good", "excellent"];

fn grades(rows: usize, seed: u64) -> Dataset {
    let x = normal(rows, 2, seed);
    let merit = signal(&x) * 1.5 + normal(rows, 1, seed + 1_000);
    let grade = |merit: &f64| LEVELS[[-1.2, -0.2, 1.5].iter().filter(|&cut| cut < merit).count()];
    Dataset::with_labels(x, merit.iter().map(grade)).unwrap()
}

#[test]
fn grades_keep_their_order_and_their_shares() {
    let fitted = fit(Ordinal::new().levels(LEVELS), &grades(800, 1));
    let test = grades(1_500, 2);
    // The classes of these data are in the order of the alphabet.
    let classes = test.schema().classes().unwrap();
    let order = LEVELS.map(|level| classes.iter().position(|class| class == level).unwrap());
    let probabilities = fitted.predict(test.x()).unwrap().mean().select(Axis(1), &order);
    assert!(probabilities.sum_axis(Axis(1)).iter().all(|sum| (sum - 1.0).abs() < 1e-9));

    let mut covered = 0;
    let mut counts = Array1::<f64>::zeros(4);
    for (row, &class) in probabilities.outer_iter().zip(test.y()) {
        let level = order.iter().position(|&index| index == class as usize).unwrap();
        let below: f64 = row.iter().take(level).sum();
        covered += usize::from(below < 0.975 && below + row[level] >= 0.025);
        counts[level] += 1.0;
    }
    let totals = probabilities.sum_axis(Axis(0)) / counts;
    println!("Ordinal: coverage {:.3}, totals {totals:.3}", covered as f64 / 1_500.0);
    assert!(covered as f64 >= 0.92 * 1_500.0 && totals.iter().all(|total| (total - 1.0).abs() < 0.15), "{totals}");
    assert_close(&fitted.parameters().get("likelihood.gaps").unwrap(), &array![[1.0, 1.7]], 0.25);

    let loaded = Fitted::from_bytes(&fitted.to_bytes().unwrap()).unwrap();
    assert_eq!(loaded.predict(test.x()).unwrap().mean().select(Axis(1), &order), probabilities);
    let refit = |likelihood| Vi::new().fit(&small(Family::Gp).likelihood(likelihood).build().unwrap(), &test);
    assert_error(refit(Ordinal::new()), &["order", "`Ordinal::levels`"]);
    assert_error(refit(Ordinal::new().levels(&LEVELS[..3])), &["`excellent` is not among the levels"]);
}
