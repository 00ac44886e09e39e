//! Every op's gradient against finite differences.

use crate::common::{check_gradient, executors, lower, matrix, positive_definite};
use dkp_tensor::{Axes, NoiseKey, Recording, Runner, Var};
use ndarray::{Array2, array};

type Function = (&'static str, fn(Var) -> Var);
type Operator = (&'static str, fn(Var, Var) -> Var);

const SHAPES: [(usize, usize); 5] = [(1, 1), (1, 5), (5, 1), (9, 3), (3, 9)];

#[test]
fn functions() {
    let anywhere: [Function; 15] = [
        ("neg", |x| -x),
        ("square", Var::square),
        ("abs", Var::abs),
        ("exp", Var::exp),
        ("sin", Var::sin),
        ("cos", Var::cos),
        ("acos", |x| (x * 0.9).acos()),
        ("asin", |x| (x * 0.9).asin()),
        ("erf", Var::erf),
        ("sigmoid", Var::sigmoid),
        ("tanh", Var::tanh),
        ("softplus", Var::softplus),
        ("powi", |x| x.powi(5)),
        ("clamp", |x| x.clamp(-0.3, 0.4)),
        ("guard", |x| x.guard(-2.0, 2.0)),
    ];
    let positive: [Function; 8] = [
        ("sqrt", Var::sqrt),
        ("ln", Var::ln),
        ("ln_1p", Var::ln_1p),
        ("ln_gamma", Var::ln_gamma),
        ("digamma", Var::digamma),
        ("powf", |x| x.powf(1.7)),
        ("negative power", |x| x.powi(-2)),
        ("gamma draw", |x| (x * x * x * 3.0).gamma("draw", Axes::NONE)),
    ];
    for (name, function) in anywhere {
        check_gradient(name, &[matrix(9, 2, 0)], |x| function(x[0]));
    }
    for (name, function) in positive {
        check_gradient(name, &[matrix(9, 2, 0) + 1.5], |x| function(x[0]));
    }
}

#[test]
fn operators_under_every_broadcast() {
    let operators: [Operator; 7] = [
        ("add", |a, b| a + b),
        ("sub", |a, b| a - b),
        ("mul", |a, b| a * b),
        ("div", |a, b| a / (b + 2.0)),
        ("max", |a, b| a.max(b)),
        ("min", |a, b| a.min(b)),
        ("select", |a, b| a.less_than(b).select(a * 2.0, b.square())),
    ];
    let shapes = [(1, 1), (1, 3), (4, 1), (4, 3)];
    for (name, operator) in operators {
        for (a, b) in shapes.iter().flat_map(|a| shapes.iter().map(move |b| (a, b))) {
            let inputs = [matrix(a.0, a.1, 1), matrix(b.0, b.1, 2)];
            check_gradient(&format!("{name} of {a:?} and {b:?}"), &inputs, |x| operator(x[0], x[1]));
        }
    }
}

#[test]
fn layout_and_reductions() {
    let functions: [Function; 17] = [
        ("t", Var::t),
        ("lower", Var::lower),
        ("upper", Var::upper),
        ("strictly_lower", Var::strictly_lower),
        ("strictly_upper", Var::strictly_upper),
        ("only_diagonal", Var::only_diagonal),
        ("diagonal", Var::diagonal),
        ("on_diagonal", |x| x.diagonal().on_diagonal(x.shape())),
        ("block", |x| x.block(x.rows() / 2..x.rows(), 0..x.cols().div_ceil(2))),
        ("pad", |x| x.pad((12, 11), 2, 1)),
        ("beside", |x| x.beside(x.exp())),
        ("sum", Var::sum),
        ("mean", Var::mean),
        ("row_sums", Var::row_sums),
        ("column_sums", Var::column_sums),
        ("row_ln_sum_exp", Var::row_ln_sum_exp),
        ("sums of a broadcast", |x| x.row_sums().broadcast((x.rows(), 4)).column_sums()),
    ];
    for (name, function) in functions {
        for (rows, cols) in SHAPES {
            check_gradient(&format!("{name} of {rows}×{cols}"), &[matrix(rows, cols, 3)], |x| function(x[0]));
        }
    }
    check_gradient("mirror_lower", &[matrix(5, 5, 3)], |x| x[0].mirror_lower());
}

#[test]
fn products() {
    for (rows, inner, cols) in [(1, 1, 1), (1, 4, 1), (1, 4, 3), (3, 4, 1), (3, 1, 4), (5, 3, 4), (4, 4, 4)] {
        let (a, b) = (matrix(rows, inner, 4), matrix(inner, cols, 5));
        let (at, bt) = (a.t().to_owned(), b.t().to_owned());
        check_gradient("A B", &[a.clone(), b.clone()], |x| x[0].dot(x[1]));
        check_gradient("Aᵀ B", &[at.clone(), b.clone()], |x| x[0].t().dot(x[1]));
        check_gradient("A Bᵀ", &[a.clone(), bt.clone()], |x| x[0].dot(x[1].t()));
        check_gradient("Aᵀ Bᵀ", &[at, bt], |x| x[0].t().dot(x[1].t()));
        check_gradient("triangles", &[a, b], |x| (x[0].lower() * 2.0).dot(x[1].upper()).lower());
    }
    for inner in [3, 33] {
        check_gradient("A Aᵀ", &[matrix(3, inner, 6)], |x| x[0].dot(x[0].t()));
    }
}

#[test]
fn a_scalar_times_squared_distances() {
    let inputs = [matrix(12, 2, 1), matrix(9, 2, 2), matrix(1, 1, 3)];
    check_gradient("squared distances", &inputs, |x| {
        let squares = x[0].square().row_sums() + x[1].square().row_sums().t() - x[0].dot(x[1].t()).lower() * 2.0;
        (squares.guard(-9.0, f64::INFINITY) * x[2]).exp()
    });
}

#[test]
fn factorisations_and_solves() {
    for size in [1, 2, 9] {
        let triangle = lower(&matrix(size, size, 7)) + Array2::<f64>::eye(size) * 3.0;
        check_gradient("cholesky", &[positive_definite(size, 8)], |x| x[0].cholesky());
        check_gradient("inverse_lower", std::slice::from_ref(&triangle), |x| x[0].inverse_lower());
        check_gradient("ln_det_triangular", std::slice::from_ref(&triangle), |x| x[0].ln_det_triangular());
        for cols in [1, 3] {
            let inputs = [triangle.clone(), matrix(size, cols, 9)];
            check_gradient("solve_lower", &inputs, |x| x[0].solve_lower(x[1]));
            check_gradient("solve_lower_transposed", &inputs, |x| x[0].solve_lower_transposed(x[1]));
            check_gradient("solve_lower_rows", &inputs, |x| x[0].solve_lower_rows(x[1].t()));
        }
    }
}

/// These gradients are not the value's own derivative, so finite differences cannot check them.
#[test]
fn a_gradient_can_be_stopped_kept_past_a_bound_or_given() {
    let recording = Recording::new();
    let x = Var::input((1, 2), Axes::NONE);
    let values = [x * x.detach(), x.guard(0.0, 1.0), x.with_slope(x.square(), 5.0)];
    let gradients = values.map(|value| value.sum().gradients(&[x])[0]);
    let program = recording.finish(&[values, gradients].concat()).unwrap();
    for options in executors() {
        let mut runner = Runner::new(program.clone(), &options).unwrap();
        runner.set(x, 0, array![[-2.0, 3.0]].view()).unwrap();
        runner.run(NoiseKey::new(0, 0)).unwrap();
        let read = |var| runner.array(var, 0, 0).unwrap();
        assert_eq!(values.map(read), [array![[4.0, 9.0]], array![[0.0, 1.0]], array![[4.0, 9.0]]]);
        assert_eq!(gradients.map(read), [array![[-2.0, 3.0]], array![[1.0, 1.0]], array![[5.0, 5.0]]]);
    }
}
