//! Factorisations that need extra jitter, or fail, which well-conditioned random programs never do.

use crate::common::{assert_close, paths, positive_definite};
use dkp_tensor::{Axes, Error, NoiseKey, Options, Recording, Runner, Var, labelled};
use ndarray::Array2;

/// The largest is factorised in blocks, by several threads.
const SIDES: [usize; 3] = [2, 33, 389];

/// A matrix whose factorisation fails only at the last pivot, unless `share` of its mean diagonal is added.
fn needing(share: f64, size: usize) -> Array2<f64> {
    let mut matrix = positive_definite(size, 1);
    matrix.row_mut(size - 1).fill(0.0);
    matrix.column_mut(size - 1).fill(0.0);
    matrix[[size - 1, size - 1]] = -0.3 * share * matrix.diag().mean().unwrap();
    matrix
}

/// A runner that factorises a matrix for each chunk, with its input and its output.
fn factoriser(size: usize, chunks: usize, options: &Options) -> (Runner, Var, Var) {
    let recording = Recording::new().repeated(1, chunks);
    let input = Var::input((size, size), Axes::CHUNK);
    let factor = labelled("here", || input.cholesky());
    (Runner::new(recording.finish(&[factor]).unwrap(), options).unwrap(), input, factor)
}

#[test]
fn each_factorisation_takes_the_least_jitter_and_is_counted() {
    for size in SIDES {
        let sound = positive_definite(size, 1);
        let chunks = [(needing(1e-3, size), 1e-3), (sound.clone(), 0.0), (needing(1e-6, size), 1e-6)];
        for (options, tolerance) in paths() {
            let (mut runner, input, factor) = factoriser(size, chunks.len(), &options.threads(3));
            for (chunk, (matrix, _)) in chunks.iter().enumerate() {
                runner.set(input, chunk, matrix.view()).unwrap();
            }
            runner.run(NoiseKey::new(0, 0)).unwrap();
            let jitter = runner.jitter();
            assert_eq!((jitter.factorisations, jitter.jittered, jitter.largest), (3, 2, 1e-3));
            for (chunk, (matrix, share)) in chunks.iter().enumerate() {
                let found = runner.array(factor, 0, chunk).unwrap();
                let jittered = matrix + Array2::<f64>::eye(size) * (share * matrix.diag().mean().unwrap());
                assert_close(&found.dot(&found.t()), &jittered, tolerance, "L Lᵀ");
            }

            // The count is of the last run alone.
            runner.set(input, 0, sound.view()).unwrap();
            runner.run(NoiseKey::new(0, 0)).unwrap();
            let jitter = runner.jitter();
            assert_eq!((jitter.factorisations, jitter.jittered, jitter.largest), (3, 1, 1e-6));
        }
    }
}

#[test]
fn a_failed_factorisation_is_named_and_leaves_the_runner_usable() {
    for size in SIDES {
        let sound = positive_definite(size, 1);
        let mut not_finite = sound.clone();
        not_finite[[size - 1, 0]] = f64::NAN;
        for (options, tolerance) in paths() {
            let (mut runner, input, factor) = factoriser(size, 1, &options.threads(3));
            for (matrix, is_finite) in [(&needing(0.1, size), true), (&not_finite, false)] {
                runner.set(input, 0, matrix.view()).unwrap();
                let error = runner.run(NoiseKey::new(0, 0)).unwrap_err();
                assert!(error.to_string().starts_with(&format!("here: a {size}×{size} matrix")), "{error}");
                assert!(matches!(error, Error::NotPositiveDefinite { finite, .. } if finite == is_finite), "{error}");
            }

            // What lies above the diagonal is never read.
            runner.set(input, 0, not_finite.t()).unwrap();
            runner.run(NoiseKey::new(0, 0)).unwrap();
            let found = runner.array(factor, 0, 0).unwrap();
            assert_close(&found.dot(&found.t()), &sound, tolerance, "L Lᵀ");
        }
    }
}
