//! Ordinary kinds of table on which a fit with no options must be right.

use dkp_models::SelfCheck;
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ContinuousCDF, Normal};
use dkp_test_support::{normal, read};
use std::f64::consts::TAU;

/// Entries that are uniform from zero to one.
fn cube(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    normal(rows, columns, seed).mapv(|z| Normal::standard().cdf(z))
}

/// A column of `value`, for each row of `x` and a standard normal draw.
fn column(x: &Array2<f64>, seed: u64, value: impl Fn(&[f64], f64) -> f64) -> Array2<f64> {
    let noise = normal(x.nrows(), 1, seed);
    Array2::from_shape_fn((x.nrows(), 1), |at| value(&x.row(at.0).to_vec(), noise[at]))
}

/// A table of `rows` to train on, and one of 400 more.
fn tables(rows: usize, columns: usize, value: impl Fn(&[f64], f64) -> f64) -> [Dataset; 2] {
    [(rows, 1), (400, 2)].map(|(rows, seed)| {
        let x = cube(rows, columns, seed);
        let y = column(&x, seed + 10, &value);
        Dataset::new(x, y).unwrap()
    })
}

fn fit(data: &Dataset) -> Fitted {
    FitOptions::new().threads(1).fit(data).unwrap()
}

fn check(fitted: &Fitted) -> &SelfCheck {
    fitted.summary().check.as_ref().unwrap()
}

#[track_caller]
fn assert_scores(fitted: &Fitted, test: &Dataset, rmse: f64, coverage: f64) {
    let scores = fitted.evaluate(test, 0.95).unwrap();
    assert!(scores.rmse.unwrap() < rmse && scores.coverage.unwrap() >= coverage, "{scores:?}");
}

/// The means add up to the expected total within 25%, no bound is negative, and the intervals cover.
#[track_caller]
fn assert_totals(fitted: &Fitted, test: &Dataset, expected: impl Fn(&[f64]) -> f64) {
    let prediction = fitted.predict(test.x()).unwrap();
    let share = prediction.mean().sum() / column(&test.x().to_owned(), 0, |x, _| expected(x)).sum();
    assert!((share - 1.0).abs() < 0.25, "{share}");
    assert!(prediction.interval(0.95).unwrap().lower.iter().all(|&bound| bound >= 0.0));
    assert_scores(fitted, test, f64::INFINITY, 0.9);
}

#[test]
fn pure_noise_is_called_noise() {
    let [train, test] = tables(60, 12, |_, noise| noise);
    let fitted = fit(&train);
    assert_scores(&fitted, &test, 1.15, 0.88);
    assert!(check(&fitted).doubts.iter().any(|doubt| doubt.starts_with("These inputs say almost nothing about")));
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_idle_columns_do_not_make_it_too_sure() {
    let [train, test] = tables(70, 30, |x, noise| 3.0 * x[4] - 2.0 * x[11] + 2.0 * x[23] + 0.5 * noise);
    assert_scores(&fit(&train), &test, 0.7, 0.88);
}

#[test]
fn a_few_rows_of_a_straight_truth_are_fitted_about_as_well_as_by_a_linear_model() {
    for (rows, columns) in [(15, 3), (40, 10)] {
        let [train, test] =
            tables(rows, columns, |x, noise| 7.0 * x.iter().sum::<f64>() / (columns as f64).sqrt() + noise);
        let linear = FitOptions::new().spec(Defaults::new(&train).linear().build().unwrap()).learning_rate(0.05);
        let linear = linear.threads(1).fit(&train).unwrap().evaluate(&test, 0.95).unwrap();
        assert_scores(&fit(&train), &test, 1.15 * linear.rmse.unwrap(), 0.85);
    }
}

#[test]
fn a_simulator_is_reproduced() {
    let [train, test] = tables(60, 3, |x, _| (4.0 * x[0]).sin() * x[1].exp() + 2.0 * (x[2] - x[0]).powi(2));
    let (fitted, spread) = (fit(&train), test.y().std(0.0));
    assert_scores(&fitted, &train, 0.001 * spread, 0.0);
    assert_scores(&fitted, &test, 0.02 * spread, 0.0);
}

#[test]
fn a_fast_wave_is_signal() {
    let x = Array2::from_shape_fn((150, 1), |(row, _)| row as f64 / 149.0);
    let wave = |x: &[f64]| (15.0 * TAU * x[0] + 1.0).cos();
    let fitted = fit(&Dataset::new(x.clone(), column(&x, 1, |x, noise| wave(x) + 0.05 * noise)).unwrap());
    assert_scores(&fitted, &tables(1, 1, |x, _| wave(x))[1], 0.1, 0.0);
    assert!(matches!(check(&fitted).cycles[..], [(_, period)] if (15.0 * period - 1.0).abs() < 0.02));
}

#[test]
fn a_trend_and_a_cycle_go_on_past_the_data() {
    let x = Array2::from_shape_fn((151, 1), |(step, _)| step as f64);
    let y = column(&x, 1, |x, noise| 0.1 * x[0] + (TAU * x[0] / 31.0).sin() + 0.2 * noise);
    let all = Dataset::new(x, y).unwrap();
    let [train, test] = [0..120, 120..151].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
    assert_scores(&fit(&train), &test, 0.5, 0.85);
}

#[test]
fn monthly_sales_beside_a_date_follow_the_year() {
    let noise = normal(144, 1, 1);
    let line = |month: usize| {
        let sales = 100.0 + month as f64 + 20.0 * (TAU * month as f64 / 12.0).sin() + 3.0 * noise[[month, 0]];
        format!("{}-{:02}-01,{sales}\n", 2012 + month / 12, month % 12 + 1)
    };
    let all = read("day,y\n".to_owned() + &String::from_iter((0..144).map(line)), "y").unwrap();
    let [train, test] = [0..120, 120..144].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
    let fitted = fit(&train);
    assert_scores(&fitted, &test, 5.0, 0.8);
    assert_eq!(check(&fitted).cycles, [("day".to_owned(), 365.2425)]);
}

#[test]
fn a_wild_input_and_a_wild_target_are_reported_and_do_no_harm() {
    let truth = |x: &[f64]| (6.0 * x[0]).sin() + x[1];
    let [train, _] = tables(120, 2, |x, noise| truth(x) + 0.1 * noise);
    let (mut x, mut y) = (train.x().to_owned(), train.y().to_owned());
    (x[[41, 0]], y[[7, 0]]) = (-9_999.0, 99_999.0);
    let fitted = fit(&Dataset::new(x, y).unwrap().named(["a", "b"], ["y"]).unwrap());
    assert_scores(&fitted, &tables(1, 2, |x, _| truth(x))[1], 0.2, 0.0);
    assert_eq!(check(&fitted).wild_cells, [(8, "y".to_owned(), 99_999.0), (42, "a".to_owned(), -9_999.0)]);
}

#[test]
fn a_minority_far_from_the_rest_is_kept() {
    let [train, test] = tables(150, 2, |x, noise| if x[0] > 0.92 { 50.0 } else { 0.0 } + x[1] + 0.1 * noise);
    let fitted = fit(&train);
    assert!(check(&fitted).wild_cells.is_empty());
    assert_scores(&fitted, &test, 0.5 * test.y().std(0.0), 0.9);
}

#[test]
fn a_target_over_six_decades_is_fitted_on_a_log_scale() {
    let truth = |x: &[f64]| 10_f64.powf(4.5 * x[0] + 1.5 * (3.0 * x[1]).sin() - 3.0);
    let [train, test] = tables(120, 2, |x, noise| truth(x) * (0.1 * noise).exp());
    let prediction = fit(&train).predict(test.x()).unwrap();
    let ratios = prediction.mean() / column(&test.x().to_owned(), 0, |x, _| truth(x));
    assert!(ratios.iter().filter(|&&ratio| (ratio - 1.0).abs() < 0.25).count() >= 360);
    assert!(prediction.interval(0.95).unwrap().lower.iter().all(|&bound| bound >= 0.0));
}

#[test]
fn the_mean_of_a_skewed_target_is_its_mean() {
    let [train, test] = tables(200, 2, |x, noise| (3.0 * x[0] + x[1] + 0.9 * noise).exp());
    assert_totals(&fit(&train), &test, |x| (3.0 * x[0] + x[1] + 0.9 * 0.9 / 2.0).exp());
}

#[test]
fn scattered_counts_add_up() {
    let mean = |x: &[f64]| (1.5 + 2.0 * x[0]).exp();
    let [train, test] = tables(150, 2, |x, noise| (-mean(x) * Normal::standard().cdf(noise).ln()).round());
    assert_totals(&fit(&train), &test, mean);
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_claims_that_are_mostly_zero_add_up() {
    // Given that it is below the chance, the uniform draw over the chance is uniform again.
    let chance = |x: &[f64]| 0.05 + 0.3 * x[0];
    let claim = |x: &[f64], noise: f64| {
        let share = Normal::standard().cdf(noise) / chance(x);
        if share < 1.0 { (100.0 + 200.0 * x[1]) * (0.5 + share) } else { 0.0 }
    };
    let [train, test] = tables(300, 2, claim);
    let fitted = fit(&train);
    assert_totals(&fitted, &test, |x| chance(x) * (100.0 + 200.0 * x[1]));
    assert_eq!(check(&fitted).likelihood, "often zero");
}

#[test]
fn the_mean_of_zeros_and_ones_is_the_chance_of_a_one() {
    let chance = |x: &[f64]| 1.0 / (1.0 + (7.0 - 5.0 * x[0] - 3.0 * x[1]).exp());
    let [train, _] = tables(250, 3, |x, noise| f64::from(Normal::standard().cdf(noise) < chance(x)));
    assert_scores(&fit(&train), &tables(1, 3, |x, _| chance(x))[1], 0.08, 0.0);
}

#[test]
fn a_rare_class_is_found() {
    let [train, test] = [(250, 1), (1_000, 2)].map(|(rows, seed)| {
        let is_rare = |row: usize| row % 250 < 8;
        let shifts =
            Array2::from_shape_fn((rows, 4), |(row, col)| f64::from(is_rare(row)) * [2.0, -2.0, 0.0, 0.0][col]);
        let labels = (0..rows).map(|row| if is_rare(row) { "rare" } else { "usual" });
        Dataset::with_labels(normal(rows, 4, seed) + shifts, labels).unwrap()
    });
    let of_base_rate = 0.032 * 0.032_f64.ln() + 0.968 * 0.968_f64.ln();
    assert!(fit(&train).evaluate(&test, 0.95).unwrap().test_ll > 0.6 * of_base_rate);
}

#[test]
fn a_target_stays_unsure_where_only_another_is_known() {
    let x = Array2::from_shape_fn((61, 1), |(row, _)| row as f64 / 10.0 - 3.0);
    let truth = Array2::from_shape_fn((61, 2), |(row, col)| [x[[row, 0]].cos(), 2.0 * (2.0 * x[[row, 0]]).sin()][col]);
    let mut y = &truth + normal(61, 2, 1) * 0.1;
    (30..61).for_each(|row| y[[row, 1]] = f64::NAN);
    let interval = fit(&Dataset::new(x.clone(), y).unwrap()).predict(&x).unwrap().interval(0.95).unwrap();
    let is_covered = |&row: &usize| (interval.lower[[row, 1]]..interval.upper[[row, 1]]).contains(&truth[[row, 1]]);
    assert!((31..61).filter(is_covered).count() >= 24);
}

#[test]
fn far_from_the_data_the_spread_is_wide_but_bounded() {
    let x = Array2::from_shape_fn((100, 1), |(row, _)| row as f64 / 99.0);
    let y = column(&x, 1, |x, noise| (3.0 * x[0]).exp() * (20.0 * x[0]).sin() + 0.1 * noise);
    let fitted = fit(&Dataset::new(x, y.clone()).unwrap());
    let ratios = fitted.predict(&array![[-20.0], [20.0], [1e12]]).unwrap().sd() / y.std(0.0);
    assert!(ratios.iter().all(|ratio| (0.5..1_000.0).contains(ratio)), "{ratios}");
}
