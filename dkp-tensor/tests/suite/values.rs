//! Values against plain `ndarray` and the standard library, on both sides of every size threshold.

use crate::common::{assert_close, check_value, evaluate, executors, lower, matrix, paths, positive_definite};
use dkp_tensor::{Options, Var};
use ndarray::{Array2, Axis, array};

type Mask = (fn(Var) -> Var, fn(&Array2<f64>) -> Array2<f64>);

const MASKS: [Mask; 3] =
    [(|x| x, Array2::clone), (Var::lower, lower), (Var::upper, |x| lower(&x.t().to_owned()).reversed_axes())];

fn check_products(rows: usize, inner: usize, cols: usize, masks: &[[Mask; 3]]) {
    let (a, b) = (matrix(rows, inner, 1), matrix(inner, cols, 2));
    let inputs = [a.clone(), b.clone(), a.t().to_owned(), b.t().to_owned()];
    // A masked transpose is recorded as the transpose of the other mask, so that the product sees its flag.
    let flipped = |mask: fn(Var) -> Var, x: Var| {
        if mask(x) == x {
            x
        } else if mask(x) == x.lower() {
            x.upper()
        } else {
            x.lower()
        }
        .t()
    };
    for [left, right, result] in masks {
        let expected = result.1(&left.1(&a).dot(&right.1(&b)));
        let what = format!("{rows}×{inner}×{cols}");
        check_value(&what, &inputs, &expected, |x| result.0(left.0(x[0]).dot(right.0(x[1]))));
        check_value(&what, &inputs, &expected, |x| result.0(flipped(left.0, x[2]).dot(flipped(right.0, x[3]))));
    }
}

#[test]
fn structured_products() {
    let masks: Vec<_> = (0..27).map(|index| [index % 3, index / 3 % 3, index / 9].map(|at| MASKS[at])).collect();
    for (rows, inner, cols) in [(2, 2, 2), (7, 5, 3), (33, 40, 13), (100, 100, 100), (67, 131, 8), (9, 300, 71)] {
        check_products(rows, inner, cols, &masks);
    }
}

#[test]
fn large_products() {
    check_products(255, 255, 255, &[[MASKS[0]; 3]]);
    check_products(1025, 1025, 1025, &[[MASKS[1], MASKS[2], MASKS[1]]]);
    check_products(256, 270, 300, &[[MASKS[0]; 3], [MASKS[0], MASKS[1], MASKS[2]]]);
}

#[test]
fn factors_multiply_back() {
    for size in [1, 7, 8, 9, 16, 100, 137, 645] {
        let input = [positive_definite(size, 3)];
        for (options, tolerance) in paths() {
            let found = evaluate(&options, &input, |x| vec![x[0].cholesky(), x[0].cholesky().inverse_lower()]).unwrap();
            assert_eq!(found[0], lower(&found[0]));
            assert_close(&found[0].dot(&found[0].t()), &input[0], tolerance, "L Lᵀ");
            assert_close(&found[1].dot(&found[0]), &Array2::eye(size), tolerance, "L⁻¹ L");
        }
    }
}

#[cfg(feature = "lapack")]
#[test]
fn lapack_agrees_with_the_default() {
    for input in [positive_definite(1, 3), positive_definite(100, 3), positive_definite(645, 3)] {
        let build = |x: &[Var]| {
            let factor = x[0].cholesky();
            vec![factor, factor.inverse_lower(), factor.inverse_lower().sum().gradients(x)[0]]
        };
        let [lapack, built_in] = [Options::new(), Options::new().without_lapack()]
            .map(|options| evaluate(&options, std::slice::from_ref(&input), build).unwrap());
        lapack.iter().zip(&built_in).for_each(|(a, b)| assert_close(a, b, 1e-11, "LAPACK"));
    }
}

#[test]
fn jitter_rescues_a_singular_matrix() {
    for options in executors() {
        for singular in [[Array2::ones((20, 20))], [Array2::zeros((3, 3))]] {
            let found = evaluate(&options, &singular, |x| vec![x[0].cholesky()]).unwrap().remove(0);
            assert_close(&found.dot(&found.t()), &singular[0], 1e-9, "a singular matrix");
        }
    }
}

#[test]
fn chains_and_reductions_across_tiles() {
    for (rows, cols) in [(1, 700), (700, 1), (5, 200), (100, 100), (641, 3), (1300, 2)] {
        let inputs = [matrix(rows, cols, 1), matrix(rows, 1, 2), matrix(1, cols, 3)];
        let expected = (&inputs[0] * &inputs[1] + &inputs[2]).mapv(f64::exp);
        let chain = |x: &[Var]| (x[0] * x[1] + x[2]).exp();
        check_value("chain", &inputs, &expected, chain);
        check_value("mask", &inputs, &lower(&expected), |x| chain(x).lower());
        check_value("transpose", &inputs, &expected.t().to_owned(), |x| chain(x).t());
        check_value("sum", &inputs, &array![[expected.sum()]], |x| chain(x).sum());
        check_value("rows", &inputs, &expected.sum_axis(Axis(1)).insert_axis(Axis(1)), |x| chain(x).row_sums());
        check_value("columns", &inputs, &expected.sum_axis(Axis(0)).insert_axis(Axis(0)), |x| chain(x).column_sums());
    }
    let input = matrix(37, 37, 4);
    let mirrored = Array2::from_shape_fn((37, 37), |(i, j)| input[[i.max(j), i.min(j)]]);
    check_value("mirror", &[input], &mirrored, |x| x[0].mirror_lower());
    check_value("no overflow", &[array![[900.0, 900.0], [-900.0, 0.0]]], &array![[900.0 + 2f64.ln()], [0.0]], |x| {
        x[0].row_ln_sum_exp()
    });
}

/// Chains skip an upper triangle that is zero or unread, and must still give it to whoever does read it.
#[test]
fn chains_over_triangles() {
    for size in [17, 100, 700] {
        let inputs = [positive_definite(size, 5), matrix(size, 1, 6)];
        let masked = lower(&inputs[0]) * (inputs[0].mapv(|x| 1.0 / (x + 2.0)) + &inputs[1]);
        let chain = |x: &[Var]| x[0].lower() * (1.0 / (x[0] + 2.0) + x[1]);
        check_value("triangle", &inputs, &masked, chain);
        check_value("rows", &inputs, &masked.sum_axis(Axis(1)).insert_axis(Axis(1)), |x| chain(x).row_sums());
        check_value("columns", &inputs, &masked.sum_axis(Axis(0)).insert_axis(Axis(0)), |x| chain(x).column_sums());
        let squares = inputs[0].mapv(|x| x * x);
        let rebuilt = |x: &[Var]| x[0].square().cholesky().dot(x[0].square().cholesky().t());
        check_value("factorised", &inputs, &squares, rebuilt);
        check_value("also read whole", &inputs, &(&squares * 2.0), |x| rebuilt(x) + x[0].square());
    }
}

#[test]
fn vector_functions_are_accurate_to_the_last_places() {
    for (options, tolerance) in paths() {
        let (limit, epsilon) = if tolerance < 1e-9 { (700.0, f64::EPSILON) } else { (85.0, f64::from(f32::EPSILON)) };
        let grid = |limit: f64| {
            Array2::from_shape_fn((2001, 1), |(i, _)| f64::from(((i as f64 / 1000.0 - 1.0) * limit) as f32))
        };
        let inputs = [grid(limit), grid(1.0)];
        let found = evaluate(&options, &inputs, |x| vec![x[0].exp(), x[1].acos()]).unwrap();
        for (function, at) in [(f64::exp as fn(f64) -> f64, 0), (f64::acos, 1)] {
            for (&x, y) in inputs[at].iter().zip(&found[at]) {
                assert!(
                    (y - function(x)).abs() <= 2.0 * epsilon * function(x),
                    "function {at} at {x} with {options:?}"
                );
            }
        }
    }
}

#[test]
fn extremes_and_nan_pass_through() {
    let input = [array![[f64::NEG_INFINITY], [-1e4], [1e4], [f64::INFINITY], [f64::NAN]]];
    for (options, _) in paths() {
        let build =
            |x: &[Var]| vec![x[0].exp(), x[0].max(0.0), Var::scalar(0.0).max(x[0]), x[0].clamp(0.0, 1.0), x[0].acos()];
        let found = evaluate(&options, &input, build).unwrap();
        assert_eq!(found[0].as_slice().unwrap()[..4], [0.0, 0.0, f64::INFINITY, f64::INFINITY]);
        assert!(found.iter().all(|result| result[[4, 0]].is_nan()));
    }
}

#[test]
fn a_misfit_is_reported_with_its_place_and_shapes() {
    let build = |x: &[Var]| vec![dkp_tensor::labelled("layer 2", || x[0].dot(x[0])).cholesky() + x[0]];
    let message = evaluate(&Options::new(), &[matrix(2, 3, 0)], build).unwrap_err().to_string();
    assert_eq!(message, "layer 2: a 2×3 matrix cannot multiply a 2×3 one: the inner lengths differ");

    let stale = Var::scalar(1.0).exp() + 2.0;
    let message = evaluate(&Options::new(), &[matrix(2, 3, 0)], |x| vec![x[0] * stale]).unwrap_err().to_string();
    assert!(message.contains("another recording"), "{message}");
    assert!(evaluate(&Options::new(), &[], |_| vec![Var::full((0, 3), 1.0)]).is_err());
    assert!(evaluate(&Options::new(), &[], |_| vec![Var::identity(usize::MAX)]).is_err());
}
