//! Each likelihood recovers the process that made its data.

use dkp_models::ndarray::{Axis, concatenate};
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{self, ContinuousCDF, DiscreteCDF};
use dkp_test_support::{assert_close, assert_error, normal, quick_fit, regression, signal, small};

fn fit(likelihood: impl Likelihood + 'static, data: &Dataset) -> Fitted {
    quick_fit(small(Family::Gp).likelihood(likelihood), data, 1_500)
}

#[test]
fn several_outputs_keep_their_own_units_and_noise() {
    let x = normal(300, 2, 1);
    let clean = concatenate![Axis(1), signal(&x), signal(&x) * -100.0];
    let fitted = fit(Gaussian::new(), &Dataset::new(x, &clean + normal(300, 2, 2) * array![[0.2, 40.0]]).unwrap());
    assert_close(&(fitted.predict(&array![[0.0, 0.0]]).unwrap().sd() / array![[0.2, 40.0]]), &array![[1.0, 1.0]], 0.2);
}

#[test]
fn known_error_bars_discount_their_rows() {
    let x = normal(200, 1, 3);
    let bars = Array2::from_shape_fn((200, 1), |(row, _)| if row % 2 == 0 { 0.5 } else { 50.0 });
    let data = Dataset::new(x.clone(), signal(&x) * 10.0 + normal(200, 1, 4) * &bars).unwrap().with_side(bars).unwrap();
    let (fitted, at) = (fit(Gaussian::new(), &data), array![[-0.5], [0.7]]);
    assert_close(&fitted.predict(&at).unwrap().mean(), &(signal(&at) * 10.0), 0.5);
    let added = fitted.predict_with_side(&at, &array![[3.0], [4.0]]).unwrap().variance()
        - fitted.predict(&at).unwrap().variance();
    assert_close(&added, &array![[9.0], [16.0]], 1e-9);
    assert_error(
        Vi::new().fit(&small(Family::Gp).likelihood(StudentT::new()).build().unwrap(), &data),
        &["student-t", "side data"],
    );
}

#[test]
fn heteroscedastic_noise_follows_the_input() {
    let x = normal(600, 1, 5);
    let deviation = |x: &Array2<f64>| x.mapv(|x| 0.2 * (0.8 * x).exp());
    let data = Dataset::new(x.clone(), signal(&x) + normal(600, 1, 6) * deviation(&x)).unwrap();
    let at = array![[-1.0], [1.0]];
    assert_close(
        &(fit(Heteroscedastic::new(), &data).predict(&at).unwrap().sd() / deviation(&at)),
        &array![[1.0], [1.0]],
        0.2,
    );
}

#[test]
fn student_t_noise_shrugs_off_outliers() {
    let x = normal(200, 1, 7);
    let outliers = Array2::from_shape_fn((200, 1), |(row, _)| if row % 10 == 0 { 8.0 } else { 0.0 });
    let data = Dataset::new(x.clone(), signal(&x) + normal(200, 1, 8) * 0.1 + outliers).unwrap();
    let at = array![[-1.0], [0.0], [1.0]];
    assert_close(&fit(StudentT::new(), &data).predict(&at).unwrap().mean(), &signal(&at), 0.1);
}

#[test]
fn poisson_rates_are_recovered_with_whole_number_intervals() {
    let (x, rate) = (normal(400, 1, 9), |x: &Array2<f64>| signal(x).mapv(|f| 12.0 * (0.6 * f).exp()));
    let uniform = normal(400, 1, 10).mapv(|z| distribution::Normal::standard().cdf(z));
    let counts = dkp_models::ndarray::Zip::from(&rate(&x)).and(&uniform).map_collect(|&rate, &u| {
        (0..).find(|&count| distribution::Poisson::new(rate).unwrap().cdf(count) >= u).unwrap() as f64
    });
    let (data, at) = (Dataset::new(x, counts).unwrap(), array![[-1.0], [0.5]]);
    let fitted = fit(Poisson::new(), &data);
    let prediction = fitted.predict(&at).unwrap();
    assert_close(&(prediction.mean() / rate(&at)), &array![[1.0], [1.0]], 0.12);
    assert_close(&(prediction.variance() / prediction.mean()), &array![[1.0], [1.0]], 0.1);

    let (upper, mass) = (prediction.quantile(0.9).unwrap()[[1, 0]], |count: u64| {
        prediction.log_density(&array![[0.0], [count as f64]]).unwrap()[1]
    });

    let below = |last: u64| (0..=last).map(|count| mass(count).exp()).sum::<f64>();
    assert!(upper.fract() == 0.0 && below(upper as u64) >= 0.9 && below(upper as u64 - 1) < 0.9);
    assert!((0.93..=0.99).contains(&fitted.evaluate(&data, 0.95).unwrap().coverage.unwrap()));
    assert_error(Vi::new().fit(fitted.model(), &regression(5, 0)), &["row 1", "not a count"]);
}

#[test]
fn classifiers_find_their_boundaries() {
    let labelled = |seed, classes: usize| {
        let x = normal(200, 2, seed);
        let class = |f: &f64| ["low", "mid", "top"][usize::from(*f > -0.4) + usize::from(classes == 3 && *f > 0.5)];
        Dataset::with_labels(x.clone(), signal(&x).iter().map(class)).unwrap()
    };
    for (fitted, classes) in
        [(fit(Bernoulli::new(), &labelled(11, 2)), 2), (fit(Categorical::new(), &labelled(11, 3)), 3)]
    {
        let test = labelled(12, classes);
        let (metrics, prediction) = (fitted.evaluate(&test, 0.9).unwrap(), fitted.predict(test.x()).unwrap());
        assert!(metrics.accuracy.unwrap() > 0.88 && metrics.test_ll > -0.35 && metrics.rmse.is_none(), "{metrics:?}");
        assert!(prediction.probabilities().unwrap().sum_axis(Axis(1)).iter().all(|sum| (sum - 1.0).abs() < 1e-12));
        assert_error(prediction.interval(0.9), &["probabilities"]);
        assert_error(Vi::new().fit(fitted.model(), &regression(5, 0)), &["needs classes"]);
    }
    assert_error(
        Vi::new().fit(&small(Family::Gp).likelihood(Bernoulli::new()).build().unwrap(), &labelled(1, 3)),
        &["has 3", "categorical"],
    );
    assert_error(Vi::new().fit(&small(Family::Gp).build().unwrap(), &labelled(1, 2)), &["needs numbers"]);
}
