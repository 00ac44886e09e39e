//! The places of each row's largest scores.

use dkp_models::Mode;
use dkp_models::engine::top_k;
use dkp_models::ndarray::s;
use dkp_models::prelude::*;

#[test]
fn the_largest_come_first_and_minus_infinity_never() {
    let never = f64::NEG_INFINITY;
    let scores = array![[1.0, 5.0, -2.0, 4.0, 9.0], [never, 0.0, never, never, -1.0], [3.0, 0.0, 7.0, 7.0, 1.0]];
    let found = &conformance::evaluate(Mode::Train, 1, |_| vec![top_k(Var::constant(scores.view()), 3)]).unwrap()[0];
    assert_eq!(found.slice(s![0, ..2, ..]), array![[4.0, 1.0, 3.0], [1.0, 4.0, -1.0]]);
    // Equal entries are each chosen once.
    assert_eq!((found[[0, 2, 0]] * found[[0, 2, 1]], found[[0, 2, 2]]), (6.0, 0.0));
}
