//! Tables on which some simple model is right, so that a fit with no options must be too.

use dkp_models::ndarray::{ArrayView1, Axis};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, normal, read, table};
use std::f64::consts::TAU;

fn fit(data: &Dataset) -> Fitted {
    FitOptions::new().depth(1).threads(1).fit(data).unwrap()
}

/// The RMSE of a fit to the first `rows` against the `truth` of the others, and the fit.
fn error(x: Array2<f64>, truth: Array2<f64>, noise: Array2<f64>, rows: usize) -> (f64, Fitted) {
    let (first, others) = (Vec::from_iter(0..rows), Vec::from_iter(rows..x.nrows()));
    let fitted = fit(&Dataset::new(x.clone(), &truth + noise).unwrap().select(&first).unwrap());
    let test = Dataset::new(x, truth).unwrap().select(&others).unwrap();
    (fitted.evaluate(&test, 0.95).unwrap().rmse.unwrap(), fitted)
}

fn heaviest(fitted: &Fitted) -> &str {
    &fitted.summary().check.as_ref().unwrap().members.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
}

#[test]
fn a_weak_direction_of_collinear_columns_is_found() {
    let sources = normal(160, 4, 1);
    let x = (&sources * &array![1.0, 1.0, 1.0, 0.02]).dot(&normal(4, 30, 2)) + normal(160, 30, 3) * 1e-3;
    let truth = sources.select(Axis(1), &[3]);
    let train =
        Dataset::new(x.clone(), &truth + normal(160, 1, 4) * 0.05).unwrap().select(&Vec::from_iter(0..50)).unwrap();
    let (fitted, all) = (fit(&train), Dataset::new(x.clone(), truth).unwrap());
    // Beyond the range of a column, a prediction allows for a trend that stops, which here costs accuracy but must not cost coverage.
    let is_inside = |&row: &usize| {
        let is_between = |(cell, known): (&f64, ArrayView1<'_, f64>)| {
            known.iter().any(|it| it < cell) && known.iter().any(|it| it > cell)
        };
        x.row(row).iter().zip(train.x().columns()).all(is_between)
    };
    let (inside, beyond): (Vec<_>, Vec<_>) = (50..160).partition(is_inside);
    let [inside, beyond] = [inside, beyond].map(|rows| fitted.evaluate(&all.select(&rows).unwrap(), 0.95).unwrap());
    assert!(inside.rmse.unwrap() < 0.1 && beyond.coverage.unwrap() > 0.9, "{inside:?}, {beyond:?}");
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_two_columns_are_found_among_a_hundred() {
    let x = normal(260, 100, 1);
    let truth = Array2::from_shape_fn((260, 1), |(row, _)| x[[row, 17]].abs() * 2.0 + (1.5 * x[[row, 71]]).sin());
    let (rmse, fitted) = error(x, truth, normal(260, 1, 2) * 0.1, 100);
    assert!(rmse < 0.25 && heaviest(&fitted) == "a Gaussian process on a few columns", "{rmse}");
}

#[test]
fn stray_targets_do_not_move_the_mean() {
    let x = Array2::from_shape_fn((300, 1), |(row, _)| (row as f64 * 0.618).fract());
    let noise = normal(300, 1, 1) * Array2::from_shape_fn((300, 1), |(row, _)| if row % 10 == 0 { 3.0 } else { 0.05 });
    let (rmse, fitted) = error(x.clone(), (x * TAU).sin(), noise, 120);
    assert!(rmse < 0.04 && fitted.signature().rows() == 120, "{rmse}");
}

#[test]
#[ignore = "it is slow, so `.ci/run` runs it apart"]
fn slow_thirty_five_classes_get_the_default_and_calibrated_probabilities() {
    let centres = normal(35, 6, 1) * 3.0;
    let [train, test] = [2, 3].map(|seed| {
        let x = normal(280, 6, seed) + Array2::from_shape_fn((280, 6), |(row, column)| centres[[row % 35, column]]);
        Dataset::with_labels(x, (0..280).map(|row| format!("kind {}", row % 35))).unwrap()
    });
    let fitted = FitOptions::new().threads(1).steps(30).depth(1).fit(&train).unwrap();
    let scores = fitted.evaluate(&test, 0.95).unwrap();
    assert!(fitted.summary().is_default && scores.test_ll > -0.25, "{}", scores.test_ll);
}

#[test]
fn the_words_of_a_note_move_the_target() {
    let noise = normal(60, 1, 1);
    let line = |row: usize| {
        let (word, drop) = if row.is_multiple_of(3) { ("Cracked", 2.0) } else { ("fine", 0.0) };
        format!("\"unit u{row} was seen, {word}.\",{}\n", 0.1 * noise[[row, 0]] - drop)
    };
    let data = read("note,y\n".to_owned() + &String::from_iter((0..60).map(line)), "y").unwrap();
    assert_eq!(data.schema().inputs(), ["note has cracked", "note has fine"], "a word of one row or of all is none");
    let fitted = fit(&data);
    let new = table("note\nfine\nCRACKED lid\n").unwrap().inputs(fitted.schema()).unwrap().all().unwrap();
    assert_close(&fitted.predict(&new.inputs).unwrap().mean(), &array![[0.0], [-2.0]], 0.5);
}

#[test]
fn the_days_of_the_calendar_are_forecast_and_checked_beside_a_naive_forecast() {
    let (lengths, noise) = ([31, 29, 31, 30, 31, 30, 31], normal(213, 1, 1));
    let dates = (1..).zip(lengths).flat_map(|(month, length)| (1..=length).map(move |day| (month, day)));
    // The year 2024 began on a Monday.
    let line = |(row, (month, day)): (usize, (usize, usize))| {
        format!(
            "2024-{month:02}-{day:02},{}\n",
            20.0 * f64::from(day == 1) - 5.0 * f64::from(row % 7 > 4) + noise[[row, 0]]
        )
    };
    let fitted = fit(&read("day,y\n".to_owned() + &String::from_iter(dates.enumerate().map(line)), "y").unwrap());
    let new = table("day\n2024-08-01\n2024-08-02\n2024-08-03\n2024-09-01\n")
        .unwrap()
        .inputs(fitted.schema())
        .unwrap()
        .all()
        .unwrap();
    assert_close(&fitted.predict(&new.inputs).unwrap().mean(), &array![[20.0], [0.0], [-5.0], [15.0]], 1.5);
    let forecast = fitted.summary().check.as_ref().unwrap().forecast.clone().unwrap();
    assert!(forecast.rows == 31 && forecast.rmse < 1.5 && forecast.naive.unwrap().1 > 3.0, "{forecast:?}");
}

#[test]
fn times_with_offsets_are_read_on_the_local_clock() {
    let data = read("at,y\n2024-03-30T09:00+01:00,1\n2024-03-31T09:00+02:00,2\n", "y").unwrap();
    assert_close(&data.x().to_owned(), &array![[19_812.375], [19_813.375]], 1e-9);
    let new = |cell: &str| table(format!("at\n{cell}\n")).unwrap().inputs(data.schema()).unwrap().all();
    assert_close(&new("2024-11-01 09:00+01").unwrap().inputs, &array![[20_028.375]], 1e-9);
    dkp_test_support::assert_error(new("2024-11-01T08:00Z"), &["is in UTC", "local clock"]);
}
