//! Dropout on the rows of a Gram matrix.

use dkp_models::engine::Mode;
use dkp_models::ndarray::s;
use dkp_models::prelude::*;
use dkp_test_support::assert_mean;

#[test]
fn dropout_scales_each_row_by_its_own_noise_and_only_in_training() {
    let blocks = |mode, deviation| {
        conformance::evaluate(mode, 4_000, |cx| {
            let gram = Gram::from_features(Var::full((1, 1), 3.0), Var::full((2, 1), 2.0), cx);
            let gram = Dropout::new().deviation(deviation).forward(&gram, cx);
            vec![gram.ii(), gram.ti(), gram.tt()]
        })
    };
    let [ii, ti, tt] = blocks(Mode::Train, 0.5).unwrap().try_into().unwrap();
    assert!(ii.iter().all(|&entry| entry == 9.0));
    assert!(ti.iter().zip(&tt).all(|(ti, tt)| (ti * ti - 9.0 * tt).abs() < 1e-9));
    assert_mean(ti.slice(s![.., 0, 0]), 6.0, "ti");
    assert_mean(tt.slice(s![.., 0, 0]), 4.0 * 1.25, "tt");
    assert_mean((&ti.slice(s![.., 0, 0]) * &ti.slice(s![.., 1, 0])).view(), 36.0, "two rows");
    assert!(blocks(Mode::Marginal, 0.5).unwrap()[1].iter().all(|&entry| entry == 6.0));
    assert!(blocks(Mode::Train, -1.0).unwrap_err().to_string().contains("`deviation` must be at least 0"));
}
