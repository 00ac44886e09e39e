//! Mixtures of several models' predictions, against sums and integrals of what each model says alone.

use dkp_infer::Truth;
use dkp_models::Interval;
use dkp_models::prelude::*;
use dkp_test_support::{assert_error, quick_fit, regression, small};

/// What a GP predicts of one row, when its targets are `target` of those of a regression.
fn predicted(likelihood: impl Into<Box<dyn Likelihood>>, target: fn(f64) -> f64) -> Prediction {
    let data = regression(30, 1);
    let data = Dataset::new(data.x().to_owned(), data.y().mapv(target)).unwrap();
    let fitted = quick_fit(small(Family::Gp).likelihood(likelihood), &data, 5).with_draws(2).unwrap();
    fitted.predict(&array![[0.3, -0.4]]).unwrap()
}

/// Σₖ wₖ `summary`(pₖ) / Σₖ wₖ
fn average(parts: &[(f64, Prediction)], summary: impl Fn(&Prediction) -> f64) -> f64 {
    let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
    parts.iter().map(|(weight, part)| weight / total * summary(part)).sum()
}

fn cdf(parts: &[(f64, Prediction)], y: f64) -> f64 {
    average(parts, |part| 1.0 - part.chance_above(y).unwrap()[[0, 0]])
}

fn density(prediction: &Prediction, y: f64) -> f64 {
    prediction.log_density(&array![[y]]).unwrap()[0].exp()
}

/// Checks every summary of the mixture, with `ys` as the true values. Those and all jumps lie on multiples of 1/32.
fn check(parts: &[(f64, Prediction)], ys: &[f64]) -> Prediction {
    let mixture = Prediction::mixture(parts.to_vec()).unwrap();
    let mean = average(parts, |part| part.mean()[[0, 0]]);
    let variance = average(parts, |part| part.variance()[[0, 0]] + (part.mean()[[0, 0]] - mean).powi(2));
    assert!((mixture.mean()[[0, 0]] - mean).abs() < 1e-9 && (mixture.variance()[[0, 0]] / variance - 1.0).abs() < 1e-9);

    for probability in [0.001, 0.05, 0.2, 0.4, 0.55, 0.8, 0.999] {
        let y = mixture.quantile(probability).unwrap()[[0, 0]];
        let (below, up_to) = (cdf(parts, y - 1e-9), cdf(parts, y));
        assert!(below < probability + 1e-5 && up_to > probability - 1e-5, "{probability} at {y}: {below} to {up_to}");
    }

    let grid = Vec::from_iter((-640..1_920).map(|step| (f64::from(step) + 0.5) / 32.0).map(|z| (z, cdf(parts, z))));
    let Interval { lower, upper, .. } = mixture.interval(0.8).unwrap();
    for &y in ys {
        assert!((mixture.chance_above(y).unwrap()[[0, 0]] + cdf(parts, y) - 1.0).abs() < 1e-9, "{y}");
        let scores = mixture.score(&array![[y]], 0.8).unwrap();
        assert!((scores.test_ll - average(parts, |part| density(part, y)).ln()).abs() < 1e-9, "{y}");
        assert_eq!(scores.coverage, Some(f64::from((lower[[0, 0]]..=upper[[0, 0]]).contains(&y))), "{y}");
        let crps: f64 = grid.iter().map(|&(z, below)| (below - f64::from(z >= y)).powi(2) / 32.0).sum();
        assert!((scores.crps.unwrap() / crps - 1.0).abs() < 2e-3, "{:?}, not {crps}, at {y}", scores.crps);

        let censored = Dataset::new(array![[0.0]], array![[y]]).unwrap();
        let censored = censored.with_target_bounds(array![y], array![y + 2.0]).unwrap();
        let found = Truth::new(&censored, &[0]).log_likelihoods(&mixture).unwrap()[0].exp();
        assert!((found - (cdf(parts, y + 2.0) - cdf(parts, y - 1e-9))).abs() < 1e-6, "{y}");
    }
    mixture
}

#[test]
fn members_of_one_family_mix_in_their_own_units() {
    let near = [(1.0, predicted(Gaussian::new(), |y| y)), (3.0, predicted(Gaussian::new(), |y| 2.0 * y + 1.0))];
    let inner = check(&near, &[-3.0, 1.0, 9.0]);
    // A narrow part lies far out in the tail of a mixture that is itself a part.
    check(&[(9.0, inner), (1.0, predicted(Gaussian::new(), |y| 0.1 * y + 40.0))], &[0.0, 20.0, 40.0]);
    check(&[(1.0, predicted(Gamma::new(), f64::exp)), (2.0, predicted(LogNormal::new(), |y| 9.0 + y))], &[0.5, 9.0]);
}

#[test]
fn families_mix_with_their_bounds() {
    let parts = [
        (2.0, predicted(Warped::new().lower(1.5).upper(2.0), |y| (y + 1.5).clamp(1.5, 2.0))),
        (1.0, predicted(Gamma::new(), f64::exp)),
        (1.0, predicted(StudentT::new().dof(8.0), |y| 2.0 * y - 1.0)),
        (0.5, predicted(Beta::new(), |y| 1.0 / (1.0 + y.exp()))),
    ];
    let mixture = check(&parts, &[-2.0, 0.5, 1.5, 2.0, 6.0]);
    let (below, up_to) = (cdf(&parts, 1.5 - 1e-9), cdf(&parts, 1.5));
    assert!(up_to - below > 0.01, "{below} to {up_to}");
    assert_eq!(mixture.quantile(0.5 * (below + up_to)).unwrap()[[0, 0]], 1.5);
}

#[test]
fn a_zero_with_a_probability_of_its_own_outweighs_any_density() {
    let parts = [
        (1.0, predicted(Gaussian::new(), |y| 3.0 * y + 1.0)),
        (2.0, predicted(Hurdle::new(), |y| 3.0 * y.max(0.0))),
        (1.0, predicted(Warped::new().lower(0.0), |y| y.max(0.0))),
    ];
    let mixture = check(&parts, &[-1.0, 2.0]);
    let (below, up_to) = (cdf(&parts, -1e-9), cdf(&parts, 0.0));
    assert!(up_to - below > 0.5 * density(&parts[1].1, 0.0) + 0.001);
    assert!((density(&mixture, 0.0) - (up_to - below)).abs() < 1e-6);
    assert_eq!(mixture.quantile(0.5 * (below + up_to)).unwrap()[[0, 0]], 0.0);
}

#[test]
fn counts_mix_and_classes_mix() {
    let counts = [
        (1.0, predicted(Indicator::new(), |y| f64::from(y > 0.0))),
        (1.0, predicted(Poisson::new(), |y| (3.0 + y).max(0.0).round())),
        (2.0, predicted(NegativeBinomial::new(), |y| (5.0 + y).max(0.0).round())),
    ];
    check(&counts, &[0.0, 1.0, 8.0]);

    let x = regression(30, 1).x().to_owned();
    let of_classes = |count: usize, weight: f64| {
        let data = Dataset::with_labels(x.clone(), (0..30).map(|row| row % count)).unwrap();
        let fitted = quick_fit(small(Family::Gp).likelihood(Categorical::new()), &data, 5 * weight as usize);
        (weight, fitted.predict(&array![[0.3, -0.4]]).unwrap())
    };
    let classes = [of_classes(3, 1.0), of_classes(3, 3.0)];
    let mixture = Prediction::mixture(classes.to_vec()).unwrap();
    assert!((density(&mixture, 2.0) - average(&classes, |part| part.mean()[[0, 2]])).abs() < 1e-12);

    let with = |other: &(f64, Prediction)| Prediction::mixture(vec![counts[1].clone(), other.clone()]);
    assert_error(with(&classes[0]), &["1×1 counts", "part 2", "3 classes"]);
    assert_error(with(&(1.0, predicted(Gaussian::new(), |y| y))), &["counts", "densities"]);
    assert_error(with(&(0.0, counts[0].1.clone())), &["above zero, not 0"]);
    assert_error(Prediction::mixture(vec![classes[0].clone(), of_classes(4, 1.0)]), &["3 classes", "4 classes"]);
    assert_error(Prediction::mixture(Vec::new()), &["at least one"]);
}
