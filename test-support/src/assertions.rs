//! Assertions that say what went wrong, and where.

use crate::normal;
use dkp_models::engine::mean_and_deviation;
use dkp_models::ndarray::{ArrayView1, ArrayView2, AsArray, Ix2};
use dkp_models::prelude::*;

#[track_caller]
pub fn assert_close<'a, 'b>(found: impl AsArray<'a, f64, Ix2>, expected: impl AsArray<'b, f64, Ix2>, tolerance: f64) {
    let found: ArrayView2<f64> = found.into();
    let expected: ArrayView2<f64> = expected.into();
    assert_eq!(found.dim(), expected.dim());
    for ((index, found), expected) in found.indexed_iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance, "at {index:?}: {found}, not {expected}");
    }
}

/// Asserts that independent draws have this mean, to within 4.5 standard errors.
#[track_caller]
pub fn assert_mean(draws: ArrayView1<'_, f64>, expected: f64, what: &str) {
    let (mean, deviation) = mean_and_deviation(draws);
    let error = deviation / (draws.len() as f64).sqrt();
    assert!((mean - expected).abs() <= 4.5 * error + 1e-5, "{what}: {mean} ± {error}, not {expected}");
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: dkp_models::Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)) && !message.contains('\n'), "{message}");
}

/// Checks the gradient of a deterministic model's objective, after a few steps, along a random direction in each parameter.
pub fn assert_gradient(model: &Model, data: &dyn BatchSource) {
    let mut trainer = Dkm::new().full_batch().trainer(model, data).unwrap();
    for _ in 0..5 {
        trainer.step().unwrap();
    }
    let origin = trainer.parameters().clone();
    trainer.step().unwrap();
    let gradient = trainer.gradient().unwrap();
    let direction = normal(origin.raw().len(), 1, 77);

    for path in origin.paths().filter(|path| !origin.is_frozen(path).unwrap()) {
        let (range, _) = origin.locate(path).unwrap();
        let mut objective_at = |step: f64| {
            *trainer.parameters_mut() = origin.clone();
            for index in range.clone() {
                trainer.parameters_mut().raw_mut()[index] += step * direction[[index, 0]];
            }
            trainer.objective(1).unwrap().total()
        };
        let expected = (objective_at(1e-5) - objective_at(-1e-5)) / 2e-5;
        let slope: f64 = range.map(|index| gradient[index] * direction[[index, 0]]).sum();
        assert!((slope - expected).abs() < 1e-6 * (1.0 + expected.abs()), "{path}: {slope}, not {expected}");
    }
}
