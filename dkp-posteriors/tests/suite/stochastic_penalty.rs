//! Stochastic kernel regularisation.

use dkp_models::engine::Mode;
use dkp_models::ndarray::{Axis, s};
use dkp_models::prelude::*;
use dkp_test_support::{assert_close, assert_mean, normal};

#[test]
fn the_taylor_objective_is_the_kl_to_second_order() {
    let (root, direction) = (normal(5, 9, 5), normal(5, 5, 6));
    for step in [1e-2, 1e-3] {
        let scores = conformance::evaluate(Mode::Train, 1, |cx| {
            let kernel = Var::constant(root.dot(&root.t()).view());
            let draw = Draw::new((kernel + Var::constant((&direction + &direction.t()).view()) * step).cholesky());
            let priors: [Box<dyn LayerPrior>; 2] =
                [KlPenalty::new(2.0).into(), StochasticPenalty::new().strength(2.0).into()];
            priors.map(|prior| prior.score(&prior.centre(kernel, kernel.cholesky(), cx), &draw, cx)).to_vec()
        });
        let scores = scores.unwrap();
        assert!((scores[1][[0, 0, 0]] / scores[0][[0, 0, 0]] - 1.0).abs() < 3.0 * step, "{scores:?}");
    }
}

#[test]
fn the_stochastic_gram_matrix_is_a_wishart_draw_about_the_predicted_one() {
    let root = normal(8, 12, 7);
    let (kernel, layer) = (root.dot(&root.t()), Hidden::without_kernel(StochasticPenalty::new(), GaussianDkm::new()));
    let inducing = |mode, draws| {
        let gram = || Gram::new(Var::constant(kernel.view()), Var::full((1, 8), 0.0), Var::scalar(1.0));
        conformance::evaluate(mode, draws, |cx| vec![layer.forward(&gram(), cx).ii()]).unwrap().remove(0)
    };
    let expected = &kernel + Array2::<f64>::eye(8) * 0.1 * kernel.diag().mean().unwrap();
    assert_close(inducing(Mode::Marginal, 1).index_axis(Axis(0), 0), &expected, 1e-9);
    let draws = inducing(Mode::Train, 4_000);
    for (i, j) in [(0, 0), (5, 2)] {
        let gaps = &draws.slice(s![.., i, j]) - expected[[i, j]];
        assert_mean(gaps.view(), 0.0, "the mean");
        assert_mean(
            (&gaps * &gaps).view(),
            (kernel[[i, j]].powi(2) + kernel[[i, i]] * kernel[[j, j]]) / 2.0,
            "the variance",
        );
    }
}
