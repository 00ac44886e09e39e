//! How much each row counts: weights, repeats, and rows that are copies of others.

use dkp_models::ndarray::Axis;
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, distance, normal, pairwise, regression, solve};
use std::collections::BTreeMap;
use std::f64::consts::TAU;

fn fit(data: &Dataset) -> Fitted {
    FitOptions::new().depth(1).threads(1).fit(data).unwrap()
}

/// How many rows a fit takes as copies. It needs no training to say.
fn copies(data: &Dataset) -> usize {
    let fit = FitOptions::new().model(Family::Gp).inducing(2).no_check(true).start(data).unwrap();
    let sentence = fit.warnings().iter().find(|warning| warning.contains("agree exactly"));
    sentence.map_or(0, |sentence| sentence.split(' ').next().unwrap().parse().unwrap())
}

/// Two inputs of three levels each.
fn levels(rows: usize) -> Array2<f64> {
    normal(rows, 2, 1).mapv(|z| f64::from(z > -0.4) + f64::from(z > 0.4))
}

/// Two classes whose chances depend on [`levels`].
fn discrete(rows: usize) -> Dataset {
    let (x, noise) = (levels(rows), normal(rows, 1, 2));
    let labels = Vec::from_iter((0..rows).map(|row| x[[row, 0]] * x[[row, 1]] + 1.5 * noise[[row, 0]] > 1.0));
    Dataset::with_labels(x, labels).unwrap()
}

#[test]
fn copied_rows_give_the_fit_of_their_originals() {
    let (once, test) = (regression(50, 1), regression(300, 2));
    let thrice = fit(&once.select(&Vec::from_iter((0..150).map(|row| row % 50))).unwrap());
    let (check, scores) = (thrice.summary().check.as_ref().unwrap(), thrice.evaluate(&test, 0.95).unwrap());
    assert_eq!((check.copies, check.held_out_rows), (100, 50));
    assert!(scores.coverage.unwrap() > 0.88 && check.rmse.unwrap() > 0.1, "{scores:?} {check:?}");

    // Repeats of a measurement that no two rows could share say as little about the noise.
    let repeated = fit(&once.with_repeats(Array1::from_elem(50, 100.0)).unwrap()).evaluate(&test, 0.95).unwrap();
    assert!(repeated.coverage.unwrap() > 0.88 && repeated.rmse.unwrap() < 1.1 * scores.rmse.unwrap(), "{repeated:?}");
}

#[test]
fn a_preset_that_counted_copies_once_still_knows_its_rows() {
    let data = regression(20, 1).select(&Vec::from_iter((0..20).chain(0..5))).unwrap();
    let fitted = FitOptions::new().model(Family::Gp).inducing(5).steps(5).fit(&data).unwrap();
    assert_eq!(fitted.signature().total_weight(), 20.0);
    assert!(fitted.log_evidence(&data, 2, 0).unwrap().estimate.is_finite());
    assert!(FitOptions::new().steps(0).refit(&fitted, &data).unwrap().parameters() == fitted.parameters());
}

#[test]
fn rows_that_agree_by_chance_are_no_copies() {
    let (x, noise) = (levels(200), normal(200, 1, 2));
    let sums = x.sum_axis(Axis(1)).insert_axis(Axis(1));
    let with = |y: Array2<f64>| Dataset::new(x.clone(), y).unwrap();
    assert_eq!(copies(&discrete(200)), 0);
    assert_eq!(copies(&with((&sums + &noise).round())), 0);
    assert_eq!(copies(&with(sums.mapv(|sum| sum % 2.0))), 0, "a rule with no noise");
    assert_eq!(copies(&with(noise.mapv(|z| (z - 0.5).max(0.0)))), 0, "amounts that are mostly zero");
    let doses = Array2::from_shape_fn((80, 1), |(row, _)| 10_f64.powi(row as i32 % 4));
    assert_eq!(copies(&Dataset::with_labels(doses, (0..80).map(|row| row % 4 > 1)).unwrap()), 0);

    let some_twice = Vec::from_iter((0..200).chain(0..30));
    assert_eq!(copies(&with(&sums + &noise).select(&some_twice).unwrap()), 30, "a measurement cannot recur");
    let classes = Dataset::with_labels(normal(200, 2, 3), noise.iter().map(|&z| z > 0.0)).unwrap();
    assert_eq!(copies(&classes.select(&some_twice).unwrap()), 30, "nor can measured inputs");
    let twice = Vec::from_iter((0..400).map(|row| row % 200));
    assert_eq!(copies(&with((&sums + &noise).round()).select(&twice).unwrap()), 200, "a whole table, pasted twice");
}

#[test]
fn a_table_of_counts_fits_as_its_rows_do() {
    let (rows, mut counts) = (discrete(150), BTreeMap::new());
    for row in 0..150 {
        let key = (rows.x().row(row).mapv(|x| x as u8).to_vec(), rows.y()[[row, 0]] as u8);
        counts.entry(key).or_insert((row, 0.0)).1 += 1.0;
    }
    let (firsts, repeats): (Vec<usize>, Vec<f64>) = counts.into_values().unzip();
    let [of_counts, of_rows] = [&rows.select(&firsts).unwrap().with_repeats(repeats.into()).unwrap(), &rows].map(fit);
    assert_close(&of_counts.predict(rows.x()).unwrap().mean(), &of_rows.predict(rows.x()).unwrap().mean(), 0.06);
    assert_eq!(of_counts.summary().check.as_ref().unwrap().held_out_rows, 120);
}

#[test]
fn scaling_the_weights_changes_nothing() {
    let (data, weights) = (regression(40, 1), normal(40, 1, 5).column(0).exp());
    for options in [FitOptions::new().steps(10), FitOptions::new().model(Family::Gp).inducing(8).steps(10)] {
        let [small, large] = [1.0 / weights.sum(), 100.0].map(|scale| {
            let fitted = options.clone().threads(1).fit(&data.clone().with_weights(&weights * scale).unwrap());
            fitted.unwrap().predict(data.x()).unwrap()
        });
        assert_eq!((small.mean(), small.sd()), (large.mean(), large.sd()));
    }
}

/// The noise is the same in every row, so nothing but the weights asks for the weighted mean.
#[test]
fn weights_move_the_mean_and_the_chance_of_a_class() {
    let (x, is_heavy) = (normal(160, 2, 1), Array1::from_shape_fn(160, |row| f64::from(row % 2 == 0)));
    let numbers = Dataset::new(x.clone(), normal(160, 1, 2) * 0.1 + is_heavy.view().insert_axis(Axis(1))).unwrap();
    for data in [numbers, Dataset::with_labels(x, &is_heavy).unwrap()] {
        let means = fit(&data.with_weights(1.0 + 2.0 * &is_heavy).unwrap()).predict(&normal(50, 2, 3)).unwrap().mean();
        let mean = means.column(means.ncols() - 1).mean().unwrap();
        assert!((mean - 0.75).abs() < 0.06, "{mean}");
    }
}

#[test]
fn the_weighted_evidence_is_the_sum_of_each_rows_density_given_those_before_it() {
    let fixed = || ParameterSpec::new().fixed();
    let builder = Model::builder().node("x", nodes::Ard::default()).parameter("x.lengthscales", fixed());
    let builder = builder.output_from("x", SquaredExponential::new(), Sites::new());
    let model = builder.likelihood(Gaussian::new().variance(0.2)).build().unwrap();
    let data = regression(12, 1).with_weights(normal(12, 1, 5).column(0).exp()).unwrap();
    let trainer = Vi::new().samples(1).trainer(&model, &data).unwrap();

    // The model's own rows are standardised and in its own order: two inputs, the target and the weight.
    let fitted = trainer.fitted();
    let (_, table) = fitted.tensors().find(|(name, _)| name == "rows/table").unwrap();
    let kernel = pairwise(&table.select(Axis(1), &[0, 1]), &table.select(Axis(1), &[0, 1]), |a, b| {
        (-distance(a, b).powi(2) / 4.0).exp()
    });
    let term = |row: usize| {
        let before = Vec::from_iter(0..row);
        let noise = Array2::from_diag(&(0.2 / table.column(3).select(Axis(0), &before)));
        let cross = kernel.select(Axis(0), &before).select(Axis(1), &[row]);
        let gains = solve(&(kernel.select(Axis(0), &before).select(Axis(1), &before) + noise), &cross).0;
        let error = table[[row, 2]] - gains.column(0).dot(&table.column(2).select(Axis(0), &before));
        let variance = 1.2 - (&gains * &cross).sum();
        -0.5 * table[[row, 3]] * (error * error / variance + (TAU * variance).ln())
    };
    let expected = (0..12).map(term).sum::<f64>() / table.column(3).sum();
    assert!((trainer.objective(1).unwrap().total() - expected).abs() < 1e-6);
    dkp_test_support::assert_gradient(&model, &data);
}
