//! What the training rows never showed: values beyond their range, gaps, and new categories.

use dkp_models::Interval;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_error, normal, read, table};

fn default() -> FitOptions {
    FitOptions::new().depth(1).threads(1)
}

fn preset() -> FitOptions {
    FitOptions::new().model(Family::Gp).inducing(40).steps(300).threads(1)
}

/// Forty weeks of a straight line, with a little noise.
fn weeks(start: f64, slope: f64) -> Dataset {
    let x = Array2::from_shape_fn((40, 1), |(week, _)| week as f64);
    Dataset::new(x.clone(), x * slope + start + normal(40, 1, 1) * 0.01).unwrap()
}

/// The rows of these sites, whose levels have a deviation of 2.
fn sites(sites: std::ops::Range<usize>, rows_each: usize) -> String {
    let (levels, draws) = (normal(100, 1, 1) * 2.0, normal(100 * rows_each, 2, 2));
    let line = |row: usize| {
        let (site, x) = (row / rows_each, draws[[row, 0]]);
        format!("site {site},{x},{}\n", levels[[site, 0]] + x + 0.2 * draws[[row, 1]])
    };
    "site,x,y\n".to_owned() + &String::from_iter((sites.start * rows_each..sites.end * rows_each).map(line))
}

fn like(text: String, fitted: &Fitted) -> Dataset {
    table(text).unwrap().dataset_like(fitted.schema(), &[]).unwrap()
}

#[test]
fn beyond_the_data_an_interval_holds_both_a_trend_that_goes_on_and_one_that_stops() {
    // Neither 1 nor 0 is a bound, though no row has passed them yet.
    for (start, slope) in [(0.1, 0.02), (0.9, -0.02)] {
        let fitted = default().fit(&weeks(start, slope)).unwrap();
        let check = fitted.summary().check.as_ref().unwrap();
        assert_eq!((check.lower, check.upper), (None, None));

        let prediction = fitted.predict(&array![[55.0]]).unwrap();
        let Interval { lower, upper, .. } = prediction.interval(0.95).unwrap();
        let (held, [stopped, gone_on]) = (lower[[0, 0]]..upper[[0, 0]], [39.0, 55.0].map(|week| start + slope * week));
        assert!(held.contains(&stopped) && held.contains(&gone_on) && held.end - held.start < 0.65, "{held:?}");
        assert!((prediction.mean()[[0, 0]] - gone_on).abs() < 0.05);
    }
}

#[test]
fn a_refit_knows_how_far_its_rows_reach() {
    let all = weeks(0.1, 0.02);
    let early = default().fit(&all.select(&Vec::from_iter(0..20)).unwrap()).unwrap();
    let refitted = FitOptions::new().threads(1).refit(&early, &all).unwrap();
    let [before, after] = [early, refitted].map(|fitted| fitted.predict(&array![[38.0]]).unwrap().sd()[[0, 0]]);
    assert!(before > 0.08 && after < 0.02, "{before}, {after}");
}

#[test]
fn a_bound_is_imposed_where_the_values_show_one_and_the_verdict_says_so() {
    let (x, noise) = (normal(150, 1, 1).mapv(f64::tanh), normal(150, 1, 2));
    let bounds = |y: Array2<f64>| {
        let fitted = default().steps(40).fit(&Dataset::new(x.clone(), y).unwrap()).unwrap();
        let check = fitted.summary().check.clone().unwrap();
        let is_said = check.sentences.iter().any(|sentence| sentence.starts_with("It predicts nothing"));
        assert_eq!(is_said, check.lower.or(check.upper).is_some(), "{check:?}");
        (check.lower, check.upper, fitted)
    };
    assert!(matches!(bounds((&x + &noise * 0.5).exp()), (Some(0.0), None, _)), "skewed amounts");
    let (lower, upper, capped) = bounds((&x + &noise * 0.3).mapv(|y| y.min(0.5)));
    assert_eq!((lower, upper), (None, Some(0.5)), "a pile");
    // Noise of this size would have taken many rows below zero, but they were folded back.
    assert!(matches!(bounds((2.0 + &noise * 1.6).abs()), (Some(0.0), None, _)));
    let proportional = (&x + 1.0) * (&noise * 0.15).exp();
    assert!(matches!(bounds(proportional), (Some(0.0), None, _)), "amounts that are not skewed");

    let passing = Dataset::new(x.clone(), &x + &noise * 0.3).unwrap();
    let refitted = FitOptions::new().steps(20).threads(1).refit(&capped, &passing).unwrap();
    assert!(refitted.predict(&array![[0.95]]).unwrap().mean()[[0, 0]] > 0.7);
}

#[test]
fn a_late_gap_is_inferred_from_the_other_columns_and_widens_the_interval() {
    let rows = |count: usize, seed: u64| {
        let mut x = normal(count, 3, seed);
        let (twin, y) = (&x.column(0) + &x.column(1) * 0.1, &x.column(0) * 2.0 + x.column(2));
        x.column_mut(1).assign(&twin);
        (x, y.insert_axis(Axis(1)) + normal(count, 1, seed + 10) * 0.2)
    };
    let ((x, y), (new, truth)) = (rows(150, 1), rows(300, 2));
    for options in [default(), preset()] {
        let fitted =
            Fitted::from_bytes(&options.fit(&Dataset::new(x.clone(), y.clone()).unwrap()).unwrap().to_bytes().unwrap())
                .unwrap();
        // The first column has a twin, and nothing tells of the third.
        for (column, rmse) in [(0, 0.45), (2, 1.15)] {
            let mut gappy = new.clone();
            gappy.column_mut(column).fill(f64::NAN);
            let prediction = fitted.predict(&gappy).unwrap();
            let scores = prediction.score(&truth, 0.95).unwrap();
            assert!(scores.rmse.unwrap() < rmse && (0.9..0.995).contains(&scores.coverage.unwrap()), "{scores:?}");
            let alone = fitted.predict(gappy.slice(s![7..8, ..])).unwrap();
            assert!((alone.sd()[[0, 0]] - prediction.sd()[[7, 0]]).abs() < 1e-9);
        }
        assert_error(fitted.predict(&array![[0.0, f64::INFINITY, 0.0]]), &["row 1", "x2"]);
    }
}

#[test]
fn a_missing_category_is_inferred_and_so_is_a_gap_that_training_hardly_saw() {
    let draws = normal(400, 3, 1);
    let text = |rows: std::ops::Range<usize>, is_blank: &dyn Fn(usize) -> [bool; 2]| {
        let line = |row: usize| {
            let (kind, x) = (row % 3, draws[[row, 0]]);
            let [word, number] = [(0, ["a", "b", "c"][kind].to_owned()), (1, x.to_string())]
                .map(|(place, cell)| if is_blank(row)[place] { String::new() } else { cell });
            let hint = kind as f64 + 0.1 * draws[[row, 1]];
            format!("{word},{number},{hint},{}\n", 4.0 * f64::from(kind == 1) + x + 0.2 * draws[[row, 2]])
        };
        "kind,x,hint,y\n".to_owned() + &String::from_iter(rows.map(line))
    };
    let fitted = default().fit(&read(text(0..120, &|row| [false, row == 5]), "y").unwrap()).unwrap();
    // Knowing nothing of the kind would leave an RMSE of 1.9, and nothing of x one of 1.
    for (blank, rmse) in [([true, false], 1.3), ([false, true], 1.2)] {
        let scores = fitted.evaluate(&like(text(120..400, &|_| blank), &fitted), 0.95).unwrap();
        assert!(scores.rmse.unwrap() < rmse && scores.coverage.unwrap() > 0.9, "{scores:?}");
    }
}

#[test]
fn a_new_category_is_as_uncertain_as_categories_differ() {
    let graph = Model::builder()
        .inducing(60)
        .node("site", nodes::Categories::new(["site"]))
        .node("x", nodes::Ard::new(["x"]))
        .node_from("all", ["site", "x"], nodes::Sum::new())
        .output_from("all", Linear::new(), GlobalInducing::new())
        .likelihood(Gaussian::new());
    let data = read(sites(0..16, 6), "y").unwrap();
    for options in [default(), preset(), FitOptions::new().spec(graph.build().unwrap()).steps(300).threads(1)] {
        let fitted = options.fit(&data).unwrap();
        let new = like(sites(16..100, 2), &fitted);
        let [known, unknown] = [data.x(), new.x()].map(|x| fitted.predict(x).unwrap().sd().mean().unwrap());
        let coverage = fitted.evaluate(&new, 0.95).unwrap().coverage.unwrap();
        assert!(
            coverage > 0.88 && unknown > 2.0 * known && unknown < 2.0 * data.y().std(1.0),
            "{coverage}, {known}, {unknown}"
        );
    }
}

#[test]
fn a_category_that_only_other_rows_of_the_table_have_is_new_too() {
    let all = read(sites(0..40, 4), "y").unwrap();
    let [train, test] = [0..64, 64..160].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
    let coverage = default().fit(&train).unwrap().evaluate(&test, 0.95).unwrap().coverage.unwrap();
    assert!(coverage > 0.85, "{coverage}");
}

#[test]
fn a_refit_learns_new_categories() {
    for options in [default(), preset()] {
        let earlier = options.fit(&read(sites(0..3, 20), "y").unwrap()).unwrap();
        let more = table(sites(0..5, 20)).unwrap().dataset_extending(earlier.schema(), &[]).unwrap();
        let refitted = FitOptions::new().steps(300).threads(1).refit(&earlier, &more).unwrap();
        let scores = refitted.evaluate(&like(sites(3..5, 30), &refitted), 0.95).unwrap();
        assert!(scores.rmse.unwrap() < 0.4, "{scores:?}");
        assert_eq!((refitted.model(), refitted.summary().is_default), (earlier.model(), earlier.summary().is_default));
    }
}

#[test]
fn joint_draws_have_the_same_doubts_as_predictions() {
    let x = normal(60, 2, 1).mapv(f64::tanh);
    let y = x.sum_axis(Axis(1)).insert_axis(Axis(1)) + normal(60, 1, 2) * 0.05;
    let fitted = default().fit(&Dataset::new(x, y).unwrap()).unwrap();
    let new = array![[3.0, 0.0], [4.0, 0.0], [0.0, f64::NAN]];
    let (latent, sampler) = (fitted.predict_latent(&new).unwrap(), fitted.sampler().draws(1_000));
    let (mean, sd) = (latent.mean().slice_move(s![.., ..1]), latent.sd().slice_move(s![.., ..1]));
    let (draws, moments) = (sampler.functions(&new).unwrap(), sampler.draws(32).moments(&new).unwrap());
    let (draws, covariance) = (draws.slice(s![.., .., ..1]), moments.covariance.index_axis(Axis(0), 0));

    assert_close(&draws.mean_axis(Axis(0)).unwrap(), &mean, 0.1);
    assert_close(&moments.mean.slice(s![.., ..1]).to_owned(), &mean, 0.05);
    assert_close(&(draws.std_axis(Axis(0), 1.0) / &sd), &Array2::ones((3, 1)), 0.15);
    assert_close(&(covariance.diag().sqrt().insert_axis(Axis(1)) / &sd), &Array2::ones((3, 1)), 0.1);
    assert!(covariance[[0, 1]] > 0.9 * sd[[0, 0]] * sd[[1, 0]], "a trend stops for all rows or for none");
}
