//! Helpers that run an expression on every execution path.

use dkp_tensor::{Axes, InstructionSet, NoiseKey, Options, Precision, Recording, Result, Runner, Var};
use ndarray::Array2;

/// A repeatable matrix with entries in (−1, 1).
pub fn matrix(rows: usize, cols: usize, seed: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, cols), |(i, j)| {
        (((i * 7919 + j * 104_729 + seed * 31 + 1) as f64).sin() * 43_758.545_3).fract()
    })
}

pub fn positive_definite(size: usize, seed: usize) -> Array2<f64> {
    let root = matrix(size, size, seed);
    root.dot(&root.t()) / size as f64 + Array2::<f64>::eye(size)
}

pub fn lower(matrix: &Array2<f64>) -> Array2<f64> {
    Array2::from_shape_fn(matrix.dim(), |(i, j)| if i >= j { matrix[[i, j]] } else { 0.0 })
}

pub const INSTRUCTION_SETS: [InstructionSet; 3] =
    [InstructionSet::Widest, InstructionSet::Avx2, InstructionSet::Scalar];

/// The fast executor and the reference.
pub fn executors() -> [Options; 2] {
    [Options::new(), Options::new().reference()]
}

/// Both precisions on the reference and on every instruction set, each with the relative error that it is allowed.
pub fn paths() -> Vec<(Options, f64)> {
    let mut paths = Vec::new();
    for (precision, error) in [(Precision::F64, 1e-12), (Precision::F32, 1e-4)] {
        let options = Options::new().without_lapack().precision(precision);
        paths.extend(INSTRUCTION_SETS.map(|set| (options.clone().instructions(set), error)));
        paths.push((options.reference(), error));
    }
    paths
}

pub fn evaluate(
    options: &Options,
    inputs: &[Array2<f64>],
    build: impl Fn(&[Var]) -> Vec<Var>,
) -> Result<Vec<Array2<f64>>> {
    let recording = Recording::new().exact_gradients();
    let vars: Vec<Var> = inputs.iter().map(|input| Var::input(input.dim(), Axes::NONE)).collect();
    let outputs = build(&vars);
    let mut runner = Runner::new(recording.finish(&outputs)?, options)?;
    for (var, input) in vars.iter().zip(inputs) {
        runner.set(*var, 0, input.view())?;
    }
    runner.run(NoiseKey::new(1, 2))?;
    outputs.iter().map(|&output| runner.array(output, 0, 0)).collect()
}

#[track_caller]
pub fn assert_close(found: &Array2<f64>, expected: &Array2<f64>, tolerance: f64, what: &str) {
    assert_eq!(found.dim(), expected.dim(), "{what}");
    let scale = expected.iter().fold(1.0_f64, |most, x| most.max(x.abs()));
    for ((index, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * scale, "{what} at {index:?}: {found}, not {expected}");
    }
}

/// Checks the value on every path.
#[track_caller]
pub fn check_value(what: &str, inputs: &[Array2<f64>], expected: &Array2<f64>, build: impl Fn(&[Var]) -> Var) {
    for (options, tolerance) in paths() {
        let found = evaluate(&options, inputs, |vars| vec![build(vars)]).unwrap();
        assert_close(&found[0], expected, tolerance, &format!("{what} with {options:?}"));
    }
}

/// Checks the gradient of a random weighting of the result against central differences, entry by entry, and then that
/// every path agrees with that gradient.
#[track_caller]
pub fn check_gradient(what: &str, inputs: &[Array2<f64>], build: impl Fn(&[Var]) -> Var) {
    let objective = |vars: &[Var]| {
        let result = build(vars);
        (result * Var::constant(matrix(result.rows(), result.cols(), 99).view())).sum()
    };
    let gradients = |options: &Options| evaluate(options, inputs, |vars| objective(vars).gradients(vars)).unwrap();
    let found = gradients(&Options::new());
    for (position, input) in inputs.iter().enumerate() {
        let expected = Array2::from_shape_fn(input.dim(), |index| {
            let at = |step: f64| {
                let mut moved = inputs.to_vec();
                moved[position][index] += step;
                evaluate(&Options::new().threads(1), &moved, |vars| vec![objective(vars)]).unwrap()[0][[0, 0]]
            };
            (at(1e-5) - at(-1e-5)) / 2e-5
        });
        assert_close(&found[position], &expected, 1e-7, &format!("gradient {position} of {what}"));
    }
    for (options, tolerance) in paths() {
        for (other, found) in gradients(&options).iter().zip(&found) {
            assert_close(other, found, tolerance, &format!("gradient of {what} with {options:?}"));
        }
    }
}
