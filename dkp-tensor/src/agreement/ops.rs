//! One program with every op and its gradient, at sizes that take each of an executor's paths.

use super::{Matrix, Trial, three_in_each_row, weighted_total};
use crate::{Axes, Axis, Recording, Result, Var, Window, labelled};

const DRAWS: usize = 3;
const CHUNKS: usize = 2;
const SMALL: (usize, usize) = (37, 19);

/// An op's name, the shape of its operand and the axes along which that varies, and the op.
type Case = (&'static str, (usize, usize), Axes, fn(Var) -> Var);

const fn small(name: &'static str, op: fn(Var) -> Var) -> Case {
    (name, SMALL, Axes::CHUNK, op)
}

const CASES: &[Case] = &[
    small("add, subtract, multiply, divide", |x| (x * x.columns(0..1) - x.block(0..1, 0..SMALL.1)) / (x + 3.0)),
    small("max, min, less than, select", |x| x.less_than(0.25).select(x.max(-0.5), x.min(0.75) * 2.0)),
    small("square, root, absolute value", |x| (x.square() + x.abs() + 1.0).sqrt()),
    small("exponential", |x| x.exp() + x.exp_m1()),
    small("logarithm", |x| (x + 2.0).ln() + (x * 0.5).ln_1p()),
    small("sine, cosine, arc cosine", |x| x.sin() + x.cos() + (x * 0.5).acos()),
    small("error function", |x| x.erf() + 0.5 * x.erfc()),
    small("normal distribution", |x| (x * 5.0).normal_ln_cdf() + (x - 40.0).normal_ln_cdf() * 0.01),
    small("log gamma, digamma", |x| (x * 9.0 + 10.0).ln_gamma() + (x * 9.0 + 10.0).digamma()),
    small("triangles", |x| x.strictly_lower() + x.upper() * 2.0 + x.diagonal().on_diagonal(SMALL)),
    small("slice, pad, reshape", |x| x.block(3..33, 2..12).reshape((20, 15)).pad((41, 17), 5, 1)),
    ("transpose, mirror", (70, 70), Axes::CHUNK, |x| x.t() + x.mirror_lower() * 2.0),
    small("sums", |x| x.square().row_sums() + x.square().column_sums() + x.square().mean()),
    ("sums of a large matrix", (1030, 1020), Axes::NONE, |x| {
        x.square().row_sums().pad((1030, 2), 0, 0)
            + x.square().column_sums().t().pad((1030, 2), 0, 1)
            + x.square().mean()
    }),
    ("row maximum", (37, 300), Axes::CHUNK, |x| x.row_ln_sum_exp()),
    small("totals", |x| noisy(x).square().total(Axis::Draw).total(Axis::Chunk)),
    small("product", |x| noisy(x).dot(x.t()).dot(Var::normal("right", (SMALL.0, 5), Axes::DRAW))),
    small("triangular product", |x| x.t().dot(noisy(x)).lower().dot(x.t())),
    ("long product", (2100, 9), Axes::NONE, |x| x.t().dot(x.exp()).upper()),
    ("thin product", (70, 3), Axes::NONE, |x| (x.dot(x.sin().t()) * 0.5).exp()),
    ("total of products", (90, 17), Axes::NONE, |x| noisy(x).dot(noisy(x).sin().t()).total(Axis::Draw)),
    small("sparse product", |x| three_in_each_row(29, SMALL.0).dot(x)),
    small("gather, scatter", |x| {
        let indices = |rows: usize| Var::from_fn((rows, 1), |row, _| (row * row % 41) as f64 - 1.0);
        x.gather(indices(50)).sin().scatter(indices(50), 29)
    }),
    ("attention", (300, 19), Axes::CHUNK, |x| {
        let runs = Var::from_fn((300, 1), |row, _| if row % 50 == 7 { -1.0 } else { (row * row / 3_000) as f64 });
        x.columns(0..5).attend(noisy(x).columns(5..10), x, x.block(0..7, 11..12), runs)
    }),
    ("convolution", (5 * 7 * 3, 6), Axes::CHUNK, |x| convolved(x, 1)),
    ("convolution of one batch", (5 * 7 * 4, 4), Axes::NONE, |x| {
        convolved(convolved(x, 1).block(0..5 * 7 * 4, 0..5), 1)
    }),
    ("convolution with a stride", (5 * 7 * 3, 6), Axes::CHUNK, |x| convolved(x, 2)),
    small("Cholesky factor", |x| definite(x).cholesky()),
    ("Cholesky factor of many tiles", (150, 30), Axes::NONE, |x| definite(noisy(x)).cholesky()),
    ("Cholesky factor with jitter", (150, 1), Axes::NONE, |x| {
        // Only the ninth attempt succeeds. The matrix is diagonal, so that rounding cannot change which.
        let diagonal = (x.abs() + 1.0).block(0..149, 0..1).pad((150, 1), 0, 0) - 5e-4;
        diagonal.on_diagonal((150, 150)).cholesky()
    }),
    ("triangular solves", (150, 30), Axes::NONE, |x| {
        let factor = definite(x).cholesky();
        factor.solve_lower(x) + factor.solve_lower_transposed(x) + factor.solve_lower_rows(x.t()).t()
    }),
    small("normal draws", |x| x + Var::normal("many", SMALL, Axes::DRAW | Axes::CHUNK)),
    small("gamma draws", |x| {
        let shapes = Var::from_fn(SMALL, |_, col| [0.5, 1.0, 3.0, 40.0][col % 4]);
        // Their gradient is taken at shapes that rounding leaves alone, so that no rejection can differ.
        x.with_slope(shapes, 1.0).gamma("gamma", Axes::DRAW)
    }),
];

pub(super) fn trial() -> Result<Trial> {
    let recording = Recording::new().repeated(DRAWS, CHUNKS);
    let (mut leaves, mut results, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for &(name, shape, axes, op) in CASES {
        labelled(name, || {
            let operand = Var::input(shape, axes);
            let value = op(operand);
            let gradient = weighted_total(value).gradients(&[operand])[0];
            leaves.push(Matrix::of(operand));
            results.push((name, vec![Matrix::of(value), Matrix::of(gradient)]));
            outputs.extend([value, gradient]);
        });
    }
    Ok(Trial { program: recording.finish(&outputs)?, leaves, results })
}

fn noisy(x: Var) -> Var {
    x + Var::normal("noise", x.shape(), Axes::DRAW) * 0.3
}

fn definite(x: Var) -> Var {
    x.dot(x.t()) / x.cols() as f64 + Var::identity(x.rows())
}

/// Images of 5×7 in five new channels, with taps that are cut from them.
fn convolved(images: Var, stride: usize) -> Var {
    let window = Window::new((5, 7), (3, 2), stride, 1).expect("the filter fits");
    let taps: Vec<Var> = (0..window.taps())
        .map(|tap| images.reshape((images.shape().size() / 5, 5)).block(7 * tap..7 * tap + images.cols(), 0..5))
        .collect();
    images.convolve(window, &taps)
}
