//! The moments of the layer priors, by Monte Carlo, each to within 4.5 standard errors.

use dkp_models::engine::Mode;
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::{assert_mean, normal, seeded};
use proptest::prelude::*;

/// A kernel matrix over `points` points.
fn kernel(points: usize, seed: u32) -> Array2<f64> {
    let features = normal(points, points + 2, seed.into());
    features.dot(&features.t()) / points as f64 + Array2::<f64>::eye(points) * 0.2
}

/// Its first `size` points induce.
fn conditional(kernel: &Array2<f64>, size: usize, cx: &Context) -> Conditional {
    let (whole, end) = (Var::constant(kernel.view()), kernel.nrows());
    let tt = whole.block(size..end, size..end);
    let gram = Gram::new(whole.block(0..size, 0..size), whole.block(size..end, 0..size), tt.diagonal());
    Conditional::new(&gram.with_joint(cx.is_joint().then_some(tt)), cx)
}

/// Draws of G over all points. Unless `mode` is joint, the entries between different data rows are zero.
fn draws(prior: &dyn LayerPrior, kernel: &Array2<f64>, size: usize, mode: Mode, count: usize) -> Array3<f64> {
    let found = conformance::evaluate(mode, count, |cx| {
        let (given, shape) = (conditional(kernel, size, cx), kernel.dim());
        let gram = prior.extend(&given, &prior.draw(&prior.centre(given.kernel().ii(), given.factor(), cx), cx), cx);
        let tt = gram.joint().unwrap_or(gram.tt().on_diagonal((gram.rows(), gram.rows())));
        vec![(gram.ii().pad(shape, 0, 0) + gram.ti().pad(shape, size, 0) + tt.pad(shape, size, size)).mirror_lower()]
    });
    found.unwrap().remove(0)
}

/// Checks E\[G\] = K, and the covariance of the first few pairs of entries that `mode` draws together.
fn check_moments(
    prior: &dyn LayerPrior,
    k: &Array2<f64>,
    size: usize,
    mode: Mode,
    covariance: impl Fn([usize; 4]) -> f64,
) {
    let g = draws(prior, k, size, mode, 6_000);
    let one_row = |indices: &[usize]| {
        let mut rows = indices.iter().filter(|&&index| index >= size);
        mode == Mode::Joint || rows.next().is_none_or(|first| rows.all(|row| row == first))
    };
    let last = k.nrows() - 1;
    let entries: Vec<_> = [(0, 0), (size - 1, 0), (size, 0), (size, size), (last, size), (last, last)]
        .into_iter()
        .filter(|&(i, j)| one_row(&[i, j]))
        .collect();
    let gap = |(i, j): (usize, usize)| &g.slice(s![.., i, j]) - k[[i, j]];
    for &(i, j) in &entries {
        assert_mean(gap((i, j)).view(), 0.0, &format!("E[G({i}, {j})] in {mode:?}"));
        for &(a, b) in entries.iter().filter(|&&(a, b)| one_row(&[i, j, a, b])) {
            assert_mean(
                (gap((i, j)) * gap((a, b))).view(),
                covariance([i, j, a, b]),
                &format!("Cov at {:?} in {mode:?}", [i, j, a, b]),
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(10))]

    /// Widths below, at and above the number of inducing points.
    #[test]
    fn wishart_mean_and_covariance(size in 1..5_usize, rows in 1..4_usize, seed: u32) {
        let k = kernel(size + rows, seed);
        for width in [size.div_ceil(2), size, size + 3] {
            for mode in [Mode::Train, Mode::Marginal, Mode::Joint] {
                let covariance = |[i, j, a, b]: [usize; 4]| (k[[i, a]] * k[[j, b]] + k[[i, b]] * k[[j, a]]) / width as f64;
                check_moments(&Wishart::new(width), &k, size, mode, covariance);
            }
        }
    }

    /// The same moments at any number of rows: a row's distribution doesn't depend on its batch.
    #[test]
    fn inverse_wishart_mean_and_covariance(size in 1..5_usize, delta in 16.0..40.0, seed: u32) {
        for (rows, mode) in [(1, Mode::Train), (25, Mode::Train), (25, Mode::Marginal), (1, Mode::Joint), (6, Mode::Joint)] {
            let k = kernel(size + rows, seed);
            let covariance = |[i, j, a, b]: [usize; 4]| {
                (2.0 * k[[i, j]] * k[[a, b]] + delta * (k[[i, a]] * k[[j, b]] + k[[i, b]] * k[[j, a]])) / ((delta + 1.0) * (delta - 2.0))
            };
            check_moments(&InverseWishart::new().concentration(delta), &k, size, mode, covariance);
        }
    }

    #[test]
    fn a_posterior_equal_to_its_prior_has_a_log_ratio_of_zero(size in 1..7_usize, width in 1..10_usize, seed: u32) {
        let k = kernel(size + 1, seed);
        let wishart = || -> Box<dyn LayerPrior> { Wishart::new(width).into() };
        let pairs: [(_, Box<dyn ApproxPosterior>); 4] = [
            (wishart(), Gw::new().share(1e-15).deviation(1.0).near_identity(false).into()),
            (wishart(), AGw::new().share(1e-15).deviation(1.0).near_identity(false).into()),
            (wishart(), AbGw::new().share(1e-15).deviation(1.0).near_identity(false).into()),
            (InverseWishart::new().concentration(width as f64).into(), InverseWishartPosterior::new().pseudo_count(1e-15).into()),
        ];
        for (prior, posterior) in pairs {
            let ratios = conformance::evaluate(Mode::Train, 20, |cx| {
                let given = conditional(&k, size, cx);
                let centre = prior.centre(given.kernel().ii(), given.factor(), cx);
                cx.parameter("mean", Constraint::Real, Var::full((size, centre.rank()), 0.0));
                let draw = posterior.draw(&centre, cx);
                vec![prior.score(&centre, &draw, cx) - draw.log_density().unwrap()]
            });
            prop_assert!(ratios.unwrap()[0].iter().all(|ratio| ratio.abs() < 1e-8), "{posterior:?}");
        }
    }
}

#[test]
fn the_deep_wishart_process_and_the_deep_gp_have_one_prior() {
    let x = normal(3, 2, 0);
    let [wishart, gp] = [(Family::Dwp, 1), (Family::Dgp, 2)].map(|(family, seed)| {
        let model = Preset::new(family).depth(4).inducing(4).width(3).build().unwrap();
        let sampler = Sampler::prior(&model, 2).unwrap().draws(10_000).seed(seed);
        (sampler.grams(&x).unwrap(), sampler.functions(&x).unwrap())
    });
    assert_eq!(wishart.0.len(), 8);
    for power in [1, 2] {
        let moments = |a: &Array3<f64>, b: &Array3<f64>, what: &str| {
            for (i, j) in [(0, 0), (1, 0), (2, a.dim().2 - 1)] {
                let [a, b] = [a, b].map(|draws| draws.slice(s![.., i, j]).mapv(|x| x.powi(power)));
                assert_mean((a - b).view(), 0.0, &format!("moment {power} of {what} at ({i}, {j})"));
            }
        };
        wishart.0.iter().zip(&gp.0).for_each(|(a, b)| moments(&a.draws, &b.draws, &a.path));
        moments(&wishart.1, &gp.1, "the function");
    }
}
