//! Targets that are known only to lie within bounds.

use crate::simulation::{self, Law, fit};
use dkp_models::Mode;
use dkp_models::prelude::*;
use dkp_models::statrs::distribution::{ContinuousCDF, DiscreteCDF};
use dkp_test_support::*;

/// Compares the likelihood's tails at f = 0 and each of `targets` with the `expected` probabilities below and above.
fn assert_tails(
    likelihood: impl Likelihood,
    settings: &[(&str, Constraint, f64)],
    targets: &[f64],
    expected: impl Fn(f64) -> [f64; 2],
) {
    let found = conformance::evaluate(Mode::Train, 1, |cx| {
        for &(name, constraint, value) in settings {
            cx.parameter(name, constraint, Var::scalar(value));
        }
        let y = Var::from_fn((targets.len(), 1), |row, _| targets[row]);
        let tails = likelihood.log_tails(Var::full(y.shape(), 0.0), y, cx).unwrap();
        vec![tails.below(), tails.above()]
    });
    for (side, found) in found.unwrap().iter().enumerate() {
        for (&y, found) in targets.iter().zip(found) {
            let expected = expected(y)[side].ln();
            // Beyond that, statrs has underflowed.
            let agrees = if expected > -600.0 { (found - expected).abs() < 1e-3 } else { *found < -590.0 };
            assert!(agrees && found.is_finite(), "{likelihood:?} with {settings:?}, at {y}: {found}, not {expected}");
        }
    }
}

#[test]
fn tails_equal_those_of_statrs_even_far_out() {
    use Constraint::{Positive, Real};
    for shape in [0.2, 1.0, 7.0, 2_000.0] {
        let law = simulation::gamma(0.0, shape);
        let settings = [("offset", Real, 0.0), ("shape", Positive, shape)];
        assert_tails(Gamma::new(), &settings, &[1e-6, 0.3, 0.97, 1.0, 1.05, 4.0, 60.0], |y| [law.cdf(y), law.sf(y)]);
    }
    for precision in [1.0, 10.0, 900.0] {
        let law = simulation::beta(-1.0, precision);
        let settings = [("offset", Real, -1.0), ("precision", Positive, precision)];
        assert_tails(Beta::new(), &settings, &[1e-4, 0.1, 0.27, 0.5, 0.999], |y| [law.cdf(y), law.sf(y)]);
    }
    for dof in [2.5, 40.0] {
        let law = simulation::student_t(0.0, 0.2, dof);
        assert_tails(StudentT::new().dof(dof), &[], &[-50.0, -0.3, 0.0, 0.1, 3.0], |y| [law.cdf(y), law.sf(y)]);
    }
    for log_mean in [-2.0, 1.5, 6.0] {
        let counts = [0.0, 1.0, 4.0, 30.0, 400.0];
        let settings = [("offset", Real, log_mean)];
        let law = simulation::poisson(log_mean);
        assert_tails(Poisson::new(), &settings, &counts, |y| [law.cdf(y as u64), law.sf(y as u64)]);
        let law = simulation::negative_binomial(log_mean, 0.3);
        assert_tails(NegativeBinomial::new(), &settings, &counts, |y| [law.cdf(y as u64), law.sf(y as u64)]);
    }
}

/// The data, with each target within `lower..=upper` known only to be so.
fn censored(data: &Dataset, lower: f64, upper: f64) -> Dataset {
    let y = data.y().column(0).to_owned();
    let bound = |end: f64| y.mapv(|y| if (lower..=upper).contains(&y) { end } else { y });
    data.clone().with_target_bounds(bound(lower), bound(upper)).unwrap()
}

#[test]
fn censoring_a_third_of_the_targets_leaves_the_mean_unbiased() {
    #[derive(Clone, Copy, Debug)]
    enum Third {
        Lowest,
        Middle,
        Highest,
    }
    let own = |law: Law, third| (law, law.likelihood(), third);
    for (law, likelihood, third) in [
        own(Law::Gaussian, Third::Lowest),
        own(Law::Gaussian, Third::Middle),
        own(Law::Gaussian, Third::Highest),
        (Law::Gaussian, HeavyTailed::new().into(), Third::Highest),
        (Law::Gaussian, Heteroscedastic::new().into(), Third::Lowest),
        own(Law::StudentT, Third::Lowest),
        own(Law::LogNormal, Third::Highest),
        own(Law::Gamma, Third::Highest),
        own(Law::Hurdle, Third::Highest),
        own(Law::Beta, Third::Highest),
        own(Law::Poisson, Third::Lowest),
        own(Law::NegativeBinomial, Third::Highest),
    ] {
        let data = law.simulate(600, 4);
        let mut sorted = data.y().column(0).to_vec();
        sorted.sort_by(f64::total_cmp);
        let hidden = match third {
            Third::Lowest => censored(&data, f64::NEG_INFINITY, sorted[200]),
            Third::Middle => censored(&data, sorted[200], sorted[400]),
            Third::Highest => censored(&data, sorted[400], f64::INFINITY),
        };
        let mean = fit(likelihood.clone(), &hidden).predict(data.x()).unwrap().mean().mean().unwrap();
        let in_deviations = |mean: f64| (mean - data.y().mean().unwrap()) / data.y().std(1.0);
        let (bias, of_bounds) = (in_deviations(mean), in_deviations(hidden.y().mean().unwrap()));
        println!("{likelihood:?}, {third:?}: {bias:.3} deviations, and {of_bounds:.3} with the bounds as values");
        // The mean of 600 rows that are all known has a standard error of 0.04 deviations.
        assert!(bias.abs() < 0.08, "{likelihood:?}, {third:?}: {bias}");
    }
}

#[test]
fn censored_rows_have_the_right_gradients() {
    for law in [Law::Gaussian, Law::StudentT, Law::Gamma, Law::Beta, Law::NegativeBinomial] {
        let data = law.simulate(12, 5);
        let middle = data.y().mean().unwrap();
        let model = small(Family::Gp).inducing(3).likelihood(law.likelihood()).build().unwrap();
        assert_gradient(&model, &censored(&data, middle * 0.8, middle * 1.3));
        assert_gradient(&model, &censored(&data, middle, f64::INFINITY));
    }
}

#[test]
fn a_censored_row_is_scored_by_the_probability_of_its_bounds() {
    let data = Law::Gaussian.simulate(30, 6);
    let fitted = quick_fit(small(Family::Gp), &data, 50);
    let row = data.select(&[0]).unwrap();
    let prediction = fitted.predict(row.x()).unwrap();
    let (mean, deviation) = (prediction.mean()[[0, 0]], prediction.sd()[[0, 0]]);
    // The logarithms of Φ(1), of Φ(2) − Φ(−1) and of Φ(−10).
    for (lower, upper, expected) in
        [(f64::NEG_INFINITY, 1.0, -0.172_754), (-1.0, 2.0, -0.200_166), (10.0, f64::INFINITY, -53.231_285)]
    {
        let [lower, upper] = [lower, upper].map(|score| array![mean + deviation * score]);
        let scores = fitted.evaluate(&row.clone().with_target_bounds(lower, upper).unwrap(), 0.9).unwrap();
        assert!((scores.test_ll - expected).abs() < 1e-3 && scores.rmse.is_none(), "{scores:?}");
        assert_eq!(scores.censored, Some(1));
    }
}
