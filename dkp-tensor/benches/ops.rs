//! The ops that a training step spends its time in, on one thread, with `faer`'s nearest routine beside the small ones.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

use criterion::{Criterion, criterion_group, criterion_main};
use dkp_tensor::{Axes, NoiseKey, Options, Precision, Recording, Runner, Var};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, Par};
use ndarray::Array2;

const ROWS: usize = 277;

fn entry(i: usize, j: usize) -> f64 {
    f64::from(i == j) + 0.001 * ((i * j) as f64).sin()
}

type Op = (&'static str, fn(Var, Var) -> Var);

/// Each takes a P×P matrix and an R×P one. Taking the triangle of the first is part of the time.
const OPS: [Op; 7] = [
    ("rows by triangle", |square, rows| rows.dot(square.lower().t())),
    ("triangle of rows by rows", |_, rows| rows.t().dot(rows).lower()),
    ("triangle by triangle", |square, _| square.lower().t().dot(square.lower()).lower()),
    ("cholesky", |square, _| square.cholesky()),
    ("triangular inverse", |square, _| square.inverse_lower()),
    ("exponential chain", |_, rows| ((rows * -2.0 + 3.0).max(0.0) * -0.5).exp()),
    ("normal draws", |_, rows| Var::normal("noise", rows.shape(), Axes::NONE)),
];

fn ours(criterion: &mut Criterion) {
    for (size, precision) in [(100, Precision::F64), (100, Precision::F32), (500, Precision::F64)] {
        for (name, op) in OPS {
            let recording = Recording::new();
            let inputs = [(size, size), (ROWS, size)].map(|shape| (Var::input(shape, Axes::NONE), shape));
            let output = op(inputs[0].0, inputs[1].0);
            let options = Options::new().threads(1).precision(precision);
            let mut runner = Runner::new(recording.finish(&[output]).unwrap(), &options).unwrap();
            for (input, shape) in inputs {
                runner.set(input, 0, Array2::from_shape_fn(shape, |(i, j)| entry(i, j)).view()).unwrap();
            }
            let title = format!("P={size} {precision}/{name}");
            criterion.bench_function(&title, |bencher| bencher.iter(|| runner.run(NoiseKey::new(0, 0)).unwrap()));
        }
    }
}

fn faers(criterion: &mut Criterion) {
    use BlockStructure::{Rectangular as Full, TriangularLower as Lower, TriangularUpper as Upper};
    let (square, rows) = (Mat::from_fn(100, 100, entry), Mat::from_fn(ROWS, 100, entry));
    let products = [
        ("rows by triangle", Full, (rows.as_ref(), Full), (square.transpose(), Upper)),
        ("triangle of rows by rows", Lower, (rows.transpose(), Full), (rows.as_ref(), Full)),
        ("triangle by triangle", Lower, (square.transpose(), Upper), (square.as_ref(), Lower)),
    ];
    for (name, kept, left, right) in products {
        let mut result = Mat::zeros(left.0.nrows(), 100);
        let mut run = || matmul(&mut result, kept, Accum::Replace, left.0, left.1, right.0, right.1, 1.0, Par::Seq);
        criterion.bench_function(&format!("P=100 faer/{name}"), |bencher| bencher.iter(&mut run));
    }
    let mut result = square.clone();
    let mut memory = MemBuffer::new(cholesky_in_place_scratch::<f64>(100, Par::Seq, Default::default()));
    criterion.bench_function("P=100 faer/cholesky", |bencher| {
        bencher.iter(|| {
            result.copy_from(&square);
            cholesky_in_place(
                result.as_mut(),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut memory),
                Default::default(),
            )
            .is_ok()
        });
    });
    criterion.bench_function("P=100 faer/triangular inverse", |bencher| {
        bencher.iter(|| invert_lower_triangular(result.as_mut(), square.as_ref(), Par::Seq));
    });
}

criterion_group!(benches, ours, faers);
criterion_main!(benches);
